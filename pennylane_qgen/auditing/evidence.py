"""The finished fits of an audit, sorted by what they are for, and the curves that they give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..studies.fits import Fit, Outcome
from ..studies.running import Result
from ..studies.scoring import Predictions, Scoring
from ..studies.statistics import Difference, luck_p_value, paired_difference
from ..studies.verdicts import (
    Finding,
    estimate_score,
    judge_learning,
    judge_memorizing,
    memorizing_curve,
)
from ..sweeps import Failure
from .plan import MODEL, Plan


@dataclass(frozen=True, eq=False)
class Evidence:
    plan: Plan
    fits: Sequence[Fit]
    results: Sequence[Result]
    scoring: Scoring = None

    def done(
        self, purpose: str, role: str = MODEL, name: str | None = None
    ) -> list[tuple[Fit, Outcome]]:
        """The fits of this kind that succeeded."""
        return [
            (fit, result)
            for fit, result in zip(self.fits, self.results, strict=True)
            if isinstance(result, Outcome)
            and (fit.label["purpose"], fit.label["role"]) == (purpose, role)
            and name in (None, fit.label["name"])
        ]

    def tests(self, role: str = MODEL, name: str | None = None) -> dict[int, Predictions]:
        """A model's predictions on each test set that it finished."""
        return {fit.label["repeat"]: done.tested for fit, done in self.done("test", role, name)}

    def first_error(self, role: str, name: str) -> str:
        for fit, result in zip(self.fits, self.results, strict=True):
            if isinstance(result, Failure) and (fit.label["role"], fit.label["name"]) == (
                role,
                name,
            ):
                return result.message.strip().splitlines()[0].rstrip(".")
        return "the model itself finished too few fits"

    def difference(self, role: str, name: str) -> Difference | None:
        """The model's score minus another's, if both finished two of the same test sets."""
        ours, theirs = self.tests(), self.tests(role, name)
        if len(shared := sorted(ours.keys() & theirs.keys())) < 2:
            return None
        first, second = ([each[k] for k in shared] for each in (ours, theirs))
        return paired_difference(
            first, second, self.plan.inflation, is_balanced=self.scoring is None
        )

    def learns(self) -> Finding:
        tests = self.tests()
        unseen = list(tests.values())
        if self.plan.is_fixed:
            # Each of these was predicted from earlier folds alone, so none's luck is another's.
            last = len(self.plan.tests) - 1
            unseen = [done.tested for _, done in self.done("curve")]
            unseen += [tests[last]] if last in tests else []
        p_value = luck_p_value(unseen, independent=True) if unseen else 1.0
        real = self.done("test") + self.done("curve")
        prior = [phrase for _, done in real for phrase in done.prior_knowledge]
        settings = self.plan.n_train, self.scoring, self.plan.inflation, prior
        finding = judge_learning(list(tests.values()), p_value, *settings)
        if n_failed := len(self.plan.tests) - len(tests):
            note = (
                f" This leaves out {n_failed} of {len(self.plan.tests)} splits, whose fit failed."
            )
            return replace(finding, sentence=finding.sentence + note)
        return finding

    def memorizes(self) -> Finding:
        if self.plan.n_train not in self.memorizing_curve["n_train"].tolist():
            return Finding(
                "not tested",
                f"Not tested: every fit of {self.plan.n_train:,} random labels failed.",
            )
        return judge_memorizing(self.memorizing_curve, self.plan.n_train)

    @cached_property
    def memorizing_curve(self) -> pd.DataFrame:
        by_size: dict[int, list[Predictions]] = {}
        for fit, done in self.done("noise"):
            by_size.setdefault(fit.split.n_train, []).append(done.train)
        return memorizing_curve(by_size, len(self.plan.data.classes))

    def learning_curve(self) -> pd.DataFrame:
        by_size: dict[int, list[Outcome]] = {}
        for fit, done in self.done("curve"):
            by_size.setdefault(fit.split.n_train, []).append(done)
        by_size[self.plan.n_train] = [done for _, done in self.done("test")]
        rows = []
        for size, runs in sorted(by_size.items()):
            inflation = self.plan.inflation if size == self.plan.n_train else 1
            found = estimate_score([run.tested for run in runs], self.scoring, inflation)
            trained = np.mean([run.train.score for run in runs])
            rows.append((size, len(runs), trained, found.estimate, found.low, found.high))
        columns = ["n_train", "runs", "train_balanced_accuracy", "score", "low", "high"]
        # One fit gives no interval for a score that is not a share.
        return pd.DataFrame(rows, columns=columns).replace([-np.inf, np.inf], np.nan)

    def confusion(self, class_names: Sequence[str]) -> pd.DataFrame:
        """Counts of test rows: a row for each true class, and a column for each prediction."""
        n = len(class_names)
        counts = np.zeros((n, n + 1), int)
        for part in self.tests().values():
            np.add.at(counts, (part.labels, part.predicted), 1)
        table = pd.DataFrame(counts, index=class_names, columns=[*class_names, "(no class)"])
        return table if counts[:, -1].any() else table.iloc[:, :-1]

    def table(self) -> pd.DataFrame:
        """A row for each fit that succeeded."""
        return pd.DataFrame(
            {
                **fit.label,
                "seed": fit.seed,
                "train_balanced_accuracy": result.train.score,
                "test_score": result.test.score if result.test else np.nan,
                "n_test": len(result.test.labels) if result.test else 0,
            }
            for fit, result in zip(self.fits, self.results, strict=True)
            if isinstance(result, Outcome)
        )
