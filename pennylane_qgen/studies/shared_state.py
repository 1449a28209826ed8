"""Finding weights that live outside a model, through which one fit passes answers to the next."""

import types
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from pennylane.devices import Device
from pennylane.tape import QuantumScript

from .._digest import digest
from .._reach import ATOMS, parts_of, reads_of
from ..sweeps.sources import is_users

# An array's shape, and a hash of its values.
Fingerprint = tuple[tuple[int, ...], str]
_SIMULATING = "pennylane_qgen.devices.", "pennylane_qgen.simulators."


def outer_arrays(model: Any) -> Counter[Fingerprint]:
    """The arrays of floats that a model's code can reach before the model is built."""
    return Counter((tuple(array.shape), digest(array)) for array in _arrays(model))


def carried_over(model: Any, before: Counter[Fingerprint], fit_again: Callable[[], Any]) -> str:
    """A description of an array that depends on earlier fits, or "" if there is none.

    Call it after a fit. If that changed nothing, it costs no other. A cache, a log, or weights that
    each fit draws anew are the same after the same fit again. Weights that train on are not.
    """
    if not (changed := outer_arrays(model) - before):
        return ""
    fit_again()
    moved = [shape for shape, _ in changed - (outer_arrays(model) - before)]
    return f"an array of shape {max(moved, key=sum)}" if moved else ""


def _arrays(root: Any) -> Iterator[Any]:
    seen, pending = {}, [root]
    while pending:
        if type(value := pending.pop()) in ATOMS or id(value) in seen:
            continue
        seen[id(value)] = value
        if hasattr(type(value), "dtype") and hasattr(type(value), "shape"):
            # One number, such as a loss or a time, can't hold a data set's labels.
            is_inexact = "float" in str(value.dtype) or "complex" in str(value.dtype)
            if is_inexact and max(value.shape, default=0) > 1:
                yield value
        elif not _only_simulates(value):
            pending += [*parts_of(value), *_named_by(value)]


def _only_simulates(value: Any) -> bool:
    """A device's buffers and a QNode's last tape change in every fit, and no fit reads them."""
    is_ours = str(type(value).__module__).startswith(_SIMULATING)
    return is_ours or isinstance(value, Device | QuantumScript)


def _is_users(module: str | None) -> bool:
    return is_users(module) and not str(module).startswith("pennylane_qgen")


def _named_by(value: Any) -> list[Any]:
    """The attributes of a user's class, or the globals that a user's function reads."""
    if not isinstance(value, type | types.FunctionType) or not _is_users(value.__module__):
        return []
    if isinstance(value, type):
        return [*vars(value).values(), *value.__bases__]
    reads = reads_of(value.__code__)
    found = [value.__globals__.get(name) for name in reads.globals]
    modules = [m for m in found if isinstance(m, types.ModuleType) and _is_users(m.__name__)]
    return found + [vars(module).get(name) for module in modules for name in reads.names]
