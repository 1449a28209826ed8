"""Running recorded turns at any angles, and undoing them for the gradient.

Arrays hold numbers or lanes (see `lanes`), for `n_blocks` blocks one after the other.
"""

import numpy as np

from ..compiling import kernel
from .lanes import as_item, at, put

Array = np.ndarray


@kernel
def turn(
    steps: Array,
    pairs: Array,
    singles: Array,
    n_blocks: int,
    cos: Array,
    sin: Array,
    values: Array,
    saved: Array,
    squares: Array,
) -> None:
    """`saved` gets the singles' values unless it has one item. `squares` gets their sum a step."""
    stride = 1 if len(saved) > 1 else 0
    for block in range(n_blocks):
        angles, slots = block * (len(cos) // n_blocks), block * (len(values) // n_blocks)
        kept, pair, single = block * len(singles), 0, 0
        for step in range(len(steps)):
            c, s = at(cos, angles + steps[step, 0]), at(sin, angles + steps[step, 0])
            for k in range(np.uint64(pair), np.uint64(steps[step, 1])):
                i, j = slots + pairs[k, 0], slots + pairs[k, 1]
                a, b = at(values, i), at(values, j)
                put(values, i, c * a - s * b)
                put(values, j, c * b + s * a)
            total = as_item(values, 0.0)
            for k in range(np.uint64(single), np.uint64(steps[step, 2])):
                a = at(values, slots + singles[k])
                put(saved, stride * (kept + np.int64(k)), a)
                put(values, slots + singles[k], c * a)
                total = total + a * a
            put(squares, step, total)
            pair, single = steps[step, 1], steps[step, 2]


@kernel
def turn_back(
    steps: Array,
    pairs: Array,
    singles: Array,
    n_blocks: int,
    cos: Array,
    sin: Array,
    values: Array,
    saved: Array,
    d_values: Array,
    d_angles: Array,
) -> None:
    """Takes `values` and `d_values` back to the start, and adds to `d_angles`."""
    for block in range(n_blocks):
        angles, slots = block * (len(cos) // n_blocks), block * (len(values) // n_blocks)
        kept = block * len(singles)
        for step in range(len(steps) - 1, -1, -1):
            angle = angles + steps[step, 0]
            c, s = at(cos, angle), at(sin, angle)
            pair, single = (steps[step - 1, 1], steps[step - 1, 2]) if step else (0, 0)
            turned = shrunk = as_item(values, 0.0)
            for k in range(np.uint64(pair), np.uint64(steps[step, 1])):
                i, j = slots + pairs[k, 0], slots + pairs[k, 1]
                a, b, d_a, d_b = at(values, i), at(values, j), at(d_values, i), at(d_values, j)
                turned = turned + (d_b * a - d_a * b)
                put(values, i, c * a + s * b)
                put(values, j, c * b - s * a)
                put(d_values, i, c * d_a + s * d_b)
                put(d_values, j, c * d_b - s * d_a)
            for k in range(np.uint64(single), np.uint64(steps[step, 2])):
                i = slots + singles[k]
                a, d_a = at(saved, kept + np.int64(k)), at(d_values, i)
                shrunk = shrunk + a * d_a
                put(values, i, a)
                put(d_values, i, c * d_a)
            put(d_angles, angle, at(d_angles, angle) + turned - s * shrunk)
