"""Simulating a circuit with shots, so that its results have a parameter-shift gradient."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.tape import QuantumScript
from pennylane.typing import Result, TensorLike

from ...templates.outcomes import constant_like
from ..bridges import Call, simulate
from ..circuits.factors import holds_matrix
from ..circuits.lowering import Gate, lower
from ..circuits.routine import operands_of, routine_of
from ..preparation import split_preparations
from ..readout import MOST_Z_WIRES, Readout, Word, diagonal_wires, pauli_sums, read_out, z_signs
from .shifts import SampledRoutine
from .simulator import Simulation

_PAULIS = {"X": qml.X, "Y": qml.Y, "Z": qml.Z}


def is_shiftable(tape: QuantumScript) -> bool:
    """Whether `SampledSimulation` takes `tape`, which has shots and no mid-circuit measurement."""
    tape = tape.map_to_standard_wires()
    observed = [p for mp in tape.measurements if mp.obs is not None for p in mp.obs.data]
    if tape.shots.has_partitioned_shots or any(map(qml.math.requires_grad, observed)):
        return False
    # Each basis is simulated from the start, which on many wires costs more than the Python does.
    is_pauli = tape.num_wires <= MOST_Z_WIRES and pauli_sums(tape.measurements)
    if not (is_pauli or diagonal_wires(tape.measurements)):
        return False
    if not all(getattr(p, "is_cpu", True) for op in tape.operations for p in op.data):
        return False
    preparations, operations = split_preparations(tape.operations)
    gates = lower(operations)
    if not all(isinstance(gate, Gate) for gate in gates):
        return False
    fixed = [p for op in preparations for p in op.data]
    fixed += [p for gate in gates if holds_matrix(gate.lowered) for p in gate.parameters]
    return not any(map(qml.math.requires_grad, fixed))


class SampledSimulation(Simulation):
    """Measurements share their shots where they do on ``default.qubit``."""

    def _measure(self, gates: Sequence[Gate], rng: np.random.Generator) -> Result:
        measurements = self.tape.measurements
        if wires := diagonal_wires(measurements):
            return read_out(measurements, self._frequencies(gates, wires, rng), wires)
        sums = pauli_sums(measurements) or []
        results: list[Any] = [0] * len(sums)
        for group in _sharing_shots(sums):
            terms = [(k, word, c) for k in group for word, c in sums[k].items()]
            for basis, members in _bases(tuple(word for _, word, _ in terms)):
                wires = tuple(wire for wire, _ in basis) or (0,)
                turned = [*gates, *lower(g for w, p in basis for g in _to_z(p, w))]
                probs = self._frequencies(turned, wires, rng)
                values: dict[int, Any] = {}
                for k, word, coefficient in (terms[member] for member in members):
                    signs = z_signs((tuple(wire for wire, _ in word),), wires)[:, 0]
                    values[k] = values.get(k, 0) + float(qml.math.real(coefficient)) * signs
                for k, each in values.items():
                    results[k] = results[k] + probs @ constant_like(each, probs)
        return results[0] if len(results) == 1 else tuple(results)

    def _frequencies(
        self, gates: Sequence[Gate], wires: tuple[int, ...], rng: np.random.Generator
    ) -> TensorLike:
        operands, batched, self.batch_size = operands_of(gates, self.batch_size)
        exact = routine_of(gates, self._core(Readout(wires)))
        routine: Any = SampledRoutine(exact, self.n_wires, wires, self.tape.shots.total_shots, rng)
        return simulate(
            Call(routine, batched, self.batch_size, self.interface), self.planes, *operands
        )


def _to_z(letter: str, wire: int) -> list:
    return _PAULIS[letter].compute_diagonalizing_gates([wire])


def _sharing_shots(sums: list[dict]) -> list[list[int]]:
    """Single Pauli words share shots where they can, and each sum has its own."""
    single = [k for k in range(len(sums)) if len(sums[k]) == 1]
    return [single] * bool(single) + [[k] for k in range(len(sums)) if k not in single]


@lru_cache(maxsize=256)
def _bases(words: tuple[Word, ...]) -> list[tuple[Word, Sequence[int]]]:
    """The letters to measure in, and the indices of the words that each basis gives."""
    operators = [qml.pauli.PauliWord(dict(word)).operation(wire_order=[0]) for word in words]
    groups = qml.pauli.compute_partition_indices(operators)
    return [(tuple(sorted({pair for k in group for pair in words[k]})), group) for group in groups]
