"""Derivatives of any order along given directions, as ordinary circuits on the kernels.

Each direction gets a spare wire, which starts in 0. Beside every phase that moves, that wire turns
by a tiny angle ε, with the sign that the phase has on each amplitude. The half of the state in
which the wire is 1 then holds ε times the derivative of the other half. As in the complex-step
method, nothing is subtracted, so the result is exact to rounding however small ε is. The whole is
unitary, so the adjoint method gives its gradient in memory that doesn't grow with depth.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..circuits.factors import Factor, Fixed, Phase, Unitary
from ..circuits.routine import Core, Flags, Motion, Tables
from ..circuits.turns import Turn
from ..readout import Readout
from .workspace import outcomes_of

Array = np.ndarray

# All the turns of a wire add up to less than 2 to this power. The error is the square of that.
_TINY = -32
# A batch goes through in chunks of this many amplitudes.
_CHUNK_AMPLITUDES = 2**21


def moves_a_matrix(factors: Sequence[Factor], motion: Motion) -> bool:
    elements = {e for f in factors if isinstance(f, Unitary) for e in f.entries.ravel().tolist()}
    return any(not elements.isdisjoint(entries) for entries in motion.entries)


class DenseTangents:
    """See `Tangents`. `make_core` takes factors, a number of wires and a readout."""

    def __init__(
        self,
        factors: Sequence[Factor],
        n_wires: int,
        readout: Readout,
        motion: Motion,
        make_core: Callable[[list[Factor], int, Readout], Core],
    ) -> None:
        self._n_wires, self._readout, self._motion = n_wires, readout, motion
        self._n_parts = 2 ** len(motion.entries)
        spares = range(n_wires, n_wires + len(motion.entries))
        # A phase's derivative has a factor of i, which the real turns leave to these gates.
        quarters = [Fixed(wires=(spare,), matrix=np.diag([1, 1j])) for spare in spares]
        extended: list[Factor] = [q.inverse() for q in quarters if motion.moves_initial]
        for factor in factors:
            extended.append(factor)
            for order, (spare, entries) in enumerate(zip(spares, motion.entries, strict=True), 1):
                if isinstance(factor, Phase) and (entry := factor.entry) in entries:
                    offset = order * motion.widths[entry < 0]
                    extended += _turns(factor, spare, entry + (offset if entry >= 0 else -offset))
        self._log_reach = math.frexp(1 + sum(abs(f.scale) for f in extended if type(f) is Turn))[1]
        flips = tuple((spare, "X") for spare in spares)
        words = Readout(words=tuple(word + flips for word in readout.words))
        self._core = make_core([*extended, *quarters], spares.stop, words)

    def values(self, tables: Tables, directions: Sequence[Tables]) -> Array:
        (shared, batched, initial), exponent = self._joined(tables, directions)
        parts = [
            self._read(self._core.forward(shared, batched[rows], initial[starts], False)[0])
            for rows, starts in self._chunks(len(batched), len(initial))
        ]
        return np.ldexp(np.concatenate(parts), -exponent)

    def gradients(
        self, tables: Tables, directions: Sequence[Tables], d_out: Array, needed: Flags
    ) -> Tables:
        joined, exponent = self._joined(tables, directions)
        shared, batched, initial = joined
        d_shared, d_batched, d_initial = map(np.zeros_like, joined)
        for rows, starts in self._chunks(len(batched), len(initial)):
            inputs = shared, batched[rows], initial[starts]
            out, residuals = self._core.forward(*inputs, True)
            found = self._core.backward(*inputs, residuals, self._unread(out, d_out[rows]), needed)
            d_shared += found[0]
            d_batched[rows] = found[1]
            if needed[2]:
                np.add.at(d_initial, starts, found[2])
        (n_shared, n_batched), n_planes = self._motion.widths, tables[2].shape[2]
        d_initial = d_initial[:, :: self._n_parts, :n_planes]
        own = d_shared[:, :n_shared], d_batched[:, :n_batched], d_initial
        return tuple(np.ldexp(each, -exponent) for each in own)

    def _joined(self, tables: Tables, directions: Sequence[Tables]) -> tuple[Tables, int]:
        """The tables of the larger circuit, and the exponent of the product of all the ε."""
        exponents = [_TINY - self._log_reach - _largest_exponent(each) for each in directions]
        tiny = [
            [np.ldexp(table, exponent, dtype=float) for table in direction]
            for direction, exponent in zip(directions, exponents, strict=True)
        ]
        shared, batched = (np.hstack([tables[k], *(each[k] for each in tiny)]) for k in (0, 1))
        n_rows, n_amplitudes, n_planes = tables[2].shape
        initial = np.zeros((n_rows, n_amplitudes, self._n_parts, n_planes))
        initial[:, :, 0] = tables[2]
        for order, direction in enumerate(tiny, 1):
            initial[:, :, self._n_parts >> order] = direction[2]
        initial = initial.reshape(n_rows, n_amplitudes * self._n_parts, n_planes)
        return (shared, batched, initial), sum(exponents)

    def _chunks(self, n_samples: int, n_initial: int) -> Iterator[tuple[slice, Array]]:
        """The samples of each chunk, and the rows of `initial` that they cycle through."""
        size = max(1, _CHUNK_AMPLITUDES // (self._n_parts << self._n_wires))
        for start in range(0, n_samples, size):
            stop = min(start + size, n_samples)
            yield (
                slice(start, stop),
                np.arange(start, stop)[: 1 if n_initial == 1 else None] % n_initial,
            )

    def _read(self, out: Array) -> Array:
        if self._readout.words:
            return out
        parts = out.reshape(len(out), -1, self._n_parts, 2)
        if self._readout.is_state:
            return parts[:, :, -1]
        # The product rule pairs each part with the one that has all the other directions.
        slopes = np.einsum("bipc,bipc->bi", parts, parts[:, :, ::-1])
        slopes = slopes.reshape(len(out), *[2] * self._n_wires)
        kept = [self._n_wires, *self._readout.wires]
        return np.einsum(slopes, [kept[0], *range(self._n_wires)], kept).reshape(len(out), -1)

    def _unread(self, out: Array, d_values: Array) -> Array:
        """The cotangent of `out`, from that of `_read`'s result."""
        if self._readout.words:
            return np.array(d_values, float, order="C")
        parts = out.reshape(len(out), -1, self._n_parts, 2)
        if self._readout.is_state:
            d_parts = np.zeros_like(parts)
            d_parts[:, :, -1] = d_values
            return d_parts
        weights = 2 * d_values[:, outcomes_of(self._readout.wires, self._n_wires), None, None]
        return np.ascontiguousarray(weights * parts[:, :, ::-1])


def _turns(phase: Phase, spare: int, entry: int) -> Iterator[Factor]:
    """Adds the state, times the phase's signs and the angle `entry`, to the spare wire's half."""
    signs = np.array(phase.signs)
    terms = [(signs, 1.0)]
    if phase.controls or not signs.all():
        # A sign of 0 is no unitary gate, but it is half the difference of two.
        terms = [(np.where(signs, side * signs, 1), side / 2) for side in (1, -1)]
    for diagonal, weight in terms:
        flip = Fixed(wires=phase.wires, controls=phase.controls, matrix=np.diag(diagonal * 1.0))
        yield (flip := flip.controlled(spare, True))
        yield Turn(wires=(spare,), signs=(-1, 1), scale=weight * phase.scale, entry=entry)
        yield flip


def _largest_exponent(tables: Tables) -> int:
    largest = max(np.abs(t).max(initial=0, where=np.isfinite(t)) for t in tables)
    return math.frexp(largest)[1]
