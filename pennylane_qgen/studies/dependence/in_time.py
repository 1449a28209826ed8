"""Splits in time: stretches to test on, and blocks of rows that are right or wrong together."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..samples import Sample, joined_groups
from ..splits import Rows
from .labels import standardized_labels
from .order import Drift, autocorrelations, is_class_by_class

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
    splits = [Rows(blocked, order[a], order[b], not is_sorted) for a, b in sides if b.any()]
    return splits, max(gaps)


def run_length(labels: np.ndarray) -> int:
    """Twice the lag at which the labels' autocorrelation falls below 0.1, or 1 if they have none.

    A file that is just sorted by class says nothing about the rows, and also gives 1.
    """
    is_sorted = labels.dtype.kind != "f" and np.sum(labels[1:] != labels[:-1]) < len(set(labels))
    if is_sorted or len(labels) < 4:
        return 1
    alike = autocorrelations(standardized_labels(labels)).mean(1)
    if alike[1] <= max(0.1, 3 / np.sqrt(len(labels))):
        return 1
    return 2 * int(np.argmax(np.append(alike, 0) < 0.1))


def in_blocks(
    rows: Sample, groups: np.ndarray | None, tests: Sequence[np.ndarray], length: int
) -> Sample:
    """With neighbouring test rows as groups. No block spans two stretches of test rows."""
    blocks = np.arange(len(rows))
    are_stretches = all(np.ptp(test) + 1 == len(test) for test in tests)
    for test in map(np.sort, tests if are_stretches else [rows.rows]):
        for block in np.array_split(test, max(1, len(test) // length)):
            blocks[block] = block[0]
    blocks = blocks if groups is None else joined_groups(blocks, groups)
    numbers = np.unique(blocks, return_inverse=True)[1]
    return replace(rows, groups=numbers, copies=rows.rows, are_stretches=groups is None)
