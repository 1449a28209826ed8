"""What every optimizer shares."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from .._checks import check_count, check_fraction, check_positive
from .objective import Candidate, Objective

# All that a search remembers. A checkpoint holds it, so each value must convert to an array.
State = dict[str, Any]
# Runs the epoch of this number, and returns its best candidate.
Step = Callable[[int, np.random.Generator], Candidate]


@dataclass(frozen=True, kw_only=True)
class Optimizer(ABC):
    """The settings of a search. They hold no state, so one object serves any number of fits.

    Args:
        epochs: Passes over the training set, or generations.
        restarts: Starting points that are trained side by side. The best is kept.
        attempts: How many times the whole search may run, from new starting points.
        sharpen: The second attempt multiplies the softmax loss's sharpness by this, and later ones
            by its square. A soft loss seeks wide margins, and a sharp one fits more. In the second
            and third attempts, one restart carries on from the best weights of the attempt before.
        patience: End an attempt after this many epochs without a 1% fall in the loss.
        target_error: No more attempts are made once the training error is this low.
        target_loss: Stop at once when `target_error` is met with a loss below this.
    """

    epochs: int = 200
    restarts: int = 1
    attempts: int = 1
    sharpen: float = 4.0
    patience: int | None = None
    target_error: float = 0.0
    target_loss: float | None = None

    uses_gradients: ClassVar[bool] = False
    #: Whether it sets one loss against another, so that dropout must be off.
    compares_losses: ClassVar[bool] = True
    #: Whether a candidate's loss is its own, on all the data, so that the best can be kept.
    scores_are_exact: ClassVar[bool] = True

    def __post_init__(self) -> None:
        for name in ("epochs", "restarts", "attempts"):
            check_count(name, getattr(self, name))
        check_positive("sharpen", self.sharpen)
        if self.patience is not None:
            check_count("patience", self.patience)
        check_fraction("target_error", self.target_error)
        if self.target_loss is not None:
            check_positive("target_loss", self.target_loss)

    @abstractmethod
    def stepper(self, objective: Objective, state: State) -> Step:
        """A search that carries on from `state`. A new state has only ``"weights"``, (R, P)."""

    def passes_per_epoch(self, n_weights: int) -> int:
        """How many times an epoch evaluates each training sample."""
        return self.restarts
