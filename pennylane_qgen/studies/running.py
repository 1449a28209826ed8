"""The one way by which a test, a measure or an audit runs its fits."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd

from .._files import PathLike
from ..devices.hardware.ledger import Mode, forget_jitted_circuits, mode, watched, within_budget
from ..sweeps import Failure, Job, Workers, run_jobs, successes, unfinished
from .fits import Fit, Outcome
from .splits import Rows

Result = Outcome | Failure


def run_fits(
    fits: Sequence[Fit],
    executor: Workers,
    out: PathLike | None,
    progress: bool | None,
    max_circuits: int | None,
) -> list[Result]:
    """The outcome of each fit, or why it has none.

    Fits that reach a paid device are priced together, and then run one at a time in this process,
    where their circuits are counted.
    """

    def run() -> list[Any]:
        if mode() is Mode.WATCHING:
            jobs = [Job(partial(watched, fit), fit.key, fit.label, _is_tested(fit)) for fit in fits]
            # A paid fit stops this before its first circuit, and so is never done twice.
            return run_jobs(jobs, executor, out, progress, recheck=True)
        jobs = [Job(fit, fit.key, fit.label) for fit in fits]
        if mode() is Mode.SPENDING:
            return run_jobs(jobs, "serial", out, progress)
        run_jobs(unfinished(jobs, out), "serial", None, False)
        return []

    forget_jitted_circuits()
    results = within_budget(run, "this sweep", max_circuits)
    return [r if isinstance(r, Failure) else Outcome.from_json(r) for r in results]


def _is_tested(fit: Fit) -> bool:
    split = fit.split
    return split.test is not None if isinstance(split, Rows) else split.n_test > 0


def outcomes(results: Sequence[Result]) -> list[Outcome]:
    """The outcomes, for a caller that can't do without any of them."""
    successes([result for result in results if isinstance(result, Failure)])
    return [result for result in results if isinstance(result, Outcome)]


def list_failures(fits: Sequence[Fit], results: Sequence[Result]) -> pd.DataFrame:
    """A row for each fit that failed."""
    rows: list[dict[str, Any]] = [
        {**fit.label, "error": result.message, "traceback": result.traceback}
        for fit, result in zip(fits, results, strict=True)
        if isinstance(result, Failure)
    ]
    return pd.DataFrame(rows, columns=[*fits[0].label, "error", "traceback"])


def warn_of_failures(failures: pd.DataFrame, n_fits: int, where: str) -> None:
    if len(failures):
        warnings.warn(
            f"{len(failures)} of {n_fits} fits failed, and are listed in {where}. "
            f"The first: {failures['error'].iloc[0]}",
            stacklevel=3,
        )
