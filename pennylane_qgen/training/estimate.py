"""Predictions with the errors that shots cause."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Estimate:
    """Predicted labels, the outcome probabilities behind them, and their standard errors.

    Attributes:
        labels: Shape (N,).
        probabilities: Shape (N, outcomes).
        standard_errors: Those that the shots give each probability, in the same shape.
    """

    labels: np.ndarray
    probabilities: np.ndarray
    standard_errors: np.ndarray


def binomial_errors(frequencies: np.ndarray, shots: int) -> np.ndarray:
    # Half a count keeps the error of an outcome that never came up above zero.
    smoothed = (frequencies * shots + 0.5) / (shots + 1)
    return np.sqrt(smoothed * (1 - smoothed) / shots)


def mean_and_error(run: Callable[[], np.ndarray], repeats: int) -> tuple[np.ndarray, np.ndarray]:
    runs = np.array([run() for _ in range(repeats)])
    return runs.mean(0), runs.std(0, ddof=1) / np.sqrt(repeats)
