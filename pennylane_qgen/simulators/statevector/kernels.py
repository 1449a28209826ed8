"""The CPU kernels: a program run forwards and backwards on tiles, which stay in cache.

A tile of a small state is one sample in each lane, and meets the whole circuit. A tile of a large
state is one slice of that state in each lane, and meets one sweep of the circuit.

A readout is the `outcomes` of the amplitudes, whose probabilities are summed, or Pauli `words`, or
with neither the state itself. A word is (flipped bits, signed bits, number of Ys).
"""

from typing import Any

import numpy as np

from ..circuits.program import Program
from ..compiling import helper, inline, kernel, view
from .building import PER_SAMPLE, SHARED, build, unbuild
from .lanes import clear, conj, count_bits, load, mul_add, store, width
from .steps import SPARE_NUMBERS, apply, rewind

Array = np.ndarray


@inline
def _word_factor(constants: Array, word: Array, i: int) -> Any:
    """What a word multiplies amplitude `i` by. The constants end in the four powers of i."""
    return load(constants, len(constants) - 4 + ((word[2] + 2 * count_bits(i & word[1])) & 3))


@kernel
def measure(psi: Array, outcomes: Array, words: Array, constants: Array, values: Array) -> None:
    """The real parts of `values` become the readout."""
    clear(values)
    for i in range(len(outcomes)):
        amplitude = load(psi, i)
        store(values, outcomes[i], load(values, outcomes[i]) + amplitude * conj(amplitude))
    for k in range(len(words)):
        word, total = words[k], load(values, k)
        for i in range(len(psi)):
            total += _word_factor(constants, word, i) * load(psi, i) * conj(load(psi, i ^ word[0]))
        store(values, k, total)


@kernel
def pull_back(
    psi: Array, outcomes: Array, words: Array, constants: Array, d_values: Array, lam: Array
) -> None:
    """The cotangent `lam` of the state, from the real cotangents of its readout."""
    for i in range(len(outcomes)):
        amplitude = load(psi, i)
        store(lam, i, load(d_values, outcomes[i]) * (amplitude + amplitude))
    if len(words):
        clear(lam)
    for k in range(len(words)):
        word, weight = words[k], load(d_values, k) + load(d_values, k)
        for i in range(len(psi)):
            j, factor = i ^ word[0], weight * _word_factor(constants, word, i)
            store(lam, j, mul_add(factor, load(psi, i), load(lam, j)))


@helper
def _gather(source: Array, first: int, n_lanes: int, lanes: Array) -> None:
    """Rows of `source`, of shape (rows, count, 1 or 2 planes), into lanes. The rest becomes 0."""
    flat, w = lanes.reshape(-1), width(lanes)
    n_rows, count, n_planes = source.shape
    values = source.reshape(-1)
    if n_lanes < w or n_planes < 2 or count < len(lanes):
        clear(lanes)
    for chunk in range(0, count, 64):
        for lane in range(n_lanes):
            start = (first + lane) % n_rows * count
            for plane in range(n_planes):
                for i in range(chunk, min(chunk + 64, count)):
                    at = np.uintp((start + i) * n_planes + plane)
                    flat[np.uintp((2 * i + plane) * w + lane)] = values[at]


@helper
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


@inline
def _fill_samples(samples: Array, start: int, stop: int) -> int:
    """Spare lanes repeat the last sample. Returns how many lanes are in use."""
    for lane in range(len(samples)):
        samples[lane] = min(start + lane, stop - 1)
    return min(len(samples), stop - start)


@view
def _carve(scratch: Array, program: Program) -> Any:
    end = 16 * program.block_bounds[2]
    rest = end + program.number_bounds[4] + SPARE_NUMBERS
    return scratch[:end], scratch[end:rest], scratch[rest:]


@kernel
def forward(
    program: Program,
    constants: Array,
    outcomes: Array,
    words: Array,
    size: int,
    scratch: Array,
    samples: Array,
    shared: Array,
    batched: Array,
    initial: Array,
    saved: Array,
    out: Array,
    start: int,
    stop: int,
) -> None:
    """Write the readout of samples `start` to `stop`. Their tiles are kept if `saved` has room."""
    w, is_measured = width(scratch), len(outcomes) + len(words) > 0
    matrices, numbers, rest = _carve(scratch, program)
    values = rest[size : size + out.shape[1] * is_measured]
    build(program, SHARED, shared, samples, constants, matrices, numbers)
    for first in range(start, stop, w):
        n_lanes = _fill_samples(samples, first, stop)
        psi = saved[first // w * size :][:size] if len(saved) else rest[:size]
        build(program, PER_SAMPLE, batched, samples, constants, matrices, numbers)
        _gather(initial, first, n_lanes, psi)
        apply(program.steps, psi, matrices, numbers)
        measure(psi, outcomes, words, constants, values)
        _scatter(values if is_measured else psi, out[first : first + n_lanes])


@kernel
def backward(
    program: Program,
    constants: Array,
    outcomes: Array,
    words: Array,
    size: int,
    scratch: Array,
    samples: Array,
    shared: Array,
    batched: Array,
    saved: Array,
    d_out: Array,
    d_shared: Array,
    d_batched: Array,
    d_initial: Array,
    first_step: int,
    start: int,
    stop: int,
) -> None:
    """The adjoint method: from the saved tiles back to `first_step`, in constant memory."""
    w, is_measured = width(scratch), len(outcomes) + len(words) > 0
    matrices, numbers, rest = _carve(scratch, program)
    d_matrices, d_numbers, rest = _carve(rest, program)
    psi, lam = rest[:size], rest[size : 2 * size]
    d_values = rest[2 * size : 2 * size + d_out.shape[1] * is_measured]
    clear(d_matrices)
    clear(d_numbers)
    tables = constants, matrices, numbers, d_matrices, d_numbers
    build(program, SHARED, shared, samples, constants, matrices, numbers)
    for first in range(start, stop, w):
        n_lanes = _fill_samples(samples, first, stop)
        for i in range(size):
            store(psi, i, load(saved, first // w * size + i))
        _gather(d_out, first, n_lanes, d_values if is_measured else lam)
        pull_back(psi, outcomes, words, constants, d_values, lam)
        build(program, PER_SAMPLE, batched, samples, constants, matrices, numbers)
        rewind(program.steps[first_step:], psi, lam, matrices, numbers, d_matrices, d_numbers)
        unbuild(program, PER_SAMPLE, d_batched, samples, *tables)
        _scatter(lam, d_initial[first : first + n_lanes])
    unbuild(program, SHARED, d_shared, samples, *tables)


@helper
def _load_slices(state: Array, starts: Array, offsets: Array, tile: Array) -> None:
    """Lane l gets the amplitudes at ``starts[l] + offsets``. Spare lanes get 0."""
    flat, values, w = tile.reshape(-1), state.reshape(-1), width(tile)
    if len(starts) < w:
        clear(tile)
    for i in range(len(offsets)):
        for lane in range(len(starts)):
            at = 2 * (starts[lane] + offsets[i])
            flat[np.uintp(2 * i * w + lane)] = values[np.uintp(at)]
            flat[np.uintp((2 * i + 1) * w + lane)] = values[np.uintp(at + 1)]


@helper
def _store_slices(state: Array, starts: Array, offsets: Array, tile: Array) -> None:
    flat, values, w = tile.reshape(-1), state.reshape(-1), width(tile)
    for i in range(len(offsets)):
        for lane in range(len(starts)):
            at = 2 * (starts[lane] + offsets[i])
            values[np.uintp(at)] = flat[np.uintp(2 * i * w + lane)]
            values[np.uintp(at + 1)] = flat[np.uintp((2 * i + 1) * w + lane)]


@kernel
def sweep_forward(
    program: Program,
    constants: Array,
    scratch: Array,
    samples: Array,
    shared: Array,
    row: Array,
    steps: Array,
    offsets: Array,
    starts: Array,
    state: Array,
) -> None:
    """Apply `steps` to the slices of one sample's `state` that begin at `starts`."""
    w = width(scratch)
    matrices, numbers, rest = _carve(scratch, program)
    psi = rest[: len(offsets)]
    build(program, SHARED, shared, samples, constants, matrices, numbers)
    build(program, PER_SAMPLE, row, samples, constants, matrices, numbers)
    for first in range(0, len(starts), w):
        _load_slices(state, starts[first : first + w], offsets, psi)
        apply(steps, psi, matrices, numbers)
        _store_slices(state, starts[first : first + w], offsets, psi)


@kernel
def sweep_backward(
    program: Program,
    constants: Array,
    scratch: Array,
    samples: Array,
    shared: Array,
    row: Array,
    steps: Array,
    offsets: Array,
    starts: Array,
    state: Array,
    d_state: Array,
    d_shared: Array,
    d_row: Array,
) -> None:
    """Undo `sweep_forward` on the state and its cotangent, and add to those of the tables."""
    w, size = width(scratch), len(offsets)
    matrices, numbers, rest = _carve(scratch, program)
    d_matrices, d_numbers, rest = _carve(rest, program)
    psi, lam = rest[:size], rest[size : 2 * size]
    clear(d_matrices)
    clear(d_numbers)
    build(program, SHARED, shared, samples, constants, matrices, numbers)
    build(program, PER_SAMPLE, row, samples, constants, matrices, numbers)
    for first in range(0, len(starts), w):
        slices = starts[first : first + w]
        _load_slices(state, slices, offsets, psi)
        _load_slices(d_state, slices, offsets, lam)
        rewind(steps, psi, lam, matrices, numbers, d_matrices, d_numbers)
        _store_slices(state, slices, offsets, psi)
        _store_slices(d_state, slices, offsets, lam)
    tables = constants, matrices, numbers, d_matrices, d_numbers
    unbuild(program, PER_SAMPLE, d_row, samples, *tables)
    unbuild(program, SHARED, d_shared, samples, *tables)
