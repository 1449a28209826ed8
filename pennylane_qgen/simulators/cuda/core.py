"""The dense simulator's forward and backward functions, on tensors that stay on their GPU."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..circuits.program import KIND, SOURCE
from ..circuits.routine import Flags
from ..statevector.core import DenseCore
from .driver import Field, Kernels
from .layout import Side, lay_out, offsets_of, packed_signs, plan_sweeps

# The kernels index a state with 32 bits.
MOST_WIRES = 31

# A state's tile and its cotangent's stay within the 48 KB of shared memory that every GPU gives.
_TILE_BITS = {torch.float32: 11, torch.float64: 10}
_MOST_THREADS = 256
# Small states share a tile of at least this many bits, which is four warps' work.
_FEWEST_TILE_BITS = 9
# No split of the work depends on the GPU, so sums round alike on all that compute alike.
_MOST_BLOCKS = 1024
# Each block has sums of its own, so a very deep circuit gets fewer blocks.
_MOST_SUMS = 2**27
_TERMS_PER_THREAD = 64


class Residuals(NamedTuple):
    """The two sides' tables of gates, and the final states."""

    shared_gates: Tensor
    sample_gates: Tensor
    states: Tensor


class _Tiling(NamedTuple):
    tile_bits: int
    n_parts: int
    n_blocks: int
    n_threads: int


class CudaCore:
    """The program of `core` on one device. The tables are those of `Core`, as torch tensors."""

    def __init__(self, core: DenseCore, kernels: Kernels, device: torch.device) -> None:
        self._kernels, self._device = kernels, device
        self._dtype: torch.dtype = getattr(torch, core.dtype.name)
        self._program, self._n_wires, self._shape = core.fused.program, core.n_wires, core.shape
        self._slice_bits = min(core.n_wires, _TILE_BITS[self._dtype])
        program, n_wires = self._program, core.n_wires
        steps, self._sides = lay_out(program)
        self._sweeps = [
            (self._ints(run), len(run), self._ints(offsets_of(mask)), 2**n_wires - 1 - mask)
            for run, mask in plan_sweeps(steps, n_wires, self._slice_bits)
        ]
        inside = program.block_steps
        self._gates = (
            self._ints(np.column_stack([inside[:, KIND], inside[:, SOURCE], packed_signs(inside)])),
            self._ints(program.block_starts),
            self._reals(core.fused.constants.view(float)),
            self._ints(program.columns),
            self._reals(program.scales),
            int(program.number_bounds[2]),
        )
        self._uses = [self._ints(side.uses) for side in self._sides]
        # A block that differs by sample may hold shared phases too.
        self._is_mixed = any(term[0] in self._sides[0].numbers for term in self._sides[1].terms)
        self._terms: dict[tuple[int, int, int], tuple[Tensor, ...]] = {}
        bits = [1 << (n_wires - 1 - wire) for wire in reversed(core.readout.wires)]
        self._is_state, self._n_values = core.readout.is_state, math.prod(core.shape)
        self._readout = self._ints(bits), len(bits), self._ints(core.readout.masks(n_wires))

    def forward(self, shared: Tensor, batched: Tensor, initial: Tensor) -> tuple[Tensor, Residuals]:
        n_samples, tiling = len(batched), self._tiling(len(batched))
        gates = self._build(0, shared, batched), self._build(1, shared, batched)
        states, source = self._empty(n_samples, 2**self._n_wires, 2), initial
        for sweep in self._sweeps:
            self._sweep("forward", sweep, tiling, gates, 1, source, *source.shape, states)
            source = states
        # The caller owns the result, and may overwrite it before the backward pass.
        out = states.clone() if self._is_state else self._measure(states)
        return out, Residuals(*gates, states)

    def backward(
        self,
        shared: Tensor,
        batched: Tensor,
        initial: Tensor,
        residuals: Residuals,
        d_out: Tensor,
        needed: Flags,
    ) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        n_samples, tiling, (common, own) = len(batched), self._tiling(len(batched)), self._sides
        psi, lam = residuals.states, d_out if self._is_state else self._pull_back(residuals, d_out)
        sums = [
            self._zeros(tiling.n_blocks, 1, common.n_sums) if needed[0] else None,
            self._zeros(tiling.n_parts, n_samples, own.n_sums)
            if needed[1] or (needed[0] and self._is_mixed)
            else None,
        ]
        # The residuals stay as they are, for a graph that is differentiated more than once.
        psi_before = torch.empty_like(psi) if len(self._sweeps) > 1 else psi
        lam_before = torch.empty_like(lam) if self._is_state else lam
        for index, sweep in reversed(list(enumerate(self._sweeps))):
            kept = psi_before if index else None, lam_before if index or needed[2] else None
            fields = psi, *psi.shape, lam, *lam.shape, *kept
            fields += sums[0], common.n_sums, sums[1], own.n_sums
            self._sweep("backward", sweep, tiling, residuals[:2], 2, *fields)
            psi, lam = psi_before, lam_before
        d_shared, d_batched = (
            None if each is None else self._unbuild(side, shared, batched, each)
            for side, each in enumerate(sums)
        )
        if self._is_mixed and d_batched is not None:
            d_batched, mixed = d_batched.split([batched.shape[1], shared.shape[1]], 1)
            d_shared = None if d_shared is None else d_shared + mixed.sum(0)
        if not needed[2]:
            return d_shared, d_batched, None
        d_initial = lam[:, : initial.shape[1], : initial.shape[2]]
        return d_shared, d_batched, d_initial.reshape(-1, *initial.shape).sum(0)

    def _tiling(self, n_samples: int) -> _Tiling:
        tile_bits = max(self._slice_bits, _FEWEST_TILE_BITS)
        n_groups = -(-n_samples // 2 ** (tile_bits - self._slice_bits))
        most = min(_MOST_BLOCKS, 1 + _MOST_SUMS // (1 + sum(side.n_sums for side in self._sides)))
        n_parts = min(2 ** (self._n_wires - self._slice_bits), -(-most // n_groups))
        n_blocks = min(n_groups * n_parts, most)
        return _Tiling(tile_bits, n_parts, n_blocks, min(2**tile_bits // 4, _MOST_THREADS))

    def _sweep(
        self, name: str, sweep: tuple, tiling: _Tiling, gates: tuple, n_tiles: int, *rest: Field
    ) -> None:
        n_reals = n_tiles * 2 * 2**tiling.tile_bits + tiling.n_threads
        sizes = self._n_wires, self._slice_bits, tiling.tile_bits, len(gates[1]), tiling.n_parts
        fields = *sweep, *sizes, *gates, self._sides[1].row_length, *rest
        n_bytes = n_reals * self._dtype.itemsize
        self._kernels.launch(name, tiling.n_blocks, tiling.n_threads, n_bytes, fields)

    def _build(self, index: int, shared: Tensor, batched: Tensor) -> Tensor:
        side, n_rows = self._sides[index], len(batched) if index else 1
        blocks, numbers = side.blocks, side.numbers
        table = self._empty(n_rows, side.row_length, 2)
        gates = *self._gates, shared, batched, batched.shape[1], n_rows
        parts = blocks.start, len(blocks), numbers.start, side.first_element, len(numbers)
        count = n_rows * (4 * len(blocks) + len(numbers))
        self._for_each("build", count, *gates, *parts, side.row_length, table)
        return table

    def _unbuild(self, index: int, shared: Tensor, batched: Tensor, parts: Tensor) -> Tensor:
        """The cotangent of a side's parameters, from the `parts` of its sums."""
        side, n_rows = self._sides[index], parts.shape[1]
        sums = parts.sum(0) if len(parts) > 1 else parts
        slopes = self._empty(n_rows, side.n_slopes)
        rows = sums, side.n_sums, slopes, side.n_slopes
        gates = *self._gates, shared, batched, batched.shape[1], n_rows
        uses = self._uses[index], len(side.uses)
        self._for_each("unbuild", n_rows * 4 * len(side.uses), *gates, *uses, *rows)
        n_own = batched.shape[1] if index else 0
        n_columns = n_own + shared.shape[1] * (self._is_mixed or not index)
        if (key := (index, n_own, n_columns)) not in self._terms:
            self._terms[key] = self._sort_terms(side, n_own, n_columns)
        out = self._empty(n_rows, n_columns)
        self._for_each("collect", out.numel(), *self._terms[key], n_columns, n_rows, *rows, out)
        return out

    def _sort_terms(self, side: Side, n_own: int, n_columns: int) -> tuple[Tensor, ...]:
        """By column. The shared table's columns follow the `n_own` of the batched one."""
        numbers, planes, places = np.array(side.terms, int).reshape(-1, 3).T
        is_shared = numbers < self._program.number_bounds[2]
        columns = self._program.columns[numbers, planes] + n_own * is_shared
        order = np.argsort(columns, kind="stable")
        return (
            self._ints(np.searchsorted(columns[order], np.arange(n_columns + 1))),
            self._ints(np.where(places < 0, side.n_sums + ~places, places)[order]),
            self._reals(self._program.scales[numbers, planes][order]),
        )

    def _measure(self, states: Tensor) -> Tensor:
        n_parts = max(1, 2 ** (self._n_wires - self._readout[1]) // _TERMS_PER_THREAD)
        parts = self._empty(len(states), *self._shape, *[n_parts] * (n_parts > 1))
        self._for_each("measure", parts.numel(), *self._readout_of(states), n_parts, parts)
        return parts.sum(-1) if n_parts > 1 else parts

    def _pull_back(self, residuals: Residuals, d_out: Tensor) -> Tensor:
        lam = torch.empty_like(states := residuals.states)
        self._for_each("pull_back", lam.numel() // 2, *self._readout_of(states), d_out, lam)
        return lam

    def _readout_of(self, states: Tensor) -> tuple[Field, ...]:
        return *self._readout, self._n_values, self._n_wires, len(states), states

    def _for_each(self, name: str, count: int, *fields: Field) -> None:
        """Run a kernel on `count` threads, or on a few more."""
        if count:
            self._kernels.launch(name, -(-count // 128), 128, 0, fields)

    def _empty(self, *shape: int) -> Tensor:
        return torch.empty(shape, dtype=self._dtype, device=self._device)

    def _zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, dtype=self._dtype, device=self._device)

    def _ints(self, values: np.ndarray | list) -> Tensor:
        return torch.tensor(np.array(values, np.int32, order="C"), device=self._device)

    def _reals(self, values: np.ndarray) -> Tensor:
        return torch.tensor(np.array(values, order="C"), dtype=self._dtype, device=self._device)
