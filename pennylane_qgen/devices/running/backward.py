"""Keeping a scope for the circuits that a user's own backward pass runs."""

import weakref
from functools import partial
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction

from ..scope import Scope, current, scoped


def keep_scope_in_backward(output: Any, inputs: torch.Tensor) -> None:
    """Let each ``torch.autograd.Function`` between the two run its backward in the present scope.

    A hand-written shift rule runs circuits there, long after the block has ended.
    """
    if not (scope := current()).changes_circuits:
        return
    pending: list[Any] = [getattr(output, "grad_fn", None)]
    seen = {None, inputs.grad_fn}
    while pending:
        if (step := pending.pop()) not in seen:
            seen.add(step)
            pending += [before for before, _ in step.next_functions]
            if isinstance(step, BackwardCFunction):
                vars(step)["apply"] = partial(_apply, scope, weakref.ref(step))


def _apply(scope: Scope, reference: Any, *cotangents: Any) -> Any:
    with scoped(**vars(scope)):
        return type(step := reference()).apply(step, *cotangents)
