"""Running small states, with one sample of the batch in each lane."""

from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from ..._threads import thread_map
from . import kernels
from .sweeps import skipping_zeros
from .workspace import Workspace

Array = np.ndarray

# Amplitudes × steps that are worth a hand-over to another thread.
_PIECE_WORK = 100_000
_MOST_PIECES = 32


class Tiles:
    """`fresh` has the index bits that are 0 in every initial state."""

    def __init__(self, space: Workspace, fresh: int) -> None:
        self.space, self.fresh = space, fresh
        self._work = space.size * len(space.fused.program.steps)
        self._n_values = 0 if space.readout.is_state else space.planes[0]

    @cached_property
    def _fixed(self) -> tuple:
        space, program = self.space, self.space.fused.program
        program = program._replace(steps=skipping_zeros(program.steps, self.fresh))
        return program, space.constants, *space.measured, space.size

    def n_saved(self, n_samples: int) -> int:
        """The lanes that the final states take."""
        return -(-n_samples // self.space.width) * self.space.size

    def forward(self, shared: Array, batched: Array, *rest: Array) -> None:
        def run(piece: tuple[int, int]) -> None:
            scratch = self.space.scratch(1, self.space.size, self._n_values)
            kernels.forward(*self._fixed, *scratch, shared, batched, *rest, *piece)

        thread_map(run, _pieces(len(batched), self.space.width, self._work))

    def backward(
        self, shared: Array, batched: Array, saved: Array, d_out: Array, *rest: Any
    ) -> list[Array]:
        """Returns the parts of the cotangent of `shared`."""
        tables = shared, batched, saved.reshape(-1, 2, self.space.width), d_out

        def run(piece: tuple[int, int]) -> Array:
            scratch = self.space.scratch(2, self.space.size, self._n_values)
            d_shared = np.zeros(shared.shape, shared.dtype)
            kernels.backward(*self._fixed, *scratch, *tables, d_shared, *rest, *piece)
            return d_shared

        return thread_map(run, _pieces(len(batched), self.space.width, self._work))


@lru_cache(maxsize=1024)
def _pieces(n_samples: int, width: int, work_of_tile: int) -> list[tuple[int, int]]:
    n_tiles = -(-n_samples // width)
    n = max(1, min(n_tiles, n_tiles * work_of_tile // _PIECE_WORK, _MOST_PIECES))
    return list(pairwise(min(n_samples, n_tiles * k // n * width) for k in range(n + 1)))
