"""Handing jobs to an executor, a few at a time, and surviving the death of a worker."""

import os
from collections import deque
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import loky

from .._checks import check_count
from .._garbage import collect_rarely
from .worker import Failure, Finished, Parcel, Run, is_inside_a_job, work

# An executor, a number of local processes, "serial", or None for one process a core.
Workers = Executor | int | str | None

_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
# loky restarts a worker that has grown by 300 MB, as one does whose second job imports torch.
_WORKER_ENVIRONMENT = {**_ONE_THREAD, "LOKY_MAX_MEMORY_LEAK_SIZE": "2e9"}
_MOST_QUEUED = 256

# Local workers stay alive between sweeps, except those that have imported a module of the user's.
_pools_to_retire: set[Executor] = set()


def retire_used_workers() -> None:
    """Such workers would go on with their module's old code, and with any data that it has read."""
    while _pools_to_retire and not is_inside_a_job():
        _pools_to_retire.pop().shutdown()


def execute(
    runs: Mapping[int, Run], executor: Workers, is_stored: bool
) -> Generator[tuple[int, Finished], None, None]:
    """The outcome of each run as it finishes. Closing the generator cancels the rest."""
    n_workers = None if isinstance(executor, Executor) else _count_workers(executor)
    # A job that waited for others would hold the turn, or the worker, that they need.
    if n_workers == 1 or is_inside_a_job():
        yield from ((index, work(run, is_stored)) for index, run in runs.items())
        return
    todo = deque((index, Parcel(run, is_stored)) for index, run in runs.items())
    if isinstance(executor, Executor):
        yield from _stream(todo, executor, _MOST_QUEUED)
    elif n_workers and todo:
        yield from _on_local_processes(todo, n_workers)


def _count_workers(executor: int | str | None) -> int:
    if executor is None:
        return loky.cpu_count()
    if isinstance(executor, str) and executor != "serial":
        raise ValueError(
            f"executor must be an Executor, a number or 'serial', but got {executor!r}."
        )
    return 1 if executor == "serial" else check_count("executor", executor)


@dataclass(frozen=True)
class _LikeHere:
    """A parcel that first gives its worker the caller's present folder and environment."""

    parcel: Parcel
    folder: Path
    environment: dict[str, str]

    def __call__(self) -> Finished:
        os.chdir(self.folder)
        for name in os.environ.keys() - self.environment.keys():
            del os.environ[name]
        os.environ.update(self.environment)
        return self.parcel()


def _on_local_processes(parcels: deque, n_workers: int) -> Iterator[tuple[int, Finished]]:
    here = Path.cwd(), {**os.environ, **_ONE_THREAD}
    todo = deque((index, _LikeHere(parcel, *here)) for index, parcel in parcels)
    # A dead worker breaks the pool, so its jobs are retried alone, to tell which was at fault.
    while todo:
        suspects: list[Any] = []
        yield from _on_local_pool(todo, n_workers, suspects)
        for suspect in suspects:
            yield from _on_local_pool(deque([suspect]), n_workers, None)


def _on_local_pool(
    todo: deque, n_workers: int, suspects: list[Any] | None
) -> Iterator[tuple[int, Finished]]:
    pool = loky.get_reusable_executor(
        n_workers, timeout=60, initializer=collect_rarely, env=_WORKER_ENVIRONMENT
    )
    try:
        for index, outcome in _stream(todo, pool, n_workers + 1, suspects):
            if outcome.sources and outcome.sources.modules:
                _pools_to_retire.add(pool)
            yield index, outcome
    except BaseException:
        pool.shutdown(wait=False, kill_workers=True)
        raise


def _stream(
    todo: deque, executor: Executor, most_queued: int, suspects: list[Any] | None = None
) -> Iterator[tuple[int, Finished]]:
    """Given `suspects`, a broken executor stops the stream, and its jobs are listed there."""
    running: dict[Future, tuple[int, Any]] = {}
    try:
        while running or (todo and not suspects):
            while todo and not suspects and len(running) < most_queued:
                job = todo.popleft()
                running[_submit(executor, job[1])] = job
            finished = []
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, error = running.pop(future), future.exception()
                if suspects is not None and isinstance(error, BrokenExecutor):
                    suspects.append(job)
                else:
                    finished.append(
                        (job[0], Finished(Failure.of(error)) if error else future.result())
                    )
            # One that stops the sweep comes last, so that the others are kept.
            yield from sorted(finished, key=lambda pair: isinstance(pair[1].result, BaseException))
    finally:
        for future in running:
            future.cancel()


def _submit(executor: Executor, parcel: Any) -> Future:
    try:
        return executor.submit(_open, parcel)
    except BrokenExecutor as error:
        failed: Future = Future()
        failed.set_exception(error)
        return failed


def _open(parcel: Any) -> Finished:
    return parcel()
