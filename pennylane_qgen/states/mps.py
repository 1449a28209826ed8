"""One matrix product state, and the few things that are done to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.linalg

from .._digest import digest

# Schmidt values below this are rounding noise.
NOISE = 1e-13


def svd(matrix: np.ndarray, cutoff: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The SVD without the singular values below `cutoff`."""
    # The default divide-and-conquer driver can fail to converge on the flat spectra seen here.
    u, s, vh = scipy.linalg.svd(
        matrix, full_matrices=False, check_finite=False, lapack_driver="gesvd"
    )
    rank = max(1, np.count_nonzero(s > cutoff))
    return u[:, :rank], s[:rank], vh[:rank]


@dataclass(frozen=True, eq=False)
class Mps:
    """A normalized state in left-canonical form. Tensors have shape (left, 2, right)."""

    tensors: tuple[np.ndarray, ...]

    @classmethod
    def canonical(cls, tensors: Sequence[np.ndarray]) -> tuple[Self, float]:
        """The state of tensors in any gauge, and the logarithm of the norm that they had."""
        isometries, carry, log_norm = [], np.ones((1, 1)), 0.0
        for tensor in tensors:
            left, _, right = tensor.shape
            q, carry = np.linalg.qr((carry @ tensor.reshape(left, -1)).reshape(-1, right))
            isometries.append(q.reshape(-1, 2, q.shape[1]))
            if (scale := float(np.linalg.norm(carry))) == 0:
                return cls(tuple(isometries)), -np.inf
            carry = carry / scale
            log_norm += np.log(scale)
        isometries[-1] = isometries[-1] * carry
        return cls(tuple(isometries)), log_norm

    @classmethod
    def from_vector(cls, vector: np.ndarray) -> Self:
        tensors, rest = [], vector.reshape(1, -1)
        while rest.shape[1] > 2:
            u, s, vh = svd(rest.reshape(2 * len(rest), -1), NOISE)
            tensors.append(u.reshape(-1, 2, len(s)))
            rest = s[:, None] * vh
        return cls((*tensors, rest.reshape(-1, 2, 1) / np.linalg.norm(rest)))

    @property
    def digest(self) -> str:
        """A hash of the tensors, by which work on an equal state is found again."""
        return digest(self.tensors)

    def to_vector(self) -> np.ndarray:
        # Meeting in the middle keeps every intermediate far smaller than the result.
        half = len(self.tensors) // 2
        left, right = np.ones((1, 1)), np.ones((1, 1))
        for tensor in self.tensors[:half]:
            left = np.tensordot(left, tensor, 1).reshape(-1, tensor.shape[2])
        for tensor in reversed(self.tensors[half:]):
            right = np.tensordot(tensor, right, 1).reshape(len(tensor), -1)
        return (left @ right).ravel()

    def overlap(self, other: "Mps") -> complex:
        """⟨self|other⟩."""
        env = np.ones((1, 1))
        for bra, ket in zip(self.tensors, other.tensors, strict=True):
            half = (env @ ket.reshape(len(ket), -1)).reshape(-1, ket.shape[2])
            env = bra.reshape(-1, bra.shape[2]).conj().T @ half
        return env.item()

    def schmidt_form(
        self, cutoff: float = NOISE, max_bond: int | None = None
    ) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Right-canonical tensors, and the Schmidt values of the bond to the left of each."""
        tensors, values, carry = [], [], np.ones((1, 1))
        for tensor in reversed(self.tensors):
            u, s, vh = svd((tensor @ carry).reshape(len(tensor), -1), cutoff)
            u, s, vh = u[:, :max_bond], s[:max_bond], vh[:max_bond]
            s = s / np.linalg.norm(s)
            tensors.append(vh.reshape(len(s), 2, -1))
            values.append(s)
            carry = u * s
        return tensors[::-1], values[::-1]
