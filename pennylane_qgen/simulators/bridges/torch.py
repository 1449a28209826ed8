"""A core as a differentiable torch function."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch._C._functorch import (
    TransformType,
    is_legacy_batchedtensor,
    maybe_get_level,
    peek_interpreter_stack,
)
from torch.autograd import forward_ad

from ..cuda.bridge import run_on_gpu
from .derivatives import Derivative
from .tables import Call, for_kernels


def run(call: Call, *inputs: Any) -> torch.Tensor:
    tensors = [each for each in inputs if isinstance(each, torch.Tensor)]
    device = next((tensor.device for tensor in tensors if not tensor.is_cpu), None)
    if _is_transformed():
        if device is not None and not _is_mapped(tensors):
            return _reference(call, device, *inputs)
        # A derivative runs later, when the owner of an array may have refilled it.
        operands = (each.copy() if isinstance(each, np.ndarray) else each for each in inputs[1:])
        return _Derived.apply(Derivative(call), inputs[0], *operands)[0]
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


def _as_array(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    # NumPy has no bfloat16, which is what autocast gives.
    return (value.float() if value.dtype is torch.bfloat16 else value).numpy(force=True)


def _tables(call: Call, inputs: tuple[Any, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    initial, *operands = map(_as_array, inputs)
    return call.tables(initial, operands)


def _convert(dtype: np.dtype, device: torch.device, value: Any) -> torch.Tensor:
    tensor = value if isinstance(value, torch.Tensor) else torch.tensor(np.asarray(value))
    return tensor.real.to(device, getattr(torch, dtype.name))


def _reference(call: Call, device: torch.device, *inputs: Any) -> torch.Tensor:
    return call.reference(partial(_convert, call.core.dtype, device), *inputs)


class _Kernels(torch.autograd.Function):
    """A call outside any transform. It costs far less Python than `_Derived` does."""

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
        if torch.is_grad_enabled() or not torch._C._has_storage(d_out) or _is_transformed():
            inputs = [call.part(ctx.tables, index, -1) for index in range(len(wanted))]
            for index, tensor in zip(indices, tensors, strict=True):
                inputs[index] = tensor
            kept = None if _is_transformed() else residuals.numpy()
            found = _apply(Derivative(call, (), tuple(indices), kept), *inputs, d_out)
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


class _Derived(torch.autograd.Function):
    """Any `Derivative`, under any of torch's transforms."""

    @staticmethod
    def forward(derivative: Derivative, *args: Any) -> tuple[torch.Tensor, ...]:
        return tuple(map(torch.from_numpy, derivative.evaluate(*map(_as_array, args))))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], _: Any) -> None:
        derivative, *args = inputs
        ctx.derivative = Derivative(derivative.call, derivative.along, derivative.wanted)
        ctx.others = [None if isinstance(each, torch.Tensor) else each for each in args]
        tensors = [each for each in args if isinstance(each, torch.Tensor)]
        ctx.save_for_backward(*tensors)
        ctx.save_for_forward(*tensors)
        # What has no tangent must stay out of a direction, where it would cost gates.
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> Any:
        args = _filled(ctx.others, ctx.saved_tensors)
        return None, *ctx.derivative.pull(_apply, args, cotangents, ctx.needs_input_grad[1:])

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Any) -> Any:
        # torch turns forward mode off here, which would hide this rule from an outer one.
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [forward_ad.unpack_dual(each).primal for each in ctx.saved_tensors]
            return tuple(ctx.derivative.push(_apply, _filled(ctx.others, primals), tangents))

    @staticmethod
    def vmap(info: Any, axes: tuple, derivative: Derivative, *args: Any) -> tuple[Any, Any]:
        fronted = [x.movedim(a, 0) if a else x for x, a in zip(args, axes[1:], strict=True)]
        flags = [axis is not None for axis in axes[1:]]
        found = derivative.mapped(_apply, info.batch_size, fronted, flags)
        return tuple(found), (0,) * len(found)


def _filled(others: Sequence[Any], tensors: Sequence[torch.Tensor]) -> list[Any]:
    remaining = iter(tensors)
    return [next(remaining) if each is None else each for each in others]


def _apply(derivative: Derivative, *args: Any) -> Sequence[torch.Tensor]:
    if not (derivative.along or derivative.wanted):
        return [run(derivative.call, *args)]
    if any(map(_is_vectorized, args)):
        level = torch._C._vmapmode_increment_nesting() - 1
        torch._C._vmapmode_decrement_nesting()
        return _vectorized(level, derivative, *args)
    is_trained = torch.is_grad_enabled() and any(getattr(x, "requires_grad", False) for x in args)
    if is_trained or _is_transformed():
        return _Derived.apply(derivative, *args)
    return _Derived.forward(derivative, *args)


def _is_vectorized(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and is_legacy_batchedtensor(value)


def _vectorized(level: int, derivative: Derivative, *args: Any) -> Sequence[torch.Tensor]:
    """``vectorize=True`` and ``is_grads_batched`` use an older vmap, which asks for no rule."""
    if not (level and any(map(_is_vectorized, args))):
        return _Derived.apply(derivative, *args)
    # A tensor that this level hasn't reached gets an axis of length 1.
    opened = [torch._remove_batch_dim(x, level, 1, 0) if _is_vectorized(x) else None for x in args]
    n = max(len(each) for each in opened if each is not None)
    flags = [each is not None and len(each) == n for each in opened]
    fronted = [x if flag else arg for x, arg, flag in zip(opened, args, flags, strict=True)]
    found = derivative.mapped(partial(_vectorized, level - 1), n, fronted, flags)
    return [torch._add_batch_dim(each, 0, level) for each in found]
