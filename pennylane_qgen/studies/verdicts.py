"""The rules that say whether a model learns and whether it memorizes, and their sentences."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from .results import Results
from .statistics import Scores
from .targets import Classification
from .uncertainty import LEVEL, Interval

Answer = Literal["yes", "no", "unclear", "not tested"]

# "It does not learn" claims that the score is less than this above chance.
LEARNING_MARGIN = 0.1
# "It memorizes" claims at least this score on random labels.
NEARLY_ALL = 0.9
# For numbers it also claims this R² on their ranks, since a few outliers can hold all the variance.
MOST_RANKS = 0.8
# For classes it also claims this share of the rows, and so many labels outside the commonest class
# (or a fifth of all), since a rare class's few rows count as much as all of a common one's.
MOST_ROWS_FITTED, FEWEST_RARE_LABELS = 0.8, 5

CURVE_COLUMNS = [
    *("n_train", "n_labels", "runs", "fitted", "low", "high", "p_value", "bound_floor", "answer")
]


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


def doubted(
    finding: Finding, evidence: Iterable[Results], doubts: Sequence[str] = (), claim: str = "yes"
) -> Finding:
    """`claim` becomes "unclear" if there are doubts, or if leaving out failed fits favours it."""
    reasons = [*doubts] + [
        f"{len(each.failed)} of the {len(each.outcomes)} fits of {each.name} failed "
        f"({each.first_error})."
        for each in evidence
        if each.failed
    ]
    if not reasons or finding.answer == "not tested":
        return finding
    if finding.answer != claim:
        return replace(finding, sentence=" ".join([finding.sentence, *reasons]))
    # The opening words of a sentence state its answer, and its evidence follows the colon.
    evidence_text = finding.sentence.partition(": ")[2] or finding.sentence
    sentence = f"{' '.join(reasons)} So this can't be trusted: {evidence_text}"
    return replace(finding, answer="unclear", sentence=sentence)


def judge_learning(tests: Results, n_train: int) -> Finding:
    """It learns if it beats shuffled labels, and its whole interval lies above chance."""
    scores, scorer = tests.scores, tests.arm.scorer
    found, chance, p_value = scores.interval(), scores.chance, scores.luck_p_value()
    are_classes = isinstance(scorer.target, Classification)
    reference = "chance gives" if scorer.deciding is None else "shuffled labels give"
    if not are_classes and scorer.deciding is None:
        reference = "the mean of the training targets gives"
    elif not are_classes:
        reference = "ignoring the inputs gives"
    evidence = (
        f"trained on {n_train:,} rows, its {scorer.name} on unseen rows is "
        f"{with_interval(found)}, where {reference} {number(chance)} ({p_text(p_value)})"
    )
    margin = LEARNING_MARGIN * score_unit(scores)
    answer: Answer = "unclear"
    sentence = f"The model has not been shown to learn: {evidence}."
    if not np.ptp(scores.pooled.labels, axis=0).all():
        alike = "are all of one class" if are_classes else "all have the same target"
        sentence = f"The model has not been shown to learn: the test rows {alike}."
    elif not scores.shuffled_share:
        sentence = (
            f"The model has not been shown to learn: its {scorer.name} on unseen rows is "
            f"{with_interval(found)}, but each test set has only one label, so shuffling it shows "
            f"nothing. To pool the test sets, pass scoring=[None, ...], in which "
            f"{scorer.target.score_name} decides."
        )
    elif p_value <= LEVEL and found.low > chance:
        answer, sentence = "yes", f"The model learns: {evidence}."
    elif found.high < chance + margin * scores.shuffled_share:
        answer = "no"
        if found.high >= chance:
            sentence += f" Any gain over chance is below {margin:.2g}."
        elif are_classes:
            sentence += " That is worse than chance, so check whether its classes are swapped."
        else:
            sentence += " It does worse than that constant."
    elif found.low > chance:
        sentence += " Shuffled labels score as well too often to rule out luck."
    elif p_value <= LEVEL:
        sentence += " Its predictions follow the labels, but the interval includes that score."
    if brought := sorted({phrase for each in tests.noted("prior_knowledge") for phrase in each}):
        sentence += (
            f" It starts from {' and '.join(brought)}, so the test can't rule out that it had "
            "already seen these rows and their labels."
        )
    if are_classes and (strays := np.mean(scores.pooled.predicted < 0)):
        sentence += (
            f" Of its predictions, {strays:.1%} are none of the classes, and count as wrong."
        )
    return Finding.of(answer, sentence, found, p_value)


def score_unit(scores: Scores) -> float:
    """What a margin is a share of. A user's error of a regression has the targets' own units."""
    is_error = not isinstance(scores.target, Classification) and not scores.has_own_score
    return abs(scores.chance) if is_error and scores.estimate <= 0 else 1.0


def memorizing_curve(noise: Results) -> pd.DataFrame:
    """For each training size, how well random labels were fitted, and what that shows."""
    rows, target = [], noise.arm.scorer.target
    for size, results in noise.by_size().items():
        parts = [outcome.train for _, outcome in results.done]
        scores = Scores(parts, range(len(parts)), target, shuffles_apart=True)
        found, p_value = scores.interval(), scores.luck_p_value()
        answer = "no" if found.high < NEARLY_ALL else "unclear"
        # No model does better than chance on new random labels, so this is the gap's lower limit.
        floor = found.low - target.chance_on_noise
        if floor <= 0 or p_value > LEVEL:
            floor = np.nan
        elif found.estimate >= NEARLY_ALL and not _rests_on_few_rows(results):
            answer = "yes"
        n_labels = round(np.mean([len(np.unique(part.groups)) for part in parts]))
        rows.append((size, n_labels, len(parts), *astuple(found), p_value, floor, answer))
    return pd.DataFrame(rows, columns=CURVE_COLUMNS)


def _rests_on_few_rows(noise: Results) -> bool:
    """Whether a high score may come from rare classes or extreme targets alone."""
    parts, target = [outcome.train for _, outcome in noise.done], noise.arm.scorer.target
    if isinstance(target, Classification):
        counts = [np.bincount(p.labels[np.unique(p.groups, return_index=True)[1]]) for p in parts]
        n_labels, n_common = np.mean([(each.sum(), each.max()) for each in counts], axis=0)
        is_one_class = n_labels - n_common < min(FEWEST_RARE_LABELS, n_labels / 5)
        return bool(is_one_class or 1 - np.mean([p.error for p in parts]) < MOST_ROWS_FITTED)
    scores = []
    for part in parts:
        for labels, predicted in zip(part.labels.T, part.predicted.T, strict=True):
            values, repeats = np.unique(labels, return_counts=True)
            ranks = np.interp([labels, predicted], values, repeats.cumsum() - repeats / 2)
            scores.append(target.scores(ranks[:1, :, None], ranks[1, :, None])[0])
    return bool(np.mean(scores) < MOST_RANKS)


def judge_memorizing(noise: Results, curve: pd.DataFrame, n_train: int) -> Finding:
    """Does it memorize, at the size that it is trained on?"""
    if n_train not in (by_size := noise.by_size()):
        reason = f"every fit of {n_train:,} random labels failed ({noise.first_error})"
        return Finding("not tested", f"Not tested: {reason}.")
    row, target = curve.set_index("n_train").loc[n_train], noise.arm.scorer.target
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
    article = "a" if isinstance(target, Classification) else "an"
    sentences = [
        f"{opening[row['answer']]}: trained on {trained_on}, it fits them with {article} "
        f"{target.score_name} of {with_interval(found)}."
    ]
    if any(noise.noted("without_early_stopping")):
        sentences.append("Early stopping was off for these fits, to show what the model can fit.")
    if found.estimate >= NEARLY_ALL and row["answer"] != "yes":
        if np.isnan(row["bound_floor"]):
            sentences.append("So few labels can be fitted by luck.")
        elif isinstance(target, Classification):
            sentences.append("That comes from singling out the few rows of rare classes.")
        else:
            sentences.append("That comes from a few extreme targets, and it misses the others.")
    if row["bound_floor"] >= 0.01:
        sentences.append(
            f"{'That' if row['answer'] == 'yes' else 'Even that'} puts a floor of "
            f"{row['bound_floor']:.2f} under any uniform bound on its generalization gap{scope}."
        )
    sentences += _on_the_curve(curve, n_train)
    if row["answer"] != "yes":
        sentences.append("Failing to fit is not proof that it can't: a better optimizer might.")
    finding = Finding.of(row["answer"], " ".join(sentences), found, float(row["p_value"]))
    return doubted(finding, [by_size[n_train]], claim="no")


def largest_memorized(curve: pd.DataFrame) -> int | None:
    sizes = curve["n_train"][curve["answer"] == "yes"]
    return int(sizes.max()) if len(sizes) else None


def number(value: float, decimals: int | None = None) -> str:
    """Unless told, with two decimals, or two digits if those would show a small error as 0."""
    if decimals is None:
        return f"{value:.2g}" if 1e-12 < abs(value) < 0.005 else number(value, 2)
    return f"{value:z.{decimals}f}" if abs(value) < 1e5 else f"{value:.2e}"


def numbers(values: Sequence[float], decimals: int) -> list[str]:
    """With powers of ten if they are all tiny, as errors of targets in small units are."""
    if 0 < max(map(abs, values)) < 0.005:
        return [f"{each:.2e}" if each else "0" for each in values]
    return [number(each, decimals) for each in values]


def with_interval(found: Interval, p_value: float | None = None) -> str:
    """With more decimals where two would show no width, or hide the sign of an end."""
    sizes = [found.high - found.low, *(abs(end) for end in (found.low, found.high) if end)]
    decimals = 2 if min(sizes) >= 0.005 else 3 if min(sizes) >= 0.0005 else 4
    estimate, low, high = numbers(astuple(found), decimals)
    test = "" if p_value is None else f", {p_text(p_value)}"
    return f"{estimate} (95% interval {low} to {high}{test})"


def p_text(p_value: float) -> str:
    if p_value <= 0.002:
        # 999 shuffles can't show less than 0.002.
        return "p < 0.001" if p_value < 0.001 else "p ≤ 0.002"
    return f"p = {p_value:.{3 if p_value < 0.1 else 2}f}"


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _on_the_curve(curve: pd.DataFrame, n_train: int) -> list[str]:
    if (largest := largest_memorized(curve)) is None:
        return ["It was not shown to memorize at any other size."] if len(curve) > 1 else []
    beyond = curve[(curve["n_train"] > largest) & (curve["fitted"] < NEARLY_ALL)]
    if len(beyond):
        ends = beyond.iloc[sorted({0, beyond["fitted"].argmin()})].itertuples()
        falls = " and ".join(f"to {end.fitted:.2f} on {end.n_train:,}" for end in ends)
        return [f"It fits nearly all random labels on {largest:,} rows, and falls {falls}."]
    if largest == n_train:
        return ["That is the largest size tried."] if largest == curve["n_train"].max() else []
    return [f"It fits nearly all random labels on {largest:,} rows."]
