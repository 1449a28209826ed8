"""The randomization test of Gil-Fuster et al., section II.3."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from .._checks import check_count
from .._files import PathLike
from ..studies.arms import Arm
from ..studies.building import Builder, derive_seed
from ..studies.controls import choose_controls
from ..studies.data import Data
from ..studies.dependence.care import Care
from ..studies.fits import Outcome, check_model_takes
from ..studies.inputs import kind_of
from ..studies.planning import for_random_splits
from ..studies.replays import Trained
from ..studies.results import Results
from ..studies.running import Running, run_arms, warn_of_failures
from ..studies.scoring import Scorer, Scoring
from ..studies.splits import Draws, Split, Trial, holdouts, without_unused_rows
from ..studies.uncertainty import effective_size
from ..studies.verdicts import (
    CURVE_COLUMNS,
    Finding,
    doubted,
    judge_learning,
    judge_memorizing,
    memorizing_curve,
)
from ..sweeps import Workers, describe, package_versions
from .bounds import known_gate_counts
from .measures import all_measures
from .report import Report

_TRAIN, _TEST, _FIT, _SPLIT = range(4)
_LABELS = ("condition", "ratio", "n_train", "repeat")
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
    independent: bool = False,
    scoring: Scoring = None,
    max_circuits: int | None = None,
    accelerate: bool = True,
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
        independent: As for :func:`~pennylane_qgen.audit`. Drift along the rows, or a task that
            repeats its samples, stops a "yes" for learning.
        scoring: A scikit-learn scorer or its name, by which to judge learning. The default is
            balanced accuracy.
        max_circuits: The most circuits that all the fits together may send to a paid device.
        accelerate: False runs exact circuits for ``default.qubit`` and ``lightning.qubit`` there,
            and not on our faster kernels, which give the same results.
        progress: Whether to show a bar. By default it shows in a terminal or a notebook.

    Returns:
        A :class:`~pennylane_qgen.generalization.Report`, with a row for each fit and a verdict.

    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> task = qg.datasets.ClusterPhases(4)
    >>> report = qg.randomization_test(KNeighborsClassifier(1), task, [5, 20], executor="serial")
    >>> report.largest_fitted_n, report.findings["learns"].answer
    (20, 'yes')
    """
    builder, source = Builder.of_classifier(estimator, "randomization_test"), Data.of(data, groups)
    sizes = sorted({check_count("n_train", n) for n in np.atleast_1d(n_train).tolist()})
    if not sizes:
        raise ValueError("n_train is empty. Pass at least one size.")
    seed, scorer = check_count("seed", seed, 0), Scorer.of(source.target, scoring)
    care = Care(source)
    if not independent:
        care = for_random_splits(source, kind_of(source, builder), seed, sizes[-1])
    source = care.data
    n_test = _test_size(source, check_count("n_test", n_test), sizes[-1])
    check_model_takes(builder, source)
    example = builder.example()
    if measures and not hasattr(example, "check_data"):
        raise TypeError(f"measures need a qg.Classifier, but got {type(example).__name__}.")
    controls = choose_controls(source, builder, conditions, ratios)
    splits = _splits(source, sizes, n_test, check_count("repeats", repeats), seed)

    # Conditions share their seeds, so they differ only in what is randomized.
    trials = [Trial(split, derive_seed(seed, k, _FIT, n), k) for (k, n), split in splits.items()]
    own = Arm("the model", builder, source, scorer, trials)
    models = [replace(own, records={"measures": _measures}) if measures else own]
    # Each baseline gets a verdict of its own, as the model does.
    models += [replace(own, name=k, model=Builder.of(m)) for k, m in (baselines or {}).items()]
    arms = [replace(arm, control=control) for arm in models for control in controls]
    results = iter(run_arms(arms, Running(executor, out, progress, max_circuits, accelerate)))
    own_results, *others = [[next(results) for _ in controls] for _ in models]
    if not any(each.done for each in own_results):
        own_results[0].require()

    settings = {"model": estimator, "data": data, "groups": groups, "scoring": scoring}
    settings |= {"n_train": sizes, "n_test": n_test, "repeats": repeats, "seed": seed}
    details = {"seed": seed, "n_test": n_test, "versions": package_versions()}
    details |= {"is_fixed_data": source.fixed is not None}
    details["accelerated"] = any(any(each.noted("accelerated")) for each in own_results)
    report = _report(own_results, details, care)
    reports = {
        each[0].name: _report(each, details, care) for each in others if any(r.done for r in each)
    }
    failures = [_failures(each).assign(baseline=each[0].name) for each in others]
    failed = pd.concat([report.failures, *failures], ignore_index=True)
    warn_of_failures(failed, len(arms) * len(trials), "report.failures")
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
                data.task,
                data.target,
                n,
                derive_seed(seed, k, _TRAIN, n),
                n_test,
                derive_seed(seed, k, _TEST),
            )
            for k, n in grid
        }
    seeds = [derive_seed(seed, repeat, _SPLIT) for repeat in range(repeats)]
    splits = [split for each in seeds for split in holdouts(data.fixed, sizes[::-1], n_test, each)]
    return dict(zip(grid, without_unused_rows(splits), strict=True))


def _measures(trained: Trained) -> dict[str, float]:
    return all_measures(
        trained.model, trained.train.inputs, trained.train.labels, seed=trained.seed
    )


def _report(conditions: Sequence[Results], details: dict[str, Any], care: Care) -> Report:
    rows = [_row(each.arm, *pair) for each in conditions for pair in sorted(each.done, key=_order)]
    findings = {"learns": Finding("not tested", "Real labels were not tried.")}
    findings["memorizes"] = _NO_RANDOM_LABELS
    if (real := conditions[0]).arm.control.name == "real" and real.done:
        size = max(trial.split.n_train for trial, _ in real.done)
        learns = care.doubts.on_learning(judge_learning(real.by_size()[size], size))
        learns = care.doubts.applied_to(learns, [real])
        learns = doubted(learns, [], real.doubts_about_fits())
        findings["learns"] = replace(learns, sentence=" ".join([learns.sentence, *care.notes]))
    curve = pd.DataFrame(columns=CURVE_COLUMNS)
    # Corrupting every label repeats the fits on random labels, which must not count twice.
    if noise := next((each for each in conditions if each.arm.control.ratio == 1), None):
        curve = memorizing_curve(noise)
        size = max(noise.by_size() or [trial.split.n_train for trial in noise.arm.trials])
        findings["memorizes"] = judge_memorizing(noise, curve, size)
    table, n_classes = pd.DataFrame(rows), len(real.arm.data.classes)
    failures = _failures(conditions)
    return Report(table, n_classes, failures, details, findings=findings, memorizing=curve)


def _order(pair: tuple[Trial, Any]) -> tuple[int, int]:
    return pair[0].split.n_train, pair[0].number


def _label(arm: Arm, trial: Trial) -> dict[str, Any]:
    values = arm.control.name, arm.control.ratio, trial.split.n_train, trial.number
    return dict(zip(_LABELS, values, strict=True))


def _row(arm: Arm, trial: Trial, outcome: Outcome) -> dict[str, Any]:
    train, test = outcome.train, outcome.tested
    return {
        **_label(arm, trial),
        "train_error": train.error,
        "test_error": test.error,
        "gap": abs(test.error - train.error),
        "majority_error": 1 - np.bincount(test.labels).max() / len(test.labels),
        "test_score": test.score,
        "test_size": effective_size(test.groups),
        "seed": trial.seed,
        "attempts": outcome.notes["attempts"],
        **outcome.records.get("measures", {}),
    }


def _failures(conditions: Sequence[Results]) -> pd.DataFrame:
    rows = [
        {**_label(each.arm, trial), "error": failure.message, "traceback": failure.traceback}
        for each in conditions
        for trial, failure in sorted(each.failed, key=_order)
    ]
    return pd.DataFrame(rows, columns=[*_LABELS, "error", "traceback"])
