"""A model's loss and error on some rows of a data set."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch

from ..losses import Loss
from ..models import Model
from ..models.tensors import as_reals

Buffers = dict[str, torch.Tensor]


def misclassified(
    scores: np.ndarray, targets: np.ndarray, among: np.ndarray | None = None
) -> np.ndarray:
    """Whether each row is wrong. As in ``predict``, only the outcomes `among` compete."""
    among = np.arange(scores.shape[-1]) if among is None else among
    return among[scores[..., among].argmax(-1)] != targets


class Goal(NamedTuple):
    """What a fit aims at."""

    targets: np.ndarray
    #: Takes outputs with a population axis in front.
    loss: Loss
    #: The error of each row, from the head's scores and the targets.
    error: Callable[[np.ndarray, np.ndarray], np.ndarray] = misclassified
    #: Whether `loss` is the model's own, which the model may compute better and a search sharpen.
    is_default: bool = False
    #: Unless the loss is a mean over the samples, it always gets a batch whole.
    is_mean: bool = True


class Candidate(NamedTuple):
    """A model in training or flat weights, with their loss and error on the training set."""

    weights: Model | np.ndarray
    loss: float
    error: float
    #: What goes with flat weights, such as BatchNorm's statistics.
    buffers: Buffers | None = None


@dataclass
class Evaluation:
    """The loss, the error and perhaps the gradient of each row of `weights`."""

    weights: np.ndarray
    losses: np.ndarray
    errors: np.ndarray
    gradients: np.ndarray
    buffers: list[Buffers] = field(default_factory=list)

    def candidate(self, row: int) -> Candidate:
        scores = float(self.losses[row]), float(self.errors[row])
        return Candidate(
            self.weights[row].copy(), *scores, self.buffers[row] if self.buffers else None
        )

    def best(self) -> Candidate:
        """The row with the fewest mistakes, and among those the lowest loss."""
        return self.candidate(np.lexsort([self.losses, self.errors])[0])


class Objective:
    """Calling it evaluates rows of flat weights on `rows` of the data."""

    def __init__(self, model: Model, batch: Any, goal: Goal, rows: np.ndarray) -> None:
        #: A model for each restart. One will do for a model that runs populations.
        self.members = [model]
        self.loss = None if goal.is_default else goal.loss
        self.error, self.is_mean, self.sharpen = goal.error, goal.is_mean, 1.0
        self.batch, self.targets, self.rows = batch, goal.targets, rows
        #: The trainable parameters that no gradient has reached yet, once one has been taken.
        self.unreached: set[str] | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def runs_populations(self) -> bool:
        return hasattr(self.members[0], "run_population")

    def __call__(
        self, weights: np.ndarray, subset: np.ndarray | None = None, *, gradient: bool = False
    ) -> Evaluation:
        """Row r belongs to restart r modulo their number."""
        if self.runs_populations:
            population = torch.tensor(weights, requires_grad=gradient)
            losses, errors = self.of_population(population, subset)
            slopes = np.empty(0) if population.grad is None else population.grad.numpy()
            return Evaluation(weights, losses, errors, slopes)
        losses, errors = np.empty((2, len(weights)))
        result = Evaluation(weights, losses, errors, np.empty(weights.shape if gradient else 0))
        for row, each in enumerate(weights):
            model = self.members[row % len(self.members)]
            model.set_flat_weights(each)
            result.losses[row], result.errors[row] = self.of_model(model, subset, gradient=gradient)
            result.buffers.append({name: b.clone() for name, b in model.named_buffers()})
            if gradient:
                result.gradients[row] = _flat_gradient(model)
        return result

    def of_model(
        self, model: Model, subset: np.ndarray | None = None, *, gradient: bool = False
    ) -> tuple[float, float]:
        """The loss and the error. With `gradient`, the parameters' ``grad`` is the loss's."""
        model.zero_grad()
        rows = self.rows if subset is None else self.rows[subset]
        can_split = model.splits_batches()
        size = model.chunk_size if can_split else len(rows)
        total, mistakes = 0.0, 0.0
        with model.routing(), torch.set_grad_enabled(gradient):
            for part in _split(rows, size if self.is_mean else len(rows)):
                targets, share = self.targets[part], len(part) / len(rows)
                if self.loss is None:
                    loss, scores = model.default_loss(
                        self._inputs(model, part), targets, self.sharpen
                    )
                else:
                    output = torch.cat(
                        [model.run(self._inputs(model, c)) for c in _split(part, size)]
                    )
                    loss, scores = self.loss(output[None], targets)[0], model.head.scores(output)
                if gradient:
                    _backward(loss, share)
                total += share * loss.item()
                mistakes += float(self.error(as_reals(scores), targets).sum())
        grads = {n: p.grad for n, p in model.trainable_parameters().items()} if gradient else {}
        _check_finite(total, [grad for grad in grads.values() if grad is not None])
        if gradient:
            names = grads if self.unreached is None else self.unreached
            self.unreached = {n for n in names if (g := grads[n]) is None or not _has_any(g)}
        return total, mistakes / len(rows)

    def of_population(
        self, weights: torch.Tensor, subset: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The loss and the error of each row of `weights`. Sets its ``grad``, if it has one."""
        model: Any = self.members[0]
        weights.grad, rows = None, self.rows if subset is None else self.rows[subset]
        losses, errors = np.zeros((2, len(weights)))
        # Chunks keep memory flat however large the data set and the population are.
        size = max(1, model.chunk_size // len(weights))
        with model.routing(), torch.set_grad_enabled(weights.requires_grad):
            for part in _split(rows, size if self.is_mean else len(rows)):
                targets, share = self.targets[part], len(part) / len(rows)
                chunks = (self._inputs(model, chunk) for chunk in _split(part, size))
                output = torch.cat([model.run_population(weights, chunk) for chunk in chunks], 1)
                if self.loss is None:
                    values = model.head.loss(output, targets, self.sharpen * model.head.sharpness)
                else:
                    values = self.loss(output, targets)
                if weights.requires_grad:
                    _backward(values, share)
                losses += share * values.numpy(force=True)
                errors += self.error(as_reals(model.head.scores(output.detach())), targets).sum(-1)
        _check_finite(losses.sum(), [] if weights.grad is None else [weights.grad])
        return losses, errors / len(rows)

    def _inputs(self, model: Model, rows: np.ndarray) -> Any:
        return model.augment(self.batch[rows]) if model.training else self.batch[rows]


def _split(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _backward(loss: torch.Tensor, share: float) -> None:
    if loss.requires_grad:
        loss.backward(torch.full_like(loss, share))


def _has_any(gradient: torch.Tensor) -> bool:
    return bool(gradient.to_dense().any())


def _flat_gradient(model: Model) -> np.ndarray:
    parameters = model.trainable_parameters().values()
    grads = (torch.zeros_like(p) if p.grad is None else p.grad.to_dense() for p in parameters)
    return np.concatenate([as_reals(grad).ravel() for grad in grads])


def _check_finite(loss: float, gradients: list[torch.Tensor]) -> None:
    if not (np.isfinite(loss) and all(gradient.sum().isfinite() for gradient in gradients)):
        raise FloatingPointError(
            "the loss or its gradient is not finite. Check a custom loss, and the inputs' size."
        )
