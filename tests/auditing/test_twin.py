import jax
import numpy as np
import pennylane as qml
import pytest
import torch
from support import random_vectors

import pennylane_qgen as qg
from pennylane_qgen.auditing import WithoutEntanglement, remove_entanglement

DEVICE = qml.device("default.qubit")
W = np.random.default_rng(0).normal(size=64)
T = qg.templates
CIRCUITS = {
    "layers": lambda: qml.StronglyEntanglingLayers(W[:24].reshape(2, 4, 3), range(4)),
    "iqp": lambda: qml.adjoint(qml.IQPEmbedding)(W[:4], range(4), n_repeats=2),
    "qcnn": lambda: T.QCNN(W[:29], range(4)),
    "reuploading": lambda: T.DataReuploading(W[:4], W[None, :24], range(4)),
    "evolution": lambda: qml.TrotterProduct(qml.X(0) @ qml.X(1) + qml.Y(2) + qml.Z(3), 0.7),
    "controlled": lambda: qml.ctrl(qml.BasicEntanglerLayers, 0)(W[None, :3], [1, 2, 3]),
    "matrix": lambda: qml.QubitUnitary(qml.matrix(qml.QFT(range(4))), range(4)),
    "powers": lambda: qml.prod(qml.CZ([0, 1]) ** 0.5, qml.Toffoli([1, 2, 3]), qml.RX(1, 0)),
    "qft": lambda: qml.QFT(range(4)),
}


@pytest.mark.parametrize("name", CIRCUITS)
def test_every_qubit_stays_pure(name):
    @qml.qnode(DEVICE)
    def purities():
        qml.AngleEmbedding(W[-4:], range(4), "Y")
        CIRCUITS[name]()
        return [qml.purity(wire) for wire in range(4)]

    assert min(purities()) < 0.999
    assert np.allclose(remove_entanglement(purities)(), 1)


def test_the_input_and_the_one_qubit_gates_stay_with_their_gradient():
    state = random_vectors(1, 3)[0]

    @qml.qnode(DEVICE)
    def circuit(weights, is_entangled):
        qml.AmplitudeEmbedding(state, range(3))
        if is_entangled:
            qml.StronglyEntanglingLayers(weights[None], range(3))
            qml.CRot(*weights[0], [0, 2])
        else:
            [qml.Rot(*weights[k], k) for k in range(3)]
        qml.PauliRot(weights[0, 0], "IX", [0, 1])
        return qml.expval(qml.Z(0) @ qml.Z(1) @ qml.X(2))

    weights = qml.numpy.array(W[:9].reshape(3, 3))
    twin = remove_entanglement(circuit)
    assert twin(weights, True) == pytest.approx(circuit(weights, False))
    assert np.allclose(qml.grad(twin)(weights, True), qml.grad(circuit)(weights, False))


def test_the_result_keeps_its_shape():
    circuit = qml.QNode(lambda x: (qml.X(0), qml.IsingXX(x, [0, 1]), qml.probs())[-1], DEVICE)
    assert np.allclose(remove_entanglement(circuit)(W[:3]), [[0, 0, 1, 0]] * 3)


def copy_the_bit(inputs, weights=0.0):
    qml.RX(np.pi * inputs[..., 0], 0)
    qml.CNOT([0, 1])
    qml.RZ(weights, 1)
    return qml.expval(qml.Z(1))


def through_torch():
    layer = qml.qnn.TorchLayer(qml.QNode(copy_the_bit, DEVICE), {"weights": ()})
    return lambda X: layer(torch.tensor(X)).detach()


@pytest.mark.parametrize(
    "make",
    [
        lambda: qml.QNode(copy_the_bit, DEVICE),
        lambda: qml.QNode(copy_the_bit, qml.device("qgen.statevector")),
        lambda: jax.jit(qml.QNode(copy_the_bit, DEVICE)),
        lambda: qg.jit(qml.QNode(copy_the_bit, qml.device("qgen.statevector"))),
        through_torch,
    ],
)
def test_a_model_and_its_twin_can_share_one_circuit(make):
    circuit, bits = make(), np.array([[0.0], [1.0]])

    class Model:
        def fit(self, X, y):
            return self

        def predict(self, X):
            return (np.asarray(circuit(X)) < 0).astype(int).tolist()

    twin = WithoutEntanglement(lambda seed: Model()).fit(bits, [0, 1])
    for _ in range(2):
        assert (Model().predict(bits), twin.predict(bits)) == ([0, 1], [0, 0])


@pytest.mark.parametrize("qdevice", ["qgen.statevector", "qgen.mps"])
def test_the_twin_of_a_qcnn_is_the_same_on_every_device(qdevice):
    states, labels = qg.datasets.ClusterPhases(4).sample(6, seed=0)

    def probabilities(device):
        clf = qg.Classifier(qg.models.PhaseQCNN(4, device), qg.Adam(epochs=2, attempts=1))
        return WithoutEntanglement(clf).fit(states, labels).predict_proba(states)

    assert np.allclose(probabilities(qdevice), probabilities("default.qubit"), atol=1e-3)
