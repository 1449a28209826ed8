"""Small clumps of rows that are far closer to each other than to any other row."""

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from .neighbours import nearest

_FEWEST_ROWS = 16
# A larger clump, with over a twentieth of the rows, is taken for a feature of the data.
_SMALLEST_LIMIT, _LARGEST_LIMIT = 10, 50
# A gap's surprise is −log of its chance among independent rows.
_NOTABLE, _STRIKING = 2.0, 4.5
_WIDEST_RATIO = 0.9


def find_near_copies(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Pairs of rows, with shape (2, pairs), that link each clump. `labels` are standardized.

    Among independent rows that fill m dimensions, j · m · log(dⱼ₊₁ / dⱼ) is exponentially
    distributed, where dⱼ is the distance to the j-th neighbour (Levina and Bickel, NeurIPS 2004). A
    clump of j + 1 rows shows as a wide gap there, which all of its members see.
    """
    _, first, twin = np.unique(features, axis=0, return_index=True, return_inverse=True)
    ties = np.array([np.arange(len(features)), first[twin]])[:, first[twin] != np.arange(len(twin))]
    if (n := len(first)) < _FEWEST_ROWS:
        return np.empty((2, 0), int)
    k = min(int(np.clip(n // 20, _SMALLEST_LIMIT, _LARGEST_LIMIT)), n // 3)
    distances, rows = nearest(features[first] - features.mean(0), k)
    distances = np.maximum(distances, 1e-7 * distances.max())
    sizes, surprise = _widest_gaps(distances)

    def clumps(least: float) -> np.ndarray:
        return _closed(rows, np.where(surprise > least, sizes, 0))

    # Independent rows have some such clumps too, but not many.
    expected = 0.03 * n
    is_common = np.count_nonzero(clumps(_STRIKING)) > expected + 4 * np.sqrt(2 * expected)
    sizes = clumps(_NOTABLE if is_common else np.log(100 * n * k))
    if not len(members := np.flatnonzero(sizes)):
        return ties if agree(ties, labels) else np.empty((2, 0), int)
    if not agree(np.c_[first[[members, rows[members, sizes[members] - 1]]], ties], labels):
        return np.empty((2, 0), int)
    if is_common:
        # Copies that happen to lie near other rows show no gap, but are as close as the rest.
        reach = np.quantile(distances[members, sizes[members] - 1], 0.9)
        sizes = np.maximum(
            sizes, np.minimum((distances <= reach).sum(1), np.median(sizes[members]))
        )
    sources, places = np.nonzero(np.arange(k) < sizes[:, None])
    return np.c_[first[[sources, rows[sources, places]]], ties]


def linked_groups(groups: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """`groups`, with those of each pair of rows made one."""
    n = int(groups.max()) + 1
    links = scipy.sparse.coo_matrix((np.ones(pairs.shape[1]), tuple(groups[pairs])), shape=(n, n))
    return connected_components(links, directed=False)[1][groups]


def _widest_gaps(distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, how many neighbours lie before its most surprising gap, and the surprise."""
    ratios = distances[:, :-1] / distances[:, 1:]
    counts = np.arange(1, ratios.shape[1] + 1)
    gaps = -counts * np.log(ratios)
    # The dimension is estimated without each row's widest gap, whose mean is a harmonic number.
    rest = np.mean(gaps.sum(1) - gaps.max(1))
    dimension = (len(counts) - np.sum(1 / counts)) / max(rest, 1e-12)
    surprise = np.where(ratios < _WIDEST_RATIO, dimension * gaps, 0)
    return surprise.argmax(1) + 1, surprise.max(1)


def _closed(rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """`sizes` where a row and its first so many neighbours all name one clump, and 0 elsewhere."""
    tags = np.random.default_rng(0).integers(2**40, size=len(rows))
    is_inside = np.arange(rows.shape[1]) < sizes[:, None]
    clump = tags + np.sum(tags[rows] * is_inside, axis=1)
    return sizes * ((clump[rows] == clump[:, None]) | ~is_inside).all(1)


def agree(pairs: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the labels within pairs are more alike than by luck. If not, nothing can leak."""
    products = np.sum(labels[pairs[0]] * labels[pairs[1]], axis=1)
    return bool(products.sum() > 2 * np.sqrt(np.sum(products**2)))
