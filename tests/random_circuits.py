"""Seeded circuits that draw on everything that the kernels run, and on some that they don't."""

import numpy as np
import pennylane as qml
import pytest
import torch
from support import random_vectors, value_and_gradient

from pennylane_qgen.simulators.circuits.lowering import SMALL_GATES


def stack(angles, *shape):
    """An array of `shape`, behind any batch axis, that cycles through `angles`."""
    flat = qml.math.stack([angles[k % len(angles)] for k in range(np.prod(shape))], axis=-1)
    return qml.math.reshape(flat, (*flat.shape[:-1], *shape))


def unitary(a, b, c, wires):
    """A trainable matrix on two wires, or a constant one on any other number."""
    if len(wires) == 2:
        return qml.QubitUnitary(qml.CRot.compute_matrix(a, b, c), wires)
    square = random_vectors(2 ** len(wires), len(wires))
    return qml.QubitUnitary(np.linalg.qr(square)[0], wires)


def controlled(gate, values):
    n = len(values)
    return lambda *a, wires: qml.ctrl(gate(*a, wires=wires[n:]), wires[:n], control_values=values)


def adjoint(gate):
    return lambda *a, wires: qml.adjoint(gate(*a, wires=wires))


def layers(a, b, c, wires):
    return qml.StronglyEntanglingLayers(stack([a, b, c], 1, len(wires), 3), wires)


def shared_only(gate):
    """For the operations that PennyLane can't batch."""
    return lambda *a, wires: gate(*(x[0] if qml.math.ndim(x) else x for x in a), wires=wires)


# Each is (gate, wires, parameters).
GATES = [
    *((g, g.num_wires, g.num_params) for g in sorted(SMALL_GATES, key=lambda g: g.__name__)),
    (adjoint(qml.Rot), 1, 3),
    (adjoint(qml.IsingXY), 2, 1),
    (controlled(qml.U3, [0]), 2, 3),
    (controlled(adjoint(qml.S), [1]), 2, 0),
    (controlled(qml.RY, [1, 0]), 3, 1),
    (controlled(qml.IsingXX, [0, 1]), 4, 1),
    (controlled(qml.X, [1, 0, 1]), 4, 0),
    (shared_only(controlled(qml.GlobalPhase, [0, 1])), 3, 1),
    (shared_only(qml.GlobalPhase), 1, 1),
    (qml.Toffoli, 3, 0),
    (qml.CSWAP, 3, 0),
    (qml.CCZ, 3, 0),
    (qml.U2, 1, 2),
    (qml.DoubleExcitation, 4, 1),
    *((qml.MultiRZ, n, 1) for n in (1, 2, 3, 5)),
    *(
        (lambda a, wires, word=word: qml.PauliRot(a, word, wires), len(word), 1)
        for word in ["XY", "YIZX", "Y", "ZXYYX"]
    ),
    *((unitary, n, 3) for n in (1, 2, 3)),
    (adjoint(unitary), 2, 3),
    (
        shared_only(lambda *a, wires: qml.ops.Controlled(unitary(*a, wires[1:]), wires[0], [0])),
        3,
        3,
    ),
    (layers, 3, 3),
    (shared_only(adjoint(layers)), 2, 3),
    (shared_only(controlled(layers, [1])), 3, 3),
    (lambda *a, wires: qml.AngleEmbedding(stack(a, 2), wires, "Y"), 3, 2),
    (lambda *a, wires: qml.IQPEmbedding(stack(a, 3) / 9, wires, n_repeats=2), 3, 3),
    (lambda *a, wires: qml.BasicEntanglerLayers(stack(a, 2, 3), wires), 3, 4),
    (lambda *a, wires: qml.QAOAEmbedding(stack(a, 2), stack(a[::-1], 1, 6), wires), 3, 3),
    (shared_only(lambda *a, wires: qml.RandomLayers(stack(a, 1, 4), wires, seed=1)), 3, 4),
    (
        shared_only(
            lambda *a, wires: qml.SimplifiedTwoDesign(stack(a, 3), stack(a, 1, 2, 2), wires)
        ),
        3,
        4,
    ),
    (lambda wires: qml.BasisEmbedding(np.array([1, 0]), wires), 2, 0),
    (qml.QFT, 3, 0),
    (lambda wires: qml.QubitUnitary(np.array([[1, 0.2], [0.1j, 0.9]]), wires), 1, 0),
]
MEASUREMENTS = [
    lambda n: [qml.probs([n - 1])],
    lambda n: [qml.probs(range(n)[::-1]), qml.expval(qml.Z(0))],
    lambda n: [qml.expval(qml.prod(*map(qml.Z, range(n)))), qml.expval(qml.Z(n - 1))],
    lambda n: [qml.expval(0.5 * qml.Y(0) + qml.X(n - 1)), qml.var(qml.Z(0))],
    lambda n: [qml.state()],
    lambda n: [qml.expval(qml.prod(*(qml.Y(k) if k % 3 else qml.X(k) for k in range(n))))],
    lambda n: [qml.expval(2 * qml.Y(n - 1) - qml.X(0) + 3 * qml.Z(0)), qml.expval(-qml.X(0))],
]


def lowers_to_phases(gate, n_wires, n_params):
    op = gate(*[0.1] * n_params, wires=list(range(n_wires)))
    return not any(word in op.name for word in ("Unitary", "DoubleExcitation", "U2"))


PHASE_GATES = [each for each in GATES if lowers_to_phases(*each)]


def random_circuit(seed, n_wires, batch, gates=GATES):
    """A quantum function of (rows, 6) parameters. Row 0 is shared, and the rest are a batch."""

    def circuit(parameters):
        rng = np.random.default_rng(seed)
        if rng.random() < 0.3:
            qml.StatePrep(random_vectors(1, n_wires, seed)[0], rng.permutation(n_wires).tolist())
        batched_share = rng.choice([0.3, 1]) if batch else 0
        for wire in range(n_wires):
            qml.RX(parameters[0, wire % 6], wire)
        for index in rng.integers(len(gates), size=12):
            gate, size, n_params = gates[index]
            rows = slice(1, None) if rng.random() < batched_share else 0
            if size <= n_wires:
                angles = [parameters[rows, int(k)] for k in rng.integers(6, size=n_params)]
                gate(*angles, wires=rng.permutation(n_wires)[:size].tolist())
        return MEASUREMENTS[seed % len(MEASUREMENTS)](n_wires)

    return circuit


def as_cost(qnode):
    """A fixed random combination of everything that `qnode` returns."""

    def cost(parameters):
        total = 0
        for result in qnode(parameters):
            flat = qml.math.reshape(qml.math.real((1 + 2j) * result), (-1,))
            mix = np.random.default_rng(0).normal(size=qml.math.shape(flat))
            total = total + qml.math.sum(flat * qml.math.convert_like(mix, flat))
        return total

    return cost


def assert_matches_default_qubit(
    seed, n_wires, batch, interface, wrap=lambda qnode: qnode, gates=GATES, atol=1e-8, **options
):
    """In value and gradient at two points, so that a wrapper can't pass by remembering one."""
    circuit = random_circuit(seed, n_wires, batch, gates)
    ours = as_cost(wrap(qml.QNode(circuit, qml.device("qgen.statevector", n_wires, **options))))
    theirs = as_cost(qml.QNode(circuit, qml.device("default.qubit", n_wires)))
    first, point = np.random.default_rng(seed).uniform(-20, 20, (2, 1 + batch, 6))
    expected = value_and_gradient(theirs, point, "autograd")
    if interface == "torch.func":
        gradient, value = torch.func.grad_and_value(ours)(torch.tensor(point))
    else:
        if not interface.startswith("jax"):
            value_and_gradient(ours, first, interface)
        value, gradient = value_and_gradient(ours, point, interface)
    assert float(value) == pytest.approx(expected[0], abs=atol)
    assert ours(point) == pytest.approx(expected[0], abs=atol)
    assert np.allclose(gradient, expected[1], atol=atol)
