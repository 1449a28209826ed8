"""Training and test sets that keep the class shares, and never divide a group."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from .._digest import digest
from ..datasets.task import Task
from .samples import Sample
from .targets import Target

_SMALL_SHARE = 0.03


@dataclass(frozen=True, eq=False)
class Rows:
    """Two sets of rows of a fixed data set. With `in_time`, every test row comes later."""

    data: Sample
    train: np.ndarray
    test: np.ndarray | None = None
    in_time: bool = False

    @property
    def n_train(self) -> int:
        return len(self.train)

    def samples(self) -> tuple[Sample, Sample | None]:
        return self.data.take(self.train), None if self.test is None else self.data.take(self.test)

    def identity(self) -> str:
        """What tells it from any other split of the same data."""
        sides = [rows for rows in (self.train, self.test) if rows is not None]
        alike = [np.unique(self.data.groups[rows], return_inverse=True)[1] for rows in sides]
        return digest([[self.data.rows[rows] for rows in sides], alike, self.in_time])

    def smaller(self, n_train: int, seed: int) -> "Rows":
        """With fewer training rows: the latest, or else a stratified sample, group after group."""
        if n_train >= self.n_train:
            return self
        if self.in_time:
            return replace(self, train=self.train[-n_train:])
        return replace(self, train=stratified_order(self.data, self.train, seed)[:n_train])


@dataclass(frozen=True, eq=False)
class Draws:
    """Two samples of a task, which are drawn where the fit runs."""

    task: Task
    target: Target
    n_train: int
    train_seed: int
    n_test: int = 0
    test_seed: int = 0
    in_time: ClassVar[bool] = False

    def samples(self) -> tuple[Sample, Sample | None]:
        train = Sample.drawn(self.task, self.n_train, self.train_seed, self.target)
        if not self.n_test:
            return train, None
        return train, Sample.drawn(self.task, self.n_test, self.test_seed, self.target)

    def identity(self) -> str:
        return f"{self.n_train} from {self.train_seed}, {self.n_test} from {self.test_seed}"


Split = Rows | Draws


@dataclass(frozen=True, eq=False)
class Trial:
    """A split, and the seed that a model gets on it.

    Attributes:
        number: The split's, among those of its arm.
        repeat: Which of the seeds on that split this is.
    """

    split: Split
    seed: int
    number: int
    repeat: int = 0


def label_reuse(splits: Sequence[Split]) -> float:
    """From 0 to 1: how far each split is tested on rows that the others train on, and the reverse.

    Two rows that agree by luck are then counted twice, once with each as the test row, so a score's
    variance can be 1 + this times what its rows imply. It is 1 for k folds, and 0 for a split in
    time, a fixed test set or a task.
    """
    tested = [each for each in splits if isinstance(each, Rows) and each.test is not None]
    if len(tested) < 2:
        return 0.0
    train, test = np.zeros((2, len(tested), len(tested[0].data)), np.float32)
    for k, split in enumerate(tested):
        train[k, split.train], test[k, split.test] = 1, 1
    crossing, sizes = test @ train.T, test.sum(1)
    scale = 1 / np.sqrt(sizes * train.sum(1))
    mutual = scale @ (crossing * crossing.T) @ scale
    return float(min(1, mutual / np.sum((sizes**-0.5 @ test) ** 2)))


def fold_numbers(data: Sample, most: int, seed: int) -> np.ndarray:
    """Each row's fold, from 0. There are fewer than `most` only if the data can't fill them."""
    codes, counts = np.unique(data.strata, return_inverse=True, return_counts=True)[1:]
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
    labels, places = data.strata[rows[first]], np.empty(len(first))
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
