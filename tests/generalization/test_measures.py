import numpy as np
import pandas as pd
import pennylane as qml
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from support import random_vectors

import pennylane_qgen as qg
from pennylane_qgen import generalization as gen

TASK = qg.datasets.ClusterPhases(4, balanced=True)
STATES, LABELS = TASK.sample(8, seed=0)
POINTS = np.random.default_rng(0).normal(size=(300, 7)), np.arange(300) % 2


@pytest.fixture(scope="module")
def clf():
    return qg.Classifier(qg.models.PhaseQCNN(4), qg.LBFGS(epochs=60, restarts=2), seed=0).fit(
        STATES, LABELS
    )


def test_margins(clf):
    lowest, second = np.sort(clf.outputs(STATES))[:, :2].T
    assert np.allclose(gen.margins(clf, STATES, LABELS), second - lowest)
    assert (gen.margins(clf, STATES, (LABELS + 1) % 4) < 0).all()


def test_integer_features_are_shaken_as_floats_are():
    X = np.random.default_rng(0).integers(-5, 6, (20, 2))
    clf = qg.Classifier(qg.models.ReuploadingNet(2, 2), qg.Adam(epochs=20), seed=0)
    clf.fit(X, X[:, 0] < -2)
    as_integers, as_floats = (gen.input_robustness(clf, each, draws=2) for each in (X, 1.0 * X))
    assert as_integers == as_floats


def test_sharpness_matches_the_hessian(clf):
    def loss(weights):
        return clf.model_.head.loss(clf.model_.run_population(weights[None], STATES)[0], LABELS)

    weights, radius = clf.model_.weights.detach(), 0.02
    curvature = torch.linalg.eigvalsh(torch.autograd.functional.hessian(loss, weights))[-1]
    slope = torch.autograd.functional.jacobian(loss, weights).norm()
    found, quadratic = (
        gen.sharpness(clf, STATES, LABELS, radius=radius, steps=30),
        curvature * radius**2 / 2,
    )
    assert 0.85 * quadratic < found < 1.15 * quadratic + slope * radius


def test_robustness_falls_with_noise(clf):
    chains = qg.States.from_mps(STATES.to_mps())
    for measure in (gen.weight_robustness, gen.input_robustness):
        assert measure(clf, STATES, noise=1e-6) == 1
        assert measure(clf, STATES, noise=3) < 0.45
    assert gen.input_robustness(clf, chains, noise=0.6) == gen.input_robustness(
        clf, STATES, noise=0.6
    )
    errors, epochs = clf.history_["train_error"], gen.epochs_to_fit(clf)
    assert errors[epochs - 1] == 0 < errors[: epochs - 1].min()


def test_the_ranking_sees_past_the_training_size():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((60, 6)), columns=gen.measures.MEASURES)
    table["n_train"] = np.repeat([5, 10, 20], 20)
    table["sharpness"] = table["n_train"]
    table["gap"] = table["n_train"] - table["margin_low"]
    ranking = gen.rank_measures(gen.Report(table, 4, pd.DataFrame(), {})).set_index("measure")
    assert ranking.index[0] == "margin_low" and ranking["tau_at_fixed_n"].iloc[0] == pytest.approx(
        -1
    )
    assert ranking.loc["sharpness", "tau"] > 0.8 and ranking.loc["sharpness", "tau_at_fixed_n"] == 0


def test_capacity_of_a_hyperplane_is_twice_its_weights():
    line = LogisticRegression(C=1e8, max_iter=500)
    found = gen.capacity(line, POINTS, repeats=16, executor=1)
    low, high = found.interval
    assert low <= found.n <= high and 12 < low < 16 < high < 21


def test_capacity_beyond_the_search_has_no_upper_end():
    found = gen.capacity(KNeighborsClassifier(1), POINTS, max_n=20, executor=1)
    assert (found.n, found.interval[1]) == (20, np.inf)


def test_rademacher_complexity_of_the_two_constants():
    from sklearn.dummy import DummyClassifier

    found = gen.rademacher_complexity(DummyClassifier(), POINTS, 4, draws=300, executor=1)
    # The mean of |σ₁ + … + σ₄| / 4.
    assert abs(found.value - 0.375) < 3 * found.standard_error < 0.07


def test_uniform_bound_counts_gates():
    # Two levels of 4 Rot, IsingZZ and CRot, and a last block. The first level's act 8 times.
    assert qg.models.PhaseQCNN(8).gate_counts() == (17, 8)
    assert qg.models.PhaseQCNN(4, shared=False).gate_counts() == (27, 1)
    assert qg.models.QuanvNet((1, 28, 28), 10, "paper").gate_counts() == (152, 81)
    assert gen.uniform_bound((17, 8), 20) == pytest.approx(np.sqrt(17 * np.log(136) / 20))


def test_pauli_expectations_match_pennylane_and_shadows_are_unbiased():
    vector = random_vectors(1, 3)[0]
    words = [a + b + "I" for a in "XYZ" for b in "IXYZ"] + [
        "I" + a + b for a in "XYZ" for b in "IXYZ"
    ]
    operators = [qml.pauli.string_to_pauli_word(w) for w in [*words, "IIX", "IIY", "IIZ"]]
    expected = [(vector.conj() @ qml.matrix(op, range(3)) @ vector).real for op in operators]
    assert np.allclose(gen.pauli_expectations(vector, 2), expected)
    sampled = gen.pauli_expectations(vector, 2, shots=40_000, seed=0)
    assert 1e-3 < np.abs(sampled - expected).max() < 4 * 3 / 200


@pytest.mark.parametrize(
    "baseline", [gen.PauliLinearClassifier(shots=2000), gen.FidelitySVM()], ids=repr
)
@pytest.mark.parametrize("n_qubits", [6, 18])
def test_baselines_learn_phases(baseline, n_qubits):
    task, n_test = qg.datasets.ClusterPhases(n_qubits), 300 if n_qubits < 10 else 30
    assert baseline.fit(*task.sample(40, seed=0)).score(*task.sample(n_test, seed=1)) >= 0.8
