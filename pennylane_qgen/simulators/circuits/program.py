"""A fused circuit, as the arrays that the kernels read."""

from typing import NamedTuple

import numpy as np

# The kinds of step.
DENSE, PHASE, UNITARY, TURN = range(4)
# The columns of a step.
KIND, A, B, SOURCE, SIGNS, CONTROLS, VALUES, N_COLUMNS = 0, 1, 2, 3, 4, 8, 9, 10
# A dense step has these in place of signs.
VARIES, HALVES = 4, 5
# Of a `UNITARY` step. On more wires, a matrix product in BLAS beats the kernels.
MOST_MATRIX_WIRES = 5


class Program(NamedTuple):
    """A step is a row (kind, a, b, source, four signs, controls, values).

    It acts on those amplitudes whose index i has ``i & controls == values``. Wire 0 is the most
    significant bit of the index.

    - `DENSE` applies the 4×4 matrix `source` to the index bits a and b. `VARIES` is 0 if it depends
      on no parameter. `HALVES` is 0 unless its only elements are two 2×2 matrices, as with a CNOT
      and a rotation. It then has a byte for each: two columns and two rows, in two bits each.
    - `PHASE` multiplies each of the four outcomes of the bits a and b by number `source`, to the
      power of the outcome's sign.
    - `UNITARY` applies a b×b matrix to the bits that are set in a. Its elements are the numbers
      from `source` on, row by row.
    - `TURN` is a real rotation of bit a, whose cosine and sine are the phase `source`. Only the CPU
      kernels have it.

    The matrices of `steps` are blocks. Block k is the product of `block_steps` from
    `block_starts[k]` to `block_starts[k + 1]`, whose own matrices are the constants.

    Numbers come from a table of parameters. With re, im = scales[p] · table[columns[p]], number p
    is exp(i · re) if it is a phase, and re + i · im if it is an element of a matrix.

    What the whole batch shares comes first, and reads the shared table. So `block_bounds` is
    (0, shared, all), and `number_bounds` has the five edges of: shared phases, shared elements,
    each sample's phases, each sample's elements.
    """

    steps: np.ndarray
    block_steps: np.ndarray
    block_starts: np.ndarray
    block_bounds: tuple[int, ...]
    columns: np.ndarray
    scales: np.ndarray
    number_bounds: tuple[int, ...]
