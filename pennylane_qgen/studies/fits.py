"""One fit of any model: build it, train it, and score it."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.dummy import DummyClassifier

from ..datasets.rows import take_rows
from ..devices import seeded
from .building import Builder, derive_seed
from .controls import Control, Samples
from .prior_knowledge import found_in
from .samples import Data, Sample
from .scoring import Predictions, Scoring, evaluate
from .splits import Split

_CONTROL, _LUCK = range(2)


@dataclass(frozen=True, eq=False)
class Outcome:
    """The predictions of one fit, and any other numbers that it reports."""

    train: Predictions
    test: Predictions | None
    extras: dict[str, float]
    #: What the model started from, such as "a warm start".
    prior_knowledge: list[str]

    @property
    def tested(self) -> Predictions:
        """`test`, of a fit that had a test set."""
        assert self.test is not None
        return self.test

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        test = stored["test"] and Predictions.from_json(stored["test"])
        train = Predictions.from_json(stored["train"])
        return cls(train, test, stored["extras"], stored["prior_knowledge"])


@dataclass(frozen=True, eq=False)
class Fit:
    """A job. Calling it gives its `Outcome` as plain data.

    Attributes:
        key: The objects that decide it, which it shares with other fits.
        label: What sets it apart from the other fits with its key.
        tests_learning: Whether real test labels are shuffled too, for a p-value.
    """

    builder: Builder
    split: Split
    control: Control
    classes: np.ndarray
    seed: int
    key: Any = None
    label: dict[str, Any] = field(default_factory=dict)
    scoring: Scoring = None
    measures: bool = False
    tests_learning: bool = True

    def samples(self) -> Samples:
        """The training set and any test set, as the model gets them."""
        train, test = self.control.samples(self.split, derive_seed(self.seed, _CONTROL))
        if self.builder.takes_kernel:
            return _against(train, train), test and _against(test, train)
        return train, test

    def __call__(self) -> dict[str, Any]:
        rng = np.random.default_rng([self.seed, _LUCK])
        with seeded(self.seed):
            train, test = self.samples()
            fitted = self._fitted(train)
            is_noise = self.control.ratio == 1
            on_train = evaluate(fitted, train, self.classes, None, rng if is_noise else None)
            self._check_predicts_labels(fitted, train, on_train)
            luck = rng if self.tests_learning and self.control == Control() else None
            on_test = test and evaluate(fitted, test, self.classes, self.scoring, luck).to_json()
            extras = {"attempts": getattr(fitted, "n_attempts_", 1)}
            extras |= getattr(fitted, "circuit_counts_", {})
            if self.measures:
                from ..generalization.measures import all_measures

                extras |= all_measures(fitted, train.inputs, train.labels, seed=self.seed)
        brought = sorted({*self.builder.prior_knowledge, *found_in(fitted)})
        scored = {"train": on_train.to_json(), "test": on_test}
        return {**scored, "extras": extras, "prior_knowledge": brought}

    def _check_predicts_labels(self, fitted: Any, train: Sample, said: Predictions) -> None:
        """Refuse scores for labels, or other names for the classes, such as −1 for 0."""
        is_stray = said.predicted < 0
        if is_stray.mean() > 0.1 and not np.isin(said.labels, said.predicted).all():
            raise ValueError(
                f"predict must give labels, which are {self.classes}, but gave values such as "
                f"{np.ravel(fitted.predict(train.inputs))[is_stray][0]}."
            )

    def _fitted(self, train: Sample) -> Any:
        model = self.builder.build(self.seed)
        try:
            # A model that works in place must not change the rows that it is then scored on.
            model.fit(take_rows(train.inputs, np.arange(len(train))), train.labels.copy())
        except ValueError as error:
            # A small sample may hold a single class. If the model refuses that, a constant fits it.
            if len(np.unique(train.labels)) > 1 or "class" not in str(error):
                raise
            return DummyClassifier().fit(train.inputs, train.labels)
        return model


def check_model_takes(builder: Builder, data: Data) -> None:
    """Raise now what every fit would, as far as that can be known without fitting."""
    if builder.takes_kernel:
        shape = None if data.fixed is None else np.shape(data.fixed.inputs)
        if shape is None or shape != (shape[0], shape[0]):
            raise ValueError(
                "a model with a precomputed kernel needs the pair (K, y), where K is the square "
                f"matrix of all the rows, but got {shape or 'a task'}."
            )
    if hasattr(model := builder.example(), "check_data"):
        example = data.example()
        model.check_data(take_rows(example, np.zeros(len(data.classes), int)), data.classes)


def _against(sample: Sample, train: Sample) -> Sample:
    """A kernel's rows, with the columns of the training set."""
    return replace(sample, inputs=getattr(sample.inputs, "iloc", sample.inputs)[:, train.rows])
