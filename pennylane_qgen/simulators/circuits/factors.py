"""The three kinds of factor that every gate is a product of.

A factor acts on its `wires`, the first of which is the most significant, and only where each of its
`controls`, a pair (wire, value), holds. `entry` counts along the flattened parameters.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

Controls = tuple[tuple[int, bool], ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Factor:
    wires: tuple[int, ...]
    controls: Controls = ()

    @property
    def touched(self) -> tuple[int, ...]:
        """Its wires, and those of its controls."""
        return self.wires + tuple(wire for wire, _ in self.controls)

    def moved(self, wires: Sequence[int], entries: Sequence[int]) -> Self:
        """The same factor with wire k on `wires[k]`, and with `entries[k]` for entry k."""
        controls = tuple((wires[wire], value) for wire, value in self.controls)
        on = tuple(wires[wire] for wire in self.wires)
        return replace(self.renumbered(entries), wires=on, controls=controls)

    def renumbered(self, entries: Sequence[int]) -> Self:
        return self

    def inverse(self) -> Self:
        raise NotImplementedError

    def controlled(self, wire: int, value: bool) -> Self:
        return replace(self, controls=((wire, value), *self.controls))


@dataclass(frozen=True, eq=False, kw_only=True)
class Fixed(Factor):
    """A constant matrix on one or two wires."""

    matrix: np.ndarray

    def inverse(self) -> Self:
        return replace(self, matrix=self.matrix.conj().T)

    def controlled(self, wire: int, value: bool) -> Self:
        if len(self.wires) == 2:
            return super().controlled(wire, value)
        active = np.diag([not value, value]).astype(float)
        matrix = np.kron(active, self.matrix) + np.kron(np.eye(2) - active, np.eye(2))
        return replace(self, wires=(wire, *self.wires), matrix=matrix)


@dataclass(frozen=True, eq=False, kw_only=True)
class Phase(Factor):
    """diag(exp(i · signs · scale · θ)) on up to two wires, where θ is the value of `entry`."""

    signs: tuple[int, ...]
    scale: float
    entry: int

    def renumbered(self, entries: Sequence[int]) -> Self:
        return replace(self, entry=entries[self.entry])

    def inverse(self) -> Self:
        return replace(self, signs=tuple(-sign for sign in self.signs))

    def controlled(self, wire: int, value: bool) -> Self:
        if len(self.wires) == 2:
            return super().controlled(wire, value)
        idle = (0,) * len(self.signs)
        signs = idle + self.signs if value else self.signs + idle
        return replace(self, wires=(wire, *self.wires), signs=signs)


@dataclass(frozen=True, eq=False, kw_only=True)
class Unitary(Factor):
    """A matrix that is itself a parameter, or the complex conjugate of one.

    `entries` has shape (2ᵏ, 2ᵏ, 2), for the real and the imaginary part of each element.
    """

    entries: np.ndarray
    is_conjugated: bool = False

    def renumbered(self, entries: Sequence[int]) -> Self:
        renumbered = [entries[entry] for entry in self.entries.ravel().tolist()]
        return replace(self, entries=np.reshape(renumbered, self.entries.shape))

    def inverse(self) -> Self:
        transposed = self.entries.swapaxes(0, 1)
        return replace(self, entries=transposed, is_conjugated=not self.is_conjugated)


@dataclass(frozen=True, eq=False)
class Lowered:
    """A gate's factors, on wires 0, 1, …, and the size of each of its parameters."""

    factors: tuple[Factor, ...]
    sizes: tuple[int, ...]


@lru_cache(maxsize=1024)
def holds_matrix(lowered: Lowered) -> bool:
    return any(isinstance(factor, Unitary) for factor in lowered.factors)


@lru_cache(maxsize=1024)
def inverse(lowered: Lowered) -> Lowered:
    return Lowered(tuple(f.inverse() for f in reversed(lowered.factors)), lowered.sizes)


@lru_cache(maxsize=1024)
def controlled(lowered: Lowered, n_wires: int, values: tuple[bool, ...]) -> Lowered:
    """`lowered`, which has `n_wires` wires, behind one control wire for each of `values`."""
    behind, entries = range(len(values), len(values) + n_wires), range(sum(lowered.sizes))
    factors = [factor.moved(behind, entries) for factor in lowered.factors]
    for wire, value in reversed(list(enumerate(values))):
        factors = [factor.controlled(wire, value) for factor in factors]
    return Lowered(tuple(factors), lowered.sizes)
