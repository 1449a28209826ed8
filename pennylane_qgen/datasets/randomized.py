"""The three randomized distributions of Gil-Fuster et al., section II.3."""

from functools import cached_property
from typing import Any

import numpy as np

from .._checks import Seed, TooLargeError, check_fraction, check_memory, to_numpy
from ..states import States
from ..states.batch import NORM_TOLERANCE
from .task import ArrayTask, Task, as_task, classes_of, probe

MOST_RANDOM_QUBITS = 20


class _Randomized:
    """A task that alters another's samples. The same seed gives it the same underlying sample."""

    def __init__(self, task: Any) -> None:
        self.task = as_task(task)
        self.classes = classes_of(self.task)
        inputs = self.task.inputs if isinstance(self.task, ArrayTask) else self.task
        self.n_qubits: int | None = getattr(inputs, "n_qubits", None)
        self.source: Task = self.task.source if isinstance(self.task, _Randomized) else self.task
        self._depth: int = 1 + getattr(self.task, "_depth", 0)

    def _noise_source(self, seed: Seed) -> np.random.Generator:
        # A stream for each level of wrapping keeps the noise independent of what it alters.
        return np.random.default_rng(seed).spawn(self._depth)[-1]


class CorruptedLabels(_Randomized):
    """Redraw the labels of exactly round(ratio · n) samples, uniformly from all classes.

    A redrawn label may equal the true one. `task` is any task, or a pair (X, y).
    """

    def __init__(self, task: Any, ratio: float) -> None:
        self.ratio = check_fraction("ratio", ratio)
        super().__init__(task)

    def sample(self, n: int, seed: Seed = None) -> tuple[Any, np.ndarray]:
        """`n` inputs, and their partly random labels."""
        inputs, labels = self.task.sample(n, seed=seed)
        rng = self._noise_source(seed)
        is_redrawn = rng.permutation(n) < round(self.ratio * n)
        return inputs, np.where(is_redrawn, rng.choice(self.classes, n), to_numpy(labels))


class RandomLabels(CorruptedLabels):
    """Replace every label by a uniformly random class.

    >>> task = qg.datasets.RandomLabels(qg.datasets.ClusterPhases(4))
    >>> np.bincount(task.sample(1000, seed=0)[1]).min() > 200
    np.True_
    """

    def __init__(self, task: Any) -> None:
        super().__init__(task, ratio=1.0)


class RandomStates(_Randomized):
    """Keep the labels, and replace every input by Gaussian noise.

    A state gets new amplitudes with the mean and standard deviation of its old ones, and is then
    normalized. Classical features get the mean and standard deviation that each has over the task,
    or over `reference`, which lets a training set and a test set share one distribution.
    An array counts as states if its rows have 2ⁿ entries and norm 1.
    """

    def __init__(self, task: Any, *, reference: Any = None) -> None:
        super().__init__(task)
        self._reference = self.task if reference is None else as_task(reference)
        _check_length(self.n_qubits or 0)

    def sample(self, n: int, seed: Seed = None) -> tuple[Any, np.ndarray]:
        """`n` random inputs, and the labels of the inputs that they replace."""
        check_memory(f"{n} random states", 16 * n * 2 ** (self.n_qubits or 0), "Draw fewer.")
        inputs, labels = self.task.sample(n, seed=seed)
        rng = self._noise_source(seed)
        if isinstance(inputs, States):
            _check_length(inputs.n_qubits)
            return States(_random_vectors(inputs.vectors, rng)), labels
        inputs = to_numpy(inputs)
        if _are_states(inputs):
            return _random_vectors(inputs, rng), labels
        mean, deviation = self._feature_statistics
        noise = rng.normal(mean, deviation, inputs.shape)
        if inputs.dtype.kind in "iu":
            limits = np.iinfo(inputs.dtype)
            noise = np.clip(noise.round(), limits.min, limits.max)
        return noise.astype(inputs.dtype if inputs.dtype != bool else float), labels

    @cached_property
    def _feature_statistics(self) -> tuple[np.ndarray, np.ndarray]:
        inputs = to_numpy(probe(self._reference)[0])
        return inputs.mean(0), inputs.std(0)


def _check_length(n_qubits: int) -> None:
    if n_qubits > MOST_RANDOM_QUBITS:
        raise TooLargeError(
            f"RandomStates draws all 2**{n_qubits} amplitudes of a dense vector, because a random "
            f"state has no compact MPS. The limit is {MOST_RANDOM_QUBITS} qubits. "
            "Use RandomLabels on longer chains."
        )


def _are_states(inputs: np.ndarray) -> bool:
    if inputs.ndim != 2 or inputs.shape[1].bit_count() != 1 or inputs.shape[1] < 2:
        return False
    return bool(np.abs(np.linalg.norm(inputs, axis=1) - 1).max() <= NORM_TOLERANCE)


def _random_vectors(vectors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    def redraw(part: np.ndarray) -> np.ndarray:
        return rng.normal(part.mean(1, keepdims=True), part.std(1, keepdims=True), part.shape)

    noise = redraw(vectors.real)
    if np.iscomplexobj(vectors) and vectors.imag.any():
        noise = noise + 1j * redraw(vectors.imag)
    noise /= np.linalg.norm(noise, axis=1, keepdims=True)
    return noise
