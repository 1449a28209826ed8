"""The models that ``qgen audit`` audits when it is given none."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import check_is_fitted

import pennylane_qgen as qg

from .._checks import label_array
from ..studies.baselines.encoders import TableEncoder

_MOST_FEATURES = 16


class TableClassifier(ClassifierMixin, BaseEstimator):
    """A :class:`~pennylane_qgen.models.ReuploadingNet` for any table, with text and gaps.

    The table is encoded by :class:`~pennylane_qgen.generalization.TableEncoder`. More than 16
    features are reduced to their 16 principal components. Rows of rare classes are repeated in
    training, so that the model doesn't ignore them.

    Args:
        seed: Decides the initial weights and the batches.

    >>> import pandas as pd
    >>> table = pd.DataFrame({"mass": [1.0, None, 3.0, 4.0], "kind": ["a", "b", "a", "b"]})
    >>> qg.auditing.TableClassifier(seed=0).fit(table, [0, 1, 0, 1]).predict(table)
    array([0, 1, 0, 1])
    """

    def __init__(self, seed: int | None = None) -> None:
        self.seed = seed

    def fit(self, X: Any, y: Any) -> Self:
        """Train on a table `X` and labels `y`."""
        self.encoder_, features = _encoded(X)
        labels = label_array(y, len(features))
        self.classes_ = np.unique(labels)
        members = [np.flatnonzero(labels == each) for each in self.classes_]
        fair_share = len(labels) // len(members)
        rows = np.concatenate([np.resize(each, max(len(each), fair_share)) for each in members])
        net = qg.models.ReuploadingNet(features.shape[1], max(2, len(members)))
        self.classifier_ = qg.Classifier(net, seed=self.seed).fit(features[rows], labels[rows])
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row."""
        check_is_fitted(self)
        return self.classifier_.predict(self.encoder_.transform(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of ``classes_``, for each row."""
        check_is_fitted(self)
        return self.classifier_.predict_proba(self.encoder_.transform(X))


class TableRegressor(RegressorMixin, BaseEstimator):
    """:class:`TableClassifier`'s sibling, for a numeric target.

    Args:
        seed: Decides the initial weights and the batches.

    >>> X = np.linspace(-1, 1, 40)[:, None]
    >>> y = 50 + X[:, 0] ** 2
    >>> qg.auditing.TableRegressor(seed=0).fit(X, y).score(X, y) > 0.9
    True
    """

    def __init__(self, seed: int | None = None) -> None:
        self.seed = seed

    def fit(self, X: Any, y: Any) -> Self:
        """Train on a table `X` and targets `y`."""
        self.encoder_, features = _encoded(X)
        # The targets are a linear map of the probabilities of all 16 outcomes.
        net = qg.models.ReuploadingNet(features.shape[1], 16)
        self.regressor_ = qg.Regressor(net, seed=self.seed).fit(features, y)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The target of each row."""
        check_is_fitted(self)
        return self.regressor_.predict(self.encoder_.transform(X))


def _encoded(table: Any) -> tuple[Any, np.ndarray]:
    """A fitted encoder, and the features that it gives."""
    encoder = TableEncoder().fit(table)
    if (features := encoder.transform(table)).shape[1] <= _MOST_FEATURES:
        return encoder, features
    components = PCA(min(_MOST_FEATURES, len(features)), random_state=0)
    return make_pipeline(encoder, components), components.fit_transform(features)
