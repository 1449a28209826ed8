"""Intervals, and the variance of a sum over rows that come in groups."""

from dataclasses import dataclass

import numpy as np
import scipy.special

# Of every test. The tests are two-sided, so a false claim in one direction has half this chance.
LEVEL = 0.05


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
        half = student(self.degrees_of_freedom, level) * self.standard_error
        ends = np.clip([self.estimate - half, self.estimate + half], -self.most, self.most)
        return Interval(self.estimate, *ends.tolist())

    @property
    def p_value(self) -> float:
        """Two-sided."""
        t = abs(self.estimate) / self.standard_error
        return float(2 * scipy.special.stdtr(self.degrees_of_freedom, -t))


def student(degrees_of_freedom: float, level: float = LEVEL) -> float:
    """Half the width of an interval, in standard errors."""
    return float(scipy.special.stdtrit(max(1, degrees_of_freedom), 1 - level / 2))


def binomial_limits(share: np.ndarray, n: np.ndarray, level: float = LEVEL) -> np.ndarray:
    """Clopper and Pearson's lower and upper limits, which stay apart at 0 errors."""
    k, quantile = share * n, scipy.special.betaincinv
    low = np.where(k > 0, quantile(k, n - k + 1, level / 2), 0)
    return np.array([low, np.where(k < n, quantile(k + 1, n - k, 1 - level / 2), 1)])


def cluster_sums(values: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    return np.bincount(np.unique(clusters, return_inverse=True)[1], values)


def cluster_variance(residuals: np.ndarray, clusters: np.ndarray) -> float:
    """Of the sum of `residuals`, if the clusters are independent."""
    if len(sums := cluster_sums(residuals, clusters)) == 1:
        # One cluster shows nothing of how they vary, so its rows may all move together.
        return float(np.abs(residuals).sum() ** 2)
    return float(np.sum(sums**2) * len(sums) / (len(sums) - 1))


def effective_size(groups: np.ndarray) -> float:
    """How many independent rows these are worth, if a group's rows all agree (Kish)."""
    return len(groups) ** 2 / float(np.sum(np.unique(groups, return_counts=True)[1] ** 2))


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's correction: a false claim in any of the tests is as rare as in one."""
    order = np.argsort(p_values)
    corrected = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(1, corrected)[np.argsort(order)]
