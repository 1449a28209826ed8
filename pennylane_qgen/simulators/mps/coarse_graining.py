"""Running a plan on one state, at one cutoff."""

from collections.abc import Sequence
from functools import reduce

import torch

from .compression import Compressor, Ring


def coarse_grain(
    ring: Ring, stages: list[list[int]], operators: Sequence[torch.Tensor], compressor: Compressor
) -> torch.Tensor:
    """The plan's results, up to the compressor's scale."""
    for index, stage in enumerate(stages):
        sites, cells = iter(ring), [operators[cell] for cell in stage]
        ring = [
            _apply(cell, [next(sites) for _ in range(_n_wires(cell.shape[2]))]) for cell in cells
        ]
        ring = _absorb_empty_sites(ring)
        if index < len(stages) - 1:
            ring = compressor.compress(ring)
            if any(site.shape[1] > 4 for site in ring):
                ring = compressor.compress([site for cell in ring for site in _split(cell)])
    return operators[-1] @ _contract(ring)


def _n_wires(size: int) -> int:
    return size.bit_length() // 2


def _join(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    return (first.flatten(0, 1) @ second.flatten(1)).view(len(first), -1, second.shape[2])


def _apply(cell: torch.Tensor, sites: Ring) -> torch.Tensor:
    joined = reduce(_join, sites)
    # (left bond, output, right bond) × input, so that the state's bonds stay on the outside.
    matrix = cell.transpose(2, 3).flatten(0, 2)
    site = (matrix @ joined).view(len(joined) * len(cell), cell.shape[1], cell.shape[3], -1)
    return site.transpose(2, 3).flatten(2)


def _absorb_empty_sites(ring: Ring) -> Ring:
    merged = [ring[0]]
    for site in ring[1:]:
        if 1 in (site.shape[1], merged[-1].shape[1]):
            merged[-1] = _join(merged[-1], site)
        else:
            merged.append(site)
    return merged


def _split(site: torch.Tensor) -> Ring:
    """One site a wire, exactly. The next compression shrinks the new bonds."""
    left, size, right = site.shape
    if size == 4:
        return [site]
    identity = torch.eye(4 * left, dtype=site.dtype, device=site.device)
    return [identity.view(left, 4, -1), *_split(site.reshape(4 * left, -1, right))]


def _contract(ring: Ring) -> torch.Tensor:
    if len(ring) == 1:
        return torch.einsum("apa->p", ring[0])
    first, second = reduce(_join, ring[: len(ring) // 2]), reduce(_join, ring[len(ring) // 2 :])
    return torch.einsum("apb,bqa->pq", first, second).flatten()
