"""Theorems 1 and 2: an observable that takes any given values on given states."""

from typing import Any

import numpy as np

from .._checks import Seed, TooLargeError, check_choice, check_positive, real_array
from ..devices.plugins.profiles import QDevice
from ..devices.running.backend import Backend
from ..states import States
from .conditioning import Mixtures
from .gram import AnyStates, as_any_states, gram_matrix, n_qubits_of
from .observables import CircuitObservable, Observable, SwapObservable
from .protocols import MPSCircuit, Preparation, Protocol, approximate

MOST_STATES = 5000
# Two states with a smaller infidelity can't be told apart in fewer than about 10¹⁶ shots.
_PARALLEL = 1e-8


def memorize(
    states: Any,
    targets: Any,
    method: str = "swap",
    *,
    approximation: Protocol | Mixtures | None = None,
    shots: int | None = None,
    qdevice: QDevice = None,
    max_condition: float = 1e9,
    seed: Seed = 0,
) -> Observable:
    """An observable whose expectation value on ``states[i]`` is ``targets[i]``, with no training.

    It solves W z = y, for the traces W_ik = tr(ρᵢ σ_k), and returns Σ z_k σ_k.

    Args:
        states: Pure states, dense or MPS. Theorem 1 takes density matrices (N, 2ⁿ, 2ⁿ) too.
        targets: One real number a state.
        method: ``"swap"`` for Theorem 1, where σ_k is ρ_k. ``"pqc"`` for Theorem 2, where σ_k is an
            approximation that a circuit prepares.
        approximation: For Theorem 2: a protocol, or the result of :func:`find_mixtures`. The
            default is ``MPSCircuit(max_bond=16)``, which is exact up to nine qubits.
        shots, qdevice: Estimate W from SWAP tests, as :func:`gram_matrix` does.
        max_condition: A worse-conditioned W is an error that names the states at fault.
        seed: For the protocol and the shots.

    Returns:
        An :class:`Observable`, whose ``predict`` takes states.

    >>> states, _ = qg.datasets.ClusterPhases(6).sample(4, seed=0)
    >>> qg.memorization.memorize(states, [3, -1, 4, 1.5]).predict(states)
    array([ 3. , -1. ,  4. ,  1.5])
    """
    check_choice("method", method, ["swap", "pqc"])
    check_positive("max_condition", max_condition)
    states, rng = as_any_states(states), np.random.default_rng(seed)
    targets = real_array("targets", targets).astype(float)
    if targets.shape != (len(states),):
        raise ValueError(f"got {len(states)} states but targets of shape {targets.shape}.")
    if len(states) > MOST_STATES:
        raise TooLargeError(f"memorize is limited to {MOST_STATES} states, but got {len(states)}.")
    gram = gram_matrix(states)
    _check_distinct(gram)
    if qdevice is not None:  # It may have shots of its own, whose noise counts like any other.
        shots = Backend(qdevice, shots).shots_taken(2 * n_qubits_of(states) + 1)
    if method == "swap":
        if approximation is not None:
            raise ValueError("an approximation is for method='pqc'. Theorem 1 uses the states.")
        if shots is not None or qdevice is not None:
            gram = gram_matrix(states, shots=shots, qdevice=qdevice, seed=rng)
        return SwapObservable(states, *_solve(gram, targets, max_condition, shots))
    preparations, mixing = _auxiliary_states(states, approximation or MPSCircuit(16), rng)
    terms = States.concatenate([preparation.state for preparation in preparations])
    matrix = gram_matrix(states, terms, shots=shots, qdevice=qdevice, seed=rng) @ mixing
    noisy_shots = shots and shots / (mixing**2).sum(0).max()
    z, condition_number = _solve(matrix, targets, max_condition, noisy_shots)
    return CircuitObservable(terms, mixing @ z, condition_number, preparations)


def _auxiliary_states(
    states: AnyStates, approximation: Protocol | Mixtures, rng: np.random.Generator
) -> tuple[list[Preparation], np.ndarray]:
    if not isinstance(states, States):
        raise ValueError("method='pqc' takes pure states. Use method='swap' for density matrices.")
    if not isinstance(approximation, Mixtures):
        each = [[mixed] for mixed in approximate(states, approximation, rng)]
        approximation = Mixtures(True, np.ones((len(states), 1)), None, each)
    if (count := len(approximation.approximations)) != len(states):
        raise ValueError(f"the mixtures are for {count} states, but got {len(states)}.")
    return approximation.terms()


def _check_distinct(gram: np.ndarray) -> None:
    purities = gram.diagonal()
    is_parallel = np.triu(gram > (1 - _PARALLEL) * np.sqrt(np.outer(purities, purities)), 1)
    if pairs := [f"{i} and {j}" for i, j in np.argwhere(is_parallel)]:
        raise ValueError(
            f"states {'; '.join(pairs[:10])} are duplicates or nearly parallel, so no observable "
            "of reasonable size tells them apart. Keep one of each."
        )


def _solve(
    matrix: np.ndarray, targets: np.ndarray, max_condition: float, shots: float | None
) -> tuple[np.ndarray, float]:
    left, values, _ = np.linalg.svd(matrix)
    weights = np.abs(left[:, -1])
    at_fault = ", ".join(map(str, np.flatnonzero(weights > 0.1 * weights.max())))
    # Independent noise of variance up to 1 / shots in each entry has about this norm.
    if shots and values[-1] < 2 * np.sqrt(len(matrix) / shots):
        raise ValueError(
            f"the shot noise is too large to tell states {at_fault} apart: it exceeds the smallest "
            f"singular value, {values[-1]:.2g}. Use more shots, or drop one of them."
        )
    if values[0] >= max_condition * values[-1]:
        raise ValueError(
            f"states {at_fault}, or their approximations, are nearly parallel or linearly "
            f"dependent: the condition number is above max_condition={max_condition:g}. "
            "Drop one of them."
        )
    return np.linalg.solve(matrix, targets), float(values[0] / values[-1])
