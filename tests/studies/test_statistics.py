import runpy

import numpy as np
import pytest
import scipy.stats
from sklearn.metrics import balanced_accuracy_score, r2_score
from sklearn.model_selection import KFold, TimeSeriesSplit
from support import ROOT, slow

import pennylane_qgen as qg
from pennylane_qgen.studies.data import Data
from pennylane_qgen.studies.scoring import Scorer
from pennylane_qgen.studies.splits import Rows, label_reuse
from pennylane_qgen.studies.statistics import Scores
from pennylane_qgen.studies.uncertainty import Interval, holm
from pennylane_qgen.studies.verdicts import with_interval

STUDY = runpy.run_path(str(ROOT / "benchmarks/study_verdicts.py"))


def rates(rule, case, model, n):
    return STUDY["rates"](STUDY[rule], case, [STUDY[model]], n)[0]


class Echo:
    def predict(self, X):
        return X[:, 1:]


def scored(labels, predicted, groups=None, scoring=None, n_splits=1):
    inputs = np.column_stack([np.sqrt(np.arange(len(labels))), predicted])
    data = Data.of(
        (inputs, labels), groups, "regression" if labels.dtype == float else "classification"
    )
    scorer, rng = Scorer.of(data.target, scoring), np.random.default_rng(0)
    samples = map(data.fixed.take, np.split(data.fixed.rows, n_splits))
    parts = [scorer.evaluate(Echo(), sample, data.fixed, rng) for sample in samples]
    return Scores(parts, range(n_splits), data.target)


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
    scores = scored(labels, predicted, np.arange(len(labels)) // copies, scoring)
    exact = 2 * scipy.stats.fisher_exact(np.reshape(counts, (2, 2)), "greater").pvalue
    tolerance = 3 * 2 * np.sqrt(exact / 2 / (199 if scoring else 999))
    assert scores.luck_p_value() == pytest.approx(exact, abs=tolerance)
    assert scores.estimate == pytest.approx(balanced_accuracy_score(labels, predicted))


def test_copies_make_an_interval_no_narrower():
    labels = np.arange(20) % 2
    once, copied = scored(labels, labels).interval(), np.repeat(labels, 5)
    assert scored(copied, copied, np.arange(100) // 5).interval().low == pytest.approx(once.low)
    assert once.estimate == once.high == 1 and 0.7 < once.low < 0.85


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_a_regressions_interval_is_as_wide_as_the_bootstraps(scoring):
    rng = np.random.default_rng(0)
    y = rng.normal(size=(400, 2)) * [1, 30]
    predicted = y + rng.normal(size=y.shape) * [0.5, 20]
    metric = (lambda a, b: -abs(a - b).mean()) if scoring else r2_score
    draws = [metric(y[rows], predicted[rows]) for rows in rng.integers(400, size=(300, 400))]
    found = scored(y, predicted, scoring=scoring).interval()
    assert found.estimate == pytest.approx(metric(y, predicted))
    assert found.high - found.low == pytest.approx(2 * 1.96 * np.std(draws), rel=0.25)


def folds(rng, accuracies, n):
    labels = np.arange(n * len(accuracies)) % 2
    predicted = np.where(rng.random(len(labels)) < np.repeat(accuracies, n), labels, 1 - labels)
    return scored(labels, predicted, n_splits=len(accuracies))


def test_fits_that_vary_widely_get_the_paired_t_test():
    rng = np.random.default_rng(0)
    first, second = folds(rng, [0.6, 1, 0.9, 0.7, 1], 4000), folds(rng, [0.7] * 5, 4000)
    expected = scipy.stats.ttest_rel(*([p.score for p in each.parts] for each in (first, second)))
    found = first.minus(second)
    assert found.estimate / found.standard_error == pytest.approx(expected.statistic)
    assert found.p_value == pytest.approx(expected.pvalue, rel=0.03)


def test_models_that_always_agree_on_a_few_rows_may_still_differ():
    scores = folds(np.random.default_rng(0), [1] * 5, n=4)
    assert scores.minus(scores).interval().high > 0.1


def test_labels_are_reused_by_folds_and_not_in_time():
    rows = Data.of((np.sqrt(np.arange(60)), np.arange(60) % 2)).fixed
    for splitter, expected in [(KFold(5), 1), (KFold(2), 1), (TimeSeriesSplit(), 0)]:
        splits = [Rows(rows, *pair) for pair in splitter.split(rows.rows)]
        assert label_reuse(splits) == pytest.approx(expected)


@pytest.mark.parametrize("counts", [[99, 1], [80] + [1] * 12], ids=["one", "twelve"])
def test_singling_out_rare_rows_is_not_memorizing(counts):
    y = np.repeat(np.arange(len(counts)), counts)
    data = np.random.default_rng(0).normal(size=(len(y), 20 if len(counts) == 2 else 4)), y
    audit = qg.audit(STUDY["Centroid"], data, questions="memorizes", executor="serial")
    found = audit.findings["memorizes"]
    assert found.estimate > 0.9 and found.answer == "unclear" and "rare classes" in found.sentence


def test_tiny_scores_keep_their_digits_and_zero_is_plain():
    assert with_interval(Interval(0, -2e-4, 1e-13)) == "0 (95% interval -2.00e-04 to 1.00e-13)"
    assert with_interval(Interval(0, -0.1, 0.1)) == "0.00 (95% interval -0.10 to 0.10)"


def test_holms_correction():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])


# At most 8% of 200 data sets: a rule whose true rate is 15% passes one time in 500, and one whose
# rate is 4% fails one time in 400.
N_DATA_SETS, MOST_FALSE = 200, 0.08


@pytest.mark.thorough
def test_the_limit_catches_a_real_leak_and_the_search_stops_it(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    study = runpy.run_path(str(ROOT / "benchmarks/study_dependence.py"))
    shares, case = study["shares"], study["DEPENDENT"]["patients who vary by 0.55 in four"]
    # Trusting these rows, the nearest centroid is wrong about 15% of the time.
    assert shares(case, 0, N_DATA_SETS, independent=True).min() > MOST_FALSE
    assert shares(case, 0, N_DATA_SETS).max() <= MOST_FALSE


@pytest.mark.parametrize(
    ("rule", "truth", "case", "model"),
    [
        ("learns", "NOISE", "200 rows", "Neighbour"),
        slow("learns", "NOISE", "24 rows", "Centroid"),
        slow("learns", "NOISE", "60 groups of 1 to 8 near-copies", "Neighbour"),
        slow("learns", "NUMERIC_NOISE", "200 rows, Cauchy", "Line"),
        slow(
            "learns",
            "NUMERIC_NOISE",
            "one random walk from four others, split in time",
            "Neighbours",
        ),
        slow("learns", "TIMED_NOISE", "features that drift, and labels in runs", "Neighbour"),
        slow("memorizes", "NOISE", "24 rows", "Centroid"),
        slow("compares", "EQUAL", "200 rows", "Neighbour"),
        slow("compares", "EQUAL", "200 rows", "Erratic"),
    ],
)
def test_false_claims_are_rare(rule, truth, case, model):
    found = rates(rule, STUDY[truth][case], model, N_DATA_SETS)
    assert all(rate <= MOST_FALSE for claim, rate in found.items() if claim != "covers")


def test_true_claims_are_made():
    assert rates("learns", STUDY["SHIFTED"], "Centroid", 30)["learns"] >= 0.7
    (unequal,) = STUDY["UNEQUAL"].values()
    assert rates("compares", unequal, "Centroid", 50)["beats"] >= 0.5
