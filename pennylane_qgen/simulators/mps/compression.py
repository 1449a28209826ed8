"""Compressing a ring of real tensors (left, physical, right).

Each bond gets a projector `widen` · `narrow`, which keeps the largest singular values between the
two sides of the ring. The norm of a side has two parts.

- The plain norm. On a long chain, one branch of a cat state can have exponentially less of it than
  the other, although it holds half of the trace.
- The norm with the sites next to the bond traced out, in which every branch has its true weight.
  The sites beyond those stay open, above all the ends of the chain. A ring's last gate joins the
  ends, and the correlation between them has to pass through every bond.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

Ring = Sequence[np.ndarray]

_SMALL_BOND = 25
_TRACED_SHARE = 0.1
# Gram matrices hold squared singular values, so double precision resolves none below this.
RESOLUTION = 1e-7
# Sites on each side from which the closing bond's Gram matrices are estimated.
WARM_UP = 2


class Spectrum(NamedTuple):
    """The singular values that a bond kept and the norm of those that it lost, as shares of all."""

    kept: np.ndarray
    lost: float


@dataclass(frozen=True)
class Compressed:
    """Entry k of each list but `sites` belongs to the bond before site k."""

    sites: list[np.ndarray]
    spectra: list[Spectrum]
    narrow: list[np.ndarray]
    widen: list[np.ndarray]


def compress(
    ring: Ring, cutoff: float, max_bond: int, discount: float, steering: type = np.float64
) -> Compressed:
    """Each bond loses at most `cutoff` of the norm, and a small one less: see `allowed_loss`.

    A `discount` of 1 says that long Pauli strings count in full.
    `steering` is the dtype of the Gram matrices, which are most of the work. They only choose the
    projectors, and those are applied in double precision.
    """
    # At every site, the traced part takes this share from any string that runs through.
    share = _TRACED_SHARE if discount < 1 else min(_TRACED_SHARE, 2 / len(ring))
    narrow, closer, spectrum, gram = _open(ring, cutoff, max_bond)
    result = Compressed([], [spectrum], [narrow], [closer])
    grams = _right_grams(ring, gram.astype(steering), share)
    traced = np.eye(len(narrow))
    for index in range(len(ring) - 1):
        site, identity = _narrowed(narrow, ring[index]), np.eye(len(narrow))
        # The left side is orthonormal, so the traced part only reweighs the rows of the identity.
        traced /= traced.diagonal() @ spectrum.kept**2
        tests = site.copy()
        tests[:, 0] = lapack.dpotrf(identity + share * traced)[0] @ site[:, 0]
        rows = tests.reshape(-1, site.shape[2])
        narrow, widen, spectrum = _projector(rows, grams.pop(), cutoff, max_bond)
        site = (site.reshape(rows.shape) @ widen).reshape(*site.shape[:2], -1)
        traced = site[:, 0].T @ (traced + _openness(index, len(ring)) * identity) @ site[:, 0]
        result.sites.append(site)
        result.spectra.append(spectrum)
        result.narrow.append(narrow)
        result.widen.append(widen)
    result.sites.append(_narrowed(narrow, ring[-1]) @ closer)
    return result


def allowed_loss(cutoff: float, kept: Any, small: int = _SMALL_BOND) -> Any:
    """A loss from a small bond hurts most, is hardest to judge, and is cheapest to avoid."""
    return cutoff * (kept / (kept + small)) ** 2


def _openness(distance: int, n_sites: int) -> float:
    """The weight with which the tracing stops at this distance from an end."""
    return 0.5**distance + 1 / n_sites


def _narrowed(narrow: np.ndarray, site: np.ndarray) -> np.ndarray:
    return (narrow @ site.reshape(len(site), -1)).reshape(len(narrow), *site.shape[1:])


def _right_grams(ring: Ring, gram: np.ndarray, share: float) -> list[np.ndarray]:
    """The Gram matrix of the right side of each bond, from the last to the second."""
    grams, traced = [], gram
    for distance in range(len(ring) - 1):
        site = ring[-1 - distance].astype(gram.dtype, copy=False)
        traced = site[:, 0] @ (traced + _openness(distance, len(ring)) * gram) @ site[:, 0].T
        traced /= traced.trace()
        gram = _extended(site, gram) + share * traced
        # Rounding must not leave it with negative eigenvalues.
        gram.flat[:: len(gram) + 1] *= 1 + 16 * np.finfo(gram.dtype).eps
        grams.append(gram)
    return grams


def _extended(site: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """The Gram matrix of the bond before `site`, from that of the bond after it."""
    weighted = site.reshape(-1, len(gram)) @ gram
    gram = weighted.reshape(len(site), -1) @ site.reshape(len(site), -1).T
    return gram / gram.trace()


def _open(
    ring: Ring, cutoff: float, max_bond: int
) -> tuple[np.ndarray, np.ndarray, Spectrum, np.ndarray]:
    """The projector of the closing bond, and the Gram matrix of its right side."""
    if len(ring[0]) == 1:
        one = np.ones((1, 1))
        return one, one, Spectrum(one[0], 0.0), one
    right, left = np.eye(ring[WARM_UP - 1].shape[2]), np.eye(len(ring[-WARM_UP]))
    for distance in reversed(range(WARM_UP)):
        right = _extended(ring[distance], right)
        left = _extended(np.ascontiguousarray(ring[-1 - distance].T), left)
    return *_projector(_root(left, RESOLUTION**2), right, cutoff, max_bond), right


def _projector(
    left: np.ndarray, right_gram: np.ndarray, cutoff: float, max_bond: int
) -> tuple[np.ndarray, np.ndarray, Spectrum]:
    weighted = left @ right_gram
    density = weighted @ left.T
    total = density.trace()
    # A pivoted Cholesky factor finds the span of the leading eigenvectors cheaply.
    floor = allowed_loss(cutoff, len(density) / 8) ** 2
    root = _root(density, total * max(0.3 * floor / len(density), RESOLUTION**2 / 10))
    squares, vectors, _ = lapack.dsyevd(root @ root.T)
    squares, vectors = squares[::-1], vectors[:, ::-1]
    lost = 1 - np.cumsum(squares) / total
    allowed = allowed_loss(cutoff, np.arange(1, len(lost) + 1))
    rank = min(int(np.count_nonzero(lost > allowed**2 + RESOLUTION**2)) + 1, max_bond)
    rank = min(rank, int(np.count_nonzero(squares > RESOLUTION**2 * total)))
    squares = squares[:rank]
    basis = root.T @ (vectors[:, :rank] / np.sqrt(squares))
    narrow, widen = basis.T @ left, weighted.T @ basis
    narrow /= np.vdot(narrow, narrow) ** 0.5
    spectrum = Spectrum(np.sqrt(squares / total), max(lost[rank - 1], 0.0) ** 0.5)
    # Dividing by the eigenvalues instead would magnify the rounding errors of the smallest.
    return narrow, lapack.dgesv(widen.T @ narrow.T, widen.T)[2].T, spectrum


def _root(gram: np.ndarray, floor: float) -> np.ndarray:
    """F with Fᵀ F = `gram`, up to diagonal entries below `floor`."""
    factor, pivots, rank, _ = lapack.dpstrf(gram, tol=floor)
    root = np.empty((rank, len(gram)))
    order = np.arange(len(gram))
    root[:, pivots - 1] = factor[:rank] * (order >= order[:rank, None])
    return root
