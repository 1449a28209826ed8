"""The chain with a symmetry-protected topological phase, of Cong, Choi and Lukin."""

from typing import ClassVar

import numpy as np
import scipy.interpolate
from pennylane.pauli import PauliSentence, PauliWord

from ...states import States
from .plane import PhasePlane

# Rows of h₁, the h₂ above which it is paramagnetic, and the h₂ below which it is antiferromagnetic.
# benchmarks/study_spt_boundaries.py computes them. The row at h₁ = 0 is exact.
_BOUNDARIES = np.array(
    [
        [0.0, 1.0, -1.0],
        [0.1, 0.842, -1.0],
        [0.2, 0.722, -1.004],
        [0.3, 0.615, -1.011],
        [0.4, 0.515, -1.02],
        [0.5, 0.421, -1.033],
        [0.6, 0.331, -1.048],
        [0.8, 0.161, -1.086],
        [1.0, 0.0, -1.133],
        [1.2, -0.153, -1.188],
        [1.4, -0.3, -1.251],
        [1.6, -0.443, -1.32],
    ]
)
_boundaries_at = scipy.interpolate.make_interp_spline(_BOUNDARIES[:, 0], _BOUNDARIES[:, 1:], k=1)
_LARGEST = 1.6
_HADAMARD = np.array([[1, 1], [1, -1]]) / np.sqrt(2)


class SPTPhases(PhasePlane):
    """The open chain H = −Σ ZᵢXᵢ₊₁Zᵢ₊₂ − h₁ Σ Xᵢ − h₂ Σ XᵢXᵢ₊₁, on [0, 1.6] × [−1.6, 1.6].

    The labels are 0 topological, 1 paramagnetic and 2 antiferromagnetic. The boundaries are
    straight lines through twelve computed points for the infinite chain.
    They pass through the exact transition at (1, 0).

    The products of X on the even and on the odd sites are conserved. States have a definite value
    of each, which is +1 where the edge modes leave it open.

    Args:
        n_qubits: The length of the chain.
        solvable: Whether to sample only the line h₂ = 0, on which the chain is one of free fermions
            and Cong et al. train. That line has no antiferromagnet.
        balanced, max_bond: As for :class:`HamiltonianPhases`.

    >>> qg.datasets.SPTPhases(8).phases([[0.5, 0.4], [0.5, 0.45], [0.5, -1.2]])
    array([0, 1, 2])
    """

    _RANGES: ClassVar = {"h₁": (0, _LARGEST), "h₂": (-_LARGEST, _LARGEST)}
    _PHASES = "topological", "paramagnetic", "antiferromagnetic"
    # These are parities of Z in the chain that `_solve` takes, where X and Z have changed places.
    _PERIOD = 2

    def _words(self, h1: float, h2: float) -> dict[str, float]:
        return {"ZXZ": -1.0, "X": -h1, "XX": -h2}

    def _phase(self, h1: float, h2: float) -> int:
        if abs(h1) > _LARGEST:
            raise ValueError(f"the boundaries are known for h₁ up to {_LARGEST}, but got {h1}.")
        upper, lower = _boundaries_at(abs(h1))
        return 1 if h2 > upper else 2 if h2 < lower else 0

    def _vanishing(self, n: int, rng: np.random.Generator) -> int:
        return 1

    def _solve(self, terms: PauliSentence) -> tuple[float, States]:
        swapped = {"X": "Z", "Z": "X"}
        words = (PauliWord({wire: swapped[word[wire]] for wire in word}) for word in terms)
        energy, state = super()._solve(PauliSentence(zip(words, terms.values(), strict=True)))
        if not state.is_dense:
            return energy, States.from_mps([[_HADAMARD @ site for site in state.to_mps()[0]]])
        vector = state.vectors
        for _ in range(self.n_qubits):
            vector = (_HADAMARD @ vector.reshape(2, -1)).T
        return energy, States.from_vectors(vector.ravel())
