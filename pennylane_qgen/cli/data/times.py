"""Splits that predict later rows from earlier ones."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import TimeSeriesSplit


def in_time(times: pd.Series) -> tuple[np.ndarray, Any]:
    """The order of the rows, and splits of the sorted rows that never divide one moment."""
    if times.dtype.kind not in "iufmM":
        dates = pd.to_datetime(times, format="ISO8601", utc=True, errors="coerce")
        if len(others := times[dates.isna()]):
            raise ValueError(
                f"--time needs numbers, or dates such as 2024-03-31, but {times.name!r} has "
                f"{others.iloc[0]!r}. Other forms of dates can be read in more than one way."
            )
        times = dates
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
