"""What it takes to compare a trace with the plain call."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from autograd import make_vjp

from ..._checks import to_numpy
from ...simulators.tracing.graph import UntraceableError, leaves
from ...states import States


def decoy(value: Any) -> Any:
    """An input of the same kind, with other values."""
    if isinstance(value, States):
        return value
    is_torch = hasattr(value, "grad_fn")
    if any(word in str(getattr(value, "dtype", "float")) for word in ("float", "complex")):
        other = value * 0.83 + 0.07
    else:
        other = value.clone() if is_torch else value.copy()
    return other.detach().requires_grad_(value.requires_grad) if is_torch else other


def slopes(function: Callable, boxed: list[int], values: list[Any]) -> Any:
    """A symbol doesn't know that autograd follows it, so it would miss a stopped gradient."""

    def total(*inputs: Any) -> Any:
        return sum((k + 1) * abs(x + 2).sum() for k, x in enumerate(leaves(function(*inputs))))

    return make_vjp(total, tuple(boxed))(*values)[0](1.0)


def check_alike(expected: Any, found: Any) -> None:
    """Raise `UntraceableError` unless a trace has found what the plain call gave."""
    pairs = list(zip(leaves(expected), leaves(found), strict=True))
    for a, b in pairs:
        if getattr(a, "is_meta", False):
            raise UntraceableError("its tensors hold no values to check a trace by")
        is_single = "32" in str(a.dtype) or "complex64" in str(a.dtype)
        if hasattr(a, "grad_fn") and a.requires_grad != b.requires_grad:
            raise UntraceableError("its trace has other gradients than the plain call")
        a, b, tolerance = to_numpy(a), to_numpy(b), 1e-4 if is_single else 1e-6
        if a.shape != b.shape or not np.allclose(a, b, tolerance, tolerance, equal_nan=True):
            raise UntraceableError("its trace gives other results than the plain call")


def torch_rewinder() -> Callable[[], bool]:
    """A function that puts torch's generator where it is now, and says if it was there."""
    if not (torch := sys.modules.get("torch")):
        return lambda: True
    state = torch.get_rng_state()

    def rewind() -> bool:
        was_there = torch.equal(torch.get_rng_state(), state)
        torch.set_rng_state(state)
        return was_there

    return rewind
