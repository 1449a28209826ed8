"""Gradients with shots, against default.qubit's exact gradients and its own parameter-shift."""

import jax
import numpy as np
import pennylane as qml
import pytest
import torch
from random_circuits import PHASE_GATES, as_cost, random_circuit
from support import value_and_gradient

from pennylane_qgen.simulators.statevector import shifts

# Frequencies then lie within about a millionth of the probabilities.
MANY = 10**12


def on_ours(circuit, shots, seed=0, **options):
    device = qml.device("qgen.statevector", seed=seed)
    return qml.set_shots(qml.QNode(circuit, device, **options), shots)


@pytest.mark.parametrize("seed", [k for k in range(28) if k % 7 not in (3, 4)])
def test_many_shots_give_the_exact_gradient(seed, monkeypatch):
    n_wires, batch = [1, 2, 4, 5][seed % 4], [0, 3, 9][seed % 3]
    monkeypatch.setattr(shifts, "_FEW_AMPLITUDES", 2**13 * (seed % 2))
    monkeypatch.setattr(shifts, "_MOST_NUMBERS", 2000)
    circuit = random_circuit(seed, n_wires, batch, PHASE_GATES)
    point = np.random.default_rng(seed).uniform(-9, 9, (1 + batch, 6))
    exact = as_cost(qml.QNode(circuit, qml.device("default.qubit")))
    expected = value_and_gradient(exact, point, "autograd")
    interface = "torch" if seed % 5 % 2 else "autograd"
    found = value_and_gradient(as_cost(on_ours(circuit, MANY)), point, interface)
    assert found[0] == pytest.approx(expected[0], abs=2e-4)
    assert np.allclose(found[1], expected[1], atol=2e-4)


MEASUREMENTS = {
    "words that share shots": lambda: [qml.expval(qml.Z(0)), qml.expval(qml.Z(1))],
    "words that can't": lambda: [qml.expval(qml.X(0) @ qml.X(1)), qml.expval(qml.Z(1))],
    "a sum": lambda: [qml.expval(qml.Z(0) + qml.Z(1) - 2 * qml.X(0) + 3 * qml.I(0))],
}


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_the_spread_is_that_of_pennylanes_rule(name):
    n_draws = 600

    def circuit(a, b, x):
        qml.RY(x, 0)
        qml.RY(a, 0)
        qml.CRX(b, [0, 1])
        return MEASUREMENTS[name]()

    qnode = qml.set_shots(qml.QNode(circuit, qml.device("default.qubit", seed=0)), 50)
    angles = qml.numpy.array(1.0), qml.numpy.array(2.5)
    theirs = qml.gradients.param_shift(qnode)(*angles, np.full(n_draws, 0.3))
    theirs = np.reshape(theirs, (-1, 2, n_draws)).sum(0)
    own = [torch.full((n_draws,), float(each), requires_grad=True) for each in angles]
    ours = np.array(torch.autograd.grad(sum(on_ours(circuit, 50)(*own, 0.3)).sum(), own))
    assert np.allclose(ours.std(1), theirs.std(1), rtol=0.12)
    assert (abs(ours.mean(1) - theirs.mean(1)) < 6 * theirs.std(1) / n_draws**0.5).all()


def rotation(angle, measure=qml.expval):
    qml.RY(angle, 0)
    return measure(qml.Z(0))


@pytest.mark.parametrize("measure", [qml.expval, qml.var])
def test_wire_labels_need_not_be_sortable(measure):
    def circuit(angle):
        qml.RY(angle, "a")
        qml.CNOT(["a", 2])
        return measure(qml.X("a") @ qml.X(2))

    expected = np.cos(0.7) if measure is qml.expval else -np.sin(1.4)
    found = qml.grad(on_ours(circuit, 10**5))(qml.numpy.array(0.7))
    assert found == pytest.approx(expected, abs=0.02)


def test_forward_mode_runs_where_its_refusal_says():
    with pytest.raises(RuntimeError, match="forward mode needs JAX"):
        torch.func.jacfwd(on_ours(rotation, 100))(torch.tensor(0.7))
    slope = jax.jacfwd(on_ours(rotation, 10**5))(jax.numpy.array(0.7))
    assert slope == pytest.approx(-np.sin(0.7), abs=0.02)


def test_a_seed_decides_the_gradient():
    first, again, other = (
        qml.grad(on_ours(rotation, 100, seed))(qml.numpy.array(0.7)) for seed in (1, 1, 2)
    )
    assert first == again != other


def test_a_tracker_counts_every_shifted_circuit():
    qnode = on_ours(rotation, 100)
    with qml.Tracker(qnode.device) as tracker:
        qml.grad(qnode)(qml.numpy.array(0.7))
    assert tracker.totals["shots"] == 300


def test_a_batch_of_tapes_may_hold_one_that_the_kernels_dont_shift():
    angle = torch.tensor(0.7, requires_grad=True)
    tapes = [
        qml.tape.make_qscript(rotation, MANY // 10**7)(angle, m) for m in (qml.expval, qml.var)
    ]
    mean, variance = qml.execute(tapes, qml.device("qgen.statevector", seed=0), "best")
    (slope,) = torch.autograd.grad(mean + variance, angle)
    assert float(slope) == pytest.approx(np.sin(1.4) - np.sin(0.7), abs=0.02)


def test_second_derivatives_are_right_or_refused():
    with pytest.raises(RuntimeError, match="max_diff=2"):
        qml.grad(qml.grad(on_ours(rotation, 100)))(qml.numpy.array(0.7))
    curvature = qml.grad(qml.grad(on_ours(rotation, 10**5, max_diff=2, cache=False)))(
        qml.numpy.array(0.7)
    )
    assert curvature == pytest.approx(-np.cos(0.7), abs=0.02)


def test_mapped_gradients_are_sampled_too():
    slopes = torch.vmap(torch.func.grad(on_ours(rotation, 100)))(torch.full((3000,), 0.7))
    assert float(slopes.mean()) == pytest.approx(-np.sin(0.7), abs=0.005)
    assert float(slopes.std()) == pytest.approx(np.cos(0.7) / 200**0.5, rel=0.06)
