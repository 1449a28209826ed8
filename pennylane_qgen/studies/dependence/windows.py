"""Rows that are windows which slide along a series, however they have been shuffled."""

from collections.abc import Iterator

import numpy as np
from sklearn.neighbors import NearestNeighbors

from .views import has_many_values, standardized

_MOST_PROBES, _MOST_STRIDES = 200, 2048
_COMPARED_COLUMNS, _MOST_SCALED_STRIDES = 8, 8


def window_order(values: np.ndarray) -> tuple[np.ndarray, int] | None:
    """If rows are such windows: their order, and how many each overlaps."""
    # Categories beside a window seem to match anything.
    if (is_fine := has_many_values(values)).any():
        values = values[:, is_fine]
    searches = [
        _as_they_are(values),
        *([_if_scaled(values)] if is_fine.any() and len(values) > 2 else []),
    ]
    for stride, following in (each for search in searches for each in search):
        if np.mean(following >= 0) > 0.5 and (order := _chained(following)) is not None:
            return order, (values.shape[1] - 1) // stride
    return None


def _as_they_are(values: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """For each likely stride, every row's successor, from the columns whose values move on."""
    probes, width = values[:: max(1, len(values) // _MOST_PROBES)], values.shape[1]
    for stride in range(1, min(width, _MOST_STRIDES)):

        def moves_on(k: int, stride: int = stride) -> bool:
            return bool(np.isin(probes[:, k + stride], values[:, k]).mean() >= 0.5)

        # Other columns may stand before or after a window, or between those of two channels.
        tried = np.unique(np.linspace(0, width - stride - 1, _COMPARED_COLUMNS).astype(int))
        if stride > _MOST_SCALED_STRIDES:
            tried = tried if moves_on(tried[len(tried) // 3]) else tried[:0]
        if len(shared := np.array([k for k in tried if moves_on(k)])):
            yield stride, _successors(values[:, shared], values[:, shared + stride])


def _if_scaled(values: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """The same, if each column or each window has had its own shift and scale."""
    values = values[:, : _COMPARED_COLUMNS + _MOST_SCALED_STRIDES].astype(float)
    values = np.nan_to_num(values, posinf=0, neginf=0)
    (n, width), rows = values.shape, np.arange(len(values))
    probes = rows[:: max(1, n // 50)]
    for axis, fewest in ((0, 3), (1, 4)):
        for stride in range(1, min(width - fewest, _MOST_SCALED_STRIDES) + 1):
            span = min(width - stride, _COMPARED_COLUMNS)
            heads, tails = (standardized(values[:, k : k + span], axis) for k in (0, stride))
            found = _clear_matches(heads, tails, probes)
            if axis == 0 and np.mean(is_clear := found >= 0) > 0.25:
                # Each column lacks a few of its neighbour's values. Matched rows lack none.
                tails = _aligned(tails, tails[probes[is_clear]], heads[found[is_clear]])
                found = _clear_matches(heads, tails, probes)
            if np.mean(found >= 0) > 0.6:
                yield stride, _clear_matches(heads, tails, rows)


def _aligned(values: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """`values`, with the shift and scale of each column that take `source` to `target`."""
    factors = target.std(0) / np.maximum(source.std(0), 1e-30)
    return factors * values + np.median(target - factors * source, axis=0)


def _clear_matches(heads: np.ndarray, tails: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each of `rows`, the other row whose head is by far the nearest to its tail, or −1."""
    method = "brute" if len(rows) < _MOST_PROBES else "kd_tree"
    search = NearestNeighbors(n_neighbors=2, algorithm=method).fit(heads)
    distances, found = search.kneighbors(tails[rows])
    is_clear = (distances[:, 0] + 1e-6 < distances[:, 1] / 3) & (found[:, 0] != rows)
    return np.where(is_clear, found[:, 0], -1)


def _successors(heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
    """For each row, the one row that begins as it ends, or −1."""
    weights = np.random.default_rng(0).random(heads.shape[1])
    starts, ends = (np.sum(each * weights, axis=1) for each in (heads, tails))
    keys, first, counts = np.unique(starts, return_index=True, return_counts=True)
    at = np.minimum(np.searchsorted(keys, ends), len(keys) - 1)
    is_found = (keys[at] == ends) & (counts[at] == 1) & (first[at] != np.arange(len(at)))
    # Among few values, some row is bound to begin with any of them.
    if np.mean(counts == 1) < 0.8:
        return np.full(len(at), -1)
    return np.where(is_found, first[at], -1)


def _chained(following: np.ndarray) -> np.ndarray | None:
    order, is_placed = [], np.zeros(len(following), bool)
    for row in np.setdiff1d(np.arange(len(following)), following).tolist():
        while row >= 0 and not is_placed[row]:
            order.append(row)
            is_placed[row], row = True, following[row]
    if len(order) < len(following) / 2:
        return None
    found = np.append(order, np.flatnonzero(~is_placed)).astype(int)
    # Lags are often listed with the latest first, so a file that is in order knows better.
    return np.arange(len(found)) if np.mean(abs(np.diff(found)) == 1) > 0.5 else found
