"""Running large states, with one slice of the same state in each lane."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..._threads import thread_map
from . import kernels
from .sweeps import Sweep, bits_of, plan_sweeps
from .workspace import Workspace

Array = np.ndarray

# Two tiles of such slices take a quarter of a megabyte.
SLICE_WIRES = 10
_MOST_PIECES = 32
# From this many samples on, each thread takes whole ones.
_MANY_SAMPLES = 8


class Slices:
    """It has the methods of `Tiles`."""

    def __init__(self, space: Workspace, fresh: int) -> None:
        self.space, self.fresh = space, fresh
        self._sweeps: dict[int, list[Sweep]] = {}

    def n_saved(self, n_samples: int) -> int:
        return n_samples * self.space.size // self.space.width

    def forward(
        self, shared: Array, batched: Array, initial: Array, saved: Array, out: Array
    ) -> None:
        space, (n_pieces, n_threads) = self.space, self._share_threads(len(batched))
        states = saved.reshape(-1, space.size, 2)

        def run(b: int) -> None:
            state = states[b] if len(states) else np.empty((space.size, 2), space.dtype)
            start = initial[b % len(initial)]
            state[:] = 0
            state[: len(start), : start.shape[1]] = start
            self._sweep(kernels.sweep_forward, 0, (shared, batched[b : b + 1]), (state,), n_pieces)
            if not space.readout.is_state:
                values = np.empty((out.shape[1], 2), space.dtype)
                kernels.measure(state, *self._measured(), values)
            out[b] = state if space.readout.is_state else values[:, :1]

        thread_map(run, range(len(batched)), n_threads)

    def backward(
        self,
        shared: Array,
        batched: Array,
        saved: Array,
        d_out: Array,
        d_batched: Array,
        d_initial: Array,
        first_step: int,
    ) -> list[Array]:
        n_pieces, n_threads = self._share_threads(len(batched))

        def run(b: int) -> Array:
            state = saved.reshape(-1, self.space.size, 2)[b].copy()
            if self.space.readout.is_state:
                lam = d_out[b].copy()
            else:
                lam, d_values = np.empty_like(state), np.pad(d_out[b], [(0, 0), (0, 1)])
                kernels.pull_back(state, *self._measured(), d_values, lam)
            tables = shared, batched[b : b + 1]
            sums = self._sweep(kernels.sweep_backward, first_step, tables, (state, lam), n_pieces)
            d_batched[b] = sums[1]
            if len(d_initial):
                d_initial[b] = lam[: d_initial.shape[1], : d_initial.shape[2]]
            return sums[0]

        return thread_map(run, range(len(batched)), n_threads)

    def _measured(self) -> tuple[Array, ...]:
        """The readout runs on the state as it lies, which is an array of a single lane."""
        return *self.space.measured, self.space.constants[-4:, :, 0].copy()

    def _share_threads(self, n_samples: int) -> tuple[int, int | None]:
        """The pieces of one state, and the threads for the samples. Only one level is parallel."""
        n_pieces = min(self.space.size >> (SLICE_WIRES + 4), _MOST_PIECES)
        return (n_pieces, 1) if n_samples < min(n_pieces, _MANY_SAMPLES) else (1, None)

    def _plan(self, first_step: int) -> list[Sweep]:
        if first_step not in self._sweeps:
            n_wires = self.space.n_wires
            n_bits = min(SLICE_WIRES, n_wires - self.space.width.bit_length() + 1)
            before, steps = np.split(self.space.fused.program.steps, [first_step])
            fresh = self.fresh & ~int(np.bitwise_or.reduce(bits_of(before)))
            self._sweeps[first_step] = plan_sweeps(steps, n_wires, n_bits, fresh)
        return self._sweeps[first_step]

    def _sweep(
        self, kernel: Callable, first_step: int, tables: tuple, states: tuple, n_pieces: int
    ) -> list[Array]:
        """Take `states` through every sweep: a state forwards, or one and its cotangent back."""
        space, is_backward = self.space, len(states) == 2
        sums = [np.zeros((n_pieces, *table.shape), space.dtype) for table in tables if is_backward]

        def run(sweep: Sweep, k: int) -> None:
            n = len(sweep.starts)
            starts = sweep.starts[n * k // n_pieces : n * (k + 1) // n_pieces]
            scratch = space.scratch(len(states), len(sweep.offsets))
            fixed = space.fused.program, space.constants, *scratch, *tables
            kernel(*fixed, sweep.steps, sweep.offsets, starts, *states, *(each[k] for each in sums))

        for sweep in self._plan(first_step)[:: -1 if is_backward else 1]:
            thread_map(partial(run, sweep), range(n_pieces))
        return [each.sum(0) for each in sums]
