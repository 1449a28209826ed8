"""Figures in the style of Fig. 3 of Gil-Fuster et al."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .._style import COLOURS, plain

_STYLES = {
    "real": ("Real labels", "o"),
    "random_labels": ("Random labels", "s"),
    "random_states": ("Random states", "^"),
}
_DASHES = (":", "-.", (0, (5, 3)))


def new_figure(n_panels: int = 1, size: tuple[float, float] = (5.6, 4.2)) -> tuple[Figure, Any]:
    figure, axes = plt.subplots(
        1, n_panels, figsize=(size[0] * n_panels, size[1]), squeeze=False, layout="constrained"
    )
    for ax in axes[0]:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes[0]


def plot_gaps(table: pd.DataFrame, chance: float, baselines: Mapping[str, pd.DataFrame]) -> Figure:
    is_corrupted = table["condition"] == "corrupted_labels"
    panels = [] if is_corrupted.all() else [draw_gaps]
    if is_corrupted.any():
        panels.append(draw_corruption)
    figure, axes = new_figure(len(panels))
    for draw, ax in zip(panels, axes, strict=True):
        draw(ax, table, chance)
    if not is_corrupted.all():
        for index, (name, other) in enumerate(baselines.items()):
            dashes = _DASHES[index % len(_DASHES)]
            for colour, condition in zip(COLOURS, _STYLES, strict=False):
                rows = other[other["condition"] == condition]
                axes[0].plot(rows.groupby("n_train")["gap"].mean(), color=colour, linestyle=dashes)
            axes[0].plot([], [], color="0.3", linestyle=dashes, label=plain(name))
        _legend(axes[0])
    return figure


def draw_band(ax: Axes, rows: pd.DataFrame, x: str, y: str, **style: Any) -> None:
    """The mean of `y` at each `x`, shaded by one standard deviation."""
    mean, spread = rows.groupby(x)[y].mean(), rows.groupby(x)[y].std(ddof=0)
    ax.plot(mean, **style)
    ax.fill_between(
        mean.index, mean - spread, mean + spread, color=style["color"], alpha=0.18, lw=0
    )


def draw_gaps(ax: Axes, table: pd.DataFrame, chance: float) -> None:
    for colour, (condition, (label, marker)) in zip(COLOURS, _STYLES.items(), strict=False):
        if not (rows := table[table["condition"] == condition]).empty:
            draw_band(ax, rows, "n_train", "gap", color=colour, marker=marker, label=label)
    ax.axhline(chance, color="0.3", linestyle="--", linewidth=1, label="Pure memorization")
    ax.set(xlabel="Training set size $N$", ylabel="Generalization gap", ylim=(0, 1))
    if len(sizes := table["n_train"].unique()) <= 8:
        ax.set_xticks(sizes)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    _legend(ax)


def draw_corruption(ax: Axes, table: pd.DataFrame, chance: float) -> None:
    corrupted = table[table["condition"] == "corrupted_labels"]
    for index, (size, rows) in enumerate(corrupted.groupby("n_train")):
        colour = COLOURS[index % len(COLOURS)]
        draw_band(ax, rows, "ratio", "test_error", color=colour, marker="o", label=f"$N$ = {size}")
    ax.axhline(chance, color="0.3", linestyle="--", linewidth=1, label="Chance")
    ax.set(xlabel="Share of labels corrupted, $r$", ylabel="Test error", ylim=(0, 1))
    _legend(ax)


def _legend(ax: Axes) -> None:
    ax.legend(frameon=False, ncols=2, loc="upper center", fontsize="small")
