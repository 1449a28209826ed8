"""The traces tr(ρσ), exactly or from SWAP tests."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pennylane as qml
import torch

from .._checks import Seed, check_count, finite_array
from ..devices.hardware.ledger import within_budget
from ..devices.plugins.profiles import QDevice
from ..devices.running.backend import Backend
from ..states import States, as_states
from ..states.batch import NORM_TOLERANCE
from ..templates import PrepareStates, SwapTest

# Pure states, or density matrices with shape (N, 2ⁿ, 2ⁿ).
AnyStates = States | np.ndarray


def as_any_states(states: Any) -> AnyStates:
    if isinstance(states, States) or (len(states) and isinstance(states[0], States)):
        return as_states(states)
    array = finite_array("states", states)
    if array.ndim != 3:
        return as_states(array)
    if array.shape[1] != array.shape[2] or array.shape[1].bit_count() != 1:
        raise ValueError(
            f"density matrices must have shape (N, 2**n, 2**n), but got {array.shape}."
        )
    array = array.astype(np.promote_types(array.dtype, float))
    for row, matrix in enumerate(array):
        faults = abs(matrix.trace() - 1), np.abs(matrix - matrix.conj().T).max()
        if max(*faults, -np.linalg.eigvalsh(matrix)[0]) > NORM_TOLERANCE:
            raise ValueError(
                f"state {row} is not a density matrix: it must be Hermitian and positive, "
                "with trace 1."
            )
    return array


def n_qubits_of(states: AnyStates) -> int:
    return states.n_qubits if isinstance(states, States) else states.shape[1].bit_length() - 1


def gram_matrix(
    states: Any,
    other: Any = None,
    *,
    shots: int | None = None,
    qdevice: QDevice = None,
    seed: Seed = None,
) -> np.ndarray:
    """W_ij = tr(ρᵢ σⱼ) (Equation 14), for pure states, dense or MPS, or for density matrices.

    Args:
        states: The ρᵢ.
        other: The σⱼ. The default is `states`, and each pair is then tested once.
        shots: Estimate each entry from this many SWAP tests.
        qdevice: Run :class:`~pennylane_qgen.templates.SwapTest` circuits on this device. Without
            one, the outcomes are drawn from their exact distribution, which works at any size.
        seed: For the shots.

    Returns:
        An array of shape (len(states), len(other)).

    >>> qg.memorization.gram_matrix([[1, 0], [0.6, 0.8]])
    array([[1.  , 0.36],
           [0.36, 1.  ]])
    """
    first = as_any_states(states)
    second = first if other is None else as_any_states(other)
    if n_qubits_of(first) != n_qubits_of(second):
        raise ValueError(
            f"states must have the same number of qubits, but got {n_qubits_of(first)} "
            f"and {n_qubits_of(second)}."
        )
    if shots is None and qdevice is None:
        return _exact(first, second)
    gram = np.zeros((len(first), len(second)))
    rows, columns = np.triu_indices(len(first)) if other is None else np.nonzero(gram == 0)
    if qdevice is None:
        p_zero = np.clip((1 + _exact(first, second)[rows, columns]) / 2, 0, 1)
        shots = check_count("shots", shots)
        p_zero = np.random.default_rng(seed).binomial(shots, p_zero) / shots
    else:
        backend = seeded_backend(qdevice, shots, seed)
        pairs = list(zip(rows.tolist(), columns.tolist(), strict=True))
        p_zero = within_budget(
            lambda: np.array([_swap_test(backend, first, second, i, j) for i, j in pairs]),
            "this Gram matrix",
            price=lambda: len(pairs),
        )
    gram[rows, columns] = 2 * p_zero - 1
    return gram + np.triu(gram, 1).T if other is None else gram


def _exact(first: AnyStates, second: AnyStates) -> np.ndarray:
    if isinstance(first, States):
        return first.fidelities(second) if isinstance(second, States) else _exact(second, first).T
    if isinstance(second, States):
        vectors = second.vectors.T
        return (vectors.conj() * (first @ vectors)).sum(1).real
    return (first.reshape(len(first), -1).conj() @ second.reshape(len(second), -1).T).real


def load_state(states: AnyStates, row: int, wires: Sequence[Hashable]) -> None:
    """Prepare one state, pure or mixed, in a circuit."""
    if isinstance(states, States):
        PrepareStates(states, wires, rows=row)
    else:
        qml.QubitDensityMatrix(states[row], wires)


def seeded_backend(qdevice: QDevice, shots: int | None, seed: Seed) -> Backend:
    backend = Backend(qdevice, shots)
    backend.reseed(seed)
    return backend


def run_for_probs(
    backend: Backend, circuit: Any, n_wires: int, measured: Sequence[int]
) -> np.ndarray:
    return backend.probs(circuit, n_wires, measured, torch.zeros(0, dtype=torch.float64)).numpy()


def _swap_test(backend: Backend, first: AnyStates, second: AnyStates, i: int, j: int) -> float:
    n = n_qubits_of(first)

    def circuit(wires: Sequence[Hashable]) -> None:
        load_state(first, i, wires[1 : 1 + n])
        load_state(second, j, wires[1 + n :])
        SwapTest(wires)

    return float(run_for_probs(backend, circuit, 2 * n + 1, [0])[0])
