"""Rewriting a model's circuit into one that a given device runs correctly."""

import warnings
from collections.abc import Callable

import numpy as np
import pennylane as qml
import torch
from pennylane.devices import preprocess
from pennylane.operation import Operator
from pennylane.tape import QuantumScript
from pennylane.typing import TensorLike

from ..templates import ControlledU3, PrepareStates
from ..templates.outcomes import z_string_signs
from ..templates.template import Template

# Each has a two-term shift rule, and lightning differentiates it by the adjoint method.
ROTATIONS = {"RX", "RY", "RZ", "PhaseShift", "IsingXX", "IsingYY", "IsingZZ"}
_HARDWARE_GATES = {"RX", "RY", "RZ", "PhaseShift", "CNOT", "CZ", "StatePrep", "GlobalPhase"}


def expand(tape: QuantumScript, keep: Callable[[Operator], bool]) -> QuantumScript:
    (expanded,), _ = preprocess.decompose(tape, keep, skip_initial_state_prep=False)
    return expanded


def is_trainable(parameter: TensorLike) -> bool:
    return isinstance(parameter, torch.Tensor) and parameter.requires_grad


def is_hardware_gate(op: Operator) -> bool:
    return op.name in _HARDWARE_GATES or (len(op.wires) == 1 and not op.data)


def with_amplitudes(tape: QuantumScript) -> QuantumScript:
    first, *rest = tape.operations
    if isinstance(first, PrepareStates):
        return tape.copy(operations=[first.amplitudes(), *rest])
    return tape


def without_mid_measurements(tape: QuantumScript) -> QuantumScript:
    """Controlled gates in their place, which every device and gradient method can take."""
    if any(isinstance(op, qml.ops.MidMeasure) for op in tape.operations):
        (tape,), _ = qml.defer_measurements(tape)
    return tape


def with_noise(tape: QuantumScript, noise: qml.NoiseModel) -> QuantumScript:
    """Noise goes on the coarsest gates that the model names: ``CRot``, or else its CNOTs."""

    def keep(op: Operator) -> bool:
        if isinstance(op, Template) and not isinstance(op, ControlledU3):
            return False
        is_named = any(condition(op) for condition in noise.model_map)
        return is_named or is_hardware_gate(op) or not op.has_decomposition

    gates = expand(tape, keep)
    (noisy,), _ = qml.add_noise(gates, noise)
    if len(noisy.operations) == len(gates.operations):
        names = ", ".join(sorted({op.name for op in gates.operations}))
        warnings.warn(f"the noise model matches nothing in this circuit of {names}.", stacklevel=2)
    return noisy


def with_rotations_only(tape: QuantumScript) -> QuantumScript:
    """Every trainable parameter ends up as the angle of one of `ROTATIONS`."""

    def keep(op: Operator) -> bool:
        if not any(map(is_trainable, op.data)):
            return not isinstance(op, Template) and op.name not in ("Rot", "CRot")
        if isinstance(op, qml.operation.StatePrepBase):
            raise ValueError(
                "gradients with respect to input states need backprop. Detach the states, or use "
                "'qgen.statevector' without shots."
            )
        return op.name in ROTATIONS or op.name == "GlobalPhase"

    gates = expand(tape, keep).operations
    return tape.copy(operations=[op for op in gates if op.name != "GlobalPhase"])


def map_parameters(
    tape: QuantumScript, change: Callable[[TensorLike], TensorLike]
) -> QuantumScript:
    """Apply `change` to every torch parameter."""

    def rebuild(op: Operator) -> Operator:
        if not any(isinstance(p, torch.Tensor) for p in op.data):
            return op
        changed = [change(p) if isinstance(p, torch.Tensor) else p for p in op.data]
        return qml.ops.functions.bind_new_parameters(op, changed)

    return tape.copy(operations=map(rebuild, tape.operations))


def in_double(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to("cpu", torch.promote_types(tensor.dtype, torch.float64))


def as_array(tensor: torch.Tensor) -> np.ndarray:
    return in_double(tensor).numpy(force=True).copy()


def one_sample(op: Operator, row: int) -> Operator:
    if op.batch_size is None:
        return op
    data = [p[row] if np.ndim(p) > n else p for p, n in zip(op.data, op.ndim_params, strict=True)]
    return qml.ops.functions.bind_new_parameters(op, data)


def z_strings(wires: qml.wires.Wires) -> list[Operator]:
    """The 2ᵏ − 1 products of Z, in the order of the columns of `z_string_signs` after the first."""
    masks = range(1, 2 ** len(wires))
    factors = [[qml.Z(w) for k, w in enumerate(wires[::-1]) if m >> k & 1] for m in masks]
    return [qml.prod(*each) if len(each) > 1 else each[0] for each in factors]


def with_readout(tape: QuantumScript, readout: str) -> tuple[QuantumScript, Callable]:
    """A tape that measures in the device's way, and the way from its result to probabilities."""
    wires = tape.measurements[0].wires
    if readout == "density-matrix" and not tape.shots:
        diagonal = np.arange(2 ** len(wires))
        return (
            tape.copy(measurements=[qml.density_matrix(wires)]),
            lambda rho: rho[..., diagonal, diagonal].real,
        )
    if readout == "z-strings":

        def from_z_strings(values: TensorLike) -> np.ndarray:
            signs = z_string_signs(len(wires))
            values = np.array(values if isinstance(values, tuple) else [values]).real
            return (1 + values.T @ signs[1:]) / len(signs)

        return tape.copy(measurements=map(qml.expval, z_strings(wires))), from_z_strings
    return tape, lambda probs: probs
