"""A model, its data and a loss, as a function of flat weights."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

from ..losses import Loss
from ..models import Model


class Candidate(NamedTuple):
    """Weights, with their loss and error on the training set."""

    weights: np.ndarray
    loss: float
    error: float


@dataclass
class Evaluation:
    """The loss, the error and perhaps the gradient of each row of `weights`."""

    weights: np.ndarray
    losses: np.ndarray
    errors: np.ndarray
    gradients: np.ndarray

    def best(self) -> Candidate:
        """The row with the fewest mistakes, and among those the lowest loss."""
        row = np.lexsort([self.losses, self.errors])[0]
        return Candidate(self.weights[row].copy(), float(self.losses[row]), float(self.errors[row]))


class Objective:
    """Evaluates a whole population of weights in one call, on `rows` of the data."""

    def __init__(
        self, model: Model, batch: Any, targets: np.ndarray, loss: Loss, rows: np.ndarray
    ) -> None:
        self.model, self.loss = model, loss
        self.batch, self.targets, self.rows = batch, targets, rows

    def __len__(self) -> int:
        return len(self.rows)

    def __call__(
        self, weights: np.ndarray, subset: np.ndarray | None = None, *, gradient: bool = False
    ) -> Evaluation:
        rows = self.rows if subset is None else self.rows[subset]
        population = torch.tensor(weights, requires_grad=gradient)
        losses, errors = np.zeros((2, len(weights)))
        # Chunks keep memory flat however large the data set and the population are.
        size = max(1, self.model.chunk_size // len(weights))
        for chunk in np.split(rows, range(size, len(rows), size)):
            share, targets = len(chunk) / len(rows), self.targets[chunk]
            with torch.set_grad_enabled(gradient):
                output = self.model.run_population(population, self.batch[chunk])
                values = self.loss(output, targets)
            if gradient:
                values.backward(torch.full_like(values, share))
            losses += share * values.numpy(force=True)
            predicted = self.model.head.predict(output.detach()).numpy(force=True)
            errors += (predicted != targets).sum(-1)
        gradients = np.empty(0) if population.grad is None else population.grad.numpy()
        if not (np.isfinite(losses).all() and np.isfinite(gradients).all()):
            raise FloatingPointError("the loss or its gradient is not finite. Check a custom loss.")
        return Evaluation(weights, losses, errors / len(rows), gradients)
