"""Giving PennyLane's operators other parameters."""

from collections.abc import Sequence

import pennylane as qml
from pennylane.operation import Operator
from pennylane.typing import TensorLike


def rebound(op: Operator, data: Sequence[TensorLike]) -> Operator:
    """A copy of `op` with these parameters, which may have another batch size."""
    new = qml.ops.functions.bind_new_parameters(op, data)
    recount_batch(new)
    return new


def recount_batch(op: Operator) -> None:
    """PennyLane copies some operators, such as MultiRZ, together with their old batch size."""
    if isinstance(op, qml.ops.op_math.CompositeOp):
        for operand in op.operands:
            recount_batch(operand)
    elif isinstance(op, qml.ops.op_math.SymbolicOp):
        recount_batch(op.base)
    elif op.data:
        op._check_batching()
