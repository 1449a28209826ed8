"""Running many independent jobs, so that finished work is never lost or repeated."""

import contextlib
import json
import platform
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import loky

from .._checks import check_count
from .._files import PathLike, atomic_path
from .._fingerprint import fingerprint
from .._progress import progress_bar, without_progress
from .._threads import one_thread

# An executor, a number of local processes, "serial", or None for one process a core.
Workers = Executor | int | str | None

_PACKAGES = (
    "pennylane-qgen",
    "pennylane",
    "torch",
    "numpy",
    "scipy",
    "scikit-learn",
    "numba",
    "cma",
)
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
_MOST_QUEUED = 256


@dataclass(frozen=True)
class Job:
    """`run` returns plain data for JSON. `key` stands for everything that decides it."""

    run: Callable[[], dict[str, Any]]
    key: Any
    label: dict[str, Any]


@dataclass(frozen=True)
class Failure:
    message: str
    traceback: str = ""


@cache
def package_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


def run_jobs(
    jobs: Sequence[Job], executor: Workers, out: PathLike | None, progress: bool | None
) -> list[dict[str, Any] | Failure]:
    """Each job's result, in order. With `out`, results are stored there and reused."""
    paths = [None if out is None else _path(out, job) for job in jobs]
    results = {k: stored for k, path in enumerate(paths) if (stored := _read(path)) is not None}
    missing = [k for k in range(len(jobs)) if k not in results]
    if out is not None:
        # An unwritable folder should fail now, not after the first fit.
        (Path(out) / "fits").mkdir(parents=True, exist_ok=True)
    with progress_bar("Fits", len(jobs), progress) as show, one_thread():
        show(len(results))
        for index, result in _execute(jobs, missing, executor):
            results[index] = result
            if (path := paths[index]) and not isinstance(result, Failure):
                record = {
                    "job": jobs[index].label,
                    "result": result,
                    "versions": package_versions(),
                }
                with atomic_path(path) as scratch:
                    scratch.write_text(json.dumps(record, indent=1), encoding="utf-8")
            show(len(results))
    return [results[index] for index in range(len(jobs))]


def successes(results: Sequence[dict[str, Any] | Failure]) -> list[dict[str, Any]]:
    """The results, for callers that can't do without any of them."""
    for result in results:
        if isinstance(result, Failure):
            raise RuntimeError(f"a fit failed: {result.message}\n\n{result.traceback}")
    return [result for result in results if not isinstance(result, Failure)]


def _path(out: PathLike, job: Job) -> Path:
    return Path(out) / "fits" / f"{fingerprint((job.key, job.label, package_versions()))}.json"


def _read(path: Path | None) -> Any:
    with contextlib.suppress(FileNotFoundError, ValueError, KeyError):
        return path and json.loads(path.read_bytes())["result"]


def _guarded(run: Callable[[], dict[str, Any]]) -> dict[str, Any] | Failure:
    # One thread everywhere, so that results don't depend on where a job ran.
    try:
        with one_thread(), without_progress():
            return json.loads(json.dumps(run()))
    except Exception as error:
        return _failure(error)


def _failure(error: BaseException) -> Failure:
    return Failure(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))


def _execute(jobs: Sequence[Job], todo: list[int], executor: Workers) -> Iterator[tuple[int, Any]]:
    if not todo:
        return
    if isinstance(executor, Executor):
        yield from _stream(jobs, deque(todo), executor, _MOST_QUEUED)
        return
    if isinstance(executor, str) and executor != "serial":
        raise ValueError(
            f"executor must be an Executor, a number or 'serial', but got {executor!r}."
        )
    n_workers = loky.cpu_count() if executor is None else 1 if executor == "serial" else executor
    if check_count("executor", n_workers) == 1:
        yield from ((index, _guarded(jobs[index].run)) for index in todo)
    else:
        yield from _on_local_processes(jobs, deque(todo), int(n_workers))


def _on_local_processes(
    jobs: Sequence[Job], todo: deque[int], n_workers: int
) -> Iterator[tuple[int, Any]]:
    """A dead worker breaks the pool, so its jobs are retried alone, to tell which was at fault."""
    while todo:
        pool = _local_pool(n_workers)
        suspects: list[int] = []
        try:
            yield from _stream(jobs, todo, pool, n_workers + 1, suspects)
        except BaseException:
            pool.shutdown(wait=False, kill_workers=True)
            raise
        for index in suspects:
            yield from _stream(jobs, deque([index]), _local_pool(n_workers), 1)


def _local_pool(n_workers: int) -> Any:
    # loky sends functions by value, so scripts need no main guard and notebooks work.
    return loky.get_reusable_executor(n_workers, timeout=60, env=_ONE_THREAD)


def _stream(
    jobs: Sequence[Job],
    todo: deque[int],
    executor: Executor,
    most_queued: int,
    suspects: list[int] | None = None,
) -> Iterator[tuple[int, Any]]:
    """Given `suspects`, a broken executor stops the stream, and its jobs are listed there."""
    running: dict[Future, int] = {}
    try:
        while running or (todo and not suspects):
            while todo and not suspects and len(running) < most_queued:
                index = todo.popleft()
                running[_submit(executor, jobs[index])] = index
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                index, error = running.pop(future), future.exception()
                if suspects is not None and isinstance(error, BrokenExecutor):
                    suspects.append(index)
                else:
                    yield index, _failure(error) if error else future.result()
    finally:
        for future in running:
            future.cancel()


def _submit(executor: Executor, job: Job) -> Future:
    try:
        return executor.submit(_guarded, job.run)
    except BrokenExecutor as error:
        failed: Future = Future()
        failed.set_exception(error)
        return failed
