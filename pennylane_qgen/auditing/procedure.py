"""`audit`: ask each question for its fits, run them together, and let it judge them."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from .._checks import check_choice
from .._files import PathLike
from ..studies.arms import BASELINE, MODEL, TWIN, Arm
from ..studies.building import Builder
from ..studies.outer_objects import holds_own_code
from ..studies.running import Running, distinct_arms, run_arms, warn_of_failures
from ..studies.scoring import Scorings
from ..studies.shared_state import N_FITS
from ..studies.study import Study
from ..sweeps import Workers, describe
from .questions.beats_baselines import BeatsBaselines
from .questions.learns import Learns
from .questions.memorizes import Memorizes
from .questions.needs_entanglement import NeedsEntanglement
from .questions.question import Question
from .questions.separable import TWIN_NAME, SeparableRivals
from .questions.simulable import Simulable
from .result import Audit


def audit(
    model: Any,
    data: Any,
    *,
    test: Any = None,
    cv: Any = None,
    groups: Any = None,
    independent: bool = False,
    baselines: Mapping[str, Any] | None = None,
    twin: Any = None,
    scoring: Scorings = None,
    n_train: int | None = None,
    repeats: int | None = None,
    questions: Sequence[str | Question] | None = None,
    name: str | None = None,
    target: str | None = None,
    kind: str | None = None,
    seed: int = 0,
    executor: Workers = None,
    out: PathLike | None = None,
    max_circuits: int | None = None,
    accelerate: bool = True,
    progress: bool | None = None,
    record: Mapping[str, Any] | None = None,
) -> Audit:
    """Ask if a model learns, memorizes, beats classical ones, needs entanglement, is simulable.

    Unless `cv` or `repeats` ask for more, it takes at most 30 fits of the model and its twin,
    with the three that look for state that its fits share.

    Args:
        model: A scikit-learn estimator, or a function from a seed to a new object with
            ``fit(X, y)`` and ``predict(X)``.
        data: A task, or a pair (X, y). The model gets rows of X in the type that they came in.
        test: A pair (X, y). Every model is then trained on `data`, and scored on just these rows.
        cv: Your own splits: a scikit-learn splitter such as ``TimeSeriesSplit()``, or a list of
            pairs of training and test rows. The default is five shuffled folds.
        groups: For each row, its patient, run or other group. Our own folds never divide a group,
            or identical rows. `cv` is given the groups. With `test`, list its rows' groups last.
        independent: True if you know that the rows are independent. By default the audit looks for
            near-copies, drift and the like, and keeps them from leaking into a test set.
        baselines: The classical models to compare with, by name. None gives the defaults for this
            kind of data, and ``{}`` gives none.
        twin: Your own version of the model without entanglement. By default it is
            :class:`~pennylane_qgen.auditing.WithoutEntanglement`. False skips its fits, and a model
            with circuits then can't be shown to beat classical models, or to need entanglement.
        scoring: A scikit-learn scorer or its name. The default is balanced accuracy, or R² for
            regression. Of a list or a dict of scorers, the first decides, and all are reported.
        n_train: The training size that the answers are about. The default is all that the splits
            leave for training. For a task it is 20 states, or 100 samples of any other kind.
        repeats: How many seeds each split is fitted with. The default is 1, or 5 on a single split.
        questions: The keys of the findings that you want, and any
            :class:`~pennylane_qgen.auditing.Question` of your own. The default is all of ours.
        name: What the report calls the model.
        target: ``"classification"`` or ``"regression"``. By default, it is regression if the
            model's scikit-learn tags say so.
        kind: Of the inputs, which decides the default baselines: ``"table"``, ``"sequences"``,
            ``"images"`` or ``"states"``. By default, their type and shape decide.
        seed: Decides every split, random label and initial weight.
        executor: Where fits run: any ``concurrent.futures`` executor, a number of local processes,
            or ``"serial"``. The default is one process a core.
        out: A folder. Each finished fit is stored there, so that a rerun does only what is
            missing, and the report is saved there at the end.
        max_circuits: The most circuits that all the fits together may send to a paid device.
        accelerate: False runs exact circuits for ``default.qubit`` and ``lightning.qubit`` there,
            and not on our faster kernels, which give the same results.
        progress: False for silence. By default the number of fits is printed, and a bar shows in a
            terminal or a notebook.
        record: Anything else to list among the report's settings, such as the data's source.

    Returns:
        An :class:`~pennylane_qgen.auditing.Audit`, whose ``findings`` hold the answers.

    >>> from sklearn.datasets import load_iris
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> iris = load_iris(return_X_y=True)
    >>> audit = qg.audit(KNeighborsClassifier(1), iris, baselines={}, executor="serial")
    >>> audit.findings["learns"].answer, audit.findings["memorizes"].answer
    ('yes', 'yes')
    """
    twin = None if twin is True else twin
    separable = SeparableRivals(twin if twin is None or twin is False else Builder.of(twin))
    against_rivals = BeatsBaselines(baselines, separable), NeedsEntanglement(separable)
    asked = _choose(questions, [Learns(), Memorizes(), *against_rivals, Simulable()])
    options: dict[str, Any] = {"test": test, "cv": cv, "groups": groups, "scoring": scoring}
    options |= {"n_train": n_train, "repeats": repeats, "seed": seed, "independent": independent}
    study = Study.of(model, data, name=name, target=target, kind=kind, **options)

    plans = [question.arms(study) for question in asked]
    arms = [study.arm(), *(arm for plan in plans for arm in plan.values())]
    if progress is not False:
        print(_announcement(arms), file=sys.stderr)
    results = run_arms(arms, Running(executor, out, progress, max_circuits, accelerate))
    results[0].require()
    done = dict(zip(arms, results, strict=True))
    sections = [
        (question, question.judge(study, {key: done[arm] for key, arm in plan.items()}))
        for question, plan in zip(asked, plans, strict=True)
    ]

    settings = {**(record or {}), "model": model, "data": data, **options}
    settings |= {"baselines": baselines, "twin": twin, "n_train": study.design.n_train}
    settings |= {"questions": [question.key for question in asked], "target": study.target.name}
    result = Audit.of(study, sections, list(dict.fromkeys(results)), describe(settings))
    warn_of_failures(result.failures, len(result.fits) + len(result.failures), "audit.failures")
    if out is not None:
        result.save(out)
    return result


def _announcement(arms: Sequence[Arm]) -> str:
    counts = Counter(arm.role for arm in distinct_arms(arms) for _ in arm.trials)
    n_twins = max((len(arm.trials) for arm in arms if TWIN_NAME in arm.replays), default=0)
    more = f" If the model runs circuits, its twin takes {n_twins} more." if n_twins else ""
    if holds_own_code(arms[0].model.model):
        more += f" {N_FITS} others check that its fits share nothing."
    nouns = {MODEL: "the model", TWIN: "its twin", BASELINE: "baselines"}
    parts = [f"{count} of {nouns.get(role, f'the {role}')}" for role, count in counts.items()]
    return f"The audit takes {counts.total()} fits: {', '.join(parts)}.{more}"


def _choose(wanted: Sequence[str | Question] | None, ours: Sequence[Question]) -> list[Question]:
    if wanted is None:
        return list(ours)
    known = {question.key: question for question in ours}
    chosen: dict[str, Question] = {}
    for each in [wanted] if isinstance(wanted, str | Question) else wanted:
        if isinstance(each, str):
            check_choice("a question", each, known)
        elif isinstance(each, type) or not isinstance(each, Question):
            raise TypeError(
                "a question must be one of our keys, or an object with key, title, arms and judge, "
                f"but got {each!r}."
            )
        question = known[each] if isinstance(each, str) else each
        if chosen.setdefault(question.key, question) is not question:
            raise ValueError(f"two of the questions have the key {question.key!r}.")
    if not chosen:
        raise ValueError(f"questions is empty. Pass some of {', '.join(map(repr, known))}.")
    return list(chosen.values())
