"""The restarts of a fit as parameters for a torch optimizer."""

import numpy as np
import torch

from .objective import Candidate, Objective
from .optimizer import State


class ModuleRestarts:
    """A module for each restart, with parameters and buffers of its own."""

    def __init__(self, objective: Objective, state: State) -> None:
        self.objective = objective
        # From here on the modules hold the weights.
        for member, weights in zip(objective.members, state.pop("weights", ()), strict=False):
            member.set_flat_weights(weights)
        self._groups = [list(m.trainable_parameters().values()) for m in objective.members]
        self.parameters = [parameter for group in self._groups for parameter in group]

    def differentiate(self, subset: np.ndarray) -> np.ndarray:
        """Set the gradients, and return the losses and the errors, with shape (2, restarts)."""
        members = self.objective.members
        return np.transpose([self.objective.of_model(m, subset, gradient=True) for m in members])

    def clip(self, max_norm: float) -> None:
        for group in self._groups:
            torch.nn.utils.clip_grad_norm_(group, max_norm)

    def candidate(self, restart: int, loss: float, error: float) -> Candidate:
        return Candidate(self.objective.members[restart], loss, error)


class PopulationRestarts:
    """A row of one tensor for each restart, for a model that runs them all in one call."""

    def __init__(self, objective: Objective, state: State) -> None:
        # The tensor shares its memory with the state, which is what a checkpoint holds.
        self.objective, self._weights = objective, state["weights"]
        self.parameters = [torch.from_numpy(self._weights).requires_grad_()]

    def differentiate(self, subset: np.ndarray) -> np.ndarray:
        return np.array(self.objective.of_population(self.parameters[0], subset))

    def clip(self, max_norm: float) -> None:
        if (gradients := self.parameters[0].grad) is not None:
            gradients.renorm_(2, 0, max_norm)

    def candidate(self, restart: int, loss: float, error: float) -> Candidate:
        return Candidate(self._weights[restart].copy(), loss, error)


def restarts_of(
    objective: Objective, state: State, count: int
) -> ModuleRestarts | PopulationRestarts:
    is_population = len(objective.members) < count
    return (PopulationRestarts if is_population else ModuleRestarts)(objective, state)
