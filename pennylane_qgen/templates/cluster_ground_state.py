"""A short circuit for a ground state of the cluster chain."""

from typing import Any

import numpy as np
import pennylane as qml
from pennylane.operation import Operator
from pennylane.typing import TensorLike
from pennylane.wires import Wires

from .._checks import check_choice, check_count, check_fraction, real_array
from ..states.free_fermions import BOUNDARIES
from ..states.givens import GivensCircuit
from .template import Template, as_parameter, recorded


class ClusterGroundState(Template):
    """Take wires in state 0 to the ground state of H = Σ (Z − j₁ XX − j₂ XZX).

    The gates act on neighbours only, two CNOTs each. Eight wires take at most 32 CNOTs, and on long
    chains away from the phase boundaries the count grows in step with the length.

    Args:
        j1, j2: The couplings: numbers, or arrays for a batch. They can't be differentiated.
        wires: The chain, in order.
        boundary: ``"open"`` or ``"periodic"``.
        tolerance: The amplitude that may be neglected at each site. Larger values save gates.

    >>> @qml.qnode(qml.device("default.qubit"))
    ... def order(j1, j2):
    ...     qg.templates.ClusterGroundState(j1, j2, wires=range(8))
    ...     return qml.expval(qml.X(0) @ qml.X(7))
    >>> order(np.array([0.5, 3.0]), 0.0).round(2)
    array([0.  , 0.89])
    """

    num_params = 2
    ndim_params = (0, 0)

    def __init__(
        self,
        j1: TensorLike,
        j2: TensorLike,
        wires: Any,
        *,
        boundary: str = "open",
        tolerance: float = 1e-8,
    ) -> None:
        check_choice("boundary", boundary, BOUNDARIES)
        check_count("the number of wires", len(Wires(wires)), 2 if boundary == "open" else 3)
        check_fraction("tolerance", tolerance)
        j1, j2 = as_parameter(j1), as_parameter(j2)
        super().__init__(j1, j2, wires=wires, boundary=boundary, tolerance=tolerance)

    @staticmethod
    def shape() -> tuple[tuple[()], tuple[()]]:
        """The shapes of `j1` and `j2`."""
        return (), ()

    def amplitudes(self) -> qml.StatePrep:
        """The same preparation as ``qml.StatePrep``, which simulators load directly."""
        j1, j2 = self.data
        vectors = _solve(j1, j2, len(self.wires), **self.hyperparameters).vectors()
        return qml.StatePrep(vectors if self.batch_size else vectors[0], self.wires)

    @staticmethod
    def compute_decomposition(
        j1: TensorLike, j2: TensorLike, wires: Wires, boundary: str, tolerance: float
    ) -> list[Operator]:
        solved = _solve(j1, j2, len(wires), boundary, tolerance)
        rows = slice(None) if qml.math.ndim(j1) or qml.math.ndim(j2) else 0

        def circuit() -> None:
            for site, wire in enumerate(wires):
                if (flips := solved.bits[:, site]).any():
                    qml.RY(np.pi * flips[rows], wire)
            for gate, site in enumerate(solved.sites):
                a, b = wires[site], wires[site + 1]
                qml.Hadamard(a)
                qml.CNOT([a, b])
                qml.RY(solved.alpha[rows, gate], a)
                qml.RY(solved.beta[rows, gate], b)
                qml.CNOT([a, b])
                qml.Hadamard(a)

        return recorded(circuit)


def _solve(j1: Any, j2: Any, n_wires: int, boundary: str, tolerance: float) -> GivensCircuit:
    return GivensCircuit.for_cluster(as_couplings(j1, j2), n_wires, boundary, tolerance)


def as_couplings(j1: Any, j2: Any) -> np.ndarray:
    """The values of a template's parameters, with shape (N, 2)."""
    for coupling in (j1, j2):
        is_torch = qml.math.get_interface(coupling) == "torch"
        if qml.math.is_abstract(coupling) or (
            coupling.requires_grad if is_torch else qml.math.in_backprop(coupling)
        ):
            raise ValueError(
                "ClusterGroundState computes its gates from the values of j1 and j2, so they can't "
                "be differentiated or traced. Pass plain numbers or NumPy arrays."
            )
    pairs = np.broadcast_arrays(real_array("j1", j1), real_array("j2", j2))
    return np.stack(pairs, -1).reshape(-1, 2).astype(float)
