"""The result of an audit."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from .._files import PathLike
from ..generalization.text import WIDTH
from ..studies.arms import MODEL, TWIN
from ..studies.inputs import class_names, describe_data
from ..studies.results import Results, list_failures
from ..studies.study import Study
from ..studies.targets import Classification
from ..studies.verdicts import Finding
from .data_notes import notes_on
from .questions.question import Question, Section
from .report import methods
from .report.figures import Plot
from .report.files import as_records, save_report
from .report.pages import render_page
from .report.predictions import confusion_plot, confusion_table, prediction_table, scatter_plot
from .report.result import Reported
from .report.scores import chosen_table, comparison_table, fit_table, gain_plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Reported):
    """Print it for the answers, and call `save` for the report. A notebook shows the report.

    Attributes:
        findings: A :class:`~pennylane_qgen.generalization.Finding` for each question, by its key.
        questions: Each question in words, by its key.
        model, data, target: What was audited, in words.
        n_train: The training size that the answers are about.
        score, chance: The name of the score, and its value for a model that learns nothing.
        comparisons: The ``score`` of the model and of each rival, and the model's ``gain`` over it.
        predictions: A row for each prediction that a ``model`` made for a test ``row``, with the
            ``true`` and the ``predicted`` value. ``row`` is a position in the data, or in ``test``.
        confusion: Counts of the model's test predictions, with a row for each true class and a
            column for each predicted one. None for regression.
        class_counts: The rows of each class. For a task, those of the test sets. None for
            regression.
        fits: A row for each fit of the model, its twin and the baselines, with its seed and scores.
        spread: The standard deviation of the score between ``seeds`` on one split, and between
            ``splits`` net of that. Empty unless a split had several seeds.
        chosen: The settings that a search inside the model chose on each split.
        tables: The questions' own tables, by name.
        plots: What the figures are drawn from, by name.
        failures: A row for each fit that raised an error.
        notes: What a reader should know about the data.
        methods: A paragraph for a paper.
        settings, versions: What the audit was run with.
    """

    findings: dict[str, Finding]
    questions: dict[str, str]
    model: str
    data: str
    target: str
    n_train: int
    score: str
    chance: float
    comparisons: pd.DataFrame
    confusion: pd.DataFrame | None
    class_counts: pd.Series | None
    spread: dict[str, float]
    tables: dict[str, pd.DataFrame]
    plots: dict[str, Plot]

    @classmethod
    def of(
        cls,
        study: Study,
        answers: Sequence[tuple[Question, Section]],
        arms: Sequence[Results],
        settings: dict[str, Any],
    ) -> Self:
        """From each question's section, and the results of every arm, with the model's first."""
        model, sections, data = arms[0], [section for _, section in answers], study.data
        named = _distinct(rival for section in sections for rival in section.rivals)
        rivals = [rival for rival in named if rival.done]
        # The twin that we build is trained inside the model's fits, and is no arm of its own.
        arms = list(dict.fromkeys([*arms, *(rival for rival in named if rival.arm.role == TWIN)]))
        comparisons, tested = comparison_table(model, rivals), model.scores.pooled
        plots = {name: plot for section in sections for name, plot in section.figures.items()}
        if len(comparisons) > 1:
            plots["comparisons"] = gain_plot(comparisons, study.scorer.name)
        confusion = counts = None
        if isinstance(study.target, Classification):
            confusion = confusion_table(tested, names := class_names(data))
            plots["confusion_matrix"] = confusion_plot(confusion)
            labels = tested.labels[np.unique(tested.rows, return_index=True)[1]]
            if data.fixed is not None:
                labels = np.searchsorted(data.classes, data.fixed.labels)
            counts = pd.Series(np.bincount(labels, minlength=len(names)), names)
        else:
            plots["predicted_against_true"] = scatter_plot(tested)
        about, failures = describe_data(data, study.kind), list_failures(arms)
        versions = methods.versions_for([study.model])
        sentences = [
            f"We audited {study.name} on {about}, with {study.target.describe()}.",
            methods.on_software(versions, study.seed),
            methods.on_tuning(model),
            f"We measured its {study.scorer.name} {study.design.description}",
            *(section.methods for section in sections),
            methods.on_statistics(study, has_differences=bool(rivals)),
            methods.on_running([each for each in arms if each.arm.role == MODEL], len(failures)),
        ]
        spreads = zip(("seeds", "splits"), model.scores.spreads() or (), strict=False)
        return cls(
            findings={question.key: section.finding for question, section in answers},
            questions={question.key: question.title for question, _ in answers},
            model=study.name,
            data=about,
            target=study.target.describe(),
            n_train=study.design.n_train,
            score=study.scorer.name,
            chance=model.scores.chance,
            comparisons=comparisons,
            predictions=prediction_table([model, *rivals]),
            confusion=confusion,
            class_counts=counts,
            fits=fit_table(arms),
            spread={name: value for name, value in spreads if not np.isnan(value)},
            chosen=chosen_table(model),
            tables={name: table for section in sections for name, table in section.tables.items()},
            plots=plots,
            failures=failures,
            notes=[*study.design.notes, *notes_on(study, counts)],
            methods=" ".join(filter(None, sentences)),
            settings=settings,
            versions=versions,
        )

    @property
    def learning_curve(self) -> pd.DataFrame:
        """For each training size, the ``score`` on unseen rows and its interval."""
        return self.tables.get("learning_curve", pd.DataFrame())

    @property
    def memorizing_curve(self) -> pd.DataFrame:
        """For each training size, how well random labels were ``fitted``."""
        return self.tables.get("memorizing_curve", pd.DataFrame())

    def figures(self) -> dict[str, "Figure"]:
        """The report's figures, by the names of their files."""
        return {name: plot.figure() for name, plot in self.plots.items()}

    def to_html(self) -> str:
        """The report, as one page that needs no other file."""
        return render_page("audit.html.jinja", self.figures(), result=self)

    def to_dict(self) -> dict[str, Any]:
        """The contents of ``audit.json``."""
        plain = ("model", "data", "target", "n_train", "score", "chance", "spread")
        contents = {
            "findings": {name: asdict(finding) for name, finding in self.findings.items()},
            **{name: getattr(self, name) for name in plain},
            **self._as_plain_data(),
        }
        if self.confusion is not None and self.class_counts is not None:
            contents["class_counts"] = self.class_counts.to_dict()
            contents["confusion"] = self.confusion.to_dict("split")
        return {name: as_records(table) for name, table in self._tables().items()} | contents

    def save(self, folder: PathLike, **settings: Any) -> Path:
        """Write ``report.html``, ``audit.json``, each table as CSV and each figure as PDF.

        ``settings.json`` says what the audit was run with, and holds any `settings` of yours.

        Returns:
            The path of the report.
        """
        tables, figures = (
            self._tables() | {"fits": self.fits, "predictions": self.predictions},
            self.figures(),
        )
        if self.confusion is not None:
            confusion = self.confusion.rename_axis("true class")
            tables["confusion_matrix"] = confusion.reset_index(allow_duplicates=True)
        page = render_page("audit.html.jinja", figures, result=self)
        files = {"report.html": page, "audit.json": self.to_dict()}
        return save_report(folder, files, tables, figures, self.settings | settings)

    def _tables(self) -> dict[str, pd.DataFrame]:
        return self.tables | {"comparisons": self.comparisons}

    def __str__(self) -> str:
        indent: dict[str, Any] = {"initial_indent": "  ", "subsequent_indent": "  "}
        blocks = [textwrap.fill(f"Audit of {self.model} on {self.data}, with {self.target}", WIDTH)]
        for name, finding in self.findings.items():
            sentence = textwrap.fill(finding.sentence, WIDTH, break_on_hyphens=False, **indent)
            blocks.append(f"{self.questions[name]} {finding.answer.capitalize()}.\n{sentence}")
        if notes := [textwrap.fill(note, WIDTH, **indent) for note in self.notes]:
            blocks.append("\n".join(["Notes on the data", *notes]))
        if len(self.failures):
            blocks.append(f"{len(self.failures)} fits failed. See audit.failures.")
        return "\n\n".join(blocks)


def _distinct(rivals: Iterable[Results]) -> list[Results]:
    """Two questions may have a rival in common."""
    by_kind = {(r.name, r.arm.model, r.arm.control, *r.arm.trials): r for r in rivals}
    return list(by_kind.values())
