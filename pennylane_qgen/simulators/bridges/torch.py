"""A core as a differentiable torch function."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch._C._functorch import TransformType, maybe_get_level, peek_interpreter_stack
from torch.autograd import forward_ad

from ..cuda.bridge import run_on_gpu
from .tables import Call, for_kernels


def run(call: Call, *inputs: Any) -> torch.Tensor:
    tensors = [each for each in inputs if isinstance(each, torch.Tensor)]
    if _is_mapped(tensors):
        return _Mapped.apply(call, *inputs)
    elsewhere = [tensor.device for tensor in tensors if not tensor.is_cpu]
    device = elsewhere[0] if elsewhere else None
    if _is_transformed():
        return _reference(call, device, *inputs)
    if device is not None:
        out = run_on_gpu(call, device, *inputs)
        return _reference(call, device, *inputs) if out is None else out
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
        return _Kernels.apply(call, *inputs)
    return torch.from_numpy(call.core.forward(*_tables(call, inputs), False)[0].reshape(call.shape))


def _is_mapped(tensors: list[torch.Tensor]) -> bool:
    """Whether the innermost transform is a ``vmap`` that has reached any of `tensors`."""
    transform = peek_interpreter_stack()
    if transform is None or transform.key() != TransformType.Vmap:
        return False
    return transform.level() in map(maybe_get_level, tensors)


def _is_transformed() -> bool:
    """Whether ``torch.func`` or forward mode is at work. Their tensors hold no plain array."""
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def _tables(call: Call, inputs: tuple[Any, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    initial, *operands = [
        each.numpy(force=True) if isinstance(each, torch.Tensor) else each for each in inputs
    ]
    return call.tables(initial, operands)


def _convert(dtype: np.dtype, device: torch.device | None, value: Any) -> torch.Tensor:
    tensor = value if isinstance(value, torch.Tensor) else torch.tensor(np.asarray(value))
    return tensor.real.to(device, getattr(torch, dtype.name))


def _reference(call: Call, device: torch.device | None, *inputs: Any) -> torch.Tensor:
    return call.reference(partial(_convert, call.core.dtype, device), *inputs)


class _Mapped(torch.autograd.Function):
    """Takes ``torch.vmap`` off the inputs, and makes its axis a part of the batch."""

    @staticmethod
    def setup_context(*_: Any) -> None:
        pass

    @staticmethod
    def vmap(info: Any, axes: tuple, call: Call, *inputs: Any) -> tuple[torch.Tensor, int]:
        fronted = [x.movedim(a, 0) if a else x for x, a in zip(inputs, axes[1:], strict=True)]
        out = run(*call.mapped(info.batch_size, fronted, [a is not None for a in axes[1:]]))
        return out.reshape(info.batch_size, *call.shape), 0


class _Kernels(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: Call, *inputs: Any) -> torch.Tensor:
        tables = _tables(call, inputs)
        out, residuals = call.core.forward(*tables, True)
        ctx.call, ctx.tables = call, tables
        # As a saved tensor, the residuals are freed as soon as the backward pass is over.
        wanted = [each for each, w in zip(inputs, ctx.needs_input_grad[1:], strict=True) if w]
        ctx.save_for_backward(torch.from_numpy(residuals), *wanted)
        return torch.from_numpy(out.reshape(call.shape))

    @staticmethod
    def backward(ctx: Any, d_out: torch.Tensor) -> Any:
        call, wanted = ctx.call, ctx.needs_input_grad[1:]
        residuals, *tensors = ctx.saved_tensors
        indices = [index for index, is_wanted in enumerate(wanted) if is_wanted]
        if torch.is_grad_enabled() or not torch._C._has_storage(d_out):
            found = _transformable_gradients(call, ctx.tables, indices, tensors, d_out)
        else:
            cotangent = for_kernels(d_out.numpy(), call.core.dtype)
            needed = call.needed(wanted)
            d_tables = call.core.backward(*ctx.tables, residuals.numpy(), cotangent, needed)
            found = [
                torch.from_numpy(call.part(d_tables, index, tensor.shape))
                for index, tensor in zip(indices, tensors, strict=True)
            ]
        grads: list[torch.Tensor | None] = [None] * (1 + len(wanted))
        for index, grad in zip(indices, found, strict=True):
            grads[1 + index] = grad
        return tuple(grads)


def _transformable_gradients(
    call: Call, tables: Any, indices: list[int], tensors: list[torch.Tensor], d_out: torch.Tensor
) -> Any:
    """For ``create_graph=True``, and for a batch of cotangents."""
    create_graph = torch.is_grad_enabled()
    inputs = [call.part(tables, index, -1) for index in range(1 + len(call.batched))]
    with torch.enable_grad():
        # Aliases keep the partial derivatives apart where one input was computed from another.
        aliases = [tensor.view_as(tensor) for tensor in tensors]
        for index, alias in zip(indices, aliases, strict=True):
            inputs[index] = alias
        out = _reference(call, None, *inputs)
    return torch.autograd.grad(out, aliases, d_out, create_graph=create_graph, allow_unused=True)
