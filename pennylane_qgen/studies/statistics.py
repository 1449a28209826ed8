"""Intervals and tests on the predictions of several fits. docs/statistics.md explains each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .luck import scores_by_luck
from .predictions import Predictions
from .scoring import N_JACKKNIFE_PARTS
from .targets import Classification, Target
from .uncertainty import (
    Difference,
    Interval,
    binomial_limits,
    cluster_sums,
    cluster_variance,
    effective_size,
    student,
)

# Fewer fits than this say nothing useful about how fits vary.
_FEWEST_UNITS = 3


@dataclass(frozen=True, eq=False)
class Scores:
    """One model's predictions in several fits, which are judged together.

    Attributes:
        splits: The number of each part's split. Several seeds on one split share it.
        reuse: See `splits.label_reuse`.
        shuffles_apart: Whether labels are shuffled only within a split, as they must be if each is
            another stretch of time, or has random labels of its own.
    """

    parts: Sequence[Predictions]
    splits: Sequence[int]
    target: Target
    reuse: float = 0.0
    shuffles_apart: bool = False

    @cached_property
    def pooled(self) -> Predictions:
        """All the parts as one, with the target's own score."""
        return _pooled(self.parts, self.target)

    @property
    def has_own_score(self) -> bool:
        """Whether the score is the target's, and not a user's."""
        return self.parts[0].influence is None

    @property
    def estimate(self) -> float:
        if self.has_own_score:
            return self.pooled.score
        return float(np.mean([part.score for part in self.parts]))

    @property
    def chance(self) -> float:
        """The score of predictions that owe nothing to the inputs."""
        if self.has_own_score:
            return self.target.chance(self.pooled)
        return float(np.mean(np.array([part.chance for part in self.parts], float)))

    @property
    def shuffled_share(self) -> float:
        """The share of a model's gain that is missing from `chance`.

        A user's scorer meets shuffles of one test set, which leave a group its own labels one time
        in as many as there are groups, and change nothing if all the labels are the same.
        """
        if self.has_own_score:
            return 1.0
        shares = []
        for part in self.parts:
            n_units = len(np.unique(np.column_stack([part.groups, part.labels]), axis=0))
            shares.append(1 - 1 / n_units if np.ptp(part.labels, axis=0).any() else 0)
        return float(np.mean(shares))

    def interval(self) -> Interval:
        """From the luck of the rows, and any further spread between the fits."""
        mean, inflation, residuals = self.estimate, 1 + self._extra_variance / 2, self._influence
        by_row = cluster_variance(residuals, self._clusters)
        if self.has_own_score:
            found = self.target.interval(self.pooled, inflation)
            halves = np.array([mean - found.low, found.high - mean])
        else:
            half = student(effective_size(self._clusters) - 1) * np.sqrt(inflation * by_row)
            halves = np.array([half, half])
        if self._is_share and not self.has_own_score:
            # The jackknife sees no uncertainty in a perfect score.
            size = np.array(effective_size(self.pooled.groups) / inflation)
            halves = np.maximum(halves, abs(binomial_limits(np.array(mean), size) - mean))
        excess, n_units = self._excess(residuals, by_row)
        below, above = np.hypot(halves, student(n_units - 1) * np.sqrt(excess))
        low = max(0, mean - below) if self._is_share else mean - below
        high = min(1, mean + above) if self._is_share or self.has_own_score else mean + above
        return Interval(mean, float(low), float(high))

    def minus(self, other: "Scores") -> Difference:
        """This model's score minus another's, from the same fits on the same rows.

        Only the spread between the fits rests on few numbers, which decides Satterthwaite's degrees
        of freedom.
        """
        residuals = self._influence - other._influence
        by_row = cluster_variance(residuals, self._clusters)
        excess, n_units = self._excess(residuals, by_row)
        # One imagined disagreement keeps two models that always agree from seeming surely equal.
        if self.has_own_score:
            unit = self.target.row_error(min(self.estimate, other.estimate))
        else:
            unit = max(abs(part.score) for part in (*self.parts, *other.parts))
        weights = self.target.weights(self.pooled.labels)
        by_row += (unit or 1) ** 2 * np.sum(cluster_sums(weights, self.pooled.groups) ** 3)
        by_row *= 1 + (self._extra_variance + other._extra_variance) / 2
        n_clusters = 1 / np.sum(cluster_sums(weights, self._clusters) ** 2)
        share = by_row / (by_row + excess)
        freedom = 1 / (share**2 / max(1, n_clusters - 1) + (1 - share) ** 2 / max(1, n_units - 1))
        most = self.target.score_range if self.has_own_score else np.inf
        error = float(np.sqrt(by_row + excess))
        return Difference(self.estimate - other.estimate, error, float(freedom), most)

    def luck_p_value(self) -> float:
        """Twice the share of shuffled labels that score as well. Doubling makes it two-sided."""
        widening = 1 + self._extra_variance
        if self.has_own_score:
            rng, sets = np.random.default_rng(0), self._shuffled_together()
            observed = float(np.mean([each.score for each in sets]))
            by_luck = np.mean([scores_by_luck(each, self.target, rng) for each in sets], 0)
        else:
            observed = self.estimate
            by_luck = np.mean(np.array([part.by_luck for part in self.parts]), 0)
            # Each fit shuffled its own labels, but fits that share test rows are lucky together.
            widening *= len(self.pooled.rows) / effective_size(self.pooled.rows)
        by_luck = by_luck.mean() + np.sqrt(widening) * (by_luck - by_luck.mean())
        n_as_good = np.sum((by_luck >= observed) | np.isclose(by_luck, observed, 1e-9, 0))
        return min(1.0, float(2 * (1 + n_as_good) / (1 + len(by_luck))))

    def spreads(self) -> tuple[float, float] | None:
        """The standard deviation of a score between seeds on one split, and between splits.

        The second is net of the first, and NaN for one split. None if no split has several seeds.
        """
        scores, splits = np.array([part.score for part in self.parts]), np.array(self.splits)
        by_split = [scores[splits == each] for each in np.unique(splits)]
        if not (variances := [each.var(ddof=1) for each in by_split if len(each) > 1]):
            return None
        by_seed, between = np.mean(variances), np.nan
        if len(by_split) > 1:
            between = np.var([each.mean() for each in by_split], ddof=1)
            between = max(0, between - by_seed * len(by_split) / len(scores))
        # A model without a seed still differs by rounding, since its test rows are shuffled.
        by_seed = by_seed if by_seed > 1e-20 * np.mean(scores**2) else 0
        return float(np.sqrt(by_seed)), float(np.sqrt(between))

    @property
    def _is_share(self) -> bool:
        is_within = all(0 <= part.score <= 1 for part in self.parts)
        return isinstance(self.target, Classification) and is_within

    @property
    def _extra_variance(self) -> float:
        """Shared training rows matter fully to a model that guesses, and not to a perfect one."""
        unexplained = 1 - self.pooled.score
        at_chance = 1 - self.target.chance(self.pooled)
        return self.reuse * (unexplained / at_chance if unexplained < at_chance else 1)

    @cached_property
    def _influence(self) -> np.ndarray:
        if self.has_own_score:
            return self.target.influence(self.pooled)
        mean = self.estimate
        shifts = [np.asarray(p.influence) + (p.score - mean) / len(p.rows) for p in self.parts]
        return np.concatenate(shifts) / len(self.parts)

    @property
    def _clusters(self) -> np.ndarray:
        return self.pooled.groups if self.has_own_score else self.pooled.groups % N_JACKKNIFE_PARTS

    def _excess(self, residuals: np.ndarray, by_row: float) -> tuple[float, int]:
        """The variance between splits that their rows don't explain, and the number of splits.

        With too few splits, it is the variance between the fits.
        """
        has_enough = len(set(self.splits)) >= _FEWEST_UNITS
        numbers = np.array(self.splits if has_enough else range(len(self.parts)))
        if (n_units := len(set(numbers))) < _FEWEST_UNITS:
            return 0.0, n_units
        units = np.repeat(numbers, [len(part.rows) for part in self.parts])
        # Rows make splits differ only as far as the splits have different rows.
        rows = self.pooled.rows
        size = np.mean([len(np.unique(rows[units == each])) for each in np.unique(numbers)])
        explained = by_row * (len(np.unique(rows)) / size - 1) / (n_units - 1)
        return max(0.0, cluster_variance(residuals, units) - explained), n_units

    def _shuffled_together(self) -> list[Predictions]:
        if not self.shuffles_apart:
            return [self.pooled]
        by_split: dict[int, list[Predictions]] = {}
        for split, part in zip(self.splits, self.parts, strict=True):
            by_split.setdefault(split, []).append(part)
        return [_pooled(parts, self.target) for parts in by_split.values()]


def _pooled(parts: Sequence[Predictions], target: Target) -> Predictions:
    names = "labels", "predicted", "rows", "groups", "copies"
    labels, predicted, *numbers = (np.concatenate([getattr(p, k) for p in parts]) for k in names)
    means = None
    if parts[0].training_mean is not None:
        sizes = [len(part.rows) for part in parts]
        means = np.repeat(np.array([part.training_mean for part in parts]), sizes, axis=0)
    score = float(target.scores(labels[None], predicted)[0])
    rows, groups, copies = numbers
    return Predictions(
        labels, predicted, rows, groups, copies, score, means, parts[0].are_stretches
    )
