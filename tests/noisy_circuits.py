"""Seeded circuits with every channel of PennyLane's, and their check against ``default.mixed``."""

import numpy as np
import pennylane as qml
import pytest
import torch
from random_circuits import GATES, MEASUREMENTS, as_cost
from support import random_vectors, value_and_gradient


def kraus(n_wires, count=3):
    """A channel with no structure: the blocks of a random isometry."""
    columns = random_vectors(count * 2**n_wires, n_wires, seed=n_wires)
    return list(np.linalg.qr(columns)[0].reshape(count, 2**n_wires, 2**n_wires))


# Each is (channel, wires, strengths). PennyLane can't differentiate thermal relaxation.
CHANNELS = [
    (qml.AmplitudeDamping, 1, 1),
    (qml.GeneralizedAmplitudeDamping, 1, 2),
    (qml.PhaseDamping, 1, 1),
    (qml.DepolarizingChannel, 1, 1),
    (qml.BitFlip, 1, 1),
    (qml.PhaseFlip, 1, 1),
    (qml.ResetError, 1, 2),
    (lambda p, wires: qml.PauliError("YX", p, wires), 2, 1),
    (lambda wires: qml.ThermalRelaxationError(0.2, 1.2, 0.9, 0.3, wires), 1, 0),
    (lambda wires: qml.ThermalRelaxationError(0.2, 1.2, 1.9, 0.3, wires), 1, 0),
    (lambda wires: qml.QubitChannel(kraus(1), wires), 1, 0),
    (lambda wires: qml.QubitChannel(kraus(2), wires), 2, 0),
]
READOUTS = [
    *MEASUREMENTS,
    lambda n: [qml.density_matrix([n - 1]), qml.purity(range(n))],
    lambda n: [qml.probs(op=qml.Y(0)), qml.expval(qml.Hermitian(np.array([[1, 2j], [-2j, 0]]), 0))],
]
# The last one is not unitary.
UNITARY_GATES = GATES[:-1]


def noisy_circuit(seed, n_wires, batch):
    """A quantum function of (rows, 6) parameters. Row 0 is shared, and the rest are a batch."""

    def circuit(parameters):
        rng, own = np.random.default_rng(seed), slice(1, None) if batch else 0

        def some_wires(count):
            return rng.permutation(n_wires)[:count].tolist()

        def some_angles(rows, count):
            return [parameters[rows, int(k)] for k in rng.integers(6, size=count)]

        if seed % 2:
            like = torch.tensor if isinstance(parameters, torch.Tensor) else np.asarray
            phases = qml.math.exp(1j * parameters[own, :1] * like(rng.normal(size=2**n_wires)))
            qml.StatePrep(phases * like(random_vectors(1, n_wires, seed)[0]), some_wires(n_wires))
        else:
            qml.RY(parameters[own, 0], some_wires(1))
        for wire in range(n_wires):
            qml.RX(parameters[0, wire % 6], wire)
        n_batched = rng.choice([0, 5, 10])
        for step in range(10):
            gate, size, n_angles = UNITARY_GATES[rng.integers(len(UNITARY_GATES))]
            rows = own if step < n_batched and rng.random() < 0.6 else 0
            if size <= n_wires:
                gate(*some_angles(rows, n_angles), wires=some_wires(size))
            channel, size, n_strengths = CHANNELS[(seed + step) % len(CHANNELS)]
            angles = some_angles(0, n_strengths) if rng.random() < 0.4 else range(n_strengths)
            if size <= n_wires:
                channel(
                    *(0.2 + 0.15 * qml.math.sin(a * 1.0) for a in angles), wires=some_wires(size)
                )
        return READOUTS[seed % len(READOUTS)](n_wires)

    return circuit


def assert_matches_default_mixed(
    seed, n_wires, batch, interface, wrap=lambda qnode: qnode, atol=1e-6, **options
):
    """Its own backprop fails on many of these gates, so its slopes are finite differences."""
    circuit = noisy_circuit(seed, n_wires, batch)
    ours = as_cost(wrap(qml.QNode(circuit, qml.device("qgen.mixed", n_wires, **options))))
    stock = qml.QNode(circuit, qml.device("default.mixed", n_wires))
    # It can't decompose a controlled gate that has a batch.
    theirs = as_cost(split_if_controlled(stock))
    first, point, direction = np.random.default_rng(seed).uniform(-3, 3, (3, 1 + batch, 6))
    if interface == "torch.func":
        gradient, value = torch.func.grad_and_value(ours)(torch.tensor(point))
    else:
        if not interface.startswith("jax"):
            value_and_gradient(ours, first, interface)
        value, gradient = value_and_gradient(ours, point, interface)
    above, below = (theirs(point + step * direction) for step in (1e-6, -1e-6))
    assert float(value) == pytest.approx((above + below) / 2, abs=atol)
    assert ours(point) == pytest.approx((above + below) / 2, abs=atol)
    slope = np.sum(np.asarray(gradient) * direction)
    assert slope == pytest.approx((above - below) / 2e-6, abs=atol)


@qml.transform
def split_if_controlled(tape):
    if any(isinstance(op, qml.ops.Controlled) and op.batch_size for op in tape.operations):
        # PennyLane splits the batches of these gates wrongly.
        (tape,), _ = qml.devices.preprocess.decompose(
            tape, lambda op: op.name != "MultiRZ" and not hasattr(qml.templates, op.name)
        )
        return qml.transforms.broadcast_expand(tape)
    return [tape], lambda results: results[0]
