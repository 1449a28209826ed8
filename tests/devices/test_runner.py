"""Settings reach every circuit, however it is started, or the call says that they didn't."""

import copy
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from threading import Thread

import distributed
import jax
import joblib
import numpy as np
import pennylane as qml
import pytest
import torch
from pennylane import execute
from torch.utils.checkpoint import checkpoint

import pennylane_qgen as qg
from pennylane_qgen.devices.running import answered, imposed

NOISE = qg.devices.depolarizing_noise(0.25)


def tape(angle):
    return qml.tape.QuantumScript([qml.RY(angle, 0), qml.CNOT([0, 1])], [qml.expval(qml.Z(1))])


def by_execute(angle):
    return execute([tape(angle)], qml.device("default.qubit"), "backprop")[0]


@qml.qnode(qml.device("default.qubit"))
def by_qnode(angle):
    qml.RY(angle, 0), qml.CNOT([0, 1])
    return qml.expval(qml.Z(1))


def by_joblib(backend):
    return lambda angle: joblib.Parallel(2, backend)([joblib.delayed(by_qnode)(angle)])[0]


POOL = ThreadPoolExecutor(1)
STARTS = {
    "a QNode": by_qnode,
    "execute": by_execute,
    "several tapes": lambda a: sum(qml.execute([tape(a)] * 2, by_qnode.device, "best")) / 2,
    "a jitted QNode": qg.jit(qml.QNode(by_qnode.func, qml.device("qgen.statevector"))),
    "a thread pool": lambda angle: POOL.submit(by_qnode, angle).result(),
    "joblib's threads": by_joblib("threading"),
    "joblib's processes": by_joblib("loky"),
}


class Net(torch.nn.Module):
    def __init__(self, start):
        super().__init__()
        self.start, self.shift = lambda angle: start(angle), torch.nn.Parameter(torch.zeros(()))

    def forward(self, x):
        return self.start(x[:, 0] + self.shift)


X = np.array([[0.3], [1.1]])


@pytest.mark.parametrize("name", STARTS)
def test_noise_cost_and_rewrites_reach_it(name):
    model = qg.models.TorchModel(Net(STARTS[name]), 2)
    assert np.allclose(model(X)[:, 1].logit().detach(), np.cos(X[:, 0]), atol=1e-5)
    noisy = model.on_device(noise=NOISE)(X)[:, 1].logit()
    assert np.allclose(noisy.detach(), 0.75 * np.cos(X[:, 0]), atol=1e-5) and noisy.requires_grad
    assert model.on_device(shots=10).cost(X).circuits == (4 if name == "several tapes" else 2)
    with qg.devices.transformed(lambda t: t.copy(operations=t[:1])) as rewrite:
        assert np.isclose(STARTS[name](0.3), 1) and rewrite.n_circuits


class ShiftRule(torch.autograd.Function):
    @staticmethod
    def forward(ctx, angle):
        ctx.angle = angle.detach()
        return by_qnode(angle)

    @staticmethod
    def backward(ctx, slope):
        return slope * (by_qnode(ctx.angle + np.pi / 2) - by_qnode(ctx.angle - np.pi / 2)) / 2


def test_noise_reaches_the_circuits_of_a_backward_pass():
    model = qg.models.TorchModel(Net(ShiftRule.apply), 2).on_device(noise=NOISE)
    model(X)[:, 1].logit().sum().backward()
    assert np.isclose(model.module.shift.grad, -0.75 * np.sin(X).sum(), atol=1e-5)


def test_what_jax_compiles_neither_misses_a_models_noise_nor_keeps_it():
    fast = jax.jit(lambda angle: by_qnode(angle))
    model = qg.models.TorchModel(Net(lambda a: torch.tensor(fast(a.numpy(force=True)).tolist())), 2)
    for each, factor in [(model.on_device(noise=NOISE), 0.75), (model, 1)] * 2:
        assert np.allclose(each(X)[:, 1].logit(), factor * np.cos(X[:, 0]), atol=1e-5)


def on_a_thread(angle):
    results = []
    thread = Thread(target=lambda: results.append(by_qnode(angle)))
    thread.start(), thread.join()
    return results[0]


def in_a_process(angle):
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(by_execute, angle).result()


def in_a_pool(angle):
    with multiprocessing.Pool(1) as pool:
        return pool.map(by_execute, [angle])[0]


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("start", [on_a_thread, in_a_process, in_a_pool])
def test_work_that_settings_cannot_follow_is_an_error(start):
    with pytest.raises(RuntimeError, match="noise, shots"), imposed(NOISE, None):
        start(0.3)


def test_a_dask_task_is_an_error_and_is_never_sent():
    client = object.__new__(distributed.Client)  # It is connected to nothing.
    with imposed(NOISE, None):
        for hand_over in client.submit, client.map, client.get, client.compute:
            with pytest.raises(RuntimeError, match="noise, shots"):
                hand_over(by_execute, [0.3])


DEVICE = qml.device("default.qubit")
DIRECT_CALLS = {
    "execute": lambda each: DEVICE.execute(each),
    "a stored method": DEVICE.execute,
    "derivatives": lambda each: DEVICE.execute_and_compute_derivatives(each)[0],
    "lightning": lambda each: qml.device("lightning.qubit", wires=2).execute(each),
    "ours": lambda each: qml.device("qgen.mixed").execute(each),
}


@pytest.mark.parametrize("name", DIRECT_CALLS)
def test_a_direct_call_of_a_device_is_not_missed_beside_other_circuits(name):
    net = Net(lambda angle: by_qnode(angle) + DIRECT_CALLS[name](tape(0.0)))
    model = qg.models.TorchModel(net, 2, output="logits")
    assert np.allclose(model(X)[:, 1].logit().detach(), np.cos(X[:, 0]) + 1, atol=1e-5)
    with pytest.raises(RuntimeError, match="directly"):
        model.on_device(noise=NOISE)(X)
    with pytest.raises(RuntimeError, match="directly"), qg.devices.transformed(lambda t: t):
        model(X)
    clf = qg.Classifier(model, qg.Adam(epochs=1)).fit(X, [0, 1])
    for each in model, clf:
        with pytest.raises(ValueError, match="cost of this model is unknown"):
            each.cost(X)


def test_pennylanes_own_backward_pass_is_no_direct_call():
    shifted = by_qnode.update(diff_method="parameter-shift")
    with qg.devices.transformed(lambda each: each):
        assert np.isclose(qml.grad(shifted)(qml.numpy.array(0.3)), -np.sin(0.3))
        assert np.isclose(jax.jit(jax.grad(lambda x: shifted(x)))(0.3), -np.sin(0.3))


@qml.qnode(qml.device("qgen.statevector"))
def of_one_row(inputs, weights):
    qml.RY(inputs[0] * weights[0], 0), qml.RX(inputs[1] + weights[1], 1), qml.CNOT([0, 1])
    return [qml.expval(qml.Z(1)), qml.expval(qml.Z(0))]


class Wrapped(torch.nn.Module):
    def __init__(self, call):
        super().__init__()
        self.call, self.scale = call, torch.nn.Parameter(torch.ones(2))
        start = {"weights": torch.tensor([0.4, 0.9])}
        self.layer = qml.qnn.TorchLayer(of_one_row, {"weights": 2}, start)

    def forward(self, x):
        return self.call(self.layer, x * self.scale)


# With as many rows as features, a batch that is read as one row raises no error.
SQUARE = np.array([[0.3, 0.8], [1.1, -0.4]])
WRAPPERS = {
    "reentrant": lambda layer, x: checkpoint(layer, x, use_reentrant=True),
    "checkpoint": lambda layer, x: checkpoint(layer, x, use_reentrant=False),
    "vmap": lambda layer, x: torch.stack(torch.vmap(of_one_row, (0, None))(x, layer.weights), 1),
}


@pytest.mark.filterwarnings("ignore:None of the inputs")
@pytest.mark.parametrize("name", WRAPPERS)
def test_torchs_checkpoints_and_vmap_change_no_result(name):
    def results(call):
        model, found = qg.models.TorchModel(Wrapped(call), 2), []
        for moved in model, model.on_device(noise=NOISE), model.on_device("lightning.qubit"):
            moved(SQUARE)[:, 1].sum().backward()
            found += [each.grad for each in moved.parameters()]
        clf = qg.Classifier(model, qg.Adam(epochs=4), seed=0).fit(SQUARE, [0, 1])
        cost = model.on_device(shots=10).cost(SQUARE)
        return np.hstack([*found, clf.model_.flat_weights(), cost.circuits, cost.shots])

    assert np.allclose(results(WRAPPERS[name]), results(lambda layer, x: layer(x)), atol=1e-5)


def test_a_jitted_qnode_takes_a_checkpoint():
    angle = torch.tensor(0.3, requires_grad=True)
    checkpoint(STARTS["a jitted QNode"], angle, use_reentrant=False).backward()
    assert np.isclose(angle.grad, -np.sin(0.3))


def test_a_model_without_settings_may_use_any_thread():
    assert qg.models.TorchModel(Net(on_a_thread), 2)(X).shape == (2, 2)


@pytest.mark.parametrize("settings", [{"noise": NOISE}, {"shots": 5}, {"qdevice": "default.qubit"}])
def test_settings_that_reach_no_circuit_are_an_error(settings):
    with pytest.raises(ValueError, match="no PennyLane circuit"):
        qg.models.TorchModel(Net(torch.cos), 2).on_device(**settings)(X)


def test_imposed_noise_never_outlives_its_block():
    model, states = qg.models.PhaseQCNN(4), np.eye(16)[:2]
    with imposed(NOISE, 100):
        copies = [copy.deepcopy(model), pickle.loads(pickle.dumps(model)), model.with_settings()]
        longer = model.lengthened(8)
        noisy = model(states)
    assert not torch.allclose(noisy, model(states))
    assert all(torch.allclose(each(states), qg.models.PhaseQCNN(4)(states)) for each in copies)
    assert (longer.backend.noise, longer.backend.shots) == (None, None)


def test_a_state_vector_under_noise_is_refused():
    state = qml.QNode(lambda: (qml.CNOT([0, 1]), qml.state())[1], qml.device("default.qubit"))
    with pytest.raises(ValueError, match="no state vector"), imposed(NOISE, None):
        state()


def test_a_stand_in_answers_and_may_run_circuits_of_its_own():
    def doubled(given, run):
        return run(given) + by_execute(given[0].data[0])

    with imposed(NOISE, None), answered(doubled) as tally:
        assert np.isclose(by_qnode(0.3), 1.75 * np.cos(0.3)) and tally.n_circuits == 1


def test_moving_a_model_keeps_its_gradient_method():
    model = qg.models.PhaseQCNN(4).on_device("default.mixed", diff_method="parameter-shift")
    for moved in model.on_device(shots=5), model.on_device(noise=NOISE):
        assert moved.settings()["diff_method"] == "parameter-shift"


@pytest.mark.parametrize("name", ["default.qubit", "lightning.qubit"])
def test_acceleration_changes_no_result(name):
    def circuit(x):
        qml.AngleEmbedding(x, ["a", 2], "Y"), qml.CRX(x[0] * x[1], ["a", 2])
        return qml.expval(qml.Z("a") @ qml.Y(2))

    qnode, x = qml.QNode(circuit, qml.device(name, wires=[2, "a"])), np.array([0.4, 0.9])

    def results():
        by_torch = torch.autograd.functional.jacobian(qnode, torch.tensor(x))
        by_jax = jax.jit(jax.grad(lambda x: qnode(x)))(x)
        return np.hstack([qnode(x), qml.grad(qnode)(qml.numpy.array(x)), by_torch, by_jax])

    with qg.devices.accelerated() as tally:
        found = results()
    with qg.devices.accelerated():
        dtype = qnode(torch.ones(2)).dtype
    assert tally.n_circuits == (4 if name == "default.qubit" else 3)
    assert np.allclose(found, results(), atol=1e-5) and dtype == qnode(torch.ones(2)).dtype


def test_acceleration_takes_named_and_sampled_devices_literally():
    with qg.devices.accelerated() as tally:
        qg.models.TorchModel(Net(by_qnode), 2).on_device("default.qubit")(X)
        qml.set_shots(by_qnode, 10)(0.3)
        qml.QNode(by_qnode.func, qml.noise.insert(qml.device("default.qubit"), qml.RX, 0.1))(0.3)
    assert not tally.n_circuits


def test_noise_leaves_the_angle_of_a_scaled_exponent_as_it_is():
    @qml.qnode(qml.device("default.qubit"))
    def circuit(coefficient):
        qml.exp(2 * qml.Y(0) @ qml.Y(1), coefficient)
        return qml.expval(qml.Z(0))

    coefficient = torch.tensor(0.3j)
    with imposed(qg.devices.depolarizing_noise(1e-9), None):
        assert float(circuit(coefficient)) == pytest.approx(np.cos(1.2), abs=1e-5)
    assert coefficient == 0.3j
