"""No circuit reaches a paid device unless the whole call fits its budget."""

import re
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pennylane as qml
import pytest
import torch
from support import slow

import pennylane_qgen as qg
from pennylane_qgen import generalization as gen
from pennylane_qgen.devices import BudgetError
from pennylane_qgen.models import PhaseQCNN, QNodeModel, Quanv2d, TorchModel

X, Y = np.random.default_rng(0).uniform(-1, 1, (4, 2)), np.array([0, 1, 0, 1])


@pytest.fixture(autouse=True)
def _rehearsals_run_to_their_end(monkeypatch):
    monkeypatch.setattr("pennylane_qgen.devices.hardware.ledger._PATIENCE_SECONDS", np.inf)


class Paid(qml.devices.DefaultQubit):
    name = "mock.qpu"
    sent = 0

    def execute(self, circuits, execution_config=None):
        self.sent += sum(circuit.batch_size or 1 for circuit in circuits)
        return super().execute(circuits, execution_config)


def qnode(device, **options):
    @qml.set_shots(50)
    @qml.qnode(device, **options)
    def circuit(inputs, weights):
        qml.RY(inputs[..., 0] * weights[0] + weights[1], 0)
        return qml.expval(qml.Z(0))

    return circuit


def hidden_qnode(device):
    circuit = qnode(device)

    class Net(torch.nn.Linear):
        def forward(self, x):
            return torch.stack([circuit(row, self.bias) for row in super().forward(x)])

    return TorchModel(Net(2, 2), 2), X


def quanvolution(device):
    layer = Quanv2d(1, 2, 1, n_wires=2, block="rot", qdevice=device, shots=50)
    return TorchModel(torch.nn.Sequential(layer, torch.nn.Flatten()), 2), X[:, :1, None, None]


MODELS = {
    "built-in": lambda device: (PhaseQCNN(2, device, 50), np.eye(4)),
    "qnode": lambda device: (QNodeModel(qnode(device), 2), X),
    "spsa gradient": lambda device: (QNodeModel(qnode(device, diff_method="spsa"), 2), X),
    "moved qnode": lambda device: (
        QNodeModel(qnode(qml.device("default.qubit")), 2).on_device(device, 50),
        X,
    ),
    "torch layer": lambda device: (
        TorchModel(qml.qnn.TorchLayer(qnode(device), {"weights": 2}), 2),
        X,
    ),
    "hidden qnode": hidden_qnode,
    "quanvolution": quanvolution,
}


@pytest.mark.parametrize("name", MODELS)
def test_a_fit_and_a_prediction_cost_what_was_said(name):
    device = Paid(wires=2)
    model, inputs = MODELS[name](device)
    clf = qg.Classifier(model, qg.Adam(epochs=2), seed=0, validation_fraction=0.25)
    price = clf.cost(inputs).circuits
    with pytest.raises(BudgetError, match=f"Nothing was sent. Raise it with max_circuits={price},"):
        clf.set_params(max_circuits=price - 1).fit(inputs, Y)
    assert device.sent == 0
    clf.set_params(max_circuits=price).fit(inputs, Y)
    assert device.sent == price
    clf.set_params(max_circuits=4)
    for call in (
        lambda: clf.predict(np.concatenate([inputs] * 2)),
        lambda: clf.estimate(inputs, repeats=2),
    ):
        with pytest.raises(BudgetError, match="8 circuits"):
            call()
    assert device.sent == price
    clf.predict(inputs)
    assert device.sent == price + 4


@pytest.mark.parametrize("measure", [gen.weight_robustness, gen.input_robustness, gen.sharpness])
def test_a_measure_is_priced_whole(measure):
    clf = qg.Classifier(PhaseQCNN(2), qg.Adam(epochs=1), max_circuits=50).fit(np.eye(4), Y)
    with pytest.raises(BudgetError, match="this measure"):
        measure(
            clf.on_device(device := Paid(wires=2), 10), np.eye(4), *[Y] * (measure is gen.sharpness)
        )
    assert device.sent == 0


def test_a_loop_of_your_own():
    model, circuit = PhaseQCNN(2, device := Paid(wires=2), 10), qnode(device)
    with pytest.raises(BudgetError, match=r"qg\.devices\.budget\(max_circuits=12000\)"):
        model(np.tile(np.eye(4), (3000, 1)))
    with qg.devices.budget(30) as account:
        output = model(np.eye(4))
        with pytest.raises(BudgetError, match=r"104 circuits.* budget is 26"):
            output.sum().backward()
        qml.grad(lambda w: circuit(X[0], w))(qml.numpy.ones(2))
        with pytest.raises(BudgetError):
            qg.memorization.gram_matrix(np.eye(2)[[0, 1] * 4], shots=5, qdevice=Paid(wires=3))
    assert account.spent == device.sent == 4 + 3


@pytest.mark.parametrize("name", ["reference.qubit", "qiskit.aer", "lightning.qubit"])
def test_local_simulators_are_free(name):
    model = QNodeModel(qnode(qml.device(name, wires=1)), 2)
    clf = qg.Classifier(model, qg.SPSA(epochs=1), max_circuits=0).fit(X[:2], Y[:2])
    assert len(clf.predict(X[:2])) == 2


def own_loop(device):
    circuit = qnode(device)

    def train(X, y):
        def cost(weights):
            return sum((circuit(x, weights) - label) ** 2 for x, label in zip(X, y, strict=True))

        return qml.GradientDescentOptimizer().step(cost, qml.numpy.ones(2))

    return qg.FunctionClassifier(train, lambda weights, X: 1 * (circuit(X, weights) > 0))


@pytest.mark.parametrize("executor", ["serial", slow(2)])
@pytest.mark.parametrize(
    "make", [own_loop, lambda d: qg.Classifier(QNodeModel(qnode(d), 2), qg.SPSA(epochs=2))]
)
def test_a_sweep_is_priced_whole(make, executor):
    data, device = (np.random.default_rng(0).normal(size=(12, 2)), np.arange(12) % 2), Paid(wires=1)
    estimator = make(device).set_params(max_circuits=30)

    def sweep(**options):
        options |= {"conditions": ["real", "random_labels"], "executor": executor, "out": "runs"}
        return qg.randomization_test(estimator, data, [4], 4, 2, **options)

    with pytest.raises(BudgetError, match=r"this sweep .* budget is 30") as refusal:
        sweep()
    assert device.sent == 0
    price = int(re.search(r"max_circuits=(\d+)", str(refusal.value))[1])
    assert sweep(max_circuits=price).failures.empty and device.sent == price


def test_an_audit_and_a_search_for_capacity_are_priced_whole():
    data, device = (np.random.default_rng(0).normal(size=(40, 2)), np.arange(40) % 2), Paid(wires=1)
    clf = qg.Classifier(QNodeModel(qnode(device), 2), qg.SPSA(epochs=1), max_circuits=200)
    with pytest.raises(BudgetError):
        qg.audit(clf, data, baselines={}, executor="serial")
    with pytest.raises(BudgetError, match="this search"):
        gen.capacity(clf, data, repeats=2, executor="serial")
    assert device.sent == 0


def test_an_endless_loop_is_refused_too(monkeypatch):
    monkeypatch.setattr("pennylane_qgen.devices.hardware.ledger._PATIENCE_SECONDS", 0)
    circuit = qnode(device := Paid(wires=1))

    def train(X, y):
        while True:
            circuit(X, np.ones(2))

    with pytest.raises(BudgetError, match="over 12 circuits"):
        qg.FunctionClassifier(train, None, max_circuits=10).fit(X, Y)
    assert device.sent == 0


def test_other_ways_to_a_paid_device_are_budgeted_too():
    circuit = qnode(device := Paid(wires=1))
    jitted, tape = jax.jit(circuit), circuit.construct((X, np.ones(2)), {})
    jitted(X, np.ones(2))
    for train in (lambda X, y: jitted(X, np.ones(2)), lambda X, y: qml.execute([tape], device)):
        device.sent = 0
        qg.FunctionClassifier(train, None, max_circuits=4).fit(X, Y)
        with pytest.raises(BudgetError, match="4 circuits"):
            qg.FunctionClassifier(train, None, max_circuits=3).fit(X, Y)
        assert device.sent == 4
    with qg.devices.budget(3), ThreadPoolExecutor(1) as pool, pytest.raises(BudgetError):
        pool.submit(circuit, X, np.ones(2)).result()
    assert device.sent == 4


def test_a_run_that_the_budget_cannot_count_is_refused():
    circuit, weights = qnode(device := Paid(wires=1)), torch.ones(2, requires_grad=True)
    tape, earlier = circuit.construct((X, np.ones(2)), {}), circuit(torch.ones(2), weights)
    device.sent = 0
    with pytest.raises(RuntimeError, match="budget can't count"):
        qg.FunctionClassifier(lambda X, y: device.execute([tape]), None).fit(X, Y)
    with qg.devices.budget(100), pytest.raises(RuntimeError, match="budget can't count"):
        earlier.backward()
    assert device.sent == 0


def test_the_price_covers_the_dearest_row():
    @qml.set_shots(10)
    @qml.qnode(device := Paid(wires=1))
    def circuit(x, weights):
        for weight in weights[: 1 + 2 * int(x[0] > 0)]:
            qml.RX(weight, 0)
        return qml.expval(qml.Z(0))

    clf, inputs = qg.Classifier(QNodeModel(circuit, 3), qg.Adam(epochs=1)), [[-1.0], [1.0]]
    price = clf.cost(inputs).circuits
    clf.fit(inputs, [0, 1])
    assert (device.sent, price) == (3 + 7, 7 + 7)
