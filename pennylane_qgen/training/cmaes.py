"""CMA-ES, the optimizer of the generalization paper."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import TooLargeError, check_count, check_positive
from .objective import Candidate, Objective
from .optimizer import Optimizer, State, Step

# Its covariance matrix grows with the square of this.
MOST_WEIGHTS = 5000


@dataclass(frozen=True, kw_only=True)
class CMAES(Optimizer):
    """CMA-ES, from the ``cma`` package. A whole generation is one call to the model.

    See :class:`~pennylane_qgen.training.Optimizer` for more settings. The paper reruns the search
    until it fits, which is `attempts`.

    Args:
        sigma: The initial step size.
        population: Candidates a generation. The default is 4 + ⌊3 ln P⌋ for P weights.

    >>> data = qg.datasets.ClusterPhases(4).sample(3, seed=0)
    >>> qg.Classifier(qg.models.PhaseQCNN(4), qg.CMAES(epochs=40), seed=0).fit(*data).score(*data)
    1.0
    """

    epochs: int = 400
    attempts: int = 3
    sigma: float = 0.7
    population: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("sigma", self.sigma)
        if self.population is not None:
            check_count("population", self.population, 2)

    def passes_per_epoch(self, n_weights: int) -> int:
        return self.restarts * (self.population or 4 + int(3 * np.log(n_weights)))

    def stepper(self, objective: Objective, state: State) -> Step:
        starts = state["weights"]
        if starts.shape[1] > MOST_WEIGHTS:
            raise TooLargeError(
                f"CMA-ES is limited to {MOST_WEIGHTS} weights, but got {starts.shape[1]}. Use Adam."
            )
        size = self.passes_per_epoch(starts.shape[1]) // self.restarts
        # The draws depend on the starting point alone, so replaying the losses restores a search.
        rng = np.random.default_rng(starts.view(np.uint32).ravel())
        searches = [self._search(start, size, rng) for start in starts]

        def ask() -> np.ndarray:
            return np.array([search.ask() for search in searches])

        def tell(candidates: np.ndarray, losses: np.ndarray) -> None:
            for search, each, values in zip(searches, candidates, losses, strict=True):
                search.tell(list(each), list(values))

        for losses in state.setdefault("losses", np.empty((0, self.restarts, size))):
            tell(ask(), losses)

        def step(epoch: int, rng: np.random.Generator) -> Candidate:
            candidates = ask()
            result = objective(np.concatenate(candidates.swapaxes(0, 1)))
            losses = result.losses.reshape(1, size, self.restarts).swapaxes(1, 2)
            tell(candidates, losses[0])
            state["losses"] = np.concatenate([state["losses"], losses])
            return result.best()

        return step

    def _search(self, start: np.ndarray, size: int, rng: np.random.Generator) -> Any:
        with warnings.catch_warnings(action="ignore"):
            import cma

        # A NaN seed leaves NumPy's global generator alone.
        options: dict[str, Any] = {"popsize": size, "verbose": -9, "seed": np.nan, "CMA_mirrors": 0}
        options["randn"] = lambda *shape: rng.standard_normal(shape)
        return cma.CMAEvolutionStrategy(start, self.sigma, options)
