from functools import lru_cache, partial
from types import SimpleNamespace

import jax
import numpy as np
import pennylane as qml
import pytest
import torch
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler
from sklearn.svm import SVC
from support import random_vectors

import pennylane_qgen as qg
from pennylane_qgen.auditing import remove_entanglement
from pennylane_qgen.auditing.circuits.bit_logic import by_bit_logic
from pennylane_qgen.auditing.circuits.cutting_off import cut_off
from pennylane_qgen.auditing.circuits.fusion import Block, fused, respelled
from pennylane_qgen.auditing.circuits.inputs import circuit_inputs
from pennylane_qgen.auditing.circuits.product_states import ProductState
from pennylane_qgen.auditing.circuits.readout import is_read_by_qubit
from pennylane_qgen.auditing.circuits.undoing import undoes_entanglement
from pennylane_qgen.auditing.lost_inputs import loses_inputs

DEVICE = qml.device("default.qubit")
RNG = np.random.default_rng(0)
ANGLES, X = RNG.normal(size=(2, 3, 4)), RNG.uniform(-1, 1, (140, 2))
XOR = 1 * (X.prod(1) > 0)
CNOT, RZ = qml.CNOT, qml.RZ
LAST = [qml.RY(0.5, k) for k in range(4)]


def tape(gates, *measurements):
    turns = [qml.RY(ANGLES[0, :, k], k) for k in range(4)] + [qml.RX(0.3, k) for k in range(4)]
    singles = [qml.expval(pauli(k)) for pauli in (qml.X, qml.Y, qml.Z) for k in range(4)]
    return qml.tape.QuantumScript([*turns, *gates], measurements or singles)


def replayed(circuit):
    return (state := ProductState()).run(circuit), state.is_exact


@pytest.mark.parametrize("seed", range(15))
def test_fusion_keeps_the_unitary_and_exact_means_exact(seed):
    rng, gates = np.random.default_rng(seed), []
    for _ in range(rng.integers(2, 12)):
        a, angle = rng.integers(3), rng.normal()
        pair = [a, a + 1][:: rng.choice([1, 1, -1])]
        choices = CNOT(pair), CNOT(pair), RZ(angle, a), qml.CRY(angle, pair), qml.H(a + 1)
        gates.append(choices[rng.integers(5)])
    flat = [g for s in fused(gates) for g in (s.gates if isinstance(s, Block) else [s])]
    assert np.allclose(*(qml.matrix(qml.tape.QuantumScript(g), range(4)) for g in (gates, flat)))
    values, is_exact = replayed(tape(gates))
    assert np.allclose(values, DEVICE.execute(tape(gates))) or not is_exact


SPELLINGS = [
    ([qml.IsingZZ(0.7, [0, 1])], [CNOT([0, 1]), RZ(0.7, 1), CNOT([0, 1])]),
    ([qml.MultiRZ(0.7, [0, 1, 2])], qml.MultiRZ(0.7, [0, 1, 2]).decomposition()),
    ([qml.CRZ(0.8, [0, 1])], [RZ(0.4, 1), qml.IsingZZ(-0.4, [0, 1])]),
    ([qml.CZ([0, 1])], [qml.H(1), CNOT([0, 1]), qml.H(1)]),
    ([qml.SWAP([0, 1])], [CNOT([0, 1]), CNOT([1, 0]), CNOT([0, 1])]),
    ([qml.RY(0.4, 0), qml.RY(0.4, 1)], [qml.evolve(qml.Y(0) + qml.Y(1), 0.2)]),
    ([qml.H(0), qml.S(1)], [qml.QubitUnitary(qml.matrix(qml.H(0) @ qml.S(1)), [0, 1])]),
]


@pytest.mark.parametrize("pair", SPELLINGS)
def test_two_spellings_have_one_twin_and_one_replay(pair):
    tapes = [tape([CNOT([2, 3]), *gates, CNOT([0, 3]), qml.CY([1, 2]), *LAST]) for gates in pair]
    assert np.allclose(*(DEVICE.execute(each) for each in tapes))
    assert np.allclose(*(replayed(each)[0] for each in tapes))
    assert np.allclose(
        *(DEVICE.execute(remove_entanglement(respelled(each))[0][0]) for each in tapes)
    )


def test_every_measurement_of_a_product_state():
    matrix = np.add.outer(*2 * [np.arange(4.0)])
    observables = qml.X(0) @ qml.Z(2) + 2 * qml.Y(1), qml.Hermitian(matrix, [3, 1])
    measurements = [f(each) for f in (qml.expval, qml.var) for each in observables]
    measurements += [qml.probs([2, 0]), qml.probs(op=qml.X(1)), qml.density_matrix([1, 3])]
    circuit = tape([qml.SWAP([0, 3])], *measurements, qml.expval(qml.Projector([1, 0], [0, 2])))
    values, is_exact = replayed(circuit)
    assert is_exact and all(map(np.allclose, values, DEVICE.execute(circuit)))
    state = tape([], qml.measurements.StateMP(qml.wires.Wires(range(4))))
    assert np.allclose(abs(np.sum(replayed(state)[0].conj() * DEVICE.execute(state), 1)), 1)
    samples = replayed(tape([], qml.sample(qml.X(1))).copy(shots=4000))[0]
    assert np.allclose(samples.mean(1), DEVICE.execute(tape([]))[1], atol=0.06)


def test_a_tree_is_exact_and_a_ring_is_not():
    tree = [CNOT([0, 1]), CNOT([2, 3]), qml.RX(1, 1), CNOT([1, 3]), qml.RX(1, 3)]
    assert replayed(tape(tree))[1] and not replayed(tape(tree, qml.probs([0, 3])))[1]
    values, is_exact = replayed(ring := tape([*tree, CNOT([3, 0]), qml.RX(1, 0)]))
    assert not is_exact and not np.allclose(values, DEVICE.execute(ring), atol=0.01)


def test_fixed_gates_before_the_measurement_only_choose_what_is_read():
    ring = [CNOT([k, (k + 1) % 4]) for k in range(4)] + [qml.S(0), qml.CY([0, 2]), qml.H(2)]
    circuit = tape(ring, qml.probs([2, 0, 1]), qml.var(qml.Y(0) @ qml.X(3) + qml.Z(1)))
    values, is_exact = replayed(circuit)
    assert is_exact and all(map(np.allclose, values, DEVICE.execute(circuit)))


def test_a_swap_that_is_routed_through_a_neighbour_loses_nothing():
    pairs = 2 * [(0, 1), (1, 2)] + 2 * [(2, 1), (1, 0)] + 2 * [(0, 1), (1, 2)]
    circuit = tape([*map(CNOT, pairs), *LAST], qml.probs([0, 1, 2]))
    values, is_exact = replayed(circuit)
    assert is_exact and np.allclose(values, DEVICE.execute(circuit))


def test_bit_logic_is_claimed_only_if_measuring_the_controls_changes_nothing():
    rng, mixed, n_claimed = np.random.default_rng(0), qml.device("default.mixed"), 0
    for _ in range(40):
        gates, measured = [], []
        for a, b, c in (rng.permutation(4)[:3].tolist() for _ in range(3)):
            choices = qml.Toffoli([a, b, c]), qml.CRY(1.0, [a, b]), CNOT([a, b]), qml.RX(1.0, a)
            gates.append(gate := choices[rng.integers(4)])
            # So that no two gates fuse, and perhaps cancel.
            gates.append(qml.Barrier(range(4)))
            measured += [*(qml.PhaseFlip(0.5, wire) for wire in gate.wires[:-1]), gate]
        read = qml.expval(qml.Z(0) @ qml.Z(1)), qml.expval(qml.X(2))
        if (values := by_bit_logic(tape(gates, *read))) is not None:
            n_claimed += 1
            assert np.allclose(values, mixed.execute(tape(measured, *read)))
    assert 5 < n_claimed < 35


def test_a_deep_circuit_in_single_precision_stays_a_state():
    weights = RNG.normal(size=(40, 4, 3)).astype(np.float32)
    deep = tape([qml.StronglyEntanglingLayers(weights, range(4))], qml.probs([0, 1]))
    assert np.allclose(replayed(deep)[0].sum(1), 1, atol=1e-5)


def test_input_states_keep_each_qubits_own_state():
    vectors, singles = random_vectors(3, 4), tape([]).measurements
    expected = DEVICE.execute(qml.tape.QuantumScript([qml.StatePrep(vectors, range(4))], singles))
    for load in (qml.StatePrep, qg.templates.PrepareStates):
        circuit = qml.tape.QuantumScript([load(vectors, range(4))], singles)
        assert np.allclose(replayed(circuit)[0], expected)


@qml.qnode(DEVICE)
def turned(angle, weight=0.3):
    qml.RY(angle, 0), qml.RX(weight, 0)
    return qml.expval(qml.Z(0))


@qml.qnode(DEVICE)
def flipped(bit):
    if bit:
        qml.X(0)
    return qml.expval(qml.Z(0))


class Calls:
    def __init__(self, predict):
        self.predict = lambda X: predict(X[:, 0] * X[:, 1])


CALLERS = {
    "a batch": lambda z: turned(turned(z)),
    "torch": lambda z: turned(torch.tensor(z), torch.tensor(0.3)),
    "row by row": lambda z: [turned(each) + turned(each, 2.0) for each in z],
    "circuit by circuit": lambda z: np.sum([[turned(each, w) for each in z] for w in (1, 2)], 0),
    "jax": jax.jit(jax.vmap(qml.QNode(turned.func, DEVICE))),
    "gates": lambda z: [flipped(each > 0) for each in z],
}


@pytest.mark.parametrize("name", CALLERS)
def test_what_enters_a_circuit_is_read_and_can_be_cut_off(name):
    model, z = Calls(CALLERS[name]), X[:40].prod(1)
    features = np.concatenate(circuit_inputs(model, X[:25], X[25:40]))
    assert np.allclose(features, (z > 0 if name == "gates" else z)[:, None], atol=1e-6)
    mean = np.mean(np.asarray(model.predict(X[:40])))
    with cut_off(model, X[:40]):
        assert np.allclose(np.asarray(model.predict(X[:40])), mean, atol=1e-6)


def audit(model, data, question, **options):
    options |= {"questions": question, "executor": "serial", "progress": False}
    found = qg.audit(model, data, **options)
    assert "failed" not in found.findings[question].sentence
    return found.findings[question]


def on(features):
    return make_pipeline(FunctionTransformer(features), LogisticRegression(C=1000))


WEAK = {"a line": LogisticRegression()}
HYBRIDS = {
    "a backbone": lambda X: turned(1.5 + X.prod(1))[:, None],
    "a path around it": lambda X: np.c_[X.prod(1), turned(X[:, 0])],
    "no input": lambda X: (X.prod(1) * turned(0.2))[:, None],
}


@pytest.mark.parametrize("name", HYBRIDS)
def test_a_hybrid_must_beat_its_own_classical_parts(name):
    found = audit(on(HYBRIDS[name]), (X, XOR), "beats_baselines", baselines=WEAK)
    assert found.answer != "yes" and abs(found.estimate) < 0.05


def test_classical_steps_after_circuits_of_single_qubits_do_not_win():
    model = on(lambda X: np.sin(40 * turned(1.5 + X[:, 0]) * turned(1.5 + X[:, 1]))[:, None])
    y = model[0].transform(X)[:, 0] > 0
    found = audit(model, (X, y), "beats_baselines", baselines=WEAK)
    assert found.answer == "no" and "twin" in found.sentence and "ordinary" in found.sentence


def rings():
    for _ in range(2):
        [qml.CZ([k, (k + 1) % 4]) for k in range(4)], [qml.RY(0.2, k) for k in range(4)]


def copies():
    [CNOT([k, k + 4]) for k in range(4)]


@pytest.mark.parametrize(
    ("gates", "first", "twin", "reason"),
    [
        (rings, 0, None, "for the twin"),
        (rings, 0, False, "twin=False"),
        (copies, 4, None, "for the replay"),
        (lambda: (rings(), copies()), 4, None, "never reaches the twin"),
    ],
)
def test_a_strong_head_does_not_win_for_a_useless_circuit(gates, first, twin, reason):
    @qml.qnode(DEVICE)
    def circuit(X):
        qml.AngleEmbedding(np.pi / 2 + X, range(4), "Y")
        gates()
        return [qml.expval(qml.Z(first + k)) for k in range(4)]

    points = np.random.default_rng(1).uniform(-1, 1, (200, 4))
    steps = StandardScaler(), PolynomialFeatures(4, interaction_only=True), LogisticRegression(C=10)
    model = make_pipeline(FunctionTransformer(lambda X: np.transpose(circuit(X))), *steps)
    data = points, points.prod(1) > 0
    found = audit(model, data, "beats_baselines", baselines=WEAK, twin=twin)
    assert found.answer != "yes" and reason in found.sentence


def there_and_back(gate, angles=(1.3, 1.9), error=0.0):
    """Gates on overlapping pairs, and then their inverses."""
    gates = [gate(angle, [k, k + 1]) for k, angle in enumerate(angles)]
    return gates + [gate(error - angles[k], [k, k + 1]) for k in reversed(range(len(angles)))]


def spelled(angle, wires):
    return qml.prod(CNOT(wires), RZ(angle, wires[1]), CNOT(wires))


@pytest.mark.parametrize("gate", [qml.IsingXX, qml.CRY, qml.SingleExcitation, spelled])
@pytest.mark.parametrize("before", [[], [qml.CRX(2.0, [k, (k + 2) % 4]) for k in range(4)]])
@pytest.mark.parametrize("error", [0, 0.01])
def test_gates_that_cancel_are_found_in_any_spelling(gate, before, error):
    gates = there_and_back(gate, (1.3, 1.9, 0.9), error)
    assert undoes_entanglement([tape([*before, *gates, qml.CRY(1.0, [0, 3])])])
    assert not undoes_entanglement([tape([*before, *gates[:3], qml.CRY(1.0, [0, 3])])])


@pytest.mark.parametrize("seed", range(5))
def test_ordinary_layers_and_swaps_undo_nothing(seed):
    weights = np.random.default_rng(seed).uniform(0, 6, (4, 4, 3))
    swaps = [qml.SWAP([0, 4]), qml.RX(1.0, 4), qml.SWAP([4, 0])]
    layers = [qml.StronglyEntanglingLayers(each, range(4)) for each in np.split(weights, 2)]
    assert undoes_entanglement([tape([layers[0], *swaps, layers[1]])]) is False
    assert undoes_entanglement([tape([qml.CRX(1.0, [k, k + 1]) for k in range(16)])]) is None


def test_gates_that_cancel_are_found_just_before_other_fixed_gates():
    chain = [qml.CZ([k, k + 1]) for k in range(3)]
    last = [*map(qml.H, range(4)), *(CNOT([k, k + 1]) for k in range(3))]
    for turn, cancels in ((RZ, True), (qml.RY, False)):
        gates = [*chain, *(turn(1.0, k) for k in range(4)), *chain, *last]
        assert undoes_entanglement([tape(gates)]) == cancels


@pytest.mark.parametrize("as_matrix", [False, True])
@pytest.mark.parametrize(
    ("observable", "is_read"),
    [
        (qml.X(0) + qml.Z(0) + qml.Y(1), True),
        ((qml.X(0) + 2 * qml.Y(0)) @ qml.Z(1) + qml.Z(1) @ qml.X(2), True),
        (qml.Projector([0, 1], [0, 1]), True),
        (qml.X(0) @ qml.X(1) + qml.Z(0), False),
        (qml.Projector(np.array([1, 0, 0, 1]) / 2**0.5, [0, 1]), False),
    ],
)
def test_an_observable_holds_gates_if_no_product_basis_reads_it(observable, is_read, as_matrix):
    matrix = qml.Hermitian(qml.matrix(observable), observable.wires)
    assert is_read_by_qubit(matrix if as_matrix else observable) == is_read


def test_gates_that_an_observable_undoes_win_nothing():
    gates = [qml.IsingXX(1.3, [0, 1]), qml.IsingYY(1.4, [1, 2]), qml.IsingXY(2.0, [0, 2])]
    turn = qml.matrix(qml.tape.QuantumScript(gates), wire_order=range(3))
    parity = turn @ qml.matrix(qml.Z(0) @ qml.Z(1), wire_order=range(3)) @ turn.conj().T

    @qml.qnode(DEVICE)
    def circuit(X):
        qml.AngleEmbedding(np.pi / 2 + X, [0, 1], "Y")
        for gate in gates:
            qml.apply(gate)
        return qml.expval(qml.Hermitian(parity, range(3)))

    found = audit(on(lambda X: circuit(X)[:, None]), (X, XOR), "needs_entanglement")
    assert found.answer == "unclear" and found.interval[0] > 0.1
    assert "one qubit at a time" in found.sentence


def test_templates_of_one_name_are_followed_apart():
    weights = RNG.uniform(0, 6, (2, 4, 3))
    layers = (qml.StronglyEntanglingLayers(weights, range(4), ranges=[k, 1]) for k in (1, 2))
    assert undoes_entanglement([tape([each], qml.expval(qml.Z(0))) for each in layers]) is False


def angles(X):
    qml.AngleEmbedding(1 + X, [0, 1], "Y")


def on_amplitudes(X):
    qml.StatePrep(np.c_[np.cos(X[:, 1]), np.sin(X[:, 1]), np.zeros((len(X), 2))], [0, 1])


# Each is read by Z on the wires 0 and 2.
ENCODINGS = {
    "moved by SWAP": (lambda X: (angles(X), qml.SWAP([1, 2])), False),
    "moved by ISWAP": (lambda X: (angles(X), qml.ISWAP([1, 2])), True),
    "with an idle phase": (lambda X: [qml.Rot(X[:, 0], X[:, 1], 1, 0), qml.RX(X[:, 0], 2)], False),
    "at two frequencies": (
        lambda X: (qml.RY(X[:, 0], 0), qml.RY(5 * X[:, 0], 1), qml.ISWAP([1, 2])),
        True,
    ),
    "a product": (lambda X: (angles(X), qml.SWAP([1, 2]), qml.IsingXX(X.prod(1), [0, 2])), False),
    "only in a joint gate": (lambda X: qml.IsingXX(X[:, 0], [0, 2]), True),
    "as a phase": (lambda X: (qml.H(0), RZ(X[:, 0], 0), qml.ISWAP([0, 2]), qml.H(2)), True),
    "in turns that cancel": (
        lambda X: (qml.RY(X[:, 0], 0), qml.CZ([0, 1]), qml.CZ([0, 2]), qml.RY(-X[:, 0], 0)),
        True,
    ),
    "as a matrix": (lambda X: qml.QubitUnitary(qml.RY.compute_matrix(X[:, 0]), 1), True),
    "as a product state": (lambda X: (on_amplitudes(X), qml.ISWAP([1, 2])), True),
    "mixed beforehand": (lambda X: (angles(X @ [[1, 1], [1, -1]]), CNOT([1, 2])), True),
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_a_twin_that_loses_an_input_is_found(name):
    gates, is_lost = ENCODINGS[name]

    @qml.qnode(DEVICE)
    def circuit(X):
        gates(X)
        return qml.expval(qml.Z(0)), qml.expval(qml.Z(2))

    assert loses_inputs(SimpleNamespace(predict=circuit), X[:60]) == is_lost


@pytest.mark.parametrize("moves", [True, False])
def test_a_circuit_whose_gates_cancel_wins_nothing(moves):
    """It reads a parity from a product state."""

    @qml.qnode(DEVICE)
    def circuit(X):
        qml.AngleEmbedding(np.pi / 2 + X, [0, 1], "Y")
        qml.ISWAP([1, 2]) if moves else qml.SWAP([1, 2])
        there_and_back(qml.IsingXX, (np.pi / 2, np.pi / 2))
        return qml.expval(qml.Z(0) @ qml.Z(2)) if moves else (CNOT([0, 2]), qml.expval(qml.Z(2)))[1]

    found = audit(on(lambda X: circuit(X)[:, None]), (X, XOR), "needs_entanglement")
    assert found.answer == "unclear" and found.interval[0] > 0.1
    assert "gates cancel" in found.sentence and "never reaches the twin" in found.sentence


def test_a_noisy_model_is_replayed_with_its_noise():
    @qml.qnode(DEVICE)
    def circuit(X):
        qml.AngleEmbedding(np.pi / 2 + X, [0, 1], rotation="Y")
        CNOT([0, 1]), qml.RX(0.1, 1)
        return qml.expval(qml.Z(1))

    model = make_pipeline(FunctionTransformer(lambda X: circuit(X)[:, None]), LinearRegression())
    noisy = qg.auditing.UnderNoise(model, qg.devices.depolarizing_noise(0.4, 0.05), shots=None)
    options = {"questions": "needs_entanglement", "executor": "serial", "progress": False}
    gains = qg.audit(noisy, (X, X.prod(1)), **options).comparisons.set_index("name")["gain"]
    assert gains["replay without correlations"] > 0.1
    assert gains["noisy replay without correlations"] == pytest.approx(0, abs=1e-6)


def test_a_win_without_a_circuit_says_so():
    found = audit(SVC(), (X, XOR), "beats_baselines", baselines=WEAK)
    assert found.answer == "yes" and "No circuit was seen" in found.sentence


@qml.qnode(DEVICE)
def parity(X):
    qml.AngleEmbedding(np.pi / 2 + np.array(X), [0, 1], rotation="Y")
    CNOT([0, 1])
    return qml.expval(qml.Z(1))


def test_a_parity_that_is_read_from_a_product_state_needs_no_entanglement():
    found = audit(on(lambda X: parity(X)[:, None]), (X, XOR), "needs_entanglement")
    assert found.answer == "no" and "exactly" in found.sentence


def test_logic_on_random_bits_needs_no_entanglement():
    @qml.qnode(DEVICE)
    def logic(X):
        qml.AngleEmbedding(np.pi / 2 + X, [0, 1], rotation="Y")
        qml.cond(qml.measure(0), qml.RY)(np.pi, 2)
        qml.Toffoli([0, 1, 3]), qml.Toffoli([1, 2, 3]), qml.CRY(3.0, [0, 3]), CNOT([1, 3])
        qml.RY(0.1, 3)
        return qml.expval(qml.Z(3))

    found = audit(on(lambda X: logic(X)[:, None]), (X, XOR), "needs_entanglement")
    assert found.answer == "no" and "only bits" in found.sentence


def test_layers_on_two_qubits_leave_the_question_open():
    @qml.qnode(DEVICE)
    def layers(X):
        qml.AngleEmbedding(np.pi / 2 + X, [0, 1], rotation="Y")
        CNOT([0, 1]), qml.RX(0.1, 0), qml.RX(0.1, 1), qml.CZ([0, 1])
        return qml.expval(qml.Z(1))

    found = audit(on(lambda X: layers(X)[:, None]), (X, XOR), "needs_entanglement")
    assert found.answer == "unclear" and found.interval[0] > 0.2


@pytest.mark.parametrize("size", [8, None])
def test_a_cache_is_not_spoiled(size):
    cached = lru_cache(size)(parity)
    model = on(lambda X: np.array([[cached(tuple(x))] for x in X]))
    found = audit(model, (X[:20], XOR[:20]), "needs_entanglement")
    assert found.answer == "not tested" and "cache" in found.sentence
    assert np.allclose([cached(tuple(x)) for x in X[19::-1]], parity(X[19::-1]))


def test_a_circuits_own_task_is_won_by_its_kernel():
    feature_map = partial(qml.IQPEmbedding, wires=range(3), n_repeats=2)
    points = RNG.uniform(0, 2 * np.pi, (300, 3))
    teacher = qml.QNode(lambda: (feature_map(points), qml.expval(qml.Z(0) @ qml.X(2)))[1], DEVICE)
    data = points, teacher() > np.median(teacher())
    model = SVC(kernel=qg.models.QuantumKernel(feature_map, 3), C=10)
    questions = ["beats_baselines", "needs_entanglement"]
    findings = qg.audit(model, data, questions=questions, executor="serial").findings
    assert [each.answer for each in findings.values()] == ["yes", "yes"]
