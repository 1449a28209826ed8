"""QNodes as people write them, against the same QNode on default.qubit, one sample at a time."""

import copy

import numpy as np
import pennylane as qml
import pytest
import torch

import pennylane_qgen as qg
from pennylane_qgen.models import QNodeModel

# As many rows as features, so that reading a sample as a feature raises no error.
X = np.random.default_rng(0).uniform(-1, 1, (3, 3))
WIRES = ["b", 7, "a"]


def finish(w):
    qml.StronglyEntanglingLayers(w[None], WIRES)
    return [qml.expval(qml.Z("b")), qml.expval(qml.X(7) @ qml.Y("a") + 0.5 * qml.Z(7))]


def batched(x, w):
    qml.AngleEmbedding(x, WIRES)
    return finish(w)


def indexed(w, x):
    for j, wire in enumerate(WIRES):
        qml.RY(x[j] * w[0, j], wire)
    return finish(w)


def unpacked(x, w):
    qml.Rot(*(w[0] * x + w[1]), wires=7)
    return finish(w)


def normalized(x, w):
    qml.AngleEmbedding(x / torch.linalg.norm(x) - x.mean(), WIRES)
    return finish(w)


def branching(x, w):
    for value, wire in zip(x, WIRES, strict=True):
        if value > 0:
            qml.X(wire)
    return finish(w)


def basis_state(x, w):
    qml.BasisState((x > 0).long(), WIRES)
    return finish(w)


def amplitudes(x, w):
    qml.AmplitudeEmbedding(x, WIRES[:2], pad_with=0.3, normalize=True)
    qml.BasicEntanglerLayers(w, WIRES)
    return qml.probs([7, "b"]), qml.expval(qml.Z("a"))


def measured(x, w):
    qml.RX(x[0] + 2, "b")
    qml.cond(qml.measure("b"), qml.RY)(w[0, 0] + x[1] + 1, 7)
    qml.CRX(w[1, 1], [7, "a"])
    return qml.probs(["a", 7])


def iqp(x, w):
    qml.IQPEmbedding(x * w[0], WIRES, n_repeats=2)
    return finish(w)


def parities(x, w):
    qml.AngleEmbedding(x, WIRES)
    qml.MultiRZ(x[..., 0] * x[..., 1], WIRES)
    qml.PauliRot(x[..., 2] * w[0, 0], "XZY", WIRES)
    qml.PauliRot(x[..., 1], "YX", WIRES[:2])
    return finish(w)


FUNCTIONS = [batched, indexed, unpacked, normalized, branching, basis_state, amplitudes, measured]
FUNCTIONS += [iqp, parities]


def model_of(function, device="qgen.statevector", **options):
    return QNodeModel(
        qml.QNode(function, qml.device(device, wires=WIRES), **options), {"w": (3, 3)}
    )


def with_gradient(output, w):
    mix = torch.tensor(np.random.default_rng(1).normal(size=output.shape))
    return output.detach(), torch.autograd.grad((output * mix).sum(), w)[0]


def reference(function, w, device=None):
    qnode = qml.QNode(function, device or qml.device("default.qubit"))
    rows = [qml.pytrees.flatten(qnode(x=x, w=w))[0] for x in torch.tensor(X)]
    return with_gradient(torch.stack([torch.hstack(row) for row in rows]), w)


@pytest.mark.parametrize(
    "placement",
    [{}, {"qdevice": "lightning.qubit"}, {"diff_method": "parameter-shift"}, {"shots": 10**6}],
    ids=str,
)
@pytest.mark.parametrize("function", FUNCTIONS)
def test_values_and_gradients(function, placement):
    if "shots" in placement and function not in (indexed, measured):
        placement = {"qdevice": "default.mixed"}
    model = model_of(function).on_device(**placement, seed=0)
    tolerance = 0.015 if "shots" in placement else 1e-6
    results = zip(with_gradient(model(X), model.w), reference(function, model.w), strict=True)
    for ours, theirs in results:
        assert torch.allclose(ours, theirs, atol=tolerance) and theirs.abs().max() > 5 * tolerance


@pytest.mark.parametrize("function", [batched, indexed, unpacked, normalized])
def test_code_for_one_sample_still_runs_as_one_batch(function):
    model, rows = (
        model_of(function, "default.qubit"),
        np.tile(X, (9, 1)) * np.arange(1, 28)[:, None],
    )
    model(rows)
    with qml.Tracker(model.qnode.device) as tracker:
        model(rows)
    assert (tracker.totals["batches"], tracker.totals["simulations"]) == (1, 1)


def rarely_flipped(x, w):
    if (x > 5).any():
        qml.X("b")
    return batched(x, w)


def rarely_rescaled(x, w):
    return batched(x / x.max().clamp(min=5), w)


def in_place(x, w):
    x *= np.pi
    return batched(x, w)


@pytest.mark.parametrize("function", [rarely_flipped, rarely_rescaled, in_place])
def test_a_row_never_depends_on_the_others_and_is_never_changed(function):
    model, rows = model_of(function, "default.qubit"), np.vstack([X, 20 * abs(X[:1])])
    model(X)
    before, expected = rows.copy(), torch.cat([model(row[None]) for row in rows])
    assert torch.allclose(model(rows), expected) and np.array_equal(rows, before)


def test_error_mitigation():
    options = [1, 3], qml.noise.fold_global, qml.noise.richardson_extrapolate
    qnode = qml.noise.mitigate_with_zne(qml.QNode(batched, qml.device("default.qubit")), *options)
    model = QNodeModel(qnode, {"w": (3, 3)})
    assert torch.allclose(model(X), reference(batched, model.w)[0])


@pytest.mark.parametrize(
    "projector",
    [
        qml.Projector([1], 0),
        qml.Projector([1] + [0] * 10, range(11)),
        0.5 * qml.I(0) - 0.5 * qml.prod(*map(qml.Z, range(11))),
    ],
    ids=["narrow", "wide", "paulis"],
)
def test_a_projector_decides_at_one_half(projector):
    @qml.qnode(qml.device("default.qubit"))
    def circuit(x, weights):
        qml.RY(x[0] + weights[0], 0)
        return qml.expval(projector)

    inputs, labels = np.linspace(-1, 1, 6)[:, None], [0, 0, 0, 1, 1, 1]
    clf = qg.Classifier(QNodeModel(circuit, 1), qg.LBFGS(epochs=12), seed=0).fit(inputs, labels)
    assert (clf.outputs(inputs)[:, 0] > 0.5).tolist() == clf.predict(inputs).tolist() == labels


def test_a_batch_of_equal_rows_does_not_settle_how_batches_are_run():
    def centred(x, w):
        qml.AngleEmbedding(x - x.mean(), WIRES)
        return finish(w)

    model = model_of(centred)
    model(X[[0, 0, 0, 0]])
    assert torch.allclose(model(X), reference(centred, model.w)[0])


@pytest.mark.parametrize("method", ["finite-diff", "adjoint", None])
def test_a_qnodes_own_gradient_method(method):
    model = model_of(indexed, "default.qubit", diff_method=method)
    gradient = with_gradient(model(X), model.w)[1]
    assert torch.allclose(gradient, reference(indexed, model.w)[1], atol=1e-5)


def test_arguments_in_any_order():
    def circuit(shift, features, head, layers=2):
        qml.RY(layers * head * features[0] + shift[1], 0)
        return qml.expval(qml.Z(0))

    def demo(weights, x):
        return circuit(weights, x, 1)

    device = qml.device("default.qubit")
    model = QNodeModel(qml.QNode(circuit, device), {"head": (), "shift": 2})
    expected = torch.cos(2 * model.head_ * torch.tensor(X[:, :1]) + model.shift[1])
    assert torch.allclose(model(X), expected)
    model = QNodeModel(qml.QNode(demo, device, interface="autograd"), 2)
    assert torch.allclose(model(X), torch.cos(2 * torch.tensor(X[:, :1]) + model.weights[1]))
    for shapes, message in [({"shift": 2}, "left for the input"), ({"w": 2}, "names"), (2, "dict")]:
        with pytest.raises(ValueError, match=message):
            QNodeModel(qml.QNode(circuit, device), shapes)


def test_one_value_is_the_second_class_when_it_is_positive():
    @qml.qnode(qml.device("qgen.statevector"))
    def circuit(x, weights):
        qml.RY(x[0] + weights[0], 0)
        return qml.expval(qml.Z(0))

    inputs, labels = np.linspace(-1, 1, 8)[:, None], [-1] * 4 + [1] * 4
    clf = qg.Classifier(QNodeModel(circuit, 1), qg.LBFGS(epochs=20), seed=0).fit(inputs, labels)
    values = [circuit(x, clf.model_.weights).item() for x in torch.tensor(inputs)]
    assert np.sign(values).tolist() == clf.predict(inputs).tolist() == labels


def test_noise_and_cost_as_for_our_own_models():
    flip = qml.noise.partial_wires(qml.BitFlip, 0.1)
    noise = qml.NoiseModel({qml.noise.op_eq(qml.CNOT) & qml.noise.wires_in(["b", 7]): flip})
    model = model_of(indexed, "lightning.qubit")
    noisy = model.on_device(noise=noise)
    expected = reference(indexed, model.w, qml.add_noise(qml.device("default.mixed", WIRES), noise))
    for ours, theirs in zip(with_gradient(noisy(X), noisy.w), expected, strict=True):
        assert torch.allclose(ours, theirs, atol=1e-6)
    assert not torch.allclose(noisy(X), model(X), atol=0.01)
    assert torch.allclose(noisy.on_device(shots=10**5, seed=0)(X), expected[0], atol=0.02)
    assert torch.allclose(noisy.on_device(noise=None)(X), model(X))
    cost = model.on_device(shots=10).cost(X, gradient=True)
    # Two bases, and 12 angles that are each shifted both ways.
    assert (cost.circuits, cost.shots, cost.two_qubit_gates) == (3 * 2 * 25, 1500, 3)


def test_a_wrapped_devices_noise_stays_on_the_users_own_gates():
    device = qml.noise.insert(qml.device("default.mixed", WIRES), qml.BitFlip, 0.03)
    model = QNodeModel(qml.QNode(unpacked, device, diff_method="parameter-shift"), (3, 3))
    results = with_gradient(model(X), model.weights), reference(unpacked, model.weights, device)
    for ours, theirs in zip(*results, strict=True):
        assert torch.allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize("device", ["default.qubit", "lightning.qubit", "qgen.statevector"])
def test_shots_are_new_unless_they_have_a_seed(device):
    model = model_of(batched, device)
    with torch.no_grad():
        first, again, *fresh = (model.on_device(shots=99, seed=s)(X) for s in (4, 4, None, None))
    assert torch.equal(first, again) and not torch.equal(*fresh)
    assert torch.equal(copy.deepcopy(model).w, model.w)


def test_qnodes_are_pennylanes_again_after_a_call():
    before = qml.QNode.__call__
    with pytest.raises(IndexError):
        model_of(indexed)(X[:, :2])
    assert qml.QNode.__call__ is before
