"""Rows that lie on the line between two others, as oversampling by SMOTE makes them."""

import numpy as np

from .neighbours import nearest

_NEIGHBOURS, _CHUNK = 30, 2048
_FEWEST_FOUND, _FEWEST_STEPS = 4, 150
# In radians, the widest first. Rounding bends the lines of a table that was saved as text.
_BENDS = (3e-2, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
# In a plane, nearly every row is almost between two of its neighbours.
_FLAT_BENDS = _BENDS[3:]


def find_interpolated(features: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Shape (3, found): each such row, and two rows of its class that it lies between."""
    none = np.empty((3, 0), int)
    is_fine = np.array([_is_fine(column) for column in features[:400].T])
    if is_fine.sum() < 2:
        return none
    features, found = features[:, is_fine], [none]
    for stratum in np.unique(strata):
        rows = np.flatnonzero(strata == stratum)
        rows = rows[np.unique(features[rows], axis=0, return_index=True)[1]]
        limit = rounding = 0.0
        # Once the rows that were found are gone, the ends of longer lines are among the neighbours.
        while len(rows) > 2 * _FEWEST_FOUND:
            bends, ends, is_flat = _straightest(points := features[rows])
            # Rounding bends a line most at a row that is close to one of its ends.
            offsets = bends * np.linalg.norm(points[ends] - points, axis=2).min(0)
            if not limit and (
                limit := _widest_unnatural(bends, _FLAT_BENDS if is_flat else _BENDS)
            ):
                rounding = 2 * np.quantile(offsets[bends < limit], 0.95)
            if not (is_between := (bends < limit) | (offsets < rounding)).any():
                break
            found.append(np.vstack([rows, rows[ends]])[:, is_between])
            rows = rows[~is_between]
    return np.hstack(found)


def _is_fine(column: np.ndarray) -> bool:
    """On a grid, such as that of coarsely rounded values, most rows lie between two others."""
    steps = np.diff(np.unique(column))
    return bool(len(steps) >= len(column) / 4 and steps.sum() > _FEWEST_STEPS * steps.min())


def _straightest(features: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    """For each row, the least bend of a path through it between two neighbours, and those two.

    It also tells whether most rows' neighbours lie in a plane.
    """
    k = min(_NEIGHBOURS, len(features) - 1)
    rows = nearest(features, k)[1]
    bends, ends = np.empty(len(rows)), np.empty((2, len(rows)), int)
    for part in np.array_split(np.arange(len(rows)), -(-len(rows) // _CHUNK)):
        arrows = features[rows[part]] - features[part, None]
        arrows /= np.maximum(np.linalg.norm(arrows, axis=2, keepdims=True), 1e-300)
        cosines, each = arrows @ arrows.swapaxes(1, 2), np.arange(len(part))
        first, second = np.divmod(cosines.reshape(len(part), -1).argmin(1), k)
        bend = np.linalg.norm(arrows[each, first] + arrows[each, second], axis=1)
        # Rows that all follow one line or curve lie between each other by nature.
        is_on_a_curve = np.abs(cosines[each, first]).min(1) > 0.9
        # So do rows that differ in one column alone, as where the others are often zero.
        is_along_an_axis = np.count_nonzero(arrows[each, first], axis=1) < 2
        bends[part] = np.where(is_on_a_curve | is_along_an_axis, np.inf, bend)
        ends[:, part] = rows[part, first], rows[part, second]
    third = np.linalg.eigvalsh(cosines[:100])[:, -3]
    return bends, ends, bool(np.median(third) < 0.005 * k)


def _widest_unnatural(bends: np.ndarray, limits: tuple[float, ...]) -> float:
    """A bend that many rows are below. By luck, even more would be just above it."""
    for bend in limits:
        below, beside = np.sum(bends < bend), np.sum((bend <= bends) & (bends < 3 * bend))
        if (
            below >= _FEWEST_FOUND + 5 * beside
            and beside <= 0.2 * (np.isfinite(bends).sum() - below) - 1
        ):
            return bend
    return 0.0
