"""The core of Pauli propagation."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pennylane.typing import TensorLike

from ..circuits.factors import Factor
from ..circuits.routine import Flags
from .accuracy import SLOPE, Choice, Largest, Tolerance
from .circuit import Circuit, Observable
from .gates import Rotation, pieces_of
from .loaded import Loaded
from .memory import recall, remember
from .products import Products
from .runs import Rows, Run

Array = np.ndarray


@dataclass(frozen=True)
class Propagation:
    """Makes the cores. Their `initial` table is read only if something is `loaded`."""

    n_wires: int
    observables: tuple[Observable, ...]
    loaded: Loaded | None
    accuracy: Tolerance | Largest
    dtype: np.dtype

    def __call__(self, factors: list[Factor]) -> "PauliCore":
        return PauliCore(factors, self)


class _Call(NamedTuple):
    core: "PauliCore"
    tables: Sequence[Array]
    rows: Rows
    choice: Choice


class PauliCore:
    """See `Core`. It has no residuals, because their number isn't known beforehand."""

    def __init__(self, factors: Sequence[Factor], options: Propagation) -> None:
        self.dtype, self.shape = options.dtype, (len(options.observables),)
        self._accuracy, n_wires, loaded = options.accuracy, options.n_wires, options.loaded
        pieces = list(pieces_of(factors, bool(loaded)))
        self.circuit = Circuit(pieces, n_wires, options.observables, bool(loaded))
        self._start = loaded or Products(self.circuit.leading, n_wires)
        # The same for a trace of this circuit, which finds its angles in other columns.
        unplaced = [
            piece._replace(entry=piece.entry < 0)
            if isinstance(piece, Rotation) and piece.entry is not None
            else piece
            for piece in pieces
        ]
        self._key = hashlib.sha256(repr((options, unplaced)).encode()).digest()

    def n_residuals(self, n_samples: int) -> int:
        return 0

    def forward(
        self, shared: Array, batched: Array, initial: Array, keep: bool
    ) -> tuple[Array, Array]:
        values = self.run((shared, batched, initial), keep).values
        return values.astype(self.dtype), np.zeros(0, self.dtype)

    def backward(
        self,
        shared: Array,
        batched: Array,
        initial: Array,
        residuals: Array,
        d_out: Array,
        needed: Flags,
    ) -> list[Array]:
        *_, rows, choice = self._call((shared, batched, initial), True)
        d_tables = rows.pull(choice.run, d_out.reshape(len(batched), -1), needed)
        return [*(np.ascontiguousarray(each, self.dtype) for each in d_tables), initial]

    def reference(self, shared: TensorLike, batched: TensorLike, initial: TensorLike) -> TensorLike:
        raise NotImplementedError(
            "'qgen.pauli' has first derivatives in reverse mode, on the CPU: backward(), qml.grad "
            "and jax.grad. For higher derivatives or forward mode, use 'qgen.statevector'."
        )

    def run(self, tables: Sequence[Array], keep: bool = False) -> Run:
        return self._call(tables, keep).choice.run

    def _call(self, tables: Sequence[Array], keep: bool) -> _Call:
        """A call that comes again gets the same terms, as its backward pass and its trace must."""
        accuracy = self._accuracy.in_force()
        earlier = recall(key := (self._key, keep, accuracy))
        for call in earlier:
            if call.core is self and all(map(np.array_equal, tables, call.tables)):
                return call
        if not all(np.isfinite(table).all() for table in tables):
            raise ValueError("angles and amplitudes must be finite, but got NaN or infinity.")
        rows = Rows(self.circuit, self._start, tables, SLOPE * keep)
        choice = next((call.choice for call in earlier if rows.equals(call.rows)), None)
        choice = choice or accuracy.choose(rows, keep, earlier[0].choice if earlier else None)
        call = _Call(self, [np.array(table) for table in tables], rows, choice)
        remember(key, [call, *(c for c in earlier if c.choice is not choice)])
        return call
