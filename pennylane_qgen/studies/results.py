"""The finished fits of one arm."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd

from ..sweeps import Failure
from .arms import REPLAY, Arm
from .fits import Outcome
from .splits import Trial, label_reuse
from .statistics import Scores
from .uncertainty import Difference

_IGNORES_LABELS = (
    "Whatever labels it is trained on, {} predicts the same, so it is fixed or uses what an "
    "earlier fit stored, and that may come from the test rows. Train it anew in each fit."
)
_UNREPEATABLE = (
    "A fit of {} on random labels, done twice, failed or gave other predictions, so one fit may "
    "pass what it learned to the next. Create all that it learns inside fit, and let its seed "
    "decide all that it draws, or audit it with test= and all the training rows."
)


@dataclass(frozen=True, eq=False)
class Results:
    """For each of the arm's trials, the outcome or why there is none."""

    arm: Arm
    outcomes: Sequence[Outcome | Failure]

    @property
    def name(self) -> str:
        return self.arm.name

    @property
    def done(self) -> list[tuple[Trial, Outcome]]:
        pairs = zip(self.arm.trials, self.outcomes, strict=True)
        return [(trial, each) for trial, each in pairs if isinstance(each, Outcome)]

    @property
    def failed(self) -> list[tuple[Trial, Failure]]:
        pairs = zip(self.arm.trials, self.outcomes, strict=True)
        return [(trial, each) for trial, each in pairs if isinstance(each, Failure)]

    @property
    def first_error(self) -> str:
        """The first line of the first failure, without a full stop."""
        messages = (failure.message.strip().splitlines()[0] for _, failure in self.failed)
        return next(messages, "the model itself failed on those splits").rstrip(".")

    @cached_property
    def scores(self) -> Scores:
        """The predictions for unseen rows. At least one fit must be done."""
        trials, outcomes = zip(*self.done, strict=True)
        splits = {trial.number: trial.split for trial in trials}
        return Scores(
            [outcome.tested for outcome in outcomes],
            [trial.number for trial in trials],
            self.arm.scorer.target,
            label_reuse(list(splits.values())),
            shuffles_apart=trials[0].split.in_time,
        )

    def gain_over(self, other: "Results") -> Difference | None:
        """This arm's score minus another's, on the trials that both finished, if there are any."""
        shared = {trial for trial, _ in self.done} & {trial for trial, _ in other.done}
        return self.only(shared).scores.minus(other.only(shared).scores) if shared else None

    def only(self, trials: Iterable[Trial]) -> Self:
        """The results of some of the trials."""
        wanted = set(trials)
        kept = [k for k, trial in enumerate(self.arm.trials) if trial in wanted]
        if len(kept) == len(self.outcomes):
            return self
        arm = replace(self.arm, trials=[self.arm.trials[k] for k in kept])
        return type(self)(arm, [self.outcomes[k] for k in kept])

    def by_size(self) -> dict[int, Self]:
        """The results at each training size at which a fit is done, the smallest first."""
        sizes = sorted({trial.split.n_train for trial, _ in self.done})
        return {n: self.only(t for t in self.arm.trials if t.split.n_train == n) for n in sizes}

    def replay(self, name: str) -> Self:
        """One of the arm's replays, as if it were an arm of that name."""
        missing = Failure("the replay does not apply to this fit")
        outcomes = [
            o.replays.get(name, missing) if isinstance(o, Outcome) else o for o in self.outcomes
        ]
        return type(self)(replace(self.arm, name=name, role=REPLAY), outcomes)

    def recorded(self, name: str) -> list[Any]:
        """One of the arm's records, for each fit that is done."""
        return [outcome.records[name] for _, outcome in self.done]

    def noted(self, name: str) -> list[Any]:
        """One of `Outcome.notes`, for each fit that is done and has it."""
        return [outcome.notes[name] for _, outcome in self.done if name in outcome.notes]

    def doubts_about_fits(self) -> list[str]:
        """Why what the model knows may not come from each fit's own training rows."""
        if any(self.noted("ignores_labels")):
            return [_IGNORES_LABELS.format(self.name)]
        data, sizes = self.arm.data, {trial.split.n_train for trial in self.arm.trials}
        # If every fit may train on all the same rows, none has anything to give away.
        is_safe = data.fixed is not None and sizes == {len(data.fixed) - data.n_test}
        is_open = any(self.noted("is_unrepeatable")) and not is_safe
        return [_UNREPEATABLE.format(self.name)] if is_open else []

    def require(self, *, everything: bool = False) -> None:
        """Raise the first failure if no fit is done, or with `everything` if any failed."""
        if self.failed and (everything or not self.done):
            failure = self.failed[0][1]
            raise RuntimeError(f"a fit failed: {failure.message}\n\n{failure.traceback}")


def list_failures(arms: Iterable[Results]) -> pd.DataFrame:
    """A row for each fit that failed."""
    rows = [
        {**results.arm.label(trial), "error": failure.message, "traceback": failure.traceback}
        for results in arms
        for trial, failure in results.failed
    ]
    columns = ["role", "name", "purpose", "n_train", "split", "repeat", "seed"]
    return pd.DataFrame(rows, columns=[*columns, "error", "traceback"])
