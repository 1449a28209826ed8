"""The result of a randomization test."""

import json
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy.stats

from .._files import PathLike, atomic_path
from .bounds import uniform_bound

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CONDITIONS = ("real", "random_labels", "random_states", "corrupted_labels")
_KEYS = ["condition", "ratio", "n_train"]


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """Print it for the summary and the verdict, and call `plot` for the figure.

    Attributes:
        table: A row for each fit: ``condition``, ``ratio`` (the share of labels redrawn),
            ``n_train``, ``repeat``, ``train_error``, ``test_error``, ``gap``, ``majority_error``,
            ``attempts`` and the fit's ``seed``.
        n_classes: The number of classes.
        failures: A row for each fit that raised an error.
        details: The seed, the size of the test sets, and package versions.
        gate_counts: The model's trainable gates T, and the most times M that one is used.
        baselines: The reports of other estimators on the same data.
    """

    table: pd.DataFrame
    n_classes: int
    failures: pd.DataFrame
    details: dict[str, Any]
    gate_counts: tuple[int, int] | None = None
    baselines: dict[str, "Report"] = field(default_factory=dict)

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
        """The largest N at which at least half the runs fitted random labels without error."""
        fitted = self._fitted_random_labels().mean()
        return int(fitted[fitted >= 0.5].index.max()) if (fitted >= 0.5).any() else None

    @property
    def bound_floor(self) -> float | None:
        """What any uniform bound must be at least, up to `largest_fitted_n` (Eq. 13)."""
        return None if self.largest_fitted_n is None else self.chance_error

    def summary(self, confidence: float = 0.95) -> pd.DataFrame:
        """Means over the repeats, with the ends of their intervals in ``*_low`` and ``*_high``.

        The intervals are Student's. A single repeat gets the binomial interval of its test set,
        which leaves out the variation between training sets.
        """
        groups = self.table.groupby(_KEYS, sort=False)
        runs = groups.size()
        summary, tail = pd.DataFrame({"runs": runs}), (1 + confidence) / 2
        test_error = groups["test_error"].mean()
        sampling = np.sqrt(test_error * (1 - test_error) / self.details["n_test"])
        for name in ("train_error", "test_error", "gap"):
            mean, half = groups[name].mean(), scipy.stats.t.ppf(tail, runs - 1) * groups[name].sem()
            if name != "train_error":
                half = half.fillna(scipy.stats.norm.ppf(tail) * sampling)
            summary[name] = mean
            summary[f"{name}_low"] = (mean - half).clip(0, 1)
            summary[f"{name}_high"] = (mean + half).clip(0, 1)
        summary = summary.reset_index()
        if self.gate_counts:
            summary["uniform_scaling"] = uniform_bound(self.gate_counts, summary["n_train"])
        return summary

    @property
    def verdict(self) -> str:
        """What the test found, in plain words."""
        sentences = [self._on_learning(), *self._on_memorizing()]
        if len(self.failures):
            sentences.append(f"{len(self.failures)} fits failed, and are left out.")
        return " ".join(filter(None, sentences))

    def plot(self) -> "Figure":
        """The gap against N and, if labels were corrupted, the test error against their share."""
        from .figures import plot_report

        return plot_report(self)

    def save(self, folder: PathLike) -> None:
        """Write ``results.csv``, ``summary.csv``, ``details.json`` and ``figure.png``."""
        from .figures import save_figure

        details = {**self.details, "verdict": self.verdict}
        details["failures"] = self.failures.to_dict("records")
        texts = {
            "results.csv": self.table.to_csv(index=False, lineterminator="\n"),
            "summary.csv": self.summary().to_csv(index=False, lineterminator="\n"),
            "details.json": json.dumps(details, indent=1),
        }
        for name, text in texts.items():
            with atomic_path(Path(folder) / name) as scratch:
                scratch.write_text(text, encoding="utf-8")
        save_figure(self.plot(), Path(folder) / "figure.png")

    def __str__(self) -> str:
        summary = self.summary()
        shown = summary[["condition", "n_train", "runs"]].copy()
        if (summary["condition"] == "corrupted_labels").any():
            shown.insert(1, "ratio", summary["ratio"].round(2))
        shown["train error"] = summary["train_error"].map("{:.2f}".format)
        for name in ("test_error", "gap"):
            ends = summary[[name, f"{name}_low", f"{name}_high"]].itertuples(index=False)
            shown[name.replace("_", " ")] = ["{:.2f} [{:.2f}, {:.2f}]".format(*row) for row in ends]
        notes = f"Brackets are 95% intervals. Chance has error {self.chance_error:.2f}."
        if not np.isnan(self.majority_error):
            notes += f" Guessing the most common real class has error {self.majority_error:.2f}."
        if self.gate_counts:
            shown["scaling"] = summary["uniform_scaling"].map("{:.1f}".format)
            notes += (
                " 'scaling' is sqrt(T log(MT) / N) with T = {}, M = {}: the scaling law of a "
                "uniform bound, without its constants.".format(*self.gate_counts)
            )
        for name, other in self.baselines.items():
            errors = summary[_KEYS].merge(other.summary(), how="left")
            pairs = zip(errors["train_error"], errors["test_error"], strict=True)
            shown[f"{name}: train, test"] = [f"{train:.2f}, {test:.2f}" for train, test in pairs]
        paragraphs = (textwrap.fill(text, 92) for text in (notes, self.verdict))
        return "\n\n".join([shown.to_string(index=False), *paragraphs])

    __repr__ = __str__

    def _fitted_random_labels(self) -> Any:
        rows = self.table[self.table["ratio"] == 1]
        return (rows["train_error"] == 0).groupby(rows["n_train"])

    def _on_learning(self) -> str:
        summary = self.summary()
        if (real := summary[summary["condition"] == "real"]).empty:
            return ""
        row = real.iloc[-1]
        learns = row["test_error_high"] < self.majority_error
        return (
            f"The model {'learns' if learns else 'has not been shown to learn'}: on real labels at "
            f"N = {row['n_train']} its test error is {row['test_error']:.2f}, against "
            f"{self.majority_error:.2f} for guessing the most common class."
        )

    def _on_memorizing(self) -> list[str]:
        fitted, largest = self._fitted_random_labels(), self.largest_fitted_n
        runs, successes = fitted.size(), fitted.sum()
        if runs.empty:
            return ["Random labels were not tried, so this says nothing about memorizing."]
        if largest is None:
            sentences = [
                "It did not fit random labels in most runs at any N tried, so this test puts no "
                "floor under a uniform bound."
            ]
        else:
            sentences = [
                f"It memorizes: it fitted random labels without error at N = {largest}, in "
                f"{successes[largest]} of {runs[largest]} runs. So up to that size, any uniform "
                f"bound on its generalization gap is at least about {self.chance_error:.2f}, and "
                "can't explain a good test error."
            ]
        if largest == (last := runs.index.max()):
            return [
                *sentences,
                "Larger sets were not tried. Failing to fit one is not proof that the model can't.",
            ]
        return [
            *sentences,
            f"At N = {last} it fitted them in {successes[last]} of {runs[last]} runs. Failing to "
            "fit is not proof that the model can't: a better optimizer might.",
        ]
