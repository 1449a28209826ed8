"""A training function and a prediction function, as a scikit-learn estimator."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._checks import label_array, to_numpy
from ..datasets.rows import count_rows
from ..devices.hardware.ledger import (
    MAX_CIRCUITS,
    current_ledger,
    forget_jitted_circuits,
    within_budget,
)
from ..devices.running.seeding import seeded
from .seeds import RandomState, given_seed, new_seed


class FunctionClassifier(ClassifierMixin, BaseEstimator):
    """Your own training loop, in any framework, as an estimator that can be audited.

    Args:
        train: ``train(X, y)`` draws new weights, trains them, and returns them in any form. If it
            has an argument named ``seed``, that gets an integer, for a JAX key say.
        classify: ``classify(weights, X)`` returns a label for each row of X.
        seed: Also decides the global generators of Python, NumPy and torch while `train` runs, and
            the shots of its QNodes.
        max_circuits: A call that would send a paid device more circuits is refused before the first
            one. To count them, it is first rehearsed on a simulator.
        scores: ``scores(weights, X)`` returns a column for each class in sorted order, or for two
            classes one number a row, which is higher for the second. With it there is a
            ``decision_function``, which scorers such as ``"roc_auc"`` need.
        random_state: scikit-learn's name for the seed, as for :class:`Classifier`.

    Attributes:
        weights_: What `train` returned.
        classes_: The labels, sorted.

    >>> def train(X, y):
    ...     return X.T @ y
    >>> clf = qg.FunctionClassifier(train, lambda weights, X: np.sign(X @ weights))
    >>> clf.fit(np.eye(2), np.array([1, -1])).predict(np.array([[0.2, 0.9]]))
    array([-1])
    """

    def __init__(
        self,
        train: Callable[..., Any],
        classify: Callable[[Any, Any], Any],
        seed: int | None = None,
        *,
        max_circuits: int = MAX_CIRCUITS,
        scores: Callable[[Any, Any], Any] | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.train = train
        self.classify = classify
        self.seed = seed
        self.max_circuits = max_circuits
        self.scores = scores
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Call `train` on `X` and `y` as they are, and return this classifier."""
        classes = np.unique(label_array(y, count_rows(X)))
        if (seed := given_seed(self.seed, self.random_state)) is None:
            seed = new_seed(2**31)
        options = {"seed": seed} if "seed" in inspect.signature(self.train).parameters else {}

        def train() -> Any:
            with seeded(seed):
                return self.train(X, y, **options)

        if (weights := self._within_budget(train, "this fit")) is None:
            raise ValueError("train must return the trained weights, but returned None.")
        self.weights_, self.classes_ = weights, classes
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row of `X`."""
        check_is_fitted(self)
        classify, n_rows = partial(self.classify, self.weights_, X), count_rows(X)
        labels = to_numpy(self._within_budget(classify, "this prediction"))
        if labels.shape not in ((n_rows,), (n_rows, 1)):
            raise ValueError(f"classify must give one label a row, but gave shape {labels.shape}.")
        if labels.dtype.kind == "f" and (labels % 1).any():
            raise ValueError(
                f"classify must give labels such as {self.classes_}, but gave fractions. Turn its "
                "scores into labels, with sign or argmax."
            )
        return label_array(labels, n_rows)

    @available_if(lambda self: self.scores is not None)
    def decision_function(self, X: Any) -> np.ndarray:
        """What `scores` gives. For two classes, one number a row, as scikit-learn expects."""
        check_is_fitted(self)
        assert self.scores is not None
        n_rows, n_classes = count_rows(X), len(self.classes_)
        scores = partial(self.scores, self.weights_, X)
        values = to_numpy(self._within_budget(scores, "this prediction")).astype(float)
        if n_classes == 2 and values.shape in ((n_rows,), (n_rows, 1)):
            return values.ravel()
        if values.shape != (n_rows, n_classes):
            raise ValueError(
                f"scores must give a column for each class, in shape {(n_rows, n_classes)}, but "
                f"gave shape {values.shape}."
            )
        return values[:, 1] - values[:, 0] if n_classes == 2 else values

    def _within_budget(self, work: Callable[[], Any], what: str) -> Any:
        if current_ledger() is None:
            forget_jitted_circuits()
        return within_budget(work, what, self.max_circuits)
