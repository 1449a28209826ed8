"""The training loop: attempts, epochs, the history, and checkpoints."""

import copy
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from .._files import PathLike, read_arrays, write_arrays
from .._progress import progress_bar
from ..losses import Loss
from .objective import Candidate, Objective
from .optimizer import Optimizer, State, Step

COLUMNS = ["attempt", "epoch", "loss", "train_error", "validation_error", "seconds"]


@dataclass
class Search:
    """One fit. Every random draw follows from (seed, attempt, epoch), so it resumes exactly.

    `key` stands for the settings and the data, and guards against resuming another fit.
    """

    optimizer: Optimizer
    training: Objective
    validation: Objective | None
    # The loss at a multiple of its sharpness, if it has one.
    sharpened_loss: Callable[[float], Loss] | None
    seed: int
    checkpoint: PathLike | None = None
    key: str = ""
    warm_start: bool = False
    rows: list[list[float]] = field(default_factory=list)
    state: State = field(default_factory=dict)
    # For each attempt so far: its validation error, training error and loss, then its weights.
    leaders: list[np.ndarray] = field(default_factory=list)

    def run(self, show_progress: bool | None) -> np.ndarray:
        """Train, and return the best weights."""
        settings = self.optimizer
        if self.checkpoint is not None and Path(self.checkpoint).exists():
            self._restore(self.checkpoint)
        first_attempt, last_epoch = map(int, self.rows[-1][:2]) if self.rows else (0, -1)
        with progress_bar("Training", settings.epochs, show_progress) as show:
            for attempt in range(first_attempt, settings.attempts):
                start = last_epoch + 1 if attempt == first_attempt else 0
                if start == 0:
                    self.state = {"weights": self._starting_points(attempt)}
                if self.sharpened_loss:
                    self.training.loss = self.sharpened_loss(settings.sharpen ** min(attempt, 2))
                step = settings.stepper(self.training, self.state)
                for epoch in range(start, settings.epochs):
                    if epoch and (self._is_good_enough() or self._has_stalled(epoch)):
                        break
                    began = time.perf_counter()
                    rng = np.random.default_rng([self.seed, attempt, 1 + epoch])
                    candidate = self._run_epoch(step, epoch, rng)
                    self._record(attempt, epoch, candidate, began)
                    show(epoch + 1, f"loss {candidate.loss:.3f}, error {candidate.error:.3f}")
                if self.leaders[-1][1] <= settings.target_error:
                    break
        return min(self.leaders, key=_rank)[3:]

    @property
    def history(self) -> pd.DataFrame:
        return history_frame(np.array(self.rows))

    def _starting_points(self, attempt: int) -> np.ndarray:
        model, rng = self.training.model, np.random.default_rng([self.seed, attempt, 0])
        # A copy is redrawn, so that frozen parameters and warm weights survive in the model.
        scratch, points = copy.deepcopy(model), []
        for restart in range(self.optimizer.restarts):
            if not (self.warm_start and attempt == restart == 0):
                scratch.reset_parameters(rng)
            points.append(scratch.flat_weights())
        if self.sharpened_loss and self.optimizer.sharpen > 1 and attempt in (1, 2):
            points[0] = self.leaders[-1][3:]
        return np.array(points)

    def _run_epoch(self, step: Step, epoch: int, rng: np.random.Generator) -> Candidate:
        self.training.model.reseed(rng)
        self.training.model.train()
        # A user's module may draw from torch's generator, for dropout say.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(rng.integers(2**62)))
            candidate = step(epoch, rng)
        self.training.model.eval()
        return candidate

    def _is_good_enough(self) -> bool:
        target = self.optimizer.target_loss
        _, error, loss = self.leaders[-1][:3]
        return bool(target and error <= self.optimizer.target_error and loss < target)

    def _has_stalled(self, n_epochs: int) -> bool:
        if (patience := self.optimizer.patience) is None or n_epochs <= patience:
            return False
        losses = [row[2] for row in self.rows[-n_epochs:]]
        before = min(losses[:-patience])
        return min(losses[-patience:]) > before - 0.01 * abs(before)

    def _record(self, attempt: int, epoch: int, candidate: Candidate, began: float) -> None:
        weights, loss, error = candidate
        held_out = self.validation(weights[None]).errors[0] if self.validation else np.nan
        entry = np.concatenate([[np.nan_to_num(held_out), error, loss], weights])
        if epoch == 0:
            self.leaders.append(entry)
        elif _rank(entry) < _rank(self.leaders[-1]) or not self._can_compare_epochs():
            self.leaders[-1] = entry
        seconds = time.perf_counter() - began + (self.rows[-1][-1] if self.rows else 0)
        self.rows.append([attempt, epoch, loss, error, held_out, seconds])
        if self.checkpoint is not None:
            self._store(self.checkpoint)

    def _can_compare_epochs(self) -> bool:
        return self.validation is not None or self.optimizer.scores_are_exact(len(self.training))

    def _store(self, path: PathLike) -> None:
        arrays = {f"state.{name}": value for name, value in self.state.items()}
        for name, buffer in self.training.model.named_buffers():
            arrays[f"buffer.{name}"] = buffer.numpy(force=True)
        arrays |= {"rows": np.array(self.rows), "leaders": np.array(self.leaders)}
        write_arrays(path, "checkpoint", arrays, {"key": self.key, "seed": self.seed})

    def _restore(self, path: PathLike) -> None:
        arrays, details = read_arrays(path, "checkpoint")
        if details["key"] != self.key:
            raise ValueError(
                f"{path} is a checkpoint of a fit with other settings or data. "
                "Delete it, or pass another checkpoint path."
            )
        self.rows, self.leaders = arrays["rows"].tolist(), list(arrays["leaders"])
        self.state = {
            k.removeprefix("state."): v for k, v in arrays.items() if k.startswith("state.")
        }
        for name, buffer in self.training.model.named_buffers():
            buffer.copy_(torch.from_numpy(arrays[f"buffer.{name}"]))


def stored_seed(checkpoint: PathLike | None) -> int | None:
    if checkpoint is None or not Path(checkpoint).exists():
        return None
    return read_arrays(checkpoint, "checkpoint")[1]["seed"]


def history_frame(rows: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=COLUMNS).astype({"attempt": int, "epoch": int})


def _rank(entry: np.ndarray) -> tuple[float, ...]:
    return tuple(entry[:3])
