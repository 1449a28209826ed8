"""Running large states, with one slice of the same state in each lane."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from ..._threads import thread_limit, thread_map
from . import kernels
from .sweeps import Sweep, bits_of, plan_sweeps
from .workspace import Workspace
from .z_strings import ZStrings

Array = np.ndarray

# Two tiles of such slices take a quarter of a megabyte.
SLICE_WIRES = 10
_MOST_PIECES = 32
# From this many samples on, each thread takes whole ones.
_MANY_SAMPLES = 8
_MANY_Z_STRINGS = 2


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
            out[b] = state if space.readout.is_state else self._measure(state)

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
            lam = (
                d_out[b].copy() if self.space.readout.is_state else self._pull_back(state, d_out[b])
            )
            tables = shared, batched[b : b + 1]
            sums = self._sweep(kernels.sweep_backward, first_step, tables, (state, lam), n_pieces)
            d_batched[b] = sums[1]
            if len(d_initial):
                d_initial[b] = lam[: d_initial.shape[1], : d_initial.shape[2]]
            return sums[0]

        return thread_map(run, range(len(batched)), n_threads)

    @cached_property
    def _z_strings(self) -> tuple[Array, ZStrings | None]:
        """Which words are products of Z, and what measures those."""
        space, words = self.space, self.space.measured[1]
        is_z = words[:, 0] == 0
        if is_z.sum() < _MANY_Z_STRINGS:
            return np.zeros_like(is_z), None
        return is_z, ZStrings(words[is_z, 1], space.n_wires, space.dtype)

    @cached_property
    def _others(self) -> tuple[Array, ...]:
        """For the kernels, which take the state as it lies for an array of a single lane."""
        outcomes, words = self.space.measured
        return outcomes, words[~self._z_strings[0]], self.space.constants[-4:, :, 0].copy()

    def _measure(self, state: Array) -> Array:
        (is_z, z_strings), found = self._z_strings, np.empty((self.space.planes[0], 2), state.dtype)
        kernels.measure(state, *self._others, found)
        if z_strings:
            found[~is_z, 0] = found[: len(self._others[1]), 0].copy()
            found[is_z, 0] = z_strings.values(state)
        return found[:, :1]

    def _pull_back(self, state: Array, d_values: Array) -> Array:
        is_z, z_strings = self._z_strings
        if z_strings and is_z.all():
            return z_strings.pull_back(state, d_values[:, 0])
        lam, d_others = np.empty_like(state), d_values[~is_z] if z_strings else d_values
        kernels.pull_back(state, *self._others, np.pad(d_others, [(0, 0), (0, 1)]), lam)
        if z_strings:
            lam += z_strings.pull_back(state, d_values[is_z, 0])
        return lam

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

        # Python holds its lock for each task, so a thread gets one, and the sums stay by piece.
        n_tasks = min(n_pieces, thread_limit())

        def run(sweep: Sweep, task: int) -> None:
            n, scratch = len(sweep.starts), space.scratch(len(states), len(sweep.offsets))
            fixed = space.fused.program, space.constants, *scratch, *tables, *sweep[:2]
            for k in range(task, n_pieces, n_tasks):
                if len(starts := sweep.starts[n * k // n_pieces : n * (k + 1) // n_pieces]):
                    kernel(*fixed, starts, *states, *[each[k] for each in sums])

        for sweep in self._plan(first_step)[:: -1 if is_backward else 1]:
            thread_map(partial(run, sweep), range(n_tasks))
        return [each.sum(0) for each in sums]
