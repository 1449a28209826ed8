"""Rows whose features and labels both drift along some order, such as time."""

from dataclasses import dataclass

import numpy as np
import scipy.fft
import scipy.stats

_FEWEST_ROWS = 20
_FADED, _SLIGHT = 0.1, 0.3
_MOST_JUMPS = 10


@dataclass(frozen=True)
class Drift:
    """An order in which neighbours are alike.

    Attributes:
        order: The rows, first to last.
        source: What gives that order, as words that follow "in".
        reach: The distance at which the features' autocorrelation times the labels' has faded.
    """

    order: np.ndarray
    source: str
    reach: int


def find_drift(
    features: np.ndarray,
    labels: np.ndarray,
    order: np.ndarray,
    source: str,
    overlap: int = 0,
    reads_time: bool = False,
) -> Drift | None:
    """`labels` are standardized.

    Rows are known to share values up to `overlap` places apart. With `reads_time`, the order is
    that of one of the features.
    """
    if (n := len(order)) < _FEWEST_ROWS:
        return None
    features, labels = features[order], labels[order]
    # A model may read a summary that drifts, such as a window's mean, even if no column does.
    features = np.c_[features, features.mean(1), features.std(1).round(9)]
    of_labels = autocorrelations(labels).mean(1)
    of_features = autocorrelations(_unexplained(features, labels))
    if reads_time and of_labels[1] > 2.3 / np.sqrt(n):
        of_features = np.ones((len(of_labels), 1))
    is_drifting = of_features[1] > max(_FADED, 4 / np.sqrt(n))
    # Unless the labels drift too, a neighbour in the order says nothing about a row's label.
    if not overlap and not (is_drifting.any() and of_labels[1] > 1 / np.sqrt(n)):
        return None
    lasting = of_features[:, is_drifting].max(1, initial=0)
    # Noise from row to row hides how slowly the rest of a feature changes.
    likeness = lasting / max(lasting[1], _FADED) * np.maximum(of_labels, 0)
    reach = int(np.argmax(np.append(likeness, 0) < _FADED * max(likeness[1], _FADED)))
    # A faint drift neither gives a neighbour's label away nor adds much to a score's variance.
    shared = (lasting * of_labels)[1:reach]
    if not overlap and shared[:1].sum() < _FADED and shared.sum() < _SLIGHT:
        return None
    return Drift(order, source, max(reach, overlap + 1, 2))


def is_class_by_class(strata: np.ndarray) -> bool:
    """Whether the classes come one after another, or nearly so."""
    n_classes = len(np.unique(strata))
    return bool(n_classes > 1 and np.sum(strata[1:] != strata[:-1]) < 2 * n_classes)


def _unexplained(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The ranks of the features, less all that merely sorting independent rows could explain."""
    steps = np.linalg.norm(np.diff(features, axis=0), axis=1)
    jumps = np.flatnonzero(steps > 3 * np.median(steps)) + 1
    # A few clusters, listed one after another.
    stretch = np.searchsorted(
        jumps[: len(jumps) * (len(jumps) <= _MOST_JUMPS)], range(len(features)), "right"
    )
    ranks = scipy.stats.rankdata(features, axis=0) / len(features)
    is_key = (np.diff(ranks, axis=0) >= 0).all(0) | (np.diff(ranks, axis=0) <= 0).all(0)
    causes = [stretch[:, None] == np.unique(stretch), labels, labels**2, labels**3]
    design = np.hstack(causes, dtype=float)
    ranks = ranks[:, ~is_key]
    return ranks - design @ np.linalg.lstsq(design, ranks, rcond=1e-8)[0]


def autocorrelations(columns: np.ndarray) -> np.ndarray:
    """With shape (distances, columns), for distances up to half of the rows."""
    n, size = len(columns), scipy.fft.next_fast_len(2 * len(columns), real=True)
    sums = np.empty((n // 2, columns.shape[1]))
    for k, column in enumerate((columns - columns.mean(0)).T):
        sums[:, k] = scipy.fft.irfft(np.abs(scipy.fft.rfft(column, size)) ** 2, size)[: n // 2]
    return sums / np.maximum(sums[0], 1e-9)
