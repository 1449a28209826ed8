"""Numbers, one a row or several, scored by R²."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..._checks import real_array
from ..predictions import Predictions
from ..uncertainty import Interval, cluster_variance, effective_size, student


@dataclass(frozen=True)
class Regression:
    """With several targets, the score is the mean of their R², as in scikit-learn."""

    n_targets: int = 1

    name: ClassVar[str] = "regression"
    score_name: ClassVar[str] = "R²"
    score_range: ClassVar[float] = np.inf
    chance_on_noise: ClassVar[float] = 0.0

    def describe(self) -> str:
        return "a numeric target" if self.n_targets == 1 else f"{self.n_targets} numeric targets"

    def read(self, labels: Any, n_rows: int) -> np.ndarray:
        values = real_array("the targets of a regression", labels).astype(float)
        if values.ndim not in (1, 2) or len(values) != n_rows:
            raise ValueError(
                f"y must have shape ({n_rows},) or ({n_rows}, targets), but got {values.shape}."
            )
        return values[:, 0] if values.shape[1:] == (1,) else values

    def encode(self, values: np.ndarray, n_rows: int) -> np.ndarray:
        shape = (n_rows,) if self.n_targets == 1 else (n_rows, self.n_targets)
        if values.shape != shape:
            raise ValueError(f"predict must give shape {shape}, but gave shape {values.shape}.")
        with np.errstate(over="ignore"):
            if not np.isfinite((values := values.astype(float)) ** 4).all():
                raise ValueError("predict gave NaN or a huge number, so the fit has diverged.")
        return values.reshape(n_rows, -1)

    def decode(self, values: np.ndarray) -> np.ndarray:
        return values[:, 0] if self.n_targets == 1 else values

    def scores(self, labellings: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return 1 - _ratio(((labellings - predicted) ** 2).mean(1), labellings.var(1)).mean(1)

    def weights(self, labels: np.ndarray) -> np.ndarray:
        return np.full(len(labels), 1 / len(labels))

    def influence(self, tested: Predictions) -> np.ndarray:
        """By leaving each row out. To first order, one that holds most variance has no effect."""
        labels = tested.labels
        errors, spreads = (labels - tested.predicted) ** 2, (labels - labels.mean(0)) ** 2
        totals = np.where(spreads.any(0), spreads.sum(0), np.inf)
        _, row, n_tests = np.unique(tested.rows, return_inverse=True, return_counts=True)
        # Without a row, the mean moves away from it too.
        lost = spreads * len(labels) / np.maximum(len(labels) - n_tests[row, None], 1)
        others = np.maximum(totals - n_tests[row, None] * lost, 1e-9 * totals)
        shifts = ((errors.sum(0) / totals * lost - errors) / others).mean(1)
        return shifts - shifts.mean()

    def row_error(self, score: float) -> float:
        return 1 - score

    def chance(self, tested: Predictions) -> float:
        assert tested.training_mean is not None
        return float(self.scores(tested.labels[None], tested.training_mean)[0])

    def interval(self, tested: Predictions, inflation: float) -> Interval:
        """Student's, on the logarithm of 1 − R², since squared errors are skewed."""
        unexplained = 1 - float(self.scores(tested.labels[None], tested.predicted)[0])
        variance = cluster_variance(self.influence(tested), tested.groups)
        half = student(effective_size(tested.groups) - 1) * np.sqrt(inflation * variance)
        factor = np.exp(min(10, half / (unexplained or 1)))
        return Interval(1 - unexplained, 1 - unexplained * factor, 1 - unexplained / factor)


def _ratio(errors: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Where the labels don't vary, there is nothing to explain, and R² is 0."""
    return np.divide(errors, variances, out=np.ones_like(errors), where=variances > 0)
