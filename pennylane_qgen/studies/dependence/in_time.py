"""Splits of rows that drift, into stretches with a gap between training and test rows."""

from dataclasses import replace

import numpy as np

from ..samples import Sample
from ..splits import Rows
from .order import Drift, is_class_by_class

_STRETCHES = 5


def places_in_time(groups: np.ndarray, searched: np.ndarray, drift: Drift) -> np.ndarray:
    """The place of each of `groups` in a drift among rows whose groups were `searched`."""
    places = np.zeros(searched.max() + 1, int)
    places[searched[drift.order]] = np.arange(len(drift.order))
    return places[groups]


def split_in_stretches(rows: Sample, places: np.ndarray, reach: int) -> tuple[list[Rows], int]:
    """Five stretches as test sets, and the gap between each and its training rows.

    Each model is trained on what comes before its test rows. But if the classes are listed one
    after another, each is a series of its own, and the model is trained on both sides.

    Rows within `reach` places of each other tend to be right or wrong together, so the groups of
    the splits are blocks of that length.
    """
    _, first, place = np.unique(places, return_index=True, return_inverse=True)
    labels = rows.strata[first]
    is_sorted = is_class_by_class(labels)
    series = labels if is_sorted else np.zeros(len(labels))
    is_train, is_test = np.zeros((2, _STRETCHES, len(labels)), bool)
    blocks, gaps = np.arange(len(labels)), []
    for members in (np.flatnonzero(series == each) for each in np.unique(series)):
        gaps.append(gap := min(-(-reach // 2), len(members) // 8))
        start = 0 if is_sorted else len(members) // (_STRETCHES + 1) + gap
        for k, part in enumerate(np.array_split(np.arange(start, len(members)), _STRETCHES)):
            is_train[k, members] = True
            if len(part):
                end = part[-1] + 1 + gap if is_sorted else None
                is_train[k, members[max(0, part[0] - gap) : end]] = False
                is_test[k, members[part]] = True
                for each in np.array_split(members[part], max(1, len(part) // reach)):
                    blocks[each] = each[0]
    blocked, order = replace(rows, groups=blocks[place]), np.argsort(place, kind="stable")
    sides = zip(is_train[:, place[order]], is_test[:, place[order]], strict=True)
    return [Rows(blocked, order[a], order[b], not is_sorted) for a, b in sides if b.any()], max(
        gaps
    )
