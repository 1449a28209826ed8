"""Large clusters of rows with one label each, such as the rows of a few patients.

They may be the structure of independent rows, so they are not grouped. But each is one piece of
evidence, however many rows it has.
"""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_score

from .neighbours import nearest
from .relatives import correlation, inverse_kernels

_MOST_ROWS, _FEWEST_ROWS_EACH, _MOST_CLUSTERS = 1000, 12, 100
# Blobs have one cluster a class, and XOR has two.
_USUAL_CLUSTERS = 2
# In standard deviations. Two pieces of an even spread lie √12 = 3.5 apart.
_APART = 4.0
_NEAR, _PURE = 0.7, 0.95
# In standard errors, for the best of four predictors.
_SIGNIFICANT = 2.3


def cluster_likeness(features: np.ndarray, labels: np.ndarray, strata: np.ndarray) -> float:
    """How well the nearest row tells a label, if only clusters with no pattern explain it, or 0.

    It is a correlation. `labels` are standardized.
    """
    rows = np.random.default_rng(0).permutation(len(features))[:_MOST_ROWS]
    features, labels, strata = features[rows] - features.mean(0), labels[rows], strata[rows]
    n_classes = max(2, len(np.unique(strata)))
    counts = range(_USUAL_CLUSTERS * n_classes + 1, len(rows) // _FEWEST_ROWS_EACH + 1)
    if not counts or (near := correlation(labels, labels[nearest(features, 1)[1][:, 0]])) < _NEAR:
        return 0.0
    members = _clusters(features, strata)
    standard_error = 1 / np.sqrt(len(members) * (n_classes - 1))
    are_telling = (
        len(members) in counts
        and correlation(labels, members.T @ _means(labels, members)) > _PURE
        and _separation(features, members, strata) > _APART
        and _across(features, labels, members) < _SIGNIFICANT * standard_error
    )
    return near if are_telling else 0.0


def _clusters(features: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Each cluster's mask of rows, from the cut of Ward's tree with the best silhouette."""
    distances, classes = cdist(features, features), np.unique(strata)
    # The classes are set so far apart that they are joined last.
    offsets = len(features) * distances.max() * (strata[:, None] == classes)
    tree = linkage(np.c_[features, offsets], "ward")
    # Without cuts into smaller clusters too, a curve would be left in a few long pieces.
    finest = min(2 * len(features) // _FEWEST_ROWS_EACH, _MOST_CLUSTERS)
    counts = range(max(2, len(classes)), finest + 1)
    # The heights become ranks, since a cut can't fall between equal ones.
    tree[:, 2] = np.arange(len(tree))
    cuts = (fcluster(tree, count, "maxclust") for count in counts)
    best = max(cuts, key=lambda cut: silhouette_score(distances, cut, metric="precomputed"))
    return best == np.unique(best)[:, None]


def _separation(features: np.ndarray, members: np.ndarray, strata: np.ndarray) -> float:
    """From the median row's cluster to the next of its class, by their spread along that line."""
    own, sizes, classes = members.argmax(0), members.sum(1), strata[members.argmax(1)]
    centres = _means(features, members)
    along = (features - centres[own]) @ centres.T
    squares = members @ (along - along[np.arange(len(own)), own, None]) ** 2
    spreads = np.sqrt((squares + squares.T) / np.maximum(sizes[:, None] + sizes - 2, 1))
    apart = cdist(centres, centres, "sqeuclidean") / np.maximum(spreads, 1e-12)
    is_next = (classes[:, None] == classes) & ~np.eye(len(members), dtype=bool)
    return float(np.median(np.where(is_next, apart, np.inf).min(1)[own]))


def _across(features: np.ndarray, labels: np.ndarray, members: np.ndarray) -> float:
    """How well ridge regression predicts each cluster's label from the others, as a correlation."""
    scaled = features / features.std()
    linear = np.linalg.inv(1 + scaled @ scaled.T + np.eye(len(features)))
    means, found = _means(labels, members), []
    for inverse in (linear, *inverse_kernels(cdist(features, features, "sqeuclidean"))):
        errors = [np.linalg.solve(inverse[np.ix_(m, m)], inverse[m] @ labels) for m in members]
        found.append(correlation(means, means - [each.mean(0) for each in errors]))
    return max(found)


def _means(values: np.ndarray, members: np.ndarray) -> np.ndarray:
    return members @ values / members.sum(1, keepdims=True)
