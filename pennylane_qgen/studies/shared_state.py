"""Finding weights that live outside a model, through which one fit passes answers to the next."""

import random
import types
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from pennylane.devices import Device
from pennylane.tape import QuantumScript

from .._digest import digest, is_instance
from .._reach import parts_of, reachable, reads_of
from ..sweeps.sources import is_users

# An array's shape, and a hash of its values.
Fingerprint = tuple[tuple[int, ...], str]
_GENERATORS = np.random.Generator, np.random.RandomState, random.Random
# A counter or a note of each call writes no more than this.
_FEW_ENTRIES = 7
_SIMULATING = "pennylane_qgen.devices.", "pennylane_qgen.simulators."


class OuterState:
    """The arrays, containers and generators that a model's code can reach, before a fit."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._arrays = _arrays(model)
        kinds = list, dict, set
        self._entries = [(c, parts_of(c)) for c in _reached(model) if isinstance(c, kinds)]
        self._rewinds = [_rewind(each) for each in _reached(model) if _is_generator(each)]

    def carried_over(self, fit_noise: Callable[[], Any], fit_again: Callable[[], Any]) -> str:
        """A description of an array that depends on earlier fits, or "" if there is none.

        Call it after a fit. If that changed nothing, it costs no other. A cache, a log, or weights
        that each fit draws anew are the same after the same fit again. Weights that train on are
        not. They may have converged, so a fit of random labels comes between the two.
        """
        if not (changed := _arrays(self._model) - self._arrays):
            return ""
        with suppress(Exception):  # A model that fails on random labels may still be sound.
            fit_noise()
        self._rewind()
        fit_again()
        moved = [shape for shape, _ in changed - (_arrays(self._model) - self._arrays)]
        return f"an array of shape {max(moved, key=sum)}" if moved else ""

    def sways_predictions(self, fit_noise: Callable[[], Any], probe: Callable[[], Any]) -> bool:
        """Whether what fits write into outer lists and dicts changes a later model's predictions.

        Call it after a fit. Entries can't tell a table of answers from a log or a cache, so if that
        fit wrote many, the same `probe` is run before and after a fit of random labels.
        """
        new = (Counter(map(id, parts_of(c))) - Counter(map(id, old)) for c, old in self._entries)
        if all(each.total() <= _FEW_ENTRIES for each in new):
            return False
        with suppress(Exception):  # A model that fails on these labels may still be sound.
            self._rewind()
            before = probe()
            fit_noise()
            self._rewind()
            return bool(probe() != before)
        return False

    def _rewind(self) -> None:
        for rewind in self._rewinds:
            rewind()


def _arrays(model: Any) -> Counter[Fingerprint]:
    # One number, such as a loss or a time, can't hold a data set's labels.
    return Counter(
        (tuple(each.shape), digest(each))
        for each in _reached(model)
        if _is_array(each)
        and ("float" in str(each.dtype) or "complex" in str(each.dtype))
        and max(each.shape, default=0) > 1
    )


def _reached(model: Any) -> Iterator[Any]:
    return reachable(
        [model],
        lambda value: _is_array(value) or _is_generator(value) or _only_simulates(value),
        lambda value: [*parts_of(value), *_named_by(value)],
    )


def _is_array(value: Any) -> bool:
    return hasattr(type(value), "dtype") and hasattr(type(value), "shape")


def _is_generator(value: Any) -> bool:
    return type(value) in _GENERATORS or is_instance(value, "torch", "Generator")


def _rewind(generator: Any) -> Callable[[], Any]:
    """A function that puts the generator back into its present state."""
    if isinstance(generator, np.random.Generator):
        return partial(setattr, generator.bit_generator, "state", generator.bit_generator.state)
    if isinstance(generator, random.Random):
        return partial(generator.setstate, generator.getstate())
    return partial(generator.set_state, generator.get_state())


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
