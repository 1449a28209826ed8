"""A comparison's main table, as cells for any format, as LaTeX, and as a figure."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..._style import COLOURS, plain
from ...studies.arms import BASELINE
from ...studies.verdicts import numbers
from .figures import GUIDE, Plot, capitalized, short

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIZES = {"qubits": "Qubits", "weights": "Weights", "two_qubit_gates": "CNOTs"}
# What pdfLaTeX sets rightly with no package. The rest of ASCII is escaped by pandas.
_LETTERS = set("ßæÆøØœŒłŁçÇñÑåÅãÃõÕýÝčČšŠžŽřŘěĚćĆńŃśŚźŹżŻőŐűŰğĞşŞ²³×–—°±") | {
    unicodedata.normalize("NFC", vowel + accent)
    for vowel in "aeiouAEIOU"
    for accent in "\u0300\u0301\u0302\u0308"
}
_SYMBOLS = {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r'\texttt{"}'}
_SYMBOLS["`"] = r"\textasciigrave{}"
_GREEK = (
    "αalpha βbeta γgamma δdelta εepsilon ζzeta ηeta θtheta κkappa λlambda μmu νnu ξxi πpi ρrho "
    "σsigma τtau φphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta ΛLambda ΠPi ΣSigma ΦPhi ΨPsi ΩOmega"
)
_SYMBOLS |= {each[0]: f"$\\{each[1:]}$" for each in _GREEK.split()}


@dataclass(frozen=True)
class Cell:
    """A value, perhaps with an interval. It `is_best` if nothing is shown to beat it."""

    value: str = "–"
    low: str = ""
    high: str = ""
    is_best: bool = False
    has_failures: bool = False
    is_doubted: bool = False

    @property
    def marks(self) -> str:
        return (" †" if self.has_failures else "") + (" ‡" if self.is_doubted else "")

    def __str__(self) -> str:
        interval = f" ({self.low} to {self.high})" if self.low else ""
        return f"{self.value}{interval}{self.marks}"

    def latex(self) -> str:
        if not self.low:
            return self.value.replace("–", "--") + (r"$^\dagger$" if self.has_failures else "")
        value = rf"\mathbf{{{self.value}}}" if self.is_best else self.value
        marks = self.marks.replace(" †", r"\,\dagger").replace(" ‡", r"\,\ddagger")
        maths = f"{value}_{{{self.low}}}^{{{self.high}}}{marks}"
        return "$" + re.sub(r"(?<=\d)e([-+]\d+)", r"\\mathrm{e}{\1}", maths) + "$"


def main_table(table: pd.DataFrame, ranks: pd.Series, scores: Mapping[str, str]) -> pd.DataFrame:
    """A row of cells for each model, with a column for each data set."""
    names, columns = _names(table), []
    for data, rows in table.groupby("data", sort=False):
        decimals = 2 if (rows["score_high"] - rows["score_low"]).min() >= 0.03 else 3
        cells = {row["model"]: _score_cell(row, decimals) for _, row in rows.iterrows()}
        columns.append((data if len(scores) > 1 else capitalized(scores[str(data)]), cells))
    if len(scores) > 1:
        columns.append(("Mean rank", {k: Cell(f"{rank:.1f}") for k, rank in ranks.items()}))
    for size, title in _SIZES.items():
        if len(known := table.dropna(subset=size).groupby("model")[size].agg(["min", "max"])):
            spans = {k: dict.fromkeys(f"{n:,}" for n in ends) for k, ends in known.iterrows()}
            columns.append((title, {k: Cell("–".join(span)) for k, span in spans.items()}))
    body = [[cells.get(name, Cell()) for _, cells in columns] for name in names]
    return pd.DataFrame(body, names, [title for title, _ in columns], object)


def _names(table: pd.DataFrame) -> list[str]:
    return (
        table.sort_values("role", key=lambda r: r == BASELINE, kind="stable")["model"]
        .unique()
        .tolist()
    )


def _score_cell(row: pd.Series, decimals: int) -> Cell:
    if np.isnan(row["score"]):
        return Cell(has_failures=True)
    found = [row[k] for k in ("score", "score_low", "score_high")]
    value, low, high = numbers(found, decimals)
    is_best = not (row["is_beaten"] or row["failed"] or row["is_doubted"])
    return Cell(value, low, high, is_best, row["failed"] > 0, row["is_doubted"])


def latex_table(table: pd.DataFrame, ranks: pd.Series, scores: Mapping[str, str]) -> str:
    cells = main_table(table, ranks, scores)
    style = cells.style.format(Cell.latex)
    for axis in (0, 1):
        style = style.format_index(_as_latex_text, axis=axis, escape="latex")
    lines = style.to_latex(column_format="l" + "c" * cells.shape[1], hrules=True).splitlines()
    if n_baselines := table["model"][table["role"] == BASELINE].nunique():
        lines.insert(lines.index(r"\bottomrule") - n_baselines, r"\midrule")
    legend = [
        r"% Needs \usepackage{booktabs}. The small numbers are the ends of 95% intervals.",
        "% Bold: no other model or baseline is shown to be better, at the corrected 5% level.",
    ]
    if table["failed"].any():
        legend.append("% Dagger: some fits failed, and the score is that of the others.")
    if table["is_doubted"].any():
        legend.append("% Double dagger: test rows may leak into training, so it is not trusted.")
    return "\n".join([*legend, r"{\renewcommand{\arraystretch}{1.3}%", *lines, "}", ""])


def _as_latex_text(escaped: str) -> str:
    """In braces, because LaTeX reads a [ or a * at the start of a row as an option."""
    text = "".join(map(_as_latex_letter, escaped))
    # It would also join two hyphens into a dash, and two apostrophes into a quotation mark.
    return "{" + re.sub(r"([-'])(?=\1)", r"\1{}", text) + "}"


def _as_latex_letter(letter: str) -> str:
    if not letter.isprintable():
        return " "
    if letter in _SYMBOLS or letter.isascii() or letter in _LETTERS:
        return _SYMBOLS.get(letter, letter)
    # XeLaTeX and LuaLaTeX take any letter, but pdfLaTeX would stop at it.
    return rf"\ifdefined\Umathcode {letter}\else [U+{ord(letter):04X}]\fi{{}}"


def score_plot(table: pd.DataFrame, scores: Mapping[str, str]) -> Plot:
    caption = "Scores on unseen rows, with 95% intervals. Two bars can overlap and still differ, "
    caption += "because the tests pair the models row by row."
    height = 1.1 + table["model"].nunique() * (0.2 + 0.1 * len(scores))
    return Plot("Scores", caption, partial(_draw, table, scores), (6.0, height))


def _draw(table: pd.DataFrame, scores: Mapping[str, str], ax: "Axes") -> None:
    names, step = _names(table), 0.7 / len(scores)
    styles = zip(table.groupby("data", sort=False), cycle(COLOURS), cycle("osD^v"), strict=False)
    points = []
    for k, ((_, rows), colour, marker) in enumerate(styles):
        places = rows["model"].map(names.index) + step * (k - (len(scores) - 1) / 2)
        ax.hlines(places, rows["score_low"], rows["score_high"], color=colour, alpha=0.45, lw=2)
        points += ax.plot(rows["score"], places, marker, color=colour, markersize=4.5)
    if n_baselines := table["model"][table["role"] == BASELINE].nunique():
        ax.axhline(len(names) - n_baselines - 0.5, linestyle=":", **GUIDE)
    ax.set_yticks(range(len(names)), [short(name, 24, lines=2) for name in names])
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.set_xlabel(plain(capitalized(" or ".join(dict.fromkeys(scores.values())))))
    if len(scores) > 1:
        style: dict[str, Any] = {"frameon": False, "fontsize": "small", "ncols": 3}
        labels = [short(name, 20) for name in scores]
        ax.legend(points, labels, loc="lower center", bbox_to_anchor=(0.5, 1), **style)
