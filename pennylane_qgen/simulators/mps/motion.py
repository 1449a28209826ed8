"""The environments of a ring's sites before compression, from those after it.

Holding the projectors fixed gives the right value and a wrong gradient, because a change of a site
moves the two sides of a bond out of the directions that were kept. Differentiating an eigensolver
is unstable. So `narrow` is taken as fixed test vectors applied to the sites on its left, and
`widen` likewise on its right, and each moves with those sites. That is exact if no rank changes.
"""

from collections.abc import Sequence

import numpy as np

from .compression import WARM_UP, Compressed, Ring

# Keeps the test vectors finite where a direction of one bond isn't continued by the next.
_DAMPING = 1e-6


class Environments(Sequence[np.ndarray]):
    """Each has a batch axis in front. They are large, so each is made when it is asked for.

    Without `ring`, the sites before compression, the projectors are held fixed.
    """

    def __init__(self, compressed: Compressed, after: Ring, ring: Ring | None) -> None:
        self.narrow, self.after = compressed.narrow, after
        self.widen = [*compressed.widen[1:], compressed.widen[0]]
        self.left: Ring | None = None
        if ring is None:
            return
        squares = [spectrum.kept**2 for spectrum in compressed.spectra]
        parts = ring, compressed.sites, self.narrow, self.widen
        self.left = _motion(*parts, after, [np.ones(len(each)) for each in squares])
        ring, sites, narrow, widen = ([each.T for each in part[::-1]] for part in parts)
        mirrored = [each.swapaxes(1, 3) for each in after[::-1]]
        right = _motion(ring, sites, widen, narrow, mirrored, [squares[0], *squares[:0:-1]])
        self.right = [each.swapaxes(1, 3) for each in right[::-1]]

    def __len__(self) -> int:
        return len(self.after)

    def __getitem__(self, site: int) -> np.ndarray:  # type: ignore[override]
        narrow, widen = self.narrow[site], self.widen[site]
        half = _times(self.after[site], widen.T)
        if self.left is not None:
            half += self.left[site]
        whole = narrow.T @ half.reshape(len(half), len(narrow), -1)
        whole = whole.reshape(len(half), narrow.shape[1], *half.shape[2:])
        return whole if self.left is None else whole + _times(self.right[site], widen.T)


def _motion(
    ring: Ring, sites: Ring, narrow: Ring, widen: Ring, after: Ring, weights: Ring
) -> list[np.ndarray]:
    """What moving `narrow` adds to each environment, whose left bond stays compressed.

    `narrow` and `weights` belong to the bond before a site, and `widen` to the bond after it.
    """
    terms = [np.zeros((*each.shape[:3], len(w))) for each, w in zip(after, widen, strict=True)]
    pull = None
    # The closing bond was chosen from the last few sites, so its motion goes round to them.
    for step in range(len(ring) - 1, -1 - WARM_UP * (len(ring[0]) > 1), -1):
        site = step % len(ring)
        total = _times(after[site], widen[site].T) if step >= 0 else 0.0
        if pull is not None:
            tests = _left_inverse(sites[site], weights[site], weights[(site + 1) % len(ring)])
            term = (tests @ pull).reshape(len(pull), *sites[site].shape[:2], -1)
            terms[site], total = terms[site] + term, total + term
        columns = ring[site].reshape(len(ring[site]), -1)
        pull = _times(np.reshape(total, (len(after[site]), len(sites[site]), -1)), columns.T)
        # Motion inside the kept directions is only a change of basis.
        pull -= _times(_times(pull, narrow[site].T), widen[site - 1].T)
    return terms


def _left_inverse(site: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    columns = site.reshape(-1, site.shape[2])
    weighted = (before[:, None, None] * site).reshape(columns.shape)
    gram = columns.T @ weighted
    gram += np.diag(after * (_DAMPING * gram.trace() / after.sum()))
    return weighted @ np.linalg.inv(gram)


def _times(tensor: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """As ``tensor @ matrix``, but in one product."""
    return (tensor.reshape(-1, len(matrix)) @ matrix).reshape(*tensor.shape[:-1], -1)
