"""The rules that say whether a model learns and whether it memorizes, and their sentences."""

from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass
from typing import Literal

import numpy as np
import pandas as pd

from .scoring import Scoring, balanced_accuracy, score_name
from .statistics import LEVEL, Interval, Parts, balanced_interval, luck_p_value, score_interval

Answer = Literal["yes", "no", "unclear", "not tested"]

# "It does not learn" claims that the score is less than this above chance.
LEARNING_MARGIN = 0.1
# "It memorizes" claims at least this balanced accuracy on random labels.
NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Finding:
    """The answer to one question about a model.

    Attributes:
        answer: ``"yes"``, ``"no"``, ``"unclear"`` or ``"not tested"``.
        sentence: The answer with its evidence, in words that could go into a paper.
        estimate: A score, or the difference of two. None if the question was not tested.
        interval: The ends of the estimate's 95% interval.
        p_value: The chance of evidence this strong if there were nothing to find.
    """

    answer: Answer
    sentence: str
    estimate: float | None = None
    interval: tuple[float, float] | None = None
    p_value: float | None = None

    @classmethod
    def of(cls, answer: Answer, sentence: str, found: Interval, p_value: float) -> "Finding":
        """The finding whose estimate and interval are those in `found`."""
        return cls(answer, sentence, found.estimate, (found.low, found.high), p_value)


def estimate_score(parts: Parts, scoring: Scoring, inflation: float = 1.0) -> Interval:
    return (balanced_interval if scoring is None else score_interval)(parts, inflation)


def mean_score(parts: Parts, scoring: Scoring) -> float:
    """The estimate of `estimate_score` alone."""
    if scoring is not None:
        return float(np.mean([part.score for part in parts]))
    labels, predicted = np.hstack([[part.labels, part.predicted] for part in parts])
    return float(balanced_accuracy(labels[None], predicted)[0])


def chance_score(parts: Parts, scoring: Scoring) -> float:
    """The score of predictions that have nothing to do with the labels."""
    if scoring is None:
        return 1 / len(np.unique(np.concatenate([part.labels for part in parts])))
    return float(np.mean([part.by_luck for part in parts]))


def judge_learning(
    tests: Parts,
    p_value: float,
    n_train: int,
    scoring: Scoring = None,
    inflation: float = 1.0,
    prior_knowledge: Iterable[str] = (),
) -> Finding:
    """Does it learn? `tests` give the score, and `p_value` is from shuffling unseen labels."""
    found, chance = estimate_score(tests, scoring, inflation), chance_score(tests, scoring)
    evidence = (
        f"trained on {n_train:,} rows, its {score_name(scoring)} on unseen rows is "
        f"{with_interval(found)}, where {'shuffled labels give' if scoring else 'chance gives'} "
        f"{chance:.2f} ({p_text(p_value)})"
    )
    answer: Answer
    if len(np.unique(np.concatenate([part.labels for part in tests]))) < 2:
        answer = "unclear"
        sentence = "The model has not been shown to learn: the test rows are all of one class."
    elif p_value <= LEVEL and found.estimate > chance:
        answer, sentence = "yes", f"The model learns: {evidence}."
    elif found.high < chance + LEARNING_MARGIN:
        answer, sentence = "no", f"The model has not been shown to learn: {evidence}."
        sentence += (
            " That is worse than chance, so check whether its classes are swapped."
            if found.high < chance
            else f" Any gain over chance is below {LEARNING_MARGIN}."
        )
    else:
        answer, sentence = "unclear", f"The model has not been shown to learn: {evidence}."
        effect = max(found.estimate - chance, LEARNING_MARGIN)
        sentence += f" {more_rows(tests, (found.high - found.low) / 2 / 1.96, effect)}"
    if brought := " and ".join(sorted(set(prior_knowledge))):
        sentence += (
            f" It starts from {brought}, so the test can't rule out that it had already "
            "seen these rows and their labels."
        )
    if strays := np.mean(np.concatenate([part.predicted for part in tests]) < 0):
        sentence += (
            f" Of its predictions, {strays:.1%} are none of the classes, and count as wrong."
        )
    return Finding.of(answer, sentence, found, p_value)


def memorizing_curve(fits: Mapping[int, Parts], n_classes: int) -> pd.DataFrame:
    """For each training size, how well random labels were fitted, and what that shows."""
    rows = []
    for size, parts in sorted(fits.items()):
        found, p_value = balanced_interval(parts), luck_p_value(parts, independent=True)
        answer = "no" if found.high < NEARLY_ALL else "unclear"
        # On new random labels any model scores 1 / n_classes, so this is the gap's lower limit.
        floor = found.low - 1 / n_classes
        if floor <= 0 or p_value > LEVEL:
            floor = np.nan
        elif found.estimate >= NEARLY_ALL:
            answer = "yes"
        n_labels = round(np.mean([len(np.unique(part.groups)) for part in parts]))
        rows.append((size, n_labels, len(parts), *astuple(found), p_value, floor, answer))
    columns = [
        "n_train",
        "n_labels",
        "runs",
        "fitted",
        "low",
        "high",
        "p_value",
        "bound_floor",
        "answer",
    ]
    return pd.DataFrame(rows, columns=columns)


def judge_memorizing(curve: pd.DataFrame, n_train: int) -> Finding:
    """Does it memorize, at the size that it is trained on?"""
    row = curve.set_index("n_train").loc[n_train]
    found = Interval(float(row["fitted"]), float(row["low"]), float(row["high"]))
    opening = {
        "yes": "It memorizes",
        "no": "It does not memorize at this size",
        "unclear": "It is unclear whether it memorizes",
    }
    trained_on, scope = f"{n_train:,} rows with random labels", ""
    if (n_labels := row["n_labels"]) < n_train:
        trained_on = f"{n_labels:,} groups ({n_train:,} rows) with a random label each"
        scope = f" for {n_labels:,} independent samples"
    sentences = [
        f"{opening[row['answer']]}: trained on {trained_on}, it fits them with a balanced accuracy "
        f"of {with_interval(found)}."
    ]
    if found.estimate >= NEARLY_ALL and row["answer"] != "yes":
        sentences.append("So few labels can be fitted by luck.")
    if row["bound_floor"] >= 0.01:
        sentences.append(
            f"{'That' if row['answer'] == 'yes' else 'Even that'} puts a floor of "
            f"{row['bound_floor']:.2f} under any uniform bound on its generalization gap{scope}."
        )
    sentences += _on_the_curve(curve, n_train)
    if row["answer"] != "yes":
        sentences.append("Failing to fit is not proof that it can't: a better optimizer might.")
    return Finding.of(row["answer"], " ".join(sentences), found, float(row["p_value"]))


def largest_memorized(curve: pd.DataFrame) -> int | None:
    sizes = curve["n_train"][curve["answer"] == "yes"]
    return int(sizes.max()) if len(sizes) else None


def with_interval(found: Interval, p_value: float | None = None) -> str:
    test = "" if p_value is None else f", {p_text(p_value)}"
    return f"{found.estimate:z.2f} (95% interval {found.low:z.2f} to {found.high:z.2f}{test})"


def p_text(p_value: float) -> str:
    if p_value <= 0.002:
        # 999 shuffles can't show less than 0.002.
        return "p < 0.001" if p_value < 0.001 else "p ≤ 0.002"
    return f"p = {p_value:.{3 if p_value < 0.1 else 2}f}"


def more_rows(tests: Parts, standard_error: float, effect: float) -> str:
    """How much data would show an `effect` four times in five, since intervals shrink as 1/√N."""
    groups = np.concatenate([part.groups for part in tests])
    n_groups = len(np.unique(groups))
    # 2.8 standard errors give that power.
    factor = max(1.5, (2.8 * standard_error / effect) ** 2)
    if not np.isfinite(factor):
        return "It takes more than one test set to settle that."
    is_grouped = any(len(np.unique(part.groups)) < len(part.groups) for part in tests)
    return (
        f"Testing on about {float(f'{n_groups * factor:.2g}'):,.0f} "
        f"{'distinct rows or groups' if is_grouped else 'rows'}, instead of {n_groups:,}, should "
        "settle it."
    )


def _on_the_curve(curve: pd.DataFrame, n_train: int) -> list[str]:
    if (largest := largest_memorized(curve)) is None:
        return ["It was not shown to memorize at any other size."] * (len(curve) > 1)
    beyond = curve[(curve["n_train"] > largest) & (curve["fitted"] < NEARLY_ALL)]
    if len(beyond):
        ends = beyond.iloc[sorted({0, beyond["fitted"].argmin()})].itertuples()
        falls = " and ".join(f"to {end.fitted:.2f} on {end.n_train:,}" for end in ends)
        return [f"It fits nearly all random labels on {largest:,} rows, and falls {falls}."]
    if largest == n_train:
        return ["That is the largest size tried."] * bool(largest == curve["n_train"].max())
    return [f"It fits nearly all random labels on {largest:,} rows."]
