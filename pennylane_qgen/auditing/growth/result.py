"""What `scaling` returns."""

import textwrap
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..._files import PathLike
from ...studies.verdicts import Finding
from ...sweeps import save_results
from ..report.figures import BLUE, RED, as_file
from .trends import QUANTITIES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TITLES = {"yes": "exponential", "no": "not exponential"}


@dataclass(frozen=True, eq=False, repr=False)
class Scaling:
    """How a family of models changes with its number of qubits.

    Attributes:
        findings: For ``"gradient_variance"``, ``"output_variance"``, ``"shots"`` and ``"terms"``,
            whether it changes exponentially. The estimate is the factor for each added qubit.
        fits: A row for each fit, with its ``qubits``, its test ``score`` and the four quantities.
            A count that is beyond the search's limit is infinite.
        settings: What made the result.
    """

    findings: Mapping[str, Finding]
    fits: pd.DataFrame
    settings: Mapping[str, Any]

    @property
    def table(self) -> pd.DataFrame:
        """For each number of qubits, the medians of its fits."""
        return self.fits.groupby("qubits").median().reset_index()

    def figure(self) -> "Figure":
        """A panel for each quantity. On these axes, an exponential is a straight line."""
        from matplotlib.figure import Figure

        figure, table = Figure((7.2, 5.2), layout="constrained"), self.table
        axes = figure.subplots(2, 2, sharex=True).ravel()
        for ax, (key, quantity) in zip(axes, QUANTITIES.items(), strict=True):
            answer = self.findings[key].answer
            colour = RED if answer == "yes" else BLUE
            for rows, style in (self.fits, "_"), (table, "o-"):
                shown = rows[np.isfinite(rows[key]) & (rows[key] > 0)]
                ax.plot(shown["qubits"], shown[key], style, color=colour)
            if len(shown):
                ax.set_yscale("log")
            else:
                ax.set_yticks([])
            ax.set_title(f"{quantity.label}: {_TITLES.get(answer, answer)}", fontsize=10)
            ax.set_xticks(table["qubits"])
            ax.spines[["top", "right"]].set_visible(False)
        figure.supxlabel("Qubits", fontsize=10)
        return figure

    def save(self, folder: PathLike) -> None:
        """Write ``scaling.pdf``, ``scaling.csv`` with the fits, and ``findings.json``."""
        findings = {key: asdict(finding) for key, finding in self.findings.items()}
        files = {"scaling.pdf": as_file(self.figure(), "pdf"), "scaling.csv": self.fits}
        save_results(folder, {**files, "findings.json": findings}, self.settings)

    def __repr__(self) -> str:
        sentences = (textwrap.fill(finding.sentence, 92) for finding in self.findings.values())
        table = self.table.to_string(index=False, float_format=lambda value: f"{value:.3g}")
        return "\n\n".join([table, *sentences])
