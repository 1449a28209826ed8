"""Choosing the stored results that a sweep may use, by doing one of them again.

No fingerprint sees everything that a user's code can read. A job that gives another result shows
that something has changed, whatever it was.
"""

import json
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .store import Store, Stored
from .worker import Failure

if TYPE_CHECKING:
    from .jobs import Job

# From the positions of some jobs to what they give now.
Redo = Callable[[list[int]], Mapping[int, Any]]


def resume(jobs: Sequence["Job"], store: Store, redo: Redo | None) -> list[Any]:
    """Each job's stored result, or None. Without `redo`, the latest is taken on trust."""
    found = {k: each for k, job in enumerate(jobs) if (each := store.find(job.key, job.label))}
    results: list[Any] = [None] * len(jobs)
    while found:
        groups = _latest_series(jobs, store, found)
        quickest = [min(group, key=lambda k: found[k][0].seconds) for group in groups]
        changed = _changed({k: found[k][0].result for k in quickest}, redo) if redo else set()
        for group, checked in zip(groups, quickest, strict=True):
            if checked not in changed:
                store.continue_series(jobs[checked].key, found[checked][0].series)
            for k in group:
                stored = found[k].pop(0)
                results[k] = None if checked in changed else stored.result
                if results[k] is not None or not found[k]:
                    del found[k]
    return results


def _latest_series(
    jobs: Sequence["Job"], store: Store, found: Mapping[int, list[Stored]]
) -> list[list[int]]:
    """For each key, the jobs that have a result in its latest series."""
    groups: dict[str, dict[int, list[int]]] = {}
    for k, (latest, *_) in found.items():
        groups.setdefault(store.hash_of(jobs[k].key), {}).setdefault(latest.series, []).append(k)
    return [by_series[max(by_series)] for by_series in groups.values()]


def _changed(stored: Mapping[int, Any], redo: Redo) -> set[int]:
    first = redo(list(stored))
    changed = {k for k in stored if isinstance(first[k], Failure) or _differ(first[k], stored[k])}
    # A model that never gives the same result twice could otherwise never finish a long sweep.
    second = redo([k for k in changed if not isinstance(first[k], Failure)])
    random = {
        k for k in second if not isinstance(second[k], Failure) and _differ(second[k], first[k])
    }
    if random:
        warnings.warn(
            "The same fit gives another result each time, so its seed doesn't decide all that it "
            "draws. Its stored fits are used, though doing one again can't confirm them.",
            stacklevel=2,
        )
    return changed - random


def _differ(first: Any, second: Any) -> bool:
    return json.dumps(first) != json.dumps(second)  # As text, in which NaN equals NaN.
