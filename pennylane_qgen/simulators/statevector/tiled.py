"""One run of a program through the CPU kernels, on NumPy arrays."""

from functools import lru_cache

import numpy as np

from ..._checks import check_memory
from ..._threads import thread_map
from ..circuits.fusion import Fused
from . import kernels
from .lanes import CACHE_LINE, empty_lanes

# Amplitudes × steps that are worth a hand-over to another thread.
_PIECE_WORK = 100_000
_MOST_PIECES = 32
# Above this many amplitudes, empty lanes cost memory traffic.
_CACHED_STATE = 2**10


class TiledRun:
    """A function of three real arrays, with a reverse-mode derivative.

    They are the shared angles (1, P), the batched angles (B, Q), and the initial states
    (R, 2ⁿ, planes), of which sample b starts from `rows[b]`. The result is the final states
    (B, 2ⁿ, 2), or the probabilities (B, K, 1) where `outcomes` maps amplitudes to K outcomes.
    """

    def __init__(self, fused: Fused, rows: np.ndarray, outcomes: np.ndarray) -> None:
        self.fused, self.rows, self.outcomes = fused, rows, outcomes

    def forward(
        self, shared: np.ndarray, batched: np.ndarray, initial: np.ndarray, *, keep: bool
    ) -> np.ndarray:
        """`keep` holds on to the final states, which `backward` starts from."""
        self._angles = np.ascontiguousarray(shared), np.ascontiguousarray(batched)
        self._initial_shape = initial.shape
        initial, dtype = np.ascontiguousarray(initial), initial.dtype
        n_samples, size = len(self.rows), initial.shape[1]
        self._wide = size <= _CACHED_STATE or 2 * n_samples * dtype.itemsize >= CACHE_LINE
        width = CACHE_LINE // dtype.itemsize if self._wide else 1
        n_tiles = -(-n_samples // width)
        self._n_marginal = int(self.outcomes[-1]) + 1 if len(self.outcomes) else 0
        n_held = 3 * width + n_samples * (keep + (not self._n_marginal))
        check_memory(
            f"Simulating {n_samples} states of {size.bit_length() - 1} qubits",
            2 * dtype.itemsize * size * n_held,
            "Use a smaller batch, or 'qgen.mps' for a QCNN.",
        )
        # The split ignores the number of threads, so sums round alike however many there are.
        work = n_tiles * size * len(self.fused.program.steps)
        n_pieces = max(1, min(n_tiles, work // _PIECE_WORK, _MOST_PIECES))
        edges = [min(n_samples, n_tiles * k // n_pieces * width) for k in range(n_pieces + 1)]
        self._pieces = [(edges[k], edges[k + 1]) for k in range(n_pieces)]
        self._constants = _constant_lanes(self.fused, dtype, self._wide)
        self._saved = empty_lanes(n_tiles * size * keep, dtype, self._wide)
        shape = (self._n_marginal, 1) if self._n_marginal else (size, 2)
        out = np.empty((n_samples, *shape), dtype)

        def run(piece: tuple[int, int]) -> None:
            fixed = self._fixed_arguments(n_tables=1, n_amplitudes=0 if keep else size)
            kernels.forward(*fixed, initial, self.rows, self.outcomes, self._saved, out, *piece)

        thread_map(run, self._pieces)
        return out

    def backward(
        self, d_out: np.ndarray, *, with_initial: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        shared, batched = self._angles
        n_initial, size, n_planes = self._initial_shape
        d_out = np.array(d_out, shared.dtype, order="C")
        d_batched = np.zeros_like(batched)
        d_initial = np.empty((len(self.rows) * with_initial, size, n_planes), shared.dtype)

        def run(piece: tuple[int, int]) -> np.ndarray:
            fixed = self._fixed_arguments(n_tables=2, n_amplitudes=2 * size)
            d_shared = np.zeros_like(shared)
            cotangents = d_out, d_shared, d_batched, d_initial
            kernels.backward(*fixed, self.outcomes, self._saved, *cotangents, *piece)
            return d_shared

        first, *others = thread_map(run, self._pieces)
        if with_initial and n_initial == 1:
            d_initial = d_initial.sum(0, keepdims=True)
        return sum(others, first), d_batched, d_initial if with_initial else None

    def _fixed_arguments(self, n_tables: int, n_amplitudes: int) -> tuple:
        program = self.fused.program
        table = 16 * program.block_bounds[2] + program.phase_bounds[2]
        count = n_tables * table + n_amplitudes + self._n_marginal
        scratch = empty_lanes(count, self._constants.dtype, self._wide)
        samples = np.zeros(self._constants[0, 0].size, np.intp)
        return program, self._constants, scratch, samples, *self._angles


@lru_cache(maxsize=256)
def _constant_lanes(fused: Fused, dtype: np.dtype, wide: bool) -> np.ndarray:
    lanes = empty_lanes(fused.constants.size, dtype, wide)
    lanes.reshape(len(lanes), 2, -1)[:] = fused.constants.view(float).reshape(-1, 2, 1)
    return lanes
