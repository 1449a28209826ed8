"""Adam, on whole data sets or on mini-batches."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from .._checks import check_choice, check_count, check_positive
from ..models.tensors import as_reals, fill
from .objective import Candidate, Objective
from .optimizer import Optimizer, State, Step
from .restarts import restarts_of

_WARM_UP = 0.15


@dataclass(frozen=True, kw_only=True)
class Adam(Optimizer):
    """``torch.optim.Adam``. See :class:`~pennylane_qgen.training.Optimizer` for more settings.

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
    compares_losses = False
    # An epoch's loss is from before its steps, so like a plain loop it keeps the last weights.
    scores_are_exact = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("learning_rate", self.learning_rate)
        check_choice("schedule", self.schedule, ["constant", "cosine", "one-cycle"])
        if self.batch_size is not None:
            check_count("batch_size", self.batch_size)
        if self.max_gradient_norm is not None:
            check_positive("max_gradient_norm", self.max_gradient_norm)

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
        restarts = restarts_of(objective, state, self.restarts)
        adam = torch.optim.Adam(restarts.parameters, foreach=True)

        def step(epoch: int, rng: np.random.Generator) -> Candidate:
            if not adam.state:
                _share_memory(adam, restarts.parameters, state, epoch * n_batches)
            batches = np.array_split(rng.permutation(n) if n_batches > 1 else range(n), n_batches)
            scores = np.zeros((2, self.restarts))
            for index, batch in enumerate(batches, start=epoch * n_batches):
                scores += restarts.differentiate(batch) * len(batch) / n
                if self.max_gradient_norm:
                    restarts.clip(self.max_gradient_norm)
                adam.param_groups[0]["lr"] = float(self.rate(index / (self.epochs * n_batches)))
                adam.step()
            best = int(np.lexsort(scores)[0])
            return restarts.candidate(best, *scores[:, best].tolist())

        return step


@dataclass(frozen=True)
class _Joined:
    """Live tensors, which become one flat array only when a checkpoint is written."""

    tensors: list[torch.Tensor]

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.concatenate([as_reals(tensor).ravel() for tensor in self.tensors], dtype=float)


def _share_memory(
    adam: torch.optim.Adam, parameters: list[Any], state: State, n_steps: int
) -> None:
    """Start torch's Adam from what `state` holds, and let `state` follow it from there."""
    for name, torch_name in {"steps": "step", "mean": "exp_avg", "square": "exp_avg_sq"}.items():
        is_count = name == "steps"
        tensors = [
            torch.tensor(float(n_steps)) if is_count else torch.zeros_like(p) for p in parameters
        ]
        if name in state:
            ends = np.cumsum([as_reals(tensor).size for tensor in tensors])
            for tensor, part in zip(tensors, np.split(state[name].ravel(), ends[:-1]), strict=True):
                fill(tensor, part)
        for parameter, tensor in zip(parameters, tensors, strict=True):
            adam.state[parameter][torch_name] = tensor
        state[name] = _Joined(tensors)
