"""The dense simulator's core: a program through the CPU kernels, on NumPy arrays."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import pairwise

import numpy as np
from pennylane.typing import TensorLike

from ..._checks import check_memory
from ..._threads import thread_map
from ..circuits.factors import Factor
from ..circuits.fusion import fuse, light_cone
from ..circuits.lowering import is_unitary
from ..circuits.program import KIND, SOURCE, UNITARY, B
from ..circuits.routine import Flags
from ..readout import Readout
from . import kernels
from .lanes import CACHE_LINE, empty_lanes
from .reference import run_with_tensors
from .steps import SPARE_NUMBERS
from .sweeps import Sweep, bits_of, plan_sweeps, skipping_zeros

Array = np.ndarray

# Amplitudes × steps that are worth a hand-over to another thread.
_PIECE_WORK = 100_000
_MOST_PIECES = 32
# Two tiles of this many wires fill a megabyte, which is a usual second-level cache.
_TILE_WIRES = 12
# The slices of a large state. Up to this size, empty lanes cost less than slicing does.
_SLICE_WIRES = 10


@dataclass(frozen=True)
class Dense:
    """Makes the cores for states of `n_wires` wires, of which there must be at least two."""

    n_wires: int
    readout: Readout
    dtype: np.dtype
    #: Whether `initial` is sure to be the state 0, with no gradient.
    from_zero: bool = False

    def __call__(self, factors: list[Factor]) -> "DenseCore":
        return DenseCore(factors, self.n_wires, self.readout, self.dtype, self.from_zero)


class DenseCore:
    """See `Core`. The residuals are the final states, and the backward pass undoes the gates.

    No split of the work depends on the number of threads, so sums round alike however many run.
    """

    def __init__(
        self,
        factors: Sequence[Factor],
        n_wires: int,
        readout: Readout,
        dtype: np.dtype,
        from_zero: bool = False,
    ) -> None:
        self.n_wires, self.readout, self.dtype = n_wires, readout, dtype
        self.fused = fuse(
            factors if readout.is_state else light_cone(factors, readout.measured), n_wires
        )
        self.program, self.size = self.fused.program, 2**n_wires
        self.shape = readout.shape or ((self.size, 2) if readout.is_state else ())
        self._planes = self.shape if readout.is_state else (math.prod(self.shape), 1)
        self._width = CACHE_LINE // dtype.itemsize
        n_numbers = self.program.number_bounds[4] + SPARE_NUMBERS
        self._table_size = 16 * self.program.block_bounds[2] + n_numbers
        self._unitaries = self.program.steps[self.program.steps[:, KIND] == UNITARY]
        self._fresh = (self.size - 1) * from_zero
        self._tile_program = self.program._replace(
            steps=skipping_zeros(self.program.steps, self._fresh)
        )
        self._sweeps: dict[int, list[Sweep]] = {}

    def n_residuals(self, n_samples: int) -> int:
        if self._is_tiled(n_samples):
            n_samples += -n_samples % self._width
        return 2 * n_samples * self.size

    def forward(
        self, shared: Array, batched: Array, initial: Array, keep: bool
    ) -> tuple[Array, Array]:
        n_samples = len(batched)
        check_memory(
            f"Simulating {n_samples} states of {self.n_wires} qubits",
            2 * self.dtype.itemsize * self.size * (3 + n_samples * (keep + self.readout.is_state)),
            "Use a smaller batch, or 'qgen.mps' for a QCNN.",
        )
        out = np.empty((n_samples, *self._planes), self.dtype)
        saved = empty_lanes(-(-keep * self.n_residuals(n_samples) // (2 * self._width)), self.dtype)
        if self._is_tiled(n_samples):
            self._forward_tiles(shared, batched, initial, saved, out)
        else:
            self._forward_slices(shared, batched, initial, saved.reshape(-1, self.size, 2), out)
        return out.reshape(n_samples, *self.shape), saved.reshape(-1)

    def backward(
        self,
        shared: Array,
        batched: Array,
        initial: Array,
        residuals: Array,
        d_out: Array,
        needed: Flags,
    ) -> tuple[Array, Array, Array]:
        if len(self._unitaries):
            self._check_unitaries(shared, batched)
        n_samples = len(batched)
        d_out = d_out.reshape(n_samples, *self._planes)
        d_batched = np.zeros(batched.shape, self.dtype)
        d_initial = np.empty((n_samples * needed[2], *initial.shape[1:]), self.dtype)
        uses = zip((*self.fused.first_uses, 0), needed, strict=True)
        first_step = min([step for step, is_needed in uses if is_needed], default=0)
        run = self._backward_tiles if self._is_tiled(n_samples) else self._backward_slices
        d_shared, *more = run(shared, batched, residuals, d_out, d_batched, d_initial, first_step)
        if len(d_initial) > len(initial):
            d_initial = d_initial.reshape(-1, *initial.shape).sum(0)
        return sum(more, d_shared), d_batched, d_initial

    def reference(self, shared: TensorLike, batched: TensorLike, initial: TensorLike) -> TensorLike:
        return run_with_tensors(self.fused, self.n_wires, self.readout, shared, batched, initial)

    def _is_tiled(self, n_samples: int) -> bool:
        is_full = 2 * n_samples >= self._width
        return self.n_wires <= (_TILE_WIRES if is_full else _SLICE_WIRES)

    @cached_property
    def _constants(self) -> Array:
        values = np.append(self.fused.constants, [1, 1j, -1, -1j])
        lanes = empty_lanes(len(values), self.dtype)
        lanes[:] = values.view(float).reshape(-1, 2, 1)
        return lanes

    @cached_property
    def _measured(self) -> tuple[Array, Array]:
        return _outcomes(self.readout.wires, self.n_wires), self.readout.masks(self.n_wires)

    def _workspace(self, n_copies: int, n_amplitudes: int, n_values: int = 0) -> tuple:
        count = n_copies * (self._table_size + n_amplitudes) + n_values
        return empty_lanes(count, self.dtype), np.zeros(self._width, np.intp)

    def _tile_arguments(self, n_copies: int) -> tuple:
        n_values = 0 if self.readout.is_state else self._planes[0]
        workspace = self._workspace(n_copies, self.size, n_values)
        return self._tile_program, self._constants, *self._measured, self.size, *workspace

    def _tile_pieces(self, n_samples: int) -> list[tuple[int, int]]:
        n_tiles = -(-n_samples // self._width)
        work = n_tiles * self.size * len(self.program.steps)
        if (n := min(n_tiles, work // _PIECE_WORK, _MOST_PIECES)) <= 1:
            return [(0, n_samples)]
        return list(pairwise(min(n_samples, n_tiles * k // n * self._width) for k in range(n + 1)))

    def _forward_tiles(self, *arrays: Array) -> None:
        def run(piece: tuple[int, int]) -> None:
            kernels.forward(*self._tile_arguments(1), *arrays, *piece)

        thread_map(run, self._tile_pieces(len(arrays[1])))

    def _backward_tiles(
        self, shared: Array, batched: Array, residuals: Array, d_out: Array, *rest: Array | int
    ) -> list[Array]:
        tables = shared, batched, residuals.reshape(-1, 2, self._width), d_out

        def run(piece: tuple[int, int]) -> Array:
            d_shared = np.zeros(shared.shape, self.dtype)
            kernels.backward(*self._tile_arguments(2), *tables, d_shared, *rest, *piece)
            return d_shared

        return thread_map(run, self._tile_pieces(len(batched)))

    def _forward_slices(
        self, shared: Array, batched: Array, initial: Array, saved: Array, out: Array
    ) -> None:
        def run(b: int) -> None:
            state = saved[b] if len(saved) else np.empty((self.size, 2), self.dtype)
            start = initial[b % len(initial)]
            state[:] = 0
            state[: len(start), : start.shape[1]] = start
            self._sweep(kernels.sweep_forward, 0, (shared, batched[b : b + 1]), (state,), pieces)
            if self.readout.is_state:
                out[b] = state
            else:
                values = np.empty((out.shape[1], 2), self.dtype)
                kernels.measure(state, *self._measured, self._powers_of_i, values)
                out[b] = values[:, :1]

        pieces, n_threads = self._share_threads(len(batched))
        thread_map(run, range(len(batched)), n_threads)

    def _backward_slices(
        self,
        shared: Array,
        batched: Array,
        residuals: Array,
        d_out: Array,
        d_batched: Array,
        d_initial: Array,
        first_step: int,
    ) -> list[Array]:
        def run(b: int) -> Array:
            state = residuals.reshape(-1, self.size, 2)[b].copy()
            if self.readout.is_state:
                lam = d_out[b].copy()
            else:
                lam, d_values = np.empty_like(state), np.pad(d_out[b], [(0, 0), (0, 1)])
                kernels.pull_back(state, *self._measured, self._powers_of_i, d_values, lam)
            tables = shared, batched[b : b + 1]
            sums = self._sweep(kernels.sweep_backward, first_step, tables, (state, lam), pieces)
            d_batched[b] = sums[1]
            if len(d_initial):
                d_initial[b] = lam[: d_initial.shape[1], : d_initial.shape[2]]
            return sums[0]

        pieces, n_threads = self._share_threads(len(batched))
        return thread_map(run, range(len(batched)), n_threads)

    @cached_property
    def _powers_of_i(self) -> Array:
        return self._constants[-4:, :, 0].copy()

    def _share_threads(self, n_samples: int) -> tuple[int, int | None]:
        """The pieces of one state, and the threads for the samples. Only one level is parallel."""
        n_pieces = min(self.size >> (_SLICE_WIRES + 4), _MOST_PIECES)
        return (n_pieces, 1) if n_pieces > 1 and n_samples < min(n_pieces, 8) else (1, None)

    def _sweep(
        self, kernel: Callable, first_step: int, tables: tuple, states: tuple, n_pieces: int
    ) -> list[Array]:
        """Take `states` through every sweep: a state forwards, or one and its cotangent back."""
        if first_step not in self._sweeps:
            n_bits = min(_SLICE_WIRES, self.n_wires - self._width.bit_length() + 1)
            before, steps = np.split(self.program.steps, [first_step])
            fresh = self._fresh & ~int(np.bitwise_or.reduce(bits_of(before)))
            self._sweeps[first_step] = plan_sweeps(steps, self.n_wires, n_bits, fresh)
        is_backward = len(states) == 2
        sums = [np.zeros((n_pieces, *table.shape), self.dtype) for table in tables if is_backward]

        def run(sweep: Sweep, k: int) -> None:
            workspace = self._workspace(len(states), len(sweep.offsets))
            n = len(sweep.starts)
            starts = sweep.starts[n * k // n_pieces : n * (k + 1) // n_pieces]
            fixed = self.program, self._constants, *workspace, *tables, sweep.steps, sweep.offsets
            kernel(*fixed, starts, *states, *(each[k] for each in sums))

        for sweep in self._sweeps[first_step][:: -1 if is_backward else 1]:
            thread_map(partial(run, sweep), range(n_pieces))
        return [each.sum(0) for each in sums]

    def _check_unitaries(self, shared: Array, batched: Array) -> None:
        program = self.program
        for source, dim in self._unitaries[:, [SOURCE, B]]:
            table = shared if source < program.number_bounds[2] else batched
            elements = slice(source, source + dim * dim)
            planes = table[:, program.columns[elements]] * program.scales[elements]
            if not is_unitary((planes @ [1, 1j]).reshape(-1, dim, dim)):
                raise ValueError(
                    f"a traced gate's {dim}×{dim} matrix is not unitary, so the adjoint method "
                    "can't differentiate the circuit. Make it unitary, or run without jit."
                )


@lru_cache(maxsize=16)
def _outcomes(wires: tuple[int, ...], n_wires: int) -> Array:
    """The outcome on `wires` of each amplitude. It is empty if there are no wires."""
    outcomes = np.zeros((2,) * n_wires if wires else 0, np.int32)
    for place, wire in enumerate(reversed(wires)):
        outcomes[(slice(None),) * wire + (1,)] += 1 << place
    return outcomes.ravel()
