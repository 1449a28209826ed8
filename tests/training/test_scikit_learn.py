from pathlib import Path

import numpy as np
import pandas as pd
import pennylane as qml
import pytest
import scipy.sparse
import torch
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import pennylane_qgen as qg
from pennylane_qgen.models import PhaseQCNN, ReuploadingNet, TorchModel

X, Y = load_iris(return_X_y=True)
FRAME = pd.DataFrame(X, columns=list("abcd"))
STILL = qg.Adam(epochs=1, learning_rate=1e-12)

LEFT_OUT = {
    "check_complex_data": "Complex inputs are states, so they are taken.",
    "check_estimators_empty_data_messages": "Empty inputs are refused, in our own words.",
    "check_supervised_y_2d": "A column of labels is usual in torch, so it gets no warning.",
}


def any_width():
    return torch.nn.LazyLinear(10, dtype=torch.float64)


@parametrize_with_checks(
    [qg.Classifier(TorchModel(any_width, 10), qg.Adam(epochs=25, learning_rate=0.3), seed=0)],
    expected_failed_checks=lambda _: LEFT_OUT,
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def classifier(optimizer=None, **options):
    return qg.Classifier(ReuploadingNet(4, 3), optimizer or qg.Adam(epochs=30), seed=0, **options)


def test_feature_names_are_checked_and_saved():
    qg.save(classifier(STILL).fit(FRAME, Y), "model")
    loaded = qg.load("model")
    assert loaded.feature_names_in_.tolist() == list("abcd")
    with pytest.raises(ValueError, match="same order"):
        loaded.predict(FRAME[list("dcba")])
    with pytest.raises(ValueError, match="in that order"):
        qg.Classifier(loaded.model_, warm_start=True).fit(FRAME[list("dcba")], Y)


def test_bool_and_nullable_columns():
    frame = FRAME.assign(a=X[:, 0] > 6, b=pd.array(X[:, 1].round(), "Int64")).astype(
        {"c": "Float64"}
    )
    clf = classifier(STILL).fit(frame, pd.Series(Y).astype("Int64"))
    assert np.array_equal(clf.outputs(frame), clf.outputs(frame.astype(float)))
    with pytest.raises(ValueError, match=r"NaN .* \(3, 1\)"):
        clf.predict(frame.assign(b=frame["b"].mask(frame.index == 3)))
    with pytest.raises(ValueError, match="text 'x' in 'd'"):
        clf.predict(frame.assign(d="x"))


@pytest.mark.parametrize("gap", [np.nan, None, pd.NA])
def test_a_missing_label_is_refused(gap):
    for labels in (["a", "b", gap, "a"], pd.Series(["a", "b", gap, "a"], dtype="category")):
        with pytest.raises(ValueError, match="label 2 is missing"):
            classifier().fit(X[:4], labels)


def test_the_units_of_a_column_do_not_matter():
    units = X * [1e6, 1e-4, 1, 3600] + [0, 5, -300, 1.7e9]
    plain, scaled = classifier().fit(X, Y), classifier().fit(units, Y)
    qg.save(scaled, "model")
    assert np.allclose(qg.load("model").outputs(units), plain.outputs(X), atol=1e-3)
    assert plain.score(X, Y) > 0.9


def test_nested_settings_in_a_pipelines_grid_search():
    clf = classifier(qg.Adam(epochs=10))
    model, optimizer = clf.model, clf.optimizer
    grid = {"classifier__optimizer__learning_rate": [1e-9, 0.1], "classifier__model__repeats": [3]}
    search = GridSearchCV(make_pipeline(StandardScaler(), clf), grid, cv=2, error_score="raise")
    best = search.fit(X, Y).best_estimator_[-1]
    assert best.optimizer_.learning_rate == 0.1 and best.model_.config["repeats"] == 3
    clf.set_params(model__shots=5, optimizer__epochs=2)
    assert clf.get_params()["model__shots"] == 5 and torch.equal(
        *map(next, (clf.model.parameters(), model.parameters()))
    )
    assert (model.backend.shots, optimizer.epochs) == (None, 10)
    for name in ("model__depht", "optimizer__rate"):
        with pytest.raises(ValueError, match=name.partition("__")[2]):
            clf.set_params(**{name: 1})


def test_a_warm_start_carries_on():
    clf = classifier(qg.Adam(epochs=10), warm_start=True, checkpoint="c")
    standard = StandardScaler().fit_transform(X)
    weights = clf.fit(standard, Y).model_.flat_weights()
    clf.set_params(optimizer=STILL).fit(standard, Y)
    assert np.allclose(clf.model_.flat_weights(), weights)
    clf.set_params(model=ReuploadingNet(4, 3), checkpoint=None).fit(standard, Y)
    assert np.allclose(clf.model_.flat_weights(), ReuploadingNet(4, 3).flat_weights())


def test_a_warm_start_keeps_each_classs_outcome():
    names = np.array(["b", "c", "d"])[Y]
    qg.save(classifier().fit(X, names), "model")
    tuned = qg.Classifier(qg.load("model").model_, STILL, warm_start=True)
    assert tuned.fit(X[Y > 0], names[Y > 0]).outcomes_.tolist() == [1, 2]
    assert tuned.fit(X, names).score(X, names) > 0.9
    assert tuned.fit(X, np.where(Y == 2, "a", names)).outcomes_.tolist() == [2, 0, 1]


def test_a_checkpoint_knows_what_only_training_uses():
    images, labels = np.random.default_rng(0).random((6, 1, 4, 4)), np.arange(6) % 3

    def clf(path, weight=1.0, **options):
        model = qg.models.QuanvNet((1, 4, 4), 3, "small", **options)
        loss = torch.nn.CrossEntropyLoss(torch.tensor([1, 1, weight]))
        return qg.Classifier(model, qg.Adam(epochs=1), loss, seed=0, checkpoint=path)

    for _ in range(2):
        clf("c").fit(images, labels)
    for options in [{"flip": True}, {"shift": 1}, {"weight": 5.0}]:
        with pytest.raises(ValueError, match="checkpoint of a fit with other"):
            clf("c", **options).fit(images, labels)
    grid = {"model__flip": [False, True]}
    GridSearchCV(clf("grid/c"), grid, cv=2, refit=False, error_score="raise").fit(images, labels)
    assert len([*Path("grid").iterdir()]) == 4


def test_a_checkpoint_outlives_a_new_attribute_of_our_layers():
    def fit(path, **attributes):
        model = ReuploadingNet(4, 3)
        vars(model.classifier).update(attributes)
        return qg.Classifier(model, STILL, seed=0, checkpoint=path).fit(X, Y)

    assert fit("old").history_.equals(fit("old", dropout=0.0).history_)
    fit("new", dropout=0.0)
    with pytest.raises(ValueError, match="checkpoint of a fit with other"):
        fit("new", dropout=0.5)


def test_each_fold_has_a_checkpoint_of_its_own():
    clf = classifier(qg.Adam(epochs=5), checkpoint="folds/c.safetensors")
    scores = cross_val_score(clf, X, Y, cv=3, error_score="raise")
    written = {path: path.stat().st_mtime_ns for path in Path("folds").iterdir()}
    assert np.array_equal(scores, cross_val_score(clf, X, Y, cv=3))
    assert np.array_equal(scores, cross_val_score(classifier(clf.optimizer), X, Y, cv=3))
    assert len(written) == 3 and all(p.stat().st_mtime_ns == at for p, at in written.items())


def flips(strength):
    return qml.NoiseModel(
        {qml.noise.op_eq("IsingZZ"): qml.noise.partial_wires(qml.BitFlip, strength)}
    )


def flips_by_other_matrices(strength, angle):
    plain = np.array(qml.BitFlip.compute_kraus_matrices(strength))
    kraus = list(np.tensordot(qml.RX.compute_matrix(angle), plain, 1))
    return qml.NoiseModel(
        {qml.noise.op_eq("IsingZZ"): lambda op, **_: qml.QubitChannel(kraus, op.wires[0])}
    )


def test_a_checkpoint_knows_a_channel_whatever_its_kraus_matrices():
    def fit(*noise):
        model = PhaseQCNN(2, noise=flips_by_other_matrices(*noise))
        clf = qg.Classifier(model, qg.SPSA(epochs=1), seed=0, checkpoint="c")
        return clf.fit(np.eye(4), [0, 1] * 2).history_

    assert fit(0.1, 0.0).equals(fit(0.1, 1.0))
    with pytest.raises(ValueError, match="checkpoint of a fit with other"):
        fit(0.11, 0.0)


def sharper(model):
    model.head.sharpness = 3
    return model


def flipping_device(strength):
    return qml.noise.insert(qml.device("default.mixed", 2), qml.BitFlip, strength, position="end")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (PhaseQCNN(2, noise=flips(0.1)), PhaseQCNN(2, noise=flips(0.11))),
        (PhaseQCNN(2, shots=10), PhaseQCNN(2, shots=20)),
        (PhaseQCNN(2), sharper(PhaseQCNN(2))),
        (PhaseQCNN(2, flipping_device(0.0)), PhaseQCNN(2, flipping_device(0.2))),
        tuple(
            TorchModel(torch.nn.Sequential(torch.nn.Linear(4, 2), torch.nn.Dropout(p)), 2)
            for p in (0.1, 0.2)
        ),
    ],
)
def test_a_checkpoint_belongs_to_one_model(first, second):
    def fit(model):
        return qg.Classifier(model, qg.SPSA(epochs=1), seed=0, checkpoint="c").fit(
            np.eye(4), [0, 1] * 2
        )

    fit(first)
    before = Path("c").read_bytes()
    with pytest.raises(ValueError, match="checkpoint of a fit with other"):
        fit(second)
    fit(first)
    assert Path("c").read_bytes() == before


def test_a_fit_can_be_finished_on_another_simulator():
    for device in (None, "lightning.qubit"):
        clf = qg.Classifier(PhaseQCNN(2, device), qg.Adam(epochs=2), checkpoint="c")
        assert len(clf.fit(np.eye(4), [0, 1] * 2).history_) == 2


def test_an_edited_head_is_saved():
    clf = qg.Classifier(ReuploadingNet(4, 3, head="pauli-z"), STILL).fit(X, Y)
    clf.model_.head.beta, clf.model_.head.sharpness = 2.0, 3.0
    qg.save(clf, "model")
    assert np.array_equal(qg.load("model").predict_proba(X), clf.predict_proba(X))


def test_functions_get_a_sparse_matrix_as_it_is():
    rows, labels = scipy.sparse.csr_array(np.eye(2)), np.array([1, -1])
    clf = qg.FunctionClassifier(lambda X, y: X.T @ y, lambda weights, X: np.sign(X @ weights))
    assert clf.fit(rows, labels).score(rows, labels) == 1


def test_a_functions_scores_give_an_auc():
    plain = qg.FunctionClassifier(lambda X, y: 2, lambda column, X: X[:, column] > 9)
    assert not hasattr(plain, "decision_function")
    for scores in (lambda column, X: X[:, column], lambda column, X: X[:, [column]] * [-1, 1]):
        clf = plain.set_params(scores=scores)
        assert cross_val_score(clf, X, Y > 0, scoring="roc_auc").tolist() == [1] * 5


def test_errors_and_margins_ignore_outcomes_without_a_class():
    clf = qg.Classifier(ReuploadingNet(4, 8), STILL, seed=0).fit(X, Y)
    assert (clf.outputs(X).argmax(1) > 2).any()
    assert clf.history_["train_error"].iloc[-1] == pytest.approx(1 - clf.score(X, Y))
    assert np.array_equal(qg.generalization.margins(clf, X, Y) > 0, clf.predict(X) == Y)
