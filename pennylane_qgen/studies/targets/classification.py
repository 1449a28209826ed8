"""Classes, scored by balanced accuracy."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..._checks import label_array
from ..predictions import Predictions
from ..uncertainty import Interval, binomial_limits, cluster_sums


@dataclass(frozen=True, eq=False)
class Classification:
    classes: np.ndarray

    name: ClassVar[str] = "classification"
    score_name: ClassVar[str] = "balanced accuracy"
    score_range: ClassVar[float] = 1.0

    @property
    def chance_on_noise(self) -> float:
        return 1 / len(self.classes)

    def describe(self) -> str:
        return f"{len(self.classes)} classes"

    def read(self, labels: Any, n_rows: int) -> np.ndarray:
        return label_array(labels, n_rows)

    def encode(self, values: np.ndarray, n_rows: int) -> np.ndarray:
        if values.shape != (n_rows,):
            raise ValueError(
                f"predict must give one label an input, but gave shape {values.shape}."
            )
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            raise ValueError("predict gave NaN or an infinity, so the fit has diverged.")
        matches = values[:, None] == self.classes
        return np.where(matches.any(1), matches.argmax(1), -1)

    def decode(self, values: np.ndarray) -> np.ndarray:
        has_strays = values.min() < 0
        return (np.array([*self.classes, None], object) if has_strays else self.classes)[values]

    def scores(self, labellings: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        n, width = len(labellings), labellings.max() + 1
        cells = (labellings + width * np.arange(n)[:, None]).ravel()
        totals = np.bincount(cells, minlength=n * width).reshape(n, width)
        hits = np.bincount(cells, (labellings == predicted).ravel(), n * width).reshape(n, width)
        return (hits / np.maximum(totals, 1)).sum(1) / (totals > 0).sum(1)

    def weights(self, labels: np.ndarray) -> np.ndarray:
        counts = np.bincount(labels)
        return 1 / (counts[labels] * np.count_nonzero(counts))

    def influence(self, tested: Predictions) -> np.ndarray:
        labels, hits = tested.labels, tested.labels == tested.predicted
        recalls = np.bincount(labels, hits) / np.maximum(np.bincount(labels), 1)
        return self.weights(labels) * (hits - recalls[labels])

    def row_error(self, score: float) -> float:
        return 1.0

    def chance(self, tested: Predictions) -> float:
        return 1 / len(np.unique(tested.labels))

    def interval(self, tested: Predictions, inflation: float) -> Interval:
        """Each class has binomial limits, whose distances from the estimate add in quadrature."""
        hits = tested.labels == tested.predicted
        classes = [tested.labels == each for each in np.unique(tested.labels)]
        recalls = np.array([hits[rows].mean() for rows in classes])
        sizes = np.array([_worth(hits[k], tested.groups[k], tested.copies[k]) for k in classes])
        limits = binomial_limits(recalls, sizes / inflation)
        below, above = np.linalg.norm(limits - recalls, axis=1) / len(classes)
        estimate = float(recalls.mean())
        return Interval(estimate, estimate - below, estimate + above)


def _worth(hits: np.ndarray, groups: np.ndarray, copies: np.ndarray) -> float:
    """How many independent rows these are worth.

    A group counts as one row, unless its rows are seen to be right and wrong apart from each other.
    One imagined group that is half wrong keeps a few mistakes from passing for evidence of that.
    """
    recall, shares = hits.mean(), cluster_sums(np.ones(len(hits)), groups) / len(hits)
    seen = np.sum(cluster_sums(hits - recall, groups) ** 2) / len(hits) ** 2
    seen *= len(shares) / max(1, len(shares) - 1)
    as_one, imagined = recall * (1 - recall) * np.sum(shares**2), np.sum(shares**3) / 4
    agreement = min(1, (seen + imagined) / (as_one + imagined))
    return min(1 / np.sum(shares**2) / agreement, len(np.unique(copies)))
