"""Replacing other packages' functions for as long as one of our calls is under way.

A user's circuit may be a global or a closure that no model lists, and PennyLane has no hook on its
runs. `running.entrances` says what is replaced, and by what.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from types import FunctionType
from typing import Any

import pennylane as qml

plain_call = qml.QNode.__call__
#: A copy, since the code of ``qml.execute`` itself is replaced.
plain_execute = FunctionType(
    qml.execute.__code__, qml.execute.__globals__, "execute", qml.execute.__defaults__
)
plain_execute.__kwdefaults__ = qml.execute.__kwdefaults__

_replacements: list[tuple[Any, str, Any, Any]] = []
_lock, _n_open = Lock(), 0


def intercept(owner: Any, name: str, replacement: Any) -> None:
    """Have `replacement` for this attribute of `owner` while any `intercepting` block is open."""
    with _lock:
        _replacements.append((owner, name, getattr(owner, name), replacement))
        if _n_open:
            setattr(owner, name, replacement)


@contextmanager
def intercepting() -> Iterator[None]:
    global _n_open
    with _lock:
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
