"""Labelled rows, and which of them belong together."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from .._checks import to_numpy
from ..datasets.rows import as_rows, count_rows, number_copies, take_rows
from ..datasets.task import Task
from .targets import Target

# A task's rows are numbered from their seed times this.
ROWS_A_SEED = 2**24


@dataclass(frozen=True, eq=False)
class Sample:
    """Inputs as the user gave them, and for each row:

    Attributes:
        labels: Its class, or its numbers.
        groups: A number that it shares with the rows that it must never be split from.
        copies: A number that it shares with the rows that are identical to it.
        rows: Its position in the whole data set.
        are_stretches: Whether the groups are stretches of time.
    """

    inputs: Any
    labels: np.ndarray
    groups: np.ndarray
    copies: np.ndarray
    rows: np.ndarray
    are_stretches: bool = False

    @classmethod
    def of(cls, inputs: Any, labels: np.ndarray, groups: Any = None) -> Self:
        """A fixed data set. Identical rows join one group, along with their own groups."""
        copies, n = number_copies(inputs), len(labels)
        joined = copies if groups is None else joined_groups(number_groups(groups, n), copies)
        return cls(inputs, labels, joined, copies, np.arange(n))

    @classmethod
    def drawn(cls, task: Task, n: int, seed: int, target: Target) -> Self:
        """Independent draws, so each row is a group that no other sample shares."""
        inputs, labels = task.sample(n, seed=seed)
        inputs, rows = as_rows(inputs), np.arange(n) + seed * ROWS_A_SEED
        return cls(inputs, target.read(labels, count_rows(inputs)), rows, rows, rows)

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> Self:
        """The sample of these rows."""
        columns = self.labels, self.groups, self.copies, self.rows
        labels, groups, copies, numbers = (column[rows] for column in columns)
        inputs = take_rows(self.inputs, rows)
        return type(self)(inputs, labels, groups, copies, numbers, self.are_stretches)

    @property
    def n_groups(self) -> int:
        return len(np.unique(self.groups))

    @property
    def strata(self) -> np.ndarray:
        """What a split keeps the shares of: the classes. Numbers are all of one stratum."""
        return np.zeros(len(self), int) if self.labels.dtype.kind == "f" else self.labels

    def groupings(self) -> list[Self]:
        """This sample and, if a group has several labels, a copy with its groups cut by label."""
        if self.are_stretches:
            # A shuffle turns a stretch as a whole, which keeps its runs of one label.
            return [self]
        classes, codes = np.unique(self.labels, return_inverse=True, axis=0)
        by_class = replace(self, groups=pd.factorize(self.groups)[0] * len(classes) + codes)
        return [self] if by_class.n_groups == self.n_groups else [self, by_class]

    def shuffles(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """`n` ways to deal out the labels anew: for each row, the row whose label it takes.

        Each group takes the labels of another, in their order but from a random start. Identical
        rows take the same label. With one row a group, these are plain permutations.
        """
        _, group, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        donors = rng.permuted(np.tile(np.arange(len(sizes)), (n, 1)), axis=1)
        if len(sizes) == len(self):
            return np.argsort(group)[donors][:, group]
        by_group, starts = np.lexsort([self.rows, group]), sizes.cumsum() - sizes
        position = np.argsort(by_group) - starts[group]
        _, first, copy = np.unique(self.copies, return_index=True, return_inverse=True)
        group, position = group[first[copy]], position[first[copy]]
        shifts = rng.integers(sizes[donors])[:, group]
        donors = donors[:, group]
        return by_group[starts[donors] + (position + shifts) % sizes[donors]]


def number_groups(groups: Any, n_rows: int) -> np.ndarray:
    names = to_numpy(groups)
    if names.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"groups must have one entry for each of the {n_rows} rows, but got shape "
            f"{names.shape}. For a column of a table, pass table[name]."
        )
    numbers, distinct = pd.factorize(names.ravel())
    if numbers.min() < 0:
        raise ValueError(f"groups has no value in row {numbers.argmin()}. Give every row a group.")
    # Files that were read apart may give one patient as 7 and as "7".
    return pd.factorize(distinct.astype(str))[0][numbers] if names.dtype == object else numbers


def joined_groups(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The finest grouping in which rows that share either number stay together."""
    n = len(first)
    links = scipy.sparse.coo_matrix((np.ones(n), (first, n + second)), shape=(2 * n, 2 * n))
    return pd.factorize(connected_components(links, directed=False)[1][first])[0]
