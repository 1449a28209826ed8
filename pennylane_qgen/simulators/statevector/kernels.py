"""The CPU kernels: a program run forwards and backwards on tiles of a batch.

A tile is as many samples as there are lanes, and it stays in cache for the whole circuit. The 4×4
matrix of a fused block is itself a 16-amplitude state, so the code that runs and differentiates
the circuit also builds and differentiates its blocks.

Cotangents follow torch: λ = ∂L/∂Re ψ + i ∂L/∂Im ψ.
"""

from typing import Any

import numpy as np
from numba import njit

from ..circuits.program import DENSE, Program
from .lanes import cis, conj, load, mul_add, store, width

Array = np.ndarray

# Nothing here allocates, so numba's atomic reference counts are off: they cost as much as a gate.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
_inline = njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)
_view = njit(inline="always")  # Without reference counts, a call can't return a slice.
_helper = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)
_kernel = njit(cache=True, nogil=True, **_OPTIONS)

# NumPy integers, because numba compiles a function again for each Python literal it is passed.
_SHARED, _PER_SAMPLE = np.intp(0), np.intp(1)
_START, _MATRIX = np.intp(0), np.intp(16)


@_inline
def _corner(count: int, a: int, b: int) -> int:
    """`count` with zeros inserted at the bits `a` and `b`."""
    count += count & -min(a, b)
    return count + (count & -max(a, b))


@_inline
def _load4(psi: Array, i: int, a: int, b: int) -> Any:
    return load(psi, i), load(psi, i + b), load(psi, i + a), load(psi, i + a + b)


@_inline
def _store4(psi: Array, i: int, a: int, b: int, x: Any) -> None:
    store(psi, i, x[0])
    store(psi, i + b, x[1])
    store(psi, i + a, x[2])
    store(psi, i + a + b, x[3])


@_inline
def _dot(m: Any, x: Any) -> Any:
    return mul_add(m[3], x[3], mul_add(m[2], x[2], mul_add(m[1], x[1], m[0] * x[0])))


@_inline
def _row_times(matrices: Array, start: int, x: Any) -> Any:
    return _dot(_load4(matrices, start, 2, 1), x)


@_inline
def _times(matrices: Array, m: int, x: Any) -> Any:
    return (
        _row_times(matrices, m, x),
        _row_times(matrices, m + 4, x),
        _row_times(matrices, m + 8, x),
        _row_times(matrices, m + 12, x),
    )


@_inline
def _column_times(matrices: Array, start: int, x: Any) -> Any:
    m = _load4(matrices, start, 8, 4)
    return _dot((conj(m[0]), conj(m[1]), conj(m[2]), conj(m[3])), x)


@_inline
def _adjoint_times(matrices: Array, m: int, x: Any) -> Any:
    return (
        _column_times(matrices, m, x),
        _column_times(matrices, m + 1, x),
        _column_times(matrices, m + 2, x),
        _column_times(matrices, m + 3, x),
    )


@_inline
def _add_row(sums: Array, start: int, factor: Any, x: Any) -> None:
    for column in range(4):
        store(sums, start + column, mul_add(factor, conj(x[column]), load(sums, start + column)))


@_inline
def _offset(step: Array, outcome: int) -> int:
    return (outcome >> 1) * step[1] + (outcome & 1) * step[2]


@_helper
def _apply(steps: Array, psi: Array, base: int, size: int, matrices: Array, phases: Array) -> None:
    """Run `steps` on the `size` amplitudes of `psi` from `base` on."""
    for index in range(len(steps)):
        step = steps[index]
        a, b, source = step[1], step[2], step[3]
        if step[0] == DENSE:
            for count in range(size >> 2):
                i = base + _corner(count, a, b)
                _store4(psi, i, a, b, _times(matrices, 16 * source, _load4(psi, i, a, b)))
            continue
        for outcome in range(4):
            sign = step[4 + outcome]
            if sign != 0:
                z = load(phases, source) if sign > 0 else conj(load(phases, source))
                first = base + _offset(step, outcome)
                for count in range(size >> 2):
                    i = first + _corner(count, a, b)
                    store(psi, i, z * load(psi, i))


@_helper
def _rewind(
    steps: Array,
    psi: Array,
    lam: Array,
    base: int,
    size: int,
    matrices: Array,
    phases: Array,
    d_matrices: Array,
    d_phases: Array,
) -> None:
    """Undo `steps` on `psi` and `lam`, and add up the cotangents of what they used.

    A phase's cotangent is the imaginary part of its sum. An empty `d_matrices` skips the matrices.
    """
    for index in range(len(steps) - 1, -1, -1):
        step = steps[index]
        a, b, source = step[1], step[2], step[3]
        if step[0] == DENSE:
            m = 16 * source
            for count in range(size >> 2):
                i = base + _corner(count, a, b)
                x = _adjoint_times(matrices, m, _load4(psi, i, a, b))
                _store4(psi, i, a, b, x)
                y = _load4(lam, i, a, b)
                if len(d_matrices):
                    _add_row(d_matrices, m, y[0], x)
                    _add_row(d_matrices, m + 4, y[1], x)
                    _add_row(d_matrices, m + 8, y[2], x)
                    _add_row(d_matrices, m + 12, y[3], x)
                _store4(lam, i, a, b, _adjoint_times(matrices, m, y))
            continue
        for outcome in range(4):
            sign = step[4 + outcome]
            if sign != 0:
                z = conj(load(phases, source)) if sign > 0 else load(phases, source)
                total = load(d_phases, source) if sign > 0 else conj(load(d_phases, source))
                first = base + _offset(step, outcome)
                for count in range(size >> 2):
                    i = first + _corner(count, a, b)
                    u, v = load(psi, i), load(lam, i)
                    total = total + v * conj(u)
                    store(psi, i, z * u)
                    store(lam, i, z * v)
                store(d_phases, source, total if sign > 0 else conj(total))


@_view
def _block_steps(program: Program, block: int) -> Array:
    return program.block_steps[program.block_starts[block] : program.block_starts[block + 1]]


@_helper
def _build(
    program: Program,
    per_sample: int,
    angles: Array,
    samples: Array,
    constants: Array,
    matrices: Array,
    phases: Array,
) -> None:
    """Fill in the phases and block matrices that are shared, or those that differ by sample."""
    flat, w = phases.reshape(-1), width(phases)
    first, last = program.phase_bounds[per_sample], program.phase_bounds[1 + per_sample]
    for lane in range(w):
        row = angles[samples[lane] if per_sample else 0]
        for p in range(first, last):
            flat[np.uintp(2 * w * p + lane)] = program.scales[p] * row[np.uintp(program.columns[p])]
    for p in range(first, last):
        store(phases, p, cis(load(phases, p)))
    for block in range(program.block_bounds[per_sample], program.block_bounds[1 + per_sample]):
        for entry in range(16):
            store(matrices, 16 * block + entry, load(constants, entry))  # The identity.
        _apply(_block_steps(program, block), matrices, 16 * block, _MATRIX, constants, phases)


@_helper
def _unbuild(
    program: Program,
    per_sample: int,
    d_angles: Array,
    n_lanes: int,
    constants: Array,
    matrices: Array,
    phases: Array,
    d_matrices: Array,
    d_phases: Array,
) -> None:
    """The reverse of `_build`: move its cotangents into `d_angles`, and clear them."""
    nothing = d_matrices[:0]
    start, stop = program.block_bounds[per_sample], program.block_bounds[1 + per_sample]
    for block in range(start, stop):
        steps = _block_steps(program, block)
        _rewind(
            steps, matrices, d_matrices, 16 * block, _MATRIX, constants, phases, nothing, d_phases
        )
    d_matrices[16 * start : 16 * stop].reshape(-1)[:] = 0
    flat, w = d_phases.reshape(-1), width(phases)
    first, last = program.phase_bounds[per_sample], program.phase_bounds[1 + per_sample]
    for lane in range(n_lanes):
        row = d_angles[lane if per_sample else 0]
        for p in range(first, last):
            change = program.scales[p] * flat[np.uintp((2 * p + 1) * w + lane)]
            row[np.uintp(program.columns[p])] += change
    flat[2 * w * first : 2 * w * last] = 0


@_helper
def _gather(source: Array, rows: Array, lanes: Array) -> None:
    """Rows of `source`, which has shape (rows, count, 1 or 2 planes), into lanes."""
    flat, w = lanes.reshape(-1), width(lanes)
    count, n_planes = source.shape[1:]
    values = source.reshape(-1)
    for i in range(count):
        for plane in range(2):
            for lane in range(w):
                at = np.uintp((rows[lane] * count + i) * n_planes + plane)
                flat[np.uintp((2 * i + plane) * w + lane)] = values[at] if plane < n_planes else 0


@_helper
def _scatter(lanes: Array, target: Array) -> None:
    """The reverse of `_gather`, for as many lanes as `target` has rows."""
    flat, w = lanes.reshape(-1), width(lanes)
    n_rows, count, n_planes = target.shape
    values = target.reshape(-1)
    for i in range(count):
        for plane in range(n_planes):
            for lane in range(n_rows):
                at = np.uintp((lane * count + i) * n_planes + plane)
                values[at] = flat[np.uintp((2 * i + plane) * w + lane)]


@_inline
def _fill_samples(samples: Array, start: int, stop: int) -> int:
    """Spare lanes repeat the last sample. Returns how many lanes are in use."""
    for lane in range(len(samples)):
        samples[lane] = min(start + lane, stop - 1)
    return min(len(samples), stop - start)


@_view
def _carve(scratch: Array, program: Program) -> Any:
    end = 16 * program.block_bounds[2]
    rest = end + program.phase_bounds[2]
    return scratch[:end], scratch[end:rest], scratch[rest:]


@_kernel
def forward(
    program: Program,
    constants: Array,
    scratch: Array,
    samples: Array,
    shared: Array,
    batched: Array,
    initial: Array,
    rows: Array,
    outcomes: Array,
    saved: Array,
    out: Array,
    start: int,
    stop: int,
) -> None:
    """Write the final states of samples `start` to `stop`, or their `outcomes`' probabilities.

    The final tiles are kept in `saved` unless it is empty.
    """
    w, size = width(scratch), initial.shape[1]
    matrices, phases, rest = _carve(scratch, program)
    marginal = rest[: out.shape[1] if len(outcomes) else 0]
    _build(program, _SHARED, shared, samples, constants, matrices, phases)
    for first in range(start, stop, w):
        n_lanes = _fill_samples(samples, first, stop)
        psi = saved[first // w * size :][:size] if len(saved) else rest[len(marginal) :]
        _build(program, _PER_SAMPLE, batched, samples, constants, matrices, phases)
        for lane in range(w):
            samples[lane] = rows[samples[lane]]
        _gather(initial, samples, psi)
        _apply(program.steps, psi, _START, size, matrices, phases)
        marginal.reshape(-1)[:] = 0
        for i in range(len(outcomes)):
            amplitude = load(psi, i)
            store(marginal, outcomes[i], load(marginal, outcomes[i]) + amplitude * conj(amplitude))
        _scatter(marginal if len(outcomes) else psi, out[first : first + n_lanes])


@_kernel
def backward(
    program: Program,
    constants: Array,
    scratch: Array,
    samples: Array,
    shared: Array,
    batched: Array,
    outcomes: Array,
    saved: Array,
    d_out: Array,
    d_shared: Array,
    d_batched: Array,
    d_initial: Array,
    start: int,
    stop: int,
) -> None:
    """The adjoint method: from the saved final tiles back to the start, in constant memory."""
    w, size = width(scratch), d_initial.shape[1]
    matrices, phases, rest = _carve(scratch, program)
    d_matrices, d_phases, rest = _carve(rest, program)
    psi, lam, d_marginal = rest[:size], rest[size : 2 * size], rest[2 * size :]
    d_matrices.reshape(-1)[:] = 0
    d_phases.reshape(-1)[:] = 0
    _build(program, _SHARED, shared, samples, constants, matrices, phases)
    for first in range(start, stop, w):
        n_lanes = _fill_samples(samples, first, stop)
        seed = d_marginal if len(outcomes) else lam
        _gather(d_out, samples, seed)
        if n_lanes < w:
            seed.reshape(-1, w)[:, n_lanes:] = 0
        for i in range(size):
            amplitude = load(saved, first // w * size + i)
            store(psi, i, amplitude)
            if len(outcomes):
                store(lam, i, load(d_marginal, outcomes[i]) * (amplitude + amplitude))
        _build(program, _PER_SAMPLE, batched, samples, constants, matrices, phases)
        _rewind(program.steps, psi, lam, _START, size, matrices, phases, d_matrices, d_phases)
        tile = d_batched[first:]
        _unbuild(
            program, _PER_SAMPLE, tile, n_lanes, constants, matrices, phases, d_matrices, d_phases
        )
        _scatter(lam, d_initial[first : first + n_lanes])
    _unbuild(program, _SHARED, d_shared, w, constants, matrices, phases, d_matrices, d_phases)
