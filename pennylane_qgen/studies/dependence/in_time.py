"""Splits of rows that drift, in which every model is tested on what comes after its training."""

from dataclasses import replace

import numpy as np

from ..samples import Sample
from ..splits import Rows
from .order import Drift

_STRETCHES = 5


def places_in_time(groups: np.ndarray, searched: np.ndarray, drift: Drift) -> np.ndarray:
    """The place of each of `groups` in a drift among rows whose groups were `searched`."""
    places = np.zeros(searched.max() + 1, int)
    places[searched[drift.order]] = np.arange(len(drift.order))
    return places[groups]


def forward_splits(rows: Sample, places: np.ndarray, reach: int) -> tuple[list[Rows], int]:
    """Five stretches as test sets, and the gap that is left before each.

    Rows within `reach` places of each other tend to be right or wrong together, so the groups of
    the splits are blocks of that length.
    """
    labels = rows.strata[np.unique(places, return_index=True)[1]]
    # If the classes come one after another, each is a series of its own.
    is_sorted = np.sum(labels[1:] != labels[:-1]) < 2 * len(np.unique(labels))
    series = labels if is_sorted else np.zeros(len(labels))
    stretch, block = np.full((2, len(labels)), -1)
    is_before, gaps = np.zeros((_STRETCHES, len(labels)), bool), []
    for members in (np.flatnonzero(series == each) for each in np.unique(series)):
        gaps.append(gap := min(-(-reach // 2), len(members) // 8))
        first = max(1, len(members) // (_STRETCHES + 1)) + gap
        for k, part in enumerate(np.array_split(np.arange(first, len(members)), _STRETCHES)):
            is_before[k, members[: part[0] - gap if len(part) else None]] = True
            stretch[members[part]] = k
            for each in np.array_split(members[part], max(1, len(part) // reach)):
                block[each] = each[:1]
    block = np.where(block < 0, np.arange(len(block)), block)
    place = np.unique(places, return_inverse=True)[1]
    blocked, order = replace(rows, groups=block[place]), np.argsort(place, kind="stable")
    if is_sorted:
        # The latest rows of every class come last, since a smaller training set keeps the last.
        shares = np.zeros(len(labels))
        for each in np.unique(series):
            shares[series == each] = np.linspace(0, 1, np.sum(series == each))
        order = np.argsort(shares[place], kind="stable")
    sides = [(is_before[k, place[order]], stretch[place[order]] == k) for k in range(_STRETCHES)]
    return [Rows(blocked, order[a], order[b], True) for a, b in sides if b.any()], max(gaps)
