"""`scaling`, on families whose behaviour is known."""

import numpy as np
import pandas as pd
import pennylane as qml
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import pennylane_qgen as qg
from pennylane_qgen.auditing.growth.trends import QUANTITIES, judge_trend


def angles(n, n_rows=60):
    X = np.random.default_rng(n).uniform(0, 2 * np.pi, (n_rows, n))
    return X, (np.cos(X[:, 0]) > 0).astype(int)


def classifier(n, gates, shape, observable):
    @qml.qnode(qml.device("qgen.statevector"))
    def circuit(x, weights):
        qml.AngleEmbedding(x, range(n), "Y")
        gates(weights, range(n))
        return qml.expval(observable)

    return qg.Classifier(qg.models.QNodeModel(circuit, shape), qg.Adam(epochs=2), progress=False)


def deep(n):
    parity = qml.prod(*map(qml.Z, range(n)))
    return classifier(n, qml.StronglyEntanglingLayers, (8, n, 3), parity)


def qcnn(n):
    QCNN = qg.templates.QCNN
    return classifier(n, QCNN, QCNN.shape(n), qml.Z(QCNN.output_wires(range(n))[0]))


def scaling(family, qubits, data=angles):
    return qg.scaling(family, data, qubits, executor="serial", progress=False)


@pytest.mark.thorough
def test_a_deep_circuit_has_a_barren_plateau_and_a_qcnn_has_none(tmp_path):
    result = scaling(deep, [4, 6, 8, 10, 12])
    for key in "gradient_variance", "output_variance":
        finding = result.findings[key]
        assert finding.answer == "yes"
        assert finding.estimate == pytest.approx(2, rel=0.1)
    # A random state's Pauli expectations have variance 2⁻ⁿ, and their derivatives half of that.
    assert result.table["gradient_variance"].iloc[-1] == pytest.approx(2**-13, rel=0.25)
    assert result.findings["shots"].interval[0] > 1.4
    assert result.findings["terms"].answer != "no"
    result.save(tmp_path)
    assert (tmp_path / "scaling.pdf").exists()
    assert scaling(qcnn, [4, 6, 8, 10, 12]).findings["gradient_variance"].answer == "no"


def test_a_product_kernel_concentrates_at_its_known_rate():
    def kernel(n):
        return qg.models.QuantumKernel(lambda x: qml.AngleEmbedding(x, range(n), "Y"), n)

    # A few close pairs of rows carry most of the variance, so it takes many rows to estimate.
    result = scaling(kernel, [2, 4, 6, 8], lambda n: angles(n, 200))
    n = result.table["qubits"]
    assert np.allclose(result.table["output_variance"], (3 / 8) ** n - (1 / 4) ** n, rtol=0.4)
    assert result.findings["gradient_variance"].answer == "not tested"
    assert "fidelity kernel" in result.findings["terms"].sentence
    assert "qubits" in repr(result) and len(result.figure().axes) == 4


@pytest.mark.parametrize(
    ("law", "never", "usually"),
    [(lambda n: 2.0**n, "no", "yes"), (lambda n: n**4.0, "yes", None), (lambda n: n, "yes", "no")],
)
def test_a_power_is_told_from_an_exponential(law, never, usually):
    n, rng = np.repeat([4, 6, 8, 10, 12], 3), np.random.default_rng(0)
    fits = (pd.Series(law(n) * rng.lognormal(0, 0.2, len(n)), n) for _ in range(200))
    answers = [judge_trend(QUANTITIES["shots"], each).answer for each in fits]
    assert answers.count(never) <= 10
    assert usually is None or answers.count(usually) > 180


def test_neither_a_shifted_power_nor_uneven_sizes_pass_for_an_exponential():
    n, rng, shots = (
        np.repeat([10, 20, 40, 70, 100], 3),
        np.random.default_rng(0),
        QUANTITIES["shots"],
    )
    assert judge_trend(shots, pd.Series((n + 10.0) ** 2, n)).answer != "yes"
    n = np.repeat([4, 8, 12], 3)
    assert "four sizes" in judge_trend(shots, pd.Series(2.0**n, n)).sentence
    n = np.repeat([4, 6, 8, 10, 12], 5)
    uneven = (rng.lognormal(0, 0.4, 5).repeat(5) * rng.lognormal(0, 0.05, 25) for _ in range(200))
    answers = [judge_trend(shots, pd.Series(n**4 * each, n)).answer for each in uneven]
    assert answers.count("yes") <= 10


def test_a_sentence_gives_the_true_direction_and_names_a_missing_size():
    n = np.repeat([4, 6, 8, 10], 2)
    finding = judge_trend(QUANTITIES["shots"], pd.Series(np.where(n < 10, 0.5**n, np.nan), n))
    assert "falls by a factor of 2.00" in finding.sentence
    assert finding.answer == "unclear" and "At 10 qubits it is not known" in finding.sentence


def test_differences_between_circuits_hide_no_concentration():
    def family(n):
        @qml.qnode(qml.device("qgen.statevector"))
        def parity(X):
            qml.AngleEmbedding(X, range(n), "Y")
            return qml.expval(qml.prod(*map(qml.Z, range(n))))

        features = FunctionTransformer(lambda X: np.c_[parity(X), parity(0 * X)])
        return make_pipeline(features, LogisticRegression())

    def corners(n):
        X = np.random.default_rng(n).choice([1, 3], (100, n)) * np.pi / 4
        return X, np.cos(X).prod(1) > 0

    result = qg.scaling(family, corners, [2, 4, 6, 8, 10], executor="serial", progress=False)
    assert result.findings["output_variance"].answer == "yes"
    assert result.findings["output_variance"].estimate == pytest.approx(2, rel=0.1)


def test_too_few_sizes_are_refused():
    with pytest.raises(ValueError, match="at least 3 sizes"):
        qg.scaling(deep, angles, [4, 4, 6])
