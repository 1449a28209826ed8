"""A training function and a prediction function, as a scikit-learn estimator."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from .._checks import label_array, to_numpy
from ..datasets.rows import count_rows
from ..devices.hardware.ledger import MAX_CIRCUITS, forget_jitted_circuits, within_budget
from ..devices.running.seeding import seeded
from ..devices.scope import current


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
    ) -> None:
        self.train = train
        self.classify = classify
        self.seed = seed
        self.max_circuits = max_circuits

    def fit(self, X: Any, y: Any) -> Self:
        """Call `train` on `X` and `y` as they are, and return this classifier."""
        classes = np.unique(label_array(y, count_rows(X)))
        rng = current().rng or np.random.default_rng()
        seed = int(rng.integers(2**31)) if self.seed is None else self.seed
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

    def _within_budget(self, work: Callable[[], Any], what: str) -> Any:
        if current().ledger is None:
            forget_jitted_circuits()
        return within_budget(work, what, self.max_circuits)
