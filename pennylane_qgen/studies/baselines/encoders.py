"""From tables and images to the plain features that a classical model takes."""

from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ..._checks import check_memory, to_numpy

_MOST_CATEGORIES = 30
_IMAGE_COMPONENTS = 64


class TableEncoder(TransformerMixin, BaseEstimator):
    """Turns any table into finite numbers.

    Numbers are standardized, with the median in each gap. Text becomes a column of 0 and 1 for each
    of its commonest values. All of that is learned from the training rows.

    >>> import pandas as pd
    >>> table = pd.DataFrame({"mass": [1.0, None, 3.0], "kind": ["a", "b", "b"]})
    >>> qg.generalization.TableEncoder().fit_transform(table).round(1)
    array([[-1.2,  0. ],
           [ 0. ,  1. ],
           [ 1.2,  1. ]])
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's kind, and its scale or its values."""
        table = as_frame(X)
        self.is_numeric_ = np.array([dtype.kind in "biufmM" for dtype in table.dtypes])
        self.values_ = [_common_values(column) for column in self._texts(table)]
        filler = SimpleImputer(strategy="median", keep_empty_features=True)
        self.scaler_ = make_pipeline(filler, StandardScaler())
        if self.is_numeric_.any():
            self.scaler_.fit(self._numbers(table))
        return self

    def transform(self, X: Any) -> np.ndarray:
        """An array of shape (N, features)."""
        table = as_frame(X)
        parts = [self.scaler_.transform(self._numbers(table))] if self.is_numeric_.any() else []
        for column, values in zip(self._texts(table), self.values_, strict=True):
            parts.append(column.to_numpy(object)[:, None] == values)
        return np.hstack(parts, dtype=float)

    def _numbers(self, table: pd.DataFrame) -> np.ndarray:
        columns = [as_numbers(column) for _, column in table.loc[:, self.is_numeric_].items()]
        return np.stack(columns, axis=1)

    def _texts(self, table: pd.DataFrame) -> list[pd.Series]:
        return [c.astype("string").fillna("") for _, c in table.loc[:, ~self.is_numeric_].items()]


class ImageEncoder(TransformerMixin, BaseEstimator):
    """The leading principal components of the pixels, with a mean variance of 1."""

    def fit(self, X: Any, y: Any = None) -> Self:
        pixels = _flat(X)
        self.components_ = PCA(min(_IMAGE_COMPONENTS, *pixels.shape), random_state=0).fit(pixels)
        self.scale_ = np.sqrt(self.components_.explained_variance_.mean()) or 1
        return self

    def transform(self, X: Any) -> np.ndarray:
        return self.components_.transform(_flat(X)) / self.scale_


def as_frame(inputs: Any) -> pd.DataFrame:
    if scipy.sparse.issparse(inputs):
        check_memory("This matrix, when dense,", 8 * np.prod(inputs.shape), "Pass fewer columns.")
        inputs = inputs.toarray()
    is_pandas = isinstance(inputs, pd.DataFrame | pd.Series | list)
    return pd.DataFrame(inputs if is_pandas else to_numpy(inputs)).infer_objects()


def as_numbers(column: pd.Series) -> np.ndarray:
    """A column of numbers, truth values or times as floats, with NaN for whatever isn't finite."""
    if column.dtype.kind in "mM":
        column = column.astype("int64").where(column.notna())
    values = column.to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def _common_values(column: pd.Series) -> np.ndarray:
    counts = column.value_counts()
    # One column tells two values apart, and a value that was seen once teaches nothing.
    common = counts.index[:1] if len(counts) <= 2 else counts.index[counts > 1]
    return common[:_MOST_CATEGORIES].to_numpy(object)


def flattened(inputs: Any) -> np.ndarray:
    """Each image or sequence as one row."""
    return to_numpy(inputs).reshape(len(inputs), -1)


def _flat(images: Any) -> np.ndarray:
    return flattened(images).astype(np.float32, copy=False)
