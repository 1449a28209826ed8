"""The result of an audit."""

import html
import textwrap
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from .._files import PathLike
from .._spreadsheets import inert_table
from ..generalization.text import WIDTH
from ..studies.verdicts import Finding
from ..sweeps import save_results

if TYPE_CHECKING:
    from matplotlib.figure import Figure

QUESTIONS = {
    "learns": "Does it learn?",
    "memorizes": "Does it memorize?",
    "beats_baselines": "Does it beat classical models?",
    "needs_entanglement": "Does it need entanglement?",
}
TABLES = ("learning_curve", "memorizing_curve", "comparisons", "fits")


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """Print it for the four answers, and call `save` for the report. A notebook shows the report.

    Attributes:
        findings: A :class:`~pennylane_qgen.generalization.Finding` for each of ``"learns"``,
            ``"memorizes"``, ``"beats_baselines"`` and ``"needs_entanglement"``.
        model, data: What was audited, in words.
        n_train: The training size that the answers are about.
        score, chance: The name of the score, and its value against shuffled labels.
        learning_curve: For each training size, the ``score`` on unseen rows and its interval.
        memorizing_curve: For each training size, how well random labels were ``fitted``.
        comparisons: The ``score`` of the model, its twin and each baseline, and the model's
            ``gain`` over each of the others.
        confusion: Counts of test rows, with a row for each true class and a column for each
            predicted one.
        class_counts: The rows of each class. For a task, those of the test sets.
        fits: A row for each fit, with its seed and scores.
        failures: A row for each fit that raised an error.
        notes: What a reader should know about the data.
        methods: A paragraph for a paper.
        settings, versions: What the audit was run with.
    """

    findings: dict[str, Finding]
    model: str
    data: str
    n_train: int
    score: str
    chance: float
    learning_curve: pd.DataFrame
    memorizing_curve: pd.DataFrame
    comparisons: pd.DataFrame
    confusion: pd.DataFrame
    class_counts: pd.Series
    fits: pd.DataFrame
    failures: pd.DataFrame
    notes: list[str]
    methods: str
    settings: dict[str, Any]
    versions: dict[str, str]

    def figures(self) -> dict[str, "Figure"]:
        """The report's figures, by the names of their files."""
        from .figures import draw_figures

        return draw_figures(self)

    def to_html(self) -> str:
        """The report, as one page that needs no other file."""
        from .page import render_page

        return render_page(self, QUESTIONS)

    def to_dict(self) -> dict[str, Any]:
        """The contents of ``audit.json``."""
        plain = ("model", "data", "n_train", "score", "chance", "notes", "methods")
        tables = {name: getattr(self, name) for name in (*TABLES, "failures")}
        return {
            "findings": {name: asdict(finding) for name, finding in self.findings.items()},
            **{name: getattr(self, name) for name in (*plain, "settings", "versions")},
            "class_counts": self.class_counts.to_dict(),
            "confusion": self.confusion.to_dict("split"),
            **{
                name: table.astype(object).where(table.notna(), None).to_dict("records")
                for name, table in tables.items()
            },
        }

    def save(self, folder: PathLike, **settings: Any) -> Path:
        """Write ``report.html``, ``audit.json``, each table as CSV and each figure as PDF.

        ``settings.json`` says what the audit was run with, and holds any `settings` of yours.

        Returns:
            The path of the report.
        """
        from .figures import as_file

        tables = {name: getattr(self, name) for name in TABLES}
        confusion = self.confusion.rename_axis("true class")
        tables["confusion_matrix"] = confusion.reset_index(allow_duplicates=True)
        files: dict[str, Any] = {"report.html": self.to_html(), "audit.json": self.to_dict()}
        files |= {f"{name}.csv": inert_table(table) for name, table in tables.items()}
        for name, figure in self.figures().items():
            files[f"{name}.pdf"] = lambda path, f=figure: path.write_bytes(as_file(f, "pdf"))
        save_results(folder, files, self.settings | settings)
        return Path(folder) / "report.html"

    def __str__(self) -> str:
        indent: dict[str, Any] = {"initial_indent": "  ", "subsequent_indent": "  "}
        blocks = [textwrap.fill(f"Audit of {self.model} on {self.data}", WIDTH)]
        for name, finding in self.findings.items():
            sentence = textwrap.fill(finding.sentence, WIDTH, break_on_hyphens=False, **indent)
            blocks.append(f"{QUESTIONS[name]} {finding.answer.capitalize()}.\n{sentence}")
        notes = [textwrap.fill(note, WIDTH, **indent) for note in self.notes]
        blocks.append("\n".join(["Notes on the data", *notes]))
        if len(self.failures):
            blocks.append(f"{len(self.failures)} fits failed, and are left out.")
        return "\n\n".join(blocks)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        style = "width: 100%; height: 48rem; border: 0; background: white"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.to_html())}"></iframe>'
