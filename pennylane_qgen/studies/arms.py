"""An arm of a study: one model, under one condition, on several splits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .building import Builder
from .controls import Control
from .data import Data
from .replays import Record, Replay
from .scoring import Scorer
from .splits import Trial

MODEL, TWIN, BASELINE, REPLAY = "model", "twin", "baseline", "replay"


@dataclass(frozen=True, eq=False)
class Arm:
    """A fit for each trial. Arms that differ only in their replays and records are fitted once.

    Attributes:
        name: The model's, as a report shows it.
        control: What is done to the data first, such as giving it random labels.
        role: ``"model"`` for a model that the study is about. Anything else is a rival of it.
        purpose: A word for the table of fits.
        replays: By name, the ways in which each trained model predicts its test rows again.
        records: By name, what else is stored about each trained model.
    """

    name: str
    model: Builder
    data: Data
    scorer: Scorer
    trials: Sequence[Trial]
    control: Control = field(default_factory=Control)
    role: str = MODEL
    purpose: str = "test"
    replays: Mapping[str, Replay] = field(default_factory=dict)
    records: Mapping[str, Record] = field(default_factory=dict)

    def label(self, trial: Trial) -> dict[str, Any]:
        """How the tables of fits and of failures begin a row."""
        label: dict[str, Any] = {"role": self.role, "name": self.name, "purpose": self.purpose}
        label |= {"n_train": trial.split.n_train, "split": trial.number, "repeat": trial.repeat}
        return label | {"seed": trial.seed}
