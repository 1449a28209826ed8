"""A model whose circuits tell it nothing about the input, since each gives its mean result."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.tape import QuantumScript

from ..._checks import to_numpy
from ...datasets.rows import count_rows, take_rows
from ...devices import seeded
from ...devices.running import answered
from ...studies.replays import Trained
from .watching import blank, is_traced, like

_SAMPLED = (qml.measurements.SampleMP, qml.measurements.CountsMP)
_PROBED_ROWS, _HELD_ROWS = 12, 2
# As a share of the targets' deviation.
_ROUNDING = 1e-3


@contextmanager
def cut_off(model: Any, inputs: Any) -> Iterator[None]:
    """The model predicts `inputs` once. In the block, its circuits give the means of that run."""
    # For each kind of circuit, a list for each call, of its results for each sample of a batch.
    calls: dict[tuple, list[list[list[np.ndarray]]]] = defaultdict(list)
    trees: dict[tuple, Any] = {}

    def observe(tape: QuantumScript, run: Any) -> Any:
        results, kind = run(tape), _kind(tape)
        if not _is_sampled(tape):
            leaves, trees[kind] = qml.pytrees.flatten(results)
            calls[kind].append(seen := list[list[np.ndarray]]())
            store = partial(_store, seen, bool(tape.batch_size))
            if is_traced(leaves):
                store = partial(sys.modules["jax"].debug.callback, store)
            store(*leaves)
        return results

    with answered(observe):
        model.predict(inputs)
    if jax := sys.modules.get("jax"):
        jax.effects_barrier()
    means = {kind: _means(each, count_rows(inputs)) for kind, each in calls.items()}
    counts = Counter[tuple]()

    def constant(tape: QuantumScript, run: Any) -> Any:
        parameters = tape.get_parameters(trainable_only=False)
        if (kind := _kind(tape)) not in means:
            return like(blank(tape), parameters)
        leaves = means[kind][counts[kind] % len(means[kind])]
        counts[kind] += 1
        if tape.batch_size:
            leaves = [np.repeat(each[None], tape.batch_size, 0) for each in leaves]
        return like(qml.pytrees.unflatten(leaves, trees[kind]), parameters)

    with answered(constant):
        yield


def is_bypassed(trained: Trained) -> bool:
    """Whether the input reaches the predictions by any other way than the circuits that we reach.

    The circuits are held at the results of one row at a time. A mean could be 0, and would then
    hide whatever it is multiplied by.
    """
    inputs, labels = trained.tested.inputs, trained.train.labels
    rows = np.arange(min(_PROBED_ROWS, len(trained.tested)))

    def predicted(rows: np.ndarray) -> np.ndarray:
        with seeded(trained.seed):
            said = to_numpy(trained.model.predict(take_rows(inputs, rows)))
        return said.reshape(len(rows), -1)

    for held in rows[:_HELD_ROWS]:
        with cut_off(trained.model, take_rows(inputs, np.full(len(rows), held))):
            first, rolled = predicted(rows), predicted(np.roll(rows, 1))
        are_numbers = labels.dtype.kind == "f"
        if (
            abs(first - rolled) > _ROUNDING * labels.std(0) if are_numbers else first != rolled
        ).any():
            return True
    return False


def _kind(tape: QuantumScript) -> tuple:
    """Not the gates, since those may depend on the input."""
    return tape.shots, *((type(mp), mp.wires, mp.obs and mp.obs.name) for mp in tape.measurements)


def _is_sampled(tape: QuantumScript) -> bool:
    return any(isinstance(mp, _SAMPLED) for mp in tape.measurements)


def _store(seen: list, is_batch: bool, *leaves: Any) -> None:
    seen.append([to_numpy(each).mean(0) if is_batch else to_numpy(each) for each in leaves])


def _means(calls: list[list[list[np.ndarray]]], n_rows: int) -> list[list[np.ndarray]]:
    """A constant result for each call. Where each row has calls of its own, rows are averaged."""
    n, numbers = len(calls), np.arange(len(calls))
    if n < n_rows:
        slots = numbers
    elif n % n_rows:
        slots = 0 * numbers
    else:
        # The outer loop is over the rows or over the circuits. One circuit's results vary less.
        values = np.array([np.concatenate([np.ravel(x) for x in call[0]]) for call in calls])
        spreads = [values.reshape(n_rows, n // n_rows, -1).var(0).sum()]
        spreads += [values.reshape(n // n_rows, n_rows, -1).var(1).sum()]
        slots = (numbers % (n // n_rows), numbers // n_rows)[int(np.argmin(spreads))]
    members: dict[int, list] = defaultdict(list)
    for slot, call in zip(slots.tolist(), calls, strict=True):
        members[slot] += call
    means = {k: [np.mean(x, 0) for x in zip(*each, strict=True)] for k, each in members.items()}
    return [means[slot] for slot in slots.tolist()]
