"""The gates that prepare a batch of states, in a form that a trace can repeat on other states."""

from collections.abc import Hashable
from threading import Lock

import cachetools
import numpy as np
import pennylane as qml
from pennylane.operation import Operator
from pennylane.typing import TensorLike

from ...simulators.tracing import guard, is_recording, opaque
from ...states import States
from ...templates import PrepareStates
from ...templates.template import Template


def loading_gates(op: PrepareStates) -> list[Operator]:
    """Their angles come from the states. A trace holds as long as the gates stay the same."""
    arguments = op.hyperparameters["states"], op.data[0], op.wires.labels
    if not is_recording():
        return list(_gates(*arguments))
    tape, parameters = _with_parameters(*arguments)
    layout = _layout(tape.operations)
    guard(lambda *others: _layout(_gates(*others)) == layout, *arguments)
    return list(map(qml.ops.functions.bind_new_parameters, tape.operations, parameters))


@opaque
def _with_parameters(*arguments: TensorLike) -> tuple[qml.tape.QuantumScript, list[tuple]]:
    gates = _gates(*arguments)
    return qml.tape.QuantumScript(gates), [gate.data for gate in gates]


def _gates(states: States, rows: TensorLike, wires: tuple) -> tuple[Operator, ...]:
    with qml.QueuingManager.stop_recording():
        (circuit,) = PrepareStates.compute_decomposition(rows, qml.wires.Wires(wires), states)
        return _solved(circuit) if isinstance(circuit, Template) else (circuit,)


def _values_of(op: Template) -> tuple:
    values = ((np.shape(each), np.asarray(each, float).tobytes()) for each in op.data)
    return type(op), op.wires, *op.hyperparameters.values(), *values


# Every step of a fit prepares the same states, and solving for the angles takes longer than a step.
@cachetools.cached(cachetools.LRUCache(maxsize=64), key=_values_of, lock=Lock())
def _solved(op: Template) -> tuple[Operator, ...]:
    return tuple(op.decomposition())


def _layout(gates: tuple[Operator, ...]) -> list[Hashable]:
    return [(type(gate), gate.wires.labels) for gate in gates]
