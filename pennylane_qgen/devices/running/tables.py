"""Probabilities and expectation values as one table, and other ways to measure them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pennylane as qml
import scipy.linalg
from pennylane.measurements import ExpectationMP, MeasurementProcess, ProbabilityMP
from pennylane.operation import Operator
from pennylane.tape import QuantumScript

from ...templates.outcomes import z_string_signs


def is_linear(tape: QuantumScript) -> bool:
    """Whether every result is linear in the state's density matrix, with constant coefficients."""

    def is_constant(observable: Operator | None) -> bool:
        return observable is not None and qml.math.get_interface(*observable.data) == "numpy"

    return not tape.shots.has_partitioned_shots and all(
        _is_plain_probs(mp) or (isinstance(mp, ExpectationMP) and is_constant(mp.obs))
        for mp in tape.measurements
    )


def widths(tape: QuantumScript) -> list[int]:
    """How many numbers each measurement gives for one sample."""
    return [2 ** len(mp.wires) if isinstance(mp, ProbabilityMP) else 1 for mp in tape.measurements]


def as_table(tape: QuantumScript, results: Any) -> np.ndarray:
    """Shape (samples, numbers). Some devices drop a batch axis of length 1."""
    parts = results if len(tape.measurements) > 1 else [results]
    return np.hstack(
        [np.reshape(np.real(part), (tape.batch_size or 1, -1)) for part in parts], dtype=float
    )


def from_table(tape: QuantumScript, table: Any) -> Any:
    """The reverse of `as_table`, for an array or a tensor."""
    results, start, rows = [], 0, slice(None) if tape.batch_size else 0
    for mp, width in zip(tape.measurements, widths(tape), strict=True):
        columns = slice(start, start + width) if isinstance(mp, ProbabilityMP) else start
        results.append(table[rows, columns])
        start += width
    return tuple(results) if len(results) > 1 else results[0]


def by_expectations(tape: QuantumScript) -> tuple[QuantumScript, np.ndarray, np.ndarray]:
    """A tape of expectation values alone, and A and b such that the table is theirs · A + b."""
    measurements: list[MeasurementProcess] = []
    blocks, offsets = [], []
    for mp in tape.measurements:
        if isinstance(mp, ProbabilityMP):
            signs = z_string_signs(len(mp.wires)) / 2 ** len(mp.wires)
            measurements += map(qml.expval, _z_strings(mp.wires))
        else:
            signs = np.array([[0.0], [1.0]])
            measurements.append(mp)
        blocks.append(signs[1:])
        offsets.append(signs[0])
    matrix = scipy.linalg.block_diag(*blocks)
    return tape.copy(measurements=measurements), matrix, np.concatenate(offsets)


def by_density_matrices(tape: QuantumScript) -> tuple[QuantumScript, Callable[[Any], Any]]:
    """A tape that gives probabilities as diagonals, and the way back to its own results."""
    swapped = [_is_plain_probs(mp) for mp in tape.measurements]
    pairs = zip(tape.measurements, swapped, strict=True)
    measurements = [qml.density_matrix(mp.wires) if swap else mp for mp, swap in pairs]

    def diagonal(rho: Any) -> Any:
        index = np.arange(rho.shape[-1])
        return qml.math.real(rho[..., index, index])

    def back(results: Any) -> Any:
        if len(swapped) == 1:
            return diagonal(results) if swapped[0] else results
        return tuple(diagonal(r) if swap else r for r, swap in zip(results, swapped, strict=True))

    return tape.copy(measurements=measurements), back


def _is_plain_probs(mp: MeasurementProcess) -> bool:
    return isinstance(mp, ProbabilityMP) and mp.obs is None and mp.mv is None


def _z_strings(wires: qml.wires.Wires) -> list[Operator]:
    """The 2ᵏ − 1 products of Z, in the order of the rows of `z_string_signs` after the first."""
    masks = range(1, 2 ** len(wires))
    factors = [[qml.Z(w) for k, w in enumerate(wires[::-1]) if m >> k & 1] for m in masks]
    return [qml.prod(*each) if len(each) > 1 else each[0] for each in factors]
