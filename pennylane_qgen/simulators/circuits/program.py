"""A fused circuit, as the arrays that the kernels read."""

from typing import NamedTuple

import numpy as np

DENSE, PHASE = 0, 1


class Program(NamedTuple):
    """A step is a row (kind, a, b, source, four signs) that acts on the index bits a and b.

    A `DENSE` step applies matrix `source`. A `PHASE` step multiplies each of the four outcomes of
    its bits by phase `source` to the power of the outcome's sign. Phase p is
    exp(i · scales[p] · angles[columns[p]]).

    The matrices of `steps` are blocks. Block k is the product of `block_steps` from
    `block_starts[k]` to `block_starts[k + 1]`, whose own matrices are `constants`.

    Phases and blocks that the whole batch shares come first. The bounds are (0, shared, all).
    """

    steps: np.ndarray
    block_steps: np.ndarray
    block_starts: np.ndarray
    block_bounds: tuple[int, int, int]
    columns: np.ndarray
    scales: np.ndarray
    phase_bounds: tuple[int, int, int]
