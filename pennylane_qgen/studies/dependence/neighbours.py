"""Each row's nearest rows, in a time that grows about as the number of rows does."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

_MOST_EXACT_ROWS, _LEAF_ROWS, _TREES = 8000, 1500, 3


def nearest(features: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The distances to `k` other rows, in rising order, and which rows they are.

    Above 8,000 rows, it searches within the leaves of a few trees of random cuts. Rows that are
    much closer to each other than to the rest are seldom parted by every tree.
    """
    if len(features) <= _MOST_EXACT_ROWS:
        return NearestNeighbors(n_neighbors=k).fit(features).kneighbors()
    rng, n = np.random.default_rng(0), len(features)
    distances, rows = np.full((n, k), np.inf), np.zeros((n, k), int)
    for _ in range(_TREES):
        for leaf in _leaves(features, np.arange(n), rng):
            new, found = (
                NearestNeighbors(n_neighbors=k, algorithm="brute").fit(features[leaf]).kneighbors()
            )
            distances[leaf], rows[leaf] = merged(
                np.hstack([distances[leaf], new]), np.hstack([rows[leaf], leaf[found]]), k
            )
    return distances, rows


def _leaves(features: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    if len(rows) <= _LEAF_ROWS:
        return [rows]
    # The line through two rows follows the directions in which the data spreads.
    first, second = features[rng.choice(rows, 2, replace=False)]
    halves = np.array_split(rows[np.argsort(features[rows] @ (first - second))], 2)
    return [leaf for half in halves for leaf in _leaves(features, half, rng)]


def merged(distances: np.ndarray, rows: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The `k` nearest of these candidates, some of which are listed twice."""
    by_row = np.argsort(np.where(np.isinf(distances), -1, rows), axis=1)
    distances, rows = (np.take_along_axis(each, by_row, 1) for each in (distances, rows))
    distances[:, 1:][(rows[:, 1:] == rows[:, :-1]) & np.isfinite(distances[:, :-1])] = np.inf
    best = np.argsort(distances, axis=1)[:, :k]
    return np.take_along_axis(distances, best, 1), np.take_along_axis(rows, best, 1)
