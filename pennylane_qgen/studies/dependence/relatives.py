"""Labels that only a row's nearest rows can predict, as among relatives that form no clear clumps.

A pattern lasts when those rows are withheld, and a likeness between relatives does not.
"""

from collections.abc import Iterator
from functools import partial
from itertools import combinations
from math import comb

import numpy as np
import scipy.stats
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.neighbors import NearestNeighbors

from ..uncertainty import effective_size
from .near_copies import linked_groups, neighbour_count
from .neighbours import nearest

_MOST_PROBES, _MOST_FITTED = 2000, 1000
_VOTERS, _NEIGHBOURHOOD, _SEARCHED = (1, 2, 4), 10, 60
_FEWEST_WITHHELD, _MOST_WITHHELD = 2, 30
# Of each Gaussian kernel: its width as a share of the mean squared distance, and its ridge.
_KERNELS = ((2, 1), (0.5, 0.1), (0.125, 0.1))
# A pattern keeps this share of the vote's correlation. Among many classes, each is more local, and
# luck matters less.
_LASTING_SHARE, _AMONG_MANY_CLASSES = 0.7, 0.6
# In standard errors.
_CLEARER = 2.5
_MOST_VIEWED_ROWS, _MOST_SEARCHED_ENTRIES = 2000, 15_000


def local_likeness(
    features: np.ndarray, labels: np.ndarray, strata: np.ndarray, groups: np.ndarray
) -> float:
    """How well a vote of the nearest rows predicts the labels, if no pattern explains it, or 0.

    It is a correlation. `labels` are standardized, and rows of one group don't vote for each other.
    """
    shuffled = np.random.default_rng(0).permutation(len(features))
    probes, fitted = shuffled[:_MOST_PROBES], shuffled[:_MOST_FITTED]
    near = _by_vote(features, labels, groups, probes)
    if near <= 1.5 * (standard_error := 1 / np.sqrt(effective_size(groups[probes]))):
        return 0.0
    # To withhold most of a small class would hide a real pattern too.
    class_size = np.median(np.unique(strata[fitted], return_counts=True)[1])
    # Relatives thin out in a sample. Any that still have 12 rows there count as clusters.
    thinned = _MOST_WITHHELD * max(len(fitted) / len(features), 0.5)
    n_withheld = max(_FEWEST_WITHHELD, int(min(len(fitted) / 10 - 2, class_size / 3, thinned)))
    from_afar = _without_nearest(features[fitted], labels[fitted], n_withheld)
    share = _LASTING_SHARE if labels.shape[1] <= 2 else _AMONG_MANY_CLASSES
    far = max(correlation(labels[fitted], each) for each in from_afar)
    if far < min(share * near, near - standard_error):
        return near
    # A family with more rows than were withheld passes for a pattern. The sparser rows have none.
    room = nearest(features[fitted], min(_NEIGHBOURHOOD, len(fitted) - 1))[0][:, -1]
    if not (sparse := fitted[is_sparse := room > np.median(room)]).size:
        return 0.0
    centred = labels - labels[sparse].mean(0)
    sparse_near = _by_vote(features, centred, groups, sparse)
    sparse_far = max(correlation(centred[sparse], each[is_sparse]) for each in from_afar)
    margin = _CLEARER / np.sqrt(effective_size(groups[sparse]))
    return near if max(sparse_far, 0) < min(share * sparse_near, sparse_near - margin) else 0.0


def clearest_view(features: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The columns as they are, or after the first step of a model that helps the vote most.

    Such a step may bring out relatives. It must gain more than it could by luck.
    """
    n_rows, n_columns = features.shape
    if n_rows > _MOST_VIEWED_ROWS or n_columns < 2:
        return features
    ranked = scipy.stats.norm.ppf(scipy.stats.rankdata(features, axis=0) / (n_rows + 1))
    steps = [(view, _CLEARER) for view in (ranked, _decorrelated(ranked), _decorrelated(features))]
    if n_columns > 2 and features.size <= _MOST_SEARCHED_ENTRIES:
        luck = np.sqrt(2 * np.log(comb(n_columns, 2)))
        steps.append((ranked[:, _telling_columns(ranked, labels, groups)], _CLEARER + luck))
    vote = partial(_by_vote, labels=labels, groups=groups, probes=np.arange(n_rows))
    standard_error = 1 / np.sqrt(effective_size(groups))
    found = [(vote(view) - needed * standard_error, view) for view, needed in steps]
    return max([(max(vote(features), 0), features), *found], key=lambda each: each[0])[1]


def _decorrelated(features: np.ndarray) -> np.ndarray:
    directions, sizes, _ = np.linalg.svd(features - features.mean(0), full_matrices=False)
    return directions[:, sizes >= 1e-6 * sizes[0]]


def _telling_columns(features: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> list[int]:
    """The pair in which a row's nearest tells its label best, and then any column that helps."""
    gaps = [np.subtract.outer(column, column) ** 2 for column in features.T.astype(np.float32)]

    def vote(distances: np.ndarray) -> float:
        return correlation(labels, labels[distances.argmin(1)])

    own = np.where(groups[:, None] == groups, np.float32(np.inf), np.float32(0))
    pairs = combinations(range(len(gaps)), 2)
    chosen = list(max(pairs, key=lambda pair: vote(own + gaps[pair[0]] + gaps[pair[1]])))
    distances = own + gaps[chosen[0]] + gaps[chosen[1]]
    while others := {k: vote(distances + gap) for k, gap in enumerate(gaps) if k not in chosen}:
        if others[best := max(others, key=others.__getitem__)] <= vote(distances):
            break
        chosen.append(best)
        distances += gaps[best]
    return chosen


def closest_relatives(features: np.ndarray) -> np.ndarray:
    """Shape (2, rows): each row, and the neighbour to which it is most unusually close.

    In many features, a row near the centre is close to all the others, which says nothing.
    """
    distances, rows = nearest(features, _NEIGHBOURHOOD)
    usual, each = np.maximum(distances.mean(1), 1e-300), np.arange(len(rows))
    return np.array([each, rows[each, np.argmin(distances / usual[rows], axis=1)]])


def has_large_family(features: np.ndarray) -> bool:
    """Whether rows as close as most are to their nearest make a chain far longer than a clump.

    Joining each row with one other would leave it in pieces, which leak into each other.
    """
    distances, rows = nearest(features, _NEIGHBOURHOOD)
    sources, places = np.nonzero(distances <= np.median(distances[:, 0]))
    chains = linked_groups(np.arange(len(rows)), np.array([sources, rows[sources, places]]))
    return bool(np.bincount(chains).max() > 2 * neighbour_count(len(rows)))


def _by_vote(
    features: np.ndarray, labels: np.ndarray, groups: np.ndarray, probes: np.ndarray
) -> float:
    search = NearestNeighbors(n_neighbors=min(len(features), _SEARCHED), algorithm="brute")
    rows = search.fit(features).kneighbors(features[probes], return_distance=False)
    is_own = groups[rows] == groups[probes, None]
    if not (is_usable := np.sum(~is_own, axis=1) >= max(_VOTERS)).any():
        return 0.0
    others = np.take_along_axis(rows, np.argsort(is_own, axis=1, kind="stable"), 1)[is_usable]
    votes = (labels[others[:, :k]].mean(1) for k in _VOTERS)
    return max(correlation(labels[probes[is_usable]], each) for each in votes)


def _without_nearest(features: np.ndarray, labels: np.ndarray, n_withheld: int) -> list[np.ndarray]:
    """Each kernel's ridge prediction of each label, without that row and its nearest."""
    distances = euclidean_distances(features - features.mean(0), squared=True)
    # Each row comes first in its own set, even among rows that equal it.
    left_out = np.argsort(distances - np.eye(len(features)), axis=1)[:, : n_withheld + 1]
    found = []
    for inverse in inverse_kernels(distances):
        blocks = inverse[left_out[:, :, None], left_out[:, None]]
        errors = np.linalg.solve(blocks, (inverse @ labels)[left_out])[:, 0]
        found.append(labels - errors)
    return found


def inverse_kernels(squared_distances: np.ndarray) -> Iterator[np.ndarray]:
    """The inverse H of each ridged kernel, with which no fit need be repeated.

    Leaving out the rows S gives them the errors H[S, S]⁻¹ (H y)[S].
    """
    for width, ridge in _KERNELS:
        kernel = 1 + np.exp(-squared_distances / (width * squared_distances.mean() or 1))
        yield np.linalg.inv(kernel + ridge * np.eye(len(kernel)))


def correlation(labels: np.ndarray, predicted: np.ndarray) -> float:
    """Of standardized `labels` with their predictions."""
    centred = predicted - predicted.mean(0)
    return float(np.sum(labels * centred) / (np.linalg.norm(labels) * np.linalg.norm(centred) or 1))
