"""A hash of live objects, code included, that changes whenever their behaviour might."""

import copyreg
import os
import sys
import types
from typing import Any

from .._digest import Digest, is_instance
from .._reach import HEAP_TYPE, nested_code, parts_of, reads_of
from .sources import is_users
from .volatile import lasting_state, stand_in

_CODE_FIELDS = ("code", "consts", "names", "varnames", "argcount", "exceptiontable")


def fingerprint(value: Any) -> str:
    """32 hex digits for everything that `value` holds, and for the user's code that it reaches.

    Every attribute counts, except those that `volatile` lists. The user's functions and classes
    count by their code as it is loaded, with the globals that they read. Installed code counts by
    name. A class may define ``__fingerprint__`` to return what decides its behaviour.

    Raises:
        TypeError: If some part of `value` can't be looked into, such as an open connection.
    """
    try:
        return _Fingerprint()(value)
    except Exception as error:  # It comes from other libraries' pickling, and can be of any type.
        raise TypeError(str(error)) from error


class _Fingerprint(Digest):
    def __init__(self) -> None:
        # The objects are held, so that no later one can take their id.
        self._seen: dict[int, tuple[int, Any]] = {}

    def split(self, value: Any) -> tuple[list[Any], list[Any]]:
        if is_instance(value, "torch.nn.parameter", "UninitializedTensorMixin"):
            return [b"lazy"], []
        if is_instance(value, "torch", "Tensor"):
            array = (value.float() if "bfloat" in str(value.dtype) else value).numpy(force=True)
            return [f"{value.dtype} {value.requires_grad}".encode()], [array]
        return super().split(value)

    def parts(self, value: Any) -> list[Any]:
        if (simpler := stand_in(value)) is not None:
            return simpler
        if type(value) in (tuple, frozenset):
            return super().parts(value)
        if id(value) in self._seen:
            return ["as before", self._seen[id(value)][0]]
        self._seen[id(value)] = len(self._seen), value
        if name := _installed_name(value):
            return [name]
        if isinstance(value, type):
            return _class_parts(value)
        if hasattr(type(value), "__fingerprint__"):
            return [type(value), value.__fingerprint__()]
        if isinstance(value, types.FunctionType):
            return _function_parts(value)
        if isinstance(value, types.CodeType):
            return [getattr(value, f"co_{field}") for field in _CODE_FIELDS]
        if isinstance(value, types.ModuleType):
            return [value.__name__, _without_special_names(vars(value))]
        return super().parts(value)

    def reduced(self, value: Any) -> list[Any]:
        if reducer := copyreg.dispatch_table.get(type(value)):
            return list(reducer(value))
        parts = super().reduced(value)
        if len(parts) == 1:  # Pickled by name, as a cached function is.
            return [*parts, getattr(value, "__wrapped__", None)]
        if len(parts) > 2 and type(parts[2]) is dict:
            parts[2] = lasting_state(type(value), parts[2])
        return parts


def _installed_name(value: Any) -> str | None:
    """Where to import `value` from, if it is part of an installed package."""
    if isinstance(value, types.ModuleType):
        return None if is_users(value.__name__) else value.__name__
    if not callable(value):
        return None
    module = getattr(value, "__module__", None)
    name = getattr(value, "__qualname__", None) or getattr(value, "__name__", None)
    if not isinstance(module, str) or not isinstance(name, str) or is_users(module):
        return None
    found: Any = sys.modules[module]
    for part in name.split("."):
        found = getattr(found, part, None)
    is_compiled = isinstance(value, type) and not value.__flags__ & HEAP_TYPE
    return f"{module}.{name}" if found is value or is_compiled else None


def _class_parts(kind: type) -> list[Any]:
    members = _without_special_names(vars(kind))
    methods = {name: each for name, each in vars(kind).items() if callable(each)}
    return [kind.__qualname__, kind.__bases__, members | methods]


def _without_special_names(members: Any) -> dict[str, Any]:
    return {name: each for name, each in members.items() if not name.startswith(("__", "_abc_"))}


def _function_parts(function: types.FunctionType) -> list[Any]:
    code, scope = function.__code__, function.__globals__
    # A library's closures and decorators hold the user's values too.
    held = [function.__defaults__, function.__kwdefaults__, _without_special_names(vars(function))]
    held += [next(iter(parts_of(cell)), None) for cell in function.__closure__ or ()]
    if not is_users(scope.get("__name__")):
        return [scope["__name__"], code, *held]
    reads = reads_of(code)
    texts = {each for part in nested_code(code) for each in part.co_consts if isinstance(each, str)}
    read, words = sorted(reads.globals), sorted(reads.names | texts)
    held += [(name, _used_part(scope[name], words)) for name in read if name in scope]
    if {"environ", "getenv"} & set(words):
        held += [(word, os.environ[word]) for word in words if word in set(os.environ)]
    return [code, *held]


def _used_part(value: Any, words: list[str]) -> Any:
    """Of the user's module, the members that a function names. `sources` covers its file."""
    if not isinstance(value, types.ModuleType) or not is_users(value.__name__):
        return value
    return [
        (word, _used_part(vars(value)[word], [other for other in words if other != word]))
        for word in words
        if word in vars(value) and not word.startswith("__")
    ]
