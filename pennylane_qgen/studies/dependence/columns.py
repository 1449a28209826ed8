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
_FEWEST_OWNERS, _MOST_OWNED = 10, 50
# Unix times from 2001 to 2039, in seconds.
_EARLIEST, _LATEST = 1e9, 2.2e9


def is_time(column: pd.Series) -> bool:
    if column.dtype.kind == "M" or _TIME.fullmatch(str(column.name)):
        return True
    if column.dtype.kind not in "iuf" or column.nunique() < _FEWEST_OWNERS:
        return False
    first, last = column.min(), column.max()
    return any(first / unit >= _EARLIEST and last / unit <= _LATEST for unit in (1, 1e3, 1e6, 1e9))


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


def telling_repeats(column: pd.Series, labels: np.ndarray) -> np.ndarray:
    """Pairs as from `owner_pairs`, if a row's exact value tells its label and a close one doesn't.

    That marks a patient's name or height, whatever the column is called. A real feature tells
    about as much through the next value as through the same one. Texts have no next value.
    """
    rng, is_number = np.random.default_rng(0), column.dtype.kind in "iuf"
    codes, values = pd.factorize(column if is_number else column.astype("string"), sort=is_number)
    if not _FEWEST_OWNERS <= len(values) < len(codes) - _FEWEST_OWNERS:
        return np.empty((2, 0), int)
    is_owned = (codes >= 0) & (np.bincount(codes + 1)[codes + 1] <= _MOST_OWNED)
    places = codes if is_number else rng.permutation(len(values))[codes]
    # Ties are broken at random, since the file may be sorted by class.
    order = rng.permutation(np.flatnonzero(is_owned))
    order = order[np.argsort(places[order], kind="stable")]
    # It is 1 on average between unrelated rows.
    unlike = np.mean(np.diff(labels[order], axis=0) ** 2, axis=1) / 2
    is_same = np.diff(places[order]) == 0
    same, close = unlike[is_same], unlike[~is_same]
    if min(len(same), len(close)) < _FEWEST_OWNERS:
        return np.empty((2, 0), int)
    error = np.sqrt(max(same.var(), close.var(), 1 / 4) * (1 / len(same) + 1 / len(close)))
    if close.mean() - same.mean() < max(0.25, 4 * error):
        return np.empty((2, 0), int)
    return _pairs_with_first(np.where(is_owned, codes, -1))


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
