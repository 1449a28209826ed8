"""The fifth question, on models whose answer is known."""

from functools import cache

import numpy as np
import pennylane as qml
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import pennylane_qgen as qg
from pennylane_qgen.auditing.largest_terms import LargestTerms
from pennylane_qgen.devices.running import answered


class Teacher(ClassifierMixin, BaseEstimator):
    """A fixed circuit, whose label is the sign of its value."""

    def __init__(self, circuit):
        self.circuit = circuit

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return (np.asarray(self.circuit(X)) > 0).astype(int)


class TeacherOfNumbers(RegressorMixin, BaseEstimator):
    def __init__(self, circuit):
        self.circuit = circuit

    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.asarray(self.circuit(X))


def teacher_circuit(n_wires, gates, device="qgen.statevector"):
    @qml.qnode(qml.device(device))
    def circuit(X):
        qml.AngleEmbedding(X, range(n_wires), "Y")
        gates(range(n_wires))
        return qml.expval(qml.Z(0))

    return circuit


def layers(depth, scale):
    def gates(wires):
        weights = np.random.default_rng(0).uniform(-scale, scale, (depth, len(wires), 3))
        qml.StronglyEntanglingLayers(weights, wires)

    return gates


def audit(model, n_wires, labels=None, n_rows=200, questions=("simulable",)):
    X = np.random.default_rng(1).uniform(0, 2 * np.pi, (n_rows, n_wires))
    y = model.predict(X) if labels is None else labels(X)
    return qg.audit(model, (X, y), questions=questions, executor="serial", progress=False)


def coin(X):
    return np.random.default_rng(2).integers(2, size=len(X))


def test_a_clifford_circuit_needs_the_fewest_terms():
    def gates(wires):
        for wire in [*wires] * 3:
            qml.CNOT([wire, (wire + 1) % 40])

    result = audit(Teacher(teacher_circuit(40, gates, "qgen.pauli")), 40)
    finding = result.findings["simulable"]
    assert (finding.answer, finding.estimate) == ("yes", 0)
    assert "at most 2 Pauli terms" in finding.sentence
    assert "laptop" not in finding.sentence


@pytest.mark.parametrize("kind", [Teacher, TeacherOfNumbers])
def test_a_deep_random_teacher_is_not_called_simulable(kind):
    finding = audit(kind(teacher_circuit(12, layers(8, np.pi))), 12).findings["simulable"]
    assert finding.answer == "unclear"
    assert finding.interval[0] > 0.2
    assert "2,048 Pauli terms" in finding.sentence


def test_a_regression_with_small_angles_keeps_its_score_without_every_term(tmp_path):
    result = audit(TeacherOfNumbers(teacher_circuit(8, layers(2, 0.3))), 8)
    finding = result.findings["simulable"]
    assert finding.answer == "yes"
    assert 0 < finding.estimate < finding.interval[1] < 0.05
    result.save(tmp_path)
    assert (tmp_path / "pauli_terms.pdf").exists()


def test_a_model_at_chance_has_no_score_to_keep():
    model = Teacher(teacher_circuit(10, layers(8, np.pi)))
    finding = audit(model, 10, coin, n_rows=2000).findings["simulable"]
    assert finding.answer == "unclear"
    assert "no score to keep" in finding.sentence


def elsewhere(X):
    """It stands for a circuit that another library runs."""
    return np.cos(X[:, 1] * X[:, 2])


@pytest.mark.parametrize("kind", [Teacher, TeacherOfNumbers])
@pytest.mark.parametrize("join", [np.add, np.multiply])
def test_an_easy_circuit_does_not_speak_for_one_that_is_out_of_reach(kind, join):
    easy = teacher_circuit(3, layers(1, 0))
    finding = audit(kind(lambda X: join(easy(X), elsewhere(X))), 3).findings["simulable"]
    assert finding.answer == "unclear"
    assert "covers only a part" in finding.sentence
    assert "Every circuit of a few qubits is simulable" in finding.sentence


def test_nor_for_a_cached_one_that_feeds_it():
    easy, hard = teacher_circuit(1, lambda _: None), teacher_circuit(2, layers(1, np.pi))
    cached = cache(lambda *row: float(hard(np.array(row))))
    model = Teacher(lambda X: easy(np.array([[3 * cached(*row)] for row in X])))
    finding = audit(model, 2, coin, n_rows=20).findings["simulable"]
    assert finding.answer == "not tested" and "cache" in finding.sentence


def scrambled(X):
    """A deep circuit of four wires, multiplied out without any device."""
    gates = qml.tape.make_qscript(lambda: (qml.AngleEmbedding(X, range(4), "Y"), DEEP(range(4))))
    states = qml.matrix(gates(), wire_order=range(4))[:, :, 0]
    return np.abs(states) ** 2 @ np.repeat([1, -1], 8)


@qml.qnode(qml.device("default.qubit"))
def difference(first, second):
    qml.RY(first, 0), qml.RY(-second, 0)
    return qml.expval(qml.X(0))


DEEP, ONE = layers(4, np.pi), teacher_circuit(1, lambda _: None)
ROWS = np.random.default_rng(1).uniform(0, 2 * np.pi, (100, 4))
STORED = dict(zip(map(tuple, ROWS), scrambled(ROWS), strict=True))
IN_SERIES = {
    "qml.matrix": (lambda X: ONE(np.pi / 2 + scrambled(X)[:, None]), "from its input"),
    "a full cache": (lambda X: ONE(np.array([[np.pi / 2 + STORED[tuple(x)]] for x in X])), "input"),
    "beside a skip connection": (
        lambda X: difference(X[:, 0] + scrambled(X) / 2, X[:, 0]),
        "from its input",
    ),
    "afterwards": (lambda X: scrambled(3 * np.c_[*(ONE(x[:, None]) for x in X.T)]), "predictions"),
}


@pytest.mark.parametrize("name", IN_SERIES)
def test_nor_for_other_code_in_series_with_it(name):
    function, step = IN_SERIES[name]
    finding = audit(Teacher(function), 4, n_rows=100).findings["simulable"]
    assert finding.answer == "unclear" and finding.estimate == 0
    assert step in finding.sentence.partition("No simple formula")[2]


def test_simple_steps_of_a_users_own_are_imitated_too():
    weights, easy = np.random.default_rng(0).normal(size=(4, 2)), teacher_circuit(2, layers(1, 1))
    model = TeacherOfNumbers(lambda X: np.exp(easy(np.tanh((X - np.pi) @ weights / 4))))
    assert audit(model, 4, n_rows=100).findings["simulable"].answer == "yes"


def test_a_fitted_classifier_of_ours_needs_no_formula():
    task = qg.datasets.ClusterPhases(4)
    data, test = task.sample(80, seed=0), task.sample(100, seed=1)
    clf = qg.Classifier(qg.models.PhaseQCNN(4), qg.Adam(epochs=30), seed=0).fit(*data)
    options = {"questions": ["simulable"], "repeats": 1, "executor": "serial", "progress": False}
    audit = qg.audit(FrozenEstimator(clf), data, test=test, **options)
    assert audit.findings["simulable"].answer == "yes"


def test_a_circuit_under_jax_jit_is_replayed():
    jax = pytest.importorskip("jax")
    qnode = jax.jit(teacher_circuit(1, lambda _: qml.RY(0.3, 0), "default.qubit"))
    X = np.random.default_rng(1).uniform(0, 2 * np.pi, (40, 1))
    data, test = ((rows, Teacher(qnode).predict(rows)) for rows in (X[:20], X[20:]))
    options = {"questions": ["simulable"], "repeats": 1, "executor": "serial", "progress": False}
    assert (
        qg.audit(Teacher(qnode), data, test=test, **options).findings["simulable"].answer == "yes"
    )


def test_with_every_term_the_replay_of_a_trained_qcnn_is_the_model():
    clf, (X, _) = qg.zoo.load("qcnn-cluster-8q"), qg.datasets.ClusterPhases(8).sample(4, seed=0)
    with answered(stand_in := LargestTerms(4**8)):
        replayed = clf.predict_proba(X)
    assert stand_in.notes["circuits"] and stand_in.notes["is_exact"]
    assert np.allclose(replayed, clf.predict_proba(X), atol=1e-5)


def kernel(n_wires, scale):
    return qg.models.QuantumKernel(lambda x: qml.AngleEmbedding(scale * x, range(n_wires)), n_wires)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (KNeighborsClassifier(), "no PennyLane circuit"),
        (SVC(kernel=kernel(2, 1)), "fidelity kernel"),
        (Teacher(teacher_circuit(2, lambda _: qml.AmplitudeDamping(0.1, 0), "qgen.mixed")), "Ampl"),
    ],
)
def test_where_it_does_not_apply_it_says_why(model, reason):
    finding = audit(model, 2, coin, n_rows=40).findings["simulable"]
    assert finding.answer == "not tested"
    assert reason in finding.sentence


@pytest.mark.parametrize(("scale", "advice"), [(1, "down"), (0.001, "up"), (0.2, None)])
def test_a_kernel_that_has_concentrated_is_named_as_the_cause(scale, advice):
    result = audit(SVC(kernel=kernel(10, scale)), 10, coin, n_rows=60, questions=["learns"])
    sentence = result.findings["learns"].sentence
    assert f"Scale the inputs {advice}" in sentence if advice else "concentrated" not in sentence
