import pickle

import jax
import numpy as np
import pennylane as qml
import pytest
import torch
from support import assert_conforms, random_vectors, value_and_gradient

import pennylane_qgen as qg


def on_both(circuit, *args, wires=3):
    return [
        qml.QNode(circuit, qml.device(d, wires))(*args) for d in ("qgen.mixed", "default.mixed")
    ]


@pytest.mark.thorough
def test_pennylanes_conformance_suite(monkeypatch):
    assert_conforms("qgen.mixed", monkeypatch)


@pytest.mark.parametrize(
    "apply",
    [
        lambda: qml.QubitDensityMatrix(np.diag([0.5, 0.2, 0.3, 0]), [2, 0]),
        lambda: qml.PauliError("XYZ", 0.2, [0, 1, 2]),
        lambda: qml.QubitUnitary(torch.tensor(np.linalg.qr(random_vectors(8, 3))[0]), [0, 2, 1]),
        lambda: qml.cond(qml.measure(1, reset=True), qml.RX)(0.4, 0),
        lambda: (qml.Barrier([0, 1]), qml.MultiControlledX([1, 0, 3, 2], [1, 0, 0])),
    ],
)
def test_operations_that_are_no_small_gate_or_channel(apply):
    def circuit():
        qml.RY(0.7, 1)
        apply()
        qml.CNOT([0, 1])
        qml.BitFlip(0.1, 2)
        return qml.probs([0, 1, 2])

    assert np.allclose(*on_both(circuit, wires=4))


@pytest.mark.parametrize("interface", ["torch", "autograd", "jax"])
@pytest.mark.filterwarnings("error::pennylane_qgen.devices.JitWarning")
@pytest.mark.parametrize("t2", [0.8, 1.9])
def test_thermal_relaxation_can_be_trained(t2, interface):
    def circuit(x):
        qml.RY(0.7, 0)
        qml.ThermalRelaxationError(x[0], x[1], x[2], 0.4, 0)
        qml.ThermalRelaxationError(0.1, 1.2, t2, x[3], 0)
        return qml.expval(qml.X(0) + qml.Z(0))

    ours, theirs = (qml.QNode(circuit, qml.device(d)) for d in ("qgen.mixed", "default.mixed"))
    x = np.array([0.2, 1.2, t2, 0.5])
    value, slopes = value_and_gradient(ours if interface == "jax" else qg.jit(ours), x, interface)
    differences = [(theirs(x + step) - theirs(x - step)) / 2e-5 for step in 1e-5 * np.eye(4)]
    assert np.allclose([value, *slopes], [theirs(x), *differences], atol=1e-5)
    with pytest.raises(ValueError, match="pe must be"):
        value_and_gradient(ours, x + 1, "torch")


def test_a_large_batch_for_default_mixed_is_refused_at_once():
    def circuit():
        qml.RX(np.zeros(10**5), 0)
        qml.PauliError("X" * 12, 0.1, range(12))
        return qml.probs(0)

    with pytest.raises(ValueError, match=r"PauliError needs 'default.mixed'.*smaller batch"):
        qml.QNode(circuit, qml.device("qgen.mixed"))()


def bell_pair(measure, **options):
    @qml.qnode(qml.device("qgen.mixed", ["a", "b"], **options))
    def circuit(angle=np.pi / 2):
        qml.RY(angle, "a")
        qml.CNOT(["a", "b"])
        qml.PhaseFlip(0.1, "a")
        return measure()

    return circuit


def test_readout_errors_flip_every_basis_and_leave_the_state():
    def measure():
        words = qml.X("a") @ qml.X("b"), qml.Z("a") @ qml.Z("b")
        return qml.probs(), qml.purity(["a", "b"]), *map(qml.expval, words)

    probs, purity, xx, zz = bell_pair(measure, readout_prob=0.1)()
    assert np.allclose(probs, [0.41, 0.09, 0.09, 0.41])
    assert np.allclose([purity, xx, zz], [0.82, 0.8 * 0.8**2, 0.8**2])
    with pytest.raises(ValueError, match=r"readout_prob must be from 0 to 0\.5"):
        qml.device("qgen.mixed", readout_prob=0.7)


def test_shots_follow_the_seed_and_the_exact_values():
    def measure():
        return (
            qml.expval(qml.X("a") @ qml.X("b")),
            qml.counts(wires=["b", "a"]),
            qml.sample(wires="a"),
        )

    first, again = (qml.set_shots(bell_pair(measure, seed=1), [4000, 10])() for _ in range(2))
    assert first[0][0] == again[0][0] == pytest.approx(0.8, abs=0.04)
    assert set(first[0][1]) == {"00", "11"} and first[1][2].shape == (10, 1)


@pytest.mark.parametrize("seed", [1, jax.random.key(1)])
def test_shots_under_jax(seed):
    circuit = qml.set_shots(bell_pair(lambda: qml.expval(qml.Z("b")), seed=seed), 10_000)
    value, slope = jax.jit(jax.value_and_grad(circuit))(jax.numpy.array(1.0))
    assert (value, slope) == pytest.approx((np.cos(1), -np.sin(1)), abs=0.04)


def test_a_used_device_can_be_pickled():
    circuit = bell_pair(lambda: qml.probs(), readout_prob=0.1)
    expected = circuit()
    assert np.allclose(
        circuit.update(device=pickle.loads(pickle.dumps(circuit.device)))(), expected
    )


class Flip(qml.operation.Channel):
    """It keeps its strength in an attribute, and not among its parameters."""

    def __init__(self, strength, wires):
        super().__init__(wires=wires)
        self.strength = strength

    @staticmethod
    def compute_kraus_matrices():
        raise NotImplementedError

    def kraus_matrices(self):
        return qml.BitFlip.compute_kraus_matrices(self.strength)


def test_a_users_own_channel():
    circuit = qml.QNode(lambda p: (Flip(p, 0), qml.probs(0))[1], qml.device("qgen.mixed"))
    assert np.allclose([circuit(0.1), circuit(0.3)], [[0.9, 0.1], [0.7, 0.3]])
