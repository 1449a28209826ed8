"""Theorem 3 and Algorithm 1: mixing approximations into a well-conditioned matrix."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import Seed, TooLargeError, check_choice, check_positive, import_extra
from ..states import States, as_states
from .gram import gram_matrix
from .protocols import Preparation, Protocol, approximate

MOST_STATES = 100


class SolverError(RuntimeError):
    """The solver reached no answer. That says nothing about whether there is one."""


@dataclass(frozen=True, eq=False)
class Mixtures:
    """The result of Algorithm 1. Auxiliary state j is Σ_k alpha[j, k] · approximations[j][k].

    Attributes:
        feasible: Whether the constraints can be met. If not, `alpha` and `matrix` are None.
        alpha: The weights, with shape (states, protocols).
        matrix: Ŵ, the traces between the states and the auxiliary states.
        approximations: For each state and protocol, the preparations that it mixes evenly.
    """

    feasible: bool
    alpha: np.ndarray | None
    matrix: np.ndarray | None
    approximations: list[list[list[Preparation]]]

    @property
    def condition_number(self) -> float:
        """That of Ŵ."""
        return np.inf if self.matrix is None else float(np.linalg.cond(self.matrix))

    def terms(self) -> tuple[list[Preparation], np.ndarray]:
        """The preparations in use, and the weight of each in each auxiliary state."""
        if self.alpha is None:
            raise ValueError(
                "these mixtures are infeasible, so they can't memorize. Add better protocols, "
                "or lower kappa."
            )
        preparations, weights = [], []
        for j, k in zip(*np.nonzero(self.alpha), strict=True):
            mixed = self.approximations[j][k]
            preparations += mixed
            weights += [np.eye(len(self.alpha))[j] * self.alpha[j, k] / len(mixed)] * len(mixed)
        return preparations, np.array(weights)

    def __repr__(self) -> str:
        if self.alpha is None:
            return "Mixtures(infeasible)"
        return (
            f"Mixtures(feasible, condition number {self.condition_number:.3g}, "
            f"sum of |alpha| {np.abs(self.alpha).sum():.3g})"
        )


def find_mixtures(
    states: Any, protocols: Sequence[Protocol], kappa: float, *, norm: str = "l1", seed: Seed = 0
) -> Mixtures:
    """Algorithm 1: the least weights α with (Ŵ + Ŵᵀ)/2 ⪰ κ and ‖Ŵ‖ ≤ N. It needs the ``sdp`` extra.

    Ŵ is not symmetric, so this is our reading of Eq. 22. It is sufficient for the smallest singular
    value of Ŵ to be at least κ, but not necessary.

    Args:
        states: Pure states.
        protocols: Approximation protocols, such as :class:`MPSCircuit`.
        kappa: The least singular value that Ŵ may have.
        norm: ``"l1"``, which uses few of the approximations, or ``"l2"``.
        seed: For the protocols.

    Returns:
        The :class:`Mixtures`, which :func:`memorize` takes as its `approximation`.

    Raises:
        SolverError: If the solver fails. An infeasible problem is a result, not an error.

    >>> states, _ = qg.datasets.ClusterPhases(4).sample(3, seed=0)
    >>> qg.memorization.find_mixtures(states, [qg.memorization.MPSCircuit()], kappa=0.1).feasible
    True
    """
    states, rng = as_states(states), np.random.default_rng(seed)
    check_positive("kappa", kappa)
    check_choice("norm", norm, ["l1", "l2"])
    if len(states) > MOST_STATES:
        raise TooLargeError(
            f"the program is limited to {MOST_STATES} states, but got {len(states)}."
        )
    if not protocols:
        raise ValueError("protocols is empty. Pass at least one, such as MPSCircuit().")
    by_protocol = [approximate(states, protocol, rng) for protocol in protocols]
    traces = np.array([[_traces(states, mixed) for mixed in each] for each in by_protocol]).T
    approximations = [list(each) for each in zip(*by_protocol, strict=True)]
    alpha = _solve(traces, kappa, norm)
    matrix = None if alpha is None else (traces * alpha).sum(-1)
    return Mixtures(alpha is not None, alpha, matrix, approximations)


def _traces(states: States, mixed: list[Preparation]) -> np.ndarray:
    return gram_matrix(states, [preparation.state for preparation in mixed]).mean(1)


def _solve(traces: np.ndarray, kappa: float, norm: str) -> np.ndarray | None:
    """`traces[i, j, k]` is tr(ρᵢ σ_k^j)."""
    cp = import_extra("cvxpy", "sdp")
    n = len(traces)
    alpha = cp.Variable(traces.shape[1:])
    matrix = cp.vstack([traces[:, j] @ alpha[j] for j in range(n)]).T
    objective = cp.Minimize(cp.norm(cp.vec(alpha, order="C"), 1 if norm == "l1" else 2))
    symmetric, highest = (matrix + matrix.T) / 2, cp.Variable()

    def status_of(problem: Any) -> str:
        try:
            # An inaccurate answer is checked below, so cvxpy's warning would only mislead.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                problem.solve(solver=cp.CLARABEL)
        except cp.SolverError:
            return cp.SOLVER_ERROR
        return problem.status

    # The norm's cone is four times the size and seldom binds. The diagonal bound follows from it.
    for ceiling in (cp.diag(matrix) <= n, cp.sigma_max(matrix) <= n):
        status = status_of(cp.Problem(objective, [symmetric >> kappa * np.eye(n), ceiling]))
        if status == cp.INFEASIBLE:
            return None
        if status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
            # Asking for the highest κ settles a doubtful case, because that always has an answer.
            limit = cp.Problem(cp.Maximize(highest), [symmetric >> highest * np.eye(n), ceiling])
            if status_of(limit) == cp.OPTIMAL and highest.value < kappa - 1e-6:
                return None
            raise SolverError(f"the SDP solver ended with the status {status!r}.")
        if (weights := _verified(traces, alpha.value, kappa)) is not None:
            return weights
    raise SolverError("the SDP solver's answer does not meet the constraints. Try another kappa.")


def _verified(traces: np.ndarray, alpha: np.ndarray, kappa: float) -> np.ndarray | None:
    """Weights that meet the constraints, without the solver's stray small entries if possible."""
    for weights in (alpha * (np.abs(alpha) > 1e-6 * np.abs(alpha).max()), alpha):
        matrix = (traces * weights).sum(-1)
        lowest = np.linalg.eigvalsh((matrix + matrix.T) / 2)[0]
        norm = np.linalg.norm(matrix, 2)
        if lowest > 0.99 * kappa and norm * kappa / lowest <= 1.001 * len(matrix):
            return weights * kappa / lowest
    return None
