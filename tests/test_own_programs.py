"""Four programs in the style of PennyLane's demos, each put to the test with one line of glue."""

import jax
import numpy as np
import pennylane as qml
import pytest
import torch
from pennylane import numpy as pnp
from sklearn.datasets import make_moons
from sklearn.svm import SVC

import pennylane_qgen as qg


def variational_classifier():
    @qml.qnode(qml.device("default.qubit"))
    def circuit(weights, x):
        qml.Hadamard(wires=0)
        for j, weight in enumerate(weights):
            qml.RY(weight * x[..., j], wires=0)
        return qml.expval(qml.Z(0))

    def train(X, y):
        weights = 0.01 * pnp.random.randn(X.shape[1], requires_grad=True)
        optimizer = qml.NesterovMomentumOptimizer(0.2)
        for _ in range(20):
            weights = optimizer.step(lambda w: pnp.mean((circuit(w, X) - y) ** 2), weights)
        return weights

    return qg.FunctionClassifier(train, lambda weights, X: np.sign(circuit(weights, X)))


def hybrid_network(n_features):
    @qml.qnode(qml.device("qgen.statevector", wires=2))
    def circuit(inputs, weights):
        qml.AngleEmbedding(inputs, wires=range(2))
        qml.BasicEntanglerLayers(weights, wires=range(2))
        return [qml.expval(qml.Z(i)) for i in range(2)]

    layer = qml.qnn.TorchLayer(circuit, {"weights": (3, 2)})
    return torch.nn.Sequential(torch.nn.Linear(n_features, 2), layer, torch.nn.Linear(2, 2))


def hybrid():
    return qg.Classifier(qg.models.TorchModel(hybrid_network(WIDTH), 2), qg.Adam(epochs=40))


def jax_model():
    @qml.qnode(qml.device("default.qubit", wires=1))
    def circuit(params, x):
        qml.RY(params["w"] @ x + params["b"], wires=0)
        return qml.expval(qml.Z(0))

    outputs = jax.jit(jax.vmap(circuit, (None, 0)))
    gradient = jax.jit(jax.grad(lambda params, X, y: ((outputs(params, X) - y) ** 2).mean()))

    def train(X, y, seed):
        params = {"w": 0.01 * jax.random.normal(jax.random.key(seed), X.shape[1:]), "b": 1.5}
        for _ in range(50):
            params = jax.tree.map(lambda p, g: p - 0.2 * g, params, gradient(params, X, y))
        return params

    return qg.FunctionClassifier(train, lambda params, X: np.sign(outputs(params, X)))


def kernel_machine():
    @qml.qnode(qml.device("default.qubit", wires=3))
    def kernel(first, second):
        qml.AngleEmbedding(first[..., :3], wires=range(3))
        qml.adjoint(qml.AngleEmbedding)(second[..., :3], wires=range(3))
        return qml.probs(wires=range(3))

    def kernel_matrix(A, B):
        return kernel(A.repeat(len(B), 0), np.tile(B, (len(A), 1)))[:, 0].reshape(len(A), -1)

    return SVC(kernel=kernel_matrix, C=100)


WIDTH = 24
PROGRAMS = [variational_classifier, hybrid, jax_model, kernel_machine]


def verdict(estimator, data):
    options = {"conditions": ["real"], "executor": "serial", "repeats": 3}
    report = qg.randomization_test(estimator, data, [len(data[1]) * 2 // 3], **options)
    assert report.failures.empty
    return report.verdict


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_signal_is_learned_and_noise_that_it_has_seen_is_not(program):
    rng = np.random.default_rng(0)
    X, y = rng.normal(0, 0.5, (48, WIDTH)), np.tile([1, -1], 24)
    estimator = program()
    with qg.devices.seeded(0):
        assert estimator.fit(X, y).score(X, y) > 0.7
    assert "model learns" not in verdict(estimator, (X, y))
    X[:, :6] += 0.6 * y[:, None]
    assert "model learns" in verdict(estimator, (X, y))


def test_the_hybrid_reaches_the_accuracy_of_a_plain_loop():
    X, y = make_moons(400, noise=0.1, random_state=0)
    inputs, labels = torch.tensor(X, dtype=torch.float32), torch.tensor(y)

    def plain(seed):
        with qg.devices.seeded(seed):
            net = hybrid_network(2)
        adam = torch.optim.Adam(net.parameters(), 0.1)
        for _ in range(80):
            adam.zero_grad()
            torch.nn.functional.cross_entropy(net(inputs[:200]), labels[:200]).backward()
            adam.step()
        return (net(inputs[200:]).argmax(1) == labels[200:]).float().mean().item()

    def ours(seed):
        optimizer = qg.Adam(epochs=80, learning_rate=0.1, schedule="constant")
        clf = qg.Classifier(
            qg.models.TorchModel(lambda: hybrid_network(2), 2), optimizer, seed=seed
        )
        return clf.fit(X[:200], y[:200]).score(X[200:], y[200:])

    expected, found = (np.median([run(seed) for seed in range(5)]) for run in (plain, ours))
    assert found > expected - 0.02 > 0.8
