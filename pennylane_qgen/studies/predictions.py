"""What one fit said about one sample."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Predictions:
    """The rows are in the order of the data, whatever order the model got them in.

    Attributes:
        labels, predicted: Numbers, or positions among the classes. A prediction of anything that
            is no class is −1.
        rows, groups, copies, are_stretches: As in `Sample`.
        score: The deciding score.
        training_mean: For numbers, what a model that learned nothing would predict.
        by_luck: A user's scorer against shuffled labels, if that was asked for.
        chance: A user's scorer on predictions that owe nothing to the inputs, with `by_luck`.
        influence: What each row adds to a user's score, by the jackknife. None for our own scores.
        other_scores: The scores that are only reported, by name.
    """

    labels: np.ndarray
    predicted: np.ndarray
    rows: np.ndarray
    groups: np.ndarray
    copies: np.ndarray
    score: float
    training_mean: np.ndarray | None = None
    are_stretches: bool = False
    by_luck: np.ndarray | None = None
    chance: float | None = None
    influence: np.ndarray | None = None
    other_scores: dict[str, float] = field(default_factory=dict)

    @property
    def error(self) -> float:
        """The share of classes that were predicted wrongly."""
        return float(np.mean(self.labels != self.predicted))

    def to_json(self) -> dict[str, Any]:
        return {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in vars(self).items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        fields: dict[str, Any] = {
            k: np.array(v) if isinstance(v, list) else v for k, v in stored.items()
        }
        return cls(**fields)
