"""Can the model fit random labels (Gil-Fuster, Eisert and Bravo-Prieto, arXiv:2306.13461)?"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from ...studies.arms import Arm
from ...studies.building import derive_seed
from ...studies.controls import RandomLabels
from ...studies.designs import NOISE, as_trials, draws
from ...studies.results import Results
from ...studies.splits import Rows, Split, stratified_order
from ...studies.study import Study
from ...studies.targets import Target
from ...studies.verdicts import MOST_RANKS, NEARLY_ALL, judge_memorizing, listed, memorizing_curve
from ..report.figures import GUIDE, RED, Plot, capitalized, draw_curve, legend
from .question import Section

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Fits at the audit's training size, at each other size, and how many others.
_RUNS, _OTHER_RUNS, _OTHER_SIZES = 4, 2, 5
# An audit's 30 fits leave this many. The largest sizes, whose scores vary least, then get one each.
_MOST_FITS = 12
# For a task, the size of each fit as a multiple of the training size.
_TASK_SIZES = (0.5, 0.5, 1, 1, 1, 1, 2, 2, 5, 20)


@dataclass(frozen=True)
class Memorizes:
    key: ClassVar[str] = "memorizes"
    title: ClassVar[str] = "Does it memorize?"

    def arms(self, study: Study) -> Mapping[str, Arm]:
        trials = as_trials(_splits(study), study.seed, is_noise=True)
        return {"noise": study.arm(trials=trials, control=RandomLabels(), purpose="noise")}

    def judge(self, study: Study, results: Mapping[str, Results]) -> Section:
        noise, target = results["noise"], study.target
        curve = memorizing_curve(noise)
        finding = judge_memorizing(noise, curve, study.design.n_train)
        if curve.empty:
            return Section(finding, tables={"memorizing_curve": curve})
        is_drawn = study.data.fixed is None and target.name == "classification"
        methods = (
            "To test memorizing, we trained it on "
            f"{'uniformly random' if is_drawn else 'permuted'} "
            f"labels at N = {listed([str(size) for size in curve['n_train']])} and scored those "
            f"same rows, counting {NEARLY_ALL} or more in {target.score_name} as memorizing "
            "(Gil-Fuster, Eisert and Bravo-Prieto, arXiv:2306.13461)."
        )
        if target.name == "regression":
            methods += (
                f" We also required an R² of {MOST_RANKS} on the scale of the targets' ranks."
            )
        if any(noise.noted("without_early_stopping")):
            methods += " Early stopping was off for those fits."
        fits = [(trial.split.n_train, outcome.train.score) for trial, outcome in noise.done]
        draw = partial(_draw, curve, pd.DataFrame(fits, columns=["n_train", "score"]), target)
        caption = (
            "How well the model fits random labels, which hold nothing to learn. Above the dotted "
            "line it has memorized them."
        )
        figures = {"memorizing_curve": Plot("Memorizing curve", caption, draw)}
        return Section(finding, methods, {"memorizing_curve": curve}, figures)


def _splits(study: Study) -> list[Split]:
    data, n_train = study.data, study.design.n_train
    if (rows := data.fixed) is None:
        return draws(data, [max(2, round(m * n_train)) for m in _TASK_SIZES], study.seed, NOISE)
    # A given test set is never trained on, even with random labels.
    available = np.arange(len(rows) - data.n_test)
    usual = max(n_train, len(available) if data.n_test else round(0.8 * len(rows)))
    smallest = max(10, 2 * len(np.unique(rows.strata)))
    others = _other_sizes(n_train, smallest, min(usual, 20 * n_train))
    return [
        Rows(rows, stratified_order(rows, available, derive_seed(study.seed, NOISE, k))[:size])
        for k, size in enumerate(([n_train] * _RUNS + others * _OTHER_RUNS)[:_MOST_FITS])
    ]


def _other_sizes(n_train: int, smallest: int, largest: int) -> list[int]:
    """Evenly spaced on a logarithmic axis."""
    if largest <= smallest:
        return []
    n_steps = min(_OTHER_SIZES, int(np.ceil(np.log2(largest / smallest))))
    sizes = np.geomspace(smallest, largest, n_steps + 1).round().astype(int)
    return np.delete(sizes, np.abs(np.log(sizes / n_train)).argmin()).tolist()


def _draw(curve: pd.DataFrame, fits: pd.DataFrame, target: Target, ax: "Axes") -> None:
    draw_curve(ax, curve, "fitted", fits, RED, "Random labels")
    ax.axhline(NEARLY_ALL, linestyle=":", label="Memorizing", **GUIDE)
    ax.axhline(target.chance_on_noise, linestyle="--", label="Chance", **GUIDE)
    lowest = min(curve["fitted"].min(), target.chance_on_noise)
    ax.set_ylim(0 if lowest > 0 else 1.1 * lowest - 0.1, 1.03)
    ax.set_ylabel(f"{capitalized(target.score_name)} on training rows")
    legend(ax)
