"""The order in which a Pauli vector meets the blocks, and where its numbers lie on the way.

A wire that is missing from a vector has only its identity component. So a wire joins with its first
block, and leaves after its last one: that traces it out of a state.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..circuits.factors import Factor
from ..circuits.fusion import Group, group
from .blocks import CONSTANT, Blocks

Wires = tuple[int, ...]

# A step reads its vector as `n_rows` rows. The index bits in `mask` count them, and a row's 16
# numbers lie `stride_a` and `stride_b` apart, or 0 for a wire that joins. It multiplies each row by
# the matrix in `register` and writes them in turn, so its two wires end up as the last digits.
STEP = np.dtype(
    [(name, np.intp) for name in ("register", "varies", "n_rows", "mask", "stride_a", "stride_b")]
)
# The kernels take rows four at a time.
SMALLEST_VECTOR = 4 * 16
# The backward pass keeps every vector on the way if together they have no more numbers than this.
_KEPT_NUMBERS = 2**24
_IDLE_WIRE = -1


class Route(NamedTuple):
    """The steps, and the wires of the vector before each of them and after the last."""

    steps: list[tuple[int, ...]]
    layouts: list[Wires]


class Storage(NamedTuple):
    """Vector k lies at `starts[k]` of a buffer of `size` numbers.

    `schedule` is the way back: ~k takes a cotangent through step k, and k applies it again.
    """

    starts: np.ndarray
    schedule: np.ndarray
    size: int


def plan_route(factors: Sequence[Factor], start: Wires, end: Wires, blocks: Blocks) -> Route:
    """From a vector on the wires `start` to one that still has the wires `end`."""
    route = Route([], [start])
    for block, live in _in_order(group(factors), start, end):
        pair = block.wires
        if len(pair) == 1:
            pair += (next((wire for wire in live if wire != pair[0]), _IDLE_WIRE),)
        strides = strides_of(route.layouts[-1])
        strides.pop(_IDLE_WIRE, None)
        others = tuple(wire for wire in strides if wire in live and wire not in pair)
        register = blocks.add(block.factors, (pair[0], pair[1]))
        varies = blocks.levels[register] != CONSTANT
        mask = sum(3 * strides[wire] for wire in others)
        a, b = (strides.get(wire, 0) for wire in pair)
        route.steps.append((register, varies, 4 ** len(others), mask, a, b))
        route.layouts.append(others + pair)
    return route


def strides_of(layout: Wires) -> dict[int, int]:
    return {wire: 4 ** (len(layout) - 1 - place) for place, wire in enumerate(layout)}


def _in_order(blocks: list[Group], start: Wires, end: Wires) -> Iterator[tuple[Group, set[int]]]:
    """Each block, with the wires that matter before it. The next is the one that adds fewest."""
    place = {block: k for k, block in enumerate(blocks)}
    waiting: dict[int, deque[Group]] = {}
    for block in blocks:
        for wire in block.wires:
            waiting.setdefault(wire, deque()).append(block)
    live = {wire for wire in start if wire in waiting or wire in end}

    def finished_by(block: Group) -> set[int]:
        return {wire for wire in block.wires if len(waiting[wire]) == 1 and wire not in end}

    def growth(block: Group) -> tuple[int, int]:
        return len(set(block.wires) - live) - len(finished_by(block)), place[block]

    for _ in blocks:
        fronts = {queue[0] for queue in waiting.values() if queue}
        block = min((b for b in fronts if all(waiting[w][0] is b for w in b.wires)), key=growth)
        yield block, live
        live = live.union(block.wires) - finished_by(block)
        for wire in block.wires:
            waiting[wire].popleft()


def forward_storage(sizes: Sequence[int]) -> Storage:
    """Two places, which take turns."""
    return Storage(np.arange(len(sizes)) % 2 * max(sizes), np.zeros(0, np.intp), 2 * max(sizes))


def backward_storage(sizes: Sequence[int]) -> Storage:
    """A channel can't be undone stably, so the way back needs the vectors of the way there.

    A long route keeps only checkpoints, and computes the stretch between two of them again.
    """
    room = max(_KEPT_NUMBERS, math.isqrt(sum(sizes) * max(sizes)))
    starts, checkpoints, used, size = [0], [0], 0, 0
    for k in range(1, len(sizes)):
        starts.append(used)
        used += sizes[k]
        if used > room and k < len(sizes) - 1:
            checkpoints.append(k)
            used = 0
        size = max(size, used)
    for k in checkpoints:
        starts[k], size = size, size + sizes[k]
    n_steps = len(sizes) - 1
    schedule: list[int] = []
    for first, last in reversed(list(pairwise([*checkpoints, n_steps]))):
        if last < n_steps:
            schedule += range(first, last - 1)
        schedule += (~k for k in reversed(range(first, last)))
    return Storage(np.array(starts), np.array(schedule, np.intp), size)
