"""Scoring a fitted model, by the target's own score or by a user's scorers."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import sklearn.metrics
from sklearn.dummy import DummyRegressor
from sklearn.metrics import get_scorer
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.utils import Tags, TargetTags

from .._checks import to_numpy
from ..datasets.rows import take_rows
from .predictions import Predictions
from .samples import Sample
from .targets import Classification, Regression, Target

# The name of one of scikit-learn's scorers, a function (estimator, X, y), or None.
Scoring = str | Callable[..., float] | None
# One score, or several of which the first decides.
Scorings = Scoring | Sequence[Scoring] | Mapping[str, Scoring]

# A call of a scorer takes about a millisecond, however few the rows.
N_SCORER_SHUFFLES = 199
N_JACKKNIFE_PARTS = 40

_OWN_SCORES = {"classification": "balanced_accuracy", "regression": "r2"}
_METHODS = ("predict", "predict_proba", "decision_function")


@dataclass(frozen=True, eq=False)
class Scorer:
    """How the fits of a study are scored.

    Attributes:
        deciding: The user's scorer, or None for the target's own score.
        name: What a sentence calls it.
        others: More scorers, which are only reported.
    """

    target: Target
    deciding: Scoring
    name: str
    others: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, target: Target, scoring: Scorings = None) -> Self:
        own = _OWN_SCORES[target.name]
        named: list[tuple[str, Any]]
        if isinstance(scoring, Mapping):
            named = [(str(name), each or own) for name, each in scoring.items()]
        else:
            listed = scoring if isinstance(scoring, list | tuple) else [scoring]
            named = [(_name_of(each or own, k), each or own) for k, each in enumerate(listed)]
        if not named:
            raise ValueError("scoring is empty. Pass at least one score, or None for the default.")
        for _, each in named:
            if not (isinstance(each, str) or callable(each)):
                raise TypeError(f"scoring must be a scorer or the name of one, but got {each!r}.")
            # This refuses unknown names, and a metric that lacks make_scorer.
            sklearn.metrics.check_scoring(None, each, allow_none=True)
        (name, deciding), others = named[0], dict(named[1:])
        if callable(deciding) and _prefers_mistakes(deciding, target):
            raise ValueError(
                "scoring must be higher for a better model, but this scorer rates wrong "
                "predictions above right ones. For an error or a loss, negate it, or pass "
                "greater_is_better=False to make_scorer."
            )
        if deciding == own:
            return cls(target, None, target.score_name, others)
        return cls(target, deciding, name if "score" in name else f"{name} score", others)

    def plain(self) -> Self:
        """With the target's own score alone."""
        return type(self)(self.target, None, self.target.score_name)

    def evaluate(
        self, fitted: Any, sample: Sample, train: Sample, rng: np.random.Generator | None = None
    ) -> Predictions:
        """Predict `sample` once, and score that. With `rng`, a user's scorer meets shuffles too."""
        target, n = self.target, len(sample)
        model = _Remembering(fitted, sample.inputs, target)
        predicted = target.encode(model.predict(sample.inputs), n)
        labels = target.encode(sample.labels, n)
        if isinstance(target, Classification) and labels.min() < 0:
            stray = sample.labels[labels < 0][0]
            raise ValueError(f"the label {stray!r} is not among {target.classes}.")
        order = np.argsort(sample.rows, kind="stable")
        found: dict[str, Any] = {"labels": labels[order], "predicted": predicted[order]}
        found |= {name: getattr(sample, name)[order] for name in ("rows", "groups", "copies")}
        found["score"] = float(target.scores(labels[None], predicted)[0])
        found["are_stretches"] = sample.are_stretches
        if not isinstance(target, Classification):
            found["training_mean"] = np.atleast_1d(train.labels.mean(0))
        if self.deciding is not None:
            found["score"] = model.score_by(self.deciding, sample.labels)
            if np.isfinite(found["score"]):
                found["influence"] = _influence(model, self.deciding, sample)[order]
            if rng and np.isfinite(found["score"]):
                found |= _luck(model, self.deciding, sample, train, rng)
            if not np.isfinite([found["score"], found.get("chance", 0)]).all():
                raise ValueError(
                    f"the scorer is not defined on a test set of {n} rows. It scores each test set "
                    "apart, so use larger ones, or leave out scoring=."
                )
        others = {name: model.score_by(each, sample.labels) for name, each in self.others.items()}
        return Predictions(**found, other_scores=others)


def _name_of(scoring: Any, position: int) -> str:
    if isinstance(scoring, str):
        return scoring
    return f"score {position + 1}" if position else "score"


def _prefers_mistakes(scoring: Callable[..., float], target: Target) -> bool:
    """Whether a model that is always wrong outscores one that is always right, on made-up rows."""
    if isinstance(target, Classification):
        labels, lookup = np.tile(target.classes, 4), KNeighborsClassifier
    else:
        assert isinstance(target, Regression)
        labels = target.decode(np.tile([[1.0], [2.0]], (4, target.n_targets)))
        lookup = KNeighborsRegressor
    inputs = np.arange(1.0, len(labels) + 1)[:, None]
    right, wrong = (lookup(1).fit(inputs, np.roll(labels, k, axis=0)) for k in (0, 1))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return bool(scoring(wrong, inputs, labels) > scoring(right, inputs, labels))
    except Exception:
        return False  # It needs the real inputs or the real model, so this can't be known.


def _influence(model: "_Remembering", scoring: Scoring, sample: Sample) -> np.ndarray:
    """Leave out each of a few parts of the rows in turn, and share the change among its rows."""
    _, part, sizes = np.unique(sample.groups % N_JACKKNIFE_PARTS, False, True, True)
    if len(sizes) < 2:
        return np.zeros(len(sample))
    scores = np.full(len(sizes), np.nan)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for k in range(len(sizes)):
            rows = np.flatnonzero(part != k)
            # Few scorers are defined without the last row of a class.
            if len(np.unique(sample.strata[rows])) == len(np.unique(sample.strata)):
                scores[k] = model.on_rows(rows).score_by(scoring, sample.labels[rows])
        changes = np.nan_to_num(np.nanmean(scores) - scores) * (1 - 1 / len(sizes))
    return (changes / sizes)[part]


def _luck(
    model: "_Remembering", scoring: Scoring, sample: Sample, train: Sample, rng: np.random.Generator
) -> dict[str, Any]:
    def shuffled(grouping: Sample) -> np.ndarray:
        if (sample.labels == sample.labels[0]).all():
            return np.full(N_SCORER_SHUFFLES, model.score_by(scoring, sample.labels))
        shuffles = (grouping.shuffles(1, rng)[0] for _ in range(N_SCORER_SHUFFLES))
        return np.array([model.score_by(scoring, sample.labels[rows]) for rows in shuffles])

    # A group's rows of one class may or may not move together, so the wider luck counts.
    by_luck = max(map(shuffled, sample.groupings()), key=np.std)
    chance = by_luck.mean()
    if not isinstance(model.target, Classification):
        mean = DummyRegressor().fit(train.labels, train.labels)
        constant = _Remembering(mean, sample.inputs, model.target)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # A correlation with a constant is not defined.
            chance = np.fmax(chance, constant.score_by(scoring, sample.labels))
    return {"by_luck": by_luck, "chance": float(chance)}


class _Remembering:
    """A fitted model that runs once on `inputs`, however often a scorer asks."""

    def __init__(self, fitted: Any, inputs: Any, target: Target) -> None:
        self.fitted, self.inputs, self.target = fitted, inputs, target
        if isinstance(target, Classification):
            self.classes_ = getattr(fitted, "classes_", target.classes)
        self._outputs: dict[str, np.ndarray] = {}

    def score_by(self, scoring: Scoring, labels: np.ndarray) -> float:
        try:
            return float(get_scorer(scoring)(self, self.inputs, labels))
        except AttributeError as error:
            message = str(error).replace(type(self).__name__, type(self.fitted).__name__)
            raise AttributeError(message) from None

    def on_rows(self, rows: np.ndarray) -> "_Remembering":
        part = _Remembering(self.fitted, take_rows(self.inputs, rows), self.target)
        part._outputs = {name: output[rows] for name, output in self._outputs.items()}
        return part

    def __sklearn_tags__(self) -> Tags:
        kind = "classifier" if isinstance(self.target, Classification) else "regressor"
        return Tags(kind, TargetTags(required=True))

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.fitted, name)
        if name not in _METHODS:
            return found

        def method(inputs: Any) -> np.ndarray:
            if inputs is not self.inputs:
                return found(inputs)
            if name not in self._outputs:
                output = to_numpy(found(inputs))
                is_column = name == "predict" and output.shape[1:] == (1,)
                self._outputs[name] = output[:, 0] if is_column else output
            return self._outputs[name]

        # Scorers tell what kind of output they have by the method's name.
        method.__name__ = name
        return method
