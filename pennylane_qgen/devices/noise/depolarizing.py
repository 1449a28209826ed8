"""The usual noise model of one number: an error rate for each CNOT."""

from functools import lru_cache
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.measurements import MeasurementProcess
from pennylane.operation import Operator, StatePrepBase

from ..._operators import rebound
from .calibration import depolarizing, kraus_matrices
from .readout_errors import is_readout, misreading

# What any two-qubit gate can be made of.
_MOST_CNOTS = 3


def depolarizing_noise(
    error: float, readout_error: float = 0.0, *, noisy_preparation: bool = False
) -> qml.NoiseModel:
    """Noise that follows every CNOT and CZ, also those inside larger gates.

    Args:
        error: The probability that the gate's two qubits are replaced by a completely random
            state, as in Qiskit's ``depolarizing_error(error, 2)``.
        readout_error: The probability, at most 0.5, that a measured qubit is misread.
        noisy_preparation: Whether the gates that prepare an input state get noise too. That can
            be simulated up to about 12 qubits, and ``qgen.mps`` refuses it.

    Returns:
        A noise model for ``noise=``, or for ``qml.add_noise``.

    >>> pair = lambda: (qml.Hadamard(0), qml.CNOT([0, 1]), qml.probs([0, 1]))[-1]
    >>> noise = qg.devices.depolarizing_noise(0.04)
    >>> qml.add_noise(qml.QNode(pair, qml.device("qgen.mixed")), noise)()
    array([0.49, 0.01, 0.01, 0.49])
    """
    for name, value, most in [("error", error, 1), ("readout_error", readout_error, 0.5)]:
        if not 0 <= value <= most:
            raise ValueError(f"{name} must be a probability from 0 to {most}, but got {value}.")
    on_gates = {qml.BooleanFn(_is_two_qubit_gate, "TwoQubitGate"): _add_gate_noise}
    on_readouts = {qml.BooleanFn(is_readout, "AnyReadout"): _add_readout_errors}
    settings = {"error": error, "readout_error": readout_error}
    # Left out if false, so that in a sum of noise models it doesn't undo another one's request.
    if noisy_preparation:
        settings["noisy_preparation"] = True
    return qml.NoiseModel(on_gates, on_readouts if readout_error else {}, **settings)


def _is_two_qubit_gate(op: Operator) -> bool:
    return len(op.wires) == 2 and op.has_matrix and not isinstance(op, StatePrepBase)


def _add_gate_noise(op: Operator, error: float, **_: Any) -> None:
    """This channel commutes with every gate on its wires, so one serves all the CNOTs in `op`."""
    if _holds_matrix(op):
        n_cnots = _MOST_CNOTS
    else:
        with qml.QueuingManager.stop_recording():
            n_cnots = _n_cnots(rebound(op, [1.0] * len(op.data)))
    if n_cnots:
        qml.QubitChannel(_kraus(1 - (1 - error) ** n_cnots), op.wires)


def _holds_matrix(op: Operator) -> bool:
    if isinstance(op, qml.ops.op_math.CompositeOp):
        return any(map(_holds_matrix, op.operands))
    if isinstance(op, qml.ops.op_math.SymbolicOp):
        return _holds_matrix(op.base)
    return any(op.ndim_params)


def _add_readout_errors(mp: MeasurementProcess, readout_error: float, **_: Any) -> None:
    if not mp.wires:
        raise ValueError(f"a readout error needs the measured wires, but {mp} names none.")
    for wire in mp.wires:
        misreading(readout_error, wire)


@lru_cache(maxsize=4096)
def _n_cnots(op: Operator) -> int:
    if len(op.wires) < 2 or op.name in ("Identity", "GlobalPhase"):
        return 0
    if op.name in ("CNOT", "CZ"):
        return 1
    return sum(map(_n_cnots, op.decomposition())) if op.has_decomposition else _MOST_CNOTS


@lru_cache(maxsize=64)
def _kraus(strength: float) -> list[np.ndarray]:
    return kraus_matrices(depolarizing(strength, 4))
