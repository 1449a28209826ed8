"""Training and test sets that keep the class shares, and never divide a group."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from ..datasets.task import Task
from .samples import Sample

_SMALL_SHARE = 0.03


@dataclass(frozen=True, eq=False)
class Rows:
    """Two sets of rows of a fixed data set."""

    data: Sample
    train: np.ndarray
    test: np.ndarray | None = None

    @property
    def n_train(self) -> int:
        return len(self.train)

    def samples(self) -> tuple[Sample, Sample | None]:
        return self.data.take(self.train), None if self.test is None else self.data.take(self.test)


@dataclass(frozen=True, eq=False)
class Draws:
    """Two samples of a task, which are drawn where the fit runs."""

    task: Task
    n_train: int
    train_seed: int
    n_test: int = 0
    test_seed: int = 0

    def samples(self) -> tuple[Sample, Sample | None]:
        train = Sample.drawn(self.task, self.n_train, self.train_seed)
        return train, Sample.drawn(self.task, self.n_test, self.test_seed) if self.n_test else None


Split = Rows | Draws


def fold_numbers(data: Sample, most: int, seed: int) -> np.ndarray:
    """Each row's fold, from 0. There are fewer than `most` only if the data can't fill them."""
    codes, counts = np.unique(data.labels, return_inverse=True, return_counts=True)[1:]
    if (n_folds := min(most, counts.max(), data.n_groups)) < 2:
        raise ValueError(
            f"{len(data)} rows in {data.n_groups} group(s) and {len(counts)} classes can't make "
            "a training set and a test set. Identical rows count as one group."
        )
    _, group, sizes = np.unique(data.groups, return_inverse=True, return_counts=True)
    # A group counts for the rarest class in it.
    by_rarity = np.argsort(counts[codes], kind="stable")
    strata = codes[by_rarity[np.unique(group[by_rarity], return_index=True)[1]]]
    numbers = np.empty(len(sizes), int)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        if sizes.max() <= max(1, _SMALL_SHARE * len(data)) and np.bincount(strata).max() >= n_folds:
            # Balancing the sizes of small groups would gain little, and take a millisecond each.
            splits = StratifiedKFold(n_folds, shuffle=True, random_state=seed).split(strata, strata)
            tests = [groups for _, groups in splits]
        else:
            # Before scikit-learn 1.8, this splitter's own shuffle undoes its stratifying.
            renamed = np.random.default_rng(seed).permutation(len(sizes))[group]
            splits = StratifiedGroupKFold(n_folds).split(codes, codes, renamed)
            tests = [group[rows] for _, rows in splits]
    for number, groups in enumerate(tests):
        numbers[groups] = number
    return np.unique(numbers[group], return_inverse=True)[1]


def stratified_order(data: Sample, rows: np.ndarray, seed: int) -> np.ndarray:
    """`rows` in a random order, group after group, in which any stretch has the class shares.

    It opens with a group of each class. The training sets of a curve are its first N rows.
    """
    rng = np.random.default_rng(seed)
    rows = rng.permutation(rows)
    _, first, group = np.unique(data.groups[rows], return_index=True, return_inverse=True)
    labels, places = data.labels[rows[first]], np.empty(len(first))
    for label in np.unique(labels):
        members = rng.permutation(np.flatnonzero(labels == label))
        places[members] = (np.arange(len(members)) + rng.random()) / len(members)
        places[members[0]] -= 1
    return rows[np.argsort(places[group], kind="stable")]


def holdouts(data: Sample, sizes: Sequence[int], n_test: int, seed: int) -> list[Rows]:
    """A training set of each size, and a test set of up to `n_test` rows of other groups."""
    order = stratified_order(data, np.arange(len(data)), seed)
    splits = []
    for size in sizes:
        train, test = order[:size].copy(), np.sort(order[-n_test:])
        if not len(test := test[~np.isin(data.groups[test], data.groups[train])]):
            raise ValueError(
                f"n_train={size} leaves none of the {data.n_groups} groups for testing. "
                "Identical rows count as one group."
            )
        splits.append(Rows(data, train, test))
    return splits


def without_unused_rows(splits: Sequence[Rows]) -> list[Rows]:
    """The same splits, of just the rows that they use, so that a worker is sent no others."""
    data, parts = splits[0].data, [(split.train, split.test) for split in splits]
    used = np.unique(np.concatenate([rows for pair in parts for rows in pair if rows is not None]))
    if len(used) > len(data) // 2:
        return list(splits)
    data = data.take(used)
    return [
        Rows(data, used.searchsorted(train), None if test is None else used.searchsorted(test))
        for train, test in parts
    ]
