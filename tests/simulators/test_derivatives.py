"""Forward mode, higher derivatives and mapped gradients, against default.qubit."""

import itertools
import tracemalloc
from functools import reduce

import autograd
import numpy as np
import pennylane as qml
import pytest
import torch
from random_circuits import GATES, PHASE_GATES, as_cost, random_circuit
from support import seeds
from torch.autograd.functional import hessian, jacobian
from torch.func import grad, jacfwd, jacrev, vmap

from pennylane_qgen.simulators.statevector import tangents
from pennylane_qgen.simulators.statevector.core import DenseCore

X, W = torch.tensor(np.random.default_rng(0).normal(size=(2, 4, 3)))


@pytest.fixture
def on_kernels(monkeypatch):
    monkeypatch.delattr(DenseCore, "reference")


def assert_second_derivatives_match(seed, gates):
    n_wires, batch = [1, 2, 3, 5, 8][seed % 5], [0, 3, 9][seed % 3]
    ours, theirs = (
        as_cost(qml.QNode(random_circuit(seed, n_wires, batch, gates), qml.device(name, n_wires)))
        for name in ("qgen.statevector", "default.qubit")
    )
    point, direction = np.random.default_rng(seed).uniform(-9, 9, (2, 1 + batch, 6))
    product, gradient = autograd.make_hvp(theirs)(point)
    expected = product(direction)
    assert np.allclose(autograd.make_hvp(ours)(point)[0](direction), expected, atol=1e-8)
    tensors = (torch.tensor(point),), (torch.tensor(direction),)
    assert np.allclose(torch.func.jvp(grad(ours), *tensors)[1], expected, atol=1e-8)
    slope = torch.func.jvp(ours, *tensors)[1]
    assert float(slope) == pytest.approx((gradient * direction).sum(), abs=1e-8)


@pytest.mark.parametrize("seed", seeds(14, 70))
def test_random_circuits(seed, on_kernels):
    assert_second_derivatives_match(seed, PHASE_GATES)


@pytest.mark.parametrize("seed", [2, 3, 8])
def test_random_circuits_with_moving_matrices(seed):
    assert_second_derivatives_match(seed, [each for each in GATES if each not in PHASE_GATES])


def circuit(w, x):
    qml.StatePrep(torch.stack([torch.cos(w[0]), 1j * torch.sin(w[0])]), 2)
    qml.RY(x[..., 0], 1)
    qml.Rot(w[2], w[1], x[..., 1], 0)
    qml.ctrl(qml.RZ, [2, 1])(w[2] * x[..., 2], 0)
    return qml.expval(qml.Y(0))


def closed_form(w, x):
    both_are_one = (torch.sin(w[0]) * torch.sin(x[..., 0] / 2)) ** 2
    plain, turned = torch.sin(x[..., 1]), torch.sin(x[..., 1] + w[2] * x[..., 2])
    return torch.sin(w[1]) * (plain + both_are_one * (turned - plain))


def force_loss(f):
    def slopes(w, x):
        w, x = w.clone().requires_grad_(), x.clone().requires_grad_()
        (force,) = torch.autograd.grad(f(w, x).sum(), x, create_graph=True)
        (curvature,) = torch.autograd.grad(force[:, 1].sum(), x, create_graph=True)
        return torch.autograd.grad(force.square().sum() + curvature.square().sum(), w)[0]

    return slopes


def of_weights(transform, **options):
    return lambda f: lambda w, x: transform(lambda w: f(w, x).sin().sum(), w, **options)


def nested(*transforms):
    return lambda f: reduce(lambda g, transform: transform(g), transforms, f)


TRANSFORMS = {
    "per-sample gradients": lambda f: vmap(grad(f, (0, 1)), (None, 0)),
    "gradient of a map": lambda f: grad(lambda w, x: vmap(f, (None, 0))(w, x).sin().sum()),
    "per-sample Hessians": lambda f: vmap(torch.func.hessian(f), (None, 0)),
    "a loss on input derivatives": force_loss,
    "hessian": of_weights(hessian),
    "vectorized hessian": of_weights(hessian, vectorize=True),
    "forward hessian": of_weights(hessian, vectorize=True, outer_jacobian_strategy="forward-mode"),
    "vectorized jacobian": lambda f: lambda *args: jacobian(f, args, vectorize=True),
    "forward jacobian": of_weights(jacobian, vectorize=True, strategy="forward-mode"),
    **{
        " of ".join(each.__name__ for each in order): nested(*order)
        for n in (2, 3)
        for order in itertools.product([jacfwd, jacrev], repeat=n)
    },
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_torchs_transforms_match_the_closed_form(name, on_kernels):
    ours = TRANSFORMS[name](qml.QNode(circuit, qml.device("qgen.statevector")))(W[0], X)
    theirs = TRANSFORMS[name](closed_form)(W[0], X)
    torch.testing.assert_close(ours, theirs, atol=1e-12, rtol=1e-12)


@pytest.mark.parametrize("name", ["per-sample gradients", "vectorized hessian", "jacfwd of jacfwd"])
def test_transforms_with_noise(name):
    def noisy(w, x):
        qml.QueuingManager.remove(circuit(w, x))
        qml.DepolarizingChannel(0.3, 0)
        return qml.expval(qml.Y(0))

    ours = TRANSFORMS[name](qml.QNode(noisy, qml.device("qgen.mixed")))(W[0], X)
    torch.testing.assert_close(ours, TRANSFORMS[name](lambda *a: 0.6 * closed_form(*a))(W[0], X))


@pytest.mark.parametrize("size", [1e-150, 1.0, 1e150])
def test_a_direction_of_any_size_in_chunks(size, on_kernels, monkeypatch):
    monkeypatch.setattr(tangents, "_CHUNK_AMPLITUDES", 48)
    ours, theirs = (
        torch.func.jvp(grad(lambda *a, f=f: f(*a).sum(), 1), (W[0], X), (size * W[1], size * W))[1]
        for f in (qml.QNode(circuit, qml.device("qgen.statevector")), closed_form)
    )
    torch.testing.assert_close(ours / size, theirs / size, atol=1e-13, rtol=0)


@pytest.mark.parametrize(
    "measure",
    [lambda: [qml.expval(qml.Z(k)) for k in range(0, 40, 3)], lambda: [qml.probs([20, 21])]],
)
def test_light_cones_of_a_wide_circuit(measure, on_kernels):
    @qml.qnode(qml.device("qgen.statevector"))
    def pairs(angles):
        qml.AngleEmbedding(angles, range(40), "Y")
        for wire in range(0, 40, 2):
            qml.CNOT([wire, wire + 1])
        return measure()

    cost, (point, direction) = as_cost(pairs), np.random.default_rng(0).normal(size=(2, 40))
    ends = [autograd.value_and_grad(cost)(point + step * direction) for step in (1e-6, -1e-6)]
    slope, product = ((a - b) / 2e-6 for a, b in zip(*ends, strict=True))
    assert np.allclose(autograd.make_hvp(cost)(point)[0](direction), product, atol=1e-7)
    assert autograd.make_jvp(cost)(point)(direction)[1] == pytest.approx(slope)


def test_memory_does_not_grow_with_depth():
    @qml.qnode(qml.device("qgen.statevector"))
    def layers(weights):
        qml.StronglyEntanglingLayers(weights, range(10))
        return qml.expval(qml.Z(0))

    def peak(depth):
        point = np.random.default_rng(0).normal(size=(depth, 10, 3))
        autograd.make_hvp(layers)(point)[0](point)
        tracemalloc.start()
        autograd.make_hvp(layers)(point)[0](point)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    # A state for each block would add a megabyte a layer: 10 blocks, 8 lanes, 16 kB.
    assert peak(8) - peak(3) < 1.5e6


@pytest.mark.parametrize("device", ["qgen.statevector", "qgen.mixed"])
def test_half_precision_angles_and_empty_batches(device):
    qnode = qml.QNode(lambda x: (qml.RY(x, 0), qml.expval(qml.Z(0)))[1], qml.device(device))
    angles = torch.tensor([0.5, 1.25], dtype=torch.bfloat16, requires_grad=True)
    (slopes,) = torch.autograd.grad(qnode(angles).sum(), angles)
    torch.testing.assert_close(slopes, -angles.detach().sin())
    for function in qnode, grad(qnode), grad(grad(qnode)):
        assert vmap(function)(torch.zeros(0)).shape == (0,)
