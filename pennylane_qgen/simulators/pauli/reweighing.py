"""What a plan drops at other angles than those at which it was found.

A replay shows the dropped terms' values, but not their derivatives, and a term behind a weight of 0
has only those. So the weights of `discovery` are carried through the recorded turns again.
"""

import numpy as np

from ..statevector.compiling import kernel
from .circuit import Part
from .discovery import COS, COS2, COS_SIN, SIN, SIN2, SLOPE, Found

Array = np.ndarray


def lost_at(part: Part, found: Found, moments: Array) -> float:
    """`found.lost`, for these moments."""
    weights, words = np.zeros((found.n_slots, 3)), slice(1, 1 + len(part.coefficients))
    weights[words, 0], weights[words, 1] = part.coefficients, part.coefficients**2
    return _reweigh(*found.turns, found.dropped, moments, weights)


@kernel
def _reweigh(
    steps: Array, pairs: Array, singles: Array, dropped: Array, moments: Array, weights: Array
) -> float:
    """A row of `weights` is a term's mean, its mean square, and its derivatives' summed squares."""
    lost, pair, single = 0.0, 0, 0
    for step in range(len(steps)):
        angle = steps[step, 0]
        cos, sin, slope = moments[angle, COS], moments[angle, SIN], moments[angle, SLOPE]
        cos2, cos_sin, sin2 = moments[angle, COS2], moments[angle, COS_SIN], moments[angle, SIN2]
        for k in range(np.uint64(pair), np.uint64(steps[step, 1])):
            i, j = pairs[k, 0], pairs[k, 1]
            a, a2, a_slopes = weights[i, 0], weights[i, 1], weights[i, 2]
            b, b2, b_slopes = weights[j, 0], weights[j, 1], weights[j, 2]
            new_a2 = abs(cos2 * a2 + sin2 * b2 - 2 * cos_sin * a * b)
            new_b2 = abs(cos2 * b2 + sin2 * a2 + 2 * cos_sin * a * b)
            weights[i, 0], weights[j, 0] = cos * a - sin * b, cos * b + sin * a
            weights[i, 1], weights[j, 1] = new_a2, new_b2
            weights[i, 2] = cos2 * a_slopes + sin2 * b_slopes + slope * new_b2
            weights[j, 2] = cos2 * b_slopes + sin2 * a_slopes + slope * new_a2
        for k in range(np.uint64(single), np.uint64(steps[step, 2])):
            i = singles[k]
            square, slopes = weights[i, 1], weights[i, 2]
            lost += sin2 * (square + slopes) + slope * cos2 * square
            weights[i, 0] *= cos
            weights[i, 1], weights[i, 2] = cos2 * square, cos2 * slopes + slope * sin2 * square
        pair, single = steps[step, 1], steps[step, 2]
    for i in dropped:
        lost += weights[i, 1] + weights[i, 2]
    return lost
