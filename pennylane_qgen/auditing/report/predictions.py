"""What models said about the test rows, as tables and as figures."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..._style import COLOURS
from ...studies.predictions import Predictions
from ...studies.results import Results
from ...studies.samples import ROWS_A_SEED
from .figures import GUIDE, Plot, legend, short

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED_CLASSES = 26
_MOST_POINTS = 1500


def prediction_table(arms: Iterable[Results]) -> pd.DataFrame:
    """A row for each prediction. ``row`` is a position in the data, or in a given test set."""
    tables = []
    for results in arms:
        data = results.arm.data
        first = len(data.fixed) - data.n_test if data.fixed and data.n_test else 0
        for trial, outcome in results.done:
            tested = outcome.tested
            columns: dict[str, Any] = {"model": results.name, "role": results.arm.role}
            columns |= {"split": trial.number, "repeat": trial.repeat}
            columns["row"] = tested.rows % ROWS_A_SEED - first
            for name, encoded in {"true": tested.labels, "predicted": tested.predicted}.items():
                if (values := data.target.decode(encoded)).ndim == 1:
                    columns[name] = values
                else:
                    columns |= {f"{name}_{k}": each for k, each in enumerate(values.T)}
            tables.append(pd.DataFrame(columns))
    return pd.concat(tables or [pd.DataFrame()], ignore_index=True)


def confusion_table(tested: Predictions, class_names: Sequence[str]) -> pd.DataFrame:
    """Counts of test rows: a row for each true class, and a column for each prediction."""
    n = len(class_names)
    counts = np.zeros((n, n + 1), int)
    np.add.at(counts, (tested.labels, tested.predicted), 1)
    table = pd.DataFrame(counts, index=class_names, columns=[*class_names, "(no class)"])
    return table if counts[:, -1].any() else table.iloc[:, :-1]


def confusion_plot(confusion: pd.DataFrame) -> Plot:
    caption = "The model's predictions on unseen rows. Right answers lie on the diagonal."
    return Plot("Confusion matrix", caption, partial(_draw_confusion, confusion))


def scatter_plot(tested: Predictions) -> Plot:
    caption = "The model's predictions on unseen rows. Perfect ones lie on the dashed line."
    rows = np.random.default_rng(0).permutation(len(tested.labels))[:_MOST_POINTS]
    if len(rows) < len(tested.labels):
        caption += f" A random {len(rows):,} are shown."
    draw = partial(_draw_scatter, tested.labels[rows], tested.predicted[rows])
    return Plot("Predicted against true values", caption, draw)


def _draw_scatter(labels: np.ndarray, predicted: np.ndarray, ax: "Axes") -> None:
    n_targets, unit = labels.shape[1], ""
    if n_targets > 1:
        mean, deviation = labels.mean(0), np.where(labels.std(0), labels.std(0), 1)
        labels, predicted = (labels - mean) / deviation, (predicted - mean) / deviation
        unit = ", in standard deviations"
    for k, colour in zip(range(n_targets), COLOURS, strict=False):
        style: dict[str, Any] = {"color": colour, "markersize": 5, "alpha": 0.55, "mew": 0}
        ax.plot(labels[:, k], predicted[:, k], ".", label=f"Target {k}", **style)
    ax.axline((labels.mean(), labels.mean()), slope=1, linestyle="--", **GUIDE)
    ax.set(xlabel=f"True value{unit}", ylabel="Predicted value")
    if n_targets > 1:
        legend(ax)


def _draw_confusion(confusion: pd.DataFrame, ax: "Axes") -> None:
    counts = confusion.to_numpy()
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    mesh = ax.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    ax.figure.colorbar(mesh, label="Share of the true class").outline.set_visible(False)
    ax.set(xlabel="Predicted class", ylabel="True class", ylim=(len(counts), 0))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0, labelsize="small" if len(counts) > 3 else "medium")
    if len(counts) > _MOST_NAMED_CLASSES:
        return
    rows, columns = ([short(name, 18) for name in axis] for axis in confusion.axes)
    is_crowded = len(columns) * max(map(len, columns)) > 26
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    ax.set_yticks(np.arange(len(rows)) + 0.5, rows)
    ax.set_xticks(np.arange(len(columns)) + 0.5, columns, **(slant if is_crowded else {}))
    size = "medium" if len(counts) <= 5 else "x-small"
    for (row, column), count in np.ndenumerate(counts if len(counts) <= 10 else []):
        colour = "white" if shares[row, column] > 0.55 else "0.15"
        ax.text(column + 0.5, row + 0.5, count, ha="center", va="center", color=colour, size=size)
