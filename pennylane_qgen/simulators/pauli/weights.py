"""How large a term is over the rows of a batch, and how a step changes that.

A term's weights are the mean of its coefficient over the rows, the mean of its square, and the
summed squares of its derivatives. The last keeps a term whose coefficient is 0 but has a gradient.
"""

import numpy as np

from ..compiling import inline

Array = np.ndarray
# The columns of an angle's moments over the rows. `SLOPE` is the weight of a squared derivative.
COS, SIN, COS2, COS_SIN, SIN2, SLOPE = range(6)
Moments = tuple[float, float, float, float, float, float]
# The columns of a term's weights.
MEAN, SQUARE, SLOPES = range(3)


@inline
def moments_of(moments: Array, angle: int) -> Moments:
    row = moments[angle]
    return row[COS], row[SIN], row[COS2], row[COS_SIN], row[SIN2], row[SLOPE]


@inline
def size_of(weights: Array, slot: int) -> float:
    """A term's squared size, derivatives included."""
    return weights[slot, SQUARE] + weights[slot, SLOPES]


@inline
def turn_pair(weights: Array, i: int, j: int, moments: Moments) -> None:
    cos, sin, cos2, cos_sin, sin2, slope = moments
    a, a2, a_slopes = weights[i, MEAN], weights[i, SQUARE], weights[i, SLOPES]
    b, b2, b_slopes = weights[j, MEAN], weights[j, SQUARE], weights[j, SLOPES]
    new_a2 = abs(cos2 * a2 + sin2 * b2 - 2 * cos_sin * a * b)
    new_b2 = abs(cos2 * b2 + sin2 * a2 + 2 * cos_sin * a * b)
    weights[i, MEAN], weights[j, MEAN] = cos * a - sin * b, cos * b + sin * a
    weights[i, SQUARE], weights[j, SQUARE] = new_a2, new_b2
    weights[i, SLOPES] = cos2 * a_slopes + sin2 * b_slopes + slope * new_b2
    weights[j, SLOPES] = cos2 * b_slopes + sin2 * a_slopes + slope * new_a2


@inline
def turn_single(weights: Array, slot: int, moments: Moments) -> float:
    """Returns the squared size of what the term would have passed to its partner."""
    cos, _, cos2, _, sin2, slope = moments
    square, slopes = weights[slot, SQUARE], weights[slot, SLOPES]
    weights[slot, MEAN] *= cos
    weights[slot, SQUARE] = cos2 * square
    weights[slot, SLOPES] = cos2 * slopes + slope * sin2 * square
    return sin2 * (square + slopes) + slope * cos2 * square
