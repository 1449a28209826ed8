"""A core's derivatives along directions: by its own kernels, or else through its reference."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from threading import RLock
from typing import Any

import autograd
import autograd.numpy as anp
import numpy as np

from ..circuits.routine import Core, Flags, Motion, Routine, Tables, Tangents
from .tables import Call

Array = np.ndarray

# XLA may call from several threads, and autograd keeps the depth of its traces in a global.
_lock = RLock()


def tangents_of(call: Call, along: tuple[tuple[int, ...], ...]) -> Tangents:
    """`along` has the inputs that each direction moves."""
    return _tangents(call.routine, call.batched, along)


@lru_cache(maxsize=128)
def _tangents(routine: Routine, batched: Flags, along: tuple[tuple[int, ...], ...]) -> Tangents:
    core, entries = routine.core(batched), routine.entries(batched)
    if not hasattr(core, "tangents"):
        return _ByReference(core)
    motion = Motion(
        entries=tuple(frozenset(e for k in each if k for e in entries[k - 1]) for each in along),
        moves_initial=any(0 in each for each in along),
        widths=routine.widths(batched),
    )
    return core.tangents(motion) or _ByReference(core)


class _ByReference:
    """See `Tangents`. It uses reverse mode alone, as autograd has few forward rules."""

    def __init__(self, core: Core) -> None:
        self._core = core

    def values(self, tables: Tables, directions: Sequence[Tables]) -> Array:
        def total(d_out: Any) -> Any:
            return self._total(_flat(tables), tables, directions, d_out)

        with _lock:
            return autograd.grad(total)(np.zeros((len(tables[1]), *self._core.shape)))

    def gradients(
        self, tables: Tables, directions: Sequence[Tables], d_out: Array, needed: Flags
    ) -> Tables:
        with _lock:
            found = autograd.grad(self._total)(_flat(tables), tables, directions, d_out)
        return _like(found, tables)

    def _total(self, point: Any, like: Tables, directions: Sequence[Tables], d_out: Any) -> Any:
        if not directions:
            return anp.sum(anp.ravel(self._core.reference(*_like(point, like))) * anp.ravel(d_out))
        slope = autograd.grad(self._total)(point, like, directions[1:], d_out)
        return anp.sum(slope * _flat(directions[0]))


def _flat(tables: Tables) -> Array:
    return np.concatenate([table.ravel() for table in tables], dtype=float)


def _like(vector: Any, tables: Tables) -> Tables:
    spans = pairwise(np.cumsum([0, *(table.size for table in tables)]).tolist())
    return tuple(vector[a:b].reshape(t.shape) for (a, b), t in zip(spans, tables, strict=True))
