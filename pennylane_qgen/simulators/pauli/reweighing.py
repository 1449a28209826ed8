"""What a plan drops at other angles than those at which it was found.

A replay shows the dropped terms' values, but not their derivatives, and a term behind a weight of 0
has only those. So the terms' `weights` are carried through the recorded turns again.
"""

import numpy as np

from ..compiling import kernel
from .circuit import Part
from .discovery import Found
from .weights import MEAN, SQUARE, moments_of, size_of, turn_pair, turn_single

Array = np.ndarray


def lost_at(part: Part, found: Found, moments: Array) -> float:
    """`found.lost`, for these moments."""
    weights, words = np.zeros((found.n_slots, 3)), slice(1, 1 + len(part.coefficients))
    weights[words, MEAN], weights[words, SQUARE] = part.coefficients, part.coefficients**2
    return _reweigh(*found.turns, found.dropped, moments, weights)


@kernel
def _reweigh(
    steps: Array, pairs: Array, singles: Array, dropped: Array, moments: Array, weights: Array
) -> float:
    lost, pair, single = 0.0, 0, 0
    for step in range(len(steps)):
        angle = moments_of(moments, steps[step, 0])
        for k in range(np.uint64(pair), np.uint64(steps[step, 1])):
            turn_pair(weights, pairs[k, 0], pairs[k, 1], angle)
        for k in range(np.uint64(single), np.uint64(steps[step, 2])):
            lost += turn_single(weights, singles[k], angle)
        pair, single = steps[step, 1], steps[step, 2]
    for i in dropped:
        lost += size_of(weights, i)
    return lost
