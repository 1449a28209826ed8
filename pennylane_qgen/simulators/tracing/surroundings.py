"""What a function reads besides its arguments: its closure, its globals, and their attributes.

A trace holds only while these stay as they were. They are found by the names in the code.
"""

import functools
import pickle
import random
import sys
import types
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from pennylane.operation import Operator

Reader = Callable[[], Any]

_PLAIN = (bool, int, float, complex, str, bytes, np.generic)
_LIBRARIES = {"pennylane", "pennylane_qgen", "torch", "numpy", "scipy", "autograd", "jax"}
_MUTABLE = (np.ndarray, list, dict, set, deque)
# Past these, a comparison of the whole list stands for that of each entry.
_MOST_ENTRIES = 64
# Methods that run without being named.
_IMPLICIT = {"forward", "__call__", "__getitem__", "__getattr__", "__iter__", "__len__"}
# With these, code can read an attribute that it doesn't name.
_REFLECTIVE = {"getattr", "vars", "__dict__", "asdict", "astuple"}


class Surroundings:
    """Everything that can be reached from `roots`, as it is now."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self._names = {"training"}
        self._generators: list[Any] = []
        self._watched: list[tuple[Reader, Any]] = []
        # A name that turns up late may be an attribute of something that was met early.
        roots, n_names = list(roots), 0
        while n_names < len(self._names):
            n_names, self._seen = len(self._names), dict[int, Any]()
            self._generators, self._watched = [], []
            for root in roots:
                self._follow(root)
        self._draws = self._generator_states()

    def has_drawn(self) -> bool:
        """Whether a generator of NumPy or Python has moved on, be it global or the function's."""
        return self._generator_states() != self._draws

    def forget_changed(self) -> None:
        """Stop watching what the function itself writes to, such as a log."""
        self._watched = [(read, kept) for read, kept in self._watched if _is_same(read(), kept)]

    def are_unchanged(self) -> bool:
        for read, kept in self._watched:
            if (value := read()) is not kept and not _is_same(value, kept):
                return False
        return True

    def _watch(self, read: Reader) -> None:
        value = read()
        self._watched.append((read, value.copy() if isinstance(value, _MUTABLE) else value))
        self._follow(value)

    def _follow(self, value: Any) -> None:
        if isinstance(value, (*_PLAIN, np.ndarray)) or id(value) in self._seen:
            return
        self._seen[id(value)] = value  # Held, since the id of a temporary would be reused.
        if isinstance(value, np.random.Generator | np.random.RandomState | random.Random):
            self._generators.append(value)
        elif isinstance(value, types.FunctionType):
            self._follow_function(value)
        elif isinstance(value, types.MethodType):
            self._follow((value.__func__, value.__self__))
        elif isinstance(value, functools.partial):
            self._follow((value.func, value.args, value.keywords))
        elif isinstance(value, tuple | list | dict | deque):
            self._follow_entries(value)
        elif isinstance(value, Operator):
            self._watch(lambda: list(value.data))
        elif hasattr(type(value), "to_numpy"):  # A table or a column.
            self._watch(value.to_numpy)
        elif not hasattr(type(value), "__array__"):
            self._follow_attributes(value)

    def _follow_entries(self, container: Any) -> None:
        entries = container.items() if isinstance(container, dict) else enumerate(container)
        for position, (key, entry) in enumerate(list(entries)):
            if position < _MOST_ENTRIES or isinstance(entry, _MUTABLE):
                self._watch(functools.partial(_entry, container, key))
            else:
                self._follow(entry)

    def _follow_function(self, function: types.FunctionType) -> None:
        for cell in function.__closure__ or ():
            self._watch(functools.partial(_contents, cell))
        if _is_library(function.__module__):
            return
        names = set(_names_in(function.__code__))
        self._names |= names
        self._follow((function.__defaults__, function.__kwdefaults__))
        for name in names & function.__globals__.keys():
            self._watch(functools.partial(function.__globals__.get, name))

    def _follow_attributes(self, owner: Any) -> None:
        if isinstance(owner, types.ModuleType | type) and _is_library(_module_of(owner)):
            return
        # A torch module keeps its parts in dictionaries of their own.
        own = getattr(owner, "__dict__", {})
        parts = [own[name] for name in ("_parameters", "_buffers", "_modules") if name in own]
        read = self._names & own.keys()
        if _is_library(type(owner).__module__) and parts:
            # We don't read the code of torch's layers, which uses their settings.
            read |= {name for name in own if not name.startswith("_")}
        elif self._names & _REFLECTIVE and _is_users_instance(owner):
            read = set(own)
        for holder, names in [(own, read), *((p, list(p)) for p in parts)]:
            for name in names:
                self._watch(functools.partial(holder.get, name))
        for kind in type(owner).__mro__:
            members = {} if _is_library(kind.__module__) else vars(kind)
            for name in (self._names | _IMPLICIT) & members.keys():
                self._watch(functools.partial(members.get, name))
                self._watch(functools.partial(own.get, name))
                if isinstance(member := members[name], types.MemberDescriptorType):  # A slot.
                    self._watch(functools.partial(getattr, owner, name, None))
                for inner in "fget", "func", "__func__":  # Properties, static and class methods.
                    self._follow(getattr(member, inner, None))

    def _generator_states(self) -> bytes:
        states: list[Any] = [np.random.get_state(legacy=False), random.getstate()]  # noqa: NPY002
        states += [_state_of(generator) for generator in self._generators]
        return pickle.dumps(states)


def _state_of(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state()


def _is_same(value: Any, kept: Any) -> bool:
    if value is kept:
        return True
    if type(value) is not type(kept):
        return False
    if isinstance(kept, np.ndarray):
        return value.shape == kept.shape and value.tobytes() == kept.tobytes()
    if isinstance(kept, dict):
        return _is_same([*value, *value.values()], [*kept, *kept.values()])
    if isinstance(kept, list | tuple | deque):
        return len(value) == len(kept) and all(map(_is_same, value, kept))
    return isinstance(kept, (*_PLAIN, set, range)) and bool(value == kept)


def _entry(container: Any, key: Any) -> Any:
    try:
        return container[key]
    except LookupError:
        return None


def _contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


def _is_users_instance(owner: Any) -> bool:
    return isinstance(owner, types.SimpleNamespace) or not _is_library(type(owner).__module__)


def _module_of(owner: types.ModuleType | type) -> str:
    return owner.__module__ if isinstance(owner, type) else owner.__name__


def _is_library(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    return package in _LIBRARIES or package in sys.stdlib_module_names
