"""A program's steps, applied to the lanes of a tile and undone again.

Cotangents follow torch: λ = ∂L/∂Re ψ + i ∂L/∂Im ψ.
"""

from typing import Any

import numpy as np

from ..circuits.program import (
    CONTROLS,
    HALVES,
    KIND,
    MOST_MATRIX_WIRES,
    PHASE,
    SIGNS,
    SOURCE,
    TURN,
    UNITARY,
    VALUES,
    VARIES,
    A,
    B,
)
from ..compiling import helper, inline
from .lanes import add_overlap, conj, count_bits, load, mul_add, store, turned

Array = np.ndarray

# The table of numbers ends in room for one column of the largest matrix.
SPARE_NUMBERS = 2**MOST_MATRIX_WIRES
# NumPy integers, because numba compiles a function again for each Python literal it is passed.
_AS_IS, _ADJOINT = np.intp(0), np.intp(1)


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
    return (outcome >> 1 & 1) * step[A] + (outcome & 1) * step[B]


@inline
def _next(subset: int, mask: int) -> int:
    """The next number whose bits are all in `mask`. After the last one comes 0."""
    return (subset - mask) & mask


@inline
def _corners(step: Array, size: int) -> tuple[int, int, int]:
    """The first index that a step acts on, the bits that vary from there, and the count."""
    own = step[A] if step[KIND] == UNITARY else step[A] | step[B]
    free = size - 1 - own - step[CONTROLS]
    return step[VALUES], free, 1 << count_bits(free)


@inline
def _half(step: Array, matrices: Array, which: int) -> Any:
    """One 2×2 half of a sparse block: the offsets that it reads and writes, and its elements."""
    code = step[HALVES] >> 8 * which
    c0, c1, r0, r1 = code & 3, code >> 2 & 3, code >> 4 & 3, code >> 6 & 3
    m = 16 * step[SOURCE]
    at = m + 4 * r0 + c0, m + 4 * r0 + c1, m + 4 * r1 + c0, m + 4 * r1 + c1
    elements = (
        load(matrices, at[0]),
        load(matrices, at[1]),
        load(matrices, at[2]),
        load(matrices, at[3]),
    )
    read, written = (_offset(step, c0), _offset(step, c1)), (_offset(step, r0), _offset(step, r1))
    return read, written, at, elements


@inline
def _load2(psi: Array, i: int, offsets: Any) -> Any:
    return load(psi, i + offsets[0]), load(psi, i + offsets[1])


@inline
def _store2(psi: Array, i: int, offsets: Any, x: Any) -> None:
    store(psi, i + offsets[0], x[0])
    store(psi, i + offsets[1], x[1])


@inline
def _times2(m: Any, x: Any) -> Any:
    return mul_add(m[1], x[1], m[0] * x[0]), mul_add(m[3], x[1], m[2] * x[0])


@inline
def _adjoint_times2(m: Any, x: Any) -> Any:
    return _times2((conj(m[0]), conj(m[2]), conj(m[1]), conj(m[3])), x)


@inline
def _add_outer2(sums: Array, at: Any, y: Any, x: Any) -> None:
    store(sums, at[0], mul_add(y[0], conj(x[0]), load(sums, at[0])))
    store(sums, at[1], mul_add(y[0], conj(x[1]), load(sums, at[1])))
    store(sums, at[2], mul_add(y[1], conj(x[0]), load(sums, at[2])))
    store(sums, at[3], mul_add(y[1], conj(x[1]), load(sums, at[3])))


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


@inline
def _apply_dense(step: Array, psi: Array, matrices: Array) -> None:
    (first, free, count), j = _corners(step, len(psi)), 0
    a, b, m = step[A], step[B], 16 * step[SOURCE]
    for _ in range(count):
        _store4(psi, first + j, a, b, _times(matrices, m, _load4(psi, first + j, a, b)))
        j = _next(j, free)


@inline
def _rewind_dense(step: Array, psi: Array, lam: Array, matrices: Array, d_matrices: Array) -> None:
    (first, free, count), j = _corners(step, len(psi)), 0
    a, b, m = step[A], step[B], 16 * step[SOURCE]
    varies = step[VARIES]
    for _ in range(count):
        i, j = first + j, _next(j, free)
        x = _adjoint_times(matrices, m, _load4(psi, i, a, b))
        _store4(psi, i, a, b, x)
        y = _load4(lam, i, a, b)
        if varies:
            _add_row(d_matrices, m, y[0], x)
            _add_row(d_matrices, m + 4, y[1], x)
            _add_row(d_matrices, m + 8, y[2], x)
            _add_row(d_matrices, m + 12, y[3], x)
        _store4(lam, i, a, b, _adjoint_times(matrices, m, y))


@inline
def _apply_halves(step: Array, psi: Array, matrices: Array) -> None:
    (first, free, count), j = _corners(step, len(psi)), 0
    from0, to0, _, m0 = _half(step, matrices, 0)
    from1, to1, _, m1 = _half(step, matrices, 1)
    for _corner in range(count):
        i, j = first + j, _next(j, free)
        x0, x1 = _load2(psi, i, from0), _load2(psi, i, from1)
        _store2(psi, i, to0, _times2(m0, x0))
        _store2(psi, i, to1, _times2(m1, x1))


@inline
def _rewind_halves(step: Array, psi: Array, lam: Array, matrices: Array, d_matrices: Array) -> None:
    (first, free, count), varies, j = _corners(step, len(psi)), step[VARIES], 0
    from0, to0, at0, m0 = _half(step, matrices, 0)
    from1, to1, at1, m1 = _half(step, matrices, 1)
    for _ in range(count):
        i, j = first + j, _next(j, free)
        x0 = _adjoint_times2(m0, _load2(psi, i, to0))
        x1 = _adjoint_times2(m1, _load2(psi, i, to1))
        y0, y1 = _load2(lam, i, to0), _load2(lam, i, to1)
        _store2(psi, i, from0, x0)
        _store2(psi, i, from1, x1)
        _store2(lam, i, from0, _adjoint_times2(m0, y0))
        _store2(lam, i, from1, _adjoint_times2(m1, y1))
        if varies:
            _add_outer2(d_matrices, at0, y0, x0)
            _add_outer2(d_matrices, at1, y1, x1)


@inline
def _apply_phase(step: Array, psi: Array, numbers: Array) -> None:
    (first, free, count), j = _corners(step, len(psi)), 0
    for outcome in range(4):
        sign, start = step[SIGNS + outcome], first + _offset(step, outcome)
        z = load(numbers, step[SOURCE]) if sign > 0 else conj(load(numbers, step[SOURCE]))
        for _ in range(count if sign else 0):
            store(psi, start + j, z * load(psi, start + j))
            j = _next(j, free)


@inline
def _rewind_phase(step: Array, psi: Array, lam: Array, numbers: Array, d_numbers: Array) -> None:
    """A phase's cotangent is the imaginary part of its sum."""
    (first, free, count), source, j = _corners(step, len(psi)), step[SOURCE], 0
    for outcome in range(4):
        sign, start = step[SIGNS + outcome], first + _offset(step, outcome)
        z = conj(load(numbers, source)) if sign > 0 else load(numbers, source)
        total = load(d_numbers, source) if sign > 0 else conj(load(d_numbers, source))
        for _ in range(count if sign else 0):
            i, j = start + j, _next(j, free)
            u, v = load(psi, i), load(lam, i)
            total += v * conj(u)
            store(psi, i, z * u)
            store(lam, i, z * v)
        store(d_numbers, source, total if sign > 0 else conj(total))


@inline
def _turn2(z: Any, x: Any) -> Any:
    return turned(z, x[0], x[1]), turned(conj(z), x[1], x[0])


@inline
def _apply_turn(step: Array, psi: Array, numbers: Array) -> None:
    (first, free, count), z, j = _corners(step, len(psi)), load(numbers, step[SOURCE]), 0
    pair = np.intp(0), step[A]
    for _ in range(count):
        for i in first + j, first + j + step[B]:
            _store2(psi, i, pair, _turn2(z, _load2(psi, i, pair)))
        j = _next(j, free)


@inline
def _rewind_turn(step: Array, psi: Array, lam: Array, numbers: Array, d_numbers: Array) -> None:
    (first, free, count), source, j = _corners(step, len(psi)), step[SOURCE], 0
    pair, z, total = (np.intp(0), step[A]), conj(load(numbers, source)), load(d_numbers, source)
    for _ in range(count):
        for i in first + j, first + j + step[B]:
            x, y = _load2(psi, i, pair), _load2(lam, i, pair)
            total = add_overlap(y[1], x[0], conj(add_overlap(y[0], x[1], conj(total))))
            _store2(psi, i, pair, _turn2(z, x))
            _store2(lam, i, pair, _turn2(z, y))
        j = _next(j, free)
    store(d_numbers, source, total)


@inline
def _apply_unitary(step: Array, psi: Array, numbers: Array) -> None:
    (first, free, count), j = _corners(step, len(psi)), 0
    for _ in range(count):
        _multiply(step, psi, first + j, numbers, _AS_IS)
        j = _next(j, free)


@inline
def _rewind_unitary(step: Array, psi: Array, lam: Array, numbers: Array, d_numbers: Array) -> None:
    (first, free, count), mask, dim = _corners(step, len(psi)), step[A], step[B]
    j = row_offset = offset = 0
    for _ in range(count):
        i, j = first + j, _next(j, free)
        _multiply(step, psi, i, numbers, _ADJOINT)
        for row in range(dim):
            y = load(lam, i + row_offset)
            for at in range(step[SOURCE] + row * dim, step[SOURCE] + (row + 1) * dim):
                x = conj(load(psi, i + offset))
                store(d_numbers, at, mul_add(y, x, load(d_numbers, at)))
                offset = _next(offset, mask)
            row_offset = _next(row_offset, mask)
        _multiply(step, lam, i, numbers, _ADJOINT)


@helper
def apply(steps: Array, psi: Array, matrices: Array, numbers: Array) -> None:
    for index in range(len(steps)):
        step = steps[index]
        if step[KIND] == PHASE:
            _apply_phase(step, psi, numbers)
        elif step[KIND] == TURN:
            _apply_turn(step, psi, numbers)
        elif step[KIND] == UNITARY:
            _apply_unitary(step, psi, numbers)
        elif step[HALVES]:
            _apply_halves(step, psi, matrices)
        else:
            _apply_dense(step, psi, matrices)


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
    """Undo `steps` on `psi` and `lam`, and add up the cotangents of what they used."""
    for index in range(len(steps) - 1, -1, -1):
        step = steps[index]
        if step[KIND] == PHASE:
            _rewind_phase(step, psi, lam, numbers, d_numbers)
        elif step[KIND] == TURN:
            _rewind_turn(step, psi, lam, numbers, d_numbers)
        elif step[KIND] == UNITARY:
            _rewind_unitary(step, psi, lam, numbers, d_numbers)
        elif step[HALVES]:
            _rewind_halves(step, psi, lam, matrices, d_matrices)
        else:
            _rewind_dense(step, psi, lam, matrices, d_matrices)
