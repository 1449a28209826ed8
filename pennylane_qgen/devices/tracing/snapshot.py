"""A record of some objects' contents that is quick to compare with their present ones."""

import gc
from itertools import chain
from operator import is_
from typing import Any

import numpy as np

# Follows each holder, so that an entry can't move from one to the next unnoticed.
_END = (object(),)
# Comparing this many bytes takes as long as comparing one reference.
_BYTES_AN_ENTRY = 64


class Snapshot:
    def __init__(self) -> None:
        self._holders: list[Any] = []
        self._dicts: list[dict] = []
        self._spaces: list[dict] = []
        self._names: list[str] = []
        self._arrays: list[tuple[np.ndarray, tuple]] = []
        self._tensors: list[tuple[Any, tuple]] = []
        # What the holders referred to, the dicts' keys, and what the names were bound to.
        self._kept: tuple[list, list, list] = [], [], []
        #: The cost of a comparison, in references.
        self.size = 0

    def add(self, holder: Any) -> None:
        """Note what `holder` refers to directly."""
        self._holders += holder, _END
        self._kept[0].extend(referents := gc.get_referents(holder, _END))
        self.size += len(referents)
        if isinstance(holder, dict) and dict.__len__(holder):
            self._dicts.append(holder)
            self._kept[1].extend(dict.keys(holder))

    def add_name(self, space: dict, name: str) -> None:
        self._spaces.append(space)
        self._names.append(name)
        self._kept[2].append(space.get(name))

    def add_array(self, array: np.ndarray, most_size: int) -> None:
        self.size += array.nbytes // _BYTES_AN_ENTRY
        if self.size <= most_size:
            self._arrays.append((array, _contents(array)))

    def add_tensor(self, tensor: Any) -> None:
        """Its values are left out, since a replay reads them as they are then."""
        self._tensors.append((tensor, _layout(tensor)))

    def is_current(self) -> bool:
        held, keys, bound = self._kept
        return (
            _are_same(gc.get_referents(*self._holders), held)
            and _are_same(list(chain.from_iterable(map(dict.keys, self._dicts))), keys)
            and _are_same(list(map(dict.get, self._spaces, self._names)), bound)
            and all(_contents(array) == kept for array, kept in self._arrays)
            and all(_layout(tensor) == kept for tensor, kept in self._tensors)
        )


def _contents(array: np.ndarray) -> tuple:
    return array.shape, array.dtype, np.ndarray.tobytes(array)


def _layout(tensor: Any) -> tuple:
    return tensor.shape, tensor.dtype, tensor.requires_grad, tensor.device


def _are_same(now: list, kept: list) -> bool:
    return len(now) == len(kept) and (all(map(is_, now, kept)) or all(map(_is_equal, now, kept)))


def _is_equal(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and type(a) in (int, float, str) and a == b)
