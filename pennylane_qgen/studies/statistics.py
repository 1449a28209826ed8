"""Intervals and tests on the predictions of several fits. docs/statistics.md explains each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.stats

from .scoring import Predictions

# Of every test. The tests are two-sided, so a false claim in one direction has half this chance.
LEVEL = 0.05

Parts = Sequence[Predictions]


@dataclass(frozen=True)
class Interval:
    """An estimate, and the ends of its 95% interval."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Difference:
    """One model's score minus another's, whose error follows Student's distribution."""

    estimate: float
    standard_error: float
    degrees_of_freedom: float
    #: The largest difference that the score allows.
    most: float = np.inf

    def interval(self, level: float = LEVEL) -> Interval:
        half = scipy.stats.t.isf(level / 2, self.degrees_of_freedom) * self.standard_error
        ends = np.clip([self.estimate - half, self.estimate + half], -self.most, self.most)
        return Interval(self.estimate, *ends.tolist())

    @property
    def p_value(self) -> float:
        """Two-sided."""
        t = abs(self.estimate) / self.standard_error
        return float(2 * scipy.stats.t.sf(t, self.degrees_of_freedom))


def binomial_limits(share: np.ndarray, n: np.ndarray, level: float = LEVEL) -> np.ndarray:
    """Clopper and Pearson's lower and upper limits, which stay apart at 0 errors."""
    k = share * n
    low = np.where(k > 0, scipy.stats.beta.ppf(level / 2, k, n - k + 1), 0)
    return np.array([low, np.where(k < n, scipy.stats.beta.isf(level / 2, k + 1, n - k), 1)])


def luck_p_value(parts: Parts, *, independent: bool) -> float:
    """Twice the share of shuffled labels that score as well, on average over the parts.

    Doubling makes it two-sided, like the intervals and the comparisons.
    Parts that are not independent are taken to be lucky all at once, which is the worst case.
    """
    by_luck = np.array([part.by_luck for part in parts])
    means = (by_luck if independent else np.sort(by_luck)).mean(0)
    observed = np.mean([part.score for part in parts])
    return min(1.0, float(2 * (1 + np.sum(means >= observed - 1e-12)) / (1 + len(means))))


def balanced_interval(parts: Parts, inflation: float = 1.0) -> Interval:
    """The balanced accuracy of all the parts together.

    Each class has binomial limits, on as many independent rows as its groups are worth. Their
    distances from the estimate add in quadrature, along with any further spread between three or
    more fits. `inflation` multiplies every variance.
    """
    labels, groups, hits = _pooled(parts)
    classes = [labels == each for each in np.unique(labels)]
    recalls = np.array([hits[rows].mean() for rows in classes])
    sizes = np.array([effective_size(groups[rows]) for rows in classes]) / inflation
    estimate = recalls.mean()
    halves = np.linalg.norm(binomial_limits(recalls, sizes) - recalls, axis=1) / len(classes)
    if len(parts) > 2:
        residuals = _weights(labels) * (hits - recalls @ np.array(classes))
        by_row, by_part = _variance(residuals, groups), _variance(residuals, _part_numbers(parts))
        spread = np.sqrt(inflation * max(0, by_part - by_row))
        halves = np.hypot(halves, scipy.stats.t.isf(LEVEL / 2, len(parts) - 1) * spread)
    return Interval(*np.clip(estimate + np.array([0, -halves[0], halves[1]]), 0, 1).tolist())


def score_interval(parts: Parts, inflation: float = 1.0) -> Interval:
    """The mean of a user's score. One in [0, 1] gets at least the interval of a share of rows."""
    scores = np.array([part.score for part in parts])
    mean, half = scores.mean(), np.inf
    if len(parts) > 1:
        half = scipy.stats.t.isf(LEVEL / 2, len(parts) - 1) * scipy.stats.sem(scores)
    low, high = mean - half * np.sqrt(inflation), mean + half * np.sqrt(inflation)
    if scores.min() >= 0 and scores.max() <= 1:
        limits = binomial_limits(mean, np.array(effective_size(_pooled(parts)[1]) / inflation))
        low, high = limits if len(parts) == 1 else (min(low, limits[0]), max(high, limits[1]))
        low, high = max(low, 0), min(high, 1)
    return Interval(float(mean), float(low), float(high))


def paired_difference(
    first: Parts, second: Parts, inflation: float = 1.0, *, is_balanced: bool = True
) -> Difference:
    """The first model's score minus the second's, on the same two or more test sets.

    The variance is that between the test sets, as in Nadeau and Bengio's test, but never less than
    the rows alone imply. Only the excess rests on so few numbers, which decides Satterthwaite's
    degrees of freedom.
    """
    (labels, groups, hits), other_hits = _pooled(first), _pooled(second)[2]
    weights = _weights(labels)
    gains = weights * (hits.astype(float) - other_hits)
    estimate = gains.sum()
    residuals = gains - weights * estimate
    # One imagined disagreement keeps two models that always agree from seeming surely equal.
    shares = _sums(weights, groups)
    by_row = _variance(residuals, groups) + np.sum(shares**3)
    by_part = _variance(residuals, _part_numbers(first))
    if not is_balanced:
        differences = [one.score - other.score for one, other in zip(first, second, strict=True)]
        estimate, by_part = np.mean(differences), scipy.stats.sem(differences) ** 2
        # The rows' variance is in shares, and the score may have any unit.
        by_row *= max(abs(part.score) for part in (*first, *second)) ** 2 or 1
    excess, n_groups = max(0, by_part - by_row), 1 / np.sum(shares**2)
    freedom = (by_row + excess) ** 2 / (
        by_row**2 / max(1, n_groups - 1) + excess**2 / (len(first) - 1)
    )
    error = np.sqrt(inflation * (by_row + excess))
    return Difference(float(estimate), float(error), float(freedom), 1 if is_balanced else np.inf)


def _pooled(parts: Parts) -> list[np.ndarray]:
    names = "labels", "groups", "hits"
    return [np.concatenate([getattr(part, name) for part in parts]) for name in names]


def _part_numbers(parts: Parts) -> np.ndarray:
    return np.repeat(np.arange(len(parts)), [len(part.labels) for part in parts])


def _weights(labels: np.ndarray) -> np.ndarray:
    """Each row's weight in the balanced accuracy."""
    counts = np.bincount(labels)
    return 1 / (counts[labels] * np.count_nonzero(counts))


def _sums(values: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    return np.bincount(np.unique(clusters, return_inverse=True)[1], values)


def _variance(residuals: np.ndarray, clusters: np.ndarray) -> float:
    """Of the sum of `residuals`, if the clusters are independent."""
    sums = _sums(residuals, clusters)
    return float(np.sum(sums**2) * len(sums) / max(1, len(sums) - 1))


def effective_size(groups: np.ndarray) -> float:
    """How many independent rows these are worth, if a group's rows all agree (Kish)."""
    return len(groups) ** 2 / float(np.sum(np.unique(groups, return_counts=True)[1] ** 2))
