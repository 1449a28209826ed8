"""Labelled rows, and which of them belong together."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from .._checks import label_array, to_numpy
from ..datasets.rows import as_rows, count_rows, number_copies, take_rows
from ..datasets.task import ArrayTask, Task, as_task, classes_of


@dataclass(frozen=True, eq=False)
class Sample:
    """Inputs as the user gave them, and for each row:

    Attributes:
        labels: Its class.
        groups: A number that it shares with the rows that it must never be split from.
        copies: A number that it shares with the rows that are identical to it.
        rows: Its position in the whole data set.
    """

    inputs: Any
    labels: np.ndarray
    groups: np.ndarray
    copies: np.ndarray
    rows: np.ndarray

    @classmethod
    def whole(cls, task: ArrayTask, groups: Any = None) -> Self:
        """A fixed data set. Identical rows join one group, along with their own groups."""
        copies = number_copies(task.inputs)
        joined = copies if groups is None else _joined(_number_groups(groups, len(task)), copies)
        return cls(task.inputs, task.labels, joined, copies, np.arange(len(task)))

    @classmethod
    def drawn(cls, task: Task, n: int, seed: int) -> Self:
        """Independent draws, so each row is a group that no other sample shares."""
        inputs, labels = task.sample(n, seed=seed)
        inputs, rows = as_rows(inputs), np.arange(n)
        return cls(inputs, label_array(labels, count_rows(inputs)), rows + (seed << 24), rows, rows)

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> Self:
        """The sample of these rows."""
        columns = self.labels, self.groups, self.copies, self.rows
        return type(self)(take_rows(self.inputs, rows), *(column[rows] for column in columns))

    @property
    def n_groups(self) -> int:
        return len(np.unique(self.groups))

    def groupings(self) -> list[Self]:
        """This sample and, if a group has several classes, a copy with its groups cut by class."""
        classes, codes = np.unique(self.labels, return_inverse=True)
        by_class = replace(self, groups=pd.factorize(self.groups)[0] * len(classes) + codes)
        return [self] if by_class.n_groups == self.n_groups else [self, by_class]

    def shuffles(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """`n` ways to deal out the labels anew: for each row, the row whose label it takes.

        Each group takes the labels of another, in their order but from a random start. Identical
        rows take the same label. With one row a group, these are plain permutations.
        """
        _, group, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        by_group, starts = np.argsort(group, kind="stable"), sizes.cumsum() - sizes
        position = np.argsort(by_group) - starts[group]
        _, first, copy = np.unique(self.copies, return_index=True, return_inverse=True)
        group, position = group[first[copy]], position[first[copy]]
        donors = rng.permuted(np.tile(np.arange(len(sizes)), (n, 1)), axis=1)
        shifts = rng.integers(sizes[donors])[:, group]
        donors = donors[:, group]
        return by_group[starts[donors] + (position + shifts) % sizes[donors]]


@dataclass(frozen=True, eq=False)
class Data:
    """What a test runs on: a task, and all of its rows if it is a fixed data set."""

    task: Task
    classes: np.ndarray
    fixed: Sample | None

    @classmethod
    def of(cls, data: Any, groups: Any = None) -> Self:
        """From a task or a pair (X, y), as users pass them."""
        task = as_task(data)
        if isinstance(base := getattr(task, "source", task), ArrayTask) and base is not task:
            raise ValueError(
                "data wraps a fixed data set, whose training and test samples would overlap. Pass "
                "the pair (X, y) itself, or a sample of the wrapper."
            )
        if len(classes := np.unique(classes_of(task))) < 2:
            raise ValueError(
                f"the test needs at least two classes, but the data has only {classes}."
            )
        if isinstance(task, ArrayTask):
            return cls(task, classes, Sample.whole(task, groups))
        if groups is not None:
            raise ValueError("groups are for a pair (X, y). A task's samples are independent.")
        return cls(task, classes, None)

    def example(self) -> Any:
        """One input, to show what kind they are."""
        return Sample.drawn(self.task, 1, seed=0).inputs


def _number_groups(groups: Any, n_rows: int) -> np.ndarray:
    names = to_numpy(groups)
    if names.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"groups must have one entry for each of the {n_rows} rows, but got shape "
            f"{names.shape}. For a column of a table, pass table[name]."
        )
    if (numbers := pd.factorize(names.ravel())[0]).min() < 0:
        raise ValueError(f"groups has no value in row {numbers.argmin()}. Give every row a group.")
    return numbers


def _joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The finest grouping in which rows that share either number stay together."""
    n = len(first)
    links = scipy.sparse.coo_matrix((np.ones(n), (first, n + second)), shape=(2 * n, 2 * n))
    return pd.factorize(connected_components(links, directed=False)[1][first])[0]
