"""Any model, with noise in every circuit that it runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import pennylane as qml

from ..devices.running import imposed
from ..devices.scope import scoped
from ..studies.building import Builder
from ..studies.naming import name_of
from .wrapping import Wrapper


class UnderNoise(Wrapper):
    """`model`, trained on exact simulations of its noisy circuits, and predicting from shots.

    Noise shrinks the differences between outcomes. An exact result hides that, because the
    smallest difference still decides a label, so predictions take a fixed number of shots. The
    noise reaches the QNodes of any code, inside a ``TorchLayer``, a kernel or a ``Pipeline`` too.

    Args:
        model: A scikit-learn estimator, or a function from a seed to a new model.
        noise: A ``qml.NoiseModel``, which replaces any that `model` has, or None to add no noise.
        shots: Samples a circuit in predictions, or None to add no shots. A model with shots of its
            own keeps them in training, and with None in predictions too.
        seed: Decides the shots, and the model is built with it.

    Attributes:
        model_: The trained model. Call it through this object, which brings the noise and shots.

    >>> states, labels = qg.datasets.ClusterPhases(4).sample(8, seed=0)
    >>> clf, noise = qg.Classifier(qg.models.PhaseQCNN(4)), qg.devices.depolarizing_noise(0.01)
    >>> qg.auditing.UnderNoise(clf, noise).fit(states, labels).score(states, labels) > 0.5
    True
    """

    def __init__(
        self, model: Any, noise: qml.NoiseModel | None, shots: int | None = 1000, seed: int = 0
    ) -> None:
        self.model, self.noise, self.shots, self.seed = model, noise, shots, seed

    def fit(self, X: Any, y: Any) -> Self:
        """Build the model, and train it under the noise."""
        imposed(self.noise, self.shots)  # It checks them before the fit.
        self._rng, self._n_circuits = np.random.default_rng(self.seed), 0
        with self._imposing(None):
            self.model_ = Builder(self.model).build(self.seed)
            self.model_.fit(X, y)
        self.classes_ = getattr(self.model_, "classes_", np.unique(y))
        return self

    def report_name(self) -> str:
        """What a report calls it."""
        return f"{name_of(Builder(self.model).example())} with {self.conditions()}"

    def conditions(self) -> str:
        """The noise and the shots, in words."""
        settings = self.noise.metadata.items() if self.noise else ()
        numbers = [
            f"{k.replace('_', ' ')} {v:g}" for k, v in settings if isinstance(v, float) and v
        ]
        if dict(settings).get("noisy_preparation"):
            numbers.append("in the preparation of states too")
        noise = f"noise ({', '.join(numbers)})" if numbers else "noise"
        shots = f"{self.shots:,} shots" if self.shots else "no added shots"
        return f"{noise if self.noise else 'no added noise'} and {shots}"

    @contextmanager
    def _predicting(self) -> Iterator[None]:
        with self._imposing(self.shots), scoped(rng=self._rng):
            yield
        if not self._n_circuits:
            raise ValueError(
                f"{type(self.model_).__name__} ran no PennyLane circuit in this process, so the "
                "noise could not reach it."
            )

    @contextmanager
    def _imposing(self, shots: int | None) -> Iterator[None]:
        with imposed(self.noise, shots) as tally:
            yield
        self._n_circuits += tally.n_circuits
