"""From the data that a command line names to the arguments of a study."""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import TimeSeriesSplit

import pennylane_qgen as qg

from ..studies.building import Builder, tags_of
from .data import SOURCES, Reading, load_data
from .options import TASKS, refuse_any

_TARGETS = {"classifier": "classification", "regressor": "regression"}


@dataclass(frozen=True)
class Source:
    """A data set.

    Attributes:
        name: What tells it from other data in a folder of results.
        options: The arguments of `audit` that belong to the data.
        said: Sentences on what was read.
    """

    name: str | Path
    data: Any
    options: dict[str, Any] = field(default_factory=dict)
    said: list[str] = field(default_factory=list)


def open_source(
    name: str, reading: Reading, qubits: int, target: str | None, seed: int, most_images: int | None
) -> Source:
    if name in TASKS:
        refuse_any(reading.given(), "it is for a table or for images.")
        return Source(name, getattr(qg.datasets, TASKS[name])(qubits), {"target": target})
    if name not in SOURCES and not Path(name).expanduser().exists():
        raise FileNotFoundError(f"{name} is neither a file nor a task ({', '.join(TASKS)}).")
    if reading.time and reading.test:
        raise ValueError("give either --time or --test, since each decides which rows are tested.")
    numeric = None if target is None else target == "regression"
    loaded = load_data(name, reading, seed, numeric=numeric, most_images=most_images)
    data, groups, said, cv = loaded.data, loaded.groups, list(loaded.said), None
    if loaded.times is not None:
        order, cv = _in_time(loaded.times)
        data = data[0].iloc[order], data[1].iloc[order]
        groups = None if groups is None else groups.iloc[order]
        said.append(
            f"Sorted the rows by {loaded.times.name!r}, to predict later from earlier ones. "
            "predictions.csv numbers them in that order."
        )
    print(*said, sep="\n", file=sys.stderr)
    options = {"test": loaded.test, "cv": cv, "groups": groups}
    options |= {"target": "regression" if loaded.is_numeric else "classification"}
    options |= {"kind": "images" if loaded.kind == "images" else None}
    return Source(name if name in SOURCES else Path(name).resolve(), data, options, said)


def target_of(model: Any) -> str | None:
    """What the model says that it predicts, if it says."""
    return _TARGETS.get(tags_of(Builder.of(model).example()).estimator_type)


def _in_time(times: pd.Series) -> tuple[np.ndarray, Any]:
    """The order of the rows, and splits of the sorted rows that never divide one moment."""
    if times.dtype.kind not in "iufmM":
        try:
            times = pd.to_datetime(times, format="ISO8601", utc=True)
        except ValueError:
            raise ValueError(
                f"--time needs numbers, or dates such as 2024-03-31, but {times.name!r} has "
                f"{times.iloc[0]!r}. Other forms of dates can be read in more than one way."
            ) from None
    moments = pd.factorize(times, sort=True)[0]
    order, splitter = np.argsort(moments, kind="stable"), TimeSeriesSplit()
    if (n_moments := moments.max() + 1) <= splitter.n_splits:
        raise ValueError(
            f"--time needs at least {splitter.n_splits + 1} different times, but got {n_moments}."
        )
    if n_moments == len(times):
        return order, splitter
    splits = splitter.split(np.arange(n_moments))
    return order, [[np.flatnonzero(np.isin(moments[order], each)) for each in s] for s in splits]
