import runpy

import numpy as np
import pytest
import scipy.stats
from sklearn.metrics import balanced_accuracy_score
from support import ROOT

from pennylane_qgen.studies import statistics
from pennylane_qgen.studies.samples import Data
from pennylane_qgen.studies.scoring import Predictions, evaluate

STUDY = runpy.run_path(str(ROOT / "benchmarks/study_verdicts.py"))


def rates(rule, case, model):
    return STUDY["rates"](STUDY[rule], case, [STUDY[model]], 30)[0]


class Echo:
    def predict(self, X):
        return X[:, 0]


def scored(labels, predicted, groups=None, scoring=None):
    inputs = np.column_stack([predicted, np.arange(len(labels))])
    data = Data.of((inputs, labels), groups)
    return evaluate(Echo(), data.fixed, data.classes, scoring, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("counts", "copies", "scoring"),
    [
        ([6, 3, 3, 6], 1, None),
        ([50, 30, 7, 10], 1, None),
        ([6, 3, 3, 6], 5, None),
        ([6, 3, 3, 6], 5, "accuracy"),
    ],
)
def test_the_shuffle_test_is_fishers_on_the_groups(counts, copies, scoring):
    labels, predicted = (
        np.repeat(np.repeat(v, counts), copies) for v in ([0, 0, 1, 1], [0, 1] * 2)
    )
    part = scored(labels, predicted, np.arange(len(labels)) // copies, scoring)
    exact = 2 * scipy.stats.fisher_exact(np.reshape(counts, (2, 2)), "greater").pvalue
    tolerance = 3 * 2 * np.sqrt(exact / 2 / len(part.by_luck))
    assert statistics.luck_p_value([part], independent=True) == pytest.approx(exact, abs=tolerance)
    assert part.score == pytest.approx(balanced_accuracy_score(labels, predicted))


def test_copies_make_an_interval_no_narrower():
    labels = np.arange(20) % 2
    once = statistics.balanced_interval([scored(labels, labels)])
    copied = np.repeat(labels, 5)
    assert statistics.balanced_interval([scored(copied, copied, np.arange(100) // 5)]) == once
    assert once.estimate == once.high == 1 and 0.7 < once.low < 0.85


def folds(rng, accuracies, n=400):
    labels = np.arange(n) % 2
    for k, accuracy in enumerate(accuracies):
        predicted = np.where(rng.random(n) < accuracy, labels, 1 - labels)
        yield Predictions(labels, predicted, k * n + np.arange(n), np.mean(predicted == labels), [])


def test_fits_that_vary_widely_get_the_paired_t_test():
    rng = np.random.default_rng(0)
    first, second = list(folds(rng, [0.6, 1, 0.9, 0.7, 1], 4000)), list(folds(rng, [0.7] * 5, 4000))
    expected = scipy.stats.ttest_rel(*([part.score for part in each] for each in (first, second)))
    found = statistics.paired_difference(first, second)
    assert found.estimate / found.standard_error == pytest.approx(expected.statistic)
    assert found.p_value == pytest.approx(expected.pvalue, rel=0.03)


def test_models_that_always_agree_on_a_few_rows_may_still_differ():
    parts = list(folds(np.random.default_rng(0), [1] * 5, n=4))
    assert statistics.paired_difference(parts, parts).interval().high > 0.1


@pytest.mark.parametrize(
    ("rule", "truth", "case", "model"),
    [
        ("learns", "NOISE", "24 rows", "Centroid"),
        ("learns", "NOISE", "a 10% class in 200 rows", "Neighbour"),
        ("learns", "NOISE", "four classes in 200 rows", "Centroid"),
        ("learns", "NOISE", "100 rows, each three times", "Neighbour"),
        ("learns", "NOISE", "60 groups of 1 to 8 near-copies", "Neighbour"),
        ("learns", "NOISE", "20 groups with a block of each class", "Neighbour"),
        ("memorizes", "NOISE", "24 rows", "Centroid"),
        ("compares", "EQUAL", "200 rows", "Erratic"),
        ("repeats", "NOISE", "200 rows", "Neighbour"),
    ],
)
def test_false_claims_are_rare(rule, truth, case, model):
    assert max(rates(rule, STUDY[truth][case], model).values()) <= 3 / 30


def test_true_claims_are_made():
    rare_class, _ = STUDY["SIGNAL"].values()
    assert rates("learns", rare_class, "Centroid")["learns"] >= 0.9
    (unequal,) = STUDY["UNEQUAL"].values()
    assert rates("compares", unequal, "Centroid")["beats"] >= 0.8
