"""Inputs of any kind as arrays of features, in which related rows lie close together."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.fft
import scipy.linalg
import scipy.sparse

from ...states import as_states
from ..baselines.encoders import TableEncoder, as_frame, flattened

_MOST_FEATURES = 128
_CHUNK = 4096
# A column with no more values than this is a set of categories.
_FEW_VALUES = 10
_MANY_COLUMNS = 20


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
    is_measured = np.array([len(np.unique(column)) > _FEW_VALUES for column in sample.T])
    n_distinct = len(np.unique(sample, axis=0))
    if is_measured.any() and len(np.unique(sample[:, is_measured], axis=0)) >= 0.8 * n_distinct:
        return sketched(features[:, is_measured])
    return sketched(features) if features.shape[1] >= _MANY_COLUMNS else None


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
