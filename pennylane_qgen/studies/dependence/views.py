"""Inputs of any kind as arrays of features, in which related rows lie close together."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy.fft
import scipy.linalg
import scipy.sparse
from sklearn.preprocessing import normalize

from ...states import as_states
from ..baselines.encoders import TableEncoder, as_frame, flattened
from .neighbours import nearest

_MOST_FEATURES = 128
_CHUNK = 4096
# A column with no more values than this is a set of categories.
_FEW_VALUES = 10
_MANY_COLUMNS = 20
_MOST_REWEIGHTED_ROWS, _REWEIGHTINGS = 5000, 6


def as_table(inputs: Any, kind: str) -> pd.DataFrame | None:
    """The columns of a table, if it is narrow enough for them to mean something one by one."""
    if kind != "table" or scipy.sparse.issparse(inputs):
        return None
    return table if (table := as_frame(inputs)).shape[1] <= 4 * _MOST_FEATURES else None


def table_features(table: pd.DataFrame) -> np.ndarray:
    return TableEncoder().fit_transform(table)


def other_features(inputs: Any, kind: str) -> np.ndarray | None:
    """For whatever `as_table` doesn't take. None if it can't be read as numbers."""
    if kind == "states":
        if not (states := as_states(inputs)).is_dense:
            return None
        # Overlaps with fixed random states, which no global phase changes.
        return np.abs(sketched(states.vectors, 32))
    if scipy.sparse.issparse(inputs):
        return sketched(inputs)
    if kind == "table" and isinstance(inputs, pd.DataFrame | list):
        return sketched(table_features(as_frame(inputs)))
    return (
        None if kind == "other" else sketched(np.nan_to_num(flattened(inputs), posinf=0, neginf=0))
    )


def measured_columns(features: np.ndarray) -> np.ndarray | None:
    """The columns in which closeness suggests a common origin. Sharing a category does not."""
    if not (sample := features[:_CHUNK]).size:
        return None
    is_measured = has_many_values(sample)
    n_distinct = len(np.unique(sample, axis=0))
    if is_measured.any() and len(np.unique(sample[:, is_measured], axis=0)) >= 0.8 * n_distinct:
        return sketched(features[:, is_measured])
    return sketched(features) if features.shape[1] >= _MANY_COLUMNS else None


def graded_columns(features: np.ndarray) -> np.ndarray:
    """Those with more than two values, such as counts and scores, and unlike a category's."""
    return sketched(features[:, has_many_values(features, 2)])


def has_many_values(values: np.ndarray, few: int = _FEW_VALUES) -> np.ndarray:
    """For each column, whether it is more than a set of categories."""
    ordered = np.sort(values[:_CHUNK], axis=0)
    return np.sum(ordered[1:] > ordered[:-1], axis=0) >= few


def standardized(values: np.ndarray, axis: int | tuple[int, ...]) -> np.ndarray:
    centred = values - values.mean(axis, keepdims=True)
    return centred / np.maximum(centred.std(axis, keepdims=True), 1e-30)


def reweighted(values: np.ndarray) -> Iterator[np.ndarray]:
    """Continuous columns, in the two further ways in which copies may lie close together."""
    if len(values) > _MOST_REWEIGHTED_ROWS or len(values) < 2 * _FEW_VALUES:
        return
    values = values[:, np.isfinite(values).all(0)].astype(float)
    values = values[:, np.mean(np.diff(np.sort(values, axis=0), axis=0) > 0, axis=0) > 0.8]
    if values.shape[1] >= 4:
        # A copy may have been multiplied by a factor, as a louder recording is.
        yield sketched(normalize(values / np.sqrt(np.mean(values**2, axis=0))))
    if 2 <= values.shape[1] <= _MOST_FEATURES:
        # Or it may have fresh values in some columns. Those in which neighbours agree gain weight.
        columns, weights = standardized(values, 0), np.ones(values.shape[1])
        for _ in range(_REWEIGHTINGS):
            gaps = np.abs(columns - columns[nearest(columns * weights, 1)[1][:, 0]])
            weights = np.exp(-np.log(gaps + 1e-4).mean(0))
        if weights.max() > 3 * weights.min():
            yield columns * weights


def unsigned(values: np.ndarray) -> np.ndarray | None:
    """The sizes of the values, which a mirrored copy shares. None if no column has both signs."""
    values = values[:, np.isfinite(values).all(0) & has_many_values(values)].astype(float)
    has_both_signs = (values < 0).any(0) & (values > 0).any(0)
    if values.shape[1] < 2 or not has_both_signs.any() or len(values) > _MOST_REWEIGHTED_ROWS:
        return None
    return sketched(standardized(np.abs(values), 0))


def sketched(features: Any, width: int = _MOST_FEATURES) -> np.ndarray:
    """At most `width` columns, which keep distances about as they are, and lines straight."""
    if features.shape[1] <= width and not np.iscomplexobj(features):
        return features.toarray() if scipy.sparse.issparse(features) else features.astype(float)
    rng = np.random.default_rng(0)
    if features.shape[1] > 16 * width:
        features = scipy.linalg.clarkson_woodruff_transform(features.T, 16 * width, rng).T
    directions = rng.normal(size=(features.shape[1], width)) / np.sqrt(width)
    starts = range(0, features.shape[0], _CHUNK)
    return np.concatenate([features[start : start + _CHUNK] @ directions for start in starts])
