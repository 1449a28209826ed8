"""What is particular to IBM, on offline backends."""

import clouds
import numpy as np
import pennylane as qml
import pytest
import torch
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error

import pennylane_qgen as qg

ANGLES = np.linspace(0, np.pi, 100)[:, None]


@pytest.fixture
def queue(monkeypatch):
    cloud = clouds.IBM(monkeypatch)
    cloud.device()
    return cloud


def model_on(backend, measure=lambda: qml.probs([1, 0]), shots=1000, **options):
    device = qml.device("qiskit.remote", wires=2, backend=backend, optimization_level=0, **options)

    @qml.qnode(qml.device("default.qubit"))
    def circuit(inputs, weights):
        qml.RY(inputs[..., 0], 0)
        qml.RX(weights[0], 1)
        qml.RY(weights[1], 1)
        return measure()

    model = qg.models.QNodeModel(circuit, 2)
    return model, model.on_device(device, shots)


def test_a_hundred_circuits_are_one_job(queue):
    exact, model = model_on(GenericBackendV2(2, seed=0))
    cost = model.cost(ANGLES)
    assert (cost.circuits, cost.jobs, queue.sizes) == (100, 1, [])
    assert torch.allclose(model(ANGLES), exact(ANGLES), atol=0.09)
    assert queue.sizes == [100]
    assert model_on(AerSimulator(), shots=250_000)[1].cost(ANGLES).jobs == 3


@pytest.mark.parametrize(
    "measure", [lambda: qml.probs([1, 0]), lambda: [qml.expval(qml.Z(0)), qml.expval(qml.X(1))]]
)
def test_a_gradient_is_one_more_job(queue, measure):
    exact, model = model_on(AerSimulator(), measure, 20_000)
    for each in (exact, model):
        each(ANGLES[30:33])[:, 1].mean().backward()
    assert torch.allclose(*(next(each.parameters()).grad for each in (exact, model)), atol=0.02)
    assert queue.sizes == [3, 12] and model.cost(ANGLES[:3], gradient=True).jobs == 2


def test_a_fit_sends_no_more_jobs_than_its_cost_says(queue):
    clf = qg.Classifier(model_on(AerSimulator())[1], qg.Adam(epochs=2, batch_size=2))
    cost = clf.cost(ANGLES[:3])
    clf.fit(ANGLES[:3], [0, 1, 1])
    assert (len(queue.sizes), sum(queue.sizes)) == (cost.jobs, cost.circuits) == (8, 30)


@pytest.mark.filterwarnings("ignore:.*no effect in local testing mode")
@pytest.mark.parametrize(
    ("options", "repeats"),
    [
        ({"resilience_level": 1}, 1),
        ({"resilience_level": 2}, 3),
        ({"resilience_level": 2, "resilience": {"zne_mitigation": False}}, 1),
        ({"resilience": {"zne_mitigation": True, "zne": {"noise_factors": [1, 2, 3, 4]}}}, 4),
    ],
)
def test_error_mitigation_is_counted(queue, options, repeats):
    model = model_on(AerSimulator(), lambda: qml.expval(qml.Z(0)), **options)[1]
    cost = model.cost(ANGLES[:2])
    assert (cost.circuits, cost.shots, cost.jobs) == (2 * repeats, 2000 * repeats, 1)
    with qg.devices.budget(2 * repeats - 1), pytest.raises(qg.devices.BudgetError):
        model(ANGLES[:2])
    with qg.devices.budget(10) as account:
        model(ANGLES[:2])
    assert account.spent == 2 * repeats and queue.sizes == [2]


def test_error_mitigation_without_a_price_is_refused(queue):
    options = {"resilience": {"pec_mitigation": True}}
    with pytest.raises(ValueError, match="layer_noise_model"):
        model_on(AerSimulator(), lambda: qml.expval(qml.Z(0)), **options)[1](ANGLES[:2])
    assert not queue.sizes


def test_kept_results_serve_only_the_same_circuit_on_the_same_device(queue):
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(0.5, 1), ["ry"])
    queue.fault = "outage", 0
    with pytest.raises(ConnectionError):
        model_on(AerSimulator())[1](ANGLES[:5])
    queue.fault = None
    model_on(AerSimulator())[1](ANGLES[:4] + 1e-9)
    model_on(AerSimulator(), shots=999)[1](ANGLES[:4])
    model_on(AerSimulator(), lambda: qml.probs([0, 1]))[1](ANGLES[:4])
    model_on(AerSimulator(noise_model=noise))[1](ANGLES[:4])
    with pytest.warns(UserWarning, match="4 of these 4"):
        model_on(AerSimulator())[1](ANGLES[:4])
    assert queue.sizes == [5, 4, 4, 4, 4]


def test_one_random_history_of_errors_is_not_an_exact_result():
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(0.2, 2), ["cx"])
    device = qml.device("qiskit.aer", wires=2, method="statevector", noise_model=noise)

    @qml.qnode(device)
    def circuit(inputs, weights):
        qml.RY(inputs[..., 0] * weights[0], 0)
        return qml.probs(0)

    def own_code():
        with qg.devices.seeded(0):
            circuit(ANGLES[0], [1.0])

    for run in (
        lambda: qg.models.PhaseQCNN(2, device)(np.eye(4)),
        lambda: qg.models.QNodeModel(circuit, 1)(ANGLES[:2]),
        own_code,
    ):
        with pytest.raises(ValueError, match="exact results under its noise model"):
            run()
    assert qg.models.PhaseQCNN(2, device, shots=10)(np.eye(4)).shape == (4, 4)
