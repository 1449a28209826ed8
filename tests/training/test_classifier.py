import copy

import numpy as np
import pandas as pd
import pennylane as qml
import pytest
import torch
from qiskit_aer import AerSimulator
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pennylane_qgen as qg
from pennylane_qgen.models import PhaseQCNN, QNodeModel, Quanv2d, ReuploadingNet, TorchModel
from pennylane_qgen.simulators.statevector.core import DenseCore
from pennylane_qgen.training.objective import Evaluation, Goal, Objective

TASK = qg.datasets.ClusterPhases(4, balanced=True)
STATES, LABELS = TASK.sample(8, seed=0)
OPTIMIZERS = [
    qg.Adam(epochs=80, restarts=3, learning_rate=0.1),
    qg.Adam(epochs=60, batch_size=3, schedule="one-cycle"),
    qg.LBFGS(epochs=40, restarts=3),
    qg.CMAES(epochs=150),
    qg.SPSA(epochs=500, attempts=3),
]


def fit(optimizer=None, labels=LABELS, **options):
    optimizer = optimizer or qg.LBFGS(epochs=10, attempts=1)
    return qg.Classifier(PhaseQCNN(4), optimizer, **{"seed": 0, **options}).fit(STATES, labels)


@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=lambda o: type(o).__name__)
def test_each_optimizer_fits_and_leaves_global_state_alone(optimizer):
    before = np.random.get_state()[1].copy(), torch.get_rng_state()  # noqa: NPY002
    assert fit(optimizer).score(STATES, LABELS) == 1
    assert np.array_equal(np.random.get_state()[1], before[0])  # noqa: NPY002
    assert torch.equal(torch.get_rng_state(), before[1])


class Rosenbrock:
    def __len__(self):
        return 1

    def __call__(self, weights, subset=None, gradient=False):
        x = torch.tensor(weights, requires_grad=True)
        losses = (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(1)
        grads = torch.autograd.grad(losses.sum(), x)[0].numpy()
        return Evaluation(weights, losses.detach().numpy(), np.zeros(len(x)), grads)


def descend(optimizer, start):
    state = {"weights": np.array(start)}
    step = optimizer.stepper(Rosenbrock(), state)
    for epoch in range(optimizer.epochs):
        step(epoch, np.random.default_rng(epoch))
    return state["weights"]


def test_lbfgs_finds_a_known_minimum_from_every_restart():
    assert np.allclose(descend(qg.LBFGS(epochs=120, restarts=2), [[-1.2, 1, 0], [2, 2, 2]]), 1)


def test_the_default_recipe_learns_phases_and_memorizes_noise():
    task, clf = qg.datasets.ClusterPhases(8), qg.Classifier(PhaseQCNN(8), seed=0)
    assert clf.fit(*task.sample(40, seed=0)).score(*task.sample(500, seed=1)) > 0.8
    noise = qg.datasets.RandomLabels(task).sample(10, seed=0)
    assert clf.fit(*noise).score(*noise) == 1


def test_a_seed_decides_the_fit_and_the_given_model_is_untouched():
    first, again, other = fit(), fit(), fit(seed=1)
    assert torch.equal(first.model_.weights, again.model_.weights)
    assert not torch.equal(first.model_.weights, other.model_.weights)
    assert torch.equal(first.model.weights, PhaseQCNN(4).weights)


def test_every_form_of_the_labels_gives_the_same_answer():
    names, expected = np.array(["a", "b", "c", "d"]), fit().predict(STATES)
    for labels in (
        LABELS.tolist(),
        LABELS.astype(np.float32),
        torch.tensor(LABELS),
        LABELS[:, None],
    ):
        assert np.array_equal(fit(labels=labels).predict(STATES), expected)
    for labels in (names[LABELS], names[LABELS].tolist(), pd.Series(names[LABELS])):
        assert np.array_equal(fit(labels=labels).predict(STATES), names[expected])


def test_outcome_k_is_class_k_and_only_known_classes_are_predicted():
    labels, (fresh, _) = np.where(LABELS < 2, 1, 3), TASK.sample(200, seed=1)
    clf = fit(qg.LBFGS(epochs=60, restarts=4), labels)
    assert np.array_equal(clf.model_(STATES).argmin(1), labels)
    assert set(clf.predict(fresh)) == {1, 3}
    paper = fit(qg.LBFGS(epochs=1), labels, classes=range(4))
    assert np.array_equal(paper.predict(fresh), paper.model_(fresh).argmin(1))
    assert np.array_equal(paper.predict_proba(fresh).argmax(1), paper.predict(fresh))


@pytest.mark.parametrize("kind", [qg.Classifier, qg.Regressor])
@pytest.mark.parametrize(
    ("model", "shape"),
    [(qg.models.ReuploadingNet(4, 2), (4,)), (qg.models.QuanvNet((1, 2, 2), 2, "small"), (2, 2))],
)
def test_a_warm_start_scales_its_inputs_only_for_new_weights(kind, model, shape):
    X, y = np.random.default_rng(0).uniform(0.1, 0.2, (8, *shape)), np.arange(8) % 2

    def scaling(start, warm_start):
        fitted = kind(start, qg.Adam(epochs=1), seed=0, warm_start=warm_start).fit(X, y)
        return [each.tolist() for each in fitted.model_.buffers()]

    assert scaling(model, True) == scaling(model, False)
    by_hand = copy.deepcopy(model)
    by_hand.set_flat_weights(model.flat_weights() + 0.1)
    assert scaling(by_hand, True) == [each.tolist() for each in model.buffers()]
    assert scaling(by_hand, True) != scaling(model, False)


def test_numbered_columns_must_keep_their_order():
    table = pd.DataFrame(np.eye(3))
    clf = qg.Classifier(qg.models.ReuploadingNet(3, 2), qg.Adam(epochs=1)).fit(table, [0, 1, 0])
    np.testing.assert_array_equal(clf.outputs(table), clf.outputs(table.to_numpy()))
    with pytest.raises(ValueError, match="in the order"):
        clf.predict(table[[1, 0, 2]])


def test_named_and_own_losses():
    own = fit(loss=lambda probs, labels: probs[torch.arange(len(labels)), labels].mean())
    assert torch.allclose(own.model_.weights, fit(loss="paper").model_.weights)
    with pytest.raises(FloatingPointError, match="not finite"):
        fit(loss=lambda probs, labels: (probs - 1).log().mean())


def test_chunks_do_not_change_the_gradient():
    model, weights = PhaseQCNN(4), np.random.default_rng(0).normal(size=(2, 29))
    objective = Objective(model, STATES, Goal(LABELS, model.head.loss), np.arange(8))
    whole, model.chunk_size = objective(weights, gradient=True), 6
    chunked = objective(weights, gradient=True)
    assert np.allclose(chunked.gradients, whole.gradients) and np.allclose(
        chunked.losses, whole.losses
    )


def test_the_best_validation_epoch_is_kept():
    states, labels = TASK.sample(60, seed=0)
    optimizer = qg.Adam(epochs=8, batch_size=8, learning_rate=0.5, schedule="constant")
    clf = qg.Classifier(PhaseQCNN(4), optimizer, seed=0, validation_fraction=0.5).fit(
        states, labels
    )
    held_out, errors = (
        np.random.default_rng(0).permutation(60)[:30],
        clf.history_["validation_error"],
    )
    assert 1 - clf.score(states[held_out], labels[held_out]) == pytest.approx(errors.min())
    assert errors.min() < errors.max()


def failing_after(n_calls, monkeypatch):
    forward, calls = DenseCore.forward, iter(range(n_calls))

    def flaky(self, *args, **kwargs):
        if next(calls, None) is None:
            raise ConnectionError("the device went away")
        return forward(self, *args, **kwargs)

    monkeypatch.setattr(DenseCore, "forward", flaky)


@pytest.mark.parametrize(
    "optimizer",
    [
        qg.Adam(epochs=4, batch_size=3, attempts=2),
        *(kind(epochs=5, attempts=3) for kind in (qg.LBFGS, qg.CMAES, qg.SPSA)),
    ],
    ids=lambda o: type(o).__name__,
)
def test_an_interrupted_fit_resumes_exactly(optimizer, monkeypatch, tmp_path):
    shots = 100 if isinstance(optimizer, qg.SPSA) else None
    # One state has two labels, so no seed is lucky enough to finish before the failure.
    states, labels, path = STATES[[0, *range(7)]], np.arange(8) % 4, tmp_path / "checkpoint"
    clf = qg.Classifier(PhaseQCNN(4, shots=shots), optimizer, checkpoint=path)
    with monkeypatch.context() as patch, pytest.raises(ConnectionError):
        failing_after(7, patch)
        clf.fit(states, labels)
    assert path.exists()
    clf.fit(states, labels)
    whole = qg.Classifier(clf.model, optimizer, seed=clf.seed_).fit(states, labels)
    assert torch.equal(clf.model_.weights, whole.model_.weights)
    pd.testing.assert_frame_equal(clf.history_.iloc[:, :-1], whole.history_.iloc[:, :-1])
    failing_after(0, monkeypatch)
    assert torch.equal(clf.fit(states, labels).model_.weights, whole.model_.weights)
    with pytest.raises(ValueError, match="other settings or data"):
        clf.fit(states, LABELS)


def test_a_remote_fit_over_budget_sends_nothing(monkeypatch):
    device = qml.device("qiskit.remote", wires=4, backend=AerSimulator(), optimization_level=0)
    clf = qg.Classifier(PhaseQCNN(4, device, 100), qg.SPSA(epochs=2), seed=0, max_circuits=7)
    sent, execute = [], device.execute
    monkeypatch.setattr(
        device, "execute", lambda tapes, **kw: sent.extend(tapes) or execute(tapes, **kw)
    )
    with pytest.raises(ValueError, match=r"8 circuits.*max_circuits=8"):
        clf.fit(STATES[:2], LABELS[:2])
    assert not sent
    clf.set_params(max_circuits=8).fit(STATES[:2], LABELS[:2])
    assert len(sent) == 8


@pytest.mark.parametrize("n_circuits", [1, 2])
def test_standard_errors_match_the_real_spread(n_circuits):
    X = np.random.default_rng(0).normal(size=(300, 2))
    model = ReuploadingNet(2, 4, n_circuits=n_circuits)
    clf = qg.Classifier(model, qg.Adam(epochs=1), seed=0).fit(X, np.arange(300) % 4)
    estimate = clf.on_device(shots=500).estimate(X)
    scaled = (estimate.probabilities - clf.outputs(X)) / estimate.standard_errors
    assert 0.9 < scaled.std() < 1.25
    assert not clf.estimate(X).standard_errors.any()


def test_scikit_learn_tools():
    clf = qg.Classifier(ReuploadingNet(4, 3), qg.Adam(epochs=60), seed=0)
    assert (
        cross_val_score(
            make_pipeline(StandardScaler(), clf), *load_iris(return_X_y=True), cv=2
        ).min()
        > 0.9
    )
    quick = qg.Classifier(PhaseQCNN(4), qg.LBFGS(epochs=30), seed=0)
    assert cross_val_score(quick, *TASK.sample(60, seed=0), cv=2).min() > 0.6


def test_a_users_qnode_and_module_train():
    X = np.random.default_rng(0).uniform(-1, 1, (40, 1, 2, 2))
    y, head = X[:, 0, 0, 0] > 0, qg.templates.PVMHead([0], sharpness=10)

    @qml.qnode(qml.device("lightning.qubit", wires=1))
    def circuit(inputs, weights):
        qml.RY(inputs[..., 0, 0, 0], 0)
        qml.RY(weights[0], 0)
        return head.measure()

    layers = Quanv2d(1, 4, 2), torch.nn.Flatten(), torch.nn.Dropout(0.05), torch.nn.Linear(4, 2)
    models = QNodeModel(circuit, 1, head), TorchModel(torch.nn.Sequential(*layers), 2)
    for model, optimizer in zip(models, [qg.LBFGS(epochs=8), qg.Adam(epochs=100)], strict=True):
        first, again = (qg.Classifier(model, optimizer, seed=0).fit(X, y) for _ in range(2))
        assert first.score(X, y) >= 0.9
        assert np.array_equal(first.outputs(X), again.outputs(X))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit(labels=LABELS[:5]), "8 samples but 5 labels"),
        (lambda: fit(labels=np.arange(8)), "8 classes, but the model has outcomes for only 4"),
        (lambda: fit(labels=LABELS + 0.5), "continuous"),
        (lambda: fit(labels=LABELS * np.nan), "finite"),
        (lambda: fit(labels=["a"] * 7 + [None]), "missing"),
        (lambda: fit(labels=np.eye(4)[LABELS]), "one-hot"),
        (lambda: fit(classes=[0, 1]), "not among classes"),
        (lambda: fit("sgd"), "'adam', 'lbfgs', 'cmaes', 'spsa'"),
        (lambda: fit(validation_fraction=1), "no samples to train on"),
        (lambda: fit().score(STATES, LABELS.astype(str)), "the classes are"),
        (lambda: qg.Classifier(PhaseQCNN(4)).fit(np.empty((0, 16)), []), "empty"),
        (lambda: qg.Adam(learning_rate=0), "learning_rate"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_predicting_needs_a_fit():
    with pytest.raises(NotFittedError):
        qg.Classifier(PhaseQCNN(4)).predict(STATES)
