"""The data of a study, from whatever form a user passes it in."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse

from .._checks import check_choice, label_array, to_numpy
from .._digest import is_instance
from ..datasets.images.pixels import white_level
from ..datasets.rows import as_rows, count_rows, take_rows
from ..datasets.task import ArrayTask, Task, as_task, check_aligned, classes_of, probe
from ..states import States
from .samples import Sample, number_groups
from .targets import Classification, Regression, Target


@dataclass(frozen=True, eq=False)
class Data:
    """A task, or a fixed data set.

    Attributes:
        source: The task, or the inputs and labels of a fixed data set.
        fixed: All the rows of a fixed data set, with those of a given test set last.
        groups: The user's own groups, as numbers.
        n_test: The size of a given test set.
    """

    source: Any
    target: Target
    fixed: Sample | None = None
    groups: np.ndarray | None = None
    n_test: int = 0

    @classmethod
    def of(
        cls, data: Any, groups: Any = None, target: str = "classification", test: Any = None
    ) -> Self:
        """From a task or a pair (X, y)."""
        check_choice("target", target, (Classification.name, Regression.name))
        if isinstance(data, ArrayTask | tuple | list):
            return cls._of_pair(data, groups, target, test)
        task = as_task(data)
        if isinstance(getattr(task, "source", None), ArrayTask):
            raise ValueError(
                "data wraps a fixed data set, whose training and test samples would overlap. Pass "
                "the pair (X, y) itself, or a sample of the wrapper."
            )
        if groups is not None:
            raise ValueError("groups are for a pair (X, y). A task's samples are independent.")
        if test is not None:
            raise ValueError("test= is for a pair (X, y). A task draws its own test sets.")
        if target == Regression.name:
            inputs, labels = probe(task)
            return cls(task, _numbers(Regression().read(labels, count_rows(inputs))))
        return cls(task, _classes(classes_of(task)))

    @classmethod
    def _of_pair(cls, data: Any, groups: Any, kind: str, test: Any) -> Self:
        (inputs, labels), n_test = _read_pair("data", data, kind), 0
        if test is not None:
            test_inputs, test_labels = _read_pair("test", test, kind)
            _check_alike(labels, test_labels)
            n_test = len(test_labels)
            if groups is not None and len(groups) == len(labels):
                raise ValueError(
                    "groups covers only the training rows, so nothing shows which test rows are "
                    "related to them or to each other. Add the test rows' groups at its end."
                )
            inputs, labels = _stacked(inputs, test_inputs), np.concatenate([labels, test_labels])
        if groups is not None:
            for rows in inputs, _indexed_labels(data, test):
                check_aligned(rows, groups, "groups")
            groups = number_groups(groups, len(labels))
        listed = np.union1d(getattr(data, "classes", labels), labels)
        target = _numbers(labels) if kind == Regression.name else _classes(listed)
        return cls((inputs, labels), target, Sample.of(inputs, labels, groups), groups, n_test)

    @property
    def task(self) -> Task:
        assert self.fixed is None
        return self.source

    @property
    def classes(self) -> np.ndarray:
        assert isinstance(self.target, Classification)
        return self.target.classes

    def example(self) -> Any:
        """One input, to show what kind they are."""
        if self.fixed is None:
            return Sample.drawn(self.task, 1, 0, self.target).inputs
        return take_rows(self.fixed.inputs, np.arange(1))


def _read_pair(name: str, pair: Any, kind: str) -> tuple[Any, np.ndarray]:
    inputs, labels = (pair.inputs, pair.labels) if isinstance(pair, ArrayTask) else _two(name, pair)
    check_aligned(inputs, labels, "y")
    n_rows = count_rows(inputs := as_rows(inputs))
    if kind == Regression.name:
        return inputs, Regression().read(labels, n_rows)
    if (values := to_numpy(labels)).dtype.kind == "f" and (values % 1 > 0).any():
        raise ValueError(
            "labels must be integers or strings, but got continuous values. To predict numbers, "
            "give qg.audit a scikit-learn regressor such as qg.Regressor, or target='regression'."
        )
    return inputs, label_array(labels, n_rows)


def _indexed_labels(*pairs: Any) -> pd.Series | pd.DataFrame | None:
    """The labels of all the pairs that were given, if each has an index."""
    parts = [None if isinstance(each, ArrayTask) else each[1] for each in pairs if each is not None]
    are_indexed = all(isinstance(each, pd.Series | pd.DataFrame) for each in parts)
    return pd.concat(parts) if are_indexed else None


def _two(name: str, pair: Any) -> tuple[Any, Any]:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        got = f"{len(pair)} items" if isinstance(pair, tuple | list) else type(pair).__name__
        raise TypeError(f"{name} must be a pair (X, y), but got {got}.")
    if all(isinstance(each, tuple) and len(each) == 2 for each in pair):
        raise TypeError(
            f"{name} must be one pair (X, y), but got two. Pass the training pair as the data, and "
            "the other as test=."
        )
    return pair[0], pair[1]


def _classes(classes: np.ndarray) -> Classification:
    if len(classes := np.unique(classes)) < 2:
        raise ValueError(f"the test needs at least two classes, but the data has only {classes}.")
    return Classification(classes)


def _numbers(labels: np.ndarray) -> Regression:
    if not np.ptp(labels, axis=0).all():
        raise ValueError("a target has the same value in every row, so R² is not defined.")
    # The intervals rest on fourth powers of the errors.
    if (size := np.abs(labels).max(axis=0)).max() > 1e60 or size.min() < 1e-60:
        raise ValueError(
            "the targets must have a size between 1e-60 and 1e60, but the largest of each is "
            f"{size}. Pass them in other units."
        )
    return Regression(labels[0].size)


def _check_alike(labels: np.ndarray, test_labels: np.ndarray) -> None:
    kinds = [(each.dtype.kind == "U", each.shape[1:]) for each in (labels, test_labels)]
    if kinds[0] != kinds[1]:
        raise ValueError(
            f"the test labels must be like the training labels, such as {labels[0].tolist()!r}, "
            f"but got {test_labels[0].tolist()!r}."
        )
    if labels.dtype.kind != "f" and len(unknown := np.setdiff1d(test_labels, labels)):
        raise ValueError(
            f"the test set has the class {unknown[0].item()!r}, which no training row has, so no "
            "model could predict it."
        )


def _check_same_white(first: np.ndarray, second: np.ndarray) -> None:
    """The type of pixels gives their scale, which joining two types would lose."""
    may_be_pixels = first.ndim > 2 or "u" in (first.dtype.kind, second.dtype.kind)
    if may_be_pixels and white_level(first.dtype) != white_level(second.dtype):
        raise ValueError(
            f"the test inputs are {second.dtype}, but the training inputs are {first.dtype}. Give "
            "both one type and one scale, such as floats in [0, 1] for images."
        )


def _stacked(first: Any, second: Any) -> Any:
    """The rows of both, in the type that they came in."""
    forms = [(type(each).__name__, getattr(each, "shape", ())[1:]) for each in (first, second)]
    if forms[0] != forms[1]:
        raise ValueError(
            "the test inputs must be like the training inputs, a {} with rows of shape {}, but got "
            "a {} with rows of shape {}.".format(*forms[0], *forms[1])
        )
    if isinstance(first, np.ndarray) or is_instance(first, "torch", "Tensor"):
        _check_same_white(*(to_numpy(each[:1]) for each in (first, second)))
    if isinstance(first, pd.DataFrame) and not first.columns.equals(second.columns):
        raise ValueError(
            f"the test table must have the columns {list(first)}, but has {list(second)}."
        )
    if isinstance(first, pd.DataFrame | pd.Series):
        return pd.concat([first, second])
    if isinstance(first, States):
        return States.concatenate([first, second])
    if scipy.sparse.issparse(first):
        return scipy.sparse.vstack([first, second], "csr")
    if is_instance(first, "torch", "Tensor"):
        import torch

        return torch.cat([first, second])
    return first + second if isinstance(first, list) else np.concatenate([first, second])
