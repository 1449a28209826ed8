"""Sines and cosines at the frequencies that the training rows show.

A circuit that encodes features as angles computes a Fourier series of them (Landman et al.,
arXiv:2210.13200). Random frequencies rarely meet a sharp one, so these are searched for.
"""

import itertools
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

_MOST_ROWS, _MOST_COLUMNS, _MOST_WAVES = 1000, 64, 40
# A search is over the sums of two sets of frequencies, each of about this size.
_SET_SIZE = 250
_MOST_CYCLES, _PATIENCE = 64, 3


class FourierFeatures(TransformerMixin, BaseEstimator):
    """The columns, followed by a sine and a cosine for each frequency that was found.

    Each step takes the highest peak in the periodogram of what a linear fit still gets wrong, and
    then refines all the frequencies. It keeps the waves that explain more than noise would.

    Args:
        mixes_columns: Whether a wave may run along several columns at once.
    """

    def __init__(self, mixes_columns: bool = True) -> None:
        self.mixes_columns = mixes_columns

    def fit(self, X: np.ndarray, y: Any) -> Self:
        step = -(-len(X) // _MOST_ROWS)
        X, y = X[::step], np.asarray(y)[::step]
        low, high = np.quantile(X, [0.01, 0.99], axis=0)
        self.columns_ = np.flatnonzero(high > low)[:_MOST_COLUMNS]
        self.middle_, self.span_ = ((high + low) / 2)[self.columns_], (high - low)[self.columns_]
        self.frequencies_ = np.empty((0, len(self.columns_)))
        if len(self.columns_):
            self.frequencies_ = _search(self._turns(X), _as_columns(y), self.mixes_columns)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        angles = self._turns(X) @ self.frequencies_.T
        return np.hstack([X, np.cos(angles), np.sin(angles)])

    def _turns(self, X: np.ndarray) -> np.ndarray:
        """Each column as an angle that goes round once, so a frequency is a number of cycles."""
        return 2 * np.pi * (X[:, self.columns_] - self.middle_) / self.span_


def _as_columns(y: np.ndarray) -> np.ndarray:
    if y.dtype.kind == "f":
        return y.reshape(len(y), -1)
    # The commonest few classes lead the search.
    classes, counts = np.unique(y, return_counts=True)
    return 1.0 * (y[:, None] == classes[np.argsort(-counts)[: 1 if len(classes) == 2 else 4]])


def _search(turns: np.ndarray, y: np.ndarray, mixes_columns: bool) -> np.ndarray:
    n_rows, width = turns.shape
    sets = [
        (first, second, _waves(turns, first).T, _waves(turns, second))
        for first, second in _frequency_sets(width, n_rows, mixes_columns)
    ]
    # What a wave costs: among so many tries, noise alone would add about this to the fit's merit.
    costs = [2 * np.log(len(first) * len(second)) + 5 for first, second, *_ in sets]
    best = found = np.empty((0, width))
    left, merit, best_merit = _least_squares(turns, found, y)[1], 0.0, 0.0
    # In a dense series, the first waves pay only once a few more have been found.
    while len(found) < min(_MOST_WAVES, n_rows // 8, len(best) + _PATIENCE):
        if (variance := left[:, (worst := left.var(0).argmax())].var()) < 1e-12:
            break
        weights, peaks = left[:, worst].astype(np.float32), []
        for (first, second, rows, columns), cost in zip(sets, costs, strict=True):
            power = np.abs((rows * weights) @ columns)
            i, j = np.unravel_index(power.argmax(), power.shape)
            gain = 2 * power[i, j] ** 2 / (n_rows * variance)
            peaks.append((gain - cost, cost, first[i] + second[j]))
        _, cost, frequency = max(peaks, key=lambda peak: peak[0])
        found, left = _refined(turns, np.vstack([found, frequency]), y)
        merit += n_rows * np.log(variance / max(left[:, worst].var(), 1e-30)) - cost
        if merit > best_merit:
            best, best_merit = found, merit
    return best


def _frequency_sets(
    width: int, n_rows: int, mixes_columns: bool
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pairs of arrays of frequencies, whose sums are tried."""

    def along_each(cycles: np.ndarray) -> np.ndarray:
        return np.kron(np.eye(width), cycles[:, None])

    yield along_each(np.arange(0.5, min(_MOST_CYCLES, n_rows / 4) + 1, 0.25)), np.zeros((1, width))
    if width == 1 or not mixes_columns:
        return
    pairs = along_each(np.arange(1, max(2, min(2 * _MOST_CYCLES, _SET_SIZE // width + 1))) / 2)
    yield pairs, np.vstack([pairs, -pairs])
    if 3 <= width <= 10:
        half = -(-width // 2)
        reach = int((_SET_SIZE ** (1 / half) - 1) / 2)
        lattices = [
            np.array(list(itertools.product(range(-reach, reach + 1), repeat=len(part)))) @ part
            for part in (np.eye(width)[:half], np.eye(width)[half:])
        ]
        yield from ((step * lattices[0], step * lattices[1]) for step in (0.5, 1))


def _waves(turns: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    angles = (turns @ frequencies.T).astype(np.float32)
    return np.cos(angles) + 1j * np.sin(angles)


def _least_squares(
    turns: np.ndarray, frequencies: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The slope of the fit along each wave's angle, (rows, targets, waves), and its residuals."""
    angles, k = turns @ frequencies.T, len(frequencies)
    cos, sin = np.cos(angles), np.sin(angles)
    design = np.hstack([cos, sin, np.ones((len(y), 1))])
    weights = _solved(design, y)
    slopes = cos[:, None] * weights[k : 2 * k].T - sin[:, None] * weights[:k].T
    return slopes, y - design @ weights


def _refined(
    turns: np.ndarray, frequencies: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Newton steps on the entries that aren't zero, and the residuals after them."""
    slopes, left = _least_squares(turns, frequencies, y)
    waves, columns = np.nonzero(frequencies)
    for _ in range(3 if len(waves) else 0):
        jacobian = (slopes[:, :, waves] * turns[:, None, columns]).reshape(left.size, -1)
        moved = frequencies.copy()
        moved[waves, columns] += np.clip(_solved(jacobian, left.ravel()), -0.25, 0.25)
        new_slopes, new_left = _least_squares(turns, moved, y)
        if np.sum(new_left**2) >= np.sum(left**2):
            break
        frequencies, slopes, left = moved, new_slopes, new_left
    return frequencies, left


def _solved(design: np.ndarray, y: np.ndarray) -> np.ndarray:
    gram = design.T @ design
    return np.linalg.solve(gram + (1e-9 * gram.max() + 1e-30) * np.eye(len(gram)), design.T @ y)
