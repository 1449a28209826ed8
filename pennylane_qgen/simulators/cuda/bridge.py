"""The GPU's core as a differentiable torch function."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from ..bridges.tables import Call
from ..statevector.core import DenseCore
from .checking import checked_kernels
from .core import MOST_WIRES, CudaCore, Residuals

_CORES: WeakKeyDictionary[DenseCore, dict[torch.device, CudaCore]] = WeakKeyDictionary()


def run_on_gpu(call: Call, device: torch.device, initial: Any, *operands: Any) -> Tensor | None:
    """The result of `call`, or None if there are no kernels for it on `device`."""
    core, dtype = call.core, getattr(torch, call.core.dtype.name)
    if type(core) is not DenseCore or core.n_wires > MOST_WIRES or not call.n_samples:
        return None
    if (kernels := checked_kernels(device, dtype)) is None:
        return None
    if device not in (cores := _CORES.setdefault(core, {})):
        cores[device] = CudaCore(core, kernels, device)
    parts: tuple[list[Any], list[Any]] = [], []
    for operand, is_batched in zip(operands, call.batched, strict=True):
        parts[is_batched].append(operand)
    shared, batched = (
        _table(each, shape, device, dtype)
        for each, shape in zip(parts, call.table_shapes, strict=True)
    )
    out = _Kernels.apply(core, cores[device], shared, batched, _initial(initial, device, dtype))
    return out[0] if call.batch_size is None else out


def _table(
    operands: Sequence[Any], shape: tuple[int, int], device: torch.device, dtype: torch.dtype
) -> Tensor:
    """A copy of `operands`, side by side. Those that are on the host travel together."""
    if not operands:
        return torch.empty(shape, dtype=dtype, device=device)
    columns = [_real(operand).to(dtype).reshape(shape[0], -1) for operand in operands]
    if away := [k for k, each in enumerate(columns) if each.is_cpu]:
        moved = torch.cat([columns[k] for k in away], 1).to(device, non_blocking=True)
        for k, each in zip(away, moved.split([columns[k].shape[1] for k in away], 1), strict=True):
            columns[k] = each
    return torch.cat(columns, 1).contiguous()


def _real(operand: Any) -> Tensor:
    tensor = operand if isinstance(operand, Tensor) else torch.from_numpy(np.array(operand))
    if not tensor.is_complex():
        return tensor
    if tensor.imag.any():
        raise ValueError("gate angles must be real, but got complex ones.")
    return tensor.real


def _initial(planes: Any, device: torch.device, dtype: torch.dtype) -> Tensor:
    if isinstance(planes, Tensor):
        # A copy is aligned for the kernels, which a view need not be.
        return planes.to(device, dtype, copy=True, memory_format=torch.contiguous_format)
    if planes.size == 1:
        return torch.full(planes.shape, planes.item(), dtype=dtype, device=device)
    return torch.from_numpy(np.require(planes, requirements=["C", "W"])).to(device).to(dtype)


class _Kernels(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, core: DenseCore, on_gpu: CudaCore, *tables: Tensor) -> Tensor:
        out, residuals = on_gpu.forward(*tables)
        ctx.cores = core, on_gpu
        ctx.save_for_backward(*tables, *residuals)
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> Any:
        (core, on_gpu), needed = ctx.cores, ctx.needs_input_grad[2:]
        shared, batched, initial, *residuals = ctx.saved_tensors
        tables = shared, batched, initial
        if torch.is_grad_enabled() or not torch._C._has_storage(d_out):
            return None, None, *_transformable_gradients(core, tables, needed, d_out)
        if core.has_unitaries:
            core.check_unitaries(shared.numpy(force=True), batched.numpy(force=True))
        d_out = d_out.clone() if d_out.storage_offset() else d_out
        found = on_gpu.backward(*tables, Residuals(*residuals), d_out.contiguous(), needed)
        return None, None, *found


def _transformable_gradients(
    core: DenseCore, tables: Sequence[Tensor], needed: Sequence[bool], d_out: Tensor
) -> list[Tensor | None]:
    """For ``create_graph=True``, and for a batch of cotangents."""
    create_graph = torch.is_grad_enabled()
    with torch.enable_grad():
        out = core.reference(*tables)
    wanted = [table for table, is_needed in zip(tables, needed, strict=True) if is_needed]
    found = torch.autograd.grad(out, wanted, d_out, create_graph=create_graph, allow_unused=True)
    grads = iter(found)
    return [next(grads) if is_needed else None for is_needed in needed]
