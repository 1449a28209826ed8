"""`audit`: plan the fits, run them, and judge them."""

import sys
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._checks import check_count
from .._files import PathLike
from ..datasets.task import ArrayTask, as_task
from ..studies.baselines import default_baselines
from ..studies.building import Builder
from ..studies.fits import Fit, check_model_takes
from ..studies.running import list_failures, outcomes, run_fits, warn_of_failures
from ..studies.samples import Data
from ..studies.scoring import Scoring, check_scoring, score_name
from ..studies.verdicts import chance_score
from ..sweeps import Workers, describe, package_versions
from .comparisons import comparison_table, judge_baselines, judge_entanglement
from .data_notes import class_names, describe_data, kind_of, notes_on
from .evidence import Evidence
from .methods import methods_paragraph
from .plan import BASELINE, MODEL, TWIN, check_size, make_plan
from .result import Audit
from .twin import WithoutEntanglement
from .under_noise import UnderNoise

_TWIN_NAME = "twin without entanglement"
_NO_BASELINES = {
    "kernel": "a precomputed kernel hides the features from classical models. Audit a model that "
    "computes its own kernel, such as SVC(kernel=function), on the features.",
    "other": "this kind of input has no default baselines. Pass yours as baselines={name: model}.",
}


def audit(
    model: Any,
    data: Any,
    *,
    groups: Any = None,
    baselines: Mapping[str, Any] | None = None,
    twin: Any = None,
    scoring: Scoring = None,
    n_train: int | None = None,
    seed: int = 0,
    executor: Workers = None,
    out: PathLike | None = None,
    max_circuits: int | None = None,
    progress: bool | None = None,
    record: Mapping[str, Any] | None = None,
) -> Audit:
    """Ask whether a model learns, memorizes, beats classical models and needs entanglement.

    It takes at most 30 fits of the model and its twin, and chooses their sizes from the data.

    Args:
        model: A scikit-learn estimator, or a function from a seed to a new object with
            ``fit(X, y)`` and ``predict(X)``.
        data: A task, or a pair (X, y). The model gets rows of X in the type that they came in.
        groups: For each row, its patient, run or other group. A group is never divided between
            training and testing. Identical rows are kept together in any case.
        baselines: The classical models to compare with, by name. None gives the defaults for this
            kind of data, and ``{}`` gives none.
        twin: Your own version of the model without entanglement, or False for none. By default it
            is :class:`~pennylane_qgen.auditing.WithoutEntanglement`.
        scoring: A scikit-learn scorer or its name. The default is balanced accuracy.
        n_train: The training size that the answers are about. The default is four fifths of a
            pair's rows. For a task it is 20 states, or 100 samples of any other kind.
        seed: Decides every split, random label and initial weight.
        executor: Where fits run: any ``concurrent.futures`` executor, a number of local processes,
            or ``"serial"``. The default is one process a core.
        out: A folder. Each finished fit is stored there, so that a rerun does only what is
            missing, and the report is saved there at the end.
        max_circuits: The most circuits that all the fits together may send to a paid device.
        progress: False for silence. By default the number of fits is printed, and a bar shows in a
            terminal or a notebook.
        record: Anything else to list among the report's settings, such as the data's source.

    Returns:
        An :class:`~pennylane_qgen.auditing.Audit`, whose ``findings`` hold the four answers.

    >>> from sklearn.datasets import load_iris
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> iris = load_iris(return_X_y=True)
    >>> audit = qg.audit(KNeighborsClassifier(1), iris, baselines={}, executor="serial")
    >>> audit.findings["learns"].answer, audit.findings["memorizes"].answer
    ('yes', 'yes')
    """
    seed, scoring = check_count("seed", seed, 0), check_scoring(scoring)
    twin = None if twin is True else twin
    n_train = None if n_train is None else check_count("n_train", n_train, 2)
    if isinstance(task := as_task(data), ArrayTask):
        check_size(len(task), len(task.classes))
    builder, source = Builder.of(model), Data.of(task, groups)
    check_model_takes(builder, source)
    kind = kind_of(source, builder)
    others = default_baselines(kind, scoring) if baselines is None else _checked(baselines)

    builders = {(MODEL, _name_of(builder.example())): builder}
    if twin is None:
        built = Builder(partial(WithoutEntanglement, model), builder.takes_kernel)
        builders[TWIN, _TWIN_NAME] = built
    elif twin is not False:
        builders[TWIN, _TWIN_NAME] = Builder.of(twin)
    builders |= {(BASELINE, str(name)): Builder.of(other) for name, other in others.items()}
    plan = make_plan(source, n_train, seed, are_states=kind == "states")
    fits = plan.fits(builders, scoring)
    if progress is not False:
        print(_announcement(fits), file=sys.stderr)
    results = run_fits(fits, executor, out, progress, max_circuits)
    evidence = Evidence(plan, fits, results, scoring)
    if len(evidence.tests()) < 2:
        outcomes(results[: len(plan.tests)])

    settings = {"model": model, "data": data, "groups": groups, "baselines": baselines}
    settings |= {"twin": twin, "scoring": scoring, "n_train": plan.n_train, "seed": seed}
    result = _conclude(evidence, list(builders), kind, {**(record or {}), **settings})
    warn_of_failures(result.failures, len(fits), "audit.failures")
    if out is not None:
        result.save(out)
    return result


def _conclude(
    evidence: Evidence, models: list[tuple[str, str]], kind: str, settings: dict[str, Any]
) -> Audit:
    plan, scoring, data = evidence.plan, evidence.scoring, evidence.plan.data
    uses_defaults = settings["baselines"] is None
    why_none = _NO_BASELINES.get(kind, "") if uses_defaults else "no baselines were given."
    baselines = [name for role, name in models if role == BASELINE]
    findings = {
        "learns": evidence.learns(),
        "memorizes": evidence.memorizes(),
        "beats_baselines": judge_baselines(evidence, baselines, why_none),
        "needs_entanglement": judge_entanglement(evidence, dict(models).get(TWIN)),
    }
    twin = "built" if settings["twin"] is None else "given"
    if findings["needs_entanglement"].answer == "not tested":
        twin, models = "", [pair for pair in models if pair[0] != TWIN]
    comparisons = comparison_table(evidence, models)
    compared = comparisons["name"][comparisons["role"] == BASELINE].tolist()
    confusion = evidence.confusion(names := class_names(data))
    counts = confusion.sum(axis=1)
    if data.fixed is not None:
        counts = pd.Series([np.sum(data.fixed.labels == each) for each in data.classes], names)
    model, about = models[0][1], describe_data(data, kind)
    are_tuned = uses_defaults and kind != "states"
    methods = methods_paragraph(plan, model, about, scoring, compared, are_tuned, twin)
    failures = list_failures(evidence.fits, evidence.results)
    return Audit(
        findings=findings,
        model=model,
        data=about,
        n_train=plan.n_train,
        score=score_name(scoring),
        chance=chance_score(list(evidence.tests().values()), scoring),
        learning_curve=evidence.learning_curve(),
        memorizing_curve=evidence.memorizing_curve,
        comparisons=comparisons,
        confusion=confusion,
        class_counts=counts,
        fits=evidence.table(),
        failures=failures,
        notes=notes_on(data, kind, counts),
        methods=methods
        + f" Of the fits, {len(failures)} failed and were left out." * bool(len(failures)),
        settings=describe(settings),
        versions=package_versions(),
    )


def _checked(baselines: Any) -> Mapping[str, Any]:
    if not isinstance(baselines, Mapping):
        raise TypeError(
            f"baselines must be a dict from names to models, but got {type(baselines).__name__}."
        )
    return baselines


def _name_of(model: Any) -> str:
    if isinstance(model, UnderNoise):
        return f"{_name_of(Builder(model.model).example())} with {model.conditions()}"
    if steps := getattr(model, "steps", None):
        return f"a pipeline that ends in {_name_of(steps[-1][1])}"
    return type(model.model if hasattr(model, "check_data") else model).__name__


def _announcement(fits: list[Fit]) -> str:
    counts = pd.Series([fit.label["role"] for fit in fits]).value_counts()
    nouns = {MODEL: "the model", TWIN: "its twin", BASELINE: "baselines"}
    parts = [f"{counts[role]} of {noun}" for role, noun in nouns.items() if role in counts]
    return f"The audit takes {len(fits)} fits: {', '.join(parts)}."
