"""How far a fit has come."""

import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..models import Model
from .optimizer import State

COLUMNS = ["attempt", "epoch", "loss", "train_error", "validation_error", "seconds"]

# A module's whole ``state_dict``.
Snapshot = dict[str, Any]


class Leader(NamedTuple):
    """The best weights of an attempt."""

    validation_error: float
    error: float
    loss: float
    snapshot: Snapshot

    @classmethod
    def of(cls, model: Model, validation_error: float, error: float, loss: float) -> "Leader":
        return cls(validation_error, error, loss, copy.deepcopy(model.state_dict()))

    def rank(self) -> tuple[float, float, float]:
        return self.validation_error, self.error, self.loss


@dataclass
class Progress:
    """Everything that a checkpoint holds."""

    #: The values of `COLUMNS` for each epoch.
    rows: list[list[float]] = field(default_factory=list)
    leaders: list[Leader] = field(default_factory=list)
    #: The optimizer's, and each restart's model's, in the attempt that is under way.
    state: State = field(default_factory=dict)
    members: list[Snapshot] = field(default_factory=list)
    #: Whether its errors count an outcome without a class as a prediction, as they did before 0.3.
    counts_every_outcome: bool = False
    #: Whether it comes from a file of format 1, which doesn't show which fit wrote it.
    is_unproven: bool = False


def history_frame(rows: Any) -> pd.DataFrame:
    return pd.DataFrame(np.array(rows), columns=COLUMNS).astype({"attempt": int, "epoch": int})
