"""SPSA, for training with few circuits."""

from dataclasses import dataclass

import numpy as np

from .._checks import check_positive
from .objective import Candidate, Objective
from .optimizer import Optimizer, State, Step


@dataclass(frozen=True, kw_only=True)
class SPSA(Optimizer):
    """Simultaneous perturbation (Spall): two evaluations an epoch, however many weights there are.

    Steps are divided by the running size of the measured slopes, so the settings don't depend on
    the scale of the loss. See :class:`~pennylane_qgen.training.Optimizer` for more settings.

    Args:
        learning_rate: The typical first step of a weight, in radians.
        perturbation: How far each weight is moved to measure a slope.

    >>> data = qg.datasets.ClusterPhases(4).sample(3, seed=0)
    >>> qg.Classifier(qg.models.PhaseQCNN(4), qg.SPSA(epochs=100), seed=0).fit(*data).score(*data)
    1.0
    """

    learning_rate: float = 0.06
    perturbation: float = 0.08

    scores_are_exact = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("learning_rate", self.learning_rate)
        check_positive("perturbation", self.perturbation)

    def passes_per_epoch(self, n_weights: int) -> int:
        return 2 * self.restarts

    def stepper(self, objective: Objective, state: State) -> Step:
        state.setdefault("square", np.zeros(self.restarts))

        def step(epoch: int, rng: np.random.Generator) -> Candidate:
            weights = state["weights"]
            signs = rng.choice([-1.0, 1.0], weights.shape)
            # The exponents are Spall's.
            nudge = self.perturbation / (1 + epoch) ** 0.101 * signs
            rate = self.learning_rate / (1 + 10 * epoch / self.epochs) ** 0.602
            result = objective(np.concatenate([weights + nudge, weights - nudge]))
            plus, minus = result.losses.reshape(2, -1)
            state["square"] += max(0.1, 1 / (1 + epoch)) * ((plus - minus) ** 2 - state["square"])
            slopes = (plus - minus) / (np.sqrt(state["square"]) + 1e-12)
            state["weights"] = weights - rate * slopes[:, None] * signs
            best = int(np.argmin(plus + minus))
            error = result.errors.reshape(2, -1)[:, best].mean()
            loss = float(plus[best] + minus[best]) / 2
            return result.candidate(best)._replace(
                weights=state["weights"][best], loss=loss, error=float(error)
            )

        return step
