"""How much noise an estimator can fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import scipy.special

from .._checks import check_count
from .._files import PathLike
from ..devices.hardware.ledger import Mode, mode, within_budget
from ..studies.arms import Arm
from ..studies.building import Builder, derive_seed
from ..studies.controls import Control, Samples
from ..studies.data import Data
from ..studies.running import Running, run_arms
from ..studies.scoring import Scorer
from ..studies.splits import Draws, Rows, Split, Trial, without_unused_rows
from ..sweeps import Workers


@dataclass(frozen=True, eq=False)
class Capacity:
    """`n` is the largest size found at which at least half of the random labellings were fitted.

    `interval` is a 95% credible interval for the size at which half are. Its upper end is infinite
    if the search ended at ``max_n``. All of it is a lower bound on what the model can do, because a
    better optimizer might fit more. `trials` has a row for each fit.
    """

    n: int
    interval: tuple[float, float]
    trials: pd.DataFrame

    def __repr__(self) -> str:
        return f"Capacity(n={self.n}, interval=({self.interval[0]:.1f}, {self.interval[1]:.1f}))"


@dataclass(frozen=True)
class Rademacher:
    """The mean best correlation with random signs, and its standard error."""

    value: float
    standard_error: float


def capacity(
    estimator: Any,
    data: Any,
    *,
    repeats: int = 6,
    max_n: int = 256,
    seed: int = 0,
    executor: Workers = None,
    out: PathLike | None = None,
    max_circuits: int | None = None,
    progress: bool | None = None,
) -> Capacity:
    """Search, by doubling and then halving, for the largest N at which random labels are fitted.

    Args:
        estimator: A scikit-learn estimator, or a function from a seed to a model.
        data: A task, or a pair (X, y).
        repeats: Random labellings at each N.
        max_n: Where the search stops.
        seed, executor, out, max_circuits, progress: As for
            :func:`~pennylane_qgen.randomization_test`.

    Returns:
        A :class:`Capacity`.

    >>> from sklearn.linear_model import LogisticRegression
    >>> X = np.random.default_rng(0).normal(size=(100, 9))
    >>> line = LogisticRegression(C=1e8, max_iter=1000)
    >>> found = qg.generalization.capacity(line, (X, np.arange(100) % 2), executor="serial")
    >>> found.interval[0] < 2 * 10 < found.interval[1]  # Cover's count for 10 weights.
    True
    """
    builder, source = Builder.of_classifier(estimator, "capacity"), _distinct_rows(data)
    trials: list[dict[str, float]] = []
    check_count("repeats", repeats)
    max_n = min(check_count("max_n", max_n), len(source.fixed) if source.fixed else max_n)
    running = Running(executor, out, progress, max_circuits)

    def is_fitted(n: int) -> bool:
        seeds = [derive_seed(seed, repeat, n) for repeat in range(repeats)]
        errors = _fit_noise(
            builder, source, n, [(each, each) for each in seeds], source.classes, running
        )
        if mode() is Mode.REHEARSING:
            return n < max_n  # The answers that make the search longest.
        trials.extend({"n_train": n, "repeat": k, "train_error": e} for k, e in enumerate(errors))
        return bool(np.mean(errors == 0) >= 0.5)

    def search() -> int:
        trials.clear()
        low, high = 0, min(4, max_n)
        while low < max_n and is_fitted(high):
            low, high = high, min(2 * high, max_n)
        while high - low > max(1, low // 12):
            middle = (low + high) // 2
            low, high = (middle, high) if is_fitted(middle) else (low, middle)
        return low

    low = within_budget(search, "this search", max_circuits)
    table = pd.DataFrame(trials).sort_values(["n_train", "repeat"], ignore_index=True)
    lower, upper = _half_point_interval(table)
    return Capacity(low, (min(lower, low), np.inf if low == max_n else max(upper, low)), table)


def rademacher_complexity(
    estimator: Any,
    data: Any,
    n: int,
    *,
    draws: int = 20,
    seed: int = 0,
    executor: Workers = None,
    out: PathLike | None = None,
    max_circuits: int | None = None,
    progress: bool | None = None,
) -> Rademacher:
    """The empirical Rademacher complexity, E_σ sup_f (1/N) Σ σᵢ f(xᵢ), on one sample of `n` inputs.

    The signs are given to the estimator as two of the task's classes, and its fit stands in for the
    supremum, so this is a lower estimate. At 1 the estimator fits any signs.

    Args:
        estimator: A scikit-learn estimator, or a function from a seed to a model.
        data: A task, or a pair (X, y).
        n: The number of inputs, N.
        draws: How many sets of signs are fitted.
        seed, executor, out, max_circuits, progress: As for
            :func:`~pennylane_qgen.randomization_test`.

    Returns:
        A :class:`Rademacher`.

    >>> from sklearn.tree import DecisionTreeClassifier
    >>> task = qg.datasets.ClusterPhases(3)
    >>> qg.generalization.rademacher_complexity(DecisionTreeClassifier(), task, 10, executor=1)
    Rademacher(value=1.0, standard_error=0.0)
    """
    builder = Builder.of_classifier(estimator, "rademacher_complexity")
    source = _distinct_rows(data)
    seeds = [(seed, derive_seed(seed, draw)) for draw in range(check_count("draws", draws, 2))]
    running = Running(executor, out, progress, max_circuits)
    errors = _fit_noise(builder, source, check_count("n", n), seeds, source.classes[:2], running)
    return Rademacher(float(1 - 2 * errors.mean()), float(2 * errors.std(ddof=1) / np.sqrt(draws)))


@dataclass(frozen=True)
class _UniformLabels(Control):
    """Independent labels, as both measures are defined with, where the test would permute them."""

    name: ClassVar[str] = "uniform_labels"
    classes: tuple = ()

    def samples(self, split: Split, seed: int) -> Samples:
        train, _ = split.samples()
        labels = np.random.default_rng(seed).choice(self.classes, len(train))
        return replace(train, labels=labels), None


def _distinct_rows(data: Any) -> Data:
    """No model can give identical rows different labels, so only one of each is used."""
    source = Data.of(data)
    if (rows := source.fixed) is None:
        return source
    return replace(source, fixed=rows.take(np.unique(rows.copies, return_index=True)[1]))


def _fit_noise(
    builder: Builder,
    data: Data,
    n: int,
    seeds: Sequence[tuple[int, int]],
    classes: np.ndarray,
    running: Running,
) -> np.ndarray:
    """The training error of a fit for each pair of seeds: one for the inputs, one for the rest."""
    input_seeds, source = [each for each, _ in seeds], data.fixed
    splits: list[Split]
    if source is None:
        splits = [Draws(data.task, data.target, n, each) for each in input_seeds]
    elif n > len(source):
        raise ValueError(
            f"asked for {n} samples, but the data has only {len(source)} distinct rows."
        )
    else:
        rows = [np.random.default_rng(each).permutation(len(source))[:n] for each in input_seeds]
        splits = [*without_unused_rows([Rows(source, each) for each in rows])]
    trials = [Trial(split, seeds[k][1], k) for k, split in enumerate(splits)]
    control = _UniformLabels(1.0, tuple(classes))
    arm = Arm("the model", builder, data, Scorer.of(data.target), trials, control)
    (results,) = run_arms([arm], running)
    if mode() is not Mode.REHEARSING:
        results.require(everything=True)
    return np.array([outcome.train.error for _, outcome in results.done])


def _half_point_interval(trials: pd.DataFrame) -> tuple[float, float]:
    """From a logistic model of success against log N, with flat priors on a grid."""
    sizes, signs = np.log(trials["n_train"].to_numpy()), np.where(trials["train_error"] == 0, 1, -1)
    centres = np.linspace(sizes.min() - 1, sizes.max() + 1, 400)
    widths = np.geomspace(0.02, 0.5, 20)[:, None, None]
    fits = scipy.special.log_expit(signs * (centres[:, None] - sizes) / widths).sum(-1)
    cumulative = scipy.special.softmax(fits).sum(0).cumsum()
    low, high = np.exp(np.interp([0.025, 0.975], cumulative, centres))
    return float(low), float(high)
