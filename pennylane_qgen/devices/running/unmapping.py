"""``torch.vmap`` over circuits that leave torch, for lightning, shots or hardware."""

from collections.abc import Callable
from typing import Any

import torch
from pennylane.tape import QuantumScript
from torch._C._functorch import is_batchedtensor

from ..scope import Run


def is_mapped(tape: QuantumScript) -> bool:
    return torch._C._are_functorch_transforms_active() and any(
        isinstance(each, torch.Tensor) and is_batchedtensor(each)
        for each in tape.get_parameters(trainable_only=False)
    )


def row_by_row(run: Run, tape: QuantumScript) -> Any:
    """The results of a mapped tape, from one run for each row."""
    parameters = enumerate(tape.get_parameters(trainable_only=False))
    tensors = {k: each for k, each in parameters if isinstance(each, torch.Tensor)}
    return _Rows.apply(
        lambda row: run(tape.bind_new_parameters(row, list(tensors))), *tensors.values()
    )


class _Rows(torch.autograd.Function):
    """Only its rule for ``vmap`` is ever used. That gets plain tensors, which autograd follows."""

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def vmap(info: Any, axes: tuple, run: Callable, *tensors: torch.Tensor) -> tuple[Any, int]:
        pairs = list(zip(tensors, axes[1:], strict=True))
        rows = (
            [each if axis is None else each.select(axis, k) for each, axis in pairs]
            for k in range(info.batch_size)
        )
        return _stacked(*map(run, rows)), 0


def _stacked(*results: Any) -> Any:
    if isinstance(results[0], tuple):
        return tuple(map(_stacked, *results))
    return torch.stack(list(map(torch.as_tensor, results)))
