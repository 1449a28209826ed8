"""How much noise an estimator can fit."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.special

from .._checks import check_count
from .._files import PathLike
from .._fingerprint import fingerprint
from ..datasets.task import ArrayTask, Task, as_task, classes_of
from ..sweeps.jobs import Job, Workers, run_jobs, successes
from .fits import derive_seed, error_rate, fitted_copy, fresh_copy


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
    progress: bool | None = None,
) -> Capacity:
    """Search, by doubling and then halving, for the largest N at which random labels are fitted.

    The arguments that are not about the search are those of :func:`randomization_test`.

    >>> from sklearn.linear_model import LogisticRegression
    >>> X = np.random.default_rng(0).normal(size=(100, 9))
    >>> line = LogisticRegression(C=1e8, max_iter=1000)
    >>> found = qg.generalization.capacity(line, (X, np.arange(100) % 2), executor="serial")
    >>> found.interval[0] < 2 * 10 < found.interval[1]  # Cover's count for 10 weights.
    True
    """
    task, estimator = as_task(data), fresh_copy(estimator)
    classes = classes_of(task)
    trials: list[dict[str, float]] = []
    check_count("repeats", repeats)
    max_n = min(check_count("max_n", max_n), len(task) if isinstance(task, ArrayTask) else max_n)

    def is_fitted(n: int) -> bool:
        seeds = [derive_seed(seed, repeat, n) for repeat in range(repeats)]
        inputs = [_inputs(task, n, each) for each in seeds]
        errors = _fit_noise(estimator, inputs, classes, seeds, executor, out, progress)
        trials.extend({"n_train": n, "repeat": k, "train_error": e} for k, e in enumerate(errors))
        return bool(np.mean(errors == 0) >= 0.5)

    low, high = 0, min(4, max_n)
    while low < max_n and is_fitted(high):
        low, high = high, min(2 * high, max_n)
    while high - low > max(1, low // 12):
        middle = (low + high) // 2
        low, high = (middle, high) if is_fitted(middle) else (low, middle)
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
    progress: bool | None = None,
) -> Rademacher:
    """The empirical Rademacher complexity, E_σ sup_f (1/N) Σ σᵢ f(xᵢ), on one sample of `n` inputs.

    The signs are given to the estimator as two of the task's classes, and its fit stands in for the
    supremum, so this is a lower estimate. At 1 the estimator fits any signs.

    >>> from sklearn.tree import DecisionTreeClassifier
    >>> task = qg.datasets.ClusterPhases(3)
    >>> qg.generalization.rademacher_complexity(DecisionTreeClassifier(), task, 10, executor=1)
    Rademacher(value=1.0, standard_error=0.0)
    """
    task = as_task(data)
    seeds = [derive_seed(seed, draw) for draw in range(check_count("draws", draws, 2))]
    inputs, signs = [_inputs(task, n, seed)] * draws, classes_of(task)[:2]
    errors = _fit_noise(fresh_copy(estimator), inputs, signs, seeds, executor, out, progress)
    return Rademacher(float(1 - 2 * errors.mean()), float(2 * errors.std(ddof=1) / np.sqrt(draws)))


def _inputs(task: Task, n: int, seed: int) -> Any:
    return task.sample(check_count("n", n), seed=seed)[0]


def _fit_noise(
    estimator: Any, inputs: list[Any], classes: np.ndarray, seeds: list[int], *running: Any
) -> np.ndarray:
    if len(classes) < 2:
        raise ValueError(
            f"random labels need at least two classes, but the data has only {classes}."
        )
    jobs = []
    for each, seed in zip(inputs, seeds, strict=True):
        labels = np.random.default_rng([seed, 1]).choice(classes, len(each))
        key = fingerprint((estimator, each, labels))
        jobs.append(Job(partial(_train_error, estimator, each, labels, seed), key, {"seed": seed}))
    return np.array([result["train_error"] for result in successes(run_jobs(jobs, *running))])


def _train_error(estimator: Any, inputs: Any, labels: np.ndarray, seed: int) -> dict[str, float]:
    fitted = fitted_copy(estimator, seed, inputs, labels)
    return {"train_error": error_rate(fitted, inputs, labels)}


def _half_point_interval(trials: pd.DataFrame) -> tuple[float, float]:
    """From a logistic model of success against log N, with flat priors on a grid."""
    sizes, signs = np.log(trials["n_train"].to_numpy()), np.where(trials["train_error"] == 0, 1, -1)
    centres = np.linspace(sizes.min() - 1, sizes.max() + 1, 400)
    widths = np.geomspace(0.02, 0.5, 20)[:, None, None]
    fits = scipy.special.log_expit(signs * (centres[:, None] - sizes) / widths).sum(-1)
    cumulative = scipy.special.softmax(fits).sum(0).cumsum()
    low, high = np.exp(np.interp([0.025, 0.975], cumulative, centres))
    return float(low), float(high)
