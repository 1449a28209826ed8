"""The CPU kernels: one Pauli vector after another through a route's steps, and back.

All their arithmetic is one product, of the rows of a vector with a 16×16 matrix. A matrix is itself
a vector of 16 rows, so the same code multiplies the blocks together. Buffers are flat.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..compiling import helper, inline, kernel, view
from ..statevector.lanes import clear
from .blocks import COSINE, SINE, Assembly
from .rows import load, mul_add, spread, store, zeros
from .steps import Storage

Array = np.ndarray
# How to read a vector: (n_rows, mask, stride_a, stride_b), as in a step.
Reading = tuple[int, int, int, int]

_AS_MATRIX = tuple(np.array([16, 0xF0, 4, 1], np.intp))
# Room for a transposed matrix, and for four rows.
SCRATCH = 256 + 64


class Program(NamedTuple):
    """`sizes` are those of the vectors on the way. `picks` are the result's places in the last."""

    shared: Assembly
    per_sample: Assembly
    steps: Array
    sizes: Array
    picks: Array


@view
def _register(matrices: Array, k: int) -> Array:
    return matrices[256 * k : 256 * k + 256]


@inline
def _reading(step: Any) -> Reading:
    return step.n_rows, step.mask, step.stride_a, step.stride_b


@inline
def _four_rows(start: int, mask: int) -> Any:
    """Where the next four rows begin, and the one after them. A single row repeats itself."""
    second = (start - mask) & mask
    third = (second - mask) & mask
    fourth = (third - mask) & mask
    return (start, second, third, fourth), (fourth - mask) & mask


@inline
def _add_outer(sums: Any, x: Array, starts: Any, offset: int, row: Any) -> Any:
    return (
        mul_add(spread(x, starts[0] + offset), row, sums[0]),
        mul_add(spread(x, starts[1] + offset), row, sums[1]),
        mul_add(spread(x, starts[2] + offset), row, sums[2]),
        mul_add(spread(x, starts[3] + offset), row, sums[3]),
    )


@inline
def _store_four(out: Array, start: int, rows: Any) -> None:
    store(out, start, rows[0])
    store(out, start + 16, rows[1])
    store(out, start + 32, rows[2])
    store(out, start + 48, rows[3])


@helper
def _multiply(reading: Reading, x: Array, matrix: Array, out: Array) -> None:
    n_rows, mask, stride_a, stride_b = reading
    start = 0
    for row in range(0, n_rows, 4):
        starts, start = _four_rows(start, mask)
        sums = zeros(x), zeros(x), zeros(x), zeros(x)
        for p in range(4 if stride_a else 1):
            for q in range(4 if stride_b else 1):
                offset = p * stride_a + q * stride_b
                sums = _add_outer(sums, x, starts, offset, load(matrix, 64 * p + 16 * q))
        _store_four(out, 16 * row, sums)


@helper
def _add_to_matrix(reading: Reading, x: Array, d_out: Array, d_matrix: Array) -> None:
    """Add the cotangent of the matrix in `_multiply`."""
    n_rows, mask, stride_a, stride_b = reading
    start = 0
    for row in range(0, n_rows, 4):
        starts, start = _four_rows(start, mask)
        at = 16 * row
        d = load(d_out, at), load(d_out, at + 16), load(d_out, at + 32), load(d_out, at + 48)
        for p in range(4 if stride_a else 1):
            for q in range(4 if stride_b else 1):
                offset, total = p * stride_a + q * stride_b, load(d_matrix, 64 * p + 16 * q)
                for k in range(4):
                    total = mul_add(spread(x, starts[k] + offset), d[k], total)
                store(d_matrix, 64 * p + 16 * q, total)


@helper
def _add_to_vector(
    reading: Reading, matrix: Array, d_out: Array, d_x: Array, scratch: Array
) -> None:
    """Add the cotangent of the vector in `_multiply`."""
    n_rows, mask, stride_a, stride_b = reading
    for i in range(16):
        for j in range(16):
            scratch[16 * i + j] = matrix[16 * j + i]
    start = 0
    for row in range(0, n_rows, 4):
        starts, start = _four_rows(start, mask)
        sums = zeros(d_x), zeros(d_x), zeros(d_x), zeros(d_x)
        for i in range(16):
            sums = _add_outer(sums, d_out, (0, 16, 32, 48), 16 * row + i, load(scratch, 16 * i))
        _store_four(scratch, 256, sums)
        for p in range(4 if stride_a else 1):
            for q in range(4 if stride_b else 1):
                for k in range(4):
                    at = np.uintp(starts[k] + p * stride_a + q * stride_b)
                    d_x[at] += scratch[np.uintp(256 + 16 * k + 4 * p + q)]


@inline
def _weight(term: Any, row: Array) -> tuple[float, float]:
    """A term's weight, and its derivative."""
    angle = term.frequency * row[term.column]
    if term.function == COSINE:
        return math.cos(angle), -term.frequency * math.sin(angle)
    if term.function == SINE:
        return math.sin(angle), term.frequency * math.cos(angle)
    return angle, term.frequency


@helper
def _build(assembly: Assembly, row: Array, matrices: Array, scratch: Array) -> None:
    for k in range(len(assembly.registers)):
        clear(_register(matrices, assembly.registers[k]))
    for k in range(len(assembly.terms)):
        term = assembly.terms[k]
        scratch[0] = _weight(term, row)[0]
        weight, constant = spread(scratch, 0), _register(matrices, term.constant)
        target = _register(matrices, term.target)
        for i in range(0, 256, 16):
            store(target, i, mul_add(weight, load(constant, i), load(target, i)))
    for k in range(len(assembly.products)):
        product = assembly.products[k]
        left, right = _register(matrices, product.left), _register(matrices, product.right)
        _multiply(_AS_MATRIX, left, right, _register(matrices, product.target))


@helper
def _unbuild(
    assembly: Assembly, row: Array, d_row: Array, matrices: Array, d_matrices: Array, scratch: Array
) -> None:
    """The reverse of `_build`: move its registers' cotangents into `d_row`, and clear them."""
    for k in range(len(assembly.products) - 1, -1, -1):
        product = assembly.products[k]
        left, right = _register(matrices, product.left), _register(matrices, product.right)
        d_out = _register(d_matrices, product.target)
        _add_to_matrix(_AS_MATRIX, left, d_out, _register(d_matrices, product.right))
        _add_to_vector(_AS_MATRIX, right, d_out, _register(d_matrices, product.left), scratch)
    for k in range(len(assembly.terms)):
        term = assembly.terms[k]
        if term.frequency:
            constant, d_out = _register(matrices, term.constant), _register(d_matrices, term.target)
            sums = zeros(matrices)
            for i in range(0, 256, 16):
                sums = mul_add(load(constant, i), load(d_out, i), sums)
            store(scratch, 0, sums)
            total = 0.0
            for i in range(16):
                total += scratch[i]
            d_row[term.column] += _weight(term, row)[1] * total
    for k in range(len(assembly.registers)):
        clear(_register(d_matrices, assembly.registers[k]))


@inline
def _apply(program: Program, k: int, storage: Storage, matrices: Array, vectors: Array) -> None:
    step, x, out = program.steps[k], vectors[storage.starts[k] :], vectors[storage.starts[k + 1] :]
    _multiply(_reading(step), x, _register(matrices, step.register), out)


@helper
def _rewind(
    program: Program,
    storage: Storage,
    matrices: Array,
    vectors: Array,
    d_matrices: Array,
    d_vectors: Array,
    scratch: Array,
) -> None:
    """Take the last vector's cotangent to the first. The halves of `d_vectors` take turns."""
    half = len(d_vectors) // 2
    for turn in range(len(storage.schedule)):
        k = max(storage.schedule[turn], ~storage.schedule[turn])
        if storage.schedule[turn] >= 0:
            _apply(program, k, storage, matrices, vectors)
        else:
            step, x = program.steps[k], vectors[storage.starts[k] :]
            d_x, d_out = d_vectors[k % 2 * half :], d_vectors[(k + 1) % 2 * half :]
            if step.varies:
                _add_to_matrix(_reading(step), x, d_out, _register(d_matrices, step.register))
            clear(d_x[: program.sizes[k]])
            _add_to_vector(_reading(step), _register(matrices, step.register), d_out, d_x, scratch)


@inline
def _copy(source: Array, target: Array, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


@kernel
def forward(
    program: Program,
    storage: Storage,
    matrices: Array,
    vectors: Array,
    scratch: Array,
    shared: Array,
    batched: Array,
    starts: Array,
    ends: Array,
) -> None:
    """Take each row of `starts` to the same row of `ends`, with that row of `batched`."""
    _build(program.shared, shared[0], matrices, scratch)
    last = vectors[storage.starts[-1] :]
    for b in range(len(starts)):
        _build(program.per_sample, batched[b], matrices, scratch)
        _copy(starts[b], vectors[storage.starts[0] :], starts.shape[1])
        for k in range(len(program.steps)):
            _apply(program, k, storage, matrices, vectors)
        for i in range(len(program.picks)):
            ends[b, i] = last[np.uintp(program.picks[i])]


@kernel
def backward(
    program: Program,
    storage: Storage,
    matrices: Array,
    vectors: Array,
    scratch: Array,
    d_matrices: Array,
    d_vectors: Array,
    shared: Array,
    batched: Array,
    starts: Array,
    ends: Array,
    d_ends: Array,
    d_shared: Array,
    d_batched: Array,
    d_starts: Array,
) -> None:
    """`forward` again, and the cotangents of its inputs. Those of the tables are added."""
    _build(program.shared, shared[0], matrices, scratch)
    n_steps, half = len(program.steps), len(d_vectors) // 2
    last, d_last = vectors[storage.starts[-1] :], d_vectors[n_steps % 2 * half :]
    for b in range(len(starts)):
        _build(program.per_sample, batched[b], matrices, scratch)
        _copy(starts[b], vectors[storage.starts[0] :], starts.shape[1])
        for k in range(n_steps):
            _apply(program, k, storage, matrices, vectors)
        clear(d_last[: program.sizes[-1]])
        for i in range(len(program.picks)):
            ends[b, i] = last[np.uintp(program.picks[i])]
            d_last[np.uintp(program.picks[i])] += d_ends[b, i]
        _rewind(program, storage, matrices, vectors, d_matrices, d_vectors, scratch)
        _copy(d_vectors, d_starts[b], starts.shape[1])
        _unbuild(program.per_sample, batched[b], d_batched[b], matrices, d_matrices, scratch)
    _unbuild(program.shared, shared[0], d_shared[0], matrices, d_matrices, scratch)
