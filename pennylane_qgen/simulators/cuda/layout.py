"""Where a program's gates lie in the kernels' tables, and where their cotangents are summed."""

from dataclasses import dataclass, field

import numpy as np

from ..circuits.program import CONTROLS, DENSE, KIND, PHASE, SIGNS, SOURCE, VALUES, A, B, Program

# These two are as in sweeps.cuh. A matrix's sums come in whole warps.
WARP, _PER_SAMPLE = 32, 4
# Eight neighbouring amplitudes are at least one whole access to the GPU's memory.
_NEIGHBOURS = 0b111


@dataclass
class Side:
    """The gates that the batch shares, or those that differ by sample.

    A row of its table has the matrices of `blocks`, and then the `numbers`. Its cotangents are a
    row of sums, which the sweeps add up, and a row of slopes for the phases inside blocks.
    """

    blocks: range
    numbers: range
    first_element: int
    n_sums: int = 0
    n_slopes: int = 0
    #: The block, the first sum and the first slope of each step whose block has parameters.
    uses: list[tuple[int, int, int]] = field(default_factory=list)
    #: (number, plane, place): a term of that plane's cotangent is sum p, or slope ~p.
    terms: list[tuple[int, int, int]] = field(default_factory=list)

    @property
    def row_length(self) -> int:
        """It is even, so that every matrix is aligned."""
        return 16 * len(self.blocks) + len(self.numbers) + len(self.numbers) % 2

    def add(self, step: list[int], program: Program) -> tuple[int, int]:
        """Make room for a step's cotangents. Returns its place in the table, and in the sums."""
        source, slot = step[SOURCE], self.n_sums
        if step[KIND] == DENSE:
            inside = program.block_steps[slice(*program.block_starts[source : source + 2])]
            phases = inside[inside[:, KIND] == PHASE, SOURCE].tolist()
            if phases:
                self.uses.append((source, slot, self.n_slopes))
                slopes = enumerate((p for p in phases[::-1] for _ in range(4)), self.n_slopes)
                self.terms += [(phase, 0, ~place) for place, phase in slopes]
                self.n_sums, self.n_slopes = slot + WARP, self.n_slopes + 4 * len(phases)
            return 16 * self.blocks.index(source), slot if phases else -1
        count = 1 if step[KIND] == PHASE else 2 * step[B] ** 2
        self.terms += [(source + k // 2, k % 2, slot + k) for k in range(count)]
        self.n_sums += 1 if step[KIND] == PHASE else max(count, WARP)
        return 16 * len(self.blocks) + self.numbers.index(source), slot


def lay_out(program: Program) -> tuple[np.ndarray, tuple[Side, Side]]:
    """The steps as rows of `Step` in sweeps.cuh, and the shared side and the samples' side."""
    blocks, numbers = program.block_bounds, program.number_bounds
    shared, own = (
        Side(range(*blocks[k : k + 2]), range(*numbers[2 * k : 2 * k + 3 : 2]), numbers[2 * k + 1])
        for k in (0, 1)
    )
    rows = []
    for step, signs in zip(program.steps.tolist(), packed_signs(program.steps), strict=True):
        is_own = step[SOURCE] in (own.blocks if step[KIND] == DENSE else own.numbers)
        places = (own if is_own else shared).add(step, program)
        kind = step[KIND] + _PER_SAMPLE * is_own
        rows.append((kind, step[A], step[B], *places, signs, step[CONTROLS], step[VALUES]))
    return np.array(rows, np.int64).reshape(-1, 8), (shared, own)


def packed_signs(steps: np.ndarray) -> np.ndarray:
    return (steps[:, SIGNS:CONTROLS] + 1) @ 4 ** np.arange(4)


def plan_sweeps(steps: np.ndarray, n_wires: int, n_bits: int) -> list[tuple[np.ndarray, int]]:
    """Runs of `steps` that each act on only `n_bits` index bits, and the mask of those bits.

    The steps' own bits are renumbered to count within the mask. Controls may lie outside it.
    """
    is_pair = steps[:, KIND] % _PER_SAMPLE <= PHASE
    targets, controls = (steps[:, A] | steps[:, B] * is_pair).tolist(), steps[:, -2].tolist()
    waiting = list(range(len(steps)))
    sweeps: list[tuple[np.ndarray, int]] = []
    while waiting or not sweeps:
        taken, later, mask, blocked = [], [], _NEIGHBOURS % 2**n_wires, 0
        for k in waiting:
            touched = targets[k] | controls[k]
            if touched & blocked or (mask | targets[k]).bit_count() > n_bits:
                later.append(k)
                blocked |= touched
            else:
                taken.append(k)
                mask |= targets[k]
        while mask.bit_count() < n_bits:
            mask |= mask + 1
        run, offsets = steps[taken], offsets_of(mask)
        run[:, A] = np.searchsorted(offsets, run[:, A])
        run[:, B] = np.where(is_pair[taken], np.searchsorted(offsets, run[:, B]), run[:, B])
        sweeps.append((run, mask))
        waiting = later
    return sweeps


def offsets_of(mask: int) -> np.ndarray:
    """The index of each amplitude in the first slice, in ascending order."""
    bits = np.array([1 << k for k in range(mask.bit_length()) if mask >> k & 1])
    return (np.arange(2 ** len(bits))[:, None] >> np.arange(len(bits)) & 1) @ bits
