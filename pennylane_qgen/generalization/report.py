"""The result of a randomization test."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy.stats

from .._files import PathLike
from ..studies.uncertainty import binomial_limits
from ..studies.verdicts import CURVE_COLUMNS, Finding, largest_memorized
from ..sweeps import save_results
from .bounds import uniform_bound
from .text import KEYS, report_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """Print it for the summary and the verdict, and call `plot` for the figure.

    Attributes:
        table: A row for each fit: ``condition``, ``ratio`` (the share of labels that is random),
            ``n_train``, ``repeat``, ``train_error``, ``test_error``, ``gap``, ``majority_error``,
            ``test_score`` (the balanced accuracy, or your score), ``test_size`` (the independent
            rows that the test set is worth), the fit's ``seed`` and its ``attempts``.
        n_classes: The number of classes.
        failures: A row for each fit that raised an error.
        details: The seed, the size of the test sets, package versions, and whether any circuit
            was ``accelerated`` by our kernels.
        gate_counts: The model's trainable gates T, and the most times M that one is used.
        baselines: The reports of other estimators on the same data.
        findings: The answers to ``"learns"`` and ``"memorizes"``, at the largest training size.
        memorizing: For each training size, the balanced accuracy with which random labels were
            ``fitted``, its interval, and what it shows.
        settings: What the test was run with.
    """

    table: pd.DataFrame
    n_classes: int
    failures: pd.DataFrame
    details: dict[str, Any]
    gate_counts: tuple[int, int] | None = None
    baselines: dict[str, "Report"] = field(default_factory=dict)
    findings: dict[str, Finding] = field(default_factory=dict)
    memorizing: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=CURVE_COLUMNS))
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def chance_error(self) -> float:
        """The error of a uniform guess, 1 − 1/M (Eq. 12)."""
        return 1 - 1 / self.n_classes

    @property
    def majority_error(self) -> float:
        """The test error of always guessing the most common real label."""
        keeps_labels = self.table[self.table["ratio"] == 0]
        return float(keeps_labels["majority_error"].mean())

    @property
    def largest_fitted_n(self) -> int | None:
        """The largest N at which nearly all random labels were fitted, and not by luck."""
        return largest_memorized(self.memorizing)

    @property
    def bound_floor(self) -> float | None:
        """What any uniform bound must be at least (Eq. 13), or None if the test shows nothing.

        It is the lower confidence limit of the gap in balanced accuracy on random labels, at
        `largest_fitted_n`, or without one at the largest N that has such a gap.
        """
        floors = self.memorizing.set_index("n_train")["bound_floor"].dropna()
        return float(floors.get(self.largest_fitted_n, floors.iloc[-1])) if len(floors) else None

    def summary(self, confidence: float = 0.95) -> pd.DataFrame:
        """Means over the repeats, with the ends of their intervals in ``*_low`` and ``*_high``.

        An interval is Student's over the repeats. For the test error and the gap it is at least as
        wide as the exact binomial interval of the test rows, so no mistakes is not certainty.
        """
        groups = self.table.groupby(KEYS, sort=False)
        runs = groups.size()
        summary, tail = pd.DataFrame({"runs": runs}), (1 + confidence) / 2
        # The repeats on a fixed data set share their test rows.
        n_rows = groups["test_size"].agg("mean" if self.details["is_fixed_data"] else "sum")
        test_error = groups["test_error"].mean().to_numpy()
        sampling = abs(binomial_limits(test_error, n_rows.to_numpy(), 1 - confidence) - test_error)
        for name in ("train_error", "test_error", "gap"):
            mean, half = groups[name].mean(), scipy.stats.t.ppf(tail, runs - 1) * groups[name].sem()
            below, above = (
                (half, half) if name == "train_error" else np.fmax(half.to_numpy(), sampling)
            )
            summary[name] = mean
            summary[f"{name}_low"] = (mean - below).clip(0, 1)
            summary[f"{name}_high"] = (mean + above).clip(0, 1)
        summary = summary.reset_index()
        if self.gate_counts:
            summary["uniform_scaling"] = uniform_bound(self.gate_counts, summary["n_train"])
        return summary

    @property
    def verdict(self) -> str:
        """What the test found, in plain words."""
        sentences = [finding.sentence for finding in self.findings.values()]
        if len(self.failures):
            sentences.append(f"{len(self.failures)} fits failed.")
        return " ".join(sentences)

    def plot(self) -> "Figure":
        """The gap against N and, if labels were corrupted, the test error against their share."""
        from .figures import plot_gaps

        others = {name: other.table for name, other in self.baselines.items()}
        return plot_gaps(self.table, self.chance_error, others)

    def save(self, folder: PathLike, **settings: Any) -> None:
        """Write ``results.csv``, ``summary.csv``, ``details.json`` and ``figure.png``.

        ``settings.json`` says what the test was run with, and holds any `settings` of yours.
        """
        details = {**self.details, "verdict": self.verdict}
        details["failures"] = self.failures.fillna("").to_dict("records")
        files = {"results.csv": self.table, "summary.csv": self.summary()}
        files |= {"details.json": details, "figure.png": self.plot()}
        save_results(folder, files, self.settings | settings)

    def __str__(self) -> str:
        others = {name: other.summary() for name, other in self.baselines.items()}
        errors = self.chance_error, self.majority_error
        return report_text(self.summary(), others, *errors, self.gate_counts, self.verdict)

    __repr__ = __str__
