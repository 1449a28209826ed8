"""Figures for a report: their style, their files, and parts that several of them have."""

import io
import textwrap
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..._style import COLOURS, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLUE, RED, GREEN = COLOURS[:3]
GUIDE: dict[str, Any] = {"color": "0.45", "linewidth": 0.9}
# Fonts are embedded as journals ask, files repeat exactly, and users' text never reaches TeX.
_STYLE: Any = {
    "font.size": 9.5,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "qgen",
    "text.usetex": False,
}


@dataclass(frozen=True)
class Plot:
    """A figure of a report.

    Attributes:
        title, caption: What stands above and below it.
        draw: Draws on the matplotlib ``Axes`` that it is given.
        size: The width and the height, in inches.
    """

    title: str
    caption: str
    draw: Callable[["Axes"], object]
    size: tuple[float, float] = (4.4, 3.2)

    def figure(self) -> "Figure":
        """A new matplotlib figure."""
        import matplotlib as mpl
        from matplotlib.figure import Figure

        with mpl.rc_context(_STYLE):
            figure = Figure(self.size, layout="constrained")
            ax = figure.subplots()
            ax.spines[["top", "right"]].set_visible(False)
            self.draw(ax)
            # Laid out once, however many files are made of it.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph")
                figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
            figure.set_layout_engine(None)
        return figure


def as_file(figure: "Figure", kind: str) -> bytes:
    """The figure as ``"svg"`` or ``"pdf"``."""
    import matplotlib as mpl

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


def draw_curve(
    ax: "Axes", curve: pd.DataFrame, column: str, fits: pd.DataFrame, colour: str, label: str
) -> None:
    """A score against the training size, with its intervals, and a tick for each of the `fits`."""
    sizes = curve["n_train"]
    ax.plot(sizes, curve[column], color=colour, marker="o", label=label)
    ax.vlines(sizes, curve["low"], curve["high"], color=colour, alpha=0.45, linewidth=2)
    ax.plot(fits["n_train"], fits["score"], "_", color=colour, markersize=7, alpha=0.7)
    ax.set_xscale("log")
    ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
    ax.set_xticks([], minor=True)
    ax.set_xlabel("Training size $N$")


def short(text: str, width: int, lines: int = 1) -> str:
    """A user's text, cut to fit beside an axis."""
    text = "".join(each if each.isprintable() else " " for each in text)
    wrapped = (textwrap.wrap(text, width) if lines > 1 else [text]) or [""]
    shown = "\n".join(line[:width] for line in wrapped[:lines])
    return plain(f"{shown}…" if len(wrapped) > lines or len(wrapped[0]) > width else shown)


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def legend(ax: "Axes") -> None:
    style = {"frameon": False, "fontsize": "small", "columnspacing": 1.2}
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, **style)
