"""Circuits whose qubits tell each other only bits, as they could after being measured."""

from collections.abc import Hashable
from functools import reduce
from typing import Any

import numpy as np
import pennylane as qml
from pennylane import measurements as kinds
from pennylane.operation import Operator
from pennylane.tape import QuantumScript

from ...devices.rewriting import without_mid_measurements
from .fusion import INPUTS, WITHOUT_EFFECT, Step, fused
from .readout import gates_of

_LOCAL = kinds.ExpectationMP, kinds.VarianceMP, kinds.ProbabilityMP, kinds.SampleMP, kinds.CountsMP
_MOST_WIRES, _WIDEST_MATRIX = 16, 6
# An amplitude below this is rounding, as from an angle of π in single precision.
_NEGLIGIBLE = 1e-6


def by_bit_logic(tape: QuantumScript) -> Any:
    """The tape's exact results if a state without entanglement can give them, or else None.

    Going back from the measurements, a wire is a *bit* while nothing later reads its phase.
    Measuring it there would change no result, and a gate that it controls then entangles nothing.
    """
    if len((tape := without_mid_measurements(tape)).wires) > _MOST_WIRES:
        return None
    if not all(isinstance(mp, _LOCAL) for mp in tape.measurements):
        return None
    bits = set(tape.wires).difference(*map(_read_in_another_basis, tape.measurements))
    for step in reversed(steps := fused(tape.operations)):
        if isinstance(step, (*WITHOUT_EFFECT, qml.BasisState)):
            continue
        if not all(gate.has_matrix for gate in gates_of(step)) or isinstance(step, INPUTS):
            return None
        if (targets := _targets(step, bits)) is None:
            return None
        bits -= targets
    gates = [gate for step in steps for gate in gates_of(step)]
    gates = [g for g in gates if not isinstance(g, qml.Barrier | qml.Snapshot)]
    return qml.devices.qubit.simulate(tape.copy(operations=gates))


def _read_in_another_basis(mp: kinds.MeasurementProcess) -> set[Hashable]:
    observable: Operator | None = mp.obs
    if observable is None:
        return set()
    if observable.pauli_rep is None:
        return set(mp.wires)
    return {w for word in observable.pauli_rep for w, letter in word.items() if letter != "Z"}


def _targets(step: Step, bits: set[Hashable]) -> set[Hashable] | None:
    """The wire, if any, apart from which `step` takes each string of `bits` to a single string."""
    wires = list(step.wires)
    others = [wire for wire in wires if wire not in bits]
    if len(others) > 1 or len(wires) > _WIDEST_MATRIX:
        return None
    matrices = [qml.matrix(gate, wire_order=wires) for gate in gates_of(step)]
    sizes = np.abs(reduce(lambda first, then: then @ first, matrices))
    is_linked = sizes.reshape(-1, *2 * len(wires) * [2]) > _NEGLIGIBLE
    for targets in [others] if others else [[], *([wire] for wire in wires)]:
        axes = tuple(1 + wires.index(wire) + k for wire in targets for k in (0, len(wires)))
        n_strings = 2 ** (len(wires) - len(targets))
        if (is_linked.any(axes).reshape(-1, n_strings, n_strings).sum(1) == 1).all():
            return set(targets)
    return None
