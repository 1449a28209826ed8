"""Keeping a scope for the user's code that a backward pass runs, long after the block has ended."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction

from ..scope import Scope, current, scoped


@contextmanager
def also_in_backward(block: Callable[[], AbstractContextManager]) -> Iterator[None]:
    """Enter ``block()`` now, and again whenever the scope is kept for a backward pass."""
    with block(), scoped(blocks=(*current().blocks, block)):
        yield


def keep_scope_in_backward(output: Any, inputs: torch.Tensor) -> None:
    """Let each ``torch.autograd.Function`` between the two run its backward in the present scope.

    A hand-written shift rule runs circuits there.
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
                vars(step)["apply"] = partial(_in_scope, scope, _apply, weakref.ref(step))


def recomputing_in_scope(plain: Callable, position: int) -> Callable:
    """torch's checkpoint runs the function at `position` again, and must then get the same."""

    def call(*args: Any, **kwargs: Any) -> Any:
        function = partial(_in_scope, current(), args[position])
        return plain(*args[:position], function, *args[position + 1 :], **kwargs)

    return call


def _apply(reference: Any, *cotangents: Any) -> Any:
    return type(step := reference()).apply(step, *cotangents)


def _in_scope(scope: Scope, function: Callable, /, *args: Any, **kwargs: Any) -> Any:
    with ExitStack() as stack:
        for block in scope.blocks:
            if block not in current().blocks:
                stack.enter_context(block())
        with scoped(**vars(scope)):
            return function(*args, **kwargs)
