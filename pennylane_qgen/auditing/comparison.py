"""The result of a comparison."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from .._files import PathLike
from ..generalization.text import WIDTH
from ..studies.arms import BASELINE, MODEL
from ..studies.inputs import counted, describe_data
from ..studies.results import Results, list_failures
from ..studies.sizes import SIZES
from ..studies.study import Study
from ..studies.verdicts import listed, p_text
from .pairs import judge_pairs
from .report import methods
from .report.files import as_records, save_report
from .report.main_table import latex_table, main_table, score_plot
from .report.pages import render_page
from .report.predictions import prediction_table
from .report.result import Reported
from .report.scores import chosen_table, fit_table, score_row

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Reported):
    """Print it for the table, and call `save` for the report. A notebook shows the report.

    Attributes:
        table: A row for each ``model`` and baseline on each ``data`` set: its ``score`` from
            ``score_low`` to ``score_high``, its ``rank``, whether it ``is_beaten`` by another, its
            ``qubits``, ``weights`` and ``two_qubit_gates``, how many fits ``failed``, and whether
            it ``is_doubted`` because the splits leak.
        pairs: A row for each model (``first``) against each other model or baseline (``second``) on
            each data set: the ``difference`` with its uncorrected interval, the corrected
            ``p_value``, and the name of the ``better`` one where that is shown.
        ranks: The mean rank of each model and baseline that ran on every data set, the best first.
        data: Each data set in words, by name.
        scores: The name of the score on each data set.
        fits, predictions, chosen, failures: As in an :class:`Audit`, with a column ``data``.
        notes: What a reader should know about the splits and the models.
        methods: A paragraph for a paper.
        settings, versions: What the comparison was run with.
    """

    table: pd.DataFrame
    pairs: pd.DataFrame
    ranks: pd.Series
    data: dict[str, str]
    scores: dict[str, str]

    @classmethod
    def of(
        cls,
        studies: Mapping[str, Study],
        results: Mapping[str, Sequence[Results]],
        settings: dict[str, Any],
    ) -> Self:
        """From each data set's study and results, with the models before the baselines."""

        def joined(table_of: Any) -> pd.DataFrame:
            tables = {name: table_of(arms) for name, arms in results.items()}
            tables = {name: each for name, each in tables.items() if len(each)} or tables
            return pd.concat(tables, names=["data", None]).reset_index(0).reset_index(drop=True)

        def chosen(arms: Sequence[Results]) -> pd.DataFrame:
            tables = {each.name: chosen_table(each) for each in arms if each.arm.role == MODEL}
            return pd.concat(tables, names=["model", None]).reset_index(0)

        doubts = {name: studies[name].design.doubts.about(arms) for name, arms in results.items()}
        doubted = [name for name, reasons in doubts.items() if reasons]
        pairs = judge_pairs(results, doubted)
        table = _ranked(joined(lambda arms: pd.DataFrame(map(_row, arms))), pairs)
        table["is_doubted"] |= table["data"].isin(doubted)
        about = {
            name: f"{describe_data(study.data, study.kind)}, with {study.target.describe()}"
            for name, study in studies.items()
        }
        own = [each for arms in results.values() for each in arms if each.arm.role == MODEL]
        versions = methods.versions_for(each.arm.model for each in own)
        failures = joined(list_failures)
        return cls(
            table=table,
            pairs=pairs,
            ranks=table.groupby("model", sort=False)["rank"]
            .mean()
            .dropna()
            .sort_values(kind="stable"),
            data=about,
            scores={name: study.scorer.name for name, study in studies.items()},
            fits=joined(fit_table),
            predictions=joined(prediction_table),
            chosen=joined(chosen),
            failures=failures,
            notes=_notes(studies, doubts) + _on_prior_knowledge(own),
            methods=_methods(studies, about, table, own, versions, len(failures)),
            settings=settings,
            versions=versions,
        )

    @property
    def differences(self) -> list[str]:
        """A sentence for each model or baseline that is shown to beat others."""
        sentences, shown = [], self.pairs.dropna(subset="better")
        for (name, better), rows in shown.groupby(["data", "better"], sort=False):
            losses = zip(_losers(rows), rows["p_value"], strict=True)
            beaten = [f"{loser} ({p_text(p_value)})" for loser, p_value in losses]
            place = f"On {name}, " if len(self.data) > 1 else ""
            sentences.append(f"{place}{better} beats {listed(beaten)}.")
        return sentences or ["No difference was shown. That doesn't show that they are equal."]

    def figure(self) -> "Figure":
        """Each score with its interval."""
        return score_plot(self.table, self.scores).figure()

    def to_latex(self) -> str:
        """The main table, as a ``tabular`` that needs only ``\\usepackage{booktabs}``."""
        return latex_table(self.table, self.ranks, self.scores)

    def to_html(self) -> str:
        """The report, as one page that needs no other file."""
        return self._page(self.figure())

    def to_dict(self) -> dict[str, Any]:
        """The contents of ``comparison.json``."""
        tables = {"table": as_records(self.table), "pairs": as_records(self.pairs)}
        plain = {"ranks": self.ranks.to_dict(), "data": self.data, "scores": self.scores}
        return tables | plain | self._as_plain_data()

    def save(self, folder: PathLike, **settings: Any) -> Path:
        """Write ``report.html``, ``table.tex``, ``scores.pdf``, ``comparison.json`` and CSV files.

        Returns:
            The path of the report.
        """
        figure = self.figure()
        files = {"report.html": self._page(figure), "table.tex": self.to_latex()}
        tables = {k: getattr(self, k) for k in ("table", "pairs", "fits", "predictions")}
        contents = {**files, "comparison.json": self.to_dict()}
        return save_report(folder, contents, tables, {"scores": figure}, self.settings | settings)

    def _page(self, figure: "Figure") -> str:
        plot, cells = score_plot(self.table, self.scores), self._cells()
        return render_page(
            "comparison.html.jinja", {"scores": figure}, result=self, plot=plot, cells=cells
        )

    def _cells(self) -> pd.DataFrame:
        return main_table(self.table, self.ranks, self.scores)

    def __str__(self) -> str:
        paragraphs = [textwrap.fill(each, WIDTH) for each in (*self.differences, *self.notes)]
        return "\n\n".join([self._cells().map(str).to_string(), "\n".join(paragraphs)])


def _row(results: Results) -> dict[str, Any]:
    row: dict[str, Any] = {"model": results.name, "role": results.arm.role}
    row |= dict.fromkeys(("score", "score_low", "score_high", *SIZES), np.nan)
    if results.done:
        row |= {k: value for k, value in score_row(results).items() if k != "name"}
    if results.done and results.arm.role == MODEL:
        row |= pd.DataFrame(results.recorded("size"), dtype=float).max().to_dict()
    return row | {"failed": len(results.failed), "is_doubted": bool(results.doubts_about_fits())}


def _losers(pairs: pd.DataFrame) -> pd.Series:
    return pairs["first"].where(pairs["first"] != pairs["better"], pairs["second"])


def _ranked(table: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """A model with a failed fit ranks last. One that missed a data set has no rank."""
    is_everywhere = table.groupby("model")["data"].transform("size") == table["data"].nunique()
    scores = table["score"].where(table["failed"] == 0).round(12)[is_everywhere]
    ranks = scores.groupby(table["data"]).rank(ascending=False, na_option="bottom")
    shown = pairs.dropna(subset="better")
    beaten = set(zip(shown["data"], _losers(shown), strict=True))
    is_beaten = [each in beaten for each in zip(table["data"], table["model"], strict=True)]
    return table.assign(rank=ranks, is_beaten=is_beaten).astype(dict.fromkeys(SIZES, "Int64"))


def _notes(studies: Mapping[str, Study], doubts: Mapping[str, list[str]]) -> list[str]:
    notes = []
    for name, study in studies.items():
        said = list(dict.fromkeys([*study.design.notes, *doubts[name]]))
        if doubts[name]:
            said.append("So these scores can't be trusted, and no model is called better.")
        if said:
            notes.append(" ".join([f"{name}:", *said] if len(studies) > 1 else said))
    return notes


def _on_prior_knowledge(own: Sequence[Results]) -> list[str]:
    notes = []
    for results in own:
        notes += results.doubts_about_fits()
        if brought := sorted({part for each in results.noted("prior_knowledge") for part in each}):
            notes.append(
                f"{results.name} starts from {listed(brought)}, so we can't rule out that it had "
                "already seen the test rows and their labels."
            )
    return list(dict.fromkeys(notes))


def _methods(
    studies: Mapping[str, Study],
    about: Mapping[str, str],
    table: pd.DataFrame,
    own: Sequence[Results],
    versions: dict[str, str],
    n_failed: int,
) -> str:
    models, baselines = (
        table["model"][table["role"] == role].unique().tolist() for role in (MODEL, BASELINE)
    )
    others = f", and set them against {listed(baselines)}" if baselines else ""
    sentences = [f"We compared {listed(models)} on {counted(len(studies), 'data set')}{others}."]
    sentences.append(methods.on_software(versions, next(iter(studies.values())).seed))
    sentences += map(methods.on_tuning, own)
    for name, study in studies.items():
        place = f"{name} ({about[name]})" if len(studies) > 1 else about[name]
        sentences.append(f"On {place}, we measured {study.scorer.name} {study.design.description}")
    sentences += ["All models had the same splits.", *_on_prior_knowledge(own)]
    sentences += [methods.on_statistics(study, has_differences=True) for study in studies.values()]
    family = ", and apart from those over all pairs of a model and a baseline" if baselines else ""
    sentences.append(
        f"P-values were Holm-corrected over all pairs of models on all data sets{family}."
    )
    sentences.append(methods.on_running(own, n_failed))
    return " ".join(dict.fromkeys(filter(None, sentences)))
