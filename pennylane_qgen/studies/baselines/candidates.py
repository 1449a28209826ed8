"""The settings that each family of baselines chooses from. The first is the usual one."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import (
    HuberRegressor,
    LogisticRegression,
    OrthogonalMatchingPursuit,
    Ridge,
    RidgeClassifier,
)
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR

# An exact kernel machine takes time in the square of the rows, and L-BFGS takes them all each step.
_MOST_EXACT_ROWS = 4000


class Fitted(BaseEstimator):
    """Fits the estimator that `choose` makes, once it has seen the data."""

    model_: Any

    def choose(self, X: np.ndarray, y: np.ndarray) -> Any:
        raise NotImplementedError

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.model_ = self.choose(X, y).fit(X, y)
        if is_classifier(self.model_):
            self.shares_ = np.unique(y, return_counts=True)[1] / len(y)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict(X)

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """Scores that treat the classes alike, however rare one is."""
        if not hasattr(self.model_, "predict_proba"):
            return self.model_.decision_function(X)
        # Dividing by the shares does what class weights would, which make trees far slower.
        return np.log(np.maximum(self.model_.predict_proba(X), 1e-6) / self.shares_)


class Plain(Fitted):
    """`model` as it is."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def choose(self, X: np.ndarray, y: np.ndarray) -> Any:
        return clone(self.model)


class Radial(Fitted):
    """A kernel machine whose RBF kernel is `reach` times as wide as the usual one.

    Above 4,000 rows the kernel is approximated from 500 of them, so that time stays linear.
    """

    def __init__(self, model: Any, C: float, reach: float) -> None:
        self.model, self.C, self.reach = model, C, reach

    def choose(self, X: np.ndarray, y: np.ndarray) -> Any:
        gamma, alpha = 1 / (self.reach * (X.var(0).sum() or 1)), 1 / self.C
        if len(X) > _MOST_EXACT_ROWS:
            features = Nystroem(gamma=gamma, n_components=500, random_state=0)
            if is_classifier(self.model):
                return make_pipeline(features, RidgeClassifier(alpha, class_weight="balanced"))
            return make_pipeline(features, Ridge(alpha))
        if isinstance(self.model, KernelRidge):
            return KernelRidge(alpha, kernel="rbf", gamma=gamma)
        machine = clone(self.model).set_params(C=self.C, gamma=gamma)
        return machine if is_classifier(machine) else MultiOutputRegressor(machine)


class Network(Fitted):
    """A neural network with one hidden layer."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def choose(self, X: np.ndarray, y: np.ndarray) -> Any:
        network = clone(self.model).set_params(random_state=0)
        if len(X) <= _MOST_EXACT_ROWS:
            return network.set_params(hidden_layer_sizes=(32,), solver="lbfgs", max_iter=120)
        epochs = max(5, 400_000 // len(X))
        return network.set_params(learning_rate_init=0.01, alpha=1e-3, max_iter=epochs)


class Neighbours(Fitted):
    """The `k` nearest rows, or all if there are fewer."""

    def __init__(self, model: Any, k: int) -> None:
        self.model, self.k = model, k

    def choose(self, X: np.ndarray, y: np.ndarray) -> Any:
        return clone(self.model).set_params(n_neighbors=min(self.k, len(X)), weights="distance")


class Sparse(BaseEstimator):
    """`model` on the `k` columns that matching pursuit picks for each class or target."""

    def __init__(self, model: Any, k: int) -> None:
        self.model, self.k = model, k

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        targets = y[:, None] == np.unique(y) if is_classifier(self.model) else y
        spread = X.std(0)
        pursuit = OrthogonalMatchingPursuit(n_nonzero_coefs=min(self.k, *X.shape))
        pursuit.fit(X / np.where(spread > 1e-6 * spread.max(), spread, np.inf), 1.0 * targets)
        self.columns_ = np.atleast_2d(pursuit.coef_).any(0) | (np.arange(X.shape[1]) == 0)
        self.model_ = clone(self.model).fit(X[:, self.columns_], y)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict(X[:, self.columns_])

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return self.model_.decision_function(X[:, self.columns_])


@dataclass(frozen=True)
class Candidates:
    """For each family, estimators that take an array of features."""

    linear: list[Any]
    radial: list[Any]
    trees: list[Any]
    network: list[Any]
    neighbours: list[Any]
    #: Linear models for more features than rows, on all of them and on a few.
    ridge: list[Any]
    sparse: list[Any]
    constant: list[Any]


def _trees(kind: Any) -> list[Any]:
    settings = {"learning_rate": 0.15, "max_iter": 60, "max_bins": 64, "early_stopping": False}
    return [kind(max_depth=d, min_samples_leaf=leaf, **settings) for d, leaf in ((2, 2), (5, 8))]


def _logistic(C: float) -> LogisticRegression:
    return LogisticRegression(C=C, max_iter=300, class_weight="balanced")


FOR_CLASSES = Candidates(
    linear=[_logistic(C) for C in (1, 0.03, 100)],
    radial=[Radial(SVC(class_weight="balanced"), C, r) for C in (1, 20) for r in (1, 5, 0.25)],
    trees=[Plain(each) for each in _trees(HistGradientBoostingClassifier)],
    network=[Network(MLPClassifier(alpha=alpha)) for alpha in (1.0, 0.03)],
    neighbours=[Neighbours(KNeighborsClassifier(), k) for k in (5, 1, 20)],
    ridge=[RidgeClassifier(alpha, class_weight="balanced") for alpha in (1, 0.01, 100)],
    sparse=[Sparse(_logistic(1000), k) for k in (1, 3, 10)],
    constant=[Plain(DummyClassifier())],
)
FOR_NUMBERS = Candidates(
    linear=[*(Ridge(alpha) for alpha in (1, 1e-6, 100)), MultiOutputRegressor(HuberRegressor())],
    radial=[
        *(Radial(KernelRidge(), C, r) for C in (1, 30, 1e4) for r in (1, 5, 0.25)),
        Radial(SVR(), 3, 1),
    ],
    trees=[MultiOutputRegressor(each) for each in _trees(HistGradientBoostingRegressor)],
    network=[Network(MLPRegressor(activation="tanh", alpha=alpha)) for alpha in (1.0, 0.01, 20)],
    neighbours=[Neighbours(KNeighborsRegressor(), k) for k in (5, 1, 20)],
    ridge=[Ridge(alpha) for alpha in (1, 0.01, 100, 1e-6)],
    sparse=[Sparse(Ridge(1e-6), k) for k in (1, 3, 10)],
    constant=[DummyRegressor(), DummyRegressor(strategy="median")],
)
