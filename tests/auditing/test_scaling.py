"""`scaling`, on families whose behaviour is known."""

import numpy as np
import pandas as pd
import pennylane as qml
import pytest

import pennylane_qgen as qg
from pennylane_qgen.auditing.growth.trends import QUANTITIES, judge_trend


def angles(n):
    X = np.random.default_rng(n).uniform(0, 2 * np.pi, (60, n))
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


def scaling(family, qubits):
    return qg.scaling(family, angles, qubits, executor="serial", progress=False)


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

    result = scaling(kernel, [2, 4, 6, 8])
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


def test_too_few_sizes_are_refused():
    with pytest.raises(ValueError, match="at least 3 sizes"):
        qg.scaling(deep, angles, [4, 4, 6])
