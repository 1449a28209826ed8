"""Running many independent jobs, so that finished work is never lost or repeated."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

from .._files import PathLike
from .._progress import progress_bar
from .executors import Workers, execute, retire_used_workers
from .resuming import resume
from .store import Store
from .worker import Failure, Job


def run_jobs(
    jobs: Sequence[Job],
    executor: Workers,
    out: PathLike | None,
    progress: bool | None,
    *,
    recheck: bool = False,
) -> list[dict[str, Any] | Failure]:
    """Each job's result, in order. With `out`, results are stored there and reused.

    A job that raises an `Exception` gives a `Failure`. Any other `BaseException` stops the sweep,
    and is raised here. Serial jobs run in the caller's context, and those on threads in a copy.

    With `recheck`, which suits jobs that run a user's code, the results of a key are reused only if
    one of its witnesses is stored, and if a job of each size gives again what it gave before.
    """

    def redo(indices: list[int]) -> dict[int, Any]:
        with closing(execute({k: jobs[k].run for k in indices}, executor, True)) as outcomes:
            return {k: _unless_stopped(outcome.result) for k, outcome in outcomes}

    retire_used_workers()
    store = None if out is None else Store(out, (job.key for job in jobs))
    results: list[Any] = [None] * len(jobs)
    if store:
        results = resume(jobs, store, redo if recheck else None)
    # A witness of each key goes first, so that an interrupted sweep has one to resume from.
    first = {id(job.key): k for k, job in reversed(list(enumerate(jobs))) if job.is_witness}
    order = [*sorted(first.values()), *range(len(jobs))]
    runs = {index: jobs[index].run for index in order if results[index] is None}
    if store:
        # An unwritable folder should fail now, not after the first fit.
        store.folder.mkdir(parents=True, exist_ok=True)
    outcomes = execute(runs, executor, is_stored=store is not None)
    try:
        with progress_bar("Fits", len(jobs), progress) as show, closing(outcomes):
            show(n_stored := len(jobs) - len(runs))
            for n_done, (index, outcome) in enumerate(outcomes, n_stored + 1):
                results[index] = _unless_stopped(outcome.result)
                if store and not isinstance(outcome.result, Failure):
                    store.add(jobs[index].key, jobs[index].label, outcome)
                show(n_done)
    finally:
        if store and (runs or recheck):
            store.forgive_side_effects()
    return results


def _unless_stopped(result: Any) -> Any:
    if isinstance(result, BaseException):
        raise result
    return result


def unfinished(jobs: Sequence[Job], out: PathLike | None) -> list[Job]:
    """The jobs that `run_jobs` would run, because `out` holds no current result of them."""
    if out is None:
        return list(jobs)
    store = Store(out, (job.key for job in jobs))
    return [job for job in jobs if not store.find(job.key, job.label)]


def successes(results: Sequence[dict[str, Any] | Failure]) -> list[dict[str, Any]]:
    """The results, for callers that can't do without any of them."""
    for result in results:
        if isinstance(result, Failure):
            raise RuntimeError(f"a fit failed: {result.message}\n\n{result.traceback}")
    return [result for result in results if not isinstance(result, Failure)]
