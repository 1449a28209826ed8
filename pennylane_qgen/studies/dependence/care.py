"""Changing a data set so that what was found in it can't leak into a test set."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..data import Data
from ..doubts import Doubts
from ..inputs import counted
from ..samples import Sample
from .columns import quoted
from .search import Dependence, find_dependence

_PROBED_ROWS, _POOL_ROWS = 400, 2000
_FEWEST_DISTINCT = 20


@dataclass(frozen=True, eq=False)
class Care:
    """The data to study, and what was done to it.

    Attributes:
        notes: Sentences for the report's notes.
        methods: The same, more briefly, for a paper.
        doubts: What is still open.
        n_train: The training size, if it had to change.
    """

    data: Data
    notes: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    doubts: Doubts = field(default_factory=Doubts)
    n_train: int | None = None


def with_care(data: Data, found: Dependence, seed: int) -> Care:
    """Group near-copies, deal out identifiers anew, and leave out interpolated rows."""
    assert data.fixed is not None
    rows, notes, methods = replace(data.fixed, groups=found.groups), [], []
    doubts = Doubts(local_likeness=found.local_likeness, may_hide_pattern=found.joins_nearest)
    if n_near := len(found.near_copies):
        notes.append(
            f"Near-copies: {n_near:,} of {len(rows):,} rows lie unusually close to a "
            "few others, and tend to share their labels. Each such set stays on one "
            "side of every split."
        )
        methods.append(f"We kept {n_near:,} near-copies in groups with each other.")
    if found.joins_nearest:
        notes.append(
            "A row's nearest rows tell its label, and no wider pattern does. They may be "
            "relatives, so each row stays with its closest on one side of every split. If the rows "
            "are unrelated, pass independent=True."
        )
        methods.append("We kept each row in a group with its closest, a possible relative.")
    if found.owners:
        names = quoted(found.owners)
        notes.append(
            f"Rows with the same value of {names} tend to share their labels, so they stay on one "
            "side of every split. If that is a real feature, pass independent=True."
        )
        methods.append(f"We grouped the rows by {names}.")
    if found.identifiers:
        rows = replace(rows, inputs=_dealt_anew(rows.inputs, list(found.identifiers), seed))
        names = quoted(list(found.identifiers.values()))
        notes.append(
            f"The labels follow the order of {names}, which seems only to number the rows. Its "
            "values were dealt out at random, so that no model can read the label from it. If it "
            "is a real feature, pass independent=True."
        )
        methods.append(f"We permuted the identifiers in {names}, which followed the labels.")
        missing = (
            f"The values of {names} were dealt out at random, since they seem only to number the "
            "rows. If they do, drop them, and if they are a real feature, pass independent=True."
        )
        doubts += Doubts(of_no=[missing])
    if n_between := found.interpolated.shape[1]:
        rows = rows.take(np.setdiff1d(np.arange(len(rows)), found.interpolated[0]))
        notes.append(
            f"{counted(n_between, 'row')} lie on the line between two others, as after "
            "oversampling by SMOTE, and were left out. Oversample inside your model's fit instead."
        )
        methods.append(f"We left out {n_between:,} rows that were interpolated between others.")
    if notes:
        data = replace(data, source=(rows.inputs, rows.labels), fixed=rows)
    return Care(data, notes, methods, doubts)


def as_pool(data: Data, kind: str, n_train: int, seed: int) -> Care:
    """A task that repeats its samples becomes a fixed data set, so that no test row is a repeat."""
    if _is_our_own(data.task):
        return Care(data)

    def drawn(n: int) -> Sample:
        sample = Sample.drawn(data.task, n, seed, data.target)
        return Sample.of(sample.inputs, sample.labels)

    probe = drawn(max(_PROBED_ROWS, n_train))
    if len(np.unique(find_dependence(probe, kind).groups)) > 0.99 * len(probe):
        return Care(data)
    pool = drawn(max(_POOL_ROWS, 4 * n_train))
    if (n_distinct := pool.n_groups) < _FEWEST_DISTINCT:
        doubt = (
            f"The task has only {counted(n_distinct, 'distinct input')}, so its test rows repeat "
            "its training rows, and a lookup table would score as well."
        )
        return Care(data, [doubt], doubts=Doubts([doubt]))
    by_copy = np.argsort(pool.copies, kind="stable")
    repeat = np.arange(len(pool)) - np.searchsorted(pool.copies[by_copy], pool.copies[by_copy])
    pool = pool.take(np.sort(by_copy[repeat < 1.25 * n_train / n_distinct]))
    pool = Sample.of(pool.inputs, pool.labels)
    note = (
        "The task repeats its samples, so a model could score well by remembering them. A fixed "
        f"set of {len(pool):,} was drawn from it, and split so that no test row is a repeat."
    )
    fixed = replace(data, source=(pool.inputs, pool.labels), fixed=pool)
    n_train = min(n_train, int(0.7 * len(pool)))
    methods = "We drew these from a task that repeats its samples."
    return Care(fixed, [note], [methods], n_train=n_train)


def _is_our_own(task: Any) -> bool:
    """Ours draw from continuous ranges, and need no probing, which can take seconds a state."""
    is_ours = type(task).__module__.startswith("pennylane_qgen.")
    return is_ours and (not hasattr(task, "source") or _is_our_own(task.source))


def _dealt_anew(inputs: Any, positions: list[int], seed: int) -> Any:
    order = np.random.default_rng(seed).permutation(len(inputs))
    if hasattr(inputs, "iloc"):
        dealt = inputs.copy()
        for k in positions:
            dealt.isetitem(k, inputs.iloc[order, k].array)
        return dealt
    columns = np.arange(inputs.shape[1])
    rows = np.where(np.isin(columns, positions), order[:, None], np.arange(len(order))[:, None])
    return inputs[rows, columns]
