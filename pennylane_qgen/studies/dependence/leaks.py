"""What the splits that a user gave let through."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..doubts import Doubts
from .columns import quoted
from .in_time import places_in_time
from .search import Dependence

Pairs = Sequence[tuple[np.ndarray, np.ndarray]]


def measure_leaks(found: Dependence, pairs: Pairs, in_time: bool) -> tuple[list[str], Doubts]:
    """A note on each leak, and a doubt if it is more than a standard error of the score."""
    n_tested = len(np.unique(np.concatenate([test for _, test in pairs])))
    notes, doubts = [], []
    for share, n_units, what in _leaks(found, pairs, in_time, n_tested):
        if share > 0:
            notes.append(f"In the splits that were given, {share:.1%} of the test rows {what}.")
            doubts += notes[-1:] if share > 0.5 / np.sqrt(n_units) else []
    if found.identifiers and not in_time:
        names = quoted(list(found.identifiers.values()))
        doubts.append(
            f"The labels follow the order of {names}, which seems only to number the rows, and "
            "the splits that were given let a model read them from it."
        )
        notes += doubts[-1:]
    return notes, Doubts(doubts, local_likeness=found.local_likeness)


def _leaks(
    found: Dependence, pairs: Pairs, in_time: bool, n_tested: int
) -> Iterator[tuple[float, float, str]]:
    groups = found.groups
    # In time, a few values may well recur. Measurements that repeat are copies all the same.
    if not in_time or found.has_close_rows or len(np.unique(groups)) >= len(groups) / 4:
        shared = [np.isin(groups[test], groups[train]) for train, test in pairs]
        what = "repeat a training row, nearly or exactly, or share a group with one"
        if found.joins_nearest:
            what = "may have a relative among the training rows (if not, pass independent=True)"
        yield np.concatenate(shared).mean(), n_tested, what
    if found.interpolated.size:
        between = [_on_a_line(found.interpolated, train, test) for train, test in pairs]
        yield np.concatenate(between).mean(), n_tested, "are interpolated with training rows"
    if (drift := found.drift) is not None:
        places = places_in_time(groups, groups, drift)
        if not all(places[train].max() < places[test].min() for train, test in pairs):
            # Half the reach, at which rows are still much alike.
            near = [_distances(places[a], places[b]) <= drift.reach / 2 for a, b in pairs]
            what = f"lie next to training rows in {drift.source}, along which the data drifts"
            what += " (if the rows are only sorted, pass independent=True)"
            yield np.concatenate(near).mean(), n_tested / drift.reach, what


def _on_a_line(interpolated: np.ndarray, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    return np.isin(test, interpolated[:, np.isin(interpolated, train).any(0)])


def _distances(train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """From each test place to the nearest training place."""
    train = np.sort(train)
    after = np.searchsorted(train, test)
    sides = train[np.maximum(after - 1, 0)], train[np.minimum(after, len(train) - 1)]
    return np.abs(np.array(sides) - test).min(0)
