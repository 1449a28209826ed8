"""The core of Pauli propagation, and what it remembers between calls."""

from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock
from typing import NamedTuple

import cachetools
import numpy as np
from pennylane.typing import TensorLike

from ..circuits.factors import Factor
from ..circuits.routine import Flags
from .accuracy import SLOPE, Choice, Largest, Tolerance
from .circuit import Circuit, Observable
from .gates import pieces_of
from .loaded import Loaded
from .products import Products
from .runs import Rows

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
    tables: Sequence[Array]
    rows: Rows
    choice: Choice


# The last two calls of a core, with or without a gradient. A call that comes again gets the same
# terms, as its backward pass must. Cores outlive their use, so the memory is shared and bounded.
_MOST_TERMS_KEPT, _MOST_CORES_KEPT = 2**22, 32


def _terms_of(calls: Sequence[_Call]) -> int:
    plans = {id(plan): plan.size for call in calls for plan in call.choice.plans.values()}
    return min(_MOST_TERMS_KEPT, sum(plans.values()) + _MOST_TERMS_KEPT // _MOST_CORES_KEPT)


_calls: cachetools.LRUCache = cachetools.LRUCache(_MOST_TERMS_KEPT, _terms_of)
_lock = Lock()


class PauliCore:
    """See `Core`. It has no residuals, because their number isn't known beforehand."""

    def __init__(self, factors: Sequence[Factor], options: Propagation) -> None:
        self.dtype, self.shape = options.dtype, (len(options.observables),)
        self._accuracy, n_wires, loaded = options.accuracy, options.n_wires, options.loaded
        pieces = pieces_of(factors, bool(loaded))
        self._circuit = Circuit(pieces, n_wires, options.observables, bool(loaded))
        self._start = loaded or Products(self._circuit.leading, n_wires)

    def n_residuals(self, n_samples: int) -> int:
        return 0

    def forward(
        self, shared: Array, batched: Array, initial: Array, keep: bool
    ) -> tuple[Array, Array]:
        values = self._call((shared, batched, initial), keep).choice.run.values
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
        _, rows, choice = self._call((shared, batched, initial), True)
        d_tables = rows.pull(choice.run, d_out.reshape(len(batched), -1), needed)
        return [*(np.ascontiguousarray(each, self.dtype) for each in d_tables), initial]

    def reference(self, shared: TensorLike, batched: TensorLike, initial: TensorLike) -> TensorLike:
        raise NotImplementedError(
            "'qgen.pauli' has first derivatives in reverse mode, on the CPU: backward(), qml.grad "
            "and jax.grad. For higher derivatives, forward mode or torch.func.grad, use "
            "'qgen.statevector'."
        )

    def _call(self, tables: Sequence[Array], keep: bool) -> _Call:
        with _lock:
            earlier = _calls.get((self, keep), ())
        for call in earlier:
            if all(map(np.array_equal, tables, call.tables)):
                break
        else:
            if not all(np.isfinite(table).all() for table in tables):
                raise ValueError("angles and amplitudes must be finite, but got NaN or infinity.")
            rows = Rows(self._circuit, self._start, tables, SLOPE * keep)
            choice = self._accuracy.choose(rows, keep, earlier[0].choice if earlier else None)
            call = _Call([np.array(table) for table in tables], rows, choice)
        with _lock:
            _calls[self, keep] = (call, *(each for each in earlier if each is not call))[:2]
        return call
