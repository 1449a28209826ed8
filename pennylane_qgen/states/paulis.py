"""The Pauli matrices, in the order I, X, Y, Z."""

from functools import cache, reduce

import numpy as np

PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


@cache
def pauli_strings(n_wires: int) -> np.ndarray:
    """Shape (4ⁿ, 2ⁿ, 2ⁿ)."""
    return reduce(np.kron, [PAULIS] * n_wires, np.ones((1, 1, 1)))
