"""A model with a linear map to a regressor's targets, as the one model that a fit trains."""

import copy
from typing import Any, Self

import numpy as np
import pennylane as qml
import torch
from pennylane.typing import TensorLike

from .._checks import Seed
from ..devices.hardware.ledger import dry_run
from ..devices.running.seeding import seeded
from ..models import Model
from ..models.model import Recipe
from ..models.tensors import fill
from ..templates import Head

# A model that runs its restarts side by side for a classifier must run them in turn here.
_MOST_RESTARTS = 3


class NumbersHead(Head):
    """Takes the output as it is."""

    def __init__(self) -> None:
        self.wires, self.n_classes, self.sharpness = qml.wires.Wires([]), 0, 1.0

    def scores(self, output: TensorLike) -> TensorLike:
        return output


class MappedModel(Model):
    """A linear map of the values of `inner`, which gives targets less `centre`, over `spread`."""

    #: A row for each target, whose last entry is the offset. `warm` and `fresh` make it.
    map: torch.nn.Parameter

    def __init__(self, inner: Model, centre: np.ndarray, spread: np.ndarray) -> None:
        super().__init__()
        self.inner, self.centre, self.spread = inner, centre, spread
        self.head, self.backend, self.chunk_size = NumbersHead(), inner.backend, inner.chunk_size
        self.feature_names = inner.feature_names
        self.register_parameter("map", None)

    def prepare(self, inputs: Any) -> Any:
        return self.inner.prepare(inputs)

    def run(self, batch: Any) -> torch.Tensor:
        values = self.inner.values(batch).to(self.map)
        return values @ self.map[:, :-1].T + self.map[:, -1]

    def reset_parameters(self, seed: Seed = 0) -> None:
        self.inner.reset_parameters(seed)
        fill(self.map, self._first_map(self.map.shape[1] - 1))

    def for_one_fit(self, seed: Seed) -> Self:
        return type(self)(self.inner.for_one_fit(seed), self.centre, self.spread)

    def fresh(self, seed: Seed, batch: Any) -> Self:
        return self._around(self.inner.fresh(seed, batch), batch)

    def warm(self, batch: Any) -> Self:
        return self._around(self.inner.warm(batch), batch)

    def unwrapped(self) -> Model:
        """The inner model, with this map in the targets' own units as its ``target_map``."""
        rows = self.map.numpy(force=True) * self.spread[:, None]
        rows[:, -1] += self.centre
        self.inner.target_map, self.inner.feature_names = rows.tolist(), self.feature_names
        return self.inner

    def recipe(self, batch: Any, n_samples: int) -> Recipe:
        name, settings = self.inner.recipe(batch, n_samples)
        # Further attempts are for fitting every label, and a squared error never reaches 0.
        restarts = min(settings.get("restarts", 1), _MOST_RESTARTS)
        return Recipe(name, settings | {"restarts": restarts, "attempts": 1, "target_loss": None})

    def splits_batches(self) -> bool:
        return self.inner.splits_batches()

    def _around(self, inner: Model, batch: Any) -> Self:
        model = type(self)(inner, self.centre, self.spread)
        with seeded(0), dry_run(), inner.routing(), torch.no_grad():
            n_values = copy.deepcopy(inner).eval().values(batch[:1]).shape[1]
        if n_values < (n_targets := len(self.centre)):
            raise ValueError(
                f"y has {n_targets} targets, but the model gives only {n_values} "
                f"value{'s' if n_values > 1 else ''} for each input. Measure at least {n_targets}."
            )
        if (rows := np.array(inner.target_map)).shape == (n_targets, n_values + 1):
            rows[:, -1] -= self.centre
            rows /= self.spread[:, None]
        else:
            rows = self._first_map(n_values)
        model.map = torch.nn.Parameter(torch.tensor(rows, device=inner.like.device))
        return model

    def _first_map(self, n_values: int) -> np.ndarray:
        """Target k starts as value k."""
        return np.eye(len(self.centre), n_values + 1)
