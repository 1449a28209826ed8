"""Everything that a function can read besides its arguments. A trace holds while that is unchanged.

The function is watched as it runs. Whenever a piece of the user's code starts, the globals and
closures that it reads are recorded whole, with all that they hold. Whatever is not of a kind that
can be recorded rules a trace out.
"""

import builtins
import collections
import functools
import logging
import pickle
import random
import sys
import threading
import types
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pennylane as qml

from ..._digest import is_instance
from ..._reach import ATOMS, is_python_class, nested_code, parts_of, reads_of
from ...states import States
from ...sweeps.sources import is_installed
from .snapshot import Snapshot

# The results of these packages' functions depend on their arguments, and on random generators.
_PURE = {
    *("pennylane", "pennylane_qgen", "torch", "numpy", "scipy", "autograd", "autoray", "networkx"),
    *("builtins", "math", "cmath", "numbers", "itertools", "functools", "operator", "collections"),
    *("types", "typing", "dataclasses", "enum", "abc", "copy", "contextlib", "warnings", "logging"),
}
# Apart from these, which read files or any name at all, or move a generator.
_IMPURE = {"load", "loadtxt", "genfromtxt", "fromfile", "memmap", "manual_seed"}
_IMPURE_BUILTINS = {"input", "eval", "exec", "globals", "__import__"}
# With these, code can read an attribute of a module without naming it.
_REFLECTIVE = {"getattr", "hasattr", "vars", "dir", "__dict__", "attrgetter"}
# The garbage collector sees all that these hold.
_OPEN = {
    *(object, list, tuple, dict, set, frozenset, slice, property, staticmethod, classmethod),
    *(collections.deque, collections.OrderedDict, collections.defaultdict, functools.partial),
    *(types.SimpleNamespace, types.MappingProxyType, types.MethodType, types.CellType),
    type(functools.lru_cache(len)),
}
# These never change, or change no result. A QNode's code is found out if it runs.
_INERT = (
    *(*ATOMS, np.generic, np.dtype, States, qml.wires.Wires, qml.devices.Device, qml.QNode),
    *(logging.Logger, type(threading.Lock()), type(threading.RLock()), types.GenericAlias),
)
_OUR_MACHINERY = ("pennylane_qgen.devices", "pennylane_qgen.simulators")
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
# NumPy seeds a generator that is made without a seed by this.
_ENTROPY = (random.SystemRandom.getrandbits.__code__, random.SystemRandom.random.__code__)
# About 0.3 ms of comparing: 20,000 objects, or 1.3 MB of arrays.
_MOST_ENTRIES = 20_000


class Surroundings:
    """What can be reached from `roots`, and from the code that runs inside `watching`."""

    def __init__(self, roots: Iterable[Any]) -> None:
        #: Why the function can't be traced.
        self.refusal: str | None = None
        self.has_drawn = False
        self._snapshot, self._seen = Snapshot(), dict[int, Any]()
        self._generators = [(each, _state_of(each)) for each in (np.random, random)]
        # By the id of their code: what has run, what has been reached, and what waits to run.
        self._started: dict[int, types.CodeType] = {}
        self._reached: set[int] = set()
        self._waiting = collections.defaultdict[int, list](list)
        self._modules: list[types.ModuleType] = []
        self._names: set[str] = set()
        self._roots = list(roots)

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._follow(*self._roots)
        tracer = sys.gettrace()
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(tracer)
        self.has_drawn |= any(_state_of(each) != state for each, state in self._generators)
        self._seen, self._started, self._generators = {}, {}, []

    def are_unchanged(self) -> bool:
        return self._snapshot.is_current()

    def _on_call(self, frame: types.FrameType, *_: Any) -> None:
        if id(code := frame.f_code) in self._started:
            return
        self._started[id(code)] = code
        self.has_drawn |= any(code is each for each in _ENTROPY)
        if id(code) in self._waiting:
            self._follow(*(part for f in self._waiting.pop(id(code)) for part in self._read_by(f)))
        is_library = code.co_filename.startswith("<") or is_installed(code.co_filename)
        if not (is_library or _is_pure(frame.f_globals) or id(code) in self._reached):
            self._refuse(f"it runs {code.co_qualname} by a way that can't be watched")

    def _refuse(self, reason: str) -> tuple:
        self.refusal = self.refusal or reason
        return ()

    def _follow(self, *values: Any) -> None:
        pending = list(values)
        while pending and not self.refusal:
            if type(value := pending.pop()) not in ATOMS and id(value) not in self._seen:
                self._seen[id(value)] = value  # Held, since the id of a temporary would be reused.
                try:
                    pending += self._record(value)
                except Exception as error:  # A user's objects can answer an inspection in any way.
                    self._refuse(f"looking at what it reads raised {error!r}")
            if self._snapshot.size > _MOST_ENTRIES:
                self._refuse("it can reach too much data to watch: pass that as an argument")

    def _record(self, value: Any) -> Iterable[Any]:
        """Add `value` to the snapshot, and return what it leads to."""
        kind = type(value)
        if isinstance(value, types.FunctionType):
            return self._record_function(value)
        if isinstance(value, types.ModuleType):
            if _is_pure(vars(value)):
                return ()
            self._modules.append(value)
            return self._attributes(value, self._names)
        if isinstance(value, type):
            return self._record_class(value)
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            self._snapshot.add_array(value, _MOST_ENTRIES)
            return ()
        if isinstance(value, _GENERATORS) or is_instance(value, "torch", "Generator"):
            self._generators.append((value, _state_of(value)))
            return ()
        if is_instance(value, "torch", "Tensor"):
            self._snapshot.add_tensor(value)
            return [kind, vars(value)]
        if _is_inert(value):
            return ()
        if all(each in _OPEN or is_python_class(each) for each in kind.__mro__):
            attributes = vars(value) if kind.__dictoffset__ and kind is not types.MethodType else ()
            self._snapshot.add(value)
            return [kind, attributes, *parts_of(value)]
        owner = getattr(value, "__self__", None)
        if callable(value) and not isinstance(owner, types.ModuleType | None):
            return [owner]
        name = getattr(value, "__name__", kind.__name__)
        if callable(value) and name not in _IMPURE | _IMPURE_BUILTINS:
            module = getattr(value, "__module__", None) or getattr(owner, "__name__", None)
            if _is_pure(module or kind.__module__):
                return ()
        return self._refuse(f"it can reach {name}, which can't be watched")

    def _record_function(self, function: types.FunctionType) -> Iterable[Any]:
        if _is_pure(function.__globals__):
            if function.__name__ in _IMPURE:
                return self._refuse(f"it uses {function.__name__}")
            if not function.__closure__:
                return ()
        attributes = vars(function)
        self._snapshot.add(function)
        self._reached.update(map(id, nested_code(function.__code__)))
        if id(function.__code__) in self._started:
            return [attributes, *self._read_by(function)]
        self._waiting[id(function.__code__)].append(function)
        return [attributes]

    def _read_by(self, function: types.FunctionType) -> Iterator[Any]:
        reads, space = reads_of(function.__code__), function.__globals__
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        yield from (cell for name, cell in cells if name in reads.cells)
        yield from (function.__defaults__, function.__kwdefaults__)
        if _is_pure(space):
            return
        if impure := reads.names & _IMPURE:
            self._refuse(f"it uses {min(impure)}")
        for name in reads.globals:
            self._snapshot.add_name(space, name)
            yield space.get(name, vars(builtins).get(name))
        for name in reads.imports:
            if name not in sys.modules and not _is_pure(name):
                self._refuse(f"it imports {name or 'a module'} as it runs")
            yield from map(sys.modules.get, (name, name.partition(".")[0]))
        new, self._names = reads.names - self._names, self._names | reads.names
        for module in self._modules:
            yield from self._attributes(module, new)

    def _attributes(self, module: types.ModuleType, names: Iterable[str]) -> list[Any]:
        """A module holds all that it imports, so only what the code names in it is followed."""
        space = vars(module)
        if not _REFLECTIVE.isdisjoint(names):
            self._snapshot.add(space)
            return [value for name, value in space.items() if not name.startswith("__")]
        for name in names:
            self._snapshot.add_name(space, name)
        return [space.get(name) for name in names if not name.startswith("__")]

    def _record_class(self, kind: type) -> Iterable[Any]:
        if _is_pure(kind.__module__) and "<locals>" not in kind.__qualname__:
            return ()
        if not is_python_class(kind):
            return self._refuse(f"it can reach {kind.__name__}, which can't be watched")
        (space,) = parts_of(vars(kind))
        self._snapshot.add(space)
        # Python's own notes on a class, such as its annotations and its slots, hold no values.
        return [
            *(*kind.__bases__, type(kind)),
            *(v for name, v in space.items() if callable(v) or not _is_pythons_note(name, v)),
        ]


def _is_pythons_note(name: str, value: Any) -> bool:
    is_slot = hasattr(value, "__set__") and not isinstance(value, property)
    return name.startswith(("__", "_abc_")) or (is_slot and not is_python_class(type(value)))


def _is_inert(value: Any) -> bool:
    is_torchs = any(is_instance(value, "torch", n) for n in ("Size", "dtype", "device"))
    is_ours = type(value).__module__.startswith(_OUR_MACHINERY)
    return is_torchs or is_ours or isinstance(value, _INERT)


def _is_pure(module: str | dict) -> bool:
    """Takes a module's name, or its globals."""
    name = (module.get("__name__") or "") if isinstance(module, dict) else module
    return name.partition(".")[0].lstrip("_") in _PURE


def _state_of(generator: Any) -> bytes:
    if isinstance(generator, np.random.Generator):
        return pickle.dumps(generator.bit_generator.state)
    if generator is random or isinstance(generator, random.Random):
        return pickle.dumps(generator.getstate())
    if generator is np.random or isinstance(generator, np.random.RandomState):
        return pickle.dumps(generator.get_state(legacy=False))
    return generator.get_state().numpy().tobytes()
