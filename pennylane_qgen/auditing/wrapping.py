"""Estimators that run another one with its circuits changed."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from sklearn.base import BaseEstimator, is_regressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from ..studies.building import Builder, tags_of


def _has(method: str) -> Callable[[Any], bool]:
    return lambda wrapper: hasattr(wrapper.model_, method)


class Wrapper(BaseEstimator):
    """Predicts with the trained `model_`, inside the block that `_predicting` gives."""

    model: Any
    model_: Any

    def predict(self, X: Any) -> Any:
        """The model's prediction for each input."""
        with self._predicting():
            return self.model_.predict(X)

    @available_if(_has("predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        """The model's class probabilities."""
        with self._predicting():
            return self.model_.predict_proba(X)

    @available_if(_has("decision_function"))
    def decision_function(self, X: Any) -> Any:
        """The model's class scores."""
        with self._predicting():
            return self.model_.decision_function(X)

    def score(self, X: Any, y: Any) -> float:
        """The share of the labels that are predicted rightly, or R² for a regressor."""
        return float((r2_score if is_regressor(self) else accuracy_score)(y, self.predict(X)))

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), tags_of(Builder(self.model).example())
        tags.estimator_type = inner.estimator_type or "classifier"
        tags.input_tags.pairwise = inner.input_tags.pairwise
        return tags

    def _predicting(self) -> AbstractContextManager[None]:
        raise NotImplementedError
