"""The four figures of an audit."""

import io
import textwrap
import warnings
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..generalization.figures import COLOURS, plain
from ..studies.verdicts import NEARLY_ALL

_SIZE = 4.4, 3.2
_BLUE, _RED, _GREEN = COLOURS[:3]
_GUIDE: dict[str, Any] = {"color": "0.45", "linewidth": 0.9}
_MOST_NAMED_CLASSES = 26
# Fonts are embedded as journals ask, files repeat exactly, and users' text never reaches TeX.
_STYLE: Any = {
    "font.size": 9.5,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "qgen",
    "text.usetex": False,
}


def draw_figures(audit: Any) -> dict[str, Figure]:
    drawers = {
        "learning_curve": _draw_learning,
        "memorizing_curve": _draw_memorizing,
        "comparisons": _draw_comparisons,
        "confusion_matrix": _draw_confusion,
    }
    if audit.memorizing_curve.empty:
        del drawers["memorizing_curve"]
    if audit.comparisons["gain"].isna().all():
        del drawers["comparisons"]
    figures = {}
    with mpl.rc_context(_STYLE):
        for name, draw in drawers.items():
            figures[name] = Figure(_SIZE, layout="constrained")
            ax = figures[name].subplots()
            ax.spines[["top", "right"]].set_visible(False)
            draw(ax, audit)
    return figures


def as_file(figure: Figure, kind: str) -> bytes:
    """The figure as ``"svg"`` or ``"pdf"``."""
    buffer, metadata = io.BytesIO(), {"Date" if kind == "svg" else "CreationDate": None}
    with mpl.rc_context(_STYLE), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure.savefig(buffer, format=kind, metadata=metadata)
    # A browser sets the text of an SVG, and has fonts for every script.
    if kind == "pdf" and any("Glyph" in str(each.message) for each in caught):
        warnings.warn(
            "matplotlib's font lacks some letters of your labels, so a PDF shows boxes for them. "
            "report.html is not affected. Set rcParams['font.family'] to a font that has them.",
            stacklevel=1,
        )
    return buffer.getvalue()


def _draw_learning(ax: Axes, audit: Any) -> None:
    curve = audit.learning_curve
    _draw_curve(ax, curve, "score", _BLUE, "Unseen rows")
    _draw_fits(ax, audit.fits.query("role == 'model' and purpose != 'noise'"), "test_score", _BLUE)
    if audit.score == "balanced accuracy":
        trained = curve["n_train"], curve["train_balanced_accuracy"]
        ax.plot(*trained, color=_BLUE, linestyle=":", marker=".", label="Training rows")
    luck = "Chance" if audit.score == "balanced accuracy" else "Shuffled labels"
    ax.axhline(audit.chance, linestyle="--", label=luck, **_GUIDE)
    if curve["score"].between(0, 1).all():
        ax.set_ylim(0, 1.03)
    ax.set_ylabel(plain(audit.score.capitalize()))
    _legend(ax)


def _draw_memorizing(ax: Axes, audit: Any) -> None:
    _draw_curve(ax, audit.memorizing_curve, "fitted", _RED, "Random labels")
    _draw_fits(ax, audit.fits.query("purpose == 'noise'"), "train_balanced_accuracy", _RED)
    ax.axhline(NEARLY_ALL, linestyle=":", label="Memorizing", **_GUIDE)
    ax.axhline(1 / len(audit.class_counts), linestyle="--", label="Chance", **_GUIDE)
    ax.set(ylim=(0, 1.03), ylabel="Balanced accuracy on training rows")
    _legend(ax)


def _draw_curve(ax: Axes, curve: pd.DataFrame, column: str, colour: str, label: str) -> None:
    sizes = curve["n_train"]
    ax.plot(sizes, curve[column], color=colour, marker="o", label=label)
    ax.vlines(sizes, curve["low"], curve["high"], color=colour, alpha=0.45, linewidth=2)
    ax.set_xscale("log")
    ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
    ax.set_xticks([], minor=True)
    ax.set_xlabel("Training size $N$")


def _draw_fits(ax: Axes, fits: pd.DataFrame, column: str, colour: str) -> None:
    ax.plot(fits["n_train"], fits[column], "_", color=colour, markersize=7, alpha=0.7)


def _draw_comparisons(ax: Axes, audit: Any) -> None:
    others = audit.comparisons.dropna(subset="gain")
    places = np.arange(len(others))
    colours = [_GREEN if role == "twin" else _BLUE for role in others["role"]]
    ax.axvline(0, **_GUIDE)
    ax.hlines(places, others["gain_low"], others["gain_high"], colors=colours, alpha=0.45, lw=2)
    ax.scatter(others["gain"], places, c=colours, zorder=3)
    ax.set_yticks(places, [_short(name, 14, lines=2) for name in others["name"]])
    reach = 1.1 * max(0.05, others[["gain_low", "gain_high"]].abs().max(axis=None))
    ax.set(xlim=(-reach, reach), ylim=(len(others) - 0.5, -0.5))
    ax.set_xlabel(plain(f"The model's gain in {audit.score}"))
    ax.set_title("← It is worse", loc="left", fontsize="small", color="0.35")
    ax.set_title("It is better →", loc="right", fontsize="small", color="0.35")


def _draw_confusion(ax: Axes, audit: Any) -> None:
    counts = audit.confusion.to_numpy()
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    mesh = ax.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    ax.figure.colorbar(mesh, label="Share of the true class").outline.set_visible(False)
    ax.set(xlabel="Predicted class", ylabel="True class", ylim=(len(counts), 0))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0, labelsize="small" if len(counts) > 3 else "medium")
    if len(counts) > _MOST_NAMED_CLASSES:
        return
    rows, columns = ([_short(name, 18) for name in axis] for axis in audit.confusion.axes)
    is_crowded = len(columns) * max(map(len, columns)) > 26
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    ax.set_yticks(np.arange(len(rows)) + 0.5, rows)
    ax.set_xticks(np.arange(len(columns)) + 0.5, columns, **(slant if is_crowded else {}))
    size = "medium" if len(counts) <= 5 else "x-small"
    for (row, column), count in np.ndenumerate(counts if len(counts) <= 10 else []):
        colour = "white" if shares[row, column] > 0.55 else "0.15"
        ax.text(column + 0.5, row + 0.5, count, ha="center", va="center", color=colour, size=size)


def _short(text: str, width: int, lines: int = 1) -> str:
    text = "".join(each if each.isprintable() else " " for each in text)
    wrapped = textwrap.wrap(text, width) if lines > 1 else [text]
    shown = "\n".join(line[:width] for line in wrapped[:lines])
    return plain(shown + "…" * (len(wrapped) > lines or len(wrapped[0]) > width) if wrapped else "")


def _legend(ax: Axes) -> None:
    style = {"frameon": False, "fontsize": "small", "columnspacing": 1.2}
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, **style)
