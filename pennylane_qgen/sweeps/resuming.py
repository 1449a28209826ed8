"""Choosing the stored results that a sweep may use, by doing some of them again.

No fingerprint sees everything that a user's code can read, such as a file or a server. A witness
that gives another result shows that something has changed, whatever it was.
"""

import json
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .store import Store, Stored
from .worker import Failure, Job

# From the positions of some jobs to what they give now.
Redo = Callable[[list[int]], Mapping[int, Any]]
# The results of one series, by the positions of their jobs.
Series = dict[int, Stored]

# Another machine may round differently.
_TOLERANCE = 1e-6


def resume(jobs: Sequence[Job], store: Store, redo: Redo | None) -> list[Any]:
    """Each job's stored result, or None. Without `redo`, the latest is taken on trust."""
    found: dict[tuple[int, str], Series] = defaultdict(dict)
    for index, job in enumerate(jobs):
        for stored in store.find(job.key, job.label):
            found[stored.series, store.hash_of(job.key)][index] = stored
    oldest_first = [found[each] for each in sorted(found)]
    results: list[Any] = [None] * len(jobs)
    for series in _confirmed(jobs, oldest_first, store, redo) if redo else oldest_first:
        for index, stored in series.items():
            results[index] = stored.result
            store.continue_series(jobs[index].key, stored.series)
    return results


def _confirmed(jobs: Sequence[Job], found: list[Series], store: Store, redo: Redo) -> list[Series]:
    """Those that have a witness, and whose checked jobs all give now what they gave then."""
    witnessed = [each for each in found if any(jobs[k].is_witness for k in each)]
    now = redo(sorted({k for each in witnessed for k in _checked(jobs, each)}))
    confirmed = [
        each
        for each in witnessed
        if all(_agree(now[k], each[k].result) for k in _checked(jobs, each))
    ]
    checked, kept = (
        {store.hash_of(jobs[min(series)].key) for series in each} for each in (witnessed, confirmed)
    )
    if checked - kept:
        warnings.warn(
            "A stored fit gave another result when it was done again, so all of that model's fits "
            "are run again. Either something that it reads has changed, such as a file, or its "
            "seed doesn't decide everything that it draws.",
            stacklevel=2,
        )
    return confirmed


def _checked(jobs: Sequence[Job], series: Series) -> list[int]:
    """One job of each size: a witness if there is one, and the slowest.

    A quick fit may have had few rows, or never reached the model.
    """
    best_last = sorted(series, key=lambda k: (jobs[k].is_witness, series[k].seconds))
    return list({jobs[k].size: k for k in best_last}.values())


def _agree(now: Any, stored: dict[str, Any]) -> bool:
    if isinstance(now, Failure):
        return False
    (outline, numbers), (old_outline, old_numbers) = _apart(now), _apart(stored)
    return outline == old_outline and np.allclose(numbers, old_numbers, _TOLERANCE, _TOLERANCE**2)


def _apart(result: dict[str, Any]) -> tuple[Any, list[float]]:
    """A result with None for each of its finite floats, and those floats."""
    floats: list[str] = []
    outline = json.loads(json.dumps(result), parse_float=floats.append, parse_constant=str)
    return outline, list(map(float, floats))
