"""The dense simulator on only the wires that a measurement can feel."""

from functools import partial

import numpy as np
import pennylane as qml
import pytest
from random_circuits import GATES, as_cost
from support import seeds, value_and_gradient

MEASUREMENTS = [
    lambda: [qml.expval(qml.Z(wire)) for wire in (12, 0, 6, 1)],
    lambda: [qml.expval(qml.X(2) @ qml.Y(11) - 2 * qml.Z(7) + qml.I(3)), qml.expval(qml.Y(0))],
    lambda: [qml.probs([9, 2])],
    lambda: [qml.var(qml.X(8)), qml.expval(qml.Hermitian(np.diag([1.0, 2, 3, 5]), [8, 1]))],
]


@pytest.mark.parametrize("seed", seeds(4, 12))
def test_cones_match_the_whole_state(seed):
    def circuit(parameters, is_whole):
        rng = np.random.default_rng(seed)
        if is_whole:
            qml.StatePrep(np.eye(1, 2**13)[0], range(13))
        qml.AngleEmbedding(qml.math.concatenate([parameters[1:]] * 3, 1)[:, :13], range(13), "Y")
        for index in rng.integers(len(GATES) - 1, size=14):
            gate, size, n_params = GATES[index]
            wires = (rng.integers(14 - size) + rng.permutation(size)).tolist()
            gate(*(parameters[0, int(k)] for k in rng.integers(6, size=n_params)), wires=wires)
        return MEASUREMENTS[seed % 4]()

    point = np.random.default_rng(seed).uniform(-3, 3, (3, 6))
    qnode = qml.QNode(circuit, qml.device("qgen.statevector"))
    ours, theirs = (
        value_and_gradient(as_cost(partial(qnode, is_whole=is_whole)), point, "torch")
        for is_whole in (False, True)
    )
    assert ours[0] == pytest.approx(theirs[0])
    assert np.allclose(ours[1], theirs[1])


def ising_layers(x, weights):
    qml.AngleEmbedding(x, range(100), "Y")
    for coupling, angle in weights:
        for wire in range(99):
            qml.IsingZZ(coupling, [wire, wire + 1])
        for wire in range(100):
            qml.RX(angle, wire)
    return [qml.expval(qml.Z(wire)) for wire in range(0, 100, 9)]


def test_a_shallow_circuit_of_100_qubits_runs_and_a_deep_one_names_the_device_for_it():
    x, weights = np.random.default_rng(0).normal(size=(2, 100)), [[0.7, 0.4], [0.5, 0.9]]
    dense = qml.QNode(ising_layers, qml.device("qgen.statevector", wires=100))
    paulis = qml.QNode(ising_layers, qml.device("qgen.pauli", tolerance=1e-9))
    assert np.allclose(dense(x, weights), paulis(x, weights))
    with pytest.raises(MemoryError, match=r"qgen\.pauli"):
        dense(x, weights * 12)
