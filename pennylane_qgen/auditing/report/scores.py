"""The scores of several models side by side, and of each of their fits."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..._style import plain
from ...studies.arms import BASELINE
from ...studies.results import Results
from .figures import BLUE, GREEN, GUIDE, Plot, short

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def score_row(results: Results) -> dict[str, Any]:
    """A model's score with its interval, and the mean of any other scores."""
    found = results.scores.interval()
    row: dict[str, Any] = {"name": results.name, "role": results.arm.role, "score": found.estimate}
    row |= {"score_low": found.low, "score_high": found.high}
    others = pd.DataFrame([part.other_scores for part in results.scores.parts]).mean()
    return row | {other_column(name): mean for name, mean in others.items()}


def other_column(name: object) -> str:
    """The column of a score that is only reported, as scikit-learn's cross_validate names it."""
    return f"test_{name}"


def comparison_table(model: Results, rivals: Sequence[Results]) -> pd.DataFrame:
    """Each model's score and, for the rivals, by how much the audited model exceeds it."""
    rows = [score_row(model) | dict.fromkeys(("gain", "gain_low", "gain_high", "p_value"), np.nan)]
    for rival in rivals:
        if difference := model.gain_over(rival):
            gain = difference.interval()
            row = {"gain": gain.estimate, "gain_low": gain.low, "gain_high": gain.high}
            rows.append(score_row(rival) | row | {"p_value": difference.p_value})
    return pd.DataFrame(rows)


def fit_table(arms: Iterable[Results]) -> pd.DataFrame:
    """A row for each fit that succeeded, with the settings that any search chose in it."""
    rows = []
    for results in arms:
        is_classes = results.arm.scorer.target.name == "classification"
        for trial, outcome in results.done:
            row, test = results.arm.label(trial), outcome.test
            row["train_balanced_accuracy" if is_classes else "train_r2"] = outcome.train.score
            row |= {"test_score": test.score if test else np.nan}
            row |= {"n_test": len(test.labels) if test else 0}
            row |= {other_column(k): v for k, v in (test.other_scores if test else {}).items()}
            chosen = outcome.notes.get("chosen", {})
            rows.append(row | {f"param_{k}": str(v) for k, v in chosen.items()})
    return pd.DataFrame(rows)


def chosen_table(results: Results) -> pd.DataFrame:
    """The settings that a search chose in each fit. It is empty if the model has no search."""
    return pd.DataFrame(
        {"split": trial.number, "repeat": trial.repeat, **{k: str(v) for k, v in chosen.items()}}
        for trial, outcome in results.done
        if (chosen := outcome.notes["chosen"])
    )


def gain_plot(comparisons: pd.DataFrame, score: str) -> Plot:
    caption = (
        "The model's score minus each other's, on the same splits. A bar that crosses zero shows "
        "no clear difference."
    )
    others = comparisons.dropna(subset="gain")
    size = 4.4, max(3.2, 0.8 + 0.32 * len(others))
    return Plot("Paired comparison", caption, partial(_draw_gains, others, score), size)


def _draw_gains(others: pd.DataFrame, score: str, ax: "Axes") -> None:
    places = np.arange(len(others))
    colours = [BLUE if role == BASELINE else GREEN for role in others["role"]]
    ax.axvline(0, **GUIDE)
    ax.hlines(places, others["gain_low"], others["gain_high"], colors=colours, alpha=0.45, lw=2)
    ax.scatter(others["gain"], places, c=colours, zorder=3)
    ax.set_yticks(places, [short(name, 22, lines=2) for name in others["name"]], size="small")
    reach = 1.1 * (others[["gain_low", "gain_high"]].abs().max(axis=None) or 0.05)
    ax.set(xlim=(-reach, reach), ylim=(len(others) - 0.5, -0.5))
    ax.locator_params("x", nbins=5)
    ax.set_xlabel(plain(f"The model's gain in {score}"))
    ax.set_title("← It is worse", loc="left", fontsize="small", color="0.35")
    ax.set_title("It is better →", loc="right", fontsize="small", color="0.35")
