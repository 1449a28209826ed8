"""Fusing a circuit's factors into two-wire blocks, and writing them as a program.

Here an entry c ≥ 0 is column c of the shared table, and ~c is column c of the batched table.
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby

import numpy as np

from .factors import Controls, Factor, Fixed, Phase, Unitary
from .program import DENSE, N_COLUMNS, PHASE, TURN, UNITARY, Program
from .turns import Turn, with_turns

Step = tuple[int, ...]
# A phase is (entry, scale, entry, 0), and a matrix's element is (entry, 1, entry, ±1).
Number = tuple[int, float, int, float]

# Up to this many wires, a pass over the state costs less than a new matrix for every sample.
_SMALL_STATE = 7
# Up to this many phases cost less one by one than as a 4×4 matrix.
_FEW_PHASES = 2


@dataclass(frozen=True, eq=False)
class Fused:
    """A program, and its constant 4×4 matrices. The first of these is the identity.

    `first_uses` has the first step that reads the shared table, and the first that reads the
    batched one. A backward pass has no need to go further.
    """

    program: Program
    constants: np.ndarray
    first_uses: tuple[int, int]


@dataclass(eq=False)
class Group:
    """Factors that are applied together. Only a block can take more than one."""

    wires: tuple[int, ...]
    controls: Controls = ()
    factors: list[Factor] = field(default_factory=list)
    is_block: bool = True


def fuse(factors: Sequence[Factor], n_wires: int, may_turn: bool = False) -> Fused:
    kinds = {f.entry < 0 for f in factors if isinstance(f, Phase)}
    keep_apart = n_wires <= _SMALL_STATE and len(kinds) == 2
    if keep_apart and may_turn:
        factors = list(with_turns(factors))
    return _Assembler(factors, n_wires).assemble(_pair_up(group(factors, keep_apart)))


def light_cone(factors: Sequence[Factor], measured: Iterable[int]) -> list[Factor]:
    """The factors that a measurement of those wires can notice."""
    reached, kept = set(measured), []
    for factor in reversed(factors):
        # A traced matrix may turn out not to be unitary, and then it changes the norm.
        if isinstance(factor, Unitary) or not reached.isdisjoint(factor.touched):
            reached.update(factor.touched)
            kept.append(factor)
    return kept[::-1]


def group(factors: Sequence[Factor], keep_apart: bool = False) -> list[Group]:
    """Add each factor to the latest block on its wires, or start a block.

    `keep_apart` leaves the phases that differ by sample out of the blocks.
    """
    groups: list[Group] = []
    latest: dict[int, Group] = {}
    for factor in factors:
        touched = factor.touched
        before = [latest[wire] for wire in touched if wire in latest]
        fits = not isinstance(factor, Unitary) and not (keep_apart and _is_per_sample(factor))
        if fits and len(before) == len(touched) and len(set(before)) == 1:
            host = before[0]
            if host.is_block and host.controls == factor.controls:
                host.factors.append(factor)
                continue
        new = Group(factor.wires, factor.controls, is_block=fits)
        for earlier in before:
            if fits and not new.controls and earlier.is_block and len(earlier.wires) == 1:
                new.factors += earlier.factors
                earlier.factors = []
        new.factors.append(factor)
        groups.append(new)
        latest.update(dict.fromkeys(touched, new))
    return [each for each in groups if each.factors]


def _pair_up(groups: list[Group]) -> list[Group]:
    """Let one-wire blocks share a step, two at a time."""
    paired: list[Group] = []
    busy: set[int] = set()
    host = None
    for each in groups:
        if each.is_block and len(each.wires) == 1:
            if host and each.wires[0] not in busy:
                host.wires += each.wires
                host.factors += each.factors
                host = None
                continue
            host, busy = each, set()
        busy.update(each.wires, (wire for wire, _ in each.controls))
        paired.append(each)
    return paired


def _is_per_sample(factor: Factor) -> bool:
    if isinstance(factor, Unitary):
        return bool(factor.entries.flat[0] < 0)
    return isinstance(factor, Phase) and factor.entry < 0


class _Assembler:
    """Numbers the distinct phases, matrices, constants and blocks, and writes the steps."""

    def __init__(self, factors: Sequence[Factor], n_wires: int) -> None:
        self.n_wires = n_wires
        self.constants = {np.eye(4, dtype=complex).tobytes(): 0}
        sections: list[dict[tuple[Number, ...], None]] = [{}, {}, {}, {}]
        for factor in factors:
            if not isinstance(factor, Fixed):
                section = 2 * _is_per_sample(factor) + isinstance(factor, Unitary)
                sections[section][_numbers(factor)] = None
        runs = [run for section in sections for run in section]
        self.sources = dict(zip(runs, accumulate(map(len, runs), initial=0), strict=False))
        self.numbers = np.array([number for run in runs for number in run], float).reshape(-1, 4)
        self.bounds = tuple(accumulate((sum(map(len, each)) for each in sections), initial=0))

    def assemble(self, groups: list[Group]) -> Fused:
        for each in groups:
            is_diagonal = all(isinstance(factor, Phase) for factor in each.factors)
            each.is_block &= not (is_diagonal and len(each.factors) <= _FEW_PHASES)
            if len(each.wires) == 1:
                each.wires += ((each.wires[0] + 1) % self.n_wires,)
        contents = {each: self._block(each) for each in groups if each.is_block}
        shared = [b for g, b in contents.items() if not any(map(_is_per_sample, g.factors))]
        ordered = list(dict.fromkeys([*shared, *contents.values()]))
        blocks: dict[Hashable, int] = {block: index for index, block in enumerate(ordered)}
        steps: list[Step] = []
        uses: dict[bool, int] = {}
        for each in groups:
            varying = [factor for factor in each.factors if not isinstance(factor, Fixed)]
            for factor in varying:
                uses.setdefault(_is_per_sample(factor), len(steps))
            bits = [self._bit(wire) for wire in each.wires]
            if each.is_block:
                halves = _halves(_support(each))
                rows = [(DENSE, *bits, blocks[contents[each]], bool(varying), halves, 0, 0)]
            else:
                rows = [self._step(factor, each.wires, bits) for factor in each.factors]
            controls = sum(self._bit(wire) for wire, _ in each.controls)
            values = sum(self._bit(wire) for wire, value in each.controls if value)
            steps += [(*row, controls, values) for row in rows]
        entries = self.numbers[:, ::2].astype(np.intp)
        program = Program(
            steps=_table(steps),
            block_steps=_table([(*step, 0, 0) for block in ordered for step in block]),
            block_starts=np.cumsum([0, *map(len, ordered)]),
            block_bounds=(0, len(set(shared)), len(ordered)),
            columns=np.maximum(entries, ~entries),
            scales=self.numbers[:, 1::2].copy(),
            number_bounds=self.bounds,
        )
        constants = np.frombuffer(b"".join(self.constants), complex).reshape(-1, 4, 4)
        return Fused(program, constants, (uses.get(False, len(steps)), uses.get(True, len(steps))))

    def _bit(self, wire: int) -> int:
        return 1 << (self.n_wires - 1 - wire)

    def _block(self, block: Group) -> tuple[Step, ...]:
        """A block's steps. They act on the row bits, 8 and 4, of its flattened matrix."""
        steps = []
        for _, run in groupby(block.factors, key=type):
            product = None
            for factor in run:
                if isinstance(factor, Fixed):
                    matrix = widen(factor.matrix, factor.wires, block.wires).astype(complex)
                    product = matrix if product is None else matrix @ product
                else:
                    steps.append(self._step(factor, block.wires, [8, 4]))
            if product is not None:
                source = self.constants.setdefault(product.tobytes(), len(self.constants))
                steps.append((DENSE, 8, 4, source, 0, _halves(product != 0), 0, 0))
        return tuple(steps)

    def _step(self, factor: Factor, pair: tuple[int, ...], bits: list[int]) -> Step:
        source = self.sources[_numbers(factor)]
        if isinstance(factor, Turn):
            return TURN, *(bits if factor.wires[0] == pair[0] else bits[::-1]), source, 0, 0, 0, 0
        if isinstance(factor, Phase):
            return PHASE, *bits, source, *_widen_signs(factor, pair)
        mask = sum(map(self._bit, factor.wires))
        return UNITARY, mask, 2 ** len(factor.wires), source, 0, 0, 0, 0


def _numbers(factor: Factor) -> tuple[Number, ...]:
    if isinstance(factor, Phase):
        return ((factor.entry, factor.scale, factor.entry, 0),)
    assert isinstance(factor, Unitary)
    # The kernels take the wires in ascending order.
    k, order = len(factor.wires), np.argsort(factor.wires)
    entries = factor.entries.reshape((2,) * (2 * k + 1)).transpose(*order, *(k + order), 2 * k)
    sign = -1 if factor.is_conjugated else 1
    return tuple((re, 1, im, sign) for re, im in entries.reshape(-1, 2).tolist())


def _support(block: Group) -> np.ndarray:
    """Which elements of a block's matrix can be other than 0."""
    support = np.eye(4, dtype=bool)
    for factor in block.factors:
        if isinstance(factor, Fixed):
            support = (widen(factor.matrix, factor.wires, block.wires) != 0) @ support
        elif isinstance(factor, Turn):
            support = (widen(np.ones((2, 2)), factor.wires, block.wires) != 0) @ support
    return support


def _halves(support: np.ndarray) -> int:
    """The value of `HALVES` for a unitary matrix with this support."""
    rows_of = [{row for row in range(4) if column[row]} for column in support.T.tolist()]
    for a, b, c, d in (0, 1, 2, 3), (0, 2, 1, 3), (0, 3, 1, 2):
        first, second = rows_of[a] | rows_of[b], rows_of[c] | rows_of[d]
        if len(first) == len(second) == 2:
            return sum(n << 2 * k for k, n in enumerate([a, b, *first, c, d, *second]))
    return 0


def widen(matrix: np.ndarray, wires: tuple[int, ...], pair: tuple[int, ...]) -> np.ndarray:
    """A gate's matrix or a transfer matrix, which acts on `wires`, as one on `pair`."""
    dim = len(matrix) if len(wires) == 1 else math.isqrt(len(matrix))
    if len(wires) == 1:
        matrix = matrix[:, None, :, None] * np.eye(dim)[:, None]
    if wires[0] != pair[0]:
        matrix = matrix.reshape(dim, dim, dim, dim).transpose(1, 0, 3, 2)
    return matrix.reshape(dim**2, dim**2)


def _widen_signs(phase: Phase, pair: tuple[int, ...]) -> list[int]:
    order = [0, 0, 1, 1] if len(phase.wires) == 1 else [0, 1, 2, 3]
    if phase.wires[0] != pair[0]:
        order[1:3] = order[2], order[1]
    return [phase.signs[k] for k in order]


def _table(steps: list[Step]) -> np.ndarray:
    return np.array(steps, np.intp).reshape(-1, N_COLUMNS)
