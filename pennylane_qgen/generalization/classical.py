"""The classical models that a quantum model is set against by default."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils import resample

from ..datasets.rows import number_distinct_rows
from ..studies.scoring import Scoring
from .baselines import FidelitySVM, PauliLinearClassifier
from .encoders import ImageEncoder, TableEncoder

_MOST_SEARCH_ROWS = 1000
# An exact support vector machine takes time in the square of the rows.
_MOST_EXACT_ROWS = 4000


def default_baselines(kind: str, scoring: Scoring = None) -> dict[str, Any]:
    """The baselines for a ``"table"``, for ``"images"`` or for ``"states"``, by name.

    Other kinds of input have none.

    Returns:
        A dict of new scikit-learn estimators. Those that search over settings judge by `scoring`.

    >>> list(qg.generalization.default_baselines("table"))
    ['logistic regression', 'RBF SVM', 'boosted trees']
    """
    balanced: dict[str, Any] = {"class_weight": "balanced"}
    if kind == "states":
        return {
            "Pauli regression": PauliLinearClassifier(**balanced),
            "fidelity SVM": FidelitySVM(**balanced),
        }
    if kind not in ("table", "images"):
        return {}
    encoder = TableEncoder() if kind == "table" else ImageEncoder()
    trees = HistGradientBoostingClassifier(
        learning_rate=0.15, max_iter=60, max_bins=64, early_stopping=False, **balanced
    )
    searches = {
        "logistic regression": [
            LogisticRegression(C=C, max_iter=1000, **balanced) for C in (1, 0.03, 30)
        ],
        "RBF SVM": [RadialSVM(C, reach) for C in (1, 20) for reach in (1, 5, 0.25)],
        "boosted trees": [
            clone(trees).set_params(max_depth=depth, min_samples_leaf=leaf)
            for depth, leaf in ((2, 2), (5, 8))
        ],
    }
    return {name: make_pipeline(encoder, BestOf(each, scoring)) for name, each in searches.items()}


class BestOf(ClassifierMixin, BaseEstimator):
    """The candidate that does best in three-fold cross-validation within the training rows.

    The search sees at most 1,000 distinct rows, and the winner is then trained on all. With too few
    rows for a search, it is the first.
    """

    def __init__(self, candidates: Sequence[Any], scoring: Scoring = None) -> None:
        self.candidates, self.scoring = candidates, scoring

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        rows = np.unique(number_distinct_rows(X), return_index=True)[1]
        if len(rows) > _MOST_SEARCH_ROWS:
            size = _MOST_SEARCH_ROWS
            rows = resample(rows, replace=False, n_samples=size, stratify=y[rows], random_state=0)
        classes, counts = np.unique(y[rows], return_counts=True)
        rows = rows[np.isin(y[rows], classes[counts >= 3])]
        best = self.candidates[0]
        if np.sum(counts >= 3) > 1:
            search = {"scoring": self.scoring or "balanced_accuracy", "error_score": "raise"}
            search["cv"] = StratifiedKFold(3, shuffle=True, random_state=0)
            best = max(
                self.candidates, key=lambda c: cross_val_score(c, X[rows], y[rows], **search).mean()
            )
        self.best_ = clone(best).fit(X, y)
        self.classes_ = self.best_.classes_
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.best_.predict(X)

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return self.best_.decision_function(X)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.best_.predict_proba(X)


class RadialSVM(ClassifierMixin, BaseEstimator):
    """A support vector machine whose RBF kernel is `reach` times as wide as the usual one.

    Above 4,000 rows the kernel is approximated from 500 of them, so that time stays linear.
    """

    def __init__(self, C: float = 1.0, reach: float = 1.0) -> None:
        self.C, self.reach = C, reach

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        gamma = 1 / (self.reach * (X.var(0).sum() or 1))
        self.model_ = SVC(C=self.C, gamma=gamma, class_weight="balanced")
        if len(X) > _MOST_EXACT_ROWS:
            features = Nystroem(gamma=gamma, n_components=500, random_state=0)
            line = RidgeClassifier(alpha=1 / self.C, class_weight="balanced")
            self.model_ = make_pipeline(features, line)
        self.classes_ = self.model_.fit(X, y).classes_
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict(X)

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return self.model_.decision_function(X)
