"""qg.metric_tensor, against PennyLane's own on default.qubit."""

import jax
import numpy as np
import pennylane as qml
import pytest
import torch
from random_circuits import PHASE_GATES, random_circuit
from support import INTERFACES

import pennylane_qgen as qg
from pennylane_qgen.simulators.statevector import metric


def on_both(circuit, n_wires):
    return [
        qml.QNode(circuit, qml.device(n, n_wires + 1))
        for n in ("qgen.statevector", "default.qubit")
    ]


def layers(weights, x, last):
    qml.AngleEmbedding(x, range(3))
    qml.StronglyEntanglingLayers(weights, range(3))
    qml.RY(last * weights[0, 0, 0], 0)
    qml.Barrier([0, 1])
    qml.RX(last**2, 1)
    qml.RZ(last, 2)
    return qml.expval(qml.Z(0))


def arguments(interface):
    weights, x = np.random.default_rng(0).normal(size=(1, 3, 3)), np.array([0.3, -0.8, 1.7])
    if interface == "torch":
        return (
            torch.tensor(weights).requires_grad_(),
            x,
            torch.tensor(0.4).double().requires_grad_(),
        )
    if interface == "autograd":
        return qml.numpy.array(weights), x, qml.numpy.array(0.4)
    return tuple(map(jax.numpy.array, (weights, x, 0.4)))


@pytest.mark.parametrize("approx", [None, "block-diag", "diag"])
def test_it_equals_pennylanes_under_every_interface(approx, monkeypatch):
    ours, theirs = on_both(layers, 3)
    expected = qml.metric_tensor(theirs, approx=approx)(*arguments("autograd"))
    monkeypatch.setattr(qml.QNode, "__call__", None)
    for interface, chunk in zip(INTERFACES, [2**21, 32, 32, 2**21], strict=True):
        monkeypatch.setattr(metric, "_CHUNK_AMPLITUDES", chunk)
        function = qg.metric_tensor(ours, approx, (0, 2) if "jax" in interface else None)
        found = (jax.jit(function) if interface == "jax-jit" else function)(*arguments(interface))
        for one, other in zip(qml.math.unwrap(found), expected, strict=True):
            assert np.shape(one) == other.shape and np.allclose(one, other)


@pytest.mark.parametrize("seed", range(4, 60, 7))
def test_random_circuits_match_the_definition(seed):
    ours, theirs = on_both(random_circuit(seed, 4, 0, PHASE_GATES), 3)
    point = np.random.default_rng(seed).uniform(-4, 4, (1, 6))
    steps = 1e-6 * np.eye(6)[:, None]
    slopes = np.array([theirs(point + step)[0] - theirs(point - step)[0] for step in steps]) / 2e-6
    along = slopes.conj() @ theirs(point)[0]
    expected = (slopes.conj() @ slopes.T - np.outer(along, along.conj())).real
    found = qg.metric_tensor(ours)(qml.numpy.array(point))
    assert np.allclose(found.reshape(6, 6), expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_the_blocks_are_pennylanes_layers(seed):
    """Its own values are no reference here: with a trained CRX, they miss the definition."""
    rng = np.random.default_rng(seed)
    kinds = [qml.RX, qml.PhaseShift, qml.CRX, qml.IsingXX, qml.CNOT, qml.Toffoli, qml.U3, qml.Rot]
    gates = [(kinds[k], rng.permutation(5)[: kinds[k].num_wires]) for k in rng.integers(8, size=9)]
    point = qml.numpy.array(rng.normal(size=sum(kind.num_params for kind, _ in gates)))

    def circuit(angles):
        remaining = iter(angles)
        for kind, wires in gates:
            kind(*[next(remaining) for _ in range(kind.num_params)], wires=wires.tolist())
        return qml.expval(qml.Z(0))

    ours, theirs = on_both(circuit, 5)
    (tape,), _ = qml.metric_tensor.expand_transform(theirs.construct([point], {}), approx="diag")
    values = np.array(tape.get_parameters())
    layers = [layer.param_inds for layer in tape.graph.parametrized_layers]
    blocks = qml.math.block_diag([np.ones((len(each), len(each))) for each in layers])
    # Each angle of these gates' parts is an angle of the gate, or its negative.
    jacobian = np.sign(values[:, None] * point) * np.isclose(abs(values[:, None]), abs(point))

    def parts(angles):
        with qml.QueuingManager.stop_recording():
            bound = tape.bind_new_parameters(list(angles), tape.trainable_params)
        return list(map(qml.apply, bound))[-1]

    whole = qg.metric_tensor(on_both(parts, 5)[0])(qml.numpy.array(values))
    expected = jacobian.T @ (blocks * whole) @ jacobian
    assert np.allclose(qg.metric_tensor(ours, "block-diag")(point), expected)


def two_angles(w):
    qml.RY(w[0], 0)
    qml.RZ(w[1], 0)
    return qml.expval(qml.X(0))


def test_it_is_differentiable_and_drives_the_natural_gradient():
    (ours, theirs), point = on_both(two_angles, 1), qml.numpy.array([0.7, 0.2])
    expected = [np.sin(1.4) / 4, 0]
    assert np.allclose(qml.grad(lambda w: qg.metric_tensor(ours)(w)[1, 1])(point), expected)
    tensor = torch.tensor(point.numpy(), requires_grad=True)
    assert np.allclose(
        torch.autograd.grad(qg.metric_tensor(ours)(tensor)[1, 1], tensor)[0], expected
    )
    optimizer, function = qml.QNGOptimizer(), qg.metric_tensor(ours, "block-diag")
    assert np.allclose(
        optimizer.step(ours, point, metric_tensor_fn=function), optimizer.step(theirs, point)
    )


def test_a_gate_that_the_kernels_apply_as_a_matrix():
    def circuit(w):
        qml.BasisState(np.array([1, 1]), [0, 1])
        qml.DoubleExcitation(w[0], range(4))
        return two_angles(w)

    (ours, theirs), point = on_both(circuit, 4), qml.numpy.array([0.7, 0.2])
    assert np.allclose(qg.metric_tensor(ours)(point), qml.metric_tensor(theirs)(point))


def test_refusals():
    (ours, _), point = on_both(two_angles, 1), qml.numpy.array([0.7, 0.2])
    with pytest.raises(ValueError, match="without shots"):
        qg.metric_tensor(qml.set_shots(ours, 10))(point)
    with pytest.raises(ValueError, match="requires_grad"):
        qg.metric_tensor(ours)(point.numpy())
    with pytest.raises(ValueError, match="batch of 2"):
        qg.metric_tensor(ours)(qml.numpy.eye(2))
    with pytest.raises(ValueError, match=r"qgen\.mixed"):
        qg.metric_tensor(qml.QNode(two_angles, qml.device("qgen.mixed")))
