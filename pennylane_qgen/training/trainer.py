"""From an estimator's checked data to the trained model."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .._checks import check_count, check_fraction
from .._digest import digest
from .._files import PathLike
from ..devices.hardware.ledger import Entry
from ..devices.plugins.profiles import profile_of
from ..models import Model
from .behaviour import behaviour
from .checkpoint import Checkpoint
from .objective import Goal, Objective
from .optimizer import Optimizer
from .progress import Progress
from .recipes import find_optimizer
from .search import Search


@dataclass
class Trainer:
    """What an estimator with these settings would do with `batch`, starting from `model`."""

    model: Model
    batch: Any
    asked_optimizer: Optimizer | str | None
    validation_fraction: float
    warm_start: bool
    train_shots: int | None

    @cached_property
    def n_held_out(self) -> int:
        fraction = check_fraction("validation_fraction", self.validation_fraction)
        if (count := int(np.ceil(fraction * len(self.batch)))) >= len(self.batch):
            raise ValueError(f"validation_fraction={fraction} leaves no samples to train on.")
        return count

    @cached_property
    def first_model(self) -> Model:
        """One that the fit could start from, with the same weights for every seed."""
        if not self.model.trainable_parameters():
            raise ValueError(
                "the model has no trainable weights: none of them requires a gradient."
            )
        return self.model.warm(self.batch) if self.warm_start else self.model.fresh(0, self.batch)

    @cached_property
    def optimizer(self) -> Optimizer:
        n_train = len(self.batch) - self.n_held_out
        return find_optimizer(self.asked_optimizer, self.first_model, self.batch, n_train)

    def split(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows to train on, and those that are held out."""
        order = np.random.default_rng(seed).permutation(len(self.batch))
        return np.sort(order[self.n_held_out :]), np.sort(order[: self.n_held_out])

    def circuits(self) -> list[Entry]:
        """The most that it could send."""
        model, optimizer = self.first_model, self.optimizer
        passes = optimizer.passes_per_epoch(len(model.flat_weights()))
        step = getattr(optimizer, "batch_size", None)
        stages = [(passes, len(self.batch) - self.n_held_out, step, optimizer.uses_gradients)]
        if self.n_held_out:
            stages.append((1, self.n_held_out, None, False))
        epochs = optimizer.epochs * optimizer.attempts
        return [
            each._replace(
                circuits=each.circuits * runs * epochs, batches=each.batches * runs * epochs
            )
            for runs, n_rows, step, gradient in stages
            for each in model.circuits_for(self.batch, n_rows, step, gradient=gradient)
        ]

    def price(self) -> int:
        """The most circuits that it could send to paid devices."""
        return sum(each.circuits for each in self.circuits() if profile_of(each.device).is_remote)

    def checkpoint(
        self, path: PathLike, goal: Goal, seed: int | None, is_one_of_many: bool
    ) -> Checkpoint:
        """Fits that share a path, as under cross-validation, each get a file beside it."""
        model = behaviour(self.first_model, self.batch, goal)
        settings = self.optimizer, self.n_held_out, self.train_shots, self.warm_start

        def known_by(model_digest: str) -> Checkpoint:
            key, file = digest((model_digest, settings, self.batch, goal.targets)), Path(path)
            if is_one_of_many:
                others = filter(None, model.settings.values())
                file = file.with_stem(f"{file.stem}-{digest((key, seed, *others))[:12]}")
            return Checkpoint(file, key, model.settings)

        checkpoint = known_by(model.format_2_digest)
        if not checkpoint.is_written():
            checkpoint = known_by(model.digest)
        if seed is not None and checkpoint.seed() not in (None, seed):
            raise checkpoint.foreign()
        return checkpoint

    def run(
        self, goal: Goal, seed: int, checkpoint: Checkpoint | None, show_progress: bool | None
    ) -> tuple[Model, Progress]:
        training, validation = (
            Objective(self.model, self.batch, goal, rows) for rows in self.split(seed)
        )
        shots = None if self.train_shots is None else check_count("train_shots", self.train_shots)
        options = self.warm_start, shots, checkpoint
        search = Search(self.model, self.optimizer, training, validation or None, seed, *options)
        return search.run(show_progress)


def prepared(model: Model, inputs: Any) -> Any:
    with torch.no_grad():
        batch = model.prepare(inputs)
    return batch.detach() if isinstance(batch, torch.Tensor) else batch
