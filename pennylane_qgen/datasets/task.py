"""Tasks: distributions of labelled inputs."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from .._checks import Seed, check_count, label_array
from .rows import as_rows, count_rows, take_rows

# How many samples stand for a task that doesn't describe itself.
_PROBE_SIZE = 500


@runtime_checkable
class Task(Protocol):
    """Anything with ``sample``. It may also list its labels, as an array ``classes``."""

    def sample(self, n: int, seed: Seed = None) -> tuple[Any, np.ndarray]:
        """`n` inputs and their labels."""


class ArrayTask:
    """A fixed data set as a task. A sample holds no row twice.

    Args:
        inputs: One row a sample: an array, a tensor, a DataFrame, a sparse matrix, `States` or a
            list. Samples keep that type, except that a list of rows of numbers becomes an array.
        labels: Integers or strings, one a row.
        classes: Every possible label. The default is those in `labels`.

    >>> task = qg.datasets.ArrayTask([[0.0], [1.0], [2.0]], ["a", "b", "a"])
    >>> task.classes
    array(['a', 'b'], dtype='<U1')
    """

    def __init__(self, inputs: Any, labels: Any, classes: Any = None) -> None:
        self.inputs = as_rows(inputs)
        self.labels = label_array(labels, count_rows(self.inputs))
        check_aligned(inputs, labels, "y")
        self.classes = np.unique(self.labels) if classes is None else np.asarray(classes)

    def __len__(self) -> int:
        return len(self.labels)

    def sample(self, n: int, seed: Seed = None) -> tuple[Any, np.ndarray]:
        """`n` of the rows, drawn at random."""
        if check_count("n", n) > len(self):
            raise ValueError(f"asked for {n} samples, but the data set has only {len(self)}.")
        rows = np.random.default_rng(seed).permutation(len(self))[:n]
        return take_rows(self.inputs, rows), self.labels[rows]


def check_aligned(rows: Any, column: Any, name: str) -> None:
    if not all(isinstance(each, pd.DataFrame | pd.Series) for each in (rows, column)):
        return
    if not rows.index.equals(column.index) and set(rows.index) == set(column.index):
        raise ValueError(
            f"the rows and {name} have the same index in different orders. Pass "
            f"{name}.loc[X.index] to pair them by index, or {name}.to_numpy() to pair them by "
            "position."
        )


def as_task(data: Any) -> Task:
    if isinstance(data, tuple | list) and len(data) == 2:
        return ArrayTask(*data)
    if isinstance(data, Task):
        return data
    raise TypeError(
        f"data must be a task with sample(n, seed=), or a pair (X, y), "
        f"but got {type(data).__name__}."
    )


def probe(task: Task) -> tuple[Any, np.ndarray]:
    """The same large sample every time, from which to learn a task's statistics."""
    if isinstance(task, ArrayTask):
        return task.inputs, task.labels
    return task.sample(_PROBE_SIZE, seed=0)


def classes_of(task: Task) -> np.ndarray:
    classes = getattr(task, "classes", None)
    return np.unique(np.asarray(probe(task)[1])) if classes is None else np.asarray(classes)
