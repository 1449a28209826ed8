"""Loading a `States` batch into a circuit."""

from typing import Any

import numpy as np
import pennylane as qml
from pennylane.operation import Operator
from pennylane.typing import TensorLike
from pennylane.wires import Wires

from .._checks import to_numpy
from ..states import States, as_states
from .cluster_ground_state import ClusterGroundState
from .template import Template

# The templates that the origin of a batch may name.
_PREPARATIONS: dict[str, type[Template]] = {"ClusterGroundState": ClusterGroundState}


class PrepareStates(Template):
    """Take wires in state 0 to a batch of states.

    The plugin's devices load the states as they are, without a copy. On other devices, ground
    states of the cluster chain become the short :class:`ClusterGroundState` circuit, and any other
    states become ``qml.StatePrep``.

    Args:
        states: A :class:`~pennylane_qgen.States`, or an array with one state a row.
        wires: One wire for each qubit.
        rows: The states to prepare, with repeats if you like. A single integer gives a circuit
            with no batch axis. The default is every state.

    >>> states = qg.States.from_vectors([[1, 0], [0.6, 0.8]])
    >>> @qml.qnode(qml.device("qgen.statevector"))
    ... def circuit():
    ...     qg.templates.PrepareStates(states, wires=[0])
    ...     return qml.expval(qml.Z(0))
    >>> circuit()
    array([ 1.  , -0.28])
    """

    num_params = 1
    ndim_params = (0,)

    def __init__(self, states: Any, wires: Any, *, rows: Any = None) -> None:
        states, wires = as_states(states), Wires(wires)
        if states.n_qubits != len(wires):
            raise ValueError(f"states have {states.n_qubits} qubits, but got {len(wires)} wires.")
        # The rows are the parameter, so PennyLane's transforms split the batch correctly.
        super().__init__(
            np.arange(len(states)) if rows is None else rows, wires=wires, states=states
        )

    @classmethod
    def _unflatten(cls, data: Any, metadata: Any) -> "PrepareStates":
        return cls(dict(metadata[1])["states"], metadata[0], rows=data[0])

    @property
    def rows(self) -> np.ndarray:
        """The index of each prepared state, as a flat array."""
        return row_indices(self.data[0])

    def label(self, decimals: Any = None, base_label: Any = None, cache: Any = None) -> str:
        return base_label or "|Ψ⟩"

    def amplitudes(self) -> qml.StatePrep:
        """The same preparation as ``qml.StatePrep``, which simulators load directly."""
        return _state_prep(self.data[0], self.wires, self.hyperparameters["states"])

    @staticmethod
    def compute_decomposition(rows: TensorLike, wires: Wires, states: States) -> list[Operator]:
        if not (origin := states.origin) or origin.template not in _PREPARATIONS:
            return [_state_prep(rows, wires, states)]
        parameters = origin.parameters[row_indices(rows)]
        parameters = parameters.T if qml.math.ndim(rows) else parameters[0]
        return [_PREPARATIONS[origin.template](*parameters, wires=wires, **origin.options)]


def row_indices(rows: TensorLike) -> np.ndarray:
    """The template's parameter as a flat array of integers. Interfaces may turn it into floats."""
    rows = np.atleast_1d(to_numpy(rows))
    if rows.dtype.kind not in "iu" and (rows.dtype.kind != "f" or (rows % 1).any()):
        raise ValueError(
            f"rows must be whole numbers, but got {rows}. For a mask, pass np.flatnonzero(mask)."
        )
    return rows.astype(int)


def _state_prep(rows: TensorLike, wires: Wires, states: States) -> qml.StatePrep:
    vectors = states[row_indices(rows)].vectors
    return qml.StatePrep(vectors if qml.math.ndim(rows) else vectors[0], wires)


@qml.ops.functions.bind_new_parameters.register
def _bind_rows(op: PrepareStates, params: Any) -> PrepareStates:
    return PrepareStates(op.hyperparameters["states"], op.wires, rows=params[0])
