"""`compare`: many models, on the same splits of one data set or several."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from .._files import PathLike
from ..studies.arms import MODEL, Arm
from ..studies.building import tags_of
from ..studies.fits import check_model_takes
from ..studies.running import Running, run_arms, warn_of_failures
from ..studies.scoring import Scorings
from ..studies.sizes import model_size
from ..studies.study import Study
from ..sweeps import Workers, describe
from .comparison import Comparison
from .questions.beats_baselines import baseline_arms

# The name of a data set that is given alone.
ONLY = "data"


def compare(
    models: Mapping[str, Any],
    data: Any,
    *,
    test: Any = None,
    cv: Any = None,
    groups: Any = None,
    independent: Any = None,
    baselines: Mapping[str, Any] | None = None,
    scoring: Scorings = None,
    n_train: Any = None,
    repeats: int | None = None,
    target: Any = None,
    kind: Any = None,
    seed: int = 0,
    executor: Workers = None,
    out: PathLike | None = None,
    max_circuits: int | None = None,
    accelerate: bool = True,
    progress: bool | None = None,
    record: Mapping[str, Any] | None = None,
) -> Comparison:
    """Score several models and the classical baselines on the same splits, and test each pair.

    Each model is fitted once a split, or `repeats` times. One that holds your own code gets
    three more fits, which check that its fits share nothing.

    Args:
        models: By name, what :func:`~pennylane_qgen.audit` takes as a model. One that must differ
            between data sets is a dict with a model for each.
        data: A task, a pair (X, y), or a dict of those by name.
        test, cv, groups, independent, n_train, target, kind: As for :func:`~pennylane_qgen.audit`.
            With several data sets, each may be a dict with a value for some of them.
        baselines, scoring, repeats, seed, executor, out: As for :func:`~pennylane_qgen.audit`.
        max_circuits, accelerate, progress, record: As for :func:`~pennylane_qgen.audit`.

    Returns:
        A :class:`~pennylane_qgen.auditing.Comparison`.

    >>> from sklearn.datasets import make_circles
    >>> from sklearn.svm import SVC
    >>> models = {"linear": SVC(kernel="linear"), "radial": SVC()}
    >>> circles = make_circles(noise=0.05, random_state=0)
    >>> qg.compare(models, circles, baselines={}, executor="serial").pairs["better"].tolist()
    ['radial']
    """
    sets = _by_name("data", data if isinstance(data, Mapping) else {ONLY: data})
    models = _by_name("models", models)
    varying = {"test": test, "cv": cv, "groups": groups, "n_train": n_train}
    varying |= {"target": target, "kind": kind, "independent": independent}
    studies, arms = {}, {}
    for name, source in sets.items():
        options = {k: _value_for(name, sets, k, value) for k, value in varying.items()}
        chosen = {k: _value_for(name, sets, f"the model {k!r}", each) for k, each in models.items()}
        if missing := [k for k, model in chosen.items() if model is None]:
            raise ValueError(f"the model {missing[0]!r} has no entry for the data set {name!r}.")
        first = next(iter(chosen.values()))
        studies[name] = Study.of(
            first, source, scoring=scoring, repeats=repeats, seed=seed, **options
        )
        arms[name] = _arms(studies[name], chosen, baselines)
        if options["target"] is None:
            _check_one_target([arm for arm in arms[name] if arm.role == MODEL])

    every_arm = [arm for each in arms.values() for arm in each]
    if progress is not False:
        n_fits = sum(len(arm.trials) for arm in every_arm)
        print(f"The comparison takes {n_fits} fits.", file=sys.stderr)
    running = Running(executor, out, progress, max_circuits, accelerate)
    done = dict(zip(every_arm, run_arms(every_arm, running), strict=True))
    if not any(results.done for arm, results in done.items() if arm.role == MODEL):
        done[every_arm[0]].require()

    settings = {**(record or {}), "models": models, "data": data, **varying}
    settings |= {"baselines": baselines, "scoring": scoring, "repeats": repeats, "seed": seed}
    by_set = {name: [done[arm] for arm in each] for name, each in arms.items()}
    result = Comparison.of(studies, by_set, describe(settings))
    n_fits = len(result.fits) + len(result.failures)
    warn_of_failures(result.failures, n_fits, "comparison.failures")
    if out is not None:
        result.save(out)
    return result


def _arms(study: Study, models: Mapping[str, Any], baselines: Any) -> list[Arm]:
    arms = [
        study.rival(k, model, MODEL, records={"size": model_size}) for k, model in models.items()
    ]
    for arm in arms:
        if arm.model.is_regressor and study.target.name != "regression":
            raise ValueError(
                f"{arm.name!r} is a regressor, but {arms[0].name!r} is not. If they all predict "
                "numbers, pass target='regression'."
            )
        check_model_takes(arm.model, study.data)
    others = baseline_arms(study, baselines)
    if taken := [arm.name for arm in others if arm.name in models]:
        raise ValueError(
            f"{taken[0]!r} is the name of a model and of a baseline. Rename the model."
        )
    return arms + others


def _check_one_target(arms: Sequence[Arm]) -> None:
    """Otherwise the first model's tags would decide, and a classifier be scored by R²."""
    for arm in arms:
        if (
            arms[0].model.is_regressor
            and tags_of(arm.model.example()).estimator_type == "classifier"
        ):
            raise ValueError(
                f"{arms[0].name!r} is a regressor, but {arm.name!r} is a classifier. If they all "
                "predict numbers, pass target='regression'."
            )


def _by_name(what: str, named: Any) -> dict[str, Any]:
    if not isinstance(named, Mapping):
        raise TypeError(f"{what} must be a dict by name, but got {type(named).__name__}.")
    if not named:
        raise ValueError(f"{what} is empty. Pass at least one.")
    if len(by_text := {str(name): value for name, value in named.items()}) < len(named):
        raise ValueError(f"two names in {what} are the same as text: {list(named)}.")
    return by_text


def _value_for(name: str, sets: Mapping[str, Any], what: str, value: Any) -> Any:
    """One data set's part of an argument that may be a dict."""
    if not isinstance(value, Mapping):
        if value is not None and len(sets) > 1 and what in ("test", "groups"):
            raise ValueError(f"with several data sets, {what} must be a dict by their names.")
        return value
    values = {str(key): each for key, each in value.items()}
    if unknown := [key for key in values if key not in sets]:
        raise ValueError(f"{what} has an entry {unknown[0]!r}, but the data sets are {list(sets)}.")
    return values.get(name)
