"""Whether a model draws on the rows before each one, which the default baselines never see."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from ..._checks import to_numpy
from ...datasets.rows import count_rows, take_rows
from ...studies.replays import Replayed, Trained
from ...studies.results import Results

OUT_OF_ORDER = "model with its test rows out of order"

_METHODS = ("predict", "predict_proba", "decision_function")


def out_of_order(trained: Trained) -> AbstractContextManager[Replayed] | None:
    """A replay. Test rows that aren't in time are shuffled already."""
    return nullcontext(Replayed(_Shuffling(trained.model))) if trained.in_time else None


def uses_earlier_rows(model: Results) -> bool:
    """Whether it does worse with its test rows out of order, or can't take them so."""
    if not any(OUT_OF_ORDER in outcome.replays for _, outcome in model.done):
        return False
    loss = model.gain_over(model.replay(OUT_OF_ORDER))
    return loss is None or loss.interval().low > 0


class _Shuffling:
    """A fitted model that is handed the rows in a random order."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.model, name)
        if name not in _METHODS:
            return found

        def method(inputs: Any) -> np.ndarray:
            order = np.random.default_rng(0).permutation(count_rows(inputs))
            return to_numpy(found(take_rows(inputs, order)))[np.argsort(order)]

        return method
