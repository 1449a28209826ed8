"""The kernels as a differentiable torch function."""

from typing import Any

import torch

from ..statevector.tensor_ops import run_with_tensors
from ..statevector.tiled import TiledRun


def run_with_torch(run: TiledRun, *tables: torch.Tensor) -> torch.Tensor:
    if not tables[0].is_cpu:
        return run_with_tensors(run, *tables)
    keep = torch.is_grad_enabled() and any(table.requires_grad for table in tables)
    return _Kernels.apply(run, keep, *tables)


class _Kernels(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, run: TiledRun, keep: bool, *tables: torch.Tensor) -> torch.Tensor:
        ctx.run = run
        ctx.save_for_backward(*tables)
        return torch.from_numpy(run.forward(*(t.detach().numpy() for t in tables), keep=keep))

    @staticmethod
    def backward(ctx: Any, d_out: torch.Tensor) -> Any:
        # Reading the saved tensors also makes torch check that none was changed in place.
        tables, needed = ctx.saved_tensors, ctx.needs_input_grad[2:]
        if not torch.is_grad_enabled():
            cotangents = ctx.run.backward(d_out.numpy(), with_initial=needed[2])
            return None, None, *(d if d is None else torch.from_numpy(d) for d in cotangents)
        # create_graph=True: the gradient must itself be differentiable. Aliases keep the partial
        # derivatives apart where one table was computed from another.
        aliases = [t.view_as(t) if t.requires_grad else t.detach().requires_grad_() for t in tables]
        out = run_with_tensors(ctx.run, *aliases)
        grads = torch.autograd.grad(out, aliases, d_out, create_graph=True, allow_unused=True)
        return None, None, *grads
