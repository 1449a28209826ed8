"""Whether some numbers follow from others by a simple formula, on rows that it wasn't fitted to."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.spatial.distance import cdist

from ...studies.replays import Trained
from ...studies.samples import Sample
from .inputs import CHUNK

_PENALTIES = (1e-8, 1e-4, 1e-2, 1)


def some_rows(trained: Trained) -> Sample:
    """As many as can be watched in one prediction."""
    sample = max(trained.train, trained.tested, key=len)
    return sample.take(np.sort(np.random.default_rng(0).permutation(len(sample))[:CHUNK]))


def follows_from(wanted: np.ndarray, known: np.ndarray, share: float) -> bool:
    """Whether a formula in the `known` columns gives this share of each wanted one's variance.

    It is a rising function of one column, or of a linear, quadratic or Gaussian-kernel regression.
    """
    wanted, known = _standardized(wanted), _standardized(known)
    for guesses in _guesses(wanted, known) if known.size else ():
        is_open = [_share(*pair) < share for pair in zip(wanted.T, guesses.T, strict=True)]
        if not any(is_open):
            return True
        # The guesses that are still to come need not be right for the columns that are settled.
        wanted[:, np.logical_not(is_open)] = 0
    return not wanted.size


def best_blend(columns: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each wanted column, the weighted sum of the `columns` that comes closest to it."""
    columns = _standardized(columns)
    # The cutoff leaves out differences that are only rounding.
    return columns @ np.linalg.lstsq(columns, _standardized(wanted), rcond=1e-4)[0]


def _guesses(wanted: np.ndarray, known: np.ndarray) -> Iterator[np.ndarray]:
    likeness = known.T @ wanted
    best = np.abs(likeness).argmax(0)
    yield known[:, best] * np.sign(likeness[best, np.arange(len(best))])
    linear = 1 + known @ known.T / known.shape[1]
    distances = cdist(known, known, "sqeuclidean") / known.shape[1]
    for kernel in (linear, linear**2, *(np.exp(-width * distances) for width in (0.1, 0.5, 2))):
        values, vectors = np.linalg.eigh(kernel)
        for penalty in _PENALTIES:
            inverse = vectors / (values.clip(0) + penalty) @ vectors.T
            # For each row, what a ridge regression on all the other rows predicts.
            yield wanted - inverse @ wanted / inverse.diagonal()[:, None]


def _share(column: np.ndarray, guess: np.ndarray) -> float:
    if not column.any():
        return 1
    # Rows with one guess come in falling order, so that they get one value.
    column = column[np.lexsort([-column, guess])]
    return float(1 - np.square(column - isotonic_regression(column).x).mean())


def _standardized(columns: np.ndarray) -> np.ndarray:
    columns = columns[:, np.ptp(columns, axis=0) > 0]
    return (columns - columns.mean(0)) / columns.std(0)
