"""L-BFGS on many starting points at once."""

from dataclasses import dataclass

import numpy as np

from .._checks import check_count, check_positive
from .objective import Candidate, Objective
from .optimizer import Optimizer, State, Step


@dataclass(frozen=True, kw_only=True)
class LBFGS(Optimizer):
    """Limited-memory BFGS. See :class:`~pennylane_qgen.training.Optimizer` for more settings.

    An epoch is one evaluation. Each restart does its own backtracking, so none waits for another's
    line search, and all share one batched call. It needs exact losses, and suffers under shots.

    Args:
        memory: How many past steps shape the next.
        max_step: The longest step, in radians.

    >>> data = qg.datasets.ClusterPhases(4).sample(3, seed=0)
    >>> qg.Classifier(qg.models.PhaseQCNN(4), qg.LBFGS(epochs=40), seed=0).fit(*data).score(*data)
    1.0
    """

    attempts: int = 3
    memory: int = 20
    max_step: float = 1.0

    uses_gradients = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("memory", self.memory)
        check_positive("max_step", self.max_step)

    def stepper(self, objective: Objective, state: State) -> Step:
        n_starts, n_weights = state["weights"].shape
        state.setdefault("loss", np.full(n_starts, np.inf))
        for name in ("gradient", "move"):
            state.setdefault(name, np.zeros((n_starts, n_weights)))
        for name in ("moves", "changes"):
            state.setdefault(name, np.zeros((self.memory, n_starts, n_weights)))

        def step(epoch: int, rng: np.random.Generator) -> Candidate:
            move = state["move"]
            result = objective(state["weights"] + move, gradient=True)
            change = result.gradients - state["gradient"]
            accepted = result.losses <= state["loss"] + 1e-4 * _dot(state["gradient"], move)[:, 0]
            curved = accepted & (_dot(move, change)[:, 0] > 1e-12)
            for name, newest in (("moves", move), ("changes", change)):
                state[name][:, curved] = np.concatenate([newest[None], state[name][:-1]])[:, curved]
            state["loss"][accepted] = result.losses[accepted]
            state["weights"][accepted] = result.weights[accepted]
            state["gradient"][accepted] = result.gradients[accepted]
            direction = _descent(state["gradient"], state["moves"], state["changes"])
            direction /= np.maximum(1, np.sqrt(_dot(direction, direction)) / self.max_step)
            state["move"] = np.where(accepted[:, None], direction, 0.3 * move)
            return result.best()

        return step


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...p,...p->...", a, b)[..., None]


def _descent(gradient: np.ndarray, moves: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """The two-loop recursion. The newest pair is first, and unfilled pairs are zero."""
    curvatures = _dot(moves, changes)
    inverses = np.divide(1, curvatures, out=np.zeros_like(curvatures), where=curvatures > 0)
    direction, factors = -gradient, []
    for move, change, inverse in zip(moves, changes, inverses, strict=True):
        factors.append(inverse * _dot(move, direction))
        direction = direction - factors[-1] * change
    lengths = _dot(changes[0], changes[0])
    direction *= np.divide(curvatures[0], lengths, out=np.ones_like(lengths), where=lengths > 0)
    for k in reversed(range(len(moves))):
        direction += moves[k] * (factors[k] - inverses[k] * _dot(changes[k], direction))
    return direction
