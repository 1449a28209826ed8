"""Whether one fit of a model can pass its answers to the next.

A first fit gets random labels. A second, on other rows, must not know them, wherever the model may
have kept them. A few weights can't hold enough labels to show that, so the first fit is then done
again, while the numbers and the files outside the model are watched.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .outer_objects import arrays_of, files_read, numbers_of, rewinds_of
from .prior_knowledge import is_torch
from .samples import Sample
from .splits import Rows, Trial, stratified_order
from .targets import Target

N_FITS = 3

_MOST_ROWS = 400
# A sound model beats them all by luck once in 20,000 studies.
_ROUNDS, _SHUFFLES_A_ROUND = 100, 200
# Such as the last fit's loss and time.
_HARMLESS_NUMBERS = 2
# A few steps of single precision.
_NUDGE = 2**-21
_ADVICE = "So one fit would pass its answers to the next. Create all that it learns inside fit"
_SEEDED = f"{_ADVICE}, and let its seed decide all that it draws."
_DIFFERS = "the same fit then gives other predictions"


@dataclass(frozen=True)
class SharingCheck:
    """`train` fits a new `model`, and gives a function from a sample to its encoded predictions."""

    model: Any
    train: Callable[[Sample], Callable[[Sample], np.ndarray]]
    target: Target

    def fault(self, trial: Trial) -> str:
        """Words to follow the model's name, or "" if it passes. It takes at most `N_FITS` fits."""
        rng, (others, rows) = np.random.default_rng(trial.seed), _two_samples(trial)
        noise = replace(rows, inputs=_nudged(rows.inputs), labels=rng.permutation(rows.labels))
        if (fault := self._fault_of(noise, others, rng)) is None:
            # It may need more rows, or rows and labels just as they are. If it fails on those too,
            # the trial's own fit reports the error.
            fault = self._fault_of(trial.split.samples()[0], None, rng)
        return fault or ""

    def _fault_of(
        self, first: Sample, second: Sample | None, rng: np.random.Generator
    ) -> str | None:
        """None if the first fit fails."""
        at_start, rewinds = arrays_of(self.model), rewinds_of(self.model)
        numbers_at_start = numbers_of(self.model)
        asked = [first] if second is None else [first, second]
        said, read = self._watched(first, asked)
        if said is None:
            return None
        changed = arrays_of(self.model) - at_start
        written = numbers_of(self.model) - numbers_at_start
        if second is not None:
            said_next, read_next = self._watched(second, asked)
            if said_next is not None and self._knows(first, said_next[: len(first)], rng):
                return (
                    "predicts random labels that only an earlier fit was given, so it keeps them "
                    f"outside itself, as in a table or a file. {_ADVICE}."
                )
            if read_next - read and np.array_equal(said_next, said) and np.ptp(said):
                return _on_files(read_next - read, "predicts just as that fit did")
        for rewind in rewinds:
            rewind()
        said_again, read_again = self._watched(first, asked)
        if said_again is None:
            return ""
        # A cache, or weights that each fit draws anew, are as they were after the first fit.
        if moved := [shape for shape, _ in changed - (arrays_of(self.model) - at_start)]:
            return (
                f"keeps an array of shape {max(moved, key=sum)} outside itself, and each fit "
                f"trains it further. {_ADVICE}: the weights, the network and the optimizer. If "
                "that array is only a log, append to a list instead."
            )
        # Files and single numbers are often only notes on a fit, so they count if they may matter.
        if np.allclose(said_again, said):
            return ""
        if read_again - read:
            return _on_files(read_again - read, _DIFFERS)
        if (n_moved := (written - numbers_of(self.model)).total()) > _HARMLESS_NUMBERS:
            return f"overwrites {n_moved:,} numbers outside itself, and {_DIFFERS}. {_SEEDED}"
        return ""

    def _watched(self, sample: Sample, asked: list[Sample]) -> tuple[Any, set[tuple[str, int]]]:
        """What a fit of `sample` predicts for `asked`, or None if it fails, and what it read."""
        with suppress(Exception):
            with files_read() as read:
                predict = self.train(sample)
            return np.concatenate([predict(each) for each in asked]), read
        return None, set()

    def _knows(self, sample: Sample, said: np.ndarray, rng: np.random.Generator) -> bool:
        """Whether the predictions match the sample's labels better than every shuffle of them."""
        labels = self.target.encode(sample.labels, len(sample))
        score = self.target.scores(labels[None], said)[0]
        rows = np.tile(np.arange(len(labels)), (_SHUFFLES_A_ROUND, 1))
        shuffles = (labels[rng.permuted(rows, axis=1)] for _ in range(_ROUNDS))
        return all(self.target.scores(each, said).max() < score - 1e-9 for each in shuffles)


def _on_files(files: set[tuple[str, int]], effect: str) -> str:
    return f"reads {min(files)[0]}, which an earlier fit wrote, and {effect}. {_SEEDED}"


def _two_samples(trial: Trial) -> tuple[Sample, Sample]:
    """A third of some rows that the trial doesn't test on, and the rest. Both keep their order.

    The third is repeated up to the size of the rest, since a checkpoint may be named by that size.
    """
    if isinstance(split := trial.split, Rows):
        data = split.data
        rows = np.setdiff1d(np.arange(len(data)), [] if split.test is None else split.test)
    else:
        data = split.samples()[0]
        rows = np.arange(len(data))
    rows = stratified_order(data, rows, trial.seed)[:_MOST_ROWS]
    first, rest = np.split(rows, [-(-len(rows) // 3)])
    return data.take(np.sort(np.resize(first, len(rest)))), data.take(np.sort(rest))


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
