"""Rewriting a model's circuit into one that a given device runs correctly."""

from collections.abc import Callable, Sequence
from itertools import chain, combinations, product

import numpy as np
import pennylane as qml
import torch
from pennylane.devices import preprocess
from pennylane.operation import Operator
from pennylane.tape import QuantumScript
from pennylane.typing import TensorLike

from .._operators import rebound, recount_batch
from ..templates import PrepareStates
from ..templates.template import Template

# Each has a two-term shift rule, and lightning differentiates it by the adjoint method.
ROTATIONS = {"RX", "RY", "RZ", "PhaseShift", "IsingXX", "IsingYY", "IsingZZ"}
_HARDWARE_GATES = {"RX", "RY", "RZ", "PhaseShift", "CNOT", "CZ", "StatePrep", "GlobalPhase"}
# Its gradient takes 4ⁿ rotations.
_MOST_TRAINABLE_MATRIX_WIRES = 3


class TrainableStateError(ValueError):
    """The amplitudes of a state need a gradient, which only backprop gives reliably."""


def expand(tape: QuantumScript, keep: Callable[[Operator], bool]) -> QuantumScript:
    (expanded,), _ = preprocess.decompose(
        tape, keep, skip_initial_state_prep=False, decomposer=_parts
    )
    return expanded


def _parts(op: Operator) -> Sequence[Operator]:
    is_matrix = "BlockEncode" in op.name or ("QubitUnitary" in op.name and "Diag" not in op.name)
    if is_matrix and any(map(is_trainable, op.data)):
        with qml.QueuingManager.stop_recording():
            return _around_its_value(op)
    # PennyLane's decomposition of an Evolution fails on a tensor, controlled or adjoint too.
    if op.has_generator and ("Evolution" in op.name or not op.has_decomposition):
        with qml.QueuingManager.stop_recording():
            if rotations := _pauli_rotations(op):
                return rotations
    return op.decomposition()


def _around_its_value(op: Operator) -> list[Operator]:
    """A trainable matrix as its fixed value, after rotations by 0 that carry its gradient.

    The angles of PennyLane's own decomposition have no derivative at the identity, and elsewhere.
    """
    if len(op.wires) > _MOST_TRAINABLE_MATRIX_WIRES:
        raise ValueError(
            f"a trainable {op.name} on {len(op.wires)} wires needs backprop, since other methods "
            f"take up to {_MOST_TRAINABLE_MATRIX_WIRES}. Use 'qgen.statevector' without shots."
        )
    matrix = op.matrix().to(torch.complex128)
    change = matrix.detach().mH @ (matrix - matrix.detach())
    gates = []
    for word in map("".join, product("IXYZ", repeat=len(op.wires))):
        pauli = change.new_tensor(
            qml.matrix(qml.pauli.string_to_pauli_word(word), range(len(word)))
        )
        angle = -2 * (change * pauli.T).sum((-2, -1)).imag / len(pauli)
        gates.append(qml.PauliRot(angle, word, op.wires))
    return [*gates, qml.QubitUnitary(as_array(matrix), op.wires)]


def _pauli_rotations(op: Operator) -> list[Operator] | None:
    """A rotation for each term of the gate's generator, if those commute."""
    terms = (generator := op.generator()).pauli_rep or qml.pauli_decompose(
        qml.matrix(generator, wire_order=op.wires), wire_order=op.wires, pauli=True
    )
    if len(op.data) != 1 or not all(a.commutes_with(b) for a, b in combinations(terms, 2)):
        return None
    words = ("".join(word[wire] for wire in op.wires) for word in terms)
    angles = (-2 * np.real(weight) * op.data[0] for weight in terms.values())
    return [qml.PauliRot(*each, op.wires) for each in zip(angles, words, strict=True)]


def is_trainable(parameter: TensorLike) -> bool:
    return (
        isinstance(parameter, torch.Tensor) and parameter.requires_grad and torch.is_grad_enabled()
    )


def first_tensor(tape: QuantumScript) -> torch.Tensor | None:
    """The first parameter that is torch's, of a gate or else of an observable."""
    observables = (mp.obs for mp in tape.measurements if mp.obs is not None)
    parameters = (p for op in chain(tape.operations, observables) for p in op.data)
    return next((p for p in parameters if isinstance(p, torch.Tensor)), None)


def is_hardware_gate(op: Operator) -> bool:
    return op.name in _HARDWARE_GATES or (len(op.wires) == 1 and not op.data)


def with_amplitudes(tape: QuantumScript) -> QuantumScript:
    if tape.operations and isinstance(tape[0], PrepareStates):
        return tape.copy(operations=[tape[0].amplitudes(), *tape.operations[1:]])
    return tape


def without_amplitudes(tape: QuantumScript) -> QuantumScript:
    """Gates in the place of each state that is given by its amplitudes or its bits."""
    preparations = PrepareStates, qml.operation.StatePrepBase
    gates = expand(tape, lambda op: not isinstance(op, preparations)).operations
    return tape.copy(operations=[op for op in gates if op.name != "GlobalPhase"])


def without_mid_measurements(tape: QuantumScript) -> QuantumScript:
    """Controlled gates in their place, which every device and gradient method can take."""
    if any(isinstance(op, qml.ops.MidMeasure) for op in tape.operations):
        (tape,), _ = qml.defer_measurements(tape)
    return tape


def with_rotations_only(tape: QuantumScript) -> QuantumScript:
    """Every trainable parameter ends up as the angle of one of `ROTATIONS`."""

    def keep(op: Operator) -> bool:
        if not any(map(is_trainable, op.data)):
            return not isinstance(op, Template) and op.name not in ("Rot", "CRot")
        if isinstance(op, qml.operation.StatePrepBase):
            raise TrainableStateError(
                "gradients with respect to input states need backprop. Detach the states, or use "
                "'qgen.statevector' without shots."
            )
        return op.name in ROTATIONS or op.name == "GlobalPhase"

    gates = expand(tape, keep).operations
    return tape.copy(operations=[op for op in gates if op.name != "GlobalPhase"])


def trainable_positions(tape: QuantumScript) -> list[int]:
    return [k for k, op in enumerate(tape.operations) if any(map(is_trainable, op.data))]


def map_parameters(
    tape: QuantumScript, change: Callable[[TensorLike], TensorLike]
) -> QuantumScript:
    """Apply `change` to every torch parameter. PennyLane's own arrays become plain ones."""

    def changed(parameter: TensorLike) -> TensorLike:
        if isinstance(parameter, qml.numpy.tensor):
            return parameter.unwrap()
        return change(parameter) if isinstance(parameter, torch.Tensor) else parameter

    def rebuild(op: Operator) -> Operator:
        if not any(isinstance(p, torch.Tensor | qml.numpy.tensor) for p in op.data):
            return op
        return qml.ops.functions.bind_new_parameters(op, list(map(changed, op.data)))

    return tape.copy(operations=map(rebuild, tape.operations))


def in_double(tensor: torch.Tensor) -> torch.Tensor:
    if not (tensor.is_floating_point() or tensor.is_complex()):
        return tensor.cpu()
    return tensor.to("cpu", torch.promote_types(tensor.dtype, torch.float64))


def as_array(tensor: torch.Tensor) -> np.ndarray:
    return in_double(tensor).numpy(force=True).copy()


def one_sample(op: Operator, row: int) -> Operator:
    if op.batch_size is None:
        return op
    data = [p[row] if np.ndim(p) > n else p for p, n in zip(op.data, op.ndim_params, strict=True)]
    return rebound(op, data)


def by_sample(tape: QuantumScript) -> tuple[Sequence[QuantumScript], Callable]:
    """``broadcast_expand``, with tapes that no longer report the old batch size."""
    tapes, join = qml.transforms.broadcast_expand(tape)
    for position in (k for k, op in enumerate(tape.operations) if op.batch_size):
        for each in tapes:
            recount_batch(each.operations[position])
    return tapes, join
