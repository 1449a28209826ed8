"""The one way by which an audit, a comparison, a test or a measure runs its fits."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from .._files import PathLike
from ..devices.hardware.ledger import Mode, forget_jitted_circuits, mode, watched, within_budget
from ..devices.scope import current
from ..sweeps import Failure, Job, Workers, run_jobs, unfinished
from .arms import Arm
from .controls import Control
from .fits import Fit, Outcome, Refusal
from .results import Results
from .splits import Rows, Trial

_AFTER = ("replays", "records")


@dataclass(frozen=True)
class Running:
    """Where fits run, where they are stored, and what they may cost. See `audit`."""

    executor: Workers = None
    out: PathLike | None = None
    progress: bool | None = None
    max_circuits: int | None = None
    accelerate: bool = True


def distinct_arms(arms: Sequence[Arm]) -> list[Arm]:
    """The arms that are fitted, each with the replays and records of all that equal it."""
    merged: dict[Any, Arm] = {}
    for arm in arms:
        first = merged.get(_identity(arm), arm)
        replays, records = {**first.replays, **arm.replays}, {**first.records, **arm.records}
        merged[_identity(arm)] = replace(first, replays=replays, records=records)
    return list(merged.values())


def run_arms(arms: Sequence[Arm], running: Running) -> list[Results]:
    """The results of each arm. All their fits are one sweep, with one budget."""
    distinct = distinct_arms(arms)
    try:
        done = iter(_run(_jobs(distinct, running.accelerate), running))
    except Refusal as refusal:
        raise RuntimeError(str(refusal)) from None
    results = {_identity(arm): Results(arm, [next(done) for _ in arm.trials]) for arm in distinct}
    return [results[_identity(arm)] for arm in arms]


def warn_of_failures(failures: pd.DataFrame, n_fits: int, where: str) -> None:
    if len(failures):
        warnings.warn(
            f"{len(failures)} of {n_fits} fits failed, and are listed in {where}. "
            f"The first: {failures['error'].iloc[0]}",
            stacklevel=3,
        )


def _identity(arm: Arm) -> Any:
    return arm.name, arm.role, arm.model, arm.data, arm.control, tuple(arm.trials)


def _jobs(arms: Sequence[Arm], accelerate: bool) -> list[Job]:
    """The arms of one model share a key, so the fits that are done again confirm them all."""
    families: dict[Any, list[Arm]] = {}
    for arm in arms:
        families.setdefault((arm.model, arm.data), []).append(arm)
    jobs: dict[Arm, list[Job]] = {}
    for (model, data), family in families.items():
        afterwards = [
            {k: f for a in family for k, f in getattr(a, kind).items()} for kind in _AFTER
        ]
        scorer = family[0].scorer
        key = model.model, data.source, data.target, scorer.deciding, scorer.others, afterwards
        tested = [arm for arm in family if any(map(_has_test, arm.trials))]
        witnesses = [arm for arm in tested if arm.control == Control()] or tested
        main = (witnesses or family)[0]
        # A verdict is about the largest size, so that is where shared state is looked for.
        checked = main, max(main.trials, key=lambda trial: _size(main, trial) or 0)
        for arm in family:
            fits = (Fit.of(arm, each, accelerate, (arm, each) == checked) for each in arm.trials)
            jobs[arm] = [
                Job(fit, key, _label(arm, fit), arm in witnesses, _size(arm, fit.trial))
                for fit in fits
            ]
    return [job for arm in arms for job in jobs[arm]]


def _label(arm: Arm, fit: Fit) -> dict[str, Any]:
    trial = fit.trial
    label: dict[str, Any] = {"role": arm.role, "control": repr(arm.control)}
    # A stored fit that made no check must not stand in for the one that does.
    label |= {"accelerate": fit.accelerates, "checks_sharing": fit.checks_sharing}
    label |= {"n_train": trial.split.n_train, "split": trial.split.identity(), "seed": trial.seed}
    return label | {kind: sorted(getattr(arm, kind)) for kind in _AFTER}


def _size(arm: Arm, trial: Trial) -> int | None:
    """The folds of one design count as one size, although their numbers of rows can differ."""
    is_fold = _has_test(trial) and len({t.split.n_train for t in arm.trials if t.number == 0}) == 1
    return None if is_fold else trial.split.n_train


def _has_test(trial: Trial) -> bool:
    split = trial.split
    return split.test is not None if isinstance(split, Rows) else split.n_test > 0


def _free_of_charge(job: Job, is_stored: bool) -> Job:
    """A job that stops at a paid circuit, and so can afford to tell more about its model."""
    fit: Any = job.run
    fit = replace(fit, keeps_scores=is_stored and job.is_witness)
    return replace(job, run=partial(watched, fit))


def _run(jobs: Sequence[Job], running: Running) -> list[Outcome | Failure]:
    """Fits that reach a paid device are priced together, and then run one at a time in this
    process, where their circuits are counted."""
    out, progress = running.out, running.progress
    # Noise or changed gates that are in force here would not reach another process.
    executor = "serial" if current().changes_circuits else running.executor

    def run() -> list[Any]:
        if mode() is Mode.WATCHING:
            guarded = [_free_of_charge(job, is_stored=out is not None) for job in jobs]
            # A paid fit stops this before its first circuit, and so is never done twice.
            return run_jobs(guarded, executor, out, progress, recheck=True)
        if mode() is Mode.SPENDING:
            if n_stored := len(jobs) - len(unfinished(jobs, out)):
                warnings.warn(
                    f"{n_stored} stored fits are used without the usual check, which would pay for "
                    "one again. If a file that the model reads has changed, use another `out`.",
                    stacklevel=2,
                )
            return run_jobs(jobs, "serial", out, progress)
        run_jobs(unfinished(jobs, out), "serial", None, False)
        # A rehearsal only counts circuits, and its caller is itself being rehearsed.
        return [Failure("this fit was only rehearsed")] * len(jobs)

    forget_jitted_circuits()
    results = within_budget(run, "this sweep", running.max_circuits)
    return [r if isinstance(r, Failure) else Outcome.from_json(r) for r in results]
