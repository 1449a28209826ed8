"""A run of gates as a function of its parameters, and the cores that compute it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import accumulate, compress
from typing import NamedTuple, Protocol

import numpy as np
from pennylane.typing import TensorLike

from .factors import Factor, Lowered, Phase
from .lowering import Gate

Array = np.ndarray
Flags = tuple[bool, ...]
Tables = Sequence[Array]


class Core(Protocol):
    """A simulation of a batch of B samples, as pure functions of three real tables.

    They are `shared` (1, P), `batched` (B, Q), and `initial` (R, K, 1 or 2 planes). Sample b starts
    from row ``b % R`` of `initial`, which holds the first K numbers of a state. The rest are 0.
    The result has shape (B, *shape), and everything has the core's `dtype`.

    Forward mode and higher derivatives go through `reference`, unless the core has a method
    ``tangents(motion)`` that returns `Tangents`.
    """

    @property
    def dtype(self) -> np.dtype: ...

    @property
    def shape(self) -> tuple[int, ...]: ...

    def n_residuals(self, n_samples: int) -> int:
        """The length of the residuals that `forward` keeps."""

    def forward(
        self, shared: Array, batched: Array, initial: Array, keep: bool
    ) -> tuple[Array, Array]:
        """The result, and the flat residuals that `backward` needs. Only `keep` fills them."""

    def backward(
        self,
        shared: Array,
        batched: Array,
        initial: Array,
        residuals: Array,
        d_out: Array,
        needed: Flags,
    ) -> Sequence[Array]:
        """The cotangents of the three tables. One that isn't `needed` may be anything."""

    def reference(self, shared: TensorLike, batched: TensorLike, initial: TensorLike) -> TensorLike:
        """The result in the tables' own operations, which their framework can transform."""


class Motion(NamedTuple):
    """What some directions move. `widths` are those of the shared and of the batched table."""

    entries: tuple[frozenset[int], ...]
    moves_initial: bool
    widths: tuple[int, int]


class Tangents(Protocol):
    """A core's derivative along each of some directions in turn, which are like its tables."""

    def values(self, tables: Tables, directions: Sequence[Tables]) -> Array: ...

    def gradients(
        self, tables: Tables, directions: Sequence[Tables], d_out: Array, needed: Flags
    ) -> Tables:
        """The cotangents of the tables, from that of `values`."""


class CoreMaker(Hashable, Protocol):
    @property
    def dtype(self) -> np.dtype: ...

    def __call__(self, factors: list[Factor]) -> Core:
        """In `factors`, entry c is column c of `shared`, and entry ~c is column c of `batched`."""


@dataclass(frozen=True, eq=False)
class Routine:
    """Factors whose entries count along the operands, each flattened to one sample's `sizes`.

    Any operand may have a batch axis in front, and there is a core for each choice of those.
    """

    factors: tuple[Factor, ...]
    sizes: tuple[int, ...]
    make_core: CoreMaker
    _cores: dict[Flags, Core] = field(default_factory=dict, init=False)

    def core(self, batched: Flags) -> Core:
        if batched not in self._cores:
            self._cores[batched] = self.make_core(self.factors_for(batched))
        return self._cores[batched]

    def factors_for(self, batched: Flags) -> list[Factor]:
        """The factors, with their entries as a core numbers them."""
        return _renumber(self.factors, [entry for each in self.entries(batched) for entry in each])

    def entries(self, batched: Flags) -> list[range]:
        """Those of each operand, as a core numbers them."""
        return [
            range(~span.start, ~span.stop, -1) if is_batched else range(span.start, span.stop)
            for span, is_batched in zip(self.columns(batched), batched, strict=True)
        ]

    def widths(self, batched: Flags) -> tuple[int, int]:
        """Of the shared table and of the batched one."""
        n_batched = sum(compress(self.sizes, batched))
        return sum(self.sizes) - n_batched, n_batched

    def columns(self, batched: Flags) -> list[slice]:
        """Where each operand lies in its table."""
        ends, spans = [0, 0], []
        for size, is_batched in zip(self.sizes, batched, strict=True):
            spans.append(slice(ends[is_batched], ends[is_batched] + size))
            ends[is_batched] += size
        return spans

    def reading(self, entries: Sequence[int], sizes: Sequence[int]) -> "Routine":
        """The same gates on other operands, among which entry k is at `entries[k]`."""
        return Routine(tuple(_renumber(self.factors, entries)), tuple(sizes), self.make_core)


def routine_of(gates: Sequence[Gate], make_core: CoreMaker) -> Routine:
    """Its operands are the gates' parameters, in order."""
    return _routine(tuple([gate[:2] for gate in gates]), make_core)


def operands_of(
    gates: Sequence[Gate], batch_size: int | None
) -> tuple[list[TensorLike], Flags, int | None]:
    """The gates' parameters, which of them have a batch axis, and the size of the batch.

    `batch_size` is that of the state that the gates meet.
    """
    operands = [parameter for gate in gates for parameter in gate.parameters]
    batched = tuple([flag for gate in gates for flag in gate.batched])
    return operands, batched, common_size(batch_size, *map(len, compress(operands, batched)))


def common_size(*batch_sizes: int | None) -> int | None:
    """The one size of some batches. None stands for no batch."""
    if len(sizes := {size for size in batch_sizes if size is not None}) > 1:
        raise ValueError(f"batch sizes must match, but got {sorted(sizes)}.")
    return next(iter(sizes), None)


@lru_cache(maxsize=256)
def _routine(gates: tuple[tuple[Lowered, tuple[int, ...]], ...], make_core: CoreMaker) -> Routine:
    starts = list(accumulate((sum(lowered.sizes) for lowered, _ in gates), initial=0))
    factors = [
        factor.moved(wires, range(start, starts[-1]))
        for (lowered, wires), start in zip(gates, starts, strict=False)
        for factor in lowered.factors
    ]
    sizes = tuple(size for lowered, _ in gates for size in lowered.sizes)
    return Routine(tuple(map(_on_a_wire, factors)), sizes, make_core)


def _on_a_wire(factor: Factor) -> Factor:
    if isinstance(factor, Phase) and not factor.wires:
        return replace(factor, wires=(0,), signs=factor.signs * 2)
    return factor


def _renumber(factors: Sequence[Factor], entries: Sequence[int]) -> list[Factor]:
    return [factor.renumbered(entries) for factor in factors]
