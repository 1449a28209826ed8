"""Compressing a ring of real tensors (left, physical, right), with a usable gradient.

Holding the kept subspaces constant gives the right value and a wrong gradient, because a change of
weights moves the state out of them. Differentiating an eigensolver is unstable. So each subspace is
found without a gradient, and then given its first-order motion as a term whose value is zero.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import torch

Ring = list[torch.Tensor]
# Orthonormal columns, and the squared singular value of each.
Subspace = tuple[torch.Tensor, torch.Tensor]

_TYPICAL_BOND = 40
# Gram matrices hold squared singular values, so double precision resolves none below this.
_RESOLUTION = 1e-7
# Sites on each side from which the closing bond's Gram matrices are estimated.
_WARM_UP = 3
_SINGLE_PRECISION = 9e-4


@dataclass
class Compressor:
    """Drops the singular values that `rank_at` finds negligible, at each bond.

    It records the subspaces that it keeps. Given them as `replay`, it repeats that run cheaply.

    On a long chain, one branch of a cat state can have exponentially less norm than the other, and
    would be dropped although it holds half of the trace. So at each bond, the trace of everything
    on either side is mixed into the norm, with `trace_weight`.
    """

    cutoff: float
    max_bond: int
    trace_weight: float
    replay: Iterator[Subspace] | None = None
    subspaces: list[Subspace] = field(default_factory=list)
    is_capped: bool = False
    # The logarithm of the factor that has been divided out of the ring.
    log_scale: torch.Tensor | float = 0.0

    def compress(self, ring: Ring) -> Ring:
        ring = [tensor.contiguous() for tensor in ring]
        carry, closer, gram = self._open_ring(ring)
        # The sweep is most of the work. It only steers the choice of subspace, and the projection
        # itself is in double precision, so large bonds at a loose cutoff can afford single here.
        is_rough = self.cutoff >= _SINGLE_PRECISION and max(map(len, ring)) > 96
        dtype = torch.float32 if is_rough else torch.float64
        grams, traced = [gram.to(dtype)], closer
        for tensor in ring[:0:-1]:
            grams.append(_extended_left(tensor.to(dtype), grams[-1]))
            if self.trace_weight:
                traced = _unit(tensor[:, 0] @ traced)
                grams[-1] = grams[-1] + self.trace_weight * (traced @ traced.detach().T).to(dtype)
        compressed, traced = [], carry
        for tensor in ring[:-1]:
            size, right = tensor.shape[1:]
            site = (carry @ tensor.flatten(1)).view(-1, right)
            if self.trace_weight:
                traced = _unit(traced @ tensor[:, 0])
                site = torch.cat([site, self.trace_weight**0.5 * site.detach().norm() * traced])
            basis = self._left_basis(site, (site.to(dtype) @ grams.pop()).double())
            compressed.append(basis[: len(carry) * size].reshape(len(carry), size, -1))
            carry = self._rescaled(basis.T @ site)
        return [*compressed, torch.tensordot(carry, ring[-1], 1) @ closer]

    def _left_basis(self, site: torch.Tensor, weighted: torch.Tensor) -> torch.Tensor:
        """The leading eigenvectors of the reduced density matrix, `weighted` · `site`ᵀ."""
        basis, values = self._subspace(lambda: self._leading_of_product(weighted, site))
        if not weighted.requires_grad:
            return basis
        motion = _motion(weighted) @ (site.detach().T @ basis / values)
        return basis + motion - basis @ (basis.T @ motion)

    def _open_ring(self, ring: Ring) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """A projector `closer` · `carry` for the closing bond, and its right Gram matrix."""
        if len(ring[0]) == 1:
            one = ring[0].new_ones((1, 1))
            return one, one, one
        head, tail = ring[:_WARM_UP], ring[-_WARM_UP:]
        right, left = _identity(head[-1].shape[2], ring[0]), _identity(len(tail[0]), ring[0])
        for tensor in reversed(head):
            right = _extended_left(tensor, right)
        for tensor in tail:
            product = (left @ tensor.flatten(1)).view(-1, tensor.shape[2])
            left = _normalized(tensor.detach().flatten(0, 1).T @ product)

        def find() -> Subspace:
            root = torch.linalg.cholesky(left + 1e-14 * _identity(len(left), left))
            basis, values = self._leading(root.T @ right @ root)
            return root @ basis, values

        rows, values = self._subspace(find)
        closer = right @ rows / values
        if not closer.requires_grad:
            return rows.T, closer, right
        carry = rows.T + closer.detach().T @ _motion(left)
        return carry, closer - closer.detach() @ _motion(carry @ closer), right

    def _subspace(self, find: Callable[[], Subspace]) -> Subspace:
        with torch.no_grad():
            self.subspaces.append(next(self.replay) if self.replay else find())
        return self.subspaces[-1]

    def _leading_of_product(self, weighted: torch.Tensor, site: torch.Tensor) -> Subspace:
        if len(site) <= 1.3 * site.shape[1] + 24:
            return self._leading(weighted @ site.T)
        q, r = torch.linalg.qr(site)
        basis, values = self._leading(q.T @ weighted @ r.T)
        return q @ basis, values

    def _leading(self, matrix: torch.Tensor) -> Subspace:
        values, vectors = torch.linalg.eigh(matrix)
        rank = rank_at(self.cutoff, values.numpy(force=True))
        self.is_capped |= rank > self.max_bond
        rank = min(rank, self.max_bond)
        return vectors[:, -rank:].contiguous(), values[-rank:]

    def _rescaled(self, tensor: torch.Tensor) -> torch.Tensor:
        norm = tensor.detach().norm()
        self.log_scale = self.log_scale + norm.log()
        return tensor / norm


def rank_at(cutoff: float, squares: np.ndarray) -> int:
    """How many singular values to keep, given their squares in rising order.

    The k-th largest must exceed `cutoff` · (k / 40)² times the first. A loss from a small bond
    hurts most and is cheapest to avoid, so this is both safer and faster than a flat threshold.
    """
    thresholds = cutoff * (np.arange(len(squares), 0, -1) / _TYPICAL_BOND) ** 2
    kept = squares > np.maximum(thresholds, _RESOLUTION) ** 2 * squares[-1]
    return max(1, int(np.count_nonzero(kept)))


def _motion(tensor: torch.Tensor) -> torch.Tensor:
    """Zero, with the gradient of `tensor`."""
    return tensor - tensor.detach()


def _extended_left(tensor: torch.Tensor, gram: torch.Tensor) -> torch.Tensor:
    """The Gram matrix of the bond before `tensor`, from that of the bond after it."""
    return _normalized((tensor @ gram).flatten(1) @ tensor.detach().flatten(1).T)


def _unit(tensor: torch.Tensor) -> torch.Tensor:
    return tensor / tensor.detach().norm()


def _normalized(gram: torch.Tensor) -> torch.Tensor:
    return gram / gram.detach().trace()


def _identity(size: int, like: torch.Tensor) -> torch.Tensor:
    return torch.eye(size, dtype=like.dtype, device=like.device)
