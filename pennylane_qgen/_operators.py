"""Giving PennyLane's operators other parameters."""

import copy
from collections.abc import Sequence

import pennylane as qml
from pennylane.operation import Operator
from pennylane.typing import TensorLike


def rebound(op: Operator, data: Sequence[TensorLike]) -> Operator:
    """A copy of `op` with these parameters, which may have another batch size."""
    new = qml.ops.functions.bind_new_parameters(op, data)
    recount_batch(new)
    return new


def unscaled(op: Operator) -> Operator:
    """`op`, with each exp(c · sG) in it as exp(cs · G), which is safe to decompose.

    PennyLane's `Exp.has_decomposition` multiplies an array c by s in place, each time it is read.
    """
    if type(op) is qml.ops.Exp:
        with qml.QueuingManager.stop_recording():
            base = op.base.simplify()
            is_scaled = isinstance(base, qml.ops.SProd)
            return qml.ops.Exp(base.base, op.coeff * base.scalar) if is_scaled else op
    if isinstance(op, qml.ops.SymbolicOp) and (base := unscaled(op.base)) is not op.base:
        op = copy.copy(op)
        op.hyperparameters["base"] = base
    return op


def recount_batch(op: Operator) -> None:
    """PennyLane copies some operators, such as MultiRZ, together with their old batch size."""
    if isinstance(op, qml.ops.op_math.CompositeOp):
        for operand in op.operands:
            recount_batch(operand)
    elif isinstance(op, qml.ops.op_math.SymbolicOp):
        recount_batch(op.base)
    elif op.data:
        op._check_batching()
