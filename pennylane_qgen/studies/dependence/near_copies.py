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
_NO_PAIRS = np.empty((2, 0), int)


def neighbour_count(n_rows: int) -> int:
    """The most rows that a clump may have, or 0 if there are too few rows to tell."""
    most = int(np.clip(n_rows // 20, _SMALLEST_LIMIT, _LARGEST_LIMIT))
    return 0 if n_rows < _FEWEST_ROWS else min(most, n_rows // 3)


def find_near_copies(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Pairs of rows, with shape (2, pairs), that link each clump. `labels` are standardized."""
    _, first, twin = np.unique(features, axis=0, return_index=True, return_inverse=True)
    if not (k := neighbour_count(len(first))):
        return _NO_PAIRS
    ties = np.array([np.arange(len(features)), first[twin]])[:, first[twin] != np.arange(len(twin))]
    clumps = find_clumps(*nearest(features[first] - features.mean(0), k), labels[first])
    return np.hstack([first[clumps], ties if agree(ties, labels) else _NO_PAIRS])


def find_clumps(distances: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """As `find_near_copies`, from each row's nearest `rows` and their `distances`.

    Among independent rows that fill m dimensions, j · m · log(dⱼ₊₁ / dⱼ) is exponentially
    distributed, where dⱼ is the distance to the j-th neighbour (Levina and Bickel, NeurIPS 2004). A
    clump of j + 1 rows shows as a wide gap there, which all of its members see.
    """
    n, k = rows.shape
    distances = np.maximum(distances, 1e-7 * distances.max() + 1e-300)
    sizes, surprise = _widest_gaps(distances)

    def clumps(least: float) -> np.ndarray:
        return _closed(rows, np.where(surprise > least, sizes, 0))

    # Independent rows have some such clumps too, but not many.
    expected = 0.03 * n
    is_common = np.count_nonzero(clumps(_STRIKING)) > expected + 4 * np.sqrt(2 * expected)
    sizes = clumps(_NOTABLE if is_common else np.log(100 * n * k))
    members = np.flatnonzero(sizes)
    if not agree(np.array([members, rows[members, sizes[members] - 1]]), labels):
        return _NO_PAIRS
    if is_common:
        # Copies that happen to lie near other rows show no gap, but are about as close as the rest.
        radii = distances[members, sizes[members] - 1]
        reach = np.quantile(radii, 0.9) + 0.5 * np.ptp(np.quantile(radii, [0.1, 0.9]))
        n_close = np.minimum((distances <= reach).sum(1), np.median(sizes[members]))
        sizes = np.maximum(sizes, n_close)
    sources, places = np.nonzero(np.arange(k) < sizes[:, None])
    return np.array([sources, rows[sources, places]])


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
