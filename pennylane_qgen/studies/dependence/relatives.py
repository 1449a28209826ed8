"""Rows that are related, but lie too loosely together to be sorted into groups."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from .near_copies import neighbour_count

_MOST_PROBES, _FAR_ROWS = 1000, 3

DOUBT = (
    "Rows come in loose sets of a few, and share their labels only within those, as repeated "
    "measurements or altered copies do, so a model may be copying labels. Pass groups=, or "
    "independent=True if the rows are unrelated."
)


def has_loose_relatives(
    features: np.ndarray, labels: np.ndarray, groups: np.ndarray, strata: np.ndarray
) -> bool:
    """Whether only the nearest few rows share a row's label, and no fine pattern explains that.

    Under a smooth rule, the labels' squared difference grows at most as the squared distance does.
    And however fine the rule, independent rows don't huddle in small sets.
    `labels` are standardized, and rows of one group are not compared.
    """
    n = len(features)
    k = min(neighbour_count(n), max(n // 20, _FAR_ROWS + 2))
    # In a small class, even real neighbours soon run out.
    if k <= _FAR_ROWS or np.median(np.unique(strata, return_counts=True)[1]) < 3 * k:
        return False
    probes = np.random.default_rng(0).permutation(n)[:_MOST_PROBES]
    search = NearestNeighbors(n_neighbors=min(n, 2 * k + 1), algorithm="brute").fit(features)
    distances, rows = search.kneighbors(features[probes])
    is_own = groups[rows] == groups[probes, None]
    if (is_usable := np.sum(~is_own, axis=1) >= k).sum() < 2 * k:
        return False
    others = np.argsort(is_own, axis=1, kind="stable")[:, :k]
    distances, rows = (np.take_along_axis(a, others, 1)[is_usable] for a in (distances, rows))
    # It is 1 on average between unrelated rows.
    unlike = np.mean((labels[rows] - labels[probes[is_usable], None]) ** 2, axis=2) / 2
    near, far = unlike[:, 0], unlike[:, -_FAR_ROWS:].mean(1)
    growth = np.median(distances[:, -2] / np.maximum(distances[:, 0], 1e-12)) ** 2
    excess = far - growth * (near + 1 / len(near))
    # If the farther rows tell much of the label too, there is something real to learn.
    is_local = 1 - far.mean() < (1 - near.mean()) / 4
    if not (is_local and _standard_score(far - near) > 3):
        return False
    return _standard_score(excess) > 3 or _huddling(distances) > 2.5


def _huddling(distances: np.ndarray) -> float:
    """How far the first gaps, which are weighted as in `find_clumps`, exceed the later ones."""
    half = distances.shape[1] // 2
    gaps = np.diff(np.log(distances + 1e-12)) * np.arange(1, distances.shape[1])
    later = gaps[:, half:].mean(1)
    return max(_standard_score(gaps[:, :j].mean(1) - later) for j in range(1, half + 1))


def _standard_score(values: np.ndarray) -> float:
    return float(values.mean() * np.sqrt(len(values)) / max(values.std(), 1e-12))
