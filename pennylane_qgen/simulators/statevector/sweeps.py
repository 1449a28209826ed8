"""Cutting a program into sweeps, each of which reads and writes a large state only once."""

from typing import NamedTuple

import numpy as np

from ..circuits.program import CONTROLS, KIND, UNITARY, VALUES, A, B


class Sweep(NamedTuple):
    """Steps on a few of the index bits. They act alike on each slice ``starts[k] + offsets``."""

    steps: np.ndarray
    offsets: np.ndarray
    starts: np.ndarray


def plan_sweeps(steps: np.ndarray, n_wires: int, n_bits: int) -> list[Sweep]:
    """Each sweep takes every step that fits into `n_bits` bits and need not wait for another."""
    pairs = np.where(steps[:, KIND] == UNITARY, 0, steps[:, B])
    waiting = dict(enumerate((steps[:, A] | pairs | steps[:, CONTROLS]).tolist()))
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
        sweeps.append(_sweep(steps[taken], active, n_wires, n_bits))
    return sweeps


def _sweep(steps: np.ndarray, active: int, n_wires: int, n_bits: int) -> Sweep:
    # Filling up from the top leaves the low bits to the lanes, which then read neighbours.
    for bit in reversed(range(n_wires)):
        if active.bit_count() < n_bits:
            active |= 1 << bit
    offsets = _subsets(active)
    packed = np.searchsorted(offsets, steps[:, [A, B, CONTROLS, VALUES]])
    packed[:, 1] = np.where(steps[:, KIND] == UNITARY, steps[:, B], packed[:, 1])
    steps[:, [A, B, CONTROLS, VALUES]] = packed
    return Sweep(steps, offsets, _subsets(2**n_wires - 1 - active))


def _subsets(mask: int) -> np.ndarray:
    """The numbers whose bits are all in `mask`, in ascending order."""
    numbers = np.zeros(1, np.intp)
    for bit in range(mask.bit_length()):
        if mask >> bit & 1:
            numbers = np.concatenate([numbers, numbers + (1 << bit)])
    return numbers
