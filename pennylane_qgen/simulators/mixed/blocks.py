"""The 16×16 matrix of each two-wire block, as an assembly that the kernels follow.

Each matrix has a numbered register. It is a constant, or a sum of constants that are weighted by
functions of the parameters, or the product of two earlier registers. Vectors are rows, so a
register holds the transpose of a transfer matrix for states, and the matrix itself for observables.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import cache, lru_cache, reduce
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ..circuits.factors import Factor, Fixed, Phase
from ..circuits.fusion import widen
from .channels import Transfer, VaryingTransfer
from .pauli import from_superoperator, transfer_matrix

# What a register depends on, at the most.
CONSTANT, SHARED, PER_SAMPLE = range(3)
# The weight of a term is one of these functions of frequency × table[column].
COSINE, SINE, LINEAR = range(3)

TERM = np.dtype(
    [(name, np.intp) for name in ("target", "constant", "function", "column")]
    + [("frequency", float)]
)
PRODUCT = np.dtype([(name, np.intp) for name in ("target", "left", "right")])


class Assembly(NamedTuple):
    """How to fill `registers` from one row of a table: first add up the terms, then multiply."""

    registers: np.ndarray
    terms: np.ndarray
    products: np.ndarray


class Blocks:
    """Gives out registers. Equal matrices get the same one."""

    def __init__(self, for_observables: bool) -> None:
        self.for_observables = for_observables
        self.levels: list[int] = []
        self.constants: dict[int, np.ndarray] = {}
        self._known: dict[Hashable, int] = {}
        self._terms: list[tuple] = []
        self._products: list[tuple] = []

    def add(self, factors: Sequence[Factor], pair: tuple[int, int]) -> int:
        """The register of the product of `factors`, in the order in which a vector meets them."""
        registers: list[int] = []
        for level, run in groupby(factors, key=level_of):
            if level == CONSTANT:
                matrices = (self._placed(_matrix(factor), factor, pair) for factor in run)
                registers.append(self._constant(reduce(np.matmul, matrices)))
            else:
                registers += (self._sum(factor, pair) for factor in run)
        # What the batch shares is multiplied first, so that each sample has the fewest products.
        runs = groupby(registers, key=lambda register: self.levels[register] == PER_SAMPLE)
        return reduce(self._product, [reduce(self._product, run) for _, run in runs])

    def assembly(self, level: int) -> Assembly:
        return Assembly(
            np.flatnonzero(np.equal(self.levels, level)),
            np.array([term for term in self._terms if self.levels[term[0]] == level], TERM),
            np.array([each for each in self._products if self.levels[each[0]] == level], PRODUCT),
        )

    def _register(self, key: Hashable, level: int, define: Callable[[int], object]) -> int:
        if key not in self._known:
            self._known[key] = len(self.levels)
            self.levels.append(level)
            define(self._known[key])
        return self._known[key]

    def _constant(self, matrix: np.ndarray) -> int:
        return self._register(
            matrix.tobytes(), CONSTANT, lambda target: self.constants.update({target: matrix})
        )

    def _product(self, left: int, right: int) -> int:
        level = max(self.levels[left], self.levels[right])
        return self._register(
            (left, right), level, lambda target: self._products.append((target, left, right))
        )

    def _sum(self, factor: Factor, pair: tuple[int, int]) -> int:
        terms = tuple(
            (self._constant(self._placed(matrix, factor, pair)), function, max(entry, ~entry), rate)
            for matrix, function, entry, rate in _terms(factor)
        )
        level = level_of(factor)
        return self._register(
            (level, terms), level, lambda target: self._terms.extend((target, *t) for t in terms)
        )

    def _placed(self, matrix: np.ndarray, factor: Factor, pair: tuple[int, int]) -> np.ndarray:
        """A transfer matrix on the factor's wires, as a register's matrix on `pair`."""
        matrix = widen(matrix, factor.wires, pair)
        return matrix if self.for_observables else matrix.T


def level_of(factor: Factor) -> int:
    if isinstance(factor, Phase):
        return PER_SAMPLE if factor.entry < 0 else SHARED
    if isinstance(factor, VaryingTransfer):
        return PER_SAMPLE if factor.entries[0] < 0 else SHARED
    return CONSTANT


def _matrix(factor: Factor) -> np.ndarray:
    if isinstance(factor, Fixed):
        return _gate_matrix(factor.matrix.astype(complex).tobytes(), len(factor.matrix))
    assert isinstance(factor, Transfer)
    return factor.matrix


@lru_cache(maxsize=256)
def _gate_matrix(elements: bytes, dim: int) -> np.ndarray:
    return transfer_matrix(np.frombuffer(elements, complex).reshape(1, dim, dim))


def _terms(factor: Factor) -> list[tuple[np.ndarray, int, int, float]]:
    """The transfer matrix, as a sum of matrix × function(frequency × entry)."""
    if isinstance(factor, Phase):
        return [(m, f, factor.entry, k * factor.scale) for m, f, k in _harmonics(factor.signs)]
    assert isinstance(factor, VaryingTransfer)
    dim = 4 ** len(factor.wires)
    units = np.eye(dim * dim).reshape(-1, dim, dim)
    return [(unit, LINEAR, entry, 1.0) for unit, entry in zip(units, factor.entries, strict=True)]


@cache
def _harmonics(signs: tuple[int, ...]) -> list[tuple[np.ndarray, int, int]]:
    """A phase turns element (r, c) of a density matrix by signs[r] − signs[c] times its angle."""
    turns = np.subtract.outer(signs, signs).ravel()
    harmonics = []
    for k in np.unique(np.abs(turns)).tolist():
        is_kth = np.abs(turns) == k
        harmonics.append((from_superoperator(np.diag(is_kth + 0j)), COSINE, k))
        if k:
            harmonics.append((from_superoperator(np.diag(1j * np.sign(turns) * is_kth)), SINE, k))
    return harmonics
