import json

import numpy as np
import pennylane as qml
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from support import qgen

import pennylane_qgen as qg
from pennylane_qgen.auditing import UnderNoise
from pennylane_qgen.devices import depolarizing_noise

X = np.linspace(0, np.pi, 60)[:, None]
Y = (X[:, 0] > np.pi / 2).astype(int)


def pair(angle):
    qml.RY(angle, 0)
    qml.CNOT([0, 1])


@qml.qnode(qml.device("default.qubit"))
def copied(x):
    pair(x[:, 0])
    return qml.expval(qml.Z(1))


def features(x):
    return copied(x)[:, None]


def test_shots_show_a_loss_of_signal_that_exact_results_hide():
    model = make_pipeline(FunctionTransformer(features), LogisticRegression(C=1e9, tol=1e-12))

    def score(error, shots):
        return UnderNoise(model, depolarizing_noise(error), shots).fit(X, Y).score(X, Y)

    assert score(0.999, None) == 1 and score(0.1, 1000) > 0.9 and score(0.999, 1000) < 0.75
    assert score(0.999, 1000) == score(0.999, 1000)


def test_it_reaches_a_model_that_is_built_inside_fit_and_leaves_none_behind():
    states, labels = qg.datasets.ClusterPhases(4).sample(8, seed=0)
    model = qg.models.PhaseQCNN(4)
    before = model(states)
    noisy = UnderNoise(lambda seed: qg.Classifier(model, seed=seed), depolarizing_noise(1), None)
    assert np.allclose(noisy.fit(states, labels).decision_function(states), -0.25)
    assert model.backend.noise is None and model(states).equal(before)


def test_a_model_without_circuits_is_refused():
    with pytest.raises(ValueError, match="ran no PennyLane circuit"):
        UnderNoise(LogisticRegression(), depolarizing_noise(0.1)).fit(X, Y).predict(X)


def test_randomize_takes_noise(tmp_path):
    command = (
        f"randomize --qubits 4 --n-train 8 --n-test 40 --repeats 1 --workers 1 --out {tmp_path}"
    )
    qgen(f"{command} --noise 1")
    errors = np.loadtxt(tmp_path / "results.csv", str, delimiter=",")
    assert errors[1:, errors[0] == "test_error"].astype(float).min() > 0.5
    assert '"predict_shots": 1000' in (tmp_path / "settings.json").read_text()
    qgen(f"{command} --noise 0.5", exit_code=2)


MODEL_FILE = """
import pennylane as qml
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

@qml.qnode(qml.device("default.qubit"))
def copied(x):
    qml.RY(x, 0)
    qml.CNOT([0, 1])
    return qml.probs(1)

features = FunctionTransformer(lambda table: copied(table["x"].to_numpy()))
model = make_pipeline(features, RidgeClassifier())
"""


def test_audit_takes_noise_for_a_users_model(tmp_path):
    (tmp_path / "mine.py").write_text(MODEL_FILE)
    np.savetxt(tmp_path / "t.csv", np.c_[X, Y], "%g", ",", header="x,y", comments="")
    options = f"--workers 1 --model {tmp_path}/mine.py:model --out {tmp_path}/out"
    qgen(f"audit {tmp_path}/t.csv {options} --noise 1 --predict-shots 100")
    report = (tmp_path / "out" / "audit.json").read_text()
    assert json.loads(report)["findings"]["learns"]["answer"] != "yes"
    assert "RidgeClassifier with noise (error 1) and 100 shots" in report


@pytest.mark.parametrize(
    "model",
    [
        qg.Classifier(qg.models.ReuploadingNet(1, 2), qg.Adam(epochs=2)),
        lambda seed: SVC(kernel=qg.models.QuantumKernel(lambda x: pair(x[..., 0]), 2)),
    ],
)
@pytest.mark.filterwarnings("ignore:no gradient reached")
def test_total_noise_leaves_no_trace_of_the_input(model):
    noisy = UnderNoise(model, depolarizing_noise(1, readout_error=0.5), None).fit(X[::6], Y[::6])
    assert np.ptp(noisy.decision_function(X[::7])) < 1e-5
