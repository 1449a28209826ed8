"""Finding the terms that matter, and recording how each step turns them.

A term keeps its slot for good. For each bit of a string there is a bit plane over the slots, so the
terms that anticommute with a step are found 64 at a time. A hash table finds their partners.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ..._checks import check_memory
from ..compiling import inline, kernel
from ..statevector.lanes import count_bits
from .circuit import ANGLE, FIRST, LAST, PATTERNS, Part
from .weights import (
    COS2,
    MEAN,
    SIN2,
    SLOPE,
    SLOPES,
    SQUARE,
    moments_of,
    size_of,
    turn_pair,
    turn_single,
)

Array = np.ndarray

_XS = 0x5555555555555555
_DONE, _NO_SLOTS, _NO_TURNS, _TOO_MANY_ALIVE = range(4)
# A plan may turn its terms this many times over, which bounds its memory as well.
TURNS_A_TERM = 24


class Cutoffs(NamedTuple):
    """All three are squares.

    A term gains a partner if it would pass it `joining`, were the step's sine at least `sine`. That
    least sine lets many small rotations add up. A term that shrinks below `leaving` is dropped.
    """

    joining: float
    sine: float
    leaving: float


class Turns(NamedTuple):
    """A step is a row (angle, end of its pairs, end of its singles).

    A pair of slots (i, j) turns from i towards j. A single is only multiplied by the cosine, since
    what it would pass to its partner is dropped.
    """

    steps: Array
    pairs: Array
    singles: Array


class Found(NamedTuple):
    """Slot 0 stays 0, and the words come next. `strings` are those of the slots in `alive`."""

    turns: Turns
    n_slots: int
    alive: Array
    dropped: Array
    strings: Array
    #: The most terms that were alive at a time.
    peak: int
    #: The summed squares of all that was dropped, derivatives included.
    lost: float

    @property
    def size(self) -> int:
        """What counts against `max_terms`."""
        return max(self.n_slots, (len(self.turns.pairs) + len(self.turns.singles)) // TURNS_A_TERM)


def discover(
    part: Part, moments: Array, cutoffs: Cutoffs, guess: int, most: int, most_alive: int
) -> Found | None:
    """None if it would be larger than `most`, or hold more than `most_alive` terms at a time."""
    n_bits = 2 * len(part.wires)
    width, least = -(-n_bits // 64), len(part.coefficients) + 2
    n_slots = n_turns = max(least, min(guess, most))
    while most >= least:
        check_memory(
            f"{n_slots:,} Pauli terms on {len(part.wires)} qubits",
            n_slots * (48 + 16 * width) + 12 * TURNS_A_TERM * n_turns,
            "Lower max_terms, or raise the tolerance.",
        )
        n_blocks = -(-n_slots // 64)
        strings, weights = np.empty((n_slots, width), np.int64), np.empty((n_slots, 3))
        planes, masks = np.empty((n_blocks, n_bits), np.int64), np.zeros((2, n_blocks), np.int64)
        hashes, table = np.empty(n_slots, np.int64), np.zeros(2 << n_slots.bit_length(), np.int32)
        steps = np.empty((len(part.steps), 3), np.int64)
        pairs = np.empty((TURNS_A_TERM * n_turns, 2), np.uint32)
        singles = np.empty(TURNS_A_TERM * n_turns, np.uint32)
        status, count, n_steps, peak, lost = _discover(
            *(part.coefficients, part.steps, part.starts, part.bits, moments, *cutoffs, most_alive),
            *(strings, weights, planes, masks, hashes, table, steps, pairs, singles),
        )
        if status == _DONE:
            n_pairs, n_singles = steps[n_steps - 1, 1:] if n_steps else (0, 0)
            turns = Turns(steps[:n_steps], pairs[:n_pairs].copy(), singles[:n_singles].copy())
            is_alive = np.unpackbits(masks[0].view(np.uint8), count=count, bitorder="little")
            alive, dropped = np.flatnonzero(is_alive), np.flatnonzero(is_alive == 0)
            return Found(turns, count, alive, dropped, strings.take(alive, 0), peak, lost)
        if status == _TOO_MANY_ALIVE or (n_slots if status == _NO_SLOTS else n_turns) >= most:
            break
        n_slots = min(most, n_slots * (4 if status == _NO_SLOTS else 2))
        n_turns = min(most, n_turns * 4)
    return None


@inline
def _bit_key(bit: int) -> Any:
    """SplitMix64. A string's hash is the XOR of its bits' keys."""
    key = np.uint64(bit + 1) * np.uint64(0x9E3779B97F4A7C15)
    key = (key ^ key >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ key >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64(key ^ key >> np.uint64(31))


@inline
def _anticommuting(planes: Array, block: int, starts: Array, bits: Array, string: int) -> int:
    mask = 0
    for k in range(starts[string], starts[string + 1]):
        mask ^= planes[block, bits[k] ^ 1]
    return mask


@inline
def _spell(strings: Array, slot: int, starts: Array, bits: Array, string: int) -> int:
    """Write one of the part's strings into `slot`, and return its hash."""
    for word in range(strings.shape[1]):
        strings[slot, word] = 0
    key = 0
    for k in range(starts[string], starts[string + 1]):
        strings[slot, bits[k] >> 6] |= 1 << (bits[k] & 63)
        key ^= _bit_key(bits[k])
    return key


@inline
def _enter(strings: Array, planes: Array, masks: Array, slot: int) -> None:
    block, own = slot >> 6, 1 << (slot & 63)
    if own == 1:
        for bit in range(planes.shape[1]):
            planes[block, bit] = 0
    masks[0, block] |= own
    for word in range(strings.shape[1]):
        rest = strings[slot, word]
        while rest:
            planes[block, 64 * word + trailing_zeros(rest)] |= own
            rest &= rest - 1


@kernel
def _discover(
    coefficients: Array,
    steps: Array,
    starts: Array,
    bits: Array,
    moments: Array,
    joining: float,
    least_sine: float,
    leaving: float,
    most_alive: int,
    strings: Array,
    weights: Array,
    planes: Array,
    masks: Array,
    hashes: Array,
    table: Array,
    recorded: Array,
    pairs: Array,
    singles: Array,
) -> tuple[int, int, int, int, float]:
    """`masks` has the terms that are alive, and those that the step has yet to turn.

    Slot 0 of `strings` holds the step's own string.
    """
    wrap, width = len(table) - 1, strings.shape[1]
    count, n_alive, n_steps, n_pairs, n_singles, lost = 1, 0, 0, 0, 0, 0.0
    for bit in range(planes.shape[1]):
        planes[0, bit] = 0
    for word in range(len(coefficients)):
        hashes[count] = _spell(strings, count, starts, bits, word)
        place = hashes[count] & wrap
        while table[place]:
            place = (place + 1) & wrap
        table[place] = count
        square = coefficients[word] * coefficients[word]
        weights[count, MEAN], weights[count, SQUARE] = coefficients[word], square
        weights[count, SLOPES] = 0.0
        _enter(strings, planes, masks, count)
        if square < leaving:
            masks[0, count >> 6] ^= 1 << (count & 63)
            lost += square
        else:
            n_alive += 1
        count += 1
    peak = n_alive

    for step in range(len(steps)):
        angle, first, patterns = steps[step, ANGLE], steps[step, FIRST], steps[step, PATTERNS]
        n_blocks, n_selected = (count + 63) >> 6, 0
        for block in range(n_blocks):
            selected = 0
            if not patterns:
                selected = _anticommuting(planes, block, starts, bits, first)
            rest = patterns
            while rest:
                pattern, matches = trailing_zeros(rest), -1
                for k in range(steps[step, LAST] - first):
                    mask = _anticommuting(planes, block, starts, bits, first + k)
                    matches &= mask if pattern >> k & 1 else ~mask
                selected |= matches
                rest &= rest - 1
            masks[1, block] = selected & masks[0, block]
            n_selected += count_bits(masks[1, block])
        if not n_selected:
            continue
        if n_pairs + n_singles + n_selected > len(singles):
            return _NO_TURNS, 0, 0, 0, 0.0
        turning = moments_of(moments, angle)
        cos2, sin2, slope = turning[COS2], turning[SIN2], turning[SLOPE]
        passed, key = max(sin2, least_sine), _spell(strings, 0, starts, bits, first)

        for block in range(0 if patterns else n_blocks):
            rest = masks[1, block]
            while rest:
                own = rest & -rest
                i = 64 * block + trailing_zeros(rest)
                rest ^= own
                square = weights[i, SQUARE]
                if passed * size_of(weights, i) + slope * cos2 * square < joining:
                    continue
                wanted = hashes[i] ^ key
                place = wanted & wrap
                j: Any = np.int64(table[place])
                while j:
                    if hashes[j] == wanted:
                        differs = 0
                        for word in range(width):
                            differs |= strings[j, word] ^ strings[i, word] ^ strings[0, word]
                        if not differs:
                            break
                    place = (place + 1) & wrap
                    j = np.int64(table[place])
                if masks[0, j >> 6] >> (j & 63) & 1:
                    masks[1, j >> 6] ^= 1 << (j & 63)
                else:
                    if count == len(hashes):
                        return _NO_SLOTS, 0, 0, 0, 0.0
                    j, count, n_alive = count, count + 1, n_alive + 1
                    table[place], hashes[j] = j, wanted
                    for word in range(width):
                        strings[j, word] = strings[i, word] ^ strings[0, word]
                    weights[j, MEAN] = weights[j, SQUARE] = weights[j, SLOPES] = 0.0
                    _enter(strings, planes, masks, j)
                masks[1, block] ^= own
                rest &= masks[1, block]

                # The step G turns P towards iGP, which is i to this power times the partner.
                power = 1
                for word in range(width):
                    g, p = strings[0, word], strings[i, word]
                    power += count_bits(g >> 1 & g & _XS) + count_bits(p >> 1 & p & _XS)
                    power += 2 * count_bits(g >> 1 & p & _XS)
                    power -= count_bits((g ^ p) >> 1 & (g ^ p) & _XS)
                if power & 2:
                    i, j = j, i
                pairs[n_pairs, 0], pairs[n_pairs, 1] = i, j
                n_pairs += 1

                sizes = (i, size_of(weights, i)), (j, size_of(weights, j))
                turn_pair(weights, i, j, turning)
                for slot, before in sizes:
                    after = size_of(weights, slot)
                    if after < leaving and after <= 0.9 * before:
                        masks[0, slot >> 6] ^= 1 << (slot & 63)
                        n_alive, lost = n_alive - 1, lost + after

        for block in range(n_blocks):
            rest = masks[1, block]
            while rest:
                i = 64 * block + trailing_zeros(rest)
                singles[n_singles] = i
                n_singles += 1
                lost += turn_single(weights, i, turning)
                after = size_of(weights, i)
                if after < leaving and cos2 <= 0.9:
                    masks[0, block] ^= rest & -rest
                    n_alive, lost = n_alive - 1, lost + after
                rest &= rest - 1
        recorded[n_steps, 0], recorded[n_steps, 1], recorded[n_steps, 2] = angle, n_pairs, n_singles
        n_steps, peak = n_steps + 1, max(peak, n_alive)
        if peak > most_alive:
            break
    return _TOO_MANY_ALIVE if peak > most_alive else _DONE, count, n_steps, peak, lost
