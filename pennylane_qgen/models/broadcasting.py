"""One circuit for a batch of rows, from a function that builds the circuit of one.

The function's arithmetic on one row is recorded, and then mapped over all of them, so each row gets
the circuit that it would get alone. A function that looks at a value, as an ``if`` does, can't be
recorded, and is called row by row. Only a function that can't take one row is handed the batch.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
import torch
from pennylane.operation import Operator
from pennylane.tape import QuantumScript

from .._checks import to_numpy
from .._operators import rebound
from .._reach import reachable
from ..devices.interception import plain_call
from ..devices.rewriting import one_sample
from ..devices.tracing.policy import run_qnode
from ..simulators.circuits.lowering import SMALL_GATES
from ..simulators.tracing import is_recording
from ..simulators.tracing.graph import Node
from ..simulators.tracing.mapping import map_over
from ..simulators.tracing.recording import record
from ..simulators.tracing.symbols import Symbol
from ..templates.template import Template

# Transforms of a QNode that are known to take a batch. Error mitigation, for one, doesn't.
_BATCH_TRANSFORMS = {
    *("add_noise", "insert", "defer_measurements", "split_non_commuting", "broadcast_expand"),
    *("decompose", "compile", "cancel_inverses", "merge_rotations", "remove_entanglement"),
}
# They take a batch of weights, but only their gates report it.
_LAYERS = (qml.StronglyEntanglingLayers, qml.BasicEntanglerLayers)
_STACKED = {*SMALL_GATES, *_LAYERS, qml.AngleEmbedding, qml.IQPEmbedding, qml.MultiRZ, qml.PauliRot}
_STACKED |= {qml.Barrier, qml.Identity, qml.Toffoli}
_WRAPPED = (qml.ops.Adjoint, qml.ops.ControlledOp, qml.ops.Conditional)


class Queued(NamedTuple):
    tape: QuantumScript
    #: What the quantum function returned.
    returned: Any


class RowByRow(Exception):
    """No single circuit serves all the rows. `has_axis` says if one row's is a batch of one."""

    def __init__(self, has_axis: bool) -> None:
        self.has_axis = has_axis


def circuit_of_rows(function: Callable[[Any], Any], rows: Any) -> Queued:
    """The circuit whose sample k is that of ``function(rows[k])``, or else `RowByRow`.

    `rows` is an array or a tensor, and is left as it is.
    """
    try:
        first = _built(function, _copy(rows[0]))
    except Exception:  # Code for a batch can fail on one row in any way.
        if not _takes_batches(function, rows):
            raise
        return _built(function, _copy(rows))
    size = first.tape.batch_size
    if size and size > 1 and _takes_batches(function, rows):  # It took the features for rows.
        return _built(function, _copy(rows))
    try:
        if size in (None, 1) and (mapped := _mapped(function, rows, first.tape)):
            return mapped
    except Exception:  # The rows alone will either run, or say what is wrong.
        pass
    raise RowByRow(has_axis=size == 1)


def stacked(circuits: Sequence[Sequence[Operator]]) -> list[Operator] | None:
    """One batch of gates for circuits that were built one by one, if only their angles differ."""
    if len(set(map(len, circuits))) > 1:
        return None
    gates = []
    with qml.QueuingManager.stop_recording():
        for ops in zip(*circuits, strict=True):
            first = ops[0]
            if not all(_differs_in_angles(op, first) for op in ops):
                return None
            columns = list(zip(*(op.data for op in ops), strict=True))
            if all(each is column[0] for column in columns for each in column):
                gates.append(first)
                continue
            batched = rebound(first, list(map(qml.math.stack, columns)))
            gates += (parts := batched.decomposition() if isinstance(first, _LAYERS) else [batched])
            if not all(_is_batched(part, len(circuits)) for part in parts if part.data):
                return None
    return gates if QuantumScript(gates).batch_size == len(circuits) else None


def _differs_in_angles(op: Operator, other: Operator) -> bool:
    """Only PennyLane's plain gates and templates hold nothing but their options and parameters."""
    if type(op) is not type(other) or op.wires != other.wires or op.batch_size:
        return False
    if type(op) not in _STACKED:
        return False
    return op.hyperparameters == other.hyperparameters


def call_on_rows(qnode: qml.QNode, input_name: str, /, **arguments: Any) -> Any:
    """The QNode's results on each row of the argument `input_name`, with the rows first."""
    transforms = {getattr(each.tape_transform, "__name__", "") for each in qnode.compile_pipeline}
    join = torch.stack
    if transforms <= _BATCH_TRANSFORMS:
        try:
            at_once = partial(_call_at_once, qnode, input_name)
            return run_qnode(qnode, (), arguments, at_once, input_name)
        except RowByRow as way:
            join = torch.cat if way.has_axis else torch.stack
    results = [qnode(**arguments | {input_name: row.clone()}) for row in arguments[input_name]]
    leaves, structure = zip(*map(qml.pytrees.flatten, results), strict=True)
    columns = [join(list(map(torch.as_tensor, each))) for each in zip(*leaves, strict=True)]
    return qml.pytrees.unflatten(columns, structure[0])


def _call_at_once(qnode: qml.QNode, input_name: str, /, **arguments: Any) -> Any:
    rows = arguments.pop(input_name)
    tape, returned = circuit_of_rows(lambda x: qnode.func(**arguments, **{input_name: x}), rows)

    def queue() -> Any:
        for each in tape:
            qml.QueuingManager.append(each)
        return returned

    batched = qml.QNode.__copy__(qnode)
    batched.func = queue
    return plain_call(batched)


def _built(function: Callable[[Any], Any], inputs: Any) -> Queued:
    with qml.queuing.AnnotatedQueue() as queue:
        returned = function(inputs)
    return Queued(QuantumScript.from_queue(queue), returned)


def _copy(values: Any) -> Any:
    return values.clone() if isinstance(values, torch.Tensor) else values.copy()


def _takes_batches(function: Callable[[Any], Any], rows: Any) -> bool:
    """A batch of one row shows it, where ``x[5]`` of a larger batch would pass for a feature."""
    try:
        tape = _built(function, _copy(rows[:1])).tape
        return tape.batch_size in (None, 1)
    except Exception:
        return False


def _mapped(function: Callable[[Any], Any], rows: Any, plain: QuantumScript) -> Queued | None:
    built: list[Queued] = []

    def parameters(row: Any) -> list[tuple]:
        tape, returned = _built(function, row)
        with qml.QueuingManager.stop_recording():
            gates = [one_sample(op, 0) for op in tape.operations]
        built.append(Queued(QuantumScript(gates, tape.measurements), returned))
        return [op.data for op in gates]

    graph = record(parameters, [_copy(rows[0])])
    ((tape, returned),) = built
    # An outer recording hides values, and has made this comparison in its plain call.
    if not (is_recording() or _are_alike(tape, graph.output, plain)):
        return None
    values, gates = map_over(graph, rows), []
    with qml.QueuingManager.stop_recording():
        for op, data in zip(tape.operations, graph.output, strict=True):
            if not any(isinstance(p, Node) and p in values for p in data):
                gates.append(op)
                continue
            data = [values.get(p, p.example) if isinstance(p, Node) else p for p in data]
            batched = rebound(op, data)
            parts = batched.decomposition() if isinstance(op, _LAYERS) else [batched]
            if not all(_is_batched(part, len(rows)) for part in parts if part.data):
                return None
            gates += parts
    tape = QuantumScript(gates, tape.measurements)
    if (
        any(map(_needs_own_run, gates))
        or tape.batch_size != len(rows)
        or _holds_a_row(tape, values)
    ):
        return None
    return Queued(tape, returned)


def _are_alike(recorded: QuantumScript, data: list[tuple], plain: QuantumScript) -> bool:
    """A function that draws from NumPy, or tells a symbol from an array, gives two circuits."""

    def outline(tape: QuantumScript) -> list:
        return [(type(each), each.wires.labels) for each in tape]

    def flat(parameters: Any) -> np.ndarray:
        return np.concatenate([[], *(to_numpy(p).ravel() for p in parameters)])

    found = (p.example if isinstance(p, Node) else p for each in data for p in each)
    expected = (p for op in plain.operations for p in op.data)
    return outline(recorded) == outline(plain) and np.allclose(flat(found), flat(expected))


def _needs_own_run(op: Operator) -> bool:
    """No device postselects a batch, and a device draws random layers once for a whole one."""
    draws = isinstance(op, qml.RandomLayers) and not isinstance(op.hyperparameters["seed"], int)
    return draws or getattr(op, "postselect", None) is not None


def _is_batched(op: Operator, n_rows: int) -> bool:
    while (
        isinstance(op, _WRAPPED) and op.name not in qml.ops.qubit.attributes.supports_broadcasting
    ):
        op = op.base
    is_able = isinstance(op, Template) or op in qml.ops.qubit.attributes.supports_broadcasting
    return is_able and op.batch_size == n_rows


def _holds_a_row(tape: QuantumScript, values: dict[Node, Any]) -> bool:
    """Whether the first row's values are left anywhere, as in an observable's coefficients."""
    first_rows = {id(node.example) for node in values}
    held = reachable(tape, lambda value: isinstance(value, torch.Tensor | Symbol))
    return any(isinstance(value, Symbol) or id(value) in first_rows for value in held)
