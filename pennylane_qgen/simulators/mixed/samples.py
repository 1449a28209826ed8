"""The side of a simulation that differs by sample. It meets the observables halfway."""

import random
from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any, NamedTuple, TypeVar

import cachetools
import numpy as np

from ..._threads import thread_map
from ..circuits.routine import Flags
from .amplitudes import Amplitudes
from .evolution import Evolution, Workspace
from .pauli import from_folded, to_folded

Array = np.ndarray
Result = TypeVar("Result")

# A batch goes through in chunks of about this many numbers, so memory doesn't grow with it.
_CHUNK_NUMBERS = 2**19
# The work that is worth a hand-over to another thread.
_PIECE_WORK = 2**20
_MOST_PIECES = 8
# All the threads' workspaces together stay below this many numbers, unless one alone is larger.
_THREAD_NUMBERS = 2**27

# Training sends the same states through the same noisy preparation at every step. Cycling through
# more of them than fit would make every look-up in a least-recently-used cache fail.
_prepared: cachetools.RRCache = cachetools.RRCache(
    maxsize=2**30, choice=random.Random(0).choice, getsizeof=lambda end: 2**14 + end.nbytes
)
_prepared_lock = Lock()
_SEEN_ONCE = np.zeros(0)


class NamedTables(NamedTuple):
    """A core's three tables, or their cotangents."""

    shared: Array
    batched: Array
    initial: Array

    def initial_rows(self, rows: slice) -> Array:
        return np.arange(rows.start, rows.stop) % len(self.initial)


class Loaded:
    """Loaded states that meet no gate of their own. Only the observables move."""

    def __init__(self, amplitudes: Amplitudes) -> None:
        self.amplitudes = amplitudes

    def values(self, tables: NamedTables, observables: Array | None) -> Array:
        folded = _one_by_one(to_folded, observables)
        chunks = [tables.initial[rows] for rows in self._chunks(tables)]
        values = np.concatenate([self.amplitudes.expectations(each, folded) for each in chunks])
        return values[tables.initial_rows(slice(0, len(tables.batched)))]

    def pull_back(
        self,
        tables: NamedTables,
        observables: Array | None,
        d_values: Array,
        needed: Flags,
        d: NamedTables,
    ) -> Array | None:
        """Add to the cotangents `d`, and return that of the observables."""
        d_values = d_values.reshape(-1, len(tables.initial), d_values.shape[1]).sum(0)
        folded, d_folded = _one_by_one(to_folded, observables) if needed[2] else None, 0
        for rows in self._chunks(tables):
            initial = tables.initial[rows]
            d_folded += self.amplitudes.pull_back_observables(initial, d_values[rows])
            if folded is not None:
                d.initial[rows] = self.amplitudes.pull_back_expectations(
                    initial, folded, d_values[rows]
                )
        return _one_by_one(from_folded, d_folded)

    @staticmethod
    def _chunks(tables: NamedTables) -> list[slice]:
        return _chunks(range(len(tables.initial)), _CHUNK_NUMBERS // tables.initial[0].size)


class Evolved:
    """States that go through `evolution`, from `amplitudes` or else from no wires at all.

    Their values are the dot products of its results with the observables, or without any
    observables the results themselves.
    """

    def __init__(self, evolution: Evolution, amplitudes: Amplitudes | None) -> None:
        self.evolution, self.amplitudes = evolution, amplitudes
        self._size = max(len(evolution.program.picks), amplitudes.dim**2 if amplitudes else 1)
        is_costly = evolution.work > 3 * self._size and 4**6 <= self._size <= 4**12
        self._is_remembered = is_costly and not (amplitudes or evolution.reads_shared)

    def values(self, tables: NamedTables, observables: Array | None) -> Array:
        def run(workspace: Workspace, chunks: Sequence[slice]) -> list[Array]:
            if observables is None:
                return [self._forward(workspace, tables, rows) for rows in chunks]
            return [self._ends(workspace, tables, rows) @ observables.T for rows in chunks]

        pieces = self._in_pieces(run, len(tables.batched), for_gradient=False)
        return np.concatenate([values for piece in pieces for values in piece])

    def pull_back(
        self,
        tables: NamedTables,
        observables: Array | None,
        d_values: Array,
        needed: Flags,
        d: NamedTables,
    ) -> Array | None:
        """Add to the cotangents `d`, and return that of the observables."""
        goes_back = needed[1] or needed[2] or (needed[0] and self.evolution.reads_shared)
        if not goes_back and observables is None:
            return None
        d_initial = np.zeros((len(d_values) * needed[2], *d.initial.shape[1:]), d.initial.dtype)

        def back(workspace: Workspace, rows: slice, d_shared: Array) -> Array:
            d_ends = d_values[rows] if observables is None else d_values[rows] @ observables
            inputs = tables.shared, tables.batched[rows], self._starts(tables, rows)
            ends, d_starts = workspace.backward(*inputs, d_ends, d_shared, d.batched[rows])
            if needed[2] and self.amplitudes:
                initial = tables.initial[tables.initial_rows(rows)]
                d_initial[rows] = self.amplitudes.pull_back_vectors(initial, d_starts)
            return ends

        def run(workspace: Workspace, chunks: Sequence[slice]) -> tuple[Array, Array]:
            d_shared = np.zeros_like(d.shared)
            d_observables = np.zeros(0) if observables is None else np.zeros_like(observables)
            for rows in chunks:
                ends = (
                    back(workspace, rows, d_shared)
                    if goes_back
                    else self._ends(workspace, tables, rows)
                )
                if observables is not None:
                    d_observables += np.dot(d_values[rows].T, ends)
            return d_shared, d_observables

        d_shared, d_observables = zip(*self._in_pieces(run, len(d_values), goes_back), strict=True)
        d.shared[:] += sum(d_shared)
        d.initial[:] += d_initial.reshape(-1, *d.initial.shape).sum(0)
        return None if observables is None else sum(d_observables[1:], d_observables[0])

    def _starts(self, tables: NamedTables, rows: slice) -> Array:
        if self.amplitudes is None:
            return np.ones((rows.stop - rows.start, 1), tables.shared.dtype)
        vectors = self.amplitudes.pauli_vectors(tables.initial[tables.initial_rows(rows)])
        return np.ascontiguousarray(vectors)

    def _forward(self, workspace: Workspace, tables: NamedTables, rows: slice) -> Array:
        starts = self._starts(tables, rows)
        ends = np.empty((len(starts), len(self.evolution.program.picks)), starts.dtype)
        workspace.forward(tables.shared, tables.batched[rows], starts, ends)
        return ends

    def _ends(self, workspace: Workspace, tables: NamedTables, rows: slice) -> Array:
        """A state is kept from its second time on, so a set that is read once fills no memory."""
        if not self._is_remembered:
            return self._forward(workspace, tables, rows)
        ends: list[Any] = []
        for b in range(rows.start, rows.stop):
            key = self.evolution, tables.batched[b].tobytes()
            with _prepared_lock:
                end = known = _prepared.get(key)
            if known is None or known is _SEEN_ONCE:
                end = self._forward(workspace, tables, slice(b, b + 1))
                with _prepared_lock:
                    _prepared[key] = _SEEN_ONCE if known is None else end
            ends.append(end)
        return ends[0] if len(ends) == 1 else np.concatenate(ends)

    def _in_pieces(
        self, run: Callable[[Workspace, Sequence[slice]], Result], n_rows: int, for_gradient: bool
    ) -> list[Result]:
        """No split depends on the number of threads, so sums round alike however many run."""
        n_threads = _THREAD_NUMBERS // Workspace.n_numbers(self.evolution, for_gradient)
        work = self._size if self._is_remembered and not for_gradient else self.evolution.work
        n = max(1, min(n_rows * work // _PIECE_WORK, n_rows, _MOST_PIECES, n_threads))

        def run_piece(k: int) -> Result:
            rows = range(n_rows * k // n, n_rows * (k + 1) // n)
            chunks = _chunks(rows, _CHUNK_NUMBERS // self._size)
            return run(Workspace(self.evolution, for_gradient), chunks)

        return thread_map(run_piece, range(n))


def _one_by_one(function: Callable[[Array], Array], stack: Any) -> Array:
    """On many wires that is faster, because each one's steps then stay in the cache."""
    size = _CHUNK_NUMBERS // 8 // stack[0].size
    return np.concatenate([function(stack[rows]) for rows in _chunks(range(len(stack)), size)])


def _chunks(rows: range, size: int) -> list[slice]:
    size = max(1, size)
    return [slice(start, min(start + size, rows.stop)) for start in rows[::size]]
