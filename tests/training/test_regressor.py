import numpy as np
import pennylane as qml
import pytest
import torch
from sklearn.ensemble import BaggingRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import pennylane_qgen as qg
from pennylane_qgen.models import PhaseQCNN, QNodeModel, ReuploadingNet, TorchModel

X = np.linspace(-3, 3, 24)[:, None]
WAVES = np.c_[1e6 + 1e-2 * np.sin(X + 0.4), -5e4 * np.cos(X - 1)]
STILL = qg.Adam(epochs=1, learning_rate=1e-12)

LEFT_OUT = {
    "check_complex_data": "Complex inputs are states, so they are taken.",
    "check_estimators_empty_data_messages": "Empty inputs are refused, in our own words.",
}


def any_width():
    return torch.nn.LazyLinear(5, dtype=torch.float64)


@parametrize_with_checks(
    [qg.Regressor(TorchModel(any_width), qg.Adam(epochs=20, learning_rate=0.1), seed=0)],
    expected_failed_checks=lambda _: LEFT_OUT,
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@qml.qnode(qml.device("qgen.statevector"))
def two_waves(x, weights):
    qml.RY(x[0] + weights[0], 0)
    qml.RY(x[0] + weights[1], 1)
    return qml.expval(qml.Z(0)), qml.expval(qml.Z(1))


def regressor(optimizer=None, **options):
    return qg.Regressor(
        QNodeModel(two_waves, 2), optimizer or qg.LBFGS(epochs=30, attempts=1), **options
    )


def test_targets_in_any_units_are_fitted_saved_and_carried_on_from():
    reg = regressor(seed=0).fit(X, WAVES)
    assert np.allclose((reg.predict(X) - WAVES) / WAVES.std(0), 0, atol=1e-3)
    qg.save(reg, "model", weights_only=True)
    loaded = qg.load("model", model=QNodeModel(two_waves, 2))
    assert np.array_equal(loaded.predict(X), reg.predict(X))
    warm = qg.Regressor(loaded.model_, STILL, warm_start=True).fit(X[:9], WAVES[:9])
    assert warm.score(X, WAVES) > 0.9999
    assert 0.5 < reg.on_device(shots=20, seed=0).score(X, WAVES) < 0.99


def test_the_training_error_is_one_minus_r2():
    reg = regressor(STILL, loss="huber", seed=1).fit(X, WAVES[:, 1])
    assert reg.history_["train_error"].iloc[-1] == pytest.approx(1 - reg.score(X, WAVES[:, 1]))


def test_our_own_models_regress():
    states, _ = qg.datasets.ClusterPhases(4).sample(12, seed=0)
    weight_of_zero = np.abs(states.to_vectors()[:, 0]) ** 2
    cases = [(PhaseQCNN(4), states, weight_of_zero), (ReuploadingNet(1, 2), X, WAVES[:, 1:])]
    for model, inputs, y in cases:
        reg = qg.Regressor(model, qg.Adam(epochs=60, learning_rate=0.1), seed=0).fit(inputs, y)
        qg.save(reg, "model")
        assert qg.load("model").predict(inputs).shape == y.shape
        assert qg.load("model").score(inputs, y) > 0.9


def test_a_checkpoint_belongs_to_one_set_of_targets():
    first = regressor(qg.SPSA(epochs=2), checkpoint="c").fit(X, WAVES)
    again = regressor(qg.SPSA(epochs=2), checkpoint="c").fit(X, WAVES)
    assert np.array_equal(first.predict(X), again.predict(X))
    with pytest.raises(ValueError, match="checkpoint of a fit with other"):
        regressor(qg.SPSA(epochs=2), checkpoint="c").fit(X, WAVES[::-1])


def test_a_fit_costs_what_a_classifiers_does():
    model, spsa = QNodeModel(two_waves, 2).on_device(shots=10), qg.SPSA(epochs=3)
    assert qg.Regressor(model, spsa).cost(X) == qg.Classifier(model, spsa).cost(X)


def test_too_few_outputs():
    with pytest.raises(ValueError, match="3 targets, but the model gives only 2"):
        regressor().fit(X, np.c_[WAVES, X])


def test_random_state_is_a_seed_that_ensembles_reach():
    def seeds(state):
        bag = BaggingRegressor(regressor(STILL, seed=0), 2, random_state=state).fit(X, X[:, 0])
        return [each.seed_ for each in bag.estimators_]

    assert seeds(0) == seeds(0) and len({*seeds(0), *seeds(1)}) == 4
    assert regressor(STILL, random_state=7).fit(X, WAVES).seed_ == 7


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_targets_whose_squares_overflow_or_vanish_are_fitted_alike(unit):
    reg = qg.Regressor(TorchModel(any_width), qg.Adam(epochs=3), seed=0)
    expected = reg.fit(X, np.sin(X[:, 0])).predict(X)
    assert reg.fit(X, unit * np.sin(X[:, 0])).predict(X) / unit == pytest.approx(expected)
