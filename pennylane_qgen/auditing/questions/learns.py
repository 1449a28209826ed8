"""Does the model predict unseen rows better than chance?"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from ..._style import plain
from ...studies.arms import Arm
from ...studies.building import derive_seed
from ...studies.designs import ORDER, as_trials, draws
from ...studies.luck import N_SHUFFLES
from ...studies.results import Results
from ...studies.scoring import N_SCORER_SHUFFLES
from ...studies.splits import Rows, Split
from ...studies.study import Study
from ...studies.verdicts import judge_learning, number
from ..kernels import kernel_spread, on_concentration
from ..report.figures import BLUE, GUIDE, Plot, capitalized, draw_curve, legend
from .question import Section

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The other sizes of the learning curve, as multiples of the training size.
_FIXED_CURVE, _TASK_CURVE = (0.25, 0.5, 0.75), (0.5, 0.5, 2, 2, 4)


@dataclass(frozen=True)
class Learns:
    key: ClassVar[str] = "learns"
    title: ClassVar[str] = "Does it learn?"

    def arms(self, study: Study) -> Mapping[str, Arm]:
        trials = as_trials(_curve_splits(study), study.seed)
        tests = study.arm(records={"kernel": kernel_spread})
        arms = {"tests": tests, "curve": study.arm(trials=trials, purpose="curve")}
        if careless := study.design.careless:
            arms["careless"] = study.arm(trials=careless, purpose="careless")
        return arms

    def judge(self, study: Study, results: Mapping[str, Results]) -> Section:
        tests, n_train = results["tests"], study.design.n_train
        finding = study.design.doubts.on_learning(judge_learning(tests, n_train))
        finding = study.doubted(finding, tests)
        finding = replace(
            finding, sentence=finding.sentence + _on_luck(tests) + _on_care(results.get("careless"))
        )
        if finding.answer != "yes":
            cause = on_concentration(tests.recorded("kernel"))
            finding = replace(finding, sentence=finding.sentence + cause)
        by_size = dict(sorted((results["curve"].by_size() | {n_train: tests}).items()))
        curve = _curve(by_size, study)
        fits = [(n, part.score) for n, each in by_size.items() for part in each.scores.parts]
        draw = partial(
            _draw,
            curve,
            pd.DataFrame(fits, columns=["n_train", "score"]),
            study.scorer.name,
            tests.scores.chance,
            study.scorer.deciding is None,
        )
        caption = (
            "The score on real labels, as the training set grows. Ticks are single fits, and bars "
            "are 95% intervals."
        )
        n_shuffles = N_SHUFFLES if study.scorer.deciding is None else N_SCORER_SHUFFLES
        is_apart = study.scorer.deciding is not None or study.design.splits[0].in_time
        labels = "each test set's labels" if is_apart else "the test labels"
        methods = (
            f"To test for learning, we permuted {labels} against the predictions "
            f"{n_shuffles} times, and also required the score's interval to exclude chance."
        )
        figures = {"learning_curve": Plot("Learning curve", caption, draw)}
        return Section(finding, methods, {"learning_curve": curve}, figures)


def _curve_splits(study: Study) -> list[Split]:
    n_train = study.design.n_train
    if study.data.fixed is None:
        return draws(
            study.data, [max(2, round(m * n_train)) for m in _TASK_CURVE], study.seed, ORDER
        )
    splits = [split for split in study.design.splits if isinstance(split, Rows)]
    sizes = sorted({max(2, int(share * n_train)) for share in _FIXED_CURVE} - {n_train})
    # The last splits in time have the most training rows.
    return [
        splits[-1 - k % len(splits)].smaller(size, derive_seed(study.seed, ORDER, k))
        for k, size in enumerate(reversed(sizes))
    ]


def _on_care(careless: Results | None) -> str:
    if careless is None or not careless.done:
        return ""
    return (
        " The rows seem to depend on each other, as the notes on the data say. With splits that "
        f"ignore this, it would score {number(careless.scores.estimate)}."
    )


def _on_luck(tests: Results) -> str:
    if (spreads := tests.scores.spreads()) is None:
        return ""
    by_seed, by_split = spreads
    if not by_seed:
        return " Every seed gave the same score."
    between = "" if np.isnan(by_split) else f", and from split to split by a further {by_split:.2g}"
    return f" From seed to seed, its score has a standard deviation of {by_seed:.2g}{between}."


def _curve(by_size: Mapping[int, Results], study: Study) -> pd.DataFrame:
    rows = []
    for size, results in by_size.items():
        found = results.scores.interval()
        trained = np.mean([outcome.train.score for _, outcome in results.done])
        rows.append((size, len(results.done), trained, found.estimate, found.low, found.high))
    train = "train_balanced_accuracy" if study.target.name == "classification" else "train_r2"
    return pd.DataFrame(rows, columns=["n_train", "runs", train, "score", "low", "high"])


def _draw(
    curve: pd.DataFrame, fits: pd.DataFrame, score: str, chance: float, is_own: bool, ax: "Axes"
) -> None:
    draw_curve(ax, curve, "score", fits, BLUE, "Unseen rows")
    if is_own:
        trained = curve["n_train"], curve.iloc[:, 2]
        ax.plot(*trained, color=BLUE, linestyle=":", marker=".", label="Training rows")
    ax.axhline(chance, linestyle="--", label="Chance", **GUIDE)
    if is_own or curve["score"].between(0, 1).all():
        lowest = min(curve["score"].min(), chance)
        ax.set_ylim(0 if lowest > 0 else 1.1 * lowest - 0.1, 1.03)
    ax.set_ylabel(plain(capitalized(score)))
    legend(ax)
