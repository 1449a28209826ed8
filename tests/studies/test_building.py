from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pennylane_qgen as qg
from pennylane_qgen.studies.building import Builder

X = np.random.default_rng(0).normal(size=(80, 3))
Y = np.arange(80) % 2


class Plain:
    def __init__(self, net=None):
        self.net = net

    def fit(self, X, y):
        self.weights_ = np.random.randn(3)  # noqa: NPY002

    def predict(self, X):
        return (X @ self.weights_ > 0).astype(int)


class Eager(ClassifierMixin, BaseEstimator):
    """It makes its generator in the constructor."""

    def __init__(self, random_state=None, start=None):
        self.random_state, self.start = random_state, start
        self.rng = np.random.default_rng(random_state)

    fit, predict = Plain.fit, Plain.predict


def run(model, **options):
    return qg.randomization_test(model, (X, Y), 40, executor="serial", **options)


def test_nested_estimators_are_constructed_with_seeds_of_their_own():
    vote = VotingClassifier([("a", Eager(1)), ("b", make_pipeline(StandardScaler(), Eager(1)))])
    builder = Builder.of(GridSearchCV(vote, {}))

    def draws(seed):
        first, second = (each for _, each in builder.build(seed).estimator.estimators)
        return [first.rng.random(), second[-1].rng.random()]

    assert draws(0) == draws(0) and len({*draws(0), *draws(1)}) == 4


def test_a_function_gets_each_fits_seed_which_also_decides_the_global_generator():
    seeds = set()
    first, second = (run(lambda seed: seeds.add(seed) or Plain()).table for _ in range(2))
    assert first.equals(second) and first["test_error"].nunique() > 3
    assert set(first["seed"]) <= seeds


QUICK = qg.Classifier(qg.models.ReuploadingNet(3, 2), qg.Adam(epochs=1))
ONE, NET = Plain(), torch.nn.Linear(3, 1)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ONE, r"lambda seed: Plain\(...\)"),
        (make_pipeline(StandardScaler(), ONE), "a Plain can't be built anew"),
        (lambda seed: ONE, "the same Plain"),
        (lambda seed: make_pipeline(StandardScaler(), ONE), "the same Plain"),
        (lambda seed: Plain(NET), "the same Linear"),
        (lambda seed: Plain({"parts": [NET]}), "the same Linear"),
        (lambda seed: None, "NoneType has no fit"),
        (KNeighborsClassifier, r"KNeighborsClassifier\(\)"),
        (NET, "TorchModel"),
    ],
)
@pytest.mark.parametrize(
    "call",
    [
        run,
        lambda model: qg.audit(model, (X, Y)),
        lambda model: qg.generalization.capacity(model, (X, Y)),
        lambda model: qg.generalization.rademacher_complexity(model, (X, Y), 5),
    ],
)
def test_what_cannot_be_built_anew_is_refused(call, model, message):
    with pytest.raises(TypeError, match=message):
        call(model)


def test_a_grid_of_numbers_is_not_taken_for_weights():
    search = GridSearchCV(SGDClassifier(), {"alpha": np.logspace(-3, -1, 2)}, cv=2)
    assert "rule out" not in run(search, repeats=1, conditions="real").verdict


def test_a_fitted_estimator_forgets_its_fit():
    fitted = SGDClassifier(warm_start=True).fit(X, Y)
    assert run(fitted).verdict == run(SGDClassifier(warm_start=True)).verdict


@pytest.mark.parametrize(
    ("model", "brought"),
    [
        (FrozenEstimator(KNeighborsClassifier(1).fit(X, Y)), "a frozen estimator"),
        (make_pipeline(FrozenEstimator(StandardScaler().fit(X)), Eager()), "a frozen estimator"),
        (lambda seed: FrozenEstimator(clone(QUICK).fit(X, Y)), "a frozen estimator"),
        (GridSearchCV(QUICK, {"warm_start": [True]}, cv=2), "warm"),
        (Eager(start=np.ones(3)), "given as 'start'"),
        (Eager(start=NET), "given as 'start'"),
        (lambda seed: SGDClassifier(warm_start=True).fit(X, Y), "a warm start"),
        (clone(QUICK).set_params(warm_start=True), "warm"),
    ],
)
def test_the_verdict_says_what_a_trained_start_leaves_open(model, brought):
    verdict = run(model, repeats=1, conditions="real").verdict
    assert brought in verdict and "can't rule out" in verdict


def test_a_frozen_estimator_is_found_inside_any_object():
    def build(seed):
        model = Plain()
        model.parts = SimpleNamespace(owner=model, first=FrozenEstimator(StandardScaler().fit(X)))
        return model

    assert Builder.of(build).prior_knowledge == ("a frozen estimator",)
