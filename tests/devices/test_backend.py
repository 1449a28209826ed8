"""Every model on every device, and each fault of stock PennyLane that a model must avoid."""

import copy
import pickle
from functools import cache, partial
from importlib.util import find_spec

import numpy as np
import pennylane as qml
import pytest
import torch
from qiskit_aer import AerSimulator
from support import output_and_gradient, qcnn_with, random_vectors, slow

import pennylane_qgen as qg
from pennylane_qgen.devices.plugins import profiles
from pennylane_qgen.models import Layout, PhaseQCNN, QuanvNet, QuanvSpec, ReuploadingNet

RNG = np.random.default_rng(0)
GROUND_STATES = qg.datasets.ClusterPhases(4).sample(2, seed=0)[0]
TWO_LAYERS = Layout((QuanvSpec(1, 2, 1), QuanvSpec(2, 1, 1)))
# Each is (a function from device options to a model, its inputs).
MODELS = {
    "PhaseQCNN": (
        partial(PhaseQCNN, 3, init="uniform"),
        qg.datasets.ClusterPhases(3).sample(2, seed=0)[0],
    ),
    "ReuploadingNet": (
        partial(ReuploadingNet, 2, 3, n_wires=2, repeats=1, block="rot"),
        RNG.normal(size=(2, 2)),
    ),
    "QuanvNet": (partial(QuanvNet, (1, 2, 2), 3, TWO_LAYERS, seed=50), RNG.random((1, 1, 2, 2))),
}
DEVICES = [
    *("qgen.statevector", "qgen.mixed", "qgen.mps"),
    *("default.qubit", "default.mixed", "default.tensor"),
    "lightning.qubit",
    *(slow(name) for name in ("qiskit.aer", "qiskit.remote")),
    pytest.param(
        "lightning.gpu",
        marks=pytest.mark.skipif(
            not (torch.cuda.is_available() and find_spec("pennylane_lightning.lightning_gpu_ops")),
            reason="needs a GPU and the gpu extra",
        ),
    ),
]
SHOTS = 6000


def remote(wires, seed=0):
    backend = AerSimulator(seed_simulator=seed)
    return qml.device("qiskit.remote", wires=wires, backend=backend, optimization_level=0)


def few_trainable(model):
    """Shifting every weight through Qiskit takes minutes. The first layer tests the most."""
    if isinstance(model, QuanvNet):
        model.classifier.requires_grad_(False)
        model.layers[1].requires_grad_(False)
    return model


@cache
def reference(name):
    make, inputs = MODELS[name]
    return output_and_gradient(few_trainable(make(qdevice="default.qubit").double()), inputs)


@pytest.mark.parametrize("shots", [None, SHOTS])
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", MODELS)
def test_values_and_gradients_match_default_qubit(name, device, shots):
    make, inputs = MODELS[name]
    model = few_trainable(
        make(qdevice=remote if device == "qiskit.remote" else device, shots=shots).double()
    )
    if (device, bool(shots)) in [("qiskit.remote", False), ("default.tensor", True)]:
        with pytest.raises(ValueError, match="shots"):
            model(inputs)
        return
    if device == "qgen.mps" and name != "PhaseQCNN":
        with pytest.raises(qml.exceptions.DeviceError, match=r"qgen\.statevector"):
            model(inputs)
        return
    (output, gradient), expected = output_and_gradient(model, inputs), reference(name)
    # Under torch, default.mixed builds some gates in single precision.
    error = (
        2.5 / np.sqrt(shots)
        if shots
        else {"qgen.mps": 1e-3, "default.mixed": 1e-6}.get(device, 1e-9)
    )
    assert np.abs(output - expected[0]).max() < error
    assert np.abs(gradient - expected[1]).max() < 3 * error < np.abs(expected[1]).max()
    if shots:
        assert not np.allclose(output, expected[0], atol=1e-6)
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        with torch.no_grad():
            assert np.abs(twin(inputs).numpy() - expected[0]).max() < error


@pytest.mark.parametrize(
    "make",
    [
        lambda: qml.device("lightning.qubit", wires=["b", 5, "a", 0, "spare"]),
        lambda: qml.device("default.mixed", wires=[3, 1, 2, 0]),
        lambda: qml.device("qgen.statevector", wires=list("wxyz")),
        lambda: qml.device("qiskit.aer", wires=[1, 2, 0, 3], method="statevector"),
        lambda: remote(5),
    ],
)
def test_device_instances_with_any_wires_run_copy_and_pickle(make):
    device, states = make(), torch.tensor(random_vectors(2, 4), dtype=torch.complex64)
    shots = SHOTS if profiles.profile_of(device).is_remote else None
    model, expected = (
        PhaseQCNN(4, device, shots, init="uniform"),
        PhaseQCNN(4, init="uniform")(states),
    )
    with torch.no_grad():
        for change in (lambda m: m, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))):
            assert torch.allclose(change(model)(states), expected, atol=0.04 if shots else 1e-6)


@pytest.mark.parametrize("wires", [[1, 2, 0], ["a", "b", "c"]])
def test_qiskit_remote_with_wires_that_it_gets_wrong_is_refused(wires):
    with pytest.raises(ValueError, match="wires=3"):
        PhaseQCNN(3, remote(wires), shots=10)(random_vectors(1, 3))


def test_measured_pooling_has_a_sane_gradient_under_shots():
    weights, states = RNG.normal(size=29), GROUND_STATES[:1]
    expected = output_and_gradient(qcnn_with(weights, 4), states)[1]
    sampled = output_and_gradient(qcnn_with(weights, 4, shots=50_000, pooling="measure"), states)[1]
    assert np.allclose(sampled, expected, atol=0.04)


def test_default_mixed_has_a_finite_gradient_at_an_outcome_of_probability_zero():
    ours, mixed = (
        output_and_gradient(qcnn_with(np.zeros(13), 2, device), np.eye(4)[:1])
        for device in (None, "default.mixed")
    )
    assert mixed[0].min() == 0
    assert np.allclose(mixed[1], ours[1])


def test_lightning_uses_adjoint_and_no_shifted_circuits():
    device = qml.device("lightning.qubit", wires=4)
    with qml.Tracker(device) as tracker:
        output_and_gradient(PhaseQCNN(4, device), GROUND_STATES)
    assert tracker.totals["vjps"] > 0
    assert tracker.totals["executions"] <= 4


@pytest.mark.parametrize(
    "options", [{"qdevice": "lightning.qubit"}, {"diff_method": "parameter-shift"}]
)
def test_second_derivatives_without_backprop_are_refused(options):
    model = PhaseQCNN(2, **options)
    with pytest.raises(RuntimeError, match="second derivatives"):
        torch.autograd.grad(model(np.eye(4))[0, 0], model.weights, create_graph=True)


def test_trainable_states_with_zero_amplitudes():
    states = torch.eye(4, dtype=torch.float64, requires_grad=True)
    ours, theirs = (
        torch.autograd.grad(PhaseQCNN(2, device)(states)[:, 0].sum(), states)[0]
        for device in (None, "default.qubit")
    )
    assert torch.allclose(ours, theirs) and ours.abs().max() > 0.1
    with pytest.raises(ValueError, match="need backprop"):
        PhaseQCNN(2, "lightning.qubit")(states)


@pytest.mark.parametrize("device", [None, "default.qubit", "lightning.qubit"])
def test_results_have_the_models_dtype(device):
    for dtype in (torch.float32, torch.float64):
        assert PhaseQCNN(4, device).to(dtype)(GROUND_STATES).dtype == dtype
    assert torch.get_default_dtype() == torch.float32


def test_hardware_gets_the_short_circuit_and_the_cost_is_what_is_sent(monkeypatch):
    device, sent = remote(4), []
    execute = device.execute
    monkeypatch.setattr(
        device, "execute", lambda tapes, **kw: sent.extend(tapes) or execute(tapes, **kw)
    )
    model = PhaseQCNN(4, device, shots=50)
    cost = model.cost(GROUND_STATES)
    assert not sent
    model(GROUND_STATES)
    assert (cost.circuits, cost.shots) == (len(sent), 50 * len(sent))
    assert "StatePrep" not in {op.name for tape in sent for op in tape.operations}
    # Four Givens gates, five IsingZZ and two CRot, at two CNOTs each.
    assert cost.two_qubit_gates == 22
    assert cost.routed_two_qubit_gates == 22 - 5  # IsingZZ is one of this backend's own gates.


@pytest.mark.parametrize("name", MODELS)
def test_the_cost_of_a_gradient_is_what_runs(name):
    make, inputs = MODELS[name]
    device = qml.device("qgen.statevector")
    model = few_trainable(make(qdevice=device, shots=10))
    with qml.Tracker(device) as tracker:
        output_and_gradient(model, inputs)
    assert model.cost(inputs, gradient=True).circuits == tracker.totals["executions"]


def depolarizing(gate, strength):
    def add(op, **_):
        for wire in op.wires:
            qml.DepolarizingChannel(strength, wire)

    return qml.NoiseModel({qml.noise.op_eq(gate): add})


def test_noise_lands_on_the_gates_that_it_names():
    weights, vector = RNG.normal(size=13), random_vectors(1, 2)

    @qml.qnode(qml.device("default.mixed", wires=2), diff_method="parameter-shift")
    def by_hand(w):
        qml.StatePrep(vector[0], [0, 1])
        qml.Rot(*w[:3], 0), qml.Rot(*w[3:6], 1), qml.IsingZZ(w[6], [0, 1])
        qml.DepolarizingChannel(0.2, 0), qml.DepolarizingChannel(0.2, 1)
        qml.Rot(*w[7:10], 0), qml.Rot(*w[10:], 1)
        return qml.probs([0, 1])

    model = qcnn_with(weights, 2, noise=depolarizing(qml.IsingZZ, 0.2))
    assert np.allclose(model(vector).detach(), by_hand(weights))
    expected = qml.jacobian(by_hand)(qml.numpy.array(weights))[0]
    assert np.allclose(torch.autograd.grad(model(vector)[0, 0], model.weights)[0], expected)
    with pytest.warns(UserWarning, match="matches nothing"):
        qcnn_with(weights, 2, noise=depolarizing(qml.Toffoli, 0.2))(vector)


def test_readout_noise():
    flip = qml.noise.partial_wires(qml.BitFlip, 1.0)
    noise = qml.NoiseModel({}, {qml.noise.meas_eq(qml.probs): flip})
    assert torch.allclose(
        PhaseQCNN(4, noise=noise)(GROUND_STATES), PhaseQCNN(4)(GROUND_STATES).flip(1)
    )


@pytest.mark.parametrize("name", MODELS)
def test_total_noise_on_cnots_flattens_every_model(name):
    make, inputs = MODELS[name]
    output, gradient = output_and_gradient(make(noise=depolarizing(qml.CNOT, 0.75)), inputs)
    assert np.allclose(output, 0.25, atol=1e-6)
    assert np.allclose(gradient, 0, atol=1e-6)


def test_refusals(monkeypatch):
    noise = depolarizing(qml.CNOT, 0.1)
    for options, message in [
        ({"qdevice": "default.qbit"}, "Installed: .*default.qubit"),
        ({"qdevice": "qiskit.remote"}, "needs a backend"),
        ({"qdevice": qml.device("qiskit.aer", wires=4)}, "can only sample"),
        ({"qdevice": qml.device("default.qubit", wires=3)}, "needs 4 wires"),
        ({"qdevice": "lightning.qubit", "noise": noise}, "qgen.mixed"),
        ({"qdevice": "qgen.mps", "diff_method": "parameter-shift"}, "qgen.statevector"),
        ({"shots": 0}, "shots must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            PhaseQCNN(4, **options)(GROUND_STATES)
    with pytest.raises(MemoryError, match="qubits with noise"):
        PhaseQCNN(20, "qgen.mixed", noise=noise)(qg.datasets.ClusterPhases(20).sample(1, 0)[0])
    monkeypatch.setattr(qml, "plugin_devices", {"default.qubit": None})
    with pytest.raises(ImportError, match=r"pennylane-qgen\[qiskit\]"):
        PhaseQCNN(4, "qiskit.aer")
