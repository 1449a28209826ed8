"""What enters a model's circuits for each row: the work of the classical part before them."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pennylane as qml
import scipy.linalg
from pennylane.operation import Operator
from pennylane.tape import QuantumScript

from ..._checks import to_numpy
from ...datasets.rows import count_rows, take_rows
from ...devices.running import answered
from ...studies.baselines import pauli_expectations
from ...templates import PrepareStates
from .watching import blank, on_numbers

CHUNK = 127
_MOST_FEATURES = 512


class Seen(NamedTuple):
    """The name and wires of each gate, and its numbers, with a row for each sample of a batch."""

    outline: list[tuple]
    numbers: list[np.ndarray]

    @classmethod
    def of_gates(cls, gates: list[Operator]) -> Self:
        return cls([(op.name, op.wires) for op in gates], list(map(_numbers, gates)))

    @classmethod
    def of_tape(cls, tape: QuantumScript) -> Self:
        observables = (mp.obs for mp in tape.measurements if mp.obs is not None)
        outline, numbers = cls.of_gates([*tape.operations, *observables])
        # Which wires are read may depend on the row too.
        read = [("read", mp.wires) for mp in tape.measurements]
        return cls(outline + read, numbers + len(read) * [np.empty((1, 0))])

    @classmethod
    def of_results(cls, tape: QuantumScript, results: Any) -> Self:
        leaves = [
            np.reshape(x, (tape.batch_size or 1, -1)) for x in qml.pytrees.flatten(results)[0]
        ]
        return cls([(k,) for k in range(len(leaves))], leaves)


class _Unaligned(Exception):
    """It doesn't show which of the circuits belong to which row."""


def circuit_inputs(model: Any, *inputs: Any) -> list[np.ndarray]:
    """For each set of rows, the parameters that differ from row to row, as (rows, features).

    No circuit is run. Each gets blank results, so what one circuit passes to another is left out.
    """
    return seen_by_row(model, lambda tape: (Seen.of_tape(tape), blank(tape)), *inputs)


def seen_by_row(
    model: Any, watch: Callable[[QuantumScript], tuple[Seen, Any]], *inputs: Any
) -> list[np.ndarray]:
    """As `circuit_inputs`, where `watch` gives a circuit's numbers and its results."""
    seen: list[Seen] = []

    def record(tape: QuantumScript) -> Any:
        numbers, results = watch(tape)
        seen.append(numbers)
        return results

    def circuits_of(rows: Any, positions: np.ndarray) -> list[Seen]:
        seen.clear()
        # Reading the result waits for any compiled code to finish.
        to_numpy(model.predict(take_rows(rows, positions)))
        return seen.copy()

    with answered(partial(on_numbers, record)):
        try:
            features = _by_chunk(circuits_of, inputs)
        except _Unaligned:
            features = _by_row(circuits_of, inputs)
    features = features[:, np.ptp(features, axis=0) > 1e-9 * np.abs(features).max(0)]
    if features.size:
        # A feature that is uploaded several times counts once.
        features = features[:, np.sort(np.unique(features, axis=1, return_index=True)[1])]
    return np.split(features, np.cumsum([count_rows(each) for each in inputs])[:-1])


def _by_chunk(circuits_of: Any, inputs: tuple) -> np.ndarray:
    """Rolling a chunk's rows shows which circuits read them, and must roll the features too."""
    n_rows = count_rows(inputs[0])
    # Spread over the rows, which may begin with copies of each other.
    probed = np.random.default_rng(0).permutation(n_rows)[: (size := min(CHUNK, n_rows))]
    first, rolled = (circuits_of(inputs[0], np.roll(probed, k)) for k in (0, 1))
    shape = _shape(first)
    if _shape(rolled) != shape:
        raise _Unaligned
    moving = [k for k, pair in enumerate(zip(first, rolled, strict=True)) if not _same(*pair)]
    if not moving:
        return np.empty((sum(map(count_rows, inputs)), 0))
    layouts = (partial(layout, moving, size) for layout in (_side_by_side, _row_after_row))
    for read in layouts:
        if (sample := read(first)).size and np.allclose(np.roll(sample, 1, 0), read(rolled), 1e-4):
            break
    else:
        raise _Unaligned
    spread, parts = sample.std(0), []
    for rows in inputs:
        for start in range(0, n := count_rows(rows), size):
            if _shape(circuits := circuits_of(rows, (start + np.arange(size)) % n)) != shape:
                raise _Unaligned
            parts.append(_narrowed(read(circuits), spread)[: n - start])
    return np.concatenate(parts)


def _side_by_side(moving: list[int], size: int, circuits: list[Seen]) -> np.ndarray:
    """Each circuit is a batch of all the rows."""
    batched = [each for k in moving for each in circuits[k].numbers if len(each) % size == 0]
    return np.hstack([np.empty((size, 0)), *(each.reshape(size, -1) for each in batched)])


def _row_after_row(moving: list[int], size: int, circuits: list[Seen]) -> np.ndarray:
    """Each circuit is for one row, or for a few that follow each other."""
    parts = []
    for numbers in (circuits[k].numbers for k in moving):
        batch = max(map(len, numbers))
        parts.append(np.hstack([np.broadcast_to(a, (batch, a.shape[1])) for a in numbers]).ravel())
    values = np.concatenate(parts)
    return np.empty((size, 0)) if len(values) % size else values.reshape(size, -1)


def _by_row(circuits_of: Any, inputs: tuple) -> np.ndarray:
    """One prediction a row. Which gates there are may depend on the row too."""
    table = []
    for rows in inputs:
        for position in range(count_rows(rows)):
            cells, counts = dict[tuple, float](), Counter[tuple]()
            for circuit in circuits_of(rows, np.array([position])):
                for gate, numbers in zip(*circuit, strict=True):
                    counts[gate] += 1
                    values = enumerate([1.0, *numbers.ravel().tolist()])
                    cells |= {(gate, counts[gate], k): value for k, value in values}
            table.append(cells)
    features = np.nan_to_num(pd.DataFrame(table).to_numpy(float))
    features = features[:, np.ptp(features, axis=0) > 0]
    return _narrowed(features, features.std(0))


def _narrowed(features: np.ndarray, spread: np.ndarray) -> np.ndarray:
    if features.shape[1] <= _MOST_FEATURES:
        return features
    scaled = features / np.where(spread > 1e-6 * spread.max(), spread, spread.max())
    return scipy.linalg.clarkson_woodruff_transform(scaled.T, _MOST_FEATURES, 0).T


def _numbers(op: Operator) -> np.ndarray:
    """With a row for each sample if the gate has a batch, and one row if not."""
    if isinstance(op, PrepareStates):
        return pauli_expectations(op.hyperparameters["states"][op.rows], 1)
    batch = op.batch_size or 1
    arrays = [np.asarray(each) for each in (*op.data, getattr(op, "z", ()))]
    arrays = [part for a in arrays for part in ((a.real, a.imag) if np.iscomplexobj(a) else (a,))]
    rows = [a.reshape(batch if a.shape[:1] == (batch,) else 1, -1) for a in arrays if a.size]
    wide = (np.broadcast_to(each, (batch, each.shape[1])) for each in rows)
    return np.hstack([np.empty((batch, 0)), *wide], dtype=float)


def _shape(circuits: list[Seen]) -> list:
    return [(each.outline, [numbers.shape for numbers in each.numbers]) for each in circuits]


def _same(first: Seen, second: Seen) -> bool:
    return all(map(np.array_equal, first.numbers, second.numbers))
