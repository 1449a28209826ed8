"""The dense simulator's core: a program through the CPU kernels, on NumPy arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress

import numpy as np
from pennylane.typing import TensorLike

from ..._checks import check_memory
from ..circuits.factors import Factor
from ..circuits.fusion import Fused, fuse, light_cone
from ..circuits.lowering import is_unitary
from ..circuits.program import KIND, SOURCE, UNITARY, B
from ..circuits.routine import Flags, Motion
from ..readout import Readout
from .lanes import empty_lanes
from .reference import run_with_tensors
from .slices import Slices
from .tangents import DenseTangents, moves_a_matrix
from .tiles import Tiles
from .workspace import Workspace

Array = np.ndarray

# Two tiles of this many wires fill a megabyte, which is a usual second-level cache.
_TILE_WIRES = 12
# Up to this many wires, empty lanes cost less than slicing does.
_SMALL_WIRES = 10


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
        self._noticed = factors if readout.is_state else light_cone(factors, readout.measured)
        fused, self.size = fuse(self._noticed, n_wires, may_turn=True), 2**n_wires
        self.shape = (self.size, 2) if readout.is_state else readout.shape
        self._unitaries = fused.program.steps[fused.program.steps[:, KIND] == UNITARY]
        self.has_unitaries = len(self._unitaries) > 0
        self._space = Workspace(fused, n_wires, readout, dtype)
        self._from_zero, fresh = from_zero, (self.size - 1) * from_zero
        self._tiles, self._slices = Tiles(self._space, fresh), Slices(self._space, fresh)

    @cached_property
    def fused(self) -> Fused:
        """The program without turns, for the reference and for the GPU."""
        return fuse(self._noticed, self.n_wires)

    def n_residuals(self, n_samples: int) -> int:
        return 2 * self._space.width * self._runner(n_samples).n_saved(n_samples)

    def forward(
        self, shared: Array, batched: Array, initial: Array, keep: bool
    ) -> tuple[Array, Array]:
        n_samples, runner = len(batched), self._runner(len(batched))
        check_memory(
            f"Simulating {n_samples} states of {self.n_wires} qubits",
            2 * self.dtype.itemsize * self.size * (3 + n_samples * (keep + self.readout.is_state)),
            "Use a smaller batch, 'qgen.pauli' for expectation values, or 'qgen.mps' for a QCNN.",
        )
        out = np.empty((n_samples, *self._space.planes), self.dtype)
        saved = empty_lanes(keep * runner.n_saved(n_samples), self.dtype)
        runner.forward(shared, batched, initial, saved, out)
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
        if self.has_unitaries:
            self.check_unitaries(shared, batched)
        n_samples, uses = len(batched), self._space.fused.first_uses
        d_out = d_out.reshape(n_samples, *self._space.planes)
        d_batched = np.zeros(batched.shape, self.dtype)
        d_initial = np.empty((n_samples * needed[2], *initial.shape[1:]), self.dtype)
        first_step = min(compress((*uses, 0), needed), default=0)
        d_shared, *more = self._runner(n_samples).backward(
            shared, batched, residuals, d_out, d_batched, d_initial, first_step
        )
        if len(d_initial) > len(initial):
            d_initial = d_initial.reshape(-1, *initial.shape).sum(0)
        return sum(more, d_shared), d_batched, d_initial

    def reference(self, shared: TensorLike, batched: TensorLike, initial: TensorLike) -> TensorLike:
        return run_with_tensors(self.fused, self.n_wires, self.readout, shared, batched, initial)

    def tangents(self, motion: Motion) -> DenseTangents | None:
        if moves_a_matrix(self._noticed, motion):
            return None
        # Single precision has too few exponents for products of tiny angles.
        make_core = partial(DenseCore, dtype=np.dtype(float), from_zero=self._from_zero)
        return DenseTangents(self._noticed, self.n_wires, self.readout, motion, make_core)

    def _runner(self, n_samples: int) -> Tiles | Slices:
        most_wires = _TILE_WIRES if 2 * n_samples >= self._space.width else _SMALL_WIRES
        return self._tiles if self.n_wires <= most_wires else self._slices

    def check_unitaries(self, shared: Array, batched: Array) -> None:
        program = self._space.fused.program
        for source, dim in self._unitaries[:, [SOURCE, B]]:
            table = shared if source < program.number_bounds[2] else batched
            elements = slice(source, source + dim * dim)
            planes = table[:, program.columns[elements]] * program.scales[elements]
            if not is_unitary((planes @ [1, 1j]).reshape(-1, dim, dim)):
                raise ValueError(
                    f"a traced gate's {dim}×{dim} matrix is not unitary, so the adjoint method "
                    "can't differentiate the circuit. Make it unitary, or run without jit."
                )
