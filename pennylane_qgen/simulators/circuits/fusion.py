"""Fusing lowered operations into two-wire blocks."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from .lowering import Factor, Fixed, Lowered, Phase
from .program import DENSE, PHASE, Program

# Up to this many wires, a pass over the state costs less than a new matrix for every sample.
_SMALL_STATE = 7


class Placed(NamedTuple):
    """An operation in a circuit, and which of its parameters have a batch axis."""

    lowered: Lowered
    wires: tuple[int, ...]
    batched: tuple[bool, ...]


@dataclass(frozen=True, eq=False)
class Fused:
    """A program, and its constant 4×4 matrices. The first of these is the identity."""

    program: Program
    constants: np.ndarray


@dataclass(eq=False)
class _Group:
    wires: tuple[int, ...]
    factors: list[Factor] = field(default_factory=list)
    is_block: bool = True


@lru_cache(maxsize=256)
def fuse(operations: tuple[Placed, ...], n_wires: int) -> Fused:
    """The program for angles that are laid out as two tables, shared and batched, in this order."""
    factors = list(_place(operations))
    kinds = {f.entry < 0 for f in factors if isinstance(f, Phase)}
    groups = _group(factors, keep_apart=n_wires <= _SMALL_STATE and len(kinds) == 2)
    return _Assembler(factors, n_wires).assemble(_pair_up(groups))


def _place(operations: Sequence[Placed]) -> Iterator[Factor]:
    """Factors on the circuit's wires. Column c of the batched table becomes entry −1 − c."""
    n_shared = n_batched = 0
    for lowered, wires, batched in operations:
        entries: list[int] = []
        for size, is_batched in zip(lowered.sizes, batched, strict=True):
            if is_batched:
                entries += [~column for column in range(n_batched, n_batched + size)]
                n_batched += size
            else:
                entries += range(n_shared, n_shared + size)
                n_shared += size
        for factor in lowered.factors:
            on = tuple(wires[position] for position in factor.wires)
            if isinstance(factor, Fixed):
                yield Fixed(on, factor.matrix)
            else:
                yield replace(factor, wires=on, entry=entries[factor.entry])


def _group(factors: list[Factor], keep_apart: bool) -> list[_Group]:
    """Add each factor to the latest block on its wires, or start a block."""
    groups: list[_Group] = []
    latest: dict[int, _Group] = {}
    for factor in factors:
        before = [latest[wire] for wire in factor.wires if wire in latest]
        is_apart = keep_apart and isinstance(factor, Phase) and factor.entry < 0
        joins = len(before) == len(factor.wires) and before[0] is before[-1] and before[0].is_block
        if joins and not is_apart:
            before[0].factors.append(factor)
            continue
        group = _Group(factor.wires, is_block=not is_apart)
        for earlier in before:
            if group.is_block and earlier.is_block and len(earlier.wires) == 1:
                group.factors += earlier.factors
                earlier.factors = []
        group.factors.append(factor)
        groups.append(group)
        latest.update(dict.fromkeys(factor.wires, group))
    return [group for group in groups if group.factors]


def _pair_up(groups: list[_Group]) -> list[_Group]:
    """Let one-wire blocks share a step, two at a time."""
    paired: list[_Group] = []
    busy: set[int] = set()
    host = None
    for group in groups:
        if group.is_block and len(group.wires) == 1:
            if host and group.wires[0] not in busy:
                host.wires += group.wires
                host.factors += group.factors
                host = None
                continue
            host, busy = group, set()
        busy.update(group.wires)
        paired.append(group)
    return paired


class _Assembler:
    """Numbers the distinct phases, constants and blocks, and writes the steps."""

    def __init__(self, factors: list[Factor], n_wires: int) -> None:
        self.n_wires = n_wires
        used = dict.fromkeys((f.entry, f.scale) for f in factors if isinstance(f, Phase))
        ordered = sorted(used, key=lambda phase: phase[0] < 0)
        self.phases = {phase: index for index, phase in enumerate(ordered)}
        self.n_shared_phases = sum(entry >= 0 for entry, _ in ordered)
        self.constants = {np.eye(4, dtype=complex).tobytes(): 0}

    def assemble(self, groups: list[_Group]) -> Fused:
        for group in groups:
            if len(group.wires) == 1:
                group.wires += ((group.wires[0] + 1) % self.n_wires,)
        contents = [self._block(group) if group.is_block else None for group in groups]
        distinct = dict.fromkeys(block for block in contents if block is not None)
        ordered = sorted(distinct, key=self._is_per_sample)
        blocks: dict[Hashable, int] = {block: index for index, block in enumerate(ordered)}
        steps = []
        for group, block in zip(groups, contents, strict=True):
            bits = [1 << (self.n_wires - 1 - wire) for wire in group.wires]
            if isinstance(phase := group.factors[0], Phase) and block is None:
                steps.append(self._phase_step(phase, group.wires, bits))
            else:
                steps.append((DENSE, *bits, blocks[block], 0, 0, 0, 0))
        program = Program(
            steps=_table(steps),
            block_steps=_table([step for block in ordered for step in block]),
            block_starts=np.cumsum([0, *map(len, ordered)]),
            block_bounds=(0, sum(not self._is_per_sample(b) for b in ordered), len(ordered)),
            columns=np.array([max(entry, ~entry) for entry, _ in self.phases], np.intp),
            scales=np.array([scale for _, scale in self.phases], float),
            phase_bounds=(0, self.n_shared_phases, len(self.phases)),
        )
        return Fused(program, np.frombuffer(b"".join(self.constants), complex).reshape(-1, 4, 4))

    def _block(self, group: _Group) -> tuple[tuple[int, ...], ...]:
        """A block's steps. They act on the row bits, 8 and 4, of its flattened matrix."""
        steps = []
        for _, run in groupby(group.factors, key=type):
            product = None
            for factor in run:
                if isinstance(factor, Phase):
                    steps.append(self._phase_step(factor, group.wires, [8, 4]))
                else:
                    matrix = _widen(factor.matrix, factor.wires, group.wires).astype(complex)
                    product = matrix if product is None else matrix @ product
            if product is not None:
                source = self.constants.setdefault(product.tobytes(), len(self.constants))
                steps.append((DENSE, 8, 4, source, 0, 0, 0, 0))
        return tuple(steps)

    def _phase_step(self, phase: Phase, wires: tuple[int, ...], bits: list[int]) -> tuple[int, ...]:
        signs = _widen(np.diag(phase.signs), phase.wires, wires).diagonal().astype(int)
        return PHASE, *bits, self.phases[phase.entry, phase.scale], *signs.tolist()

    def _is_per_sample(self, block: tuple[tuple[int, ...], ...]) -> bool:
        return any(step[0] == PHASE and step[3] >= self.n_shared_phases for step in block)


def _widen(matrix: np.ndarray, wires: tuple[int, ...], pair: tuple[int, ...]) -> np.ndarray:
    """`matrix`, which acts on `wires`, as a 4×4 matrix on `pair`."""
    if len(wires) == 1:
        matrix = matrix[:, None, :, None] * np.eye(2)[:, None]
    if wires[0] != pair[0]:
        matrix = matrix.reshape(2, 2, 2, 2).transpose(1, 0, 3, 2)
    return matrix.reshape(4, 4)


def _table(steps: list[tuple[int, ...]]) -> np.ndarray:
    return np.array(steps, np.intp).reshape(-1, 8)
