"""Columns that say which row this is, when it was taken, or whom it is from."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy.stats

from ...datasets.rows import names_its_rows
from ..baselines.encoders import as_numbers

_TIME = re.compile(r"(.*[_ ])?(date|datetime|timestamp)|time", re.IGNORECASE)
_OWNER = re.compile(r"(?i:(.*[_ ])?id|patient|subject|participant)|.*[a-z](Id|ID)")
_FEWEST_OWNERS = 10


def is_time(column: pd.Series) -> bool:
    return column.dtype.kind == "M" or bool(_TIME.fullmatch(str(column.name)))


def is_identifier(column: pd.Series) -> bool:
    """Of texts, only those such as "cat_017" count. Sentences are also all different."""
    if is_time(column) or not names_its_rows(column):
        return False
    if column.dtype.kind in "iuf":
        return True
    return column.str.replace(r"\d+", "", regex=True).nunique() <= len(column) / 10


def owner_pairs(column: pd.Series) -> np.ndarray:
    """If it is named like "patient_id": each row, and the first with the same value."""
    if not _OWNER.fullmatch(str(column.name)) or column.nunique() < _FEWEST_OWNERS:
        return np.empty((2, 0), int)
    return _pairs_with_first(pd.factorize(column)[0])


def repeated_together(table: pd.DataFrame) -> Iterator[tuple[list[Any], np.ndarray]]:
    """Three or more measurements that repeat only together, as a patient's do, and those pairs."""
    alike = defaultdict(list)
    for name, column in table.select_dtypes("number").items():
        codes = pd.factorize(column)[0]
        if max(2 * _FEWEST_OWNERS, len(codes) / 100) <= codes.max() + 1 < len(codes):
            alike[codes.tobytes()].append(name)
    for key, names in alike.items():
        if len(names) >= 3:
            yield names, _pairs_with_first(np.frombuffer(key, np.intp))


def _pairs_with_first(codes: np.ndarray) -> np.ndarray:
    _, first, place = np.unique(codes, return_index=True, return_inverse=True)
    pairs = np.array([np.arange(len(codes)), first[place]])
    return pairs[:, (pairs[0] != pairs[1]) & (codes >= 0)]


def order_of(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "biufmM":
        return np.argsort(as_numbers(column), kind="stable")
    return np.argsort(column.astype(str).to_numpy(str), kind="stable")


def follows_labels(order: np.ndarray, labels: np.ndarray) -> bool:
    """Whether standardized labels come in runs, or rise or fall, along `order`."""
    labels, n = labels[order], len(order)
    runs = np.sum(labels[1:] * labels[:-1]) / np.sqrt(n) / np.linalg.norm(labels.T @ labels / n)
    trends = scipy.stats.zscore(np.arange(n)) @ labels / np.sqrt(n)
    return bool(runs > 2.3 or np.abs(trends).max() > scipy.stats.norm.isf(0.005 / len(trends)))


def quoted(names: Any, most: int = 8) -> str:
    shown = ", ".join(f"“{x}”" if isinstance(x, str) else f"column {x}" for x in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
