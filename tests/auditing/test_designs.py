"""Regression, the user's own splits, and what keeps an audit's answers honest."""

import json
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import Ridge
from sklearn.metrics import (
    balanced_accuracy_score,
    log_loss,
    make_scorer,
    mean_absolute_error,
    r2_score,
)
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    TimeSeriesSplit,
)
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, scale
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor
from support import qgen

import pennylane_qgen as qg

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 3))
AMOUNTS = 400 + 30 * (X[:, 0] + 0.4 * RNG.normal(size=150))
CLASSES = np.where(AMOUNTS > 400, "high", "low")


def run(model, data, questions=("learns",), **options):
    options = {"executor": "serial", "baselines": {}, "progress": False, **options}
    return qg.audit(model, data, questions=questions, **options)


def own_predictions(audit):
    return audit.predictions.query("role == 'model' and repeat == 0").sort_values("row")


def test_a_regression_gets_every_answer_in_r2():
    questions = ["learns", "memorizes", "beats_baselines"]
    options = {"baselines": {"line": Ridge()}, "scoring": ["r2", "neg_mean_absolute_error"]}
    audit = run(KNeighborsRegressor(1), (X, AMOUNTS), questions, **options)
    assert [finding.answer for finding in audit.findings.values()] == ["yes", "yes", "no"]
    predicted = own_predictions(audit)["predicted"]
    assert audit.findings["learns"].estimate == pytest.approx(r2_score(AMOUNTS, predicted))
    error = audit.comparisons["test_neg_mean_absolute_error"][0]
    assert error == pytest.approx(-mean_absolute_error(AMOUNTS, predicted))
    assert "predicted_against_true" in audit.plots and audit.confusion is None
    json.dumps(audit.to_dict(), allow_nan=False)


def test_several_targets_and_a_model_without_tags():
    class Plain:
        def fit(self, X, y):
            self.weights = np.linalg.lstsq(X, y)[0]

        def predict(self, X):
            return X @ self.weights

    targets = X[:, :2] + RNG.normal(size=(150, 2)) * [0.1, 1]
    with pytest.raises(ValueError, match="target='regression'"):
        run(lambda seed: Plain(), (X, targets))
    audit = run(lambda seed: Plain(), (X, targets), target="regression")
    predicted = own_predictions(audit)[["predicted_0", "predicted_1"]]
    assert audit.findings["learns"].estimate == pytest.approx(r2_score(targets, predicted))


@pytest.mark.parametrize("as_input", [np.asarray, pd.DataFrame, "kernel"])
def test_a_fixed_test_set_is_never_trained_on(as_input):
    model, (train, test) = SVC(kernel="linear"), (X[:100], X[100:])
    expected = model.fit(train, CLASSES[:100]).predict(test)
    if as_input == "kernel":
        model, train, test = SVC(kernel="precomputed"), train @ train.T, test @ train.T
    else:
        train, test = as_input(train), as_input(test)
    audit = run(model, (train, CLASSES[:100]), ["learns", "memorizes"], test=(test, CLASSES[100:]))
    assert own_predictions(audit)["predicted"].tolist() == expected.tolist()
    assert own_predictions(audit)["row"].tolist() == list(range(50))
    score = balanced_accuracy_score(CLASSES[100:], expected)
    assert audit.findings["learns"].estimate == pytest.approx(score)
    assert audit.fits["n_train"].max() == 100 and "fixed test set of 50 rows" in audit.methods


def test_a_test_set_that_repeats_the_training_rows_stops_a_yes():
    finding = run(SVC(), (X[:100], CLASSES[:100]), test=(X[50:], CLASSES[50:])).findings["learns"]
    assert finding.answer == "unclear" and finding.estimate > 0.8


VISITS = np.random.default_rng(0).permutation(150) % 15
PATIENTS = X[VISITS], VISITS % 2
NEAREST = KNeighborsClassifier(1)


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize("cv", [TimeSeriesSplit(), [(np.arange(100), np.arange(100, 150))]])
@pytest.mark.parametrize("shown_by", ["groups", "a column", "repeated measurements"])
def test_a_split_in_time_excuses_no_patient_on_both_sides(cv, shown_by):
    rows, y = PATIENTS
    if shown_by != "repeated measurements":
        rows = rows + 0.3 * X[::-1]
    if shown_by == "a column":
        rows = pd.DataFrame(rows, columns=list("abc")).assign(patient_id=VISITS)
    audit = run(NEAREST, (rows, y), cv=cv, groups=VISITS if shown_by == "groups" else None)
    finding = audit.findings["learns"]
    assert finding.answer == "unclear" and finding.estimate > 0.7
    assert "share a group" in finding.sentence


def test_only_the_user_can_say_that_a_series_takes_a_few_values_again():
    coarse = np.c_[VISITS // 2, VISITS % 2], VISITS % 2
    for independent, answer in (False, "unclear"), (True, "yes"):
        audit = run(NEAREST, coarse, cv=TimeSeriesSplit(), independent=independent)
        assert audit.findings["learns"].answer == answer


def test_groups_of_two_frames_are_matched_by_place_and_by_name():
    frames = [pd.DataFrame(X[rows]) for rows in (slice(100), slice(100, None))]
    train, test = ((each, each[0] > 0) for each in frames)
    groups = pd.concat([pd.Series(VISITS[:100]), pd.Series(VISITS[100:].astype(str))])
    assert "100.0% of the test rows" in " ".join(
        run(NEAREST, train, test=test, groups=groups).notes
    )
    y = pd.Series(CLASSES)[::-1]
    with pytest.raises(ValueError, match=r"groups\.loc"):
        run(NEAREST, (X[:100], y[:100]), test=(X[100:], y[100:]), groups=pd.Series(VISITS))


@pytest.mark.parametrize("dtype", [np.float32, np.uint16])
def test_test_images_must_have_the_same_white(dtype):
    images = (X > 0).astype(np.uint8).reshape(150, 1, 3)
    with pytest.raises(ValueError, match="one type and one scale"):
        run(
            NEAREST, (images[:100], CLASSES[:100]), test=(images[100:].astype(dtype), CLASSES[100:])
        )


def test_the_command_asks_about_names_that_are_in_both_files():
    names = [f"{k:03}" for k in range(150)]
    table = pd.DataFrame({"patient_id": names, "x": X[:, 0], "label": CLASSES})
    table.to_csv("train.csv", index=False)
    table[100:].assign(x=X[100:, 0] + 0.3).to_csv("test.csv", index=False)
    Path("mine.py").write_text("from sklearn.svm import SVC\nmodel = SVC()")
    command = "audit train.csv --test test.csv --model mine.py:model --question learns --workers 1"
    assert "50 test rows share" in qgen(command, exit_code=2)
    assert "Does it learn? Unclear" in qgen(f"{command} --groups patient_id")


def test_groups_must_line_up_with_all_the_rows():
    table, y, groups = pd.DataFrame(X)[::-1], pd.Series(CLASSES)[::-1], pd.Series(VISITS)
    for data in (table, y.to_numpy()), (table.to_numpy(), y):
        with pytest.raises(ValueError, match=r"groups\.loc"):
            run(NEAREST, data, groups=groups)
    with pytest.raises(ValueError, match="only the training rows"):
        run(NEAREST, (X[:100], CLASSES[:100]), test=(X[100:], CLASSES[100:]), groups=VISITS[:100])


@pytest.mark.parametrize("seed", [3, 5])
def test_rescaled_training_rows_in_a_test_set_stop_a_yes(seed):
    rng = np.random.default_rng(seed)
    rows, y = rng.normal(size=(100, 3)), rng.integers(2, size=100)
    finding = run(NEAREST, (scale(rows), y), test=(scale(rows[:50]), y[:50])).findings["learns"]
    assert finding.answer == "unclear" and finding.estimate > 0.9


def test_a_split_in_time_keeps_the_order_of_the_rows():
    class InOrder(Ridge):
        def fit(self, X, y):
            assert (np.diff(X[:, -1]) > 0).all()
            self.last_ = X[-1, -1]
            return super().fit(X[:, :-1], y)

        def predict(self, X):
            assert (np.diff(X[:, -1]) > 0).all() and X[-1, -1] >= self.last_
            return super().predict(X[:, :-1])

    audit = run(InOrder(), (np.c_[X, np.sqrt(np.arange(150))], AMOUNTS), cv=TimeSeriesSplit())
    assert audit.findings["learns"].answer == "yes" and audit.failures.empty
    assert "25 to 125 training rows" in audit.methods


def test_leaving_one_out_can_show_learning():
    assert run(Ridge(), (X[:40], AMOUNTS[:40]), cv=LeaveOneOut()).findings["learns"].answer == "yes"


def test_repeats_tell_the_luck_of_the_seed_from_that_of_the_split():
    class Shaky(NearestCentroid):
        def fit(self, X, y):
            self.share_ = np.random.rand() / 2  # noqa: NPY002
            return super().fit(X, y)

        def predict(self, X):
            return np.where(np.arange(len(X)) < self.share_ * len(X), "low", super().predict(X))

    once, steady = (run(NearestCentroid(), (X, CLASSES), repeats=k) for k in (1, 3))
    assert steady.findings["learns"].interval == pytest.approx(once.findings["learns"].interval)
    scores = once.fits.query("purpose == 'test'")["test_score"]
    assert steady.spread == pytest.approx({"seeds": 0, "splits": scores.std()})
    shaky = run(Shaky(), (X, CLASSES), repeats=6)
    assert 0.04 < shaky.spread["seeds"] < 0.15 and len(shaky.predictions) == 6 * 150


def test_a_search_is_named_with_what_it_chose():
    search = GridSearchCV(SVC(degree=2), {"kernel": ["poly", "linear"]}, cv=2)
    audit = run(search, (X, CLASSES), cv=KFold(3))
    assert audit.model == "SVC (tuned by GridSearchCV)" and "tuned kernel anew" in audit.methods
    assert audit.chosen["kernel"].tolist() == ["linear"] * 3
    assert run(SVC(), (X, CLASSES), name="mine").model == "mine"


def test_a_failed_fit_stops_a_yes():
    class Fragile(NearestCentroid):
        def fit(self, X_train, y):
            self.diverged_ = X[0, 0] not in X_train
            return super().fit(X_train, y)

        def predict(self, X):
            return np.full(len(X), np.nan) if self.diverged_ else super().predict(X)

    with pytest.warns(UserWarning, match="fits failed"):
        finding = run(Fragile(), (X, CLASSES)).findings["learns"]
    assert finding.answer == "unclear" and finding.sentence.startswith("1 of the 5 fits")


def test_fitting_a_few_outliers_is_not_memorizing():
    targets = np.r_[1e4, RNG.normal(size=149)]
    few_leaves, many = (
        run(DecisionTreeRegressor(max_leaf_nodes=n), (X[:50], targets[:50]), ["memorizes"], **test)
        for n in (3, None)
        for test in [{"test": (X[50:], targets[50:])}]
    )
    finding = few_leaves.findings["memorizes"]
    assert finding.estimate > 0.99 and finding.answer == "unclear"
    assert "few extreme targets" in finding.sentence
    assert many.findings["memorizes"].answer == "yes"


@pytest.mark.parametrize(
    ("model", "labels", "metric", "method"),
    [
        (Ridge(), AMOUNTS, mean_absolute_error, "predict"),
        (Ridge(), np.c_[AMOUNTS, -AMOUNTS], mean_absolute_error, "predict"),
        (NearestCentroid(), CLASSES, log_loss, "predict_proba"),
    ],
)
def test_a_scorer_that_prefers_mistakes_is_refused(model, labels, metric, method):
    def study(greater_is_better):
        scorer = make_scorer(metric, response_method=method, greater_is_better=greater_is_better)
        return qg.studies.Study.of(model, (X, labels), scoring=scorer)

    assert study(False).scorer.deciding is not None
    with pytest.raises(ValueError, match="greater_is_better=False"):
        study(True)


def test_test_sets_of_one_label_do_not_deny_that_a_perfect_model_learns():
    def accuracy(model, X, y):
        return np.mean(model.predict(X) == y)

    data = X + 9 * (CLASSES == "high")[:, None], CLASSES
    tests = np.array_split(np.flatnonzero(CLASSES == "high"), 2) + np.array_split(
        np.flatnonzero(CLASSES == "low"), 2
    )
    cv = [(np.setdiff1d(np.arange(150), test), test) for test in tests]
    alone, pooled = (
        run(NearestCentroid(), data, cv=cv, scoring=scoring).findings["learns"]
        for scoring in (accuracy, [None, accuracy])
    )
    assert (alone.answer, alone.estimate) == ("unclear", 1) and "only one label" in alone.sentence
    assert pooled.answer == "yes"


def test_the_seed_decides_a_splitter_that_has_none():
    first, again, other = (
        run(Ridge(), (X, AMOUNTS), cv=ShuffleSplit(3), seed=seed).predictions["row"].tolist()
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_splits_may_come_from_a_generator_and_their_gap_is_reported():
    audit = run(Ridge(), (X, AMOUNTS), cv=TimeSeriesSplit(3, gap=7).split(X))
    assert "3 splits" in audit.methods and "a gap of 7" in audit.methods


def test_targets_beyond_the_range_of_the_statistics_are_refused():
    for unit in (1e-170, 1e100):
        with pytest.raises(ValueError, match="other units"):
            run(Ridge(), (X, AMOUNTS * unit))


def test_early_stopping_does_not_hide_memorizing():
    settings = {"learning_rate": 1, "min_samples_leaf": 1, "max_iter": 6, "max_bins": 60}
    trees = HistGradientBoostingClassifier(early_stopping=True, validation_fraction=0.5, **settings)
    finding = run(trees, (X[:40], CLASSES[:40]), ["memorizes"]).findings["memorizes"]
    assert finding.answer == "yes" and "Early stopping was off" in finding.sentence


def test_a_replay_costs_no_fit_and_its_failure_loses_nothing():
    @contextmanager
    def flattened(trained):
        trained.model.coef_[:] = 0
        yield qg.studies.Replayed(notes={"rows": len(trained.test)})

    class Mine:
        key, title = "mine", "Do its slopes matter?"

        def arms(self, study):
            return {"model": study.arm(replays={"flat": flattened, "broken": lambda _: 1 / 0})}

        def judge(self, study, results):
            model, flat = results["model"], results["model"].replay("flat")
            assert flat.noted("rows") == [30] * 5 and flat.scores.estimate < 0
            assert "ZeroDivisionError" in model.replay("broken").first_error
            answer = "yes" if model.gain_over(flat).interval().low > 0 else "unclear"
            return qg.auditing.Section(qg.generalization.Finding(answer, ""), rivals=[flat])

    audit = run(Ridge(), (X, AMOUNTS), [Mine()])
    assert audit.findings["mine"].answer == "yes" and len(audit.fits) == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": ((X, CLASSES), (X, CLASSES))}, "as test="),
        ({"test": (X[:, :2], CLASSES)}, r"rows of shape \(2,\)"),
        ({"test": (X, AMOUNTS > 0)}, "like the training labels"),
        ({"test": (X, np.full(150, "odd"))}, "class 'odd'"),
        ({"test": (X, CLASSES), "cv": 3}, "either test= or cv="),
        ({"cv": [(range(90), range(80, 150))]}, "trains and tests on row 80"),
        ({"questions": ["lerns"]}, "'learns'"),
        ({"repeats": 0}, "repeats"),
        ({"model": Ridge(), "data": (X, np.ones(150))}, "same value in every row"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run(**{"model": SVC(), "data": (X, CLASSES), **options})


def test_the_command_takes_numbers_times_and_a_test_file():
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.permutation(150) // 2, "D")
    table = pd.DataFrame({"day": days, "x": X[:, 0], "price": AMOUNTS})
    table.to_csv("all.csv", index=False)
    table[["x", "price"]][:100].to_csv("train.csv", index=False)
    table[["x", "price"]][100:].to_csv("test.csv", index=False)
    Path("mine.py").write_text("from sklearn.linear_model import Ridge\nline = Ridge()")
    options = "--question learns --workers 1"
    printed = qgen(f"audit all.csv --time day --model mine.py:line --out timed {options}")
    assert (
        "Does it learn? Yes." in printed and "come after" in Path("timed/report.html").read_text()
    )
    printed = qgen(f"audit train.csv --test test.csv --repeats 1 --out fixed {options}")
    assert "Took this for regression" in Path("fixed/report.html").read_text()
    assert "TableRegressor" in printed and "Does it learn? Yes." in printed
    assert pd.read_csv("fixed/predictions.csv")["true"].tolist() == pytest.approx(AMOUNTS[100:])


@pytest.mark.parametrize(
    ("ours", "theirs"), [("{} kg", "{} g"), ("{}", "{}%"), ("${}", "{} €"), ("{}kg", "{}")]
)
@pytest.mark.parametrize("column", ["x", "price"])
def test_a_test_file_must_have_the_same_units(ours, theirs, column):
    table = pd.DataFrame({"x": X[:, 0] + 9, "price": AMOUNTS}).round(2)
    for name, form in [("train", ours), ("test", theirs)]:
        table.assign(**{column: table[column].map(form.format)}).to_csv(f"{name}.csv", index=False)
    assert "Write both alike" in qgen("audit train.csv --test test.csv", exit_code=2)
    Path("mine.py").write_text("from sklearn.linear_model import Ridge\nline = Ridge()")
    qgen("audit train.csv --test train.csv --model mine.py:line --question learns --workers 1")


def test_the_command_tests_images_on_their_own_test_part():
    labels = np.arange(40) % 2
    images = (RNG.integers(100, size=(40, 4, 4)) + 100 * labels[:, None, None]).astype(np.uint8)
    parts = {"x_train": images[:28], "y_train": labels[:28]}
    np.savez("set.npz", **parts, x_test=images[28:], y_test=labels[28:])
    Path("mine.py").write_text("from sklearn.dummy import DummyClassifier as D\nguess = D()")
    command = "compare set.npz --model mine.py:guess --no-baselines --workers 1 --repeats 1"
    for option, n_tested in {"--out own": 12, "--test none --out folds": 40}.items():
        qgen(f"{command} {option}")
        assert len(pd.read_csv(f"{option.split()[-1]}/predictions.csv")) == n_tested


class SecondColumn(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return X[:, 1]


@pytest.mark.parametrize("repeats", [1, 3])
def test_one_extreme_target_that_is_half_right_is_not_learning(repeats):
    is_extreme = np.arange(150) == 7
    data = np.c_[X[:, 0], 150 * is_extreme], X[:, 1] + 300 * is_extreme
    found = run(SecondColumn(), data, independent=True, repeats=repeats).findings["learns"]
    assert found.estimate > 0.7 and found.interval[0] < 0


def test_a_model_with_a_memory_needs_baselines_with_one():
    def smoothed(values):
        return lfilter([0.2], [1, -0.8], values, axis=0)

    def answer(baselines):
        model, data = make_pipeline(FunctionTransformer(smoothed), Ridge()), (X, smoothed(X[:, 0]))
        options = {"cv": TimeSeriesSplit(3), "baselines": baselines, "independent": True}
        return run(model, data, ["beats_baselines"], **options).findings["beats_baselines"]

    found = answer(None)
    assert found.answer == "unclear" and "rows before each one" in found.sentence
    assert answer({"a line": Ridge()}).answer == "yes"


def test_a_search_gets_the_groups_that_its_splits_need():
    search = GridSearchCV(SVC(), {"C": [1, 10]}, cv=GroupKFold(3))
    assert run(search, (X, CLASSES), groups=np.arange(150) // 3).findings["learns"].answer == "yes"
