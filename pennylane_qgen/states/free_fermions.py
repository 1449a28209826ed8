"""The exact solution of the cluster chain, H = Σ (Z − j₁ XX − j₂ XZX).

In the Majorana operators a_j = Z…Z X_j and b_j = Z…Z Y_j, H = Σ M_jk i b_j a_k, and M has 1, j₁
and j₂ on its first three diagonals. With M = U S Vᵀ the ground state has energy −Σ S and
correlations G_jk = ⟨i b_j a_k⟩ = −(U Vᵀ)_jk.
"""

import numpy as np
import scipy.linalg

BOUNDARIES = ("open", "periodic")
PHASE_NAMES = ("topological", "ferromagnetic", "antiferromagnetic", "trivial")

# An SVD of M cannot pair up the singular vectors whose values are relatively smaller than this.
_EDGE_MODE = 1e-6


def phases(couplings: np.ndarray) -> np.ndarray:
    """The phase of the infinite chain: the roots of 1 + j₁z + j₂z² inside the unit circle."""
    j1, j2 = couplings.T
    # One root is inside where the polynomial changes sign on [−1, 1]. Otherwise both roots lie on
    # the same side, and their product is 1 / j₂.
    one_root = np.abs(j1) > np.abs(1 + j2)
    return np.where(one_root, np.where(j1 > 0, 1, 2), np.where(np.abs(j2) > 1, 0, 3))


def ground_state(j1: float, j2: float, n: int, boundary: str) -> tuple[float, np.ndarray]:
    """The energy and the correlation matrix G."""
    if boundary == "open":
        return _open_chain(j1, j2, n)
    # Where the two sectors tie to rounding, the open chain's parity is kept.
    usual, other = (_ring_sector(j1, j2, n, parity) for parity in ((-1) ** n, -((-1) ** n)))
    return other if other[0] < usual[0] - 1e-13 * abs(usual[0]) else usual


def _coupling_matrix(j1: float, j2: float, n: int, wrap: int) -> np.ndarray:
    shift = np.eye(n, k=1) + wrap * np.eye(n, k=1 - n)
    return np.eye(n) + j1 * shift + j2 * (np.eye(n, k=2) + wrap * np.eye(n, k=2 - n))


def _polar(matrix: np.ndarray, determinant: float) -> tuple[float, np.ndarray]:
    """The largest tr(Qᵀ matrix) over orthogonal Q with the sign of `determinant`, and that Q."""
    u, s, vt = np.linalg.svd(matrix)
    if np.linalg.det(u) * np.linalg.det(vt) * determinant < 0:
        u[:, -1] *= -1
        s[-1] *= -1
    return float(s.sum()), u @ vt


def _ring_sector(j1: float, j2: float, n: int, parity: int) -> tuple[float, np.ndarray]:
    total, rotation = _polar(_coupling_matrix(j1, j2, n, -parity), parity * (-1) ** n)
    return -total, -rotation


def _open_chain(j1: float, j2: float, n: int) -> tuple[float, np.ndarray]:
    u, s, vt = np.linalg.svd(_coupling_matrix(j1, j2, n, 0))
    if (edge := s < _EDGE_MODE * s[0]).any():
        # Edge modes are split by an exponentially small energy. They are the largest directions
        # of M⁻¹, which resolves them, so this is the finite chain's true ground state, whatever
        # rounding did to the SVD. det M = 1 fixes the sign of a mode too small even for that.
        block = vt[edge] @ _scaled_inverse(j1, j2, n) @ u[:, edge]
        u[:, edge] = u[:, edge] @ _polar(block.T, np.linalg.det(u) * np.linalg.det(vt))[1]
    return -float(s.sum()), -u @ vt


def _scaled_inverse(j1: float, j2: float, n: int) -> np.ndarray:
    """M⁻¹ up to a positive factor: the power series of 1 / (1 + j₁z + j₂z²), without overflow."""
    growth = np.abs(np.roots([1, j1, j2])).max()
    damped = _coupling_matrix(j1 / growth, j2 / growth**2, n, 0)
    series = scipy.linalg.solve_triangular(damped, np.eye(1, n)[0], trans="T")
    return np.triu(scipy.linalg.toeplitz(series * growth ** np.arange(1.0 - n, 1)))
