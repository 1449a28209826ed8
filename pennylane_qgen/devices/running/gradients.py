"""Gradients that a device computes, attached to a torch result.

PennyLane's own torch boundary can't shift a batch of trainable angles, rounds lightning's results
to single precision, and gives wrong second derivatives. This one has none of those faults.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pennylane as qml
import torch
from pennylane.tape import QuantumScript

# From the cotangent of the table of results to each trainable angle's gradient, sample by sample.
Pullback = Callable[[np.ndarray], Sequence[np.ndarray]]


def attach_gradient(
    table: torch.Tensor, angles: Sequence[torch.Tensor], pullback: Pullback
) -> torch.Tensor:
    return _DeviceGradient.apply(table, pullback, *angles) if angles else table


class _DeviceGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: torch.Tensor, pullback: Pullback, *angles: Any) -> torch.Tensor:
        ctx.pullback = pullback
        ctx.save_for_backward(*angles)
        return table.clone()

    @staticmethod
    def backward(ctx: Any, d_table: torch.Tensor) -> Any:
        if torch.is_grad_enabled():
            raise RuntimeError(
                "second derivatives need backprop. Use 'qgen.statevector' without shots."
            )
        with qml.QueuingManager.stop_recording():
            grads = ctx.pullback(np.atleast_2d(d_table.numpy(force=True)))
        pairs = zip(grads, ctx.saved_tensors, strict=True)
        return None, None, *(a.new_tensor(grad if a.ndim else grad.sum()) for grad, a in pairs)


def parameter_shift(
    run: Callable[[list[QuantumScript]], list[np.ndarray]],
    tape: QuantumScript,
    positions: list[int],
    d_table: np.ndarray,
    at_once: int,
) -> list[np.ndarray]:
    """Samples are independent, so one pair of circuits shifts a whole batch of angles.

    Each call of `run` gets the pairs of `at_once` gates.
    """

    def shifted(position: int, shift: float) -> QuantumScript:
        operations = list(tape.operations)
        op = operations[position]
        operations[position] = qml.ops.functions.bind_new_parameters(op, [op.data[0] + shift])
        return tape.copy(operations=operations)

    grads = []
    for start in range(0, len(positions), at_once):
        gates = positions[start : start + at_once]
        tables = run([shifted(gate, sign * np.pi / 2) for gate in gates for sign in (1, -1)])
        pairs = zip(tables[::2], tables[1::2], strict=True)
        grads += [((plus - minus) / 2 * d_table).sum(-1) for plus, minus in pairs]
    return grads
