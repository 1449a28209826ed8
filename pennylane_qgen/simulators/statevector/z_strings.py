"""Products of Z on a large state, all at once.

The sign of a product is that of the high bits of an index times that of the low bits. So with the
probabilities as a square, all the products together are two small matrix multiplications, where
the kernels would read the whole state once for each.
"""

import numpy as np

Array = np.ndarray


class ZStrings:
    """`masks` has the index bits of each product. A state has shape (amplitudes, 2 planes)."""

    def __init__(self, masks: Array, n_wires: int, dtype: np.dtype) -> None:
        n_low = n_wires // 2
        self._high = _signs(masks >> n_low, n_wires - n_low).astype(dtype)
        # Each is there twice, for the two planes of an amplitude.
        self._low = np.repeat(_signs(masks, n_low), 2, axis=0).astype(dtype)

    def values(self, state: Array) -> Array:
        squares = np.square(state).reshape(len(self._high), -1)
        return np.einsum("hk,hk->k", self._high, squares @ self._low)

    def pull_back(self, state: Array, d_values: Array) -> Array:
        """The cotangent of the state."""
        weights = ((2 * d_values * self._high) @ self._low.T).reshape(state.shape)
        weights *= state
        return weights


def _signs(masks: Array, n_bits: int) -> Array:
    return (-1.0) ** np.bitwise_count(np.arange(2**n_bits)[:, None] & masks)
