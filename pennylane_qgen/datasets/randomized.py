"""The three randomized distributions of Gil-Fuster et al., section II.3."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._checks import Seed, TooLargeError, check_fraction, check_memory, to_numpy
from ..states import States
from .rows import are_states, count_rows, take_rows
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

    >>> task = qg.datasets.ClusterPhases(4)
    >>> corrupted = qg.datasets.CorruptedLabels(task, ratio=0.4)
    >>> print(np.mean(corrupted.sample(1000, seed=0)[1] != task.sample(1000, seed=0)[1]).round(1))
    0.3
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
    Pixels and integers stay within the range of the data.
    A column of text, or one with gaps, is redrawn from its own values. Real amplitudes count as
    states only inside a :class:`~pennylane_qgen.States`, since a table's rows can have norm 1 too.

    >>> qg.datasets.RandomStates(qg.datasets.ClusterPhases(4)).sample(3, seed=0)[0]
    States(3 dense states of 4 qubits)
    """

    def __init__(self, task: Any, *, reference: Any = None) -> None:
        super().__init__(task)
        self._reference = self.task if reference is None else as_task(reference)
        check_random_qubits(self.n_qubits or 0)

    def sample(self, n: int, seed: Seed = None) -> tuple[Any, np.ndarray]:
        """`n` random inputs, and the labels of the inputs that they replace."""
        check_memory(f"{n} random states", 16 * n * 2 ** (self.n_qubits or 0), "Draw fewer.")
        inputs, labels = self.task.sample(n, seed=seed)
        reference = inputs if are_states(inputs) else self._reference_inputs
        return random_inputs(inputs, reference, self._noise_source(seed)), labels

    @cached_property
    def _reference_inputs(self) -> Any:
        return probe(self._reference)[0]


def random_inputs(inputs: Any, reference: Any, rng: np.random.Generator) -> Any:
    """Noise of the type and shape of `inputs`, with the statistics of `reference`'s columns."""
    if isinstance(inputs, States):
        check_random_qubits(inputs.n_qubits)
        return States(_random_vectors(inputs.vectors, rng))
    if are_states(inputs):
        return _random_vectors(to_numpy(inputs), rng)
    n = count_rows(inputs)
    if isinstance(inputs, pd.DataFrame):
        columns = [_random_column(column, n, rng) for _, column in reference.items()]
        return pd.concat(columns, axis=1).set_axis(inputs.columns, axis=1)
    if isinstance(inputs, list | pd.Series) or to_numpy(reference).dtype.kind not in "biufc":
        return take_rows(reference, rng.integers(count_rows(reference), size=n))
    noise = _gaussian_like(to_numpy(reference), n, rng)
    return inputs.new_tensor(noise) if hasattr(inputs, "new_tensor") else noise


def _random_column(column: pd.Series, n: int, rng: np.random.Generator) -> pd.Series:
    if column.dtype.kind == "f" and column.notna().all():
        return pd.Series(_gaussian_like(column.to_numpy(float), n, rng), dtype=column.dtype)
    return column.sample(n, replace=True, random_state=rng, ignore_index=True)


def _gaussian_like(values: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    columns = np.ma.masked_invalid(values.real)
    mean, deviation = np.ma.filled(columns.mean(0), np.nan), np.ma.filled(columns.std(0), 0)
    noise = rng.normal(mean, deviation, (n, *values.shape[1:]))
    if (is_whole := values.dtype.kind in "iu") or values.ndim > 2:
        # Pixels stay between black and white, whatever their type could hold.
        noise = np.clip(noise.round() if is_whole else noise, columns.min(), columns.max())
    return noise.astype(values.dtype if values.dtype != bool else float)


def check_random_qubits(n_qubits: int) -> None:
    if n_qubits > MOST_RANDOM_QUBITS:
        raise TooLargeError(
            f"RandomStates draws all 2**{n_qubits} amplitudes of a dense vector, because a random "
            f"state has no compact MPS. The limit is {MOST_RANDOM_QUBITS} qubits. "
            "Use RandomLabels on longer chains."
        )


def _random_vectors(vectors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    def redraw(part: np.ndarray) -> np.ndarray:
        return rng.normal(part.mean(1, keepdims=True), part.std(1, keepdims=True), part.shape)

    noise = redraw(vectors.real)
    if np.iscomplexobj(vectors) and vectors.imag.any():
        noise = noise + 1j * redraw(vectors.imag)
    noise /= np.linalg.norm(noise, axis=1, keepdims=True)
    return noise
