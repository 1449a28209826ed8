"""The four quantities of one trained model. Each is None where it can't be measured."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Any

import numpy as np
import pennylane as qml
import torch
from pennylane.exceptions import DeviceError
from pennylane.measurements import ExpectationMP, MeasurementProcess, ProbabilityMP
from pennylane.tape import QuantumScript
from sklearn.metrics import cohen_kappa_score, r2_score

from ..._checks import to_numpy
from ...datasets.rows import count_rows, take_rows
from ...devices.running import answered
from ...simulators.readout import frequencies
from ...studies.replays import Trained
from ...training.estimator import Estimator
from ..kernels import has_fidelity_kernel, kernel_owner, kernel_replaced, kernel_spread
from ..largest_terms import LargestTerms, TooMuchWorkError

N_DRAWS, N_GRADIENT_ROWS, N_TEST_ROWS, N_SHUFFLES = 12, 8, 100, 4
# Predictions are kept if they agree this well with the exact ones: by Cohen's κ, or by R².
AGREEMENT = 0.9
MOST_SHOTS, MOST_TERMS = 2**40, 2**13
# In a search between 1 and either of those, the result is right to this factor.
_PRECISION = 1.3
# A variance below this is the rounding of a 0.
_ROUNDING = 1e-30


def measure(trained: Trained) -> dict[str, float | None]:
    """A count that is above its limit is −1, since JSON has no infinity."""
    inputs = take_rows(trained.tested.inputs, np.arange(min(N_TEST_ROWS, len(trained.tested))))
    model, rng, outputs = trained.model, np.random.default_rng(trained.seed), list[Any]()
    with answered(partial(_watched, outputs)):
        exact = np.asarray(model.predict(inputs))
    kernel, owner = kernel_spread(trained, N_TEST_ROWS), kernel_owner(model)
    is_fidelity = has_fidelity_kernel(model)
    if not outputs:
        raise ValueError("the model's predictions ran no PennyLane circuit that could be reached.")

    def keeps(block: AbstractContextManager) -> bool:
        with block:
            said = np.asarray(model.predict(inputs))
        is_regression = trained.train.labels.dtype.kind == "f"
        return (r2_score if is_regression else cohen_kappa_score)(exact, said) >= AGREEMENT

    def with_shots(n: int) -> bool:
        if is_fidelity:
            return keeps(kernel_replaced(owner, partial(_sampled_kernel, n, rng)))
        return keeps(answered(partial(_sampled, n, rng)))

    def with_terms(n: int) -> bool:
        return keeps(answered(LargestTerms(n)))

    found = {"gradient_variance": _gradient_variance(trained, rng), "shots": None, "terms": None}
    found["output_variance"] = kernel[1] ** 2 if kernel else _variance(model, inputs, outputs, rng)
    found = {key: 0.0 if x is not None and x < _ROUNDING else x for key, x in found.items()}
    # Anything at all keeps predictions that are constant.
    if len(np.unique(exact, axis=0)) > 1:
        with suppress(DeviceError):
            found["shots"] = _fewest(with_shots, MOST_SHOTS)
        try:
            with suppress(DeviceError):
                found["terms"] = None if is_fidelity else _fewest(with_terms, MOST_TERMS)
        except TooMuchWorkError:
            found["terms"] = -1
    return found


def _watched(outputs: list, tape: QuantumScript, run: Callable) -> Any:
    """Collects each circuit's exact results, with a first axis for its rows."""
    results = run(tape.copy(shots=None))
    each = results if len(tape.measurements) > 1 else (results,)
    outputs.append([qml.math.reshape(x, (tape.batch_size or 1, -1)) for x in each])
    return results


def _variance(model: Any, inputs: Any, outputs: list, rng: np.random.Generator) -> float | None:
    """Over the rows: summed over a measurement's outcomes, and averaged over measurements.

    It is half the mean square of each result's change when the rows are shuffled. So differences
    between circuits, or between the patches of an image, don't count, however the model loops.
    """
    results, squares = [to_numpy(x) for each in outputs for x in each], []
    for _ in range(N_SHUFFLES):
        with answered(partial(_watched, again := list[Any]())):
            model.predict(take_rows(inputs, rng.permutation(count_rows(inputs))))
        others = [to_numpy(x) for each in again for x in each]
        if [x.shape for x in others] != [x.shape for x in results]:
            return None
        squares += [np.square(abs(a - b)).sum(1) for a, b in zip(results, others, strict=True)]
    return float(np.concatenate(squares).mean() / 2)


def _gradient_variance(trained: Trained, rng: np.random.Generator) -> float | None:
    """The mean square of a circuit's derivative, over initial weights, rows and weights.

    Only weights that reach a circuit count, so that a classical layer after it hides no plateau.
    """
    estimator, inputs = trained.model, trained.train.inputs
    if steps := getattr(estimator, "steps", None):
        inputs = estimator[:-1].transform(inputs) if len(steps) > 1 else inputs
        estimator = steps[-1][1]
    if not isinstance(estimator, Estimator):
        return None
    batch, squares = estimator.model_.prepare(inputs), []
    for seed in rng.integers(2**31, size=N_DRAWS).tolist():
        model, outputs = estimator.model_.fresh(seed, batch).eval(), list[Any]()
        with torch.enable_grad(), answered(partial(_watched, outputs)), model.routing():
            model.run(batch[rng.permutation(len(batch))[:N_GRADIENT_ROWS]])
        results = [x for each in outputs for x in each if getattr(x, "requires_grad", False)]
        if not results:
            return None
        # With random signs, one backward pass gives the sum of every output's square on average.
        signs = [torch.as_tensor(rng.choice([-1.0, 1.0], x.shape)).to(x) for x in results]
        weights = list(model.trainable_parameters().values())
        slopes = torch.autograd.grad(results, weights, signs, allow_unused=True)
        flat = torch.cat([slope.ravel() for slope in slopes if slope is not None])
        squares.append(float(flat.abs().square().mean()) / sum(map(len, results)))
    return float(np.mean(squares))


def _sampled(shots: int, rng: np.random.Generator, tape: QuantumScript, run: Callable) -> Any:
    """Exact results with the noise of shots, which costs the same for any number of them."""
    results = run(tape.copy(shots=None))
    each = results if len(tape.measurements) > 1 else (results,)
    noisy = [
        qml.math.cast_like(qml.math.convert_like(_noisy(mp, to_numpy(x), shots, rng), x), x)
        for mp, x in zip(tape.measurements, each, strict=True)
    ]
    return tuple(noisy) if len(noisy) > 1 else noisy[0]


def _noisy(mp: MeasurementProcess, exact: np.ndarray, shots: int, rng: Any) -> np.ndarray:
    if type(mp) is ProbabilityMP:
        return frequencies(exact, shots, rng)
    if type(mp) is not ExpectationMP or mp.obs is None or not mp.obs.pauli_rep:
        raise DeviceError(f"the shot noise of {mp} is not known.")
    sizes = [abs(complex(c)) for word, c in mp.obs.pauli_rep.items() if word]
    if len(mp.obs.pauli_rep) == len(sizes) == 1:
        heads = rng.binomial(shots, np.clip((1 + exact / sizes[0]) / 2, 0, 1))
        return np.asarray(sizes[0] * (2 * heads / shots - 1))
    # Each word of a sum counts as a fair coin of its own.
    return np.asarray(exact + rng.normal(size=exact.shape) * np.linalg.norm(sizes) / shots**0.5)


def _sampled_kernel(shots: int, rng: np.random.Generator, kernel: Callable, *rows: Any) -> Any:
    return rng.binomial(shots, np.clip(kernel(*rows), 0, 1)) / shots


def _fewest(suffices: Callable[[int], bool], most: int) -> float:
    """By bisection of the logarithm. Small counts are tried first, since they are cheap."""
    low, high = 0.0, 1
    while not suffices(high):
        if high >= most:
            return -1
        low, high = high, min(most, max(8, 8 * high, high**2 // 512))
    while high - low > 1 and high > _PRECISION * low:
        middle = max(int(low) + 1, int((low * high) ** 0.5))
        low, high = (low, middle) if suffices(middle) else (middle, high)
    return high
