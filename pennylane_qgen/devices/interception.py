"""Replacing other packages' functions for as long as one of our calls is under way.

A user's circuit may be a global or a closure that no model lists, and PennyLane has no hook on its
runs. `running.entrances` and `running.escapes` say what is replaced, and by what.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import RLock
from types import FunctionType
from typing import Any

import pennylane as qml

plain_call = qml.QNode.__call__
#: A copy, since the code of ``qml.execute`` itself is replaced.
plain_execute = FunctionType(
    qml.execute.__code__, qml.execute.__globals__, "execute", qml.execute.__defaults__
)
plain_execute.__kwdefaults__ = qml.execute.__kwdefaults__

#: From the original of an attribute to what replaces it.
Wrap = Callable[[Any], Any]

_replacements: list[tuple[Any, str, Any, Any]] = []
_awaited: list[tuple[str, str, str, Wrap]] = []
_lock, _n_open = RLock(), 0


def intercept(owner: Any, name: str, wrap: Wrap) -> None:
    """Replace this attribute of `owner` while any `intercepting` block is open."""
    with _lock:
        replacement = wrap(original := getattr(owner, name))
        _replacements.append((owner, name, original, replacement))
        if _n_open:
            setattr(owner, name, replacement)


def intercept_once_imported(package: str, owner: str, name: str, wrap: Wrap) -> None:
    """The same for a class of a package that we don't import."""
    _awaited.append((package, owner, name, wrap))


@contextmanager
def intercepting() -> Iterator[None]:
    global _n_open
    with _lock:
        for each in [each for each in _awaited if each[0] in sys.modules]:
            package, owner, name, wrap = each
            # Another thread may be halfway through the import.
            if kind := getattr(sys.modules[package], owner, None):
                _awaited.remove(each)
                intercept(kind, name, wrap)
        _n_open += 1
        if _n_open == 1:
            for owner, name, _, replacement in _replacements:
                setattr(owner, name, replacement)
    try:
        yield
    finally:
        with _lock:
            _n_open -= 1
            if not _n_open:
                for owner, name, original, _ in _replacements:
                    setattr(owner, name, original)


def forget_compiled() -> None:
    """A function that JAX has compiled runs no Python, and so keeps the circuits that it had."""
    if jax := sys.modules.get("jax"):
        jax.clear_caches()
