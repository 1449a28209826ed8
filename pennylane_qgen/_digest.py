"""A hash of data and plain settings that is the same in every process."""

import hashlib
import sys
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from ._reach import ATOMS

_ATOMS = (*ATOMS, np.dtype)


def digest(value: Any) -> str:
    """32 hex digits for arrays, tensors, `States`, tables, dataclasses and containers of them.

    Classes and functions count by name alone. `sweeps.fingerprint` follows their code.
    """
    return Digest()(value)


class Digest:
    """Hashes a value by taking it apart, as pickle would, down to numbers, text and arrays."""

    def __call__(self, value: Any) -> str:
        hasher, enclosing = hashlib.sha256(), {}
        # A stack in place of recursion, since objects can nest deeply.
        pending = [iter([value])]
        while pending:
            for each in pending[-1]:
                pieces, parts = ([b"cycle"], []) if id(each) in enclosing else self.split(each)
                for piece in pieces:
                    hasher.update(len(piece).to_bytes(8))
                    hasher.update(piece)
                if parts:
                    enclosing[id(each)] = each
                    pending.append(iter(parts))
                    break
            else:
                pending.pop()
                if enclosing:
                    enclosing.popitem()
        return hasher.hexdigest()[:32]

    def split(self, value: Any) -> tuple[list[Any], list[Any]]:
        """The bytes that `value` gives itself, and the values inside it."""
        if is_instance(value, "torch", "Tensor"):
            value = value.numpy(force=True)
        if isinstance(value, _ATOMS):
            return [repr(value).encode()], []
        if type(value) in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            flat = np.ascontiguousarray(value).reshape(-1)
            return [f"{value.dtype}{value.shape}".encode(), flat.view(np.uint8).data], []
        parts = self.parts(value)
        return [f"{type(value).__qualname__} {len(parts)}".encode()], parts

    def parts(self, value: Any) -> list[Any]:
        if type(value) in (list, tuple):
            return list(value)
        if type(value) in (dict, types.MappingProxyType):
            return list(value.items())
        if isinstance(value, set | frozenset):
            return sorted(type(self)()(member) for member in value)
        if isinstance(value, type | types.FunctionType):
            if "<" in value.__qualname__:
                raise TypeError(f"{value!r} has no name of its own, so it has no digest.")
            return [value.__module__, value.__qualname__]
        # A table's pickle also shows how its columns happen to lie in memory.
        if is_instance(value, "pandas", "DataFrame"):
            return [value.index, *(_column(column) for _, column in value.items())]
        if is_instance(value, "pandas", "Series"):
            return [value.index, _column(value)]
        if is_instance(value, "pandas", "Index"):
            return _column(value)
        return self.reduced(value)

    def reduced(self, value: Any) -> list[Any]:
        reduced = value.__reduce_ex__(4)
        if isinstance(reduced, str):
            return [reduced]
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def is_instance(value: Any, package: str, name: str) -> bool:
    """`isinstance` that imports nothing: a package that isn't loaded has no instances."""
    return isinstance(value, getattr(sys.modules.get(package), name, ()))


def _column(column: Any) -> list[Any]:
    categories = getattr(column.dtype, "categories", None)
    return [column.name, str(column.dtype), categories, column.to_numpy()]
