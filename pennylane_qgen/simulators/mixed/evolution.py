"""Pauli vectors on their way through a circuit: states forwards, or observables backwards."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.typing import TensorLike

from ..._checks import check_memory
from ...templates.outcomes import constant_like
from ..circuits.factors import Factor
from ..statevector.lanes import empty_lanes
from . import kernels
from .blocks import COSINE, LINEAR, PER_SAMPLE, SHARED, SINE, Blocks
from .pauli import grid
from .steps import (
    SMALLEST_VECTOR,
    STEP,
    Wires,
    backward_storage,
    forward_storage,
    plan_route,
    strides_of,
)

Array = np.ndarray

WAY_OUT = "Use fewer qubits, or 'qgen.mps' for a QCNN."


class Evolution:
    """A linear map from vectors on the wires `start` to vectors on the wires `end`.

    `factors` are in the circuit's order. Only the entries `words` of the result are computed, if
    they are given.
    """

    def __init__(
        self,
        factors: Sequence[Factor],
        start: Wires,
        end: Wires,
        dtype: np.dtype,
        words: Array | None = None,
        for_observables: bool = False,
    ) -> None:
        self.end, self.dtype, self.words = end, dtype, words
        self.blocks = Blocks(for_observables)
        self.route = plan_route(factors[:: -1 if for_observables else 1], start, end, self.blocks)
        self.n_wires = max(map(len, self.route.layouts))
        self.sizes = [max(SMALLEST_VECTOR, 4 ** len(layout)) for layout in self.route.layouts]
        self.work = sum(self.sizes) + 256 * self.blocks.levels.count(PER_SAMPLE)
        self.reads_shared = SHARED in self.blocks.levels

    @cached_property
    def program(self) -> kernels.Program:
        self.check_memory(4 * max(self.sizes))
        strides = strides_of(self.route.layouts[-1])
        picks = grid([strides[wire] for wire in self.end])
        return kernels.Program(
            self.blocks.assembly(SHARED),
            self.blocks.assembly(PER_SAMPLE),
            np.array(self.route.steps, STEP),
            np.array(self.sizes),
            picks if self.words is None else picks[self.words],
        )

    @cached_property
    def storages(self) -> tuple:
        return forward_storage(self.sizes), backward_storage(self.sizes)

    @cached_property
    def constants(self) -> tuple[Array, Array]:
        """The constant registers, and their matrices."""
        known = self.blocks.constants
        matrices = np.array(list(known.values()), self.dtype).reshape(-1, 256)
        return np.array(list(known), np.intp), matrices

    def check_memory(self, n_numbers: int) -> None:
        what = f"Simulating {self.n_wires} qubits with noise"
        check_memory(what, n_numbers * self.dtype.itemsize, WAY_OUT)

    def with_tensors(self, shared: TensorLike, batched: TensorLike, x: TensorLike) -> TensorLike:
        """What `Workspace.forward` gives, in the tensors' own operations."""
        program = self.program
        self.check_memory(2 * len(batched) * sum(self.sizes))
        matrices = {k: constant_like(m[None], x) for k, m in self.blocks.constants.items()}
        for assembly, table in [(program.shared, shared), (program.per_sample, batched)]:
            matrices |= self._sums(assembly.terms, table)
            for target, left, right in assembly.products.tolist():
                matrices[target] = matrices[left] @ matrices[right]
        for register, _, _, mask, a, b in self.route.steps:
            rows = grid([4**k for k in reversed(range(self.n_wires)) if mask >> 2 * k & 1])
            columns = grid([place for place, stride in [(4, a), (1, b)] if stride])
            offsets = columns // 4 * a + columns % 4 * b
            x = x[:, rows[:, None] + offsets] @ matrices[register][:, columns]
            x = qml.math.reshape(x, (-1, 16 * len(rows)))
        return x[:, program.picks]

    def _sums(self, terms: Array, table: TensorLike) -> dict[int, TensorLike]:
        angles = table[:, terms["column"].copy()] * constant_like(terms["frequency"].copy(), table)
        functions = {COSINE: qml.math.cos(angles), SINE: qml.math.sin(angles), LINEAR: angles}
        weights: TensorLike = sum(
            values * constant_like(1.0 * (terms["function"] == function), table)
            for function, values in functions.items()
        )
        sums = {}
        for target in np.unique(terms["target"]).tolist():
            own = np.flatnonzero(terms["target"] == target)
            matrices = np.array([self.blocks.constants[k].ravel() for k in terms["constant"][own]])
            flat = weights[:, own] @ constant_like(matrices, table)
            sums[target] = qml.math.reshape(flat, (-1, 16, 16))
        return sums


class Workspace:
    """The buffers with which one thread runs an evolution, one row after another."""

    def __init__(self, evolution: Evolution, for_gradient: bool) -> None:
        self.dtype = evolution.dtype
        evolution.check_memory(self.n_numbers(evolution, for_gradient))
        storage, size = evolution.storages[for_gradient], 256 * len(evolution.blocks.levels)
        matrices, (registers, constants) = self._buffer(size), evolution.constants
        matrices.reshape(-1, 256)[registers] = constants
        self._arguments: list[Any] = [evolution.program, storage, matrices]
        self._arguments += self._buffer(storage.size), self._buffer(kernels.SCRATCH)
        if for_gradient:
            d_matrices = self._buffer(size)
            d_matrices[:] = 0
            self._arguments += d_matrices, self._buffer(2 * max(evolution.sizes))

    @staticmethod
    def n_numbers(evolution: Evolution, for_gradient: bool) -> int:
        return evolution.storages[for_gradient].size + 2 * for_gradient * max(evolution.sizes)

    def forward(self, shared: Array, batched: Array, starts: Array, ends: Array) -> None:
        kernels.forward(*self._arguments[:5], shared, batched, starts, ends)

    def backward(
        self,
        shared: Array,
        batched: Array,
        starts: Array,
        d_ends: Array,
        d_shared: Array,
        d_batched: Array,
    ) -> tuple[Array, Array]:
        """The ends, and the cotangents of the starts. Those of the tables are added in place."""
        ends, d_starts = np.empty_like(d_ends), np.empty_like(starts)
        arrays = shared, batched, starts, ends, d_ends, d_shared, d_batched, d_starts
        kernels.backward(*self._arguments, *arrays)
        return ends, d_starts

    def _buffer(self, size: int) -> Array:
        return empty_lanes(size // 16, self.dtype).reshape(-1)[:size]
