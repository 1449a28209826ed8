"""Rows that are related, but lie too loosely together to be sorted into groups."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from .near_copies import neighbour_count

_MOST_PROBES, _FAR_ROWS = 1000, 3

DOUBT = (
    "Rows share their labels with their few nearest rows and not with others that are almost as "
    "near, as repeated measurements or altered copies do, so a model may be copying labels. Pass "
    "groups=, or independent=True if the rows are unrelated."
)


def has_loose_relatives(
    features: np.ndarray, labels: np.ndarray, groups: np.ndarray, strata: np.ndarray
) -> bool:
    """Whether likeness of labels ends more abruptly with distance than a smooth rule allows.

    Under a smooth rule, the labels' squared difference grows at most as the squared distance does.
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
    return bool(is_local and excess.mean() > 3 * excess.std() / np.sqrt(len(excess)))
