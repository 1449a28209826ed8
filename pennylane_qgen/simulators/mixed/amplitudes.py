"""Pure states that are loaded as amplitudes, as seen from some of their wires."""

import numpy as np
import pennylane as qml
from pennylane.typing import TensorLike

from .pauli import from_folded, to_folded
from .steps import Wires

Array = np.ndarray


class Amplitudes:
    """Reads rows of a core's `initial` table, with every wire but `wires` traced out.

    With ψ = a + ib, the folded density matrix is (a + b)aᵀ + (b − a)bᵀ. That is U·Vᵀ for two thin
    matrices, so expectation values need no density matrix at all.
    """

    def __init__(self, n_wires: int, wires: Wires) -> None:
        others = [wire for wire in range(n_wires) if wire not in wires]
        self._order = [0, *(1 + wire for wire in (*wires, *others)), 1 + n_wires]
        self._n_wires, self.dim = n_wires, 2 ** len(wires)

    def pauli_vectors(self, initial: TensorLike) -> TensorLike:
        u, v = self._thin(initial)
        return from_folded(u @ qml.math.transpose(v, (0, 2, 1)))

    def pull_back_vectors(self, initial: Array, d_vectors: Array) -> Array:
        """The cotangent of `initial`, from that of its Pauli vectors."""
        (u, v), d_folded = self._thin(initial), to_folded(d_vectors)
        return self._pull_back(initial, d_folded @ v, d_folded.swapaxes(1, 2) @ u)

    def expectations(self, initial: Array, folded: Array) -> Array:
        """Of each row and each folded observable."""
        u, v = map(_as_rows, self._thin(initial))
        values = [np.einsum("ij,ij->i", u @ observable, v) for observable in folded]
        return np.reshape(values, (len(folded), len(initial), -1)).sum(-1).T

    def pull_back_observables(self, initial: Array, d_values: Array) -> Array:
        """The cotangents of the folded observables in `expectations`."""
        u, v = map(_as_rows, self._thin(initial))
        weights = np.repeat(d_values, len(u) // len(initial), axis=0)
        return np.array([(u.T * column) @ v for column in weights.T])

    def pull_back_expectations(self, initial: Array, folded: Array, d_values: Array) -> Array:
        """The cotangent of `initial` in `expectations`."""
        u, v = map(_as_rows, self._thin(initial))
        weights = np.repeat(d_values, len(u) // len(initial), axis=0).T[..., None]
        sums = [(weights * x).sum(0) for x in (v @ folded.swapaxes(1, 2), u @ folded)]
        d_u, d_v = (each.reshape(len(initial), -1, self.dim).swapaxes(1, 2) for each in sums)
        return self._pull_back(initial, d_u, d_v)

    def _thin(self, initial: TensorLike) -> tuple[TensorLike, TensorLike]:
        n_rows, _, n_planes = initial.shape
        tensor = qml.math.reshape(initial, (n_rows, *[2] * self._n_wires, n_planes))
        planes = qml.math.transpose(tensor, self._order)
        v = qml.math.reshape(planes, (n_rows, self.dim, -1))
        if n_planes == 1:
            return v, v
        a, b = planes[..., 0], planes[..., 1]
        return qml.math.reshape(qml.math.stack([a + b, b - a], axis=-1), v.shape), v

    def _pull_back(self, initial: Array, d_u: Array, d_v: Array) -> Array:
        shape = len(initial), *[2] * self._n_wires, initial.shape[2]
        d_u = d_u.reshape(shape)
        if initial.shape[2] == 2:
            d_u = np.stack([d_u[..., 0] - d_u[..., 1], d_u[..., 0] + d_u[..., 1]], axis=-1)
        return (d_u + d_v.reshape(shape)).transpose(np.argsort(self._order)).reshape(initial.shape)


def _as_rows(thin: Array) -> Array:
    return thin.swapaxes(1, 2).reshape(-1, thin.shape[1])
