"""What can be done with a trained model, without another fit of it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from .samples import Sample
from .scoring import Scorer


@dataclass(frozen=True, eq=False)
class Trained:
    """A model just after its fit, with the rows as it got them, and the fit's seed."""

    model: Any
    train: Sample
    test: Sample | None
    scorer: Scorer
    seed: int
    #: Whether the test rows come in their order in time, and not shuffled.
    in_time: bool

    @property
    def tested(self) -> Sample:
        """`test`, of a fit that had a test set."""
        assert self.test is not None
        return self.test


@dataclass
class Replayed:
    """What a replay may yield.

    Attributes:
        model: Another fitted model to predict with, such as one of the trained model's parts.
        notes: Plain data for JSON. It is read after the block ends, so the block can count into it.
        is_new_fit: Whether `model` was trained anew, and so is scored on its training rows too.
    """

    model: Any = None
    notes: dict[str, Any] = field(default_factory=dict)
    is_new_fit: bool = False


#: Gives a block, inside which the trained model predicts its test rows again, or None if
#: the replay doesn't apply to that model.
Replay = Callable[[Trained], AbstractContextManager[Any] | None]
#: Gives plain data for JSON, which is stored with the fit.
Record = Callable[[Trained], Any]
