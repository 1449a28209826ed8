"""The randomization test of Gil-Fuster et al., section II.3."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from .._checks import check_count
from .._files import PathLike
from ..studies.building import Builder, derive_seed
from ..studies.controls import CONDITIONS, choose_controls
from ..studies.fits import Fit, Outcome, check_model_takes
from ..studies.running import Result, list_failures, outcomes, run_fits, warn_of_failures
from ..studies.samples import Data
from ..studies.scoring import Scoring, check_scoring
from ..studies.splits import Draws, Split, holdouts, without_unused_rows
from ..studies.statistics import effective_size, luck_p_value
from ..studies.verdicts import Finding, judge_learning, judge_memorizing, memorizing_curve
from ..sweeps import Workers, describe, package_versions
from .bounds import known_gate_counts
from .report import Report

_TRAIN, _TEST, _FIT, _SPLIT = range(4)
_NO_RANDOM_LABELS = Finding(
    "not tested", "Random labels were not tried, so this says nothing about memorizing."
)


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
    groups: Any = None,
    scoring: Scoring = None,
    max_circuits: int | None = None,
    progress: bool | None = None,
) -> Report:
    """Train on real data and on noise, and compare the generalization gaps.

    Each fit trains a model that is built anew, and tests it on the distribution that it was
    trained on. The gap is the distance between the test and training errors.

    Args:
        estimator: A scikit-learn estimator, or a function from a seed to a new object with
            ``fit(X, y)`` and ``predict(X)``.
        data: A task, or a pair (X, y). A pair is split anew for each repeat, keeping its class
            shares, and its test set shrinks if there are fewer than `n_test` rows to spare. The
            model gets rows of X in the type that they came in.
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
        groups: For each row of a pair, its patient, run or other group. A group is never divided
            between training and testing. Identical rows are kept together in any case.
        scoring: A scikit-learn scorer or its name, by which to judge learning. The default is
            balanced accuracy.
        max_circuits: The most circuits that all the fits together may send to a paid device.
        progress: Whether to show a bar. By default it shows in a terminal or a notebook.

    Returns:
        A :class:`~pennylane_qgen.generalization.Report`, with a row for each fit and a verdict.

    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> task = qg.datasets.ClusterPhases(4)
    >>> report = qg.randomization_test(KNeighborsClassifier(1), task, [5, 20], executor="serial")
    >>> report.largest_fitted_n, report.findings["learns"].answer
    (20, 'yes')
    """
    builder, source = Builder.of(estimator), Data.of(data, groups)
    sizes = sorted({check_count("n_train", n) for n in np.atleast_1d(n_train).tolist()})
    if not sizes:
        raise ValueError("n_train is empty. Pass at least one size.")
    seed, scoring = check_count("seed", seed, 0), check_scoring(scoring)
    n_test = _test_size(source, check_count("n_test", n_test), sizes[-1])
    check_model_takes(builder, source)
    example = builder.example()
    if measures and not hasattr(example, "check_data"):
        raise TypeError(f"measures need a qg.Classifier, but got {type(example).__name__}.")
    controls = choose_controls(source, builder, conditions, ratios)
    splits = _splits(source, sizes, n_test, check_count("repeats", repeats), seed)

    def plan(builder: Builder, measures: bool) -> list[Fit]:
        key = builder.model, source.task, groups, n_test, seed, scoring, measures
        fits = []
        for ((repeat, size), split), control in product(splits.items(), controls):
            label = {"condition": control.name, "ratio": control.ratio}
            label |= {"n_train": size, "repeat": repeat}
            # Conditions share their seeds, so they differ only in what is randomized.
            own = derive_seed(seed, repeat, _FIT, size)
            fits.append(
                Fit(builder, split, control, source.classes, own, key, label, scoring, measures)
            )
        return fits

    fits = plan(builder, measures)
    others = {name: plan(Builder.of(other), False) for name, other in (baselines or {}).items()}
    every_fit = [fit for each in (fits, *others.values()) for fit in each]
    results = run_fits(every_fit, executor, out, progress, max_circuits)
    own_results, *other_results = (
        results[start : start + len(fits)] for start in range(0, len(results), len(fits))
    )
    if not any(isinstance(result, Outcome) for result in own_results):
        outcomes(own_results)

    settings = {"model": estimator, "data": data, "groups": groups, "scoring": scoring}
    settings |= {"n_train": sizes, "n_test": n_test, "repeats": repeats, "seed": seed}
    details = {"seed": seed, "n_test": n_test, "versions": package_versions()}
    details |= {"is_fixed_data": source.fixed is not None}
    report, reports = _report(fits, own_results, source, details), {}
    failures = [report.failures]
    for (name, planned), done in zip(others.items(), other_results, strict=True):
        failures.append(list_failures(planned, done).assign(baseline=name))
        if len(failures[-1]) < len(planned):
            reports[name] = _report(planned, done, source, details)
    failed = pd.concat(failures, ignore_index=True)
    warn_of_failures(failed, len(every_fit), "report.failures")
    return replace(
        report,
        failures=failed,
        gate_counts=known_gate_counts(example),
        baselines=reports,
        settings=describe(settings),
    )


def _test_size(data: Data, n_test: int, largest: int) -> int:
    if data.fixed is None:
        return n_test
    if (n_rows := len(data.fixed)) <= largest:
        raise ValueError(f"n_train={largest} leaves none of the {n_rows} samples for testing.")
    return min(n_test, n_rows - largest)


def _splits(
    data: Data, sizes: list[int], n_test: int, repeats: int, seed: int
) -> Mapping[tuple[int, int], Split]:
    """The split for each repeat and size."""
    # The slowest fits go first, so that no worker is left with one at the end.
    grid = list(product(range(repeats), sizes[::-1]))
    if data.fixed is None:
        return {
            (k, n): Draws(
                data.task, n, derive_seed(seed, k, _TRAIN, n), n_test, derive_seed(seed, k, _TEST)
            )
            for k, n in grid
        }
    seeds = [derive_seed(seed, repeat, _SPLIT) for repeat in range(repeats)]
    splits = [split for each in seeds for split in holdouts(data.fixed, sizes[::-1], n_test, each)]
    return dict(zip(grid, without_unused_rows(splits), strict=True))


def _report(fits: list[Fit], results: list[Result], data: Data, details: dict[str, Any]) -> Report:
    def order(pair: tuple[Fit, Result]) -> tuple:
        condition, *rest = pair[0].label.values()
        return CONDITIONS.index(condition), *rest

    pairs = sorted(zip(fits, results, strict=True), key=order)
    done = [(fit, result) for fit, result in pairs if isinstance(result, Outcome)]
    table = pd.DataFrame([_row(fit, outcome) for fit, outcome in done])
    # Corrupting every label repeats a fit on random labels, which must not count twice.
    on_noise = {(f.split.n_train, f.seed): o.train for f, o in done if f.control.ratio == 1}
    noise: dict[int, list] = {}
    for (size, _), predictions in on_noise.items():
        noise.setdefault(size, []).append(predictions)
    curve = memorizing_curve(noise, len(data.classes))
    findings = {"learns": _on_learning(done, data), "memorizes": _NO_RANDOM_LABELS}
    if noise:
        findings["memorizes"] = judge_memorizing(curve, max(noise))
    failures = list_failures(*zip(*pairs, strict=True))
    return Report(table, len(data.classes), failures, details, findings=findings, memorizing=curve)


def _row(fit: Fit, outcome: Outcome) -> dict[str, Any]:
    train, test = outcome.train, outcome.tested
    return {
        **fit.label,
        "train_error": train.error,
        "test_error": test.error,
        "gap": abs(test.error - train.error),
        "majority_error": 1 - np.bincount(test.labels).max() / len(test.labels),
        "test_score": test.score,
        "test_size": effective_size(test.groups),
        "seed": fit.seed,
        **outcome.extras,
    }


def _on_learning(done: list[tuple[Fit, Outcome]], data: Data) -> Finding:
    if not (real := [pair for pair in done if pair[0].control.name == "real"]):
        return Finding("not tested", "Real labels were not tried.")
    last = real[-1][0]
    size = last.split.n_train
    tests = [outcome.tested for fit, outcome in real if fit.split.n_train == size]
    # The repeats on a fixed data set share their rows.
    p_value = luck_p_value(tests, independent=data.fixed is None)
    brought = [phrase for _, outcome in real for phrase in outcome.prior_knowledge]
    return judge_learning(tests, p_value, size, last.scoring, 1, brought)
