"""Pauli propagation, against the dense simulators and against exact answers."""

import numpy as np
import pennylane as qml
import pytest
import scipy.sparse
import torch
from pennylane.exceptions import DeviceError
from random_circuits import GATES, as_cost
from support import random_vectors, value_and_gradient

import pennylane_qgen as qg
from pennylane_qgen.auditing.largest_terms import LargestTerms
from pennylane_qgen.devices.plugins.pauli import PauliDevice

CHANNELS = [
    lambda a, b: qml.DepolarizingChannel(0.1, a),
    lambda a, b: qml.DepolarizingChannel(0.75, a),
    lambda a, b: qml.BitFlip(0.8, a),
    lambda a, b: qml.PhaseDamping(0.3, a),
    lambda a, b: qml.PauliError("YX", 0.2, [a, b]),
]
MEASUREMENTS = [
    lambda n, w: [qml.probs([n - 1, 0]), qml.expval(qml.Z(1))],
    lambda n, w: [qml.expval(2 * qml.Y(n - 1) - qml.X(0) @ qml.Z(1) + 0.5 * qml.I(0))],
    lambda n, w: [qml.expval(qml.prod(*(qml.Y(k) if k % 3 else qml.X(k) for k in range(n))))],
    lambda n, w: [qml.expval(qml.Hermitian(np.array([[1, 2j], [-2j, 0]]), 1))],
    lambda n, w: [qml.probs(op=qml.Y(0) @ qml.X(2))],
    lambda n, w: [
        qml.expval(qml.s_prod(w, qml.X(0)) + qml.Z(2)),
        qml.expval(qml.Projector([1, 0], [0, 1])),
    ],
]


def constant_unitary(wires):
    square = random_vectors(2 ** len(wires), len(wires))
    return qml.QubitUnitary(np.linalg.qr(square)[0], wires)


def is_taken(gate, size, n_params):
    """Trainable matrices aren't."""
    with qml.queuing.AnnotatedQueue() as queue:
        gate(*[0.1] * n_params, wires=list(range(size)))
    return "QubitUnitary" not in "".join(op.name for op in queue.queue)


TAKEN = [each for each in GATES if is_taken(*each)] + [(constant_unitary, n, 0) for n in (1, 2, 3)]


def any_circuit(seed, n_wires=4):
    """Of (rows, 6) parameters. Row 0 is shared, and the rest are a batch."""

    def circuit(parameters):
        rng = np.random.default_rng(seed)
        wires = rng.permutation(n_wires).tolist()
        inputs, own_share = rng.integers(5), rng.choice([0, 0.3])
        if inputs < 2:
            states = qg.States.from_vectors(random_vectors(len(parameters) - 1, 3, seed))
            states = qg.States.from_mps(states.to_mps()) if inputs else states
            qg.templates.PrepareStates(states, wires[:3])
        else:
            qml.AngleEmbedding(parameters[0 if inputs == 2 else slice(1, None), :4], wires, "Y")
        for index in rng.integers(len(TAKEN), size=12):
            gate, size, n_params = TAKEN[index]
            rows = slice(1, None) if rng.random() < own_share else 0
            wires = rng.permutation(n_wires).tolist()
            if size <= n_wires:
                angles = [parameters[rows, int(k)] for k in rng.integers(6, size=n_params)]
                gate(*angles, wires=wires[:size])
            if seed % 2 and rng.random() < 0.3:
                CHANNELS[rng.integers(len(CHANNELS))](*wires[:2])
        return MEASUREMENTS[seed // 2 % len(MEASUREMENTS)](n_wires, parameters[0, 0])

    return circuit


def assert_matches_dense(seed, interface):
    circuit, dense = any_circuit(seed), "qgen.mixed" if seed % 2 else "qgen.statevector"
    ours = as_cost(qml.QNode(circuit, PauliDevice(tolerance=1e-11)))
    theirs = as_cost(qml.QNode(circuit, qml.device(dense)))
    point = np.random.default_rng(seed).uniform(-4, 4, (20 if seed % 3 else 3, 6))
    point *= np.random.default_rng(seed).random(6) < 0.8
    value, gradient = value_and_gradient(ours, point, interface)
    expected = value_and_gradient(theirs, point, "autograd")
    assert value == pytest.approx(expected[0], abs=1e-6)
    assert ours(point) == pytest.approx(expected[0], abs=1e-6)
    assert np.allclose(gradient, expected[1], atol=1e-6)


@pytest.mark.parametrize("seed", range(24))
def test_values_and_gradients_match_the_dense_simulators(seed):
    interface = {2: "jax-jit", 5: "jax"}.get(seed, "autograd" if seed % 5 > 2 else "torch")
    assert_matches_dense(seed, interface)


@pytest.mark.thorough
@pytest.mark.parametrize("seed", range(24, 150))
def test_many_more_circuits_match(seed):
    assert_matches_dense(seed, "autograd")


def layers(x, weights, n_wires):
    qml.AngleEmbedding(x, range(n_wires), "Y")
    for layer in weights:
        for wire in range(n_wires):
            qml.IsingZZ(layer[0, wire], [wire, (wire + 1) % n_wires])
        for wire in range(n_wires):
            qml.RX(layer[1, wire], wire)
            qml.RY(layer[2, wire], wire)
    return qml.expval(qml.sum(*(qml.Z(wire) / n_wires for wire in range(n_wires))))


def test_training_from_zero_keeps_the_tolerance_in_values_and_gradients():
    x = torch.tensor(np.random.default_rng(0).uniform(0, 3, (20, 8)))
    weights = torch.zeros((3, 3, 8), dtype=torch.float64, requires_grad=True)
    ours, exact = (qml.QNode(layers, d) for d in (PauliDevice(), qml.device("qgen.statevector")))
    optimizer = torch.optim.Adam([weights], 0.03)
    for _ in range(15):
        values = [qnode(x, weights, 8) for qnode in (ours, exact)]
        weights.grad, slope = (torch.autograd.grad(v.mean(), weights)[0] for v in values)
        assert (values[0] - values[1]).abs().max() < 1e-3
        assert (weights.grad - slope).norm() < 1e-2 < slope.norm() / 10
        optimizer.step()


def test_terms_found_at_zero_are_not_reused_where_they_miss_a_gradient():
    def circuit(weights):
        for wire in range(4):
            qml.Rot(0, 1.0, 1.0, wire)
        for wire in range(3):
            qml.CZ([wire, wire + 1])
        for wire in 2, 1, 0:
            qml.RY(weights[2 * wire + 2], wire + 1)
            qml.IsingZZ(weights[2 * wire + 1], [wire, wire + 1])
        # While this angle is 0, no value shows what the others do to its derivative.
        qml.RY(weights[0], 0)
        return qml.expval(qml.Z(0))

    qnodes = [qml.QNode(circuit, d) for d in (PauliDevice(), qml.device("default.qubit"))]
    for angle in 0, 0.45, 0.1, 0.3:
        point = np.array([0.0, *[angle] * 6])
        ours, theirs = (value_and_gradient(qnode, point, "torch")[1] for qnode in qnodes)
        assert np.linalg.norm(ours - theirs) < 1e-2


def scaled(angle):
    return qml.exp(2 * qml.Y("a") @ qml.Y(0), 1j * angle)


def after(gate):
    return lambda angle: (gate(angle), qml.expval(qml.Z("a") + qml.X(0) @ qml.Z("c")))[1]


SPARSE = scipy.sparse.csr_matrix(np.arange(16.0).reshape(4, 4) + np.arange(16.0).reshape(4, 4).T)
ENDINGS = {
    "scaled exponent": after(scaled),
    "its adjoint": after(lambda angle: qml.adjoint(scaled(angle))),
    "with a control": after(lambda angle: qml.ctrl(scaled(angle), "c")),
    "mid-circuit values": lambda _: qml.expval(2 * qml.measure("c") - qml.measure(0)),
    "mid-circuit outcomes": lambda _: qml.probs(op=[qml.measure("c"), qml.measure("a")]),
    "sparse matrix": lambda _: qml.expval(qml.SparseHamiltonian(SPARSE, ["c", 0])),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_less_usual_gates_and_measurements_match_default_qubit(ending):
    def circuit(angles):
        qml.AngleEmbedding(angles[:3], ["a", 0, "c"], "Y")
        qml.CRX(angles[0], ["a", 0])
        return ENDINGS[ending](angles[3])

    point = np.array([0.4, 1.1, 2.0, 0.3])
    ours = qml.QNode(circuit, PauliDevice(tolerance=1e-9))
    exact = qml.QNode(circuit, qml.device("default.qubit"))
    assert np.allclose(ours(torch.tensor(point)), exact(point))
    slopes = [(exact(point + step) - exact(point - step)) / 2e-6 for step in 1e-6 * np.eye(4)]
    found = torch.autograd.functional.jacobian(ours, torch.tensor(point))
    assert np.allclose(found, np.transpose(slopes), atol=1e-6)


@pytest.mark.parametrize("wires", [(0, 1, 2), (5, 2, 3), ("c", "a", "b")])
@pytest.mark.parametrize("loads", [False, True])
def test_probabilities_of_unnamed_wires_are_in_default_qubits_order(wires, loads):
    gates = [qml.RY(0.4 + k, wire) for k, wire in enumerate(wires[:2])]
    gates += [qml.StatePrep([0.6, 0.8], wires[2]) if loads else qml.H(wires[2])]
    tape = qml.tape.QuantumScript([*gates, qml.CNOT(wires[1:])], [qml.probs()])
    ours, theirs = (qml.execute([tape], d) for d in (PauliDevice(), qml.device("default.qubit")))
    assert np.allclose(ours, theirs)


def test_a_state_of_another_norm_is_refused():
    tape = qml.tape.QuantumScript([qml.StatePrep(np.array([1.2, 1.6]), 0)], [qml.probs(0)])
    with pytest.raises(ValueError, match="norm 1"):
        PauliDevice().execute(tape)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_largest_terms_does_not_depend_on_an_observables_units(scale):
    gates, units = [qml.RX(0.7, 0), qml.CZ([0, 1]), qml.RX(0.3, 0)], np.array([1, scale, scale])
    observables = qml.Z(0), scale * qml.Z(0), qml.Hermitian(scale * np.diag([1, -1]), 0)
    tape = qml.tape.QuantumScript(gates, map(qml.expval, observables))
    for n_terms, expected in (1, np.cos(0.3) * np.cos(0.7)), (2, np.cos(1)):
        assert np.allclose((stand_in := LargestTerms(n_terms))(tape) / units, expected)
        assert stand_in.notes["is_exact"] == (n_terms == 2)


def test_a_value_does_not_depend_on_earlier_calls():
    rng, qnode = np.random.default_rng(0), qml.QNode(layers, PauliDevice(tolerance=0.03))
    x, weights = rng.uniform(0, 3, (4, 8)), rng.normal(0, 0.4, (3, 3, 8))
    first = qnode(x, weights, 8)
    for shift in 0.03, 0.02, 0.01:
        qnode(x, weights + shift, 8)
    assert np.array_equal(qnode(x, weights, 8), first)


@pytest.mark.filterwarnings("error")
def test_a_traced_fit_repeats_exactly_whatever_ran_before():
    x, qnode = torch.linspace(0, 3, 32).view(4, 8), qml.QNode(layers, PauliDevice(tolerance=0.1))

    def fit(n_steps):
        weights, traced = torch.full((3, 3, 8), 0.2, requires_grad=True), qg.jit(qnode)
        optimizer = torch.optim.Adam([weights], 0.01)
        with qg.devices.seeded(0):
            for _ in range(n_steps):
                optimizer.zero_grad()
                traced(x, weights, 8).sum().backward()
                optimizer.step()
        return weights

    first, _ = fit(9), fit(12)
    assert torch.equal(fit(9), first)


def test_a_thousand_qubits_match_the_formula_for_one_layer_of_ising_gates():
    n, rng = 1024, np.random.default_rng(0)
    x, couplings = rng.uniform(0, 3, (3, n)), rng.uniform(-1, 1, n)

    @qml.qnode(PauliDevice())
    def circuit():
        qml.AngleEmbedding(x, range(n), "Y")
        for wire in range(n):
            qml.IsingZZ(couplings[wire], [wire, (wire + 1) % n])
        return qml.expval(qml.sum(*(qml.X(wire) / n for wire in range(n))))

    def factor(angles, neighbours):
        return np.cos(angles) + 1j * np.sin(angles) * np.cos(neighbours)

    both = factor(couplings, np.roll(x, -1, 1)) * factor(np.roll(couplings, 1), np.roll(x, 1, 1))
    assert np.allclose(circuit(), (np.sin(x) * both.real).mean(1), atol=1e-3)


def test_many_tiny_rotations_add_up():
    gates = [qml.RX(1.0, 0), qml.CZ([0, 1]), *[qml.RX(2e-5, 0)] * 1000]
    tape = qml.tape.QuantumScript(gates, [qml.expval(qml.Z(0))])
    assert PauliDevice().execute(tape) == pytest.approx(np.cos(1.02), abs=1e-3)


def test_a_scrambling_circuit_is_refused():
    weights = np.random.default_rng(0).uniform(0, 6, (10, 3, 30))
    with pytest.raises(MemoryError, match="max_terms=20,000"):
        qml.QNode(layers, PauliDevice(max_terms=20_000))(np.ones(30), weights, 30)


@pytest.mark.parametrize(("n_terms", "kept"), [(1, [1, 0]), (2, [1, 1])])
def test_largest_terms_keeps_the_largest(n_terms, kept):
    gates = [qml.RX(0.7, 0), qml.CZ([0, 1]), qml.RX(0.3, 0)]
    terms = np.cos(0.3) * np.cos(0.7), -np.sin(0.3) * np.sin(0.7)
    tape = qml.tape.QuantumScript(gates, [qml.expval(qml.Z(0))])
    assert LargestTerms(n_terms)(tape) == pytest.approx(np.dot(kept, terms))


@pytest.mark.parametrize(
    ("gate", "measurement", "shots", "message"),
    [
        (qml.AmplitudeDamping(0.1, 0), qml.expval(qml.Z(0)), None, "Pauli channels"),
        (qml.QubitUnitary(np.diag([1, 0.5]), 0), qml.expval(qml.Z(0)), None, "not unitary"),
        (qml.MultiControlledX(range(40)), qml.expval(qml.Z(0)), None, "controls"),
        (qml.X(0), qml.state(), None, "expectation values and probabilities"),
        (qml.X(0), qml.probs(range(9)), None, "up to 8 wires"),
        (qml.X(0), qml.expval(qml.Z(0)), 10, "no shots"),
    ],
)
def test_what_it_cannot_do_is_refused(gate, measurement, shots, message):
    with pytest.raises(DeviceError, match=message):
        qml.execute([qml.tape.QuantumScript([gate], [measurement], shots)], PauliDevice())


def test_amplitudes_that_need_a_gradient_are_refused():
    state = torch.tensor([0.6, 0.8], dtype=torch.float64, requires_grad=True)
    qnode = qml.QNode(lambda: (qml.StatePrep(state, 0), qml.expval(qml.Z(0)))[1], PauliDevice())
    with pytest.raises(ValueError, match="amplitudes"):
        qnode().backward()
