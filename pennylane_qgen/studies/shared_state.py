"""Whether one fit of a model can pass its answers to the next.

A first fit gets random labels. A second, on other rows with the opposite of their labels, must not
know them. After one of the study's own fits, the first is done again, and must predict what it did
before. That asks nothing about where a model may keep things. All three have the full size.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .outer_objects import arrays_of, rewinds_of
from .prior_knowledge import is_torch
from .samples import Sample
from .splits import Rows, Trial, stratified_order
from .targets import Target

N_FITS = 3

_MOST_ROWS = 400
# A sound model beats them all by luck once in 20,000 studies.
_ROUNDS, _SHUFFLES_A_ROUND = 100, 200
# A few steps of single precision.
_NUDGE = 2**-21
# As a share of the predictions' range.
_ROUNDING = 1e-4
_Rest: TypeAlias = Callable[[], dict[str, bool]]
_ADVICE = "So one fit would pass its answers to the next. Create all that it learns inside fit"


class SharingError(Exception):
    """Its message is to follow the model's name."""


@dataclass(frozen=True)
class SharingCheck:
    """`train` fits a new `model`, and gives a function from a sample to its encoded predictions."""

    model: Any
    train: Callable[[Sample], Callable[[Sample], np.ndarray]]
    target: Target

    def begin(self, trial: Trial) -> _Rest:
        """Gives the rest of the check, to call after the trial's own fit. It takes `N_FITS` in all.

        Either part raises a `SharingError` if it is sure. The rest gives notes on what is in doubt.
        """
        rng, (rows, others) = np.random.default_rng(trial.seed), _two_samples(trial)
        noise = replace(rows, inputs=_nudged(rows.inputs), labels=rng.permutation(rows.labels))
        size = max(len(others), trial.split.n_train)
        if (rest := self._begin([noise, _opposite(others)], size, rng)) is None:
            # It may need the rows just as they are.
            rows = trial.split.samples()[0]
            rest = self._begin([replace(rows, labels=rng.permutation(rows.labels))], len(rows), rng)
        return rest or (lambda: {"is_unrepeatable": True})

    def _begin(self, samples: list[Sample], size: int, rng: np.random.Generator) -> _Rest | None:
        """None if the first fit fails."""

        def said_after(sample: Sample) -> np.ndarray | None:
            with suppress(Exception):
                predict = self.train(sample.take(np.arange(size) * len(sample) // size))
                return np.concatenate([predict(each) for each in samples])
            return None

        at_start, rewinds, first = arrays_of(self.model), rewinds_of(self.model), samples[0]
        if (said := said_after(first)) is None:
            return None
        changed, is_fixed = arrays_of(self.model) - at_start, False
        for second in samples[1:]:
            said_next = said_after(second)
            if said_next is not None and self._knows(first, said_next[: len(first)], rng):
                raise SharingError(
                    "predicts random labels that only an earlier fit was given, so it keeps them "
                    f"outside itself, as in a table or a file. {_ADVICE}."
                )
            if (is_fixed := _agree(said, said_next)) and np.ptp(said):
                # A model of few weights may do that by luck, but not with opposite labels too.
                return lambda: {"ignores_labels": _agree(said, said_after(_opposite(samples[1])))}

        def repeat() -> dict[str, bool]:
            returns = rewinds_of(self.model)
            for rewind in rewinds:
                rewind()
            said_again = said_after(first)
            for rewind in returns:
                rewind()
            # A cache, or weights that each fit draws anew, are as they were after the first fit.
            moved = [shape for shape, _ in changed - (arrays_of(self.model) - at_start)]
            if moved and said_again is not None:
                raise SharingError(
                    f"keeps an array of shape {max(moved, key=sum)} outside itself, and each fit "
                    f"trains it further. {_ADVICE}: the weights, the network and the optimizer. If "
                    "that array is only a log, append to a list instead."
                )
            # One constant, whatever the labels, would hide a stored fit.
            repeats = _agree(said, said_again)
            return {"is_unrepeatable": not repeats, "ignores_labels": is_fixed and repeats}

        return repeat

    def _knows(self, sample: Sample, said: np.ndarray, rng: np.random.Generator) -> bool:
        """Whether the predictions match the sample's labels better than every shuffle of them."""
        labels = self.target.encode(sample.labels, len(sample))
        score = self.target.scores(labels[None], said)[0]
        rows = np.tile(np.arange(len(labels)), (_SHUFFLES_A_ROUND, 1))
        shuffles = (labels[rng.permuted(rows, axis=1)] for _ in range(_ROUNDS))
        return all(self.target.scores(each, said).max() < score - 1e-9 for each in shuffles)


def _agree(said: np.ndarray, again: np.ndarray | None) -> bool:
    return again is not None and np.allclose(said, again, 1e-7, _ROUNDING * np.ptp(said))


def _opposite(sample: Sample) -> Sample:
    """The first class or the least number changes places with the last, and so on."""
    values, places = np.unique(sample.labels, return_inverse=True, axis=0)
    return replace(sample, labels=values[::-1][places])


def _two_samples(trial: Trial) -> tuple[Sample, Sample]:
    """A third of some rows that the trial doesn't test on, and the rest. Both keep their order."""
    if isinstance(split := trial.split, Rows):
        data = split.data
        rows = np.setdiff1d(np.arange(len(data)), [] if split.test is None else split.test)
    else:
        data = split.samples()[0]
        rows = np.arange(len(data))
    rows = stratified_order(data, rows, trial.seed)[:_MOST_ROWS]
    first, rest = np.split(rows, [-(-len(rows) // 3)])
    return data.take(np.sort(first)), data.take(np.sort(rest))


def _nudged(inputs: Any) -> Any:
    """With their last digits changed. Whole numbers stay, since they may be codes.

    A table that keeps the first label of each row may already hold the real rows, from a fit before
    the study or from one in another process.
    """
    if isinstance(inputs, pd.DataFrame):
        return inputs.apply(_nudged)
    is_dense = isinstance(inputs, np.ndarray | pd.Series) or is_torch(inputs)
    if is_dense and "float" in str(inputs.dtype):
        return inputs - (inputs % 1 > 0) * inputs * _NUDGE
    return inputs
