"""One fit of any model: build it, train it, score it, and replay it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.dummy import DummyClassifier

from .._checks import to_numpy
from ..datasets.rows import take_rows
from ..devices import accelerated, seeded
from ..sweeps import Failure, describe
from .arms import MODEL, Arm
from .building import Builder, derive_seed, fit_on, switch_off_early_stopping
from .controls import Control, Samples
from .data import Data
from .naming import searches_in
from .outer_objects import holds_own_code
from .predictions import Predictions
from .prior_knowledge import found_in
from .replays import Record, Replay, Replayed, Trained
from .samples import Sample
from .scoring import Scorer
from .shared_state import SharingCheck, SharingError
from .splits import Trial
from .targets import Classification

_CONTROL, _LUCK, _ORDER, _SHARING = range(4)
_ROWS_WITH_SCORES = 16


class Refusal(BaseException):
    """A fault of the model that would spoil every answer, and so stops the whole study."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """What one fit gave.

    Attributes:
        train: The predictions for its training rows, by the target's own score.
        notes: Its ``attempts``, the settings that a search has ``chosen``, its ``prior_knowledge``,
            whether it was ``accelerated``, and whether it ran ``without_early_stopping``.
            One fit of a model adds any doubt of `SharingCheck`. For a replay, the replay's notes.
        records: The value of each of the arm's records.
        replays: The outcome of each of the arm's replays that applies, or why it has none.
    """

    train: Predictions
    test: Predictions | None
    notes: dict[str, Any]
    records: dict[str, Any]
    replays: dict[str, "Outcome | Failure"]

    @property
    def tested(self) -> Predictions:
        """`test`, of a fit that had a test set."""
        assert self.test is not None
        return self.test

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        replays: dict[str, Outcome | Failure] = {
            name: Failure(each["error"], each["traceback"])
            if "error" in each
            else cls.from_json({"train": stored["train"], "records": {}, "replays": {}} | each)
            for name, each in stored["replays"].items()
        }
        test = stored["test"] and Predictions.from_json(stored["test"])
        return cls(
            Predictions.from_json(stored["train"]),
            test,
            stored["notes"],
            stored["records"],
            replays,
        )


@dataclass(frozen=True, eq=False)
class Fit:
    """A job. Calling it gives its `Outcome` as plain data.

    It holds only what it needs of its arm, since it may be sent to another machine.
    """

    name: str
    model: Builder
    scorer: Scorer
    control: Control
    role: str
    replays: Mapping[str, Replay]
    records: Mapping[str, Record]
    trial: Trial
    accelerates: bool = False
    #: Whether it makes sure that the model's fits share no state.
    checks_sharing: bool = False
    #: Whether its result also holds the model's own scores, which show a change that labels hide.
    keeps_scores: bool = False

    @classmethod
    def of(
        cls, arm: Arm, trial: Trial, accelerates: bool = False, is_checked: bool = False
    ) -> Self:
        settings = arm.scorer, arm.control, arm.role, arm.replays, arm.records
        checks = is_checked and arm.role == MODEL and holds_own_code(arm.model.model)
        return cls(arm.name, arm.model, *settings, trial, accelerates, checks)

    def samples(self) -> Samples:
        """The training set and any test set, as the model gets them."""
        split, seed = self.trial.split, self.trial.seed
        train, test = self.control.samples(split, derive_seed(seed, _CONTROL))
        if test and not split.in_time:
            # In the order of a file, a row's position can give its label away.
            test = test.take(np.random.default_rng([seed, _ORDER]).permutation(len(test)))
        if self.model.takes_kernel:
            return _against(train, train), test and _against(test, train)
        return train, test

    def __call__(self) -> dict[str, Any]:
        if not self.checks_sharing:
            return self._outcome()
        # With a seed of its own, so that a model which stores its fits by seed shows that.
        other = replace(self.trial, seed=derive_seed(self.trial.seed, _SHARING))
        check = SharingCheck(
            self.model.model, replace(self, trial=other)._trained, self.scorer.target
        )
        try:
            finish = check.begin(self.trial)
            outcome = self._outcome()
            outcome["notes"] |= {doubt: True for doubt, holds in finish().items() if holds}
        except SharingError as fault:
            raise Refusal(f"{self.name} {fault}") from None
        return outcome

    def _outcome(self) -> dict[str, Any]:
        seed = self.trial.seed
        with self._running() as moved:
            train, test = self.samples()
            model, notes = self._fitted(train)
            on_train = self.scorer.plain().evaluate(model, train, train)
            self._check_predicts_labels(model, train, on_train)
            trained = Trained(model, train, test, self.scorer, seed, self.trial.split.in_time)
            # These come first, while the test rows are still in no cache of the model's.
            with seeded(seed):
                records = {name: record(trained) for name, record in self.records.items()}
            is_judged = self.role == MODEL and self.control == Control()
            luck = np.random.default_rng([seed, _LUCK]) if is_judged else None
            on_test = test and self.scorer.evaluate(model, test, train, luck).to_json()
            tried = {name: _replayed(each, trained) for name, each in self.replays.items()}
            replays = {name: each for name, each in tried.items() if each is not None}
            scores = _some_scores(model, test) if test and self.keeps_scores else None
        notes["accelerated"] = bool(moved and moved.n_circuits)
        notes["attempts"] = getattr(model, "n_attempts_", 1)
        notes["chosen"] = {
            name: describe(value)
            for search in searches_in(model)
            for name, value in getattr(search, "best_params_", {}).items()
        }
        notes["prior_knowledge"] = sorted({*self.model.prior_knowledge, *found_in(model)})
        scored = {"train": on_train.to_json(), "test": on_test, "scores": scores}
        return {**scored, "notes": notes, "records": records, "replays": replays}

    @contextmanager
    def _running(self) -> Iterator[Any]:
        with seeded(self.trial.seed), accelerated() if self.accelerates else nullcontext() as moved:
            yield moved

    def _trained(self, train: Sample) -> Callable[[Sample], np.ndarray]:
        """A new fit, as a function from a sample to its encoded predictions."""

        def given(sample: Sample) -> Sample:
            return _against(sample, train) if self.model.takes_kernel else sample

        def predict(sample: Sample) -> np.ndarray:
            with self._running():
                said = to_numpy(model.predict(given(sample).inputs))
            is_column = said.shape[1:] == (1,)
            return self.scorer.target.encode(said[:, 0] if is_column else said, len(sample))

        with self._running():
            model, _ = self._fitted(given(train))
        return predict

    def _fitted(self, train: Sample) -> tuple[Any, dict[str, Any]]:
        model = self.model.build(self.trial.seed)
        # Random labels never improve a validation score, so early stopping would end it at once.
        is_noise = self.control.ratio == 1
        notes = {"without_early_stopping": is_noise and switch_off_early_stopping(model)}
        try:
            # A model that works in place must not change the rows that it is then scored on.
            inputs = take_rows(train.inputs, np.arange(len(train)))
            fit_on(model, inputs, train.labels.copy(), train.groups)
        except ValueError:
            # A small sample may hold a single class. If the model refuses that, a constant fits it.
            if train.labels.dtype.kind == "f" or len(np.unique(train.labels)) > 1:
                raise
            model = DummyClassifier().fit(train.inputs, train.labels)
        return model, notes

    def _check_predicts_labels(self, model: Any, train: Sample, said: Predictions) -> None:
        """Refuse scores for labels, or other names for the classes, such as −1 for 0."""
        if not isinstance(target := self.scorer.target, Classification):
            return
        is_stray = said.predicted < 0
        if is_stray.any() and not np.isin(said.labels, said.predicted).all():
            values = np.ravel(model.predict(train.inputs))
            message = (
                f"predict must give labels, which are {target.classes}, but {self.name} gave "
                f"values such as {values[np.argsort(train.rows, kind='stable')][is_stray][0]}."
            )
            raise Refusal(message) if self.role == MODEL else ValueError(message)


def _some_scores(model: Any, test: Sample) -> list[Any] | None:
    inputs = take_rows(test.inputs, np.arange(min(len(test), _ROWS_WITH_SCORES)))
    for method in ("decision_function", "predict_proba"):
        # Nothing else needs these methods, so a fit must not fail for want of them.
        with suppress(Exception):
            return to_numpy(getattr(model, method)(inputs)).astype(float).tolist()
    return None


def _replayed(replay: Replay, trained: Trained) -> dict[str, Any] | None:
    """A replay that fails loses nothing else of its fit."""
    train, scorer = trained.train, trained.scorer
    try:
        with seeded(trained.seed), ExitStack() as stack:
            if (block := replay(trained)) is None:
                return None
            given = stack.enter_context(block)
            given = given if isinstance(given, Replayed) else Replayed()
            model = trained.model if given.model is None else given.model
            scored = {"test": scorer.evaluate(model, trained.tested, train).to_json()}
            if given.is_new_fit:
                scored["train"] = scorer.plain().evaluate(model, train, train).to_json()
    except Exception as error:
        failure = Failure.of(error)
        return {"error": failure.message, "traceback": failure.traceback}
    return {**scored, "notes": given.notes}


def check_model_takes(builder: Builder, data: Data) -> None:
    """Raise now what every fit would, as far as that can be known without fitting."""
    if builder.takes_kernel:
        shape = None if data.fixed is None else np.shape(data.fixed.inputs)
        if shape is None or shape[1:] != (shape[0] - data.n_test,):
            raise ValueError(
                "a model with a precomputed kernel needs the pair (K, y), where K is the square "
                f"matrix of all the rows, but got {shape or 'a task'}."
            )
    if hasattr(model := builder.example(), "check_data"):
        if isinstance(data.target, Classification):
            labels = data.classes
        else:
            labels = (data.fixed or Sample.drawn(data.task, 2, 0, data.target)).labels[:2]
        model.check_data(take_rows(data.example(), np.zeros(len(labels), int)), labels)


def _against(sample: Sample, train: Sample) -> Sample:
    """A kernel's rows, with the columns of the training set."""
    return replace(sample, inputs=getattr(sample.inputs, "iloc", sample.inputs)[:, train.rows])
