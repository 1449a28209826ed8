"""From a table of parameters to the numbers and blocks that the steps read, and back.

The 4×4 matrix of a fused block is itself a 16-amplitude state, so the code that runs and
differentiates the circuit also builds and differentiates its blocks.
"""

import numpy as np

from ..circuits.program import Program
from ..compiling import helper, inline, view
from .lanes import cis, clear, load, store, width
from .steps import apply, rewind

Array = np.ndarray

# NumPy integers, because numba compiles a function again for each Python literal it is passed.
SHARED, PER_SAMPLE = np.intp(0), np.intp(1)


@inline
def _number_bounds(program: Program, per_sample: int) -> tuple[int, int, int]:
    """Where the phases begin, where the elements of matrices do, and where those end."""
    bounds = program.number_bounds
    return bounds[2 * per_sample], bounds[2 * per_sample + 1], bounds[2 * per_sample + 2]


@view
def _block_steps(program: Program, block: int) -> Array:
    return program.block_steps[program.block_starts[block] : program.block_starts[block + 1]]


@helper
def build(
    program: Program,
    per_sample: int,
    table: Array,
    samples: Array,
    constants: Array,
    matrices: Array,
    numbers: Array,
) -> None:
    """Fill in the numbers and blocks that are shared, or those that differ by sample."""
    flat, w = numbers.reshape(-1), width(numbers)
    first, elements, last = _number_bounds(program, per_sample)
    for p in range(first, last):
        for plane in range(1 if p < elements else 2):
            scale, column = program.scales[p, plane], np.uintp(program.columns[p, plane])
            for lane in range(w):
                row = np.uintp(samples[lane] * per_sample)
                flat[np.uintp((2 * p + plane) * w + lane)] = scale * table[row, column]
    for p in range(first, elements):
        store(numbers, p, cis(load(numbers, p)))
    for block in range(program.block_bounds[per_sample], program.block_bounds[1 + per_sample]):
        matrix = matrices[16 * block : 16 * block + 16]
        for entry in range(16):
            store(matrix, entry, load(constants, entry))  # The identity.
        apply(_block_steps(program, block), matrix, constants, numbers)


@helper
def unbuild(
    program: Program,
    per_sample: int,
    d_table: Array,
    samples: Array,
    constants: Array,
    matrices: Array,
    numbers: Array,
    d_matrices: Array,
    d_numbers: Array,
) -> None:
    """The reverse of `build`: move its cotangents into `d_table`, and clear them."""
    for block in range(program.block_bounds[per_sample], program.block_bounds[1 + per_sample]):
        matrix = matrices[16 * block : 16 * block + 16]
        d_matrix = d_matrices[16 * block : 16 * block + 16]
        steps = _block_steps(program, block)
        rewind(steps, matrix, d_matrix, constants, numbers, d_matrices, d_numbers)
        clear(d_matrix)
    flat, w = d_numbers.reshape(-1), width(numbers)
    first, elements, last = _number_bounds(program, per_sample)
    for p in range(first, last):
        for plane in range(1 if p < elements else 2):
            scale, column = program.scales[p, plane], np.uintp(program.columns[p, plane])
            start = (2 * p + (1 if p < elements else plane)) * w
            for lane in range(w):
                row = np.uintp(samples[lane] * per_sample)
                d_table[row, column] += scale * flat[np.uintp(start + lane)]
    clear(d_numbers[first:last])
