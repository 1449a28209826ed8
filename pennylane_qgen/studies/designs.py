"""The splits on which every model of a study is scored."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from .._checks import TooLargeError, check_count
from ..devices import seeded
from .building import derive_seed
from .data import Data
from .dependence.in_time import in_blocks, places_in_time, run_length, split_in_stretches
from .dependence.leaks import measure_leaks
from .dependence.order import Drift
from .dependence.search import Dependence
from .doubts import Doubts
from .samples import Sample
from .splits import Draws, Rows, Split, Trial, fold_numbers, stratified_order
from .targets import Classification

MOST_ROWS = 200_000
MOST_CLASSES = 100
MOST_SPLITS = 500

FOLDS = 5
_TASK_SPLITS, _TASK_TEST_SIZE = 6, 300
# The streams of random numbers that a study's seed gives.
FOLD, ORDER, TRAIN, TEST, NOISE, FIT = range(6)


@dataclass(frozen=True, eq=False)
class Design:
    """How a study splits its data.

    Attributes:
        trials: Each split, with each of its seeds.
        n_train: The training size that the answers are about.
        description: Words that follow "We measured its score".
        is_given: Whether the user chose the splits.
        notes: What a reader should know about the splits.
        doubts: What the splits leave open.
        careless: If rows depend on each other, a few of the trials that would have ignored that.
    """

    trials: Sequence[Trial]
    n_train: int
    description: str
    is_given: bool = False
    notes: Sequence[str] = ()
    doubts: Doubts = field(default_factory=Doubts)
    careless: Sequence[Trial] = ()

    @property
    def splits(self) -> list[Split]:
        return [trial.split for trial in self.trials if not trial.repeat]


def make_design(
    data: Data,
    seed: int,
    n_train: int | None = None,
    cv: Any = None,
    repeats: int | None = None,
    are_states: bool = False,
    found: Dependence | None = None,
) -> Design:
    """The user's own splits if there are any, five folds of a fixed data set, or a task's draws."""
    n_train = None if n_train is None else check_count("n_train", n_train, 2)
    repeats = None if repeats is None else check_count("repeats", repeats)
    if data.fixed is None:
        if cv is not None:
            raise ValueError(
                "cv= is for a pair (X, y). A task draws its own training and test sets."
            )
        design = _of_task(data, task_size(n_train, are_states), seed)
    else:
        found = found or Dependence(data.fixed.groups, is_vouched_for=True)
        if cv is not None and data.n_test:
            raise ValueError("pass either test= or cv=, since each decides which rows are tested.")
        if cv is not None or data.n_test:
            design = _of_user(data, data.fixed, cv, n_train, seed, found)
        elif found.drift:
            design = _in_time(data.fixed, found.groups, found.drift, n_train, seed)
        else:
            design = _of_folds(data.fixed, n_train, seed)
    # One or two splits can't show how fits vary, so they get several seeds.
    n_splits = len(design.trials)
    if (repeats := repeats or (FOLDS // n_splits if n_splits < 3 else 1)) == 1:
        return design
    trials = [
        replace(trial, seed=derive_seed(trial.seed, k) if k else trial.seed, repeat=k)
        for k in range(repeats)
        for trial in design.trials
    ]
    description = f"{design.description} Each split was fitted with {repeats} seeds."
    return replace(design, trials=trials, description=description)


def task_size(n_train: int | None, are_states: bool) -> int:
    """Models of quantum states are usually trained on a few dozen."""
    return (20 if are_states else 100) if n_train is None else check_count("n_train", n_train, 2)


def as_trials(splits: Sequence[Split], seed: int, is_noise: bool = False) -> list[Trial]:
    return [
        Trial(split, derive_seed(seed, FIT, k, split.n_train, is_noise), k)
        for k, split in enumerate(splits)
    ]


def draws(data: Data, sizes: Sequence[int], seed: int, stream: int) -> list[Split]:
    """A new sample of a task for each size, with a test set unless it is for random labels."""
    n_test = 0 if stream == NOISE else _TASK_TEST_SIZE
    seeds = [
        [derive_seed(seed, each, k, n) for each in (stream, TEST)] for k, n in enumerate(sizes)
    ]
    return [
        Draws(data.task, data.target, n, train_seed, n_test, test_seed)
        for n, (train_seed, test_seed) in zip(sizes, seeds, strict=True)
    ]


def check_size(data: Data) -> None:
    if data.fixed is None:
        return
    if (n_rows := len(data.fixed)) > MOST_ROWS:
        raise TooLargeError(
            f"an audit is limited to {MOST_ROWS:,} rows, but got {n_rows:,}. Audit a random sample."
        )
    n_classes = len(data.classes) if isinstance(data.target, Classification) else 0
    if n_classes > min(MOST_CLASSES, max(2, n_rows // 2)):
        raise ValueError(
            f"the labels have {n_classes:,} different values in {n_rows:,} rows. An audit takes up "
            f"to {MOST_CLASSES} classes, with two rows a class or more. Is this the right column? "
            "If they are amounts, pass target='regression'."
        )


def _of_task(data: Data, n_train: int, seed: int) -> Design:
    trials = as_trials(draws(data, [n_train] * _TASK_SPLITS, seed, TRAIN), seed)
    description = (
        f"on {_TASK_SPLITS} independent pairs of a training set of {n_train:,} samples and a test "
        f"set of {_TASK_TEST_SIZE}."
    )
    return Design(trials, n_train, description)


def _of_folds(rows: Sample, n_train: int | None, seed: int) -> Design:
    folds = fold_numbers(rows, FOLDS, derive_seed(seed, FOLD))
    splits = []
    for k in range(folds.max() + 1):
        train = stratified_order(rows, np.flatnonzero(folds != k), derive_seed(seed, ORDER, k))
        splits.append(Rows(rows, train, np.flatnonzero(folds == k)))
    splits, n_train = _of_size(splits, n_train, seed)
    stratified = "" if rows.labels.dtype.kind == "f" else "stratified "
    description = (
        f"by {stratified}{len(splits)}-fold cross-validation, with {_sizes(splits)} a fold."
    )
    if rows.n_groups < len(rows):
        description += " Each group, and each set of identical rows, was kept within one fold."
    return Design(as_trials(splits, seed), n_train, description)


def _in_time(
    rows: Sample, groups: np.ndarray, drift: Drift, n_train: int | None, seed: int
) -> Design:
    splits, gap = split_in_stretches(rows, places_in_time(rows.groups, groups, drift), drift.reach)
    splits, n_train = _of_size(splits, n_train, seed)
    unit = "rows" if rows.n_groups == len(rows) else "groups"
    trained_on = "what came before it" if splits[0].in_time else "the rest of each class"
    description = (
        f"on {len(splits)} successive stretches in {drift.source}, each after training on "
        f"{trained_on}, less a gap of {gap:,} {unit}, with {_sizes(splits)}. Test rows were "
        f"shuffled and counted in blocks of about {drift.reach:,} {unit}."
    )
    note = (
        f"Neighbours in {drift.source} are alike for about {drift.reach:,} {unit}, as in a time "
        "series, so a shuffled split would let a model copy from them. Each test set is a stretch, "
        f"and its model was trained on {trained_on}, less a gap. If the rows are only sorted, pass "
        "independent=True."
    )
    return Design(as_trials(splits, seed), n_train, description, notes=[note])


def _of_user(
    data: Data, rows: Sample, cv: Any, n_train: int | None, seed: int, found: Dependence
) -> Design:
    """The splits are obeyed as they are. What they let through is measured."""
    if cv is None:
        train, test = np.split(rows.rows, [len(rows) - data.n_test])
        pairs, in_time, how = [(train, test)], False, f"on a fixed test set of {len(test):,} rows"
    else:
        splitter = check_cv(cv, rows.strata, classifier=isinstance(data.target, Classification))
        # A splitter without a random_state draws from NumPy's global generator.
        with seeded(derive_seed(seed, FOLD)):
            pairs = _checked_pairs(splitter.split(rows.inputs, rows.labels, data.groups), rows)
        in_time = all(train.max() < test.min() for train, test in pairs)
        how = _in_words(pairs, type(splitter).__name__, in_time)
    kept_together = found.groups if found.adds_groups else data.groups
    notes, doubts = measure_leaks(found, pairs, in_time, is_grouped=kept_together is not None)
    rows = replace(rows, groups=found.groups)
    if (length := run_length(rows.labels[-data.n_test :] if cv is None else rows.labels)) > 1:
        rows = in_blocks(rows, kept_together, [test for _, test in pairs], length)
        notes.append(
            "Neighbouring rows have similar labels, so they are right or wrong together. Tests and "
            f"intervals count each stretch of about {length:,} test rows as one."
        )
    splits, n_train = _of_size([Rows(rows, *pair, in_time) for pair in pairs], n_train, seed)
    description = f"{how}, with {_sizes(splits)}."
    if length > 1:
        description += f" Test rows were shuffled and counted in blocks of about {length:,}."
    description = " ".join([description, *doubts.of_yes])
    return Design(as_trials(splits, seed), n_train, description, True, notes, doubts)


def _in_words(pairs: Sequence[tuple[np.ndarray, np.ndarray]], splitter: str, in_time: bool) -> str:
    are_several = len(pairs) > 1
    given = "that were given" if are_several else "that was given"
    source = given if splitter.startswith("_") else f"of {splitter}"
    words = f"on the {len(pairs)} splits {source}" if are_several else f"on one split {source}"
    if in_time:
        words += (
            f", {'each ' if are_several else ''}tested on rows that come after its training rows"
        )
        if gap := min(test.min() - train.max() - 1 for train, test in pairs):
            words += f" and a gap of {gap:,}"
    return words


def _checked_pairs(splits: Any, rows: Sample) -> list[tuple[np.ndarray, np.ndarray]]:
    pairs = [(rows.rows[train], rows.rows[test]) for train, test in islice(splits, MOST_SPLITS + 1)]
    if not 0 < len(pairs) <= MOST_SPLITS:
        got = f"more than {MOST_SPLITS}" if pairs else "none"
        raise ValueError(f"cv must give 1 to {MOST_SPLITS} splits, but gave {got}.")
    for k, (train, test) in enumerate(pairs):
        if not len(train) or not len(test):
            raise ValueError(f"split {k} of cv has no {'test' if len(train) else 'training'} rows.")
        if len(shared := np.intersect1d(train, test)):
            raise ValueError(f"split {k} of cv both trains and tests on row {shared[0]}.")
    return pairs


def _of_size(splits: list[Rows], n_train: int | None, seed: int) -> tuple[list[Rows], int]:
    usual = round(np.mean([split.n_train for split in splits]))
    if n_train is None:
        return splits, usual
    if n_train > (most := max(split.n_train for split in splits)):
        raise ValueError(
            f"n_train={n_train} is more than the {most} rows that a split leaves for training."
        )
    return [s.smaller(n_train, derive_seed(seed, ORDER, k)) for k, s in enumerate(splits)], n_train


def _sizes(splits: Sequence[Rows]) -> str:
    sizes = sorted({split.n_train for split in splits})
    span = f"{sizes[0]:,}" if len(sizes) == 1 else f"{sizes[0]:,} to {sizes[-1]:,}"
    return f"{span} training rows"
