"""Putting a noise model's channels into a circuit."""

import operator
import warnings
from collections.abc import Callable
from typing import Any

import pennylane as qml
from pennylane.measurements import MeasurementProcess
from pennylane.operation import Operator
from pennylane.tape import QuantumScript

from ...templates import ClusterGroundState, ControlledU3, PrepareStates
from ...templates.template import Template
from ..rewriting import is_hardware_gate
from .loading import loading_gates
from .readout_errors import with_readout_errors

# A condition on a gate, and the quantum function that adds its noise.
Term = tuple[Callable[[Operator], bool], Callable[..., Any]]

PREPARATIONS = PrepareStates, ClusterGroundState, qml.StatePrep, qml.MPSPrep


def with_noise(
    tape: QuantumScript,
    noise: qml.NoiseModel,
    *,
    needs_exact_preparation: bool = False,
    must_match: bool = True,
) -> tuple[list[QuantumScript], Callable]:
    """Noisy tapes, and the function that joins their results. Readout errors can need several.

    Each term goes on the coarsest gates that it names: ``CRot``, or else its CNOTs. So the terms
    add, and none depends on which others there are. States are prepared exactly, unless the
    model was made with ``noisy_preparation=True``.
    """
    terms, metadata = list(noise.model_map.items()), dict(noise.metadata)
    is_spared = not metadata.pop("noisy_preparation", False)
    if needs_exact_preparation and not is_spared:
        raise ValueError(
            f"the noise model has noisy_preparation=True, but this circuit of {tape.num_wires} "
            "qubits runs on 'qgen.mps', which prepares states exactly. Make the noise model with "
            "noisy_preparation=False, or use up to 12 qubits on 'qgen.mixed'."
        )
    with qml.QueuingManager.stop_recording():
        parts = [_noisy(op, terms, metadata, is_spared) for op in tape.operations]
    gates = [gate for op, part in zip(tape.operations, parts, strict=True) for gate in part or [op]]

    def errors_of(mp: MeasurementProcess) -> list[Operator]:
        adders = [add for condition, add in noise.meas_map.items() if condition(mp)]
        return [op for add in adders for op in _added_by(add, mp, metadata)]

    tapes, join = with_readout_errors(tape.copy(operations=gates), errors_of)
    is_ideal = not any(parts) and all(len(each.operations) == len(gates) for each in tapes)
    if is_ideal and must_match:
        warnings.warn("the noise model matches nothing in this circuit.", stacklevel=2)
    return tapes, join


def _noisy(
    op: Operator, terms: list[Term], metadata: dict[str, Any], spares_states: bool
) -> list[Operator] | None:
    """`op` with its channels, or None if it gets none."""
    if op.name == "GlobalPhase" or (spares_states and isinstance(op, PREPARATIONS)):
        return None
    matches = [not _is_template(op) and condition(op) for condition, _ in terms]
    gates = None
    others = [term for term, is_match in zip(terms, matches, strict=True) if not is_match]
    if others and op.has_decomposition and (op.name == "StatePrep" or not is_hardware_gate(op)):
        inner = loading_gates(op) if isinstance(op, PrepareStates) else op.decomposition()
        parts = [_noisy(gate, others, metadata, spares_states) for gate in inner]
        if any(parts):
            gates = [each for g, part in zip(inner, parts, strict=True) for each in part or [g]]
    for (_, add), is_match in zip(terms, matches, strict=True):
        if is_match:
            added = _added_by(add, op, metadata)
            # A term that applies the gate itself says where its channels go around it.
            at = next((k for k, each in enumerate(added) if _is_same(each, op)), None)
            before, after = ([], added) if at is None else (added[:at], added[at + 1 :])
            gates = [*before, *(gates or [op]), *after]
    return gates


def _added_by(add: Callable[..., Any], subject: Any, metadata: dict[str, Any]) -> list[Operator]:
    return qml.tape.make_qscript(add)(subject, **metadata).operations


def _is_same(one: Operator, other: Operator) -> bool:
    """``qml.equal`` can't compare values that are being traced."""
    if one.name != other.name or one.wires != other.wires:
        return False
    return bool(one.data and all(map(operator.is_, one.data, other.data))) or qml.equal(one, other)


def _is_template(op: Operator) -> bool:
    """Like ``qml.add_noise``, we put noise on the gates of a template and not after it."""
    if isinstance(op, Template):
        return not isinstance(op, ControlledU3)
    return op.has_decomposition and (
        hasattr(qml.templates, op.name) or isinstance(op, qml.ops.Adjoint)
    )
