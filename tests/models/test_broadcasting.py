"""Every row of a batch gets the circuit that it would get alone, whatever the function does."""

import numpy as np
import pennylane as qml
import pytest
import torch
from support import seeds

import pennylane_qgen as qg

WIRES = range(3)


def caught(x, m):
    try:
        return x + float(x[0])
    except Exception:
        return x


def written(x, m):
    view = x[:2]
    view *= 2
    return x


# Each takes a row of three features, and torch or NumPy.
STEPS = [
    lambda x, m: x * m.roll(x, 1),
    lambda x, m: x - x.mean(),
    lambda x, m: x / (1 + abs(x).max()),
    lambda x, m: x + x[x > 2].sum(),
    lambda x, m: x + len(x[x > 1.5]),
    lambda x, m: x[m.argsort(x)],
    lambda x, m: m.cumsum(x, 0),
    lambda x, m: m.flip(x, (0,)),
    lambda x, m: m.where(x > 1, -x, x),
    lambda x, m: x + 1 if (x > 0.5).all() else x,
    lambda x, m: x * x[-1] - m.sin(x[..., 0]),
    lambda x, m: m.stack([x[2], x[0] * x[1], 2 - x[1]]),
    lambda x, m: (x[:, None] * x[None]).sum(0) / len(x),
    lambda x, m: x * x.shape[0] / (1 + x @ x),
    lambda x, m: x.reshape(-1)[:3] ** 2,
    caught,
    written,
]
ENCODINGS = [
    lambda x: qml.AngleEmbedding(x, WIRES, "Y"),
    lambda x: [qml.RX(value, wire) for wire, value in enumerate(x)],
    lambda x: qml.IQPEmbedding(x, WIRES),
    lambda x: (qml.H(1), qml.ctrl(qml.Rot, [1, 2], [1, 0])(*x, 0), qml.adjoint(qml.RY(x[1], 2))),
    lambda x: (qml.cond((x > 1).all(), qml.X)(0), qml.AngleEmbedding(x, WIRES)),
    lambda x: qml.BasicEntanglerLayers(x[None], WIRES),
    lambda x: qml.AngleEmbedding(x.reshape(-1, 3), WIRES),
    lambda x: qml.AmplitudeEmbedding(x, [0, 1], pad_with=0.5, normalize=True),
    lambda x: qml.ApproxTimeEvolution(qml.X(0) + qml.Y(1) @ qml.X(2), x[0] + x[1], 1),
]


def drawn(seed, module):
    rng = np.random.default_rng(seed)
    steps = [STEPS[seed % len(STEPS)], STEPS[rng.integers(len(STEPS))]][: 1 + rng.integers(2)]
    rows = rng.integers(0, 2, (9, 3)) * 1.0 if rng.integers(2) else rng.normal(size=(9, 3))
    rows[rng.integers(1, 8)] = 2.5, 3, 2.25  # The only row that takes a rare branch.

    def encode(x):
        for step in steps:
            x = step(x, module)
        ENCODINGS[seed % len(ENCODINGS)](x)

    return encode, rows


@pytest.mark.parametrize("seed", seeds(34, 153))
def test_models_and_layers_give_each_row_its_own_result(seed):
    encode, rows = drawn(seed, torch)

    def circuit(inputs, weights):
        encode(inputs)
        qml.StronglyEntanglingLayers(weights, WIRES)
        return qml.expval(qml.Z(0)), qml.expval(qml.X(1) @ qml.Z(2))

    qnode, plain = (
        qml.QNode(circuit, qml.device(d)) for d in ("qgen.statevector", "default.qubit")
    )
    model = qg.models.QNodeModel(qnode, (1, 3, 3))
    alone = [torch.hstack(plain(torch.tensor(row), model.weights)) for row in rows]
    expected, before = torch.stack(alone), rows.copy()
    found = model(rows)
    assert torch.allclose(found, expected)
    slopes = [torch.autograd.grad(each[:, 0].sum(), model.weights)[0] for each in (found, expected)]
    assert torch.allclose(*slopes)
    # A trace that was made on common rows must not decide for the rare one.
    with torch.no_grad(), qg.devices.tracing.policy.tracing():
        for _ in range(3):
            model(np.tile(rows[0], (9, 1)))
        assert torch.allclose(model(rows), expected)
    if ENCODINGS[seed % len(ENCODINGS)] is not ENCODINGS[6]:
        listed = qml.QNode(lambda inputs, weights: list(circuit(inputs, weights)), qnode.device)
        layer = qml.qnn.TorchLayer(listed, {"weights": (1, 3, 3)}).double()
        layer.weights.data.copy_(model.weights)
        assert torch.allclose(qg.models.TorchModel(layer, 2)(rows), expected.softmax(1))
    assert np.array_equal(rows, before)


@pytest.mark.parametrize("seed", seeds(34, 153))
def test_a_kernel_gives_each_row_its_own_state(seed):
    encode, rows = drawn(seed, np)
    state = qml.QNode(lambda x: (encode(x), qml.state())[1], qml.device("default.qubit", 3))
    vectors = np.array([np.ravel(state(row.copy())) for row in rows])
    found = qg.models.QuantumKernel(encode, 3)(rows)
    assert np.allclose(found, abs(vectors.conj() @ vectors.T) ** 2)


def model_of(function):
    return qg.models.QNodeModel(qml.QNode(function, qml.device("qgen.statevector")), ())


ROWS = np.random.default_rng(0).normal(size=(7, 2))


def test_an_observable_may_depend_on_the_row():
    def circuit(x, w):
        qml.RY(x[0] + w, 0)
        return qml.expval(x[1] * qml.Z(0))

    model = model_of(circuit)
    expected = np.cos(ROWS[:, 0] + model.weights.item()) * ROWS[:, 1]
    assert np.allclose(model(ROWS).detach()[:, 0], expected)


@pytest.mark.parametrize("read", [lambda x: x[:, 1], lambda x: x.reshape(len(x), -1)[:, -1]])
def test_a_function_for_batches_gets_the_batch(read):
    model = model_of(lambda x, w: (qml.RY(read(x) + w, 0), qml.expval(qml.Z(0)))[1])
    assert np.allclose(model(ROWS).detach()[:, 0], np.cos(ROWS[:, 1] + model.weights.item()))


def test_a_missing_feature_is_not_taken_from_another_row():
    with pytest.raises(IndexError):
        model_of(lambda x, w: (qml.RY(x[4] + w, 0), qml.expval(qml.Z(0)))[1])(ROWS)


@pytest.mark.parametrize("draw", [np.random.default_rng(0).normal, lambda: torch.randn(())])
def test_each_row_gets_its_own_draw(draw):
    model = model_of(lambda x, w: (qml.RY(x[0] + w + draw(), 0), qml.expval(qml.Z(0)))[1])
    assert len(model(np.zeros((5, 1))).unique()) == 5


def test_a_row_that_makes_several_states_is_refused():
    with pytest.raises(ValueError, match="one state of a row"):
        qg.models.QuantumKernel(lambda x: qml.RY(x, 0), 1)(ROWS)


def test_arguments_without_telling_names_are_asked_for():
    def circuit(theta, phi):
        qml.RY(theta[0] + 2 * phi, 0)
        return qml.expval(qml.Z(0))

    with pytest.raises(ValueError, match="'theta' and 'phi'"):
        model_of(circuit)
    model = qg.models.QNodeModel(qml.QNode(circuit, qml.device("default.qubit")), {"phi": ()})
    assert np.allclose(model(ROWS).detach()[:, 0], np.cos(ROWS[:, 0] + 2 * model.phi.item()))
