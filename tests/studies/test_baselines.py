import itertools

import numpy as np
import pennylane as qml
import pytest
from sklearn.metrics import get_scorer
from support import random_vectors

import pennylane_qgen as qg
from pennylane_qgen.studies.baselines import chance, default_baselines
from pennylane_qgen.studies.baselines.pauli_features import pair_expectations


def held_out(model, X, y, scoring=None):
    cut = 3 * len(y) // 4
    model.fit(X[:cut], y[:cut])
    return (
        get_scorer(scoring)(model, X[cut:], y[cut:]) if scoring else model.score(X[cut:], y[cut:])
    )


@pytest.mark.parametrize(
    ("width", "wave"),
    [
        (1, lambda x: sum(np.sin(k * x[0] + k) / k for k in range(1, 9))),
        (5, lambda x: np.cos(17.3 * x[3]) + x[0]),
        (3, lambda x: np.sin(5 * x[0]) * np.cos(7 * x[2])),
        (4, lambda x: np.cos(x).prod(0)),
    ],
)
def test_fourier_features_find_a_series(width, wave):
    X = np.random.default_rng(width).uniform(-3, 3, (320, width))
    model = default_baselines("table", target="regression")["Fourier features"]
    assert held_out(model, X, wave(X.T)) > 0.99


def test_fourier_features_find_a_parity():
    X = np.random.default_rng(0).permutation(list(itertools.product([0, 1], repeat=8)))
    assert held_out(default_baselines("table")["Fourier features"], X, X[:, 2:].sum(1) % 2) == 1


@pytest.mark.parametrize(("kind", "shape"), [("images", (16, 16)), ("sequences", (64, 3))])
def test_convolution_finds_a_stroke_wherever_it_is(kind, shape):
    rng, y = np.random.default_rng(0), np.arange(160) % 2
    X = 0.1 * rng.normal(size=(160, *shape))
    for each, label in zip(X, y, strict=True):
        i, j = rng.integers(np.subtract(shape, 2))
        each[i : i + 3, j : j + 3] += np.eye(3)[:: 2 * label - 1]
    assert held_out(default_baselines(kind)["convolutional features"], X, y) > 0.9


def test_pair_expectations_agree_with_matrices():
    vectors = random_vectors(2, 4)
    expected = [
        np.einsum("ni,ij,nj->n", vectors.conj(), qml.matrix(p(i) @ q(j), range(4)), vectors).real
        for i, j in itertools.combinations(range(4), 2)
        for p, q in itertools.product([qml.X, qml.Y, qml.Z], repeat=2)
    ]
    assert np.allclose(np.sort(pair_expectations(vectors)), np.sort(np.transpose(expected)))


def test_a_correlation_between_the_ends_is_found():
    vectors = random_vectors(60, 6)
    y = np.abs(vectors) ** 2 @ np.diag(qml.matrix(qml.Z(0) @ qml.Z(5), range(6))).real
    models = default_baselines("states", target="regression")
    assert held_out(models["long-range Pauli regression"], qg.States(vectors), y) > 0.999
    assert held_out(models["fidelity kernel regression"], qg.States(vectors), y) < 0.5


@pytest.mark.parametrize("scoring", ["accuracy", "neg_log_loss", "roc_auc", "recall"])
def test_no_baseline_is_far_below_chance_by_any_score(scoring):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(240, 2)), (rng.random(240) < 0.15).astype(int)
    X[:, 0] += y
    floor = held_out(chance(scoring, "classification"), X, y, scoring)
    assert floor >= {"accuracy": 0.8, "neg_log_loss": -0.5, "roc_auc": 0.5, "recall": 1}[scoring]
    for name, model in default_baselines("table", scoring).items():
        assert held_out(model, X, y, scoring) > floor - 0.15, name


def test_every_baseline_takes_several_targets_in_any_units():
    X = np.random.default_rng(0).uniform(-1, 1, (120, 2))
    y = np.c_[1e9 + 1e3 * X[:, 0], 1e-6 * X[:, 1]]
    for name, model in default_baselines("table", target="regression").items():
        assert held_out(model, X, y) > 0.9, name


@pytest.mark.parametrize("least", [0.0, 0.5])
def test_a_long_tail_is_fitted_on_its_logarithm(least):
    X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    y = np.exp(3 * X.sum(1))
    y = np.c_[np.where(y < least, 0, y), X[:, 0]]
    line = default_baselines("table", target="regression")["linear regression"]
    assert held_out(line, X, y) > (0.7 if least else 0.999)
    assert line.predict([[1e3, 1e3]])[0, 0] < 100 * y.max()
