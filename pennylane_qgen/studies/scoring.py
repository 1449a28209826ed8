"""A fitted model's predictions, their score, and the scores that luck would give them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.stats
import sklearn.metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer

from .._checks import to_numpy
from .samples import Sample

# The name of one of scikit-learn's scorers, a function (estimator, X, y), or None.
Scoring = str | Callable[..., float] | None

N_SHUFFLES = 999
# A call of a scorer takes about a millisecond, however few the rows.
N_SCORER_SHUFFLES = 199
_MOST_LABELS_AT_ONCE = 2**19


@dataclass(frozen=True, eq=False)
class Predictions:
    """What one fit said about one sample.

    Attributes:
        labels, predicted: Positions among the classes. A prediction of anything else is −1.
        groups: Each row's group.
        score: The balanced accuracy, or the user's score.
        by_luck: The scores of these predictions against shuffled labels, if they were asked for.
    """

    labels: np.ndarray
    predicted: np.ndarray
    groups: np.ndarray
    score: float
    by_luck: np.ndarray

    @property
    def hits(self) -> np.ndarray:
        return self.labels == self.predicted

    @property
    def error(self) -> float:
        return float(np.mean(~self.hits))

    def to_json(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        arrays = {name: np.array(values) for name, values in stored.items() if name != "score"}
        return cls(score=stored["score"], **arrays)


def score_name(scoring: Scoring) -> str:
    """What to call the score in a sentence."""
    if scoring is None:
        return "balanced accuracy"
    return f"{scoring} score" if isinstance(scoring, str) else "score"


def check_scoring(scoring: Scoring) -> Scoring:
    if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
        raise TypeError(f"scoring must be a scorer or the name of one, but got {scoring!r}.")
    # This refuses unknown names, and a metric that lacks make_scorer.
    sklearn.metrics.check_scoring(None, scoring, allow_none=True)
    return None if scoring == "balanced_accuracy" else scoring


def evaluate(
    fitted: Any,
    sample: Sample,
    classes: np.ndarray,
    scoring: Scoring = None,
    rng: np.random.Generator | None = None,
) -> Predictions:
    """Predict `sample` once and score it. With `rng`, score shuffled labels too."""
    model = _Remembering(fitted, sample.inputs, classes)
    predicted = model.predict(sample.inputs)
    if predicted.shape != (len(sample),):
        raise ValueError(f"predict must give one label an input, but gave shape {predicted.shape}.")
    labels, predicted = _positions(sample.labels, classes), _positions(predicted, classes)
    if labels.min() < 0:
        raise ValueError(f"the label {sample.labels[labels < 0][0]!r} is not among {classes}.")
    by_luck = np.empty(0)
    if scoring is None:
        score = balanced_accuracy(labels[None], predicted)[0]
    else:
        score = get_scorer(scoring)(model, sample.inputs, sample.labels)
    if rng:
        # A group's rows of one class may or may not move together, so the wider luck counts.
        draws = [
            _scorer_by_luck(model, grouping, scoring, rng)
            if scoring
            else _balanced_by_luck(grouping, labels, predicted, rng)
            for grouping in sample.groupings()
        ]
        by_luck = max(draws, key=np.std)
    if not np.isfinite(np.append(by_luck, score)).all():
        raise ValueError(f"the scorer is not defined on a test set of {len(sample)} rows.")
    return Predictions(labels, predicted, sample.groups, float(score), by_luck)


def balanced_accuracy(labellings: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """For each row of `labellings`, the mean over its classes of the share predicted rightly."""
    n, width = len(labellings), labellings.max() + 1
    cells = (labellings + width * np.arange(n)[:, None]).ravel()
    totals = np.bincount(cells, minlength=n * width).reshape(n, width)
    hits = np.bincount(cells, (labellings == predicted).ravel(), n * width).reshape(n, width)
    return (hits / np.maximum(totals, 1)).sum(1) / (totals > 0).sum(1)


def _scorer_by_luck(
    model: Any, sample: Sample, scoring: Scoring, rng: np.random.Generator
) -> np.ndarray:
    scorer, shuffles = (
        get_scorer(scoring),
        (sample.shuffles(1, rng)[0] for _ in range(N_SCORER_SHUFFLES)),
    )
    return np.array([scorer(model, sample.inputs, sample.labels[rows]) for rows in shuffles])


def _balanced_by_luck(
    sample: Sample, labels: np.ndarray, predicted: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    present, totals = np.unique(labels, return_counts=True)
    said = [np.sum(predicted == each) for each in present]
    if sample.n_groups == len(sample) > 10 * len(present):
        # Shuffling gives a random confusion matrix with these margins, which is quicker to draw.
        matrices = scipy.stats.random_table(totals, [*said, len(labels) - sum(said)])
        hits = matrices.rvs(N_SHUFFLES, method="patefield", random_state=rng).diagonal(0, 1, 2)
        return (hits / totals).mean(1)
    step = max(1, _MOST_LABELS_AT_ONCE // len(sample))
    counts = np.diff([*range(0, N_SHUFFLES, step), N_SHUFFLES])
    return np.concatenate(
        [balanced_accuracy(labels[sample.shuffles(count, rng)], predicted) for count in counts]
    )


def _positions(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    matches = labels[:, None] == classes
    return np.where(matches.any(1), matches.argmax(1), -1)


class _Remembering(ClassifierMixin, BaseEstimator):
    """A fitted model that runs once on `inputs`, however often a scorer asks."""

    def __init__(self, fitted: Any, inputs: Any, classes: np.ndarray) -> None:
        self.fitted, self.inputs, self.classes = fitted, inputs, classes
        self.classes_ = getattr(fitted, "classes_", classes)
        self._outputs: dict[str, np.ndarray] = {}

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.fitted, name)
        if name not in ("predict", "predict_proba", "decision_function"):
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
