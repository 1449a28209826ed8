import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pennylane as qml
import pytest
import scipy.stats
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from support import image_root

import pennylane_qgen as qg

TASK = qg.datasets.ClusterPhases(4)
X = np.random.default_rng(0).normal(size=(600, 2))
Y = np.array(["left", "right"])[(X[:, 0] > 0).astype(int)]


def run(estimator=None, data=TASK, n_train=(5, 30), **options):
    estimator = KNeighborsClassifier(1) if estimator is None else estimator
    return qg.randomization_test(estimator, data, n_train, **{"executor": "serial", **options})


def test_a_pure_memorizer():
    report = run(ratios=[0.5], repeats=4)
    errors = report.table.groupby("condition")["test_error"].mean()
    assert (report.table["train_error"] == 0).all() and len(report.table) == 4 * 2 * 4
    assert errors["random_labels"] == pytest.approx(0.75, abs=0.025)
    assert errors["real"] < errors["corrupted_labels"] < errors["random_labels"]
    assert report.largest_fitted_n == 30 and 0.65 < report.bound_floor < 0.75
    assert report.majority_error == pytest.approx(0.547, abs=0.025)
    assert (
        "The model learns" in report.verdict
        and "It memorizes: trained on 30 rows" in report.verdict
    )


def test_a_model_that_fits_nothing():
    report = run(DummyClassifier(), n_train=[20])
    assert (report.largest_fitted_n, report.bound_floor) == (None, None)
    assert "not been shown to learn" in report.verdict and "not proof" in report.verdict


def test_intervals_are_students():
    report = run(conditions=["real"], n_train=10)
    gaps, row = report.table["gap"], report.summary().iloc[0]
    expected = scipy.stats.ttest_1samp(gaps, 0).confidence_interval()
    assert (row["gap_low"], row["gap_high"]) == pytest.approx(tuple(expected))


def test_a_training_set_of_one_class_is_fitted_by_a_constant():
    report = run(LogisticRegression(), (X, Y), n_train=1, conditions=["real"])
    assert (report.table["train_error"] == 0).all() and len(report.table) == 5
    assert np.allclose(report.table["test_error"], 0.5, atol=0.06)


class LookUp:
    """It has only fit and predict, and is right only on rows that it has seen."""

    def fit(self, inputs, labels):
        self.known = {row.tobytes(): label for row, label in zip(inputs, labels, strict=True)}

    def predict(self, inputs):
        return [self.known.get(row.tobytes(), "unknown") for row in inputs]


def test_a_fixed_data_set_never_tests_on_its_training_rows():
    report = run(lambda seed: LookUp(), (X, Y), n_train=[10, 400])
    assert report.details["n_test"] == 200
    assert (report.table["gap"] == 1).all()
    assert 0.48 < report.bound_floor < 0.5
    assert "100.0% are none of the classes" in report.verdict


def test_a_fit_does_not_depend_on_the_others():
    few, many = run(n_train=30, repeats=2, conditions=["random_states"]).table, run().table
    assert len(few.merge(many)) == 2
    assert len(run(seed=1).table.merge(many)) == 0


def test_the_estimators_seed_differs_by_repeat_and_still_matters():
    def table(seed):
        guesser = DummyClassifier(strategy="uniform", random_state=seed)
        return run(guesser, conditions=["real"], n_train=50).table

    pd.testing.assert_frame_equal(table(None), table(None))
    assert not table(1).equals(table(2))


def test_files_and_figure(tmp_path):
    report = run(ratios=[0, 1], repeats=2, baselines={"$5 or $_{ guess": DummyClassifier()})
    report.save(tmp_path)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "results.csv"), report.table)
    assert (
        json.loads((tmp_path / "details.json").read_text())["versions"]["numpy"] == np.__version__
    )
    gaps, corruption = report.plot().axes
    real = report.summary().query("condition == 'real'")
    assert np.allclose(gaps.lines[0].get_xydata(), real[["n_train", "gap"]])
    assert corruption.get_ylabel() == "Test error" and "guess" in str(report)
    plt.close("all")


def test_a_rare_class_is_judged_by_balanced_accuracy():
    is_rare = np.arange(600) < 60
    report = run(
        LogisticRegression(class_weight="balanced"), (X + 2 * is_rare[:, None], is_rare), 200
    )
    assert report.findings["learns"].answer == "yes"
    assert report.majority_error == pytest.approx(0.1, abs=0.005)
    assert run(DummyClassifier(), (X, is_rare), 200).findings["memorizes"].estimate == 0.5


@pytest.mark.parametrize("measure", [qg.randomization_test, qg.generalization.capacity])
def test_a_regressor_is_sent_to_the_audit(measure):
    with pytest.raises(TypeError, match=r"regressor.*qg\.audit"):
        measure(LinearRegression(), (X, Y))


def test_a_scorer_decides_learning():
    timid, is_rare = LogisticRegression(C=1e-4), X[:, 0] > 1.3
    answers = [
        run(timid, (X, is_rare), 200, repeats=2, conditions="real", scoring=each).findings["learns"]
        for each in (None, "roc_auc")
    ]
    assert [each.answer for each in answers] == ["no", "yes"] and answers[1].estimate > 0.95


def test_no_mistakes_is_not_certainty():
    y = np.arange(26) % 2
    report = run(data=(y[:, None] + X[:26] / 100, y), n_train=20, conditions="real")
    exact = scipy.stats.binomtest(0, 6).proportion_ci().high
    assert report.summary()["test_error_high"][0] == pytest.approx(exact)


def test_a_failing_baseline_loses_nothing_else():
    baselines = {"wrong": qg.generalization.FidelitySVM(), "right": SVC()}
    with pytest.warns(UserWarning, match="6 of 18 fits failed"):
        report = run(data=(X, Y), repeats=1, baselines=baselines)
    assert list(report.baselines) == ["right"] and set(report.failures["baseline"]) == {"wrong"}


def test_a_kernel_gives_the_errors_of_its_features():
    options = {"conditions": ["real", "random_labels"], "repeats": 2}
    on_kernel = run(SVC(kernel="precomputed"), (X @ X.T, Y), n_test=50, **options)
    on_features = run(SVC(kernel="linear"), (X, Y), n_test=50, **options)
    pd.testing.assert_frame_equal(on_kernel.table, on_features.table)


def test_an_array_of_amplitudes_gets_random_states_from_a_model_of_states():
    states, labels = TASK.sample(30, seed=0)
    report = run(qg.generalization.FidelitySVM(), (states.to_vectors(), labels), 10, repeats=1)
    assert len(report.table) == 3


def test_under_noise():
    flip = qml.noise.partial_wires(qml.DepolarizingChannel, 0.05)
    model = qg.models.PhaseQCNN(2, noise=qml.NoiseModel({qml.noise.op_eq(qml.IsingZZ): flip}))
    clf, task = qg.Classifier(model, qg.LBFGS(epochs=15)), qg.datasets.ClusterPhases(2)
    report = run(clf, task, 2, n_test=20, repeats=1, conditions=["random_labels"])
    assert report.table["train_error"].tolist() == [0]
    assert report.largest_fitted_n is None and "by luck" in report.verdict


def test_a_quanvolution_network_on_fashion_mnist():
    images, labels = qg.datasets.load_images("fashion-mnist", "test", image_root("fashion-mnist"))
    clf = qg.Classifier(
        qg.models.QuanvNet((1, 28, 28), 10, "small"), qg.Adam(epochs=120, learning_rate=0.02)
    )
    report = run(clf, (images[:400], labels[:400]), 40, n_test=200, repeats=1)
    real, *noise = report.table["test_error"]
    assert report.largest_fitted_n == 40
    assert real < 0.6 and min(noise) > 0.8


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"estimator": qg.Classifier(qg.models.PhaseQCNN(6))}, ValueError, "have 4 qubits"),
        ({"estimator": qg.models.PhaseQCNN(4)}, TypeError, "qg.Classifier"),
        ({"data": X}, TypeError, r"pair \(X, y\)"),
        ({"data": (X, Y[:9])}, ValueError, "600 samples but 9 labels"),
        ({"data": (X[:30], Y[:30])}, ValueError, "leaves none"),
        ({"data": (X, np.zeros(600))}, ValueError, "two classes"),
        ({"data": qg.datasets.RandomLabels((X, Y))}, ValueError, "overlap"),
        ({"groups": [0, 1]}, ValueError, "groups are for a pair"),
        ({"data": (X, Y), "groups": [0, 1]}, ValueError, "each of the 600 rows"),
        ({"data": (X, Y), "groups": [None] * 600}, ValueError, "no value in row 0"),
        ({"data": (X, Y), "groups": [7] * 600}, ValueError, "none of the 1 groups"),
        ({"estimator": SVC(kernel="precomputed"), "data": (X, Y)}, ValueError, "square"),
        ({"scoring": "acuracy"}, ValueError, "scoring"),
        ({"n_train": []}, ValueError, "empty"),
        ({"n_train": [0]}, ValueError, "n_train"),
        ({"ratios": [2]}, ValueError, "ratio"),
        ({"conditions": ["fake"]}, ValueError, "'real', 'random_labels'"),
        ({"conditions": ["corrupted_labels"]}, ValueError, "together"),
        ({"executor": "dask"}, ValueError, "executor"),
        ({"estimator": KNeighborsClassifier(99)}, RuntimeError, "n_neighbors"),
    ],
)
def test_bad_input(options, error, message):
    with pytest.raises(error, match=message):
        run(**options)
