"""Classical estimators for quantum states, to set beside a quantum model."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.utils.validation import check_is_fitted

from ..._checks import label_array
from ..._digest import digest
from ...states import States, as_states
from .pauli_features import pair_expectations, pauli_expectations


class OnStates(ClassifierMixin, BaseEstimator, ABC):
    """A scikit-learn classifier on features of the states."""

    takes_states = True

    def fit(self, X: Any, y: Any) -> Self:
        """Train on states `X` and labels `y`."""
        self.states_ = as_states(X)
        labels = label_array(y, len(self.states_))
        # A tiny training set may hold a single class, which scikit-learn's models refuse.
        model = self._model() if len(np.unique(labels)) > 1 else DummyClassifier()
        self.model_ = model.fit(self._features(self.states_), labels)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The label of each state."""
        features = self._checked_features(X)
        return self.model_.predict(features)

    def decision_function(self, X: Any) -> np.ndarray:
        """A score for each class, or for two classes their difference."""
        features = self._checked_features(X)
        return self.model_.decision_function(features)

    def _checked_features(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if (states := as_states(X)).n_qubits != self.states_.n_qubits:
            raise ValueError(
                f"states have {states.n_qubits} qubits, but the fit had {self.states_.n_qubits}."
            )
        return self._features(states)

    @abstractmethod
    def _model(self) -> Any: ...

    @abstractmethod
    def _features(self, states: States) -> np.ndarray: ...


class PauliLinearClassifier(OnStates):
    """Logistic regression on :func:`pauli_expectations`, exact or from classical shadows.

    Args:
        locality: The most neighbouring wires that a feature spans.
        shots: Random Pauli measurements a state, or None for exact values.
        C: The inverse strength of the penalty on the weights.
        seed: For the measurements.
        class_weight: ``"balanced"`` gives each class the same weight, however rare it is.

    >>> task = qg.datasets.ClusterPhases(6)
    >>> baseline = qg.generalization.PauliLinearClassifier().fit(*task.sample(40, seed=0))
    >>> baseline.score(*task.sample(100, seed=1)) > 0.8
    True
    """

    def __init__(
        self,
        locality: int = 3,
        shots: int | None = None,
        C: float = 100.0,
        seed: int | None = 0,
        class_weight: str | None = None,
    ) -> None:
        self.class_weight = class_weight
        self.locality, self.shots, self.C, self.seed = locality, shots, C, seed

    def _model(self) -> Any:
        return LogisticRegression(C=self.C, class_weight=self.class_weight, max_iter=2000)

    def _features(self, states: States) -> np.ndarray:
        # Tying the seed to the data keeps a test set's shot noise apart from the training set's.
        seed = None if self.seed is None else [self.seed, int(digest(states[0]), 16), len(states)]
        rng = np.random.default_rng(seed)
        return pauli_expectations(states, self.locality, shots=self.shots, seed=rng)


class FidelitySVM(OnStates):
    """A support vector machine with the kernel ``|⟨ψ|φ⟩|²``.

    Args:
        C: The inverse strength of the penalty on the weights.
        class_weight: As for :class:`PauliLinearClassifier`.

    >>> task = qg.datasets.ClusterPhases(6)
    >>> baseline = qg.generalization.FidelitySVM().fit(*task.sample(40, seed=0))
    >>> baseline.score(*task.sample(100, seed=1)) > 0.8
    True
    """

    def __init__(self, C: float = 100.0, class_weight: str | None = None) -> None:
        self.C, self.class_weight = C, class_weight

    def _model(self) -> Any:
        return SVC(C=self.C, class_weight=self.class_weight, kernel="precomputed")

    def _features(self, states: States) -> np.ndarray:
        return states.fidelities(self.states_)


class PauliFeatures(TransformerMixin, BaseEstimator):
    """The Pauli strings within three neighbouring wires, and those on two wires far apart."""

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def transform(self, X: Any) -> np.ndarray:
        states = as_states(X)
        return np.hstack([pauli_expectations(states), pair_expectations(states)])


class FidelityFeatures(TransformerMixin, BaseEstimator):
    """Features whose inner products are the fidelities, with up to 1,000 training states."""

    def fit(self, X: Any, y: Any = None) -> Self:
        self.states_ = as_states(X)[:1000]
        values, vectors = np.linalg.eigh(self.states_.fidelities())
        is_kept = values > 1e-10 * values.max()
        self.whitening_ = vectors[:, is_kept] / np.sqrt(values[is_kept])
        return self

    def transform(self, X: Any) -> np.ndarray:
        return as_states(X).fidelities(self.states_) @ self.whitening_
