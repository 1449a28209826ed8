"""The axial next-nearest-neighbour Ising chain."""

from typing import ClassVar

import numpy as np

from .plane import PhasePlane


class ANNNIPhases(PhasePlane):
    """The open ANNNI chain, H = −Σ XᵢXᵢ₊₁ + κ Σ XᵢXᵢ₊₂ − h Σ Zᵢ, for κ in [0, 1] and h in [0, 2].

    The labels are 0 ferromagnetic, 1 paramagnetic and 2 antiphase. The antiphase includes the thin
    floating phase above it. Both boundaries are published approximations, and are exact only where
    they meet the axes: at h = 1 for κ = 0, and at κ = ½ for h = 0. States have even parity.

    Args:
        n_qubits: The length of the chain.
        solvable: Whether to sample only those two axes, each half of the time. Monaco et al. train
            on them, and test on the whole plane.
        balanced, max_bond: As for :class:`HamiltonianPhases`.

    >>> qg.datasets.ANNNIPhases(8).phases([[0.1, 0.2], [0.5, 1.0], [0.9, 0.2]])
    array([0, 1, 2])
    """

    _RANGES: ClassVar = {"κ": (0, 1), "h": (0, 2)}
    _PHASES = "ferromagnetic", "paramagnetic", "antiphase"
    _PERIOD = 1

    def _words(self, kappa: float, h: float) -> dict[str, float]:
        return {"Z": -h, "XX": -1.0, "XIX": kappa}

    def _phase(self, kappa: float, h: float) -> int:
        if not 0 <= kappa <= 1:
            raise ValueError(f"the boundaries are known for κ from 0 to 1, but got {kappa}.")
        if kappa >= 0.5:
            return 2 if abs(h) < 1.05 * np.sqrt((kappa - 0.5) * (kappa - 0.1)) else 1
        # The published (1 − κ)/κ · (1 − root), in a form that holds at κ = 0.
        root = np.sqrt((1 - 3 * kappa + 4 * kappa**2) / (1 - kappa))
        return 0 if abs(h) < (2 - 4 * kappa) / (1 + root) else 1

    def _vanishing(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return rng.integers(2, size=n)
