"""The randomization test of Gil-Fuster et al., section II.3."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from .._checks import check_choice, check_count, check_fraction
from .._files import PathLike
from .._fingerprint import fingerprint
from ..datasets.phases import MOST_DENSE_QUBITS
from ..datasets.randomized import CorruptedLabels, RandomStates
from ..datasets.task import ArrayTask, Task, as_task, classes_of
from ..sweeps.jobs import Failure, Job, Workers, package_versions, run_jobs, successes
from .bounds import known_gate_counts
from .fits import derive_seed, error_rate, fitted_copy, fresh_copy, stand_in, subset
from .measures import all_measures
from .report import CONDITIONS, Report

_TRAIN, _TEST, _FIT, _SPLIT = range(4)


def randomization_test(
    estimator: Any,
    data: Any,
    n_train: int | Sequence[int] = (5, 8, 10, 14, 20),
    n_test: int = 1000,
    repeats: int = 5,
    seed: int = 0,
    executor: Workers = None,
    out: PathLike | None = None,
    *,
    conditions: Sequence[str] | None = None,
    ratios: Sequence[float] = (),
    measures: bool = False,
    baselines: Mapping[str, Any] | None = None,
    progress: bool | None = None,
) -> Report:
    """Train on real data and on noise, and compare the generalization gaps.

    Each fit trains a fresh copy of `estimator`, and is tested on the distribution that it was
    trained on. The gap is the distance between the test and training errors.

    Args:
        estimator: Anything with ``fit(X, y)`` and ``predict(X)``.
        data: A task, or a pair (X, y). A pair is split anew for each repeat, and its test set
            shrinks if there are fewer than `n_test` rows to spare.
        n_train: The sizes of the training sets.
        n_test: The size of the test sets.
        repeats: Independent draws of the data, and of the estimator's own seed.
        seed: Decides everything. A fit's result doesn't depend on which other fits are asked for.
        executor: Where fits run: any ``concurrent.futures`` executor, a number of local processes,
            or ``"serial"``. The default is one process a core.
        out: A folder. Each finished fit is stored there, and a rerun does only what is missing.
        conditions: Some of ``"real"``, ``"random_labels"``, ``"random_states"`` and
            ``"corrupted_labels"``. The default is the first three, without random states above 16
            qubits, and with corrupted labels if there are `ratios`.
        ratios: The shares of labels to corrupt.
        measures: Whether to add the columns that :func:`rank_measures` reads.
        baselines: Other estimators, by name, to run on the same data and show beside this one.
        progress: Whether to show a bar. By default it shows in a terminal or a notebook.

    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> task = qg.datasets.ClusterPhases(4)
    >>> report = qg.randomization_test(KNeighborsClassifier(1), task, [5, 20], executor="serial")
    >>> report.largest_fitted_n, report.bound_floor
    (20, 0.75)
    """
    task, estimator = as_task(data), fresh_copy(estimator)
    sizes = sorted({check_count("n_train", n) for n in np.atleast_1d(n_train).tolist()})
    if not sizes:
        raise ValueError("n_train is empty. Pass at least one size.")
    check_count("seed", seed, 0)
    if len(classes := classes_of(task)) < 2:
        raise ValueError(f"the test needs at least two classes, but the data has only {classes}.")
    n_test = _test_size(task, check_count("n_test", n_test), sizes[-1])
    example = stand_in(task, classes)
    if hasattr(estimator, "check_data"):
        estimator.check_data(*example)
    elif measures:
        raise TypeError(f"measures need a qg.Classifier, but got {type(estimator).__name__}.")
    variants = _variants(task, getattr(example[0], "n_qubits", 0), conditions, ratios)

    key = None if out is None else fingerprint((estimator, task, example, n_test, seed, measures))
    split = partial(_split, task, n_test, seed)
    # The slowest fits go first, so that no worker is left with one at the end.
    grid = product(range(check_count("repeats", repeats)), reversed(sizes), variants)
    fits = [_Fit(*variant, size, repeat, seed, n_test, measures) for repeat, size, variant in grid]
    jobs = [Job(_Bound(fit, estimator, split), key, fit.label) for fit in fits]
    table, failures = _tabulate(fits, run_jobs(jobs, executor, out, progress))
    details = {"seed": seed, "n_test": n_test, "versions": package_versions()}
    report = Report(table, len(classes), failures, details, known_gate_counts(estimator))

    settings: dict[str, Any] = {"conditions": conditions, "ratios": ratios, "progress": progress}
    others = {
        name: randomization_test(
            other, task, sizes, n_test, repeats, seed, executor, out, **settings
        )
        for name, other in (baselines or {}).items()
    }
    return replace(report, baselines=others)


@dataclass(frozen=True, slots=True)
class _Fit:
    condition: str
    ratio: float
    n_train: int
    repeat: int
    seed: int
    n_test: int
    measures: bool

    @property
    def label(self) -> dict[str, Any]:
        names = ("condition", "ratio", "n_train", "repeat")
        return {name: getattr(self, name) for name in names}

    def run(self, estimator: Any, train_task: Task, test_task: Task) -> dict[str, Any]:
        # Conditions share their seeds, so they differ only in what is randomized.
        seed = derive_seed(self.seed, self.repeat, _FIT, self.n_train)
        train_seed = derive_seed(self.seed, self.repeat, _TRAIN, self.n_train)
        test_seed = derive_seed(self.seed, self.repeat, _TEST)
        train = self._randomized(train_task, test_task).sample(self.n_train, seed=train_seed)
        fitted = fitted_copy(estimator, seed, *train)
        test = self._randomized(test_task, test_task).sample(self.n_test, seed=test_seed)
        train_error, test_error = error_rate(fitted, *train), error_rate(fitted, *test)
        counts = np.unique(np.asarray(test[1]), return_counts=True)[1]
        return {
            "train_error": train_error,
            "test_error": test_error,
            "gap": abs(test_error - train_error),
            "majority_error": 1 - counts.max() / self.n_test,
            "attempts": getattr(fitted, "n_attempts_", 1),
            "seed": seed,
            **(all_measures(fitted, *train, seed=seed) if self.measures else {}),
        }

    def _randomized(self, task: Task, reference: Task) -> Task:
        if self.condition == "random_states":
            return RandomStates(task, reference=reference)
        return task if self.condition == "real" else CorruptedLabels(task, self.ratio)


@dataclass(frozen=True, slots=True)
class _Bound:
    """A fit and its inputs. Only the rows that it needs are picked out, as it is sent off."""

    fit: _Fit
    estimator: Any
    split: Callable[[int, int], tuple[Task, Task]]

    def __call__(self) -> dict[str, Any]:
        return self.fit.run(self.estimator, *self.split(self.fit.repeat, self.fit.n_train))

    def __reduce__(self) -> tuple[Any, ...]:
        tasks = self.split(self.fit.repeat, self.fit.n_train)
        return partial, (self.fit.run, self.estimator, *tasks)


def _split(task: Task, n_test: int, seed: int, repeat: int, n_train: int) -> tuple[Task, Task]:
    if not isinstance(task, ArrayTask):
        return task, task
    rows = np.random.default_rng(derive_seed(seed, repeat, _SPLIT)).permutation(len(task))
    return subset(task, rows[n_test : n_test + n_train]), subset(task, rows[:n_test])


def _test_size(task: Task, n_test: int, largest: int) -> int:
    if isinstance(base := getattr(task, "source", task), ArrayTask) and base is not task:
        raise ValueError(
            "data wraps a fixed data set, whose training and test samples would overlap. Pass the "
            "pair (X, y) itself, or a sample of the wrapper."
        )
    if not isinstance(task, ArrayTask):
        return n_test
    if len(task) <= largest:
        raise ValueError(f"n_train={largest} leaves none of the {len(task)} samples for testing.")
    return min(n_test, len(task) - largest)


def _variants(
    task: Task, n_qubits: int, conditions: Sequence[str] | None, ratios: Sequence[float]
) -> list[tuple[str, float]]:
    shares = sorted({check_fraction("ratio", ratio) for ratio in ratios})
    if conditions is None:
        conditions = ["real", "random_labels", *["random_states"] * (n_qubits <= MOST_DENSE_QUBITS)]
        conditions += ["corrupted_labels"] * bool(shares)
    conditions = [conditions] if isinstance(conditions, str) else conditions
    if not conditions:
        raise ValueError("conditions is empty. Pass at least one.")
    for condition in conditions:
        check_choice("a condition", condition, CONDITIONS)
    if ("corrupted_labels" in conditions) != bool(shares):
        raise ValueError(
            "the condition 'corrupted_labels' and ratios=[...] must be given together."
        )
    if "random_states" in conditions:
        RandomStates(task)
    by_condition = {"random_labels": [1.0], "corrupted_labels": shares}
    return [(c, r) for c in CONDITIONS if c in conditions for r in by_condition.get(c, [0.0])]


def _tabulate(fits: list[_Fit], results: list[Any]) -> tuple[pd.DataFrame, pd.DataFrame]:
    def order(pair: tuple[_Fit, Any]) -> tuple:
        fit = pair[0]
        return CONDITIONS.index(fit.condition), fit.ratio, fit.n_train, fit.repeat

    rows, failed = [], []
    for fit, result in sorted(zip(fits, results, strict=True), key=order):
        if isinstance(result, Failure):
            failed.append({**fit.label, "error": result.message, "traceback": result.traceback})
        else:
            rows.append({**fit.label, **result})
    if not rows:
        successes(results)
    if failed:
        warnings.warn(
            f"{len(failed)} of {len(fits)} fits failed, and are listed in report.failures. "
            f"The first: {failed[0]['error']}",
            stacklevel=3,
        )
    return pd.DataFrame(rows), pd.DataFrame(failed, columns=[*fits[0].label, "error", "traceback"])
