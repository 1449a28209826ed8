"""What the splits that a user gave let through."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from ..doubts import Doubts
from .columns import quoted
from .in_time import places_in_time
from .search import Dependence

Pairs = Sequence[tuple[np.ndarray, np.ndarray]]
# A share of the test rows, how many independent ones there are, and what is wrong with them.
Leak = tuple[float, float, str]


def measure_leaks(
    found: Dependence, pairs: Pairs, in_time: bool, is_grouped: bool
) -> tuple[list[str], Doubts]:
    """A note on each leak, and a doubt if it is more than a standard error of the score.

    The data `is_grouped` if its groups are more than identical rows.
    """
    n_tested = len(np.unique(np.concatenate([test for _, test in pairs])))
    notes, doubts = [], []
    for share, n_units, what in chain(
        _shared_groups(found, pairs, in_time and not is_grouped, n_tested),
        _other_leaks(found, pairs, n_tested),
    ):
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
    # The relatives may all be test rows and their partners, among which copying then does better.
    involved = min(1, 2 * n_tested / len(found.groups))
    return notes, Doubts(doubts, local_likeness=min(1, found.local_likeness / involved))


def _shared_groups(
    found: Dependence, pairs: Pairs, is_series: bool, n_tested: int
) -> Iterator[Leak]:
    groups = found.groups
    what = "repeat a training row, nearly or exactly, or share a group with one"
    if found.joins_nearest:
        what = "may have a relative among the training rows (if not, pass independent=True)"
    # In a series, a few values may well recur. Only the user can tell those from copies.
    if is_series and len(np.unique(groups)) < len(groups) / 4:
        if found.is_vouched_for:
            return
        what += " (if this is a series that takes a few values again, pass independent=True)"
    shared = [np.isin(groups[test], groups[train]) for train, test in pairs]
    yield np.concatenate(shared).mean(), n_tested, what


def _other_leaks(found: Dependence, pairs: Pairs, n_tested: int) -> Iterator[Leak]:
    if found.interpolated.size:
        between = [_on_a_line(found.interpolated, train, test) for train, test in pairs]
        yield np.concatenate(between).mean(), n_tested, "are interpolated with training rows"
    if (drift := found.drift) is not None:
        places = places_in_time(found.groups, found.groups, drift)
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
