"""Adam, on whole data sets or on mini-batches."""

from dataclasses import dataclass

import numpy as np

from .._checks import check_choice, check_count, check_positive
from .objective import Candidate, Evaluation, Objective
from .optimizer import Optimizer, State, Step

_WARM_UP = 0.15


@dataclass(frozen=True, kw_only=True)
class Adam(Optimizer):
    """Adam (Kingma and Ba). See :class:`~pennylane_qgen.training.Optimizer` for more settings.

    Args:
        learning_rate: The rate, or its peak under a schedule.
        batch_size: Samples a step. None takes the whole training set.
        schedule: ``"constant"``, ``"cosine"`` decay, or ``"one-cycle"``, which warms up first.
        max_gradient_norm: Longer gradients are shortened to this.

    >>> qg.Adam(learning_rate=0.008, batch_size=1024, schedule="constant").epochs
    200
    """

    learning_rate: float = 0.05
    batch_size: int | None = None
    schedule: str = "cosine"
    max_gradient_norm: float | None = None

    uses_gradients = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("learning_rate", self.learning_rate)
        check_choice("schedule", self.schedule, ["constant", "cosine", "one-cycle"])
        if self.batch_size is not None:
            check_count("batch_size", self.batch_size)
        if self.max_gradient_norm is not None:
            check_positive("max_gradient_norm", self.max_gradient_norm)

    def scores_are_exact(self, n_samples: int) -> bool:
        return self.batch_size is None or self.batch_size >= n_samples

    def rate(self, progress: float) -> float:
        """The learning rate at `progress`, which runs from 0 to 1."""
        if self.schedule == "constant":
            return self.learning_rate
        if self.schedule == "one-cycle":
            if progress < _WARM_UP:
                return self.learning_rate * (0.04 + 0.96 * progress / _WARM_UP)
            progress = (progress - _WARM_UP) / (1 - _WARM_UP)
        return self.learning_rate * (1 + np.cos(np.pi * progress)) / 2

    def stepper(self, objective: Objective, state: State) -> Step:
        n = len(objective)
        n_batches = -(-n // (self.batch_size or n))
        for moment in ("mean", "square"):
            state.setdefault(moment, np.zeros_like(state["weights"]))

        def step(epoch: int, rng: np.random.Generator) -> Candidate:
            batches = np.array_split(rng.permutation(n) if n_batches > 1 else range(n), n_batches)
            losses, errors = np.zeros((2, self.restarts))
            for index, batch in enumerate(batches, start=epoch * n_batches):
                result = objective(state["weights"], batch, gradient=True)
                losses += result.losses * len(batch) / n
                errors += result.errors * len(batch) / n
                self._update(state, result.gradients, index, self.epochs * n_batches)
            if n_batches == 1:
                return result.best()
            return Evaluation(state["weights"], losses, errors, result.gradients).best()

        return step

    def _update(self, state: State, gradients: np.ndarray, index: int, n_steps: int) -> None:
        if self.max_gradient_norm:
            norms = np.linalg.norm(gradients, axis=1, keepdims=True)
            gradients = gradients / np.maximum(1, norms / self.max_gradient_norm)
        state["mean"] += 0.1 * (gradients - state["mean"])
        state["square"] += 0.001 * (gradients**2 - state["square"])
        mean = state["mean"] / (1 - 0.9 ** (index + 1))
        spread = np.sqrt(state["square"] / (1 - 0.999 ** (index + 1)))
        state["weights"] = state["weights"] - self.rate(index / n_steps) * mean / (spread + 1e-8)
