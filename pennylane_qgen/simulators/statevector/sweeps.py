"""Cutting a program into sweeps, each of which reads and writes a large state only once."""

from typing import NamedTuple

import numpy as np

from ..circuits.program import CONTROLS, KIND, UNITARY, VALUES, A, B


class Sweep(NamedTuple):
    """Steps on a few of the index bits. They act alike on each slice ``starts[k] + offsets``."""

    steps: np.ndarray
    offsets: np.ndarray
    starts: np.ndarray


def bits_of(steps: np.ndarray) -> np.ndarray:
    """The index bits that each step acts on, or is controlled by."""
    return steps[:, A] | np.where(steps[:, KIND] == UNITARY, 0, steps[:, B]) | steps[:, CONTROLS]


def skipping_zeros(steps: np.ndarray, fresh: int) -> np.ndarray:
    """`steps` for a state whose amplitudes are 0 wherever one of the `fresh` bits is set.

    That holds for each bit until a step touches it, so earlier steps can leave that half alone.
    """
    steps = steps.copy()
    steps[:, CONTROLS] |= fresh & ~np.bitwise_or.accumulate(bits_of(steps))
    return steps


def plan_sweeps(steps: np.ndarray, n_wires: int, n_bits: int, fresh: int = 0) -> list[Sweep]:
    """Each sweep takes every step that fits into `n_bits` bits and need not wait for another."""
    waiting = dict(enumerate(bits_of(steps).tolist()))
    sweeps = []
    while waiting:
        taken: list[int] = []
        active = blocked = 0
        for index, bits in waiting.items():
            if bits & blocked or (taken and (active | bits).bit_count() > n_bits):
                blocked |= bits
            else:
                taken.append(index)
                active |= bits
        for index in taken:
            del waiting[index]
        sweeps.append(_sweep(steps[taken], active, n_wires, n_bits, fresh))
        fresh &= ~active
    return sweeps


def _sweep(steps: np.ndarray, active: int, n_wires: int, n_bits: int, fresh: int) -> Sweep:
    # Filling up from the top leaves the low bits to the lanes, which then read neighbours.
    for bit in reversed(range(n_wires)):
        if active.bit_count() < n_bits:
            active |= 1 << bit
    offsets, steps = _subsets(active), skipping_zeros(steps, fresh & active)
    packed = np.searchsorted(offsets, steps[:, [A, B, CONTROLS, VALUES]])
    packed[:, 1] = np.where(steps[:, KIND] == UNITARY, steps[:, B], packed[:, 1])
    steps[:, [A, B, CONTROLS, VALUES]] = packed
    return Sweep(steps, offsets, _subsets(2**n_wires - 1 - (active | fresh)))


def _subsets(mask: int) -> np.ndarray:
    """The numbers whose bits are all in `mask`, in ascending order."""
    numbers = np.zeros(1, np.intp)
    for bit in range(mask.bit_length()):
        if mask >> bit & 1:
            numbers = np.concatenate([numbers, numbers + (1 << bit)])
    return numbers
