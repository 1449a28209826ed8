"""What a study needs to know about its labels."""

from typing import Any, Protocol

import numpy as np

from ..predictions import Predictions
from ..uncertainty import Interval


class Target(Protocol):
    """Reads labels and predictions, and gives the default score, whose best value is 1."""

    @property
    def name(self) -> str:
        """``"classification"`` or ``"regression"``."""

    @property
    def score_name(self) -> str: ...

    @property
    def chance_on_noise(self) -> float:
        """The most that any model can expect to score on unseen random labels."""

    @property
    def score_range(self) -> float:
        """The largest difference between two scores."""

    def describe(self) -> str:
        """A phrase such as "3 classes"."""

    def read(self, labels: Any, n_rows: int) -> np.ndarray:
        """A user's labels as an array. Numbers are floats, and classes never are."""

    def encode(self, values: np.ndarray, n_rows: int) -> np.ndarray:
        """Labels or a model's predictions, as `Predictions` holds them."""

    def decode(self, values: np.ndarray) -> np.ndarray:
        """The reverse of `encode`."""

    def scores(self, labellings: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """The score of one set of predictions against each of several sets of labels."""

    def weights(self, labels: np.ndarray) -> np.ndarray:
        """Each row's weight in the score. They add up to 1."""

    def influence(self, tested: Predictions) -> np.ndarray:
        """By how much each row moves the score. These add up to 0."""

    def row_error(self, score: float) -> float:
        """How much a wrong row costs a model with this score, in units of its weight."""

    def chance(self, tested: Predictions) -> float:
        """The score of a model that learns nothing from the inputs."""

    def interval(self, tested: Predictions, inflation: float) -> Interval:
        """The uncertainty that comes from the rows, with every variance times `inflation`."""
