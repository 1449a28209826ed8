"""Short circuits that prepare cluster-chain ground states, by the method of Fishman and White."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from . import free_fermions
from .mps import Mps, svd


@dataclass(frozen=True)
class GivensCircuit:
    """A basis state, then gates exp(iα/2 Y⊗X) exp(−iβ/2 X⊗Y) on neighbouring sites.

    One circuit serves a batch: `bits` is (N, n), and `alpha` and `beta` are (N, gates).
    """

    bits: np.ndarray
    sites: list[int]
    alpha: np.ndarray
    beta: np.ndarray

    @classmethod
    def for_cluster(cls, couplings: np.ndarray, n: int, boundary: str, tolerance: float) -> Self:
        """Each site is split off with an amplitude of at most `tolerance` left behind."""
        g = np.stack([free_fermions.ground_state(j1, j2, n, boundary)[1] for j1, j2 in couplings])
        sites, alpha, beta, width = [], [], [], 1
        for start in range(n - 1):
            rest = g[:, start:, start:]
            right = _local_mode(rest, max(1, width - 1), tolerance)
            width = right.shape[1]
            left = np.einsum("bjk,bk->bj", rest[:, :width, :width], right)
            for j in reversed(range(width - 1)):
                sites.append(start + j)
                beta.append(_rotate_up(left, rest, j))
                alpha.append(_rotate_up(right, rest.transpose(0, 2, 1), j))
        angles = (np.reshape(each[::-1], (len(sites), len(g))).T for each in (alpha, beta))
        return cls(np.einsum("bjj->bj", g) < 0, sites[::-1], *angles)

    def gates(self) -> np.ndarray:
        """The real 4×4 matrices, with shape (N, gates, 4, 4)."""
        matrices = np.zeros((*self.alpha.shape, 4, 4))
        for a, b, angle in [(0, 3, self.alpha - self.beta), (1, 2, self.alpha + self.beta)]:
            matrices[..., a, a] = matrices[..., b, b] = np.cos(angle / 2)
            matrices[..., a, b] = np.sin(angle / 2)
            matrices[..., b, a] = -np.sin(angle / 2)
        return matrices

    def vectors(self) -> np.ndarray:
        n_states, n = self.bits.shape
        basis, gates = np.eye(2)[self.bits.astype(int)], self.gates()
        # The gates work from the last site to the first, so most of them see a short vector.
        state: np.ndarray = np.ones((n_states, 1))
        first = n
        for index, site in enumerate([*self.sites, 0]):
            while first > site:
                first -= 1
                state = (basis[:, first, :, None] * state[:, None]).reshape(n_states, -1)
            if index < len(self.sites):
                state = state.reshape(n_states, 2 ** (site - first), 4, -1)
                state = (gates[:, index, None] @ state).reshape(n_states, -1)
        return state

    def chains(self, cutoff: float) -> list[Mps]:
        """The states without their Schmidt values below `cutoff`."""
        rows = zip(self.bits, self.gates(), strict=True)
        return [_run_on_chain(bits, self.sites, gates, cutoff) for bits, gates in rows]


def _local_mode(g: np.ndarray, width: int, tolerance: float) -> np.ndarray:
    """A unit vector on the fewest leading sites that G doesn't connect to the later ones."""
    # A window of more than half of the sites always holds one exactly.
    exact = g.shape[1] // 2 + 1
    while tolerance and width < exact:
        _, leaks, vt = np.linalg.svd(g[:, width:, :width], full_matrices=False)
        if leaks[:, -1].max() <= tolerance:
            return vt[:, -1]
        width += 1
    return np.linalg.svd(g[:, exact:, :exact])[2][:, -1]


def _rotate_up(vector: np.ndarray, rows: np.ndarray, j: int) -> np.ndarray:
    """Rotate entry j + 1 of `vector` into entry j, and `rows` with it. Returns the angle."""
    angle = np.arctan2(vector[:, j + 1], vector[:, j])
    vector[:, j] = np.hypot(vector[:, j], vector[:, j + 1])
    turned = (rows[:, j] + 1j * rows[:, j + 1]) * np.exp(-1j * angle)[:, None]
    rows[:, j], rows[:, j + 1] = turned.real, turned.imag
    return angle


def _run_on_chain(bits: np.ndarray, sites: list[int], gates: np.ndarray, cutoff: float) -> Mps:
    # Right-canonical tensors beside their Schmidt values need no moving of a centre (Hastings).
    tensors = [np.eye(2)[int(bit)].reshape(1, 2, 1) for bit in bits]
    values = [np.ones(1)] * len(bits)
    for site, gate in zip(sites, gates, strict=True):
        first, second = tensors[site : site + 2]
        left = len(first)
        pair = first.reshape(2 * left, -1) @ second.reshape(len(second), -1)
        pair = (gate @ pair.reshape(left, 4, -1)).reshape(2 * left, -1)
        _, values[site + 1], vh = svd(values[site].repeat(2)[:, None] * pair, cutoff)
        tensors[site] = (pair @ vh.T).reshape(left, 2, -1)
        tensors[site + 1] = vh.reshape(len(vh), 2, -1)
    return Mps.canonical(tensors)[0]
