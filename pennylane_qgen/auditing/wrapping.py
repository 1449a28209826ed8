"""Estimators that run another one with its circuits changed."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if


def _has(method: str) -> Callable[[Any], bool]:
    return lambda wrapper: hasattr(wrapper.model_, method)


class Wrapper(ClassifierMixin, BaseEstimator):
    """Predicts with the trained `model_`, inside the block that `_predicting` gives."""

    model_: Any

    def predict(self, X: Any) -> Any:
        """The label of each input."""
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

    def _predicting(self) -> AbstractContextManager[None]:
        raise NotImplementedError


@contextmanager
def forgetting_traces() -> Iterator[None]:
    """A function that JAX compiled inside the block must not serve outside it, nor the reverse."""
    _forget_traces()
    try:
        yield
    finally:
        _forget_traces()


def _forget_traces() -> None:
    if jax := sys.modules.get("jax"):
        jax.clear_caches()
