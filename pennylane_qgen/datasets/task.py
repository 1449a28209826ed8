"""Tasks: distributions of labelled inputs."""

from typing import Any, Protocol, runtime_checkable

import numpy as np

from .._checks import Seed, check_count, finite_array, label_array
from ..states import States

# How many samples stand for a task that doesn't describe itself.
_PROBE_SIZE = 500


@runtime_checkable
class Task(Protocol):
    """Anything with ``sample``. It may also list its labels, as an array ``classes``."""

    def sample(self, n: int, seed: Seed = None) -> tuple[Any, np.ndarray]:
        """`n` inputs and their labels."""


class ArrayTask:
    """A fixed data set as a task. A sample holds no row twice.

    >>> task = qg.datasets.ArrayTask([[0.0], [1.0], [2.0]], ["a", "b", "a"])
    >>> task.classes
    array(['a', 'b'], dtype='<U1')
    """

    def __init__(self, inputs: Any, labels: Any, classes: Any = None) -> None:
        if isinstance(inputs, list | tuple) and inputs and isinstance(inputs[0], States):
            inputs = States.concatenate(inputs)
        self.inputs = inputs if isinstance(inputs, States) else finite_array("inputs", inputs)
        self.labels = label_array(labels, len(self.inputs))
        self.classes = np.unique(self.labels) if classes is None else np.asarray(classes)

    def __len__(self) -> int:
        return len(self.labels)

    def sample(self, n: int, seed: Seed = None) -> tuple[Any, np.ndarray]:
        """`n` of the rows, drawn at random."""
        if check_count("n", n) > len(self):
            raise ValueError(f"asked for {n} samples, but the data set has only {len(self)}.")
        rows = np.random.default_rng(seed).permutation(len(self))[:n]
        return self.inputs[rows], self.labels[rows]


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
