"""Gradients by lightning's adjoint method, from the gates that it is known to get right.

It applies other gates as matrices. It then forgets their parameters, which shifts every later
gradient, and on a GPU it mistakes one matrix for another of the same name.
"""

import numpy as np
import pennylane as qml
from pennylane.devices import Device, ExecutionConfig
from pennylane.operation import Operator
from pennylane.tape import QuantumScript

from ..rewriting import ROTATIONS, by_sample
from .tables import by_expectations

# Each has a kernel of its own on the CPU and on the GPU, and one parameter at most.
_KNOWN_GATES = ROTATIONS | {
    *("PauliX", "PauliY", "PauliZ", "Hadamard", "S", "T"),
    *("CNOT", "CY", "CZ", "SWAP", "Toffoli", "CSWAP"),
    *("CRX", "CRY", "CRZ", "ControlledPhaseShift"),
}
_IDLE_GATES = {"Identity", "GlobalPhase", "Barrier", "WireCut", "Snapshot"}
# A matrix on more wires becomes thousands of gates.
_MOST_MATRIX_WIRES = 5


class _NoKnownGates(Exception):
    pass


def adjoint(
    device: Device, tape: QuantumScript, positions: list[int], d_table: np.ndarray
) -> list[np.ndarray] | None:
    """The gradient of the angles at `positions`, or None if the tape can't be made of known gates.

    The method refuses probabilities, so it gets their Z strings instead.
    """
    # Marking the angles lets them be found again among the new gates.
    operations = list(tape.operations)
    for position in positions:
        marked = qml.numpy.array(operations[position].data[0], requires_grad=True)
        operations[position] = qml.ops.functions.bind_new_parameters(operations[position], [marked])
    tape, matrix, _ = by_expectations(tape.copy(operations=operations))
    try:
        samples = _samples_of_known_gates(tape)
    except _NoKnownGates:
        return None
    config = device.setup_execution_config(ExecutionConfig(gradient_method="adjoint"), tape)
    samples, _ = device.preprocess_transforms(config)(samples)
    for sample in samples:
        sample.trainable_params = qml.math.get_trainable_indices(sample.get_parameters(False))
    # Lightning takes a cotangent below 1e-8 for 0, and so too its product with a coefficient.
    rows = d_table @ matrix.T
    sizes = np.minimum([_largest_coefficient(each.obs) for each in tape.measurements], 1)
    scales = np.abs(rows * sizes).max(1)
    grads = np.zeros((len(rows), len(positions)))
    if len(live := np.flatnonzero(scales)):
        scaled = (rows[live] / scales[live, None]).tolist()
        cotangents = tuple(tuple(row) if len(row) > 1 else row[0] for row in scaled)
        found = device.compute_vjp(tuple(samples[row] for row in live), cotangents, config)
        grads[live] = np.reshape(found, (len(live), -1)) * scales[live, None]
    return list(grads.T)


def _largest_coefficient(observable: Operator) -> float:
    terms = observable.pauli_rep
    return 1.0 if terms is None else max(map(abs, terms.values()), default=0.0)


def _samples_of_known_gates(tape: QuantumScript) -> list[QuantumScript]:
    """A gate that all samples share is taken apart once."""
    start = isinstance(tape[0], qml.StatePrep | qml.BasisState)

    def rewritten(each: QuantumScript) -> QuantumScript:
        parts = ([op] if op.batch_size else _known_gates(op) for op in each.operations[start:])
        return each.copy(operations=each.operations[:start] + [g for part in parts for g in part])

    return list(map(rewritten, by_sample(rewritten(tape))[0]))


def _known_gates(op: Operator) -> list[Operator]:
    if op.name in _KNOWN_GATES:
        return [op]
    if op.name in _IDLE_GATES:
        return []
    is_matrix = op.has_matrix and (not op.has_decomposition or any(map(np.ndim, op.data)))
    if is_matrix and len(op.wires) > _MOST_MATRIX_WIRES:
        raise _NoKnownGates
    if op.has_decomposition:
        parts = op.decomposition()
    elif is_matrix and op.name != "QubitUnitary" and _is_unitary(op.matrix()):
        parts = [qml.QubitUnitary(op.matrix(), op.wires)]
    else:
        raise _NoKnownGates
    gates = [gate for part in parts for gate in _known_gates(part)]
    # The angles for a matrix are found numerically, and not always accurately.
    if is_matrix and not _is_same_up_to_phase(op, gates):
        raise _NoKnownGates
    return gates


def _is_unitary(matrix: np.ndarray) -> bool:
    return np.allclose(matrix @ matrix.conj().T, np.eye(len(matrix)))


def _is_same_up_to_phase(op: Operator, gates: list[Operator]) -> bool:
    wanted = op.matrix()
    found = qml.matrix(QuantumScript([qml.Identity(op.wires), *gates]), wire_order=op.wires)
    phase = np.exp(1j * np.angle(np.vdot(found, wanted)))
    return np.allclose(phase * found, wanted, rtol=0, atol=1e-7)
