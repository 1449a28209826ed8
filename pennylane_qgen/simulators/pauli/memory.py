"""The last two calls of each circuit, whose terms the next call may use.

While weights train, a result depends on this memory within the tolerance. So a block of code that
must repeat exactly starts with an empty one.
"""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock
from typing import Any

import cachetools

_MOST_TERMS, _MOST_CIRCUITS = 2**22, 32


def _terms_of(calls: Sequence[Any]) -> int:
    plans = {id(plan): plan.size for call in calls for plan in call.choice.plans.values()}
    return min(_MOST_TERMS, sum(plans.values()) + _MOST_TERMS // _MOST_CIRCUITS)


_OUTSIDE: cachetools.LRUCache = cachetools.LRUCache(_MOST_TERMS, _terms_of)
_calls = ContextVar("pauli_calls", default=_OUTSIDE)
_lock = Lock()


def recall(key: Hashable) -> Sequence[Any]:
    """The latest comes first."""
    with _lock:
        return _calls.get().get(key, ())


def remember(key: Hashable, calls: Sequence[Any]) -> None:
    with _lock:
        _calls.get()[key] = calls[:2]


@contextmanager
def fresh_memory() -> Iterator[None]:
    token = _calls.set(cachetools.LRUCache(_MOST_TERMS, _terms_of))
    try:
        yield
    finally:
        _calls.reset(token)
