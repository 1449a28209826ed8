"""A randomization test's report, as text."""

import textwrap
from collections.abc import Mapping

import numpy as np
import pandas as pd

KEYS = ["condition", "ratio", "n_train"]
WIDTH = 92


def report_text(
    summary: pd.DataFrame,
    baselines: Mapping[str, pd.DataFrame],
    chance_error: float,
    majority_error: float,
    gate_counts: tuple[int, int] | None,
    verdict: str,
) -> str:
    shown = summary[["condition", "n_train", "runs"]].copy()
    if (summary["condition"] == "corrupted_labels").any():
        shown.insert(1, "ratio", summary["ratio"].round(2))
    shown["train error"] = summary["train_error"].map("{:.2f}".format)
    for name in ("test_error", "gap"):
        ends = summary[[name, f"{name}_low", f"{name}_high"]].itertuples(index=False)
        shown[name.replace("_", " ")] = ["{:.2f} [{:.2f}, {:.2f}]".format(*row) for row in ends]
    notes = f"Brackets are 95% intervals. Chance has error {chance_error:.2f}."
    if not np.isnan(majority_error):
        notes += f" Guessing the most common real class has error {majority_error:.2f}."
    if gate_counts:
        shown["scaling"] = summary["uniform_scaling"].map("{:.1f}".format)
        notes += (
            " 'scaling' is sqrt(T log(MT) / N) with T = {}, M = {}: the scaling law of a "
            "uniform bound, without its constants.".format(*gate_counts)
        )
    for name, other in baselines.items():
        errors = summary[KEYS].merge(other, how="left")
        pairs = zip(errors["train_error"], errors["test_error"], strict=True)
        shown[f"{name}: train, test"] = [f"{train:.2f}, {test:.2f}" for train, test in pairs]
    paragraphs = (textwrap.fill(text, WIDTH) for text in (notes, verdict))
    return "\n\n".join([shown.to_string(index=False), *paragraphs])
