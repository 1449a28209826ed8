"""A program's steps, applied to the lanes of a tile and undone again.

The 4×4 matrix of a fused block is itself a 16-amplitude state, so the code that runs and
differentiates the circuit also builds and differentiates its blocks.

Cotangents follow torch: λ = ∂L/∂Re ψ + i ∂L/∂Im ψ.
"""

from typing import Any

import numpy as np

from ..circuits.lowering import MOST_MATRIX_WIRES
from ..circuits.program import (
    CONTROLS,
    DENSE,
    KIND,
    PHASE,
    SIGNS,
    SOURCE,
    VALUES,
    A,
    B,
    Program,
)
from .compiling import helper, inline, view
from .lanes import cis, conj, load, mul_add, store, width

Array = np.ndarray

# The table of numbers ends in room for one column of the largest matrix.
SPARE_NUMBERS = 2**MOST_MATRIX_WIRES
# NumPy integers, because numba compiles a function again for each Python literal it is passed.
SHARED, PER_SAMPLE = np.intp(0), np.intp(1)
_AS_IS, _ADJOINT = np.intp(0), np.intp(1)


@inline
def _corner(count: int, a: int, b: int) -> int:
    """`count` with zeros inserted at the bits `a` and `b`."""
    count += count & -min(a, b)
    return count + (count & -max(a, b))


@inline
def _load4(psi: Array, i: int, a: int, b: int) -> Any:
    return load(psi, i), load(psi, i + b), load(psi, i + a), load(psi, i + a + b)


@inline
def _store4(psi: Array, i: int, a: int, b: int, x: Any) -> None:
    store(psi, i, x[0])
    store(psi, i + b, x[1])
    store(psi, i + a, x[2])
    store(psi, i + a + b, x[3])


@inline
def _dot(m: Any, x: Any) -> Any:
    return mul_add(m[3], x[3], mul_add(m[2], x[2], mul_add(m[1], x[1], m[0] * x[0])))


@inline
def _row_times(matrices: Array, start: int, x: Any) -> Any:
    return _dot(_load4(matrices, start, 2, 1), x)


@inline
def _times(matrices: Array, m: int, x: Any) -> Any:
    return (
        _row_times(matrices, m, x),
        _row_times(matrices, m + 4, x),
        _row_times(matrices, m + 8, x),
        _row_times(matrices, m + 12, x),
    )


@inline
def _column_times(matrices: Array, start: int, x: Any) -> Any:
    m = _load4(matrices, start, 8, 4)
    return _dot((conj(m[0]), conj(m[1]), conj(m[2]), conj(m[3])), x)


@inline
def _adjoint_times(matrices: Array, m: int, x: Any) -> Any:
    return (
        _column_times(matrices, m, x),
        _column_times(matrices, m + 1, x),
        _column_times(matrices, m + 2, x),
        _column_times(matrices, m + 3, x),
    )


@inline
def _add_row(sums: Array, start: int, factor: Any, x: Any) -> None:
    for column in range(4):
        store(sums, start + column, mul_add(factor, conj(x[column]), load(sums, start + column)))


@inline
def _offset(step: Array, outcome: int) -> int:
    return (outcome >> 1) * step[A] + (outcome & 1) * step[B]


@inline
def _next(subset: int, mask: int) -> int:
    """The next number whose bits are all in `mask`. After the last one comes 0."""
    return (subset - mask) & mask


@helper
def _multiply(step: Array, psi: Array, i: int, numbers: Array, is_adjoint: int) -> None:
    """Apply a `UNITARY` step to the amplitudes that differ from `i` in its bits."""
    mask, dim, spare, offset = step[A], step[B], len(numbers) - SPARE_NUMBERS, 0
    for column in range(dim):
        store(numbers, spare + column, load(psi, i + offset))
        offset = _next(offset, mask)
    for row in range(dim):
        first, stride = (step[SOURCE] + row, dim) if is_adjoint else (step[SOURCE] + row * dim, 1)
        element = load(numbers, first)
        total = (conj(element) if is_adjoint else element) * load(numbers, spare)
        for column in range(1, dim):
            element = load(numbers, first + column * stride)
            total += (conj(element) if is_adjoint else element) * load(numbers, spare + column)
        store(psi, i + offset, total)
        offset = _next(offset, mask)


@helper
def _rewind_unitary(
    step: Array, psi: Array, lam: Array, size: int, numbers: Array, d_numbers: Array
) -> None:
    mask, dim, i, row_offset, offset = step[A], step[B], 0, 0, 0
    for _ in range(size // dim):
        if i & step[CONTROLS] == step[VALUES]:
            _multiply(step, psi, i, numbers, _ADJOINT)
            for row in range(dim):
                y = load(lam, i + row_offset)
                for at in range(step[SOURCE] + row * dim, step[SOURCE] + (row + 1) * dim):
                    x = conj(load(psi, i + offset))
                    store(d_numbers, at, mul_add(y, x, load(d_numbers, at)))
                    offset = _next(offset, mask)
                row_offset = _next(row_offset, mask)
            _multiply(step, lam, i, numbers, _ADJOINT)
        i = _next(i, size - 1 - mask)


@helper
def apply(steps: Array, psi: Array, matrices: Array, numbers: Array) -> None:
    size = len(psi)
    for index in range(len(steps)):
        step = steps[index]
        a, b, source = step[A], step[B], step[SOURCE]
        controls, values = step[CONTROLS], step[VALUES]
        if step[KIND] == DENSE:
            for count in range(size >> 2):
                i = _corner(count, a, b)
                if i & controls == values:
                    _store4(psi, i, a, b, _times(matrices, 16 * source, _load4(psi, i, a, b)))
        elif step[KIND] == PHASE:
            for outcome in range(4):
                sign, first = step[SIGNS + outcome], _offset(step, outcome)
                z = load(numbers, source) if sign > 0 else conj(load(numbers, source))
                for count in range(size >> 2 if sign else 0):
                    i = first + _corner(count, a, b)
                    if i & controls == values:
                        store(psi, i, z * load(psi, i))
        else:
            i = 0
            for _ in range(size // b):
                if i & controls == values:
                    _multiply(step, psi, i, numbers, _AS_IS)
                i = _next(i, size - 1 - a)


@helper
def rewind(
    steps: Array,
    psi: Array,
    lam: Array,
    matrices: Array,
    numbers: Array,
    d_matrices: Array,
    d_numbers: Array,
) -> None:
    """Undo `steps` on `psi` and `lam`, and add up the cotangents of what they used.

    A phase's cotangent is the imaginary part of its sum.
    """
    size = len(psi)
    for index in range(len(steps) - 1, -1, -1):
        step = steps[index]
        a, b, source = step[A], step[B], step[SOURCE]
        controls, values = step[CONTROLS], step[VALUES]
        if step[KIND] == DENSE:
            m, varies = 16 * source, step[SIGNS]
            for count in range(size >> 2):
                i = _corner(count, a, b)
                if i & controls != values:
                    continue
                x = _adjoint_times(matrices, m, _load4(psi, i, a, b))
                _store4(psi, i, a, b, x)
                y = _load4(lam, i, a, b)
                if varies:
                    _add_row(d_matrices, m, y[0], x)
                    _add_row(d_matrices, m + 4, y[1], x)
                    _add_row(d_matrices, m + 8, y[2], x)
                    _add_row(d_matrices, m + 12, y[3], x)
                _store4(lam, i, a, b, _adjoint_times(matrices, m, y))
        elif step[KIND] == PHASE:
            for outcome in range(4):
                sign, first = step[SIGNS + outcome], _offset(step, outcome)
                z = conj(load(numbers, source)) if sign > 0 else load(numbers, source)
                total = load(d_numbers, source) if sign > 0 else conj(load(d_numbers, source))
                for count in range(size >> 2 if sign else 0):
                    i = first + _corner(count, a, b)
                    if i & controls == values:
                        u, v = load(psi, i), load(lam, i)
                        total = total + v * conj(u)
                        store(psi, i, z * u)
                        store(lam, i, z * v)
                store(d_numbers, source, total if sign > 0 else conj(total))
        else:
            _rewind_unitary(step, psi, lam, size, numbers, d_numbers)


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
    flat, w, bounds = numbers.reshape(-1), width(numbers), program.number_bounds
    first, elements, last = (
        bounds[2 * per_sample],
        bounds[2 * per_sample + 1],
        bounds[2 * per_sample + 2],
    )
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
    flat, w, bounds = d_numbers.reshape(-1), width(numbers), program.number_bounds
    first, elements, last = (
        bounds[2 * per_sample],
        bounds[2 * per_sample + 1],
        bounds[2 * per_sample + 2],
    )
    for p in range(first, last):
        for plane in range(1 if p < elements else 2):
            scale, column = program.scales[p, plane], np.uintp(program.columns[p, plane])
            start = (2 * p + (1 if p < elements else plane)) * w
            for lane in range(w):
                row = np.uintp(samples[lane] * per_sample)
                d_table[row, column] += scale * flat[np.uintp(start + lane)]
    clear(d_numbers[first:last])


@inline
def clear(lanes: Array) -> None:
    flat = lanes.reshape(-1)
    for i in range(len(flat)):
        flat[i] = 0
