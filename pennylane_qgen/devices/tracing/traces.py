"""Tracing a function once for each shape of its arguments, and keeping the trace current."""

import sys
import warnings
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from autograd.tracer import Box, getval

from ...simulators.tracing.graph import Replay, UntraceableError, leaves, map_leaves
from ...simulators.tracing.recording import is_recording, record
from ...states import States
from .checks import check_alike, decoy, slopes, torch_rewinder
from .folding import fold_indexing
from .surroundings import Surroundings

_MOST_TRACES = 64
# After this many traces that were out of date before they had paid for themselves, none is made.
_MOST_WASTED, _CALLS_TO_PAY = 4, 4
# A replay is compared with the plain call at this call, and whenever the count has doubled.
_FIRST_CHECK = 16


@dataclass
class _Entry:
    replay: Replay | None = None
    surroundings: Surroundings | None = None
    captured: Sequence[tuple[Any, Hashable]] = ()
    n_calls: int = 0
    n_wasted: int = 0
    is_refused: bool = False

    def is_current(self) -> bool:
        if self.surroundings is None or not self.surroundings.are_unchanged():
            return False
        return not self.captured or all(_kind_of(t) == kind for t, kind in self.captured)

    def is_due_a_check(self) -> bool:
        return self.n_calls >= _FIRST_CHECK and self.n_calls.bit_count() == 1


class Identity:
    """Stands in a key for something that has no hash, and keeps its id from being reused."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, Identity) and self.value is other.value


class Traces:
    """The traces of some functions. Whatever can't be traced is called as it is.

    Args:
        report: Is told why, the first time that a function can't be traced.
    """

    def __init__(self, report: Callable[[str], None] | None = None) -> None:
        self._entries: dict[Hashable, _Entry] = {}
        self._report = report

    def call(
        self,
        function: Callable[..., Any],
        arguments: tuple,
        name: Hashable = None,
        roots: Iterable[Any] = (),
        patience: int = 0,
    ) -> Any:
        """``function(*arguments)``, by a trace where there can be one.

        Args:
            function: Is free of side effects, and costs nothing but time to call a few times over.
            arguments: Tensors, arrays, floats and `States` in them may vary, at any depth of
                tuples, lists and dicts. Any other value has a trace of its own.
            name: Tells `function` from the others in this cache.
            roots: The user's code in `function`. It is traced anew if what it reads changes.
            patience: The number of calls to make plainly first.
        """
        if is_recording() or _has_saving_hooks():
            return function(*arguments)
        entry, inputs = self._look_up(name, arguments)
        # Where each call brings a new object, only one that comes twice is worth a trace.
        patience = max(patience, len(self._entries) >= _MOST_TRACES)
        if entry.is_refused or (entry.replay is None and entry.n_calls <= patience):
            return function(*arguments)
        if not entry.is_current():
            if _is_transformed():
                return function(*arguments)
            result = self._trace(entry, function, arguments, inputs, roots)
            if not any(isinstance(each, Box) for each in inputs):
                return result
        elif entry.is_due_a_check() and not _is_transformed():
            return self._checked(entry, function, arguments, inputs)
        if entry.replay is not None:
            # If it fails, the plain call either copes with these values, or says what is wrong.
            try:
                return entry.replay(*inputs)
            except Exception:
                pass
        return function(*arguments)

    def _look_up(self, name: Hashable, arguments: tuple) -> tuple[_Entry, list[Any]]:
        inputs: list[Any] = []
        torch = sys.modules.get("torch")
        modes = torch and (
            torch.is_grad_enabled(),
            torch.get_default_dtype(),
            torch._C._is_any_autocast_enabled(),
        )
        key = name, modes, _key_of(arguments, inputs)
        try:
            entry = self._entries.get(key) or self._new_entry(key)
        except TypeError as error:
            is_jax = any(type(each).__module__.startswith("jax") for each in leaves(arguments))
            self._refuse(
                entry := _Entry(),
                "JAX has a jit of its own" if is_jax else f"an argument is of {error}",
            )
        entry.n_calls += 1
        return entry, inputs

    def _new_entry(self, key: Hashable) -> _Entry:
        if len(self._entries) >= _MOST_TRACES:
            self._entries.pop(next(iter(self._entries)), None)
        return self._entries.setdefault(key, _Entry())

    def _trace(
        self, entry: _Entry, function: Callable, arguments: tuple, inputs: list, roots: Iterable
    ) -> Any:
        """Fill in `entry`, and return the result on the values of `inputs`."""
        entry.n_wasted += entry.replay is not None and entry.n_calls <= _CALLS_TO_PAY

        def of_inputs(*values: Any) -> Any:
            remaining = iter(values)
            return function(*map_leaves(lambda x: next(remaining) if _varies(x) else x, arguments))

        constants = [leaf for leaf in leaves(arguments) if not _varies(leaf)]
        values = [getval(each) for each in inputs]
        surroundings, n_modules = Surroundings([*roots, *constants]), len(sys.modules)
        entry.replay = entry.surroundings = None
        rewind = torch_rewinder()
        with surroundings.watching():
            expected = of_inputs(*values)
        finish = torch_rewinder()
        # A first call may fill caches and import modules. One that always writes is never traced.
        has_imported = len(sys.modules) > n_modules and (
            surroundings.has_drawn or surroundings.refusal
        )
        if entry.n_wasted < _MOST_WASTED and (has_imported or not surroundings.are_unchanged()):
            entry.n_wasted += 1
            return expected
        try:
            if surroundings.has_drawn:
                raise UntraceableError("it draws random numbers")
            if surroundings.refusal:
                raise UntraceableError(surroundings.refusal)
            if entry.n_wasted >= _MOST_WASTED:
                raise UntraceableError("something that it can read keeps changing")
            with warnings.catch_warnings(action="ignore"):
                # On other values than these, so that the check notices any that were frozen.
                graph = record(of_inputs, [decoy(value) for value in values])
                fold_indexing(graph)
                replay = Replay(graph)
                # A replay makes torch's draws anew, and must make just the same ones.
                rewind()
                check_alike(expected, found := replay(*values))
                if not finish():
                    raise UntraceableError("it draws random numbers")
                if boxed := [k for k, each in enumerate(inputs) if isinstance(each, Box)]:
                    check_alike(*(slopes(f, boxed, values) for f in (of_inputs, replay)))
        except Exception as error:  # The plain call went well, so it is the tracing that failed.
            finish()
            is_ours = isinstance(error, UntraceableError)
            self._refuse(entry, str(error) if is_ours else f"tracing raised {error!r}")
            return expected
        entry.captured = [(node.example, _kind_of(node.example)) for node in graph.captured]
        entry.replay, entry.surroundings, entry.n_calls = replay, surroundings, 1
        return found

    def _checked(self, entry: _Entry, function: Callable, arguments: tuple, inputs: list) -> Any:
        """The plain call's result. It is a net under whatever `Surroundings` can't know of."""
        rewind, found = torch_rewinder(), None
        with suppress(Exception):
            # On the very inputs, since qgen.pauli keeps more terms when it needs a gradient.
            found = entry.replay and map_leaves(getval, entry.replay(*inputs))
        rewind()
        expected = function(*arguments)
        try:
            if found is not None:
                check_alike(map_leaves(getval, expected), found)
        except (UntraceableError, ValueError):
            self._refuse(entry, "it reads something that changed unseen")
            raise RuntimeError(
                "this circuit reads something that has changed in a way that can't be watched, so "
                f"up to {entry.n_calls // 2} of its last results were out of date. Pass that value "
                "as an argument."
            ) from None
        return expected

    def _refuse(self, entry: _Entry, reason: str) -> None:
        entry.is_refused, entry.replay, entry.surroundings = True, None, None
        if self._report:
            self._report(reason)


def _is_transformed() -> bool:
    """Under ``torch.func`` a trace can be replayed, but not made."""
    return bool((torch := sys.modules.get("torch")) and torch._C._are_functorch_transforms_active())


def _has_saving_hooks() -> bool:
    """``torch.utils.checkpoint`` sets them, and needs every call to save the very same tensors."""
    if not ((torch := sys.modules.get("torch")) and torch.is_grad_enabled()):
        return False
    try:
        with torch.autograd.graph.disable_saved_tensors_hooks(""):  # It raises if there are any.
            return False
    except RuntimeError:
        return True


def _varies(value: Any) -> bool:
    return _kind_of(value) is not None


def _kind_of(value: Any) -> Any:
    """What a trace assumes of an input, or None if `value` is not one."""
    if hasattr(value, "grad_fn"):
        return value.shape, value.dtype, value.requires_grad, value.device
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype
    if isinstance(value, Box):
        return Box, _kind_of(getval(value))
    if isinstance(value, States):
        return States, value.shape
    return type(value) if isinstance(value, float | complex | np.inexact) else None


def _key_of(tree: Any, inputs: list[Any]) -> Any:
    """Everything about `tree` but the values of its inputs, which are added to `inputs`."""
    kind = type(tree)
    if kind is tuple or kind is list or (isinstance(tree, tuple) and hasattr(tree, "_make")):
        return kind, *[_key_of(each, inputs) for each in tree]
    if kind is dict:
        return dict, *[(name, _key_of(each, inputs)) for name, each in tree.items()]
    if kind is int or kind is str or (assumed := _kind_of(tree)) is None:
        is_jax = kind.__module__.startswith("jax")
        return kind, tree if isinstance(tree, Hashable) or is_jax else Identity(tree)
    inputs.append(np.asarray(tree) if isinstance(tree, np.ndarray) else tree)
    return assumed
