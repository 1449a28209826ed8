import json
from pathlib import Path

import numpy as np
import pandas as pd
import pennylane as qml
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from support import qgen

import pennylane_qgen as qg
from pennylane_qgen.generalization import default_baselines
from pennylane_qgen.studies.data import Data
from pennylane_qgen.studies.designs import MOST_ROWS

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (300, 2))
X += 0.1 * np.sign(X)
LINEAR, PARITY = X[:, 0] > 0, X[:, 0] * X[:, 1] > 0
LINE = {"line": LogisticRegression(C=100)}


def run(model, data, **options):
    return qg.audit(model, data, **{"executor": "serial", "baselines": LINE, **options})


class Constant:
    def fit(self, X, y):
        self.label = y[0]

    def predict(self, X):
        return np.full(len(X), self.label)


def answers(audit):
    return [finding.answer for finding in audit.findings.values()]


@qml.qnode(qml.device("default.qubit"))
def features(X):
    qml.AngleEmbedding(np.pi / 2 + X, range(2), "Y")
    qml.CNOT([0, 1])
    return qml.expval(qml.Z(0)), qml.expval(qml.Z(1))


HYBRID = make_pipeline(
    FunctionTransformer(lambda X: np.column_stack(features(X))), LogisticRegression(C=1000)
)


def test_a_linear_task_needs_no_entanglement():
    assert answers(run(HYBRID, (X, LINEAR))) == ["yes", "no", "no", "no", "yes"]


def test_a_win_over_the_twin_alone_is_not_enough():
    audit = run(HYBRID, (X, PARITY))
    assert answers(audit) == ["yes", "no", "no", "no", "yes"]
    gains = audit.comparisons.set_index("name")["gain"]
    assert gains["twin without entanglement"] > 0.35 and gains["line"] > 0.35


def test_an_iqp_kernel_on_linear_data_learns_memorizes_and_loses():
    @qml.qnode(qml.device("qgen.statevector"))
    def states(X):
        qml.IQPEmbedding(X, range(10), n_repeats=2)
        return qml.state()

    class Kernel:
        def fit(self, X, y):
            self.states = states(X)
            self.svm = SVC(kernel="precomputed").fit(
                abs(self.states.conj() @ self.states.T) ** 2, y
            )

        def predict(self, X):
            return self.svm.predict(abs(states(X).conj() @ self.states.T) ** 2)

    points = np.random.default_rng(1).uniform(-1, 1, (400, 10))
    points = points[np.abs(points.sum(1)) > 0.2][:300]
    audit = run(lambda seed: Kernel(), (points, points.sum(1) > 0), twin=False)
    assert answers(audit)[:3] == ["yes", "yes", "no"]
    assert "It loses" in audit.findings["beats_baselines"].sentence


def test_what_was_not_tested_says_how_to_test_it():
    audit = run(SVC(kernel="precomputed"), (X @ X.T, LINEAR), baselines=None)
    assert answers(audit) == ["yes", "no", "not tested", "not tested", "not tested"]
    assert "SVC(kernel=function)" in str(audit.findings) and "twin=" in str(audit.findings)


def test_a_twin_of_your_own_a_scorer_and_a_failing_baseline():
    baselines = {"broken": qg.generalization.FidelitySVM(), **LINE}
    with pytest.warns(UserWarning, match="5 of .* fits failed"):
        audit = run(
            SVC(), (X, PARITY), twin=SVC(kernel="linear"), baselines=baselines, scoring="f1"
        )
    assert answers(audit) == ["yes", "no", "unclear", "yes", "not tested"]
    assert audit.score == "f1 score"
    assert "fits of broken failed" in audit.findings["beats_baselines"].sentence


def test_a_score_that_is_no_share_can_be_saved():
    audit = run(
        LogisticRegression(),
        (X, LINEAR),
        scoring="neg_brier_score",
        baselines={},
        twin=False,
        n_train=40,
    )
    assert audit.findings["learns"].answer == "yes" and -0.5 < audit.chance < -0.25
    json.dumps(audit.to_dict(), allow_nan=False)


def test_a_comparison_does_not_depend_on_the_scores_unit():
    def p_value(unit):
        def share(model, X, y):
            return unit * np.mean(model.predict(X) == y)

        options = {"scoring": share, "baselines": {"guess": DummyClassifier()}, "twin": False}
        return run(NearestCentroid(), (X, LINEAR), **options).findings["beats_baselines"].p_value

    assert np.log(p_value(0.01)) == pytest.approx(np.log(p_value(100)))


def test_slips_in_the_labels_are_pointed_out():
    class Signs(NearestCentroid):
        def predict(self, X):
            return np.where(super().predict(X), 1, -1)

    class Swapped(NearestCentroid):
        def predict(self, X):
            return ~super().predict(X)

    with pytest.raises(RuntimeError, match="values such as -1"):
        run(Signs(), (X, LINEAR), baselines={}, twin=False)
    assert "swapped" in str(run(Swapped(), (X, LINEAR), baselines={}, twin=False).findings)
    with pytest.raises(ValueError, match="same index in different orders"):
        qg.datasets.ArrayTask(pd.DataFrame(X), pd.Series(LINEAR)[::-1])


def test_a_column_of_names_does_not_hide_repeated_rows():
    table = pd.DataFrame(np.tile(X[:40], (5, 1)))
    for names in (range(200), [f"run {k}" for k in range(200)]):
        assert Data.of((table.assign(name=names), LINEAR[:200])).fixed.n_groups == 40
    assert (
        Data.of((np.column_stack([range(200), PARITY[:200]]), LINEAR[:200])).fixed.n_groups == 200
    )


def test_entanglement_that_is_only_in_the_input_is_not_tested():
    @qml.qnode(qml.device("default.qubit"))
    def embedded(X):
        qml.AmplitudeEmbedding(X, range(2), pad_with=1, normalize=True)
        return qml.probs()

    audit = run(
        make_pipeline(FunctionTransformer(lambda X: embedded(X)), SVC()), (X[:40], LINEAR[:40])
    )
    assert "Not tested: its only entanglement" in audit.findings["needs_entanglement"].sentence


def test_copies_do_not_count_as_labels_that_were_memorized():
    audit = run(KNeighborsClassifier(1), (np.tile(X[:50], (3, 1)), np.tile(LINEAR[:50], 3)))
    assert "40 groups (120 rows)" in audit.findings["memorizes"].sentence


def test_a_few_distinct_rows_are_not_memorized_and_torn_ones_give_nothing_away():
    audit = run(KNeighborsClassifier(1), (X > 0, PARITY), baselines={}, twin=False)
    assert audit.findings["memorizes"].answer == "unclear" and "only 4 distinct" in str(audit.notes)
    torn = np.vstack([X, X]), np.r_[LINEAR, ~LINEAR]
    assert "away" not in str(run(NearestCentroid(), torn, baselines={}, twin=False).notes)


def test_too_little_data_is_unclear():
    finding = run(NearestCentroid(), (X[:12], np.arange(12) % 2)).findings["learns"]
    assert finding.answer == "unclear"


def test_the_memorizing_curve_falls_where_covers_count_says():
    points = np.random.default_rng(0).normal(size=(400, 30))
    audit = run(LogisticRegression(C=1e4, max_iter=500), (points, points[:, 0] > 0), baselines={})
    curve = audit.memorizing_curve.set_index("n_train")["answer"]
    assert (curve.loc[:45] == "yes").all() and (curve.loc[150:] == "no").all()
    assert "labels on 40 rows, and falls" in audit.findings["memorizes"].sentence


class Angles:
    def sample(self, n, seed=None):
        angles = np.random.default_rng(seed).normal(size=(n, 2))
        return angles, np.arange(n) % 2


MANY = np.random.default_rng(0).normal(size=(600, 2)), np.arange(600) % 2


@pytest.mark.parametrize(
    ("data", "options", "most"),
    [
        (Angles(), {}, 30),
        ((X[:8], np.arange(8) % 2), {}, 20),
        (MANY, {"test": (X[:20], np.arange(20) % 2)}, 28),
        # Near-copies add the fits that ignore them.
        ((np.r_[MANY[0], MANY[0] + 1e-6], np.tile(MANY[1], 2)), {}, 30),
    ],
)
def test_an_audit_calls_fit_at_most_30_times(data, options, most):
    class Counted(Constant):
        def fit(self, X, y):
            calls.append(features(X[:1]))
            super().fit(X, y)

        def predict(self, X):
            features(X[:1])
            return super().predict(X)

    calls = []
    audit = run(lambda seed: Counted(), data, baselines={}, **options)
    assert len(calls) == len(audit.fits) + 3 <= most and audit.failures.empty
    assert "twin" in set(audit.fits["role"])


def test_a_twin_that_fails_is_listed_with_its_traceback():
    class Picky(LogisticRegression):
        def fit(self, X, y):
            if np.mean((X[:, 1] > 0) == y) < 0.9:
                raise ArithmeticError("no entanglement")
            return super().fit(X, y)

    model = make_pipeline(HYBRID[0], Picky(C=1000))
    with pytest.warns(UserWarning, match="5 of 15 fits failed"):
        audit = run(model, (X, PARITY), questions=["beats_baselines", "needs_entanglement"])
    assert audit.findings["needs_entanglement"].answer == "not tested"
    assert audit.failures["role"].tolist() == ["twin"] * 5
    assert "raise ArithmeticError" in audit.failures["traceback"][0]


def test_it_announces_its_fits_and_resumes(capsys):
    class Counted(NearestCentroid):
        def fit(self, X, y):
            with Path("count").open("a") as file:
                file.write("x")
            return super().fit(X, y)

    first = run(Counted(), (X, LINEAR), baselines={}, out="out")
    n_fits = len(Path("count").read_text())
    said = capsys.readouterr().err
    assert f"takes {n_fits - 3} fits" in said and "3 others" in said
    assert run(Counted(), (X, LINEAR), baselines={}, out="out").findings == first.findings
    # A fit of each training size is done again, as a check.
    assert len(Path("count").read_text()) <= n_fits + 4 + first.fits["n_train"].nunique()
    assert sorted(path.name for path in Path("out").glob("*.pdf")) == [
        *("confusion_matrix.pdf", "learning_curve.pdf", "memorizing_curve.pdf")
    ]


def test_notes_on_the_data():
    labels = np.where(np.arange(300) < 30, "ill", "well")
    table = pd.DataFrame(
        {"x": X[:, 0], "ward": labels == "ill", "age": np.where(PARITY, 1, np.nan)}
    )
    rows = [*range(300), 0, 1]
    audit = run(DummyClassifier(), (table.iloc[rows], labels[rows]), baselines={})
    notes = " ".join(audit.notes)
    assert "away: “ward”." in notes and "2 of 302" in notes and "gaps, in “age”" in notes
    assert "“well” would be right 89%" in notes
    assert audit.confusion.to_numpy().tolist() == [[0, 32], [0, 270]]


@pytest.mark.parametrize("kind", ["table", "images"])
def test_default_baselines_cope_with_raw_inputs(kind):
    inputs = np.tile(X, 8).reshape(300, 1, 4, 4)
    if kind == "table":
        side = np.where(X[:, 1] > 0, "north", None)
        inputs = pd.DataFrame({"x": 1e6 * X[:, 0], "side": side, "empty": np.nan, "id": range(300)})
        inputs = inputs.astype({"id": str}).assign(day=pd.Timestamp("2024-01-01"))
    models = default_baselines(kind)
    for name, labels in zip(models, [LINEAR, PARITY, PARITY], strict=False):
        assert models[name].fit(inputs[:200], labels[:200]).score(inputs[200:], labels[200:]) > 0.9


def test_a_task_of_states_gets_baselines_for_states():
    audit = run(KNeighborsClassifier(1), qg.datasets.IsingPhases(2), baselines=None, twin=False)
    assert audit.comparisons["name"].tolist()[1:3] == ["Pauli regression", "fidelity SVM"]
    assert answers(audit)[:2] == ["yes", "yes"] and audit.n_train == 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": (X, np.arange(300))}, "300 different values"),
        ({"data": (np.zeros(MOST_ROWS + 2), np.arange(MOST_ROWS + 2) % 2)}, "limited to 200,000"),
        ({"data": (np.zeros((9, 1)), np.arange(9) % 2)}, "Identical rows count as one"),
        ({"scoring": f1_score}, "make_scorer"),
        ({"n_train": 290}, "more than the 240"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        run(**{"model": SVC(), "data": (X, LINEAR), **options})


def test_the_command_audits_a_model_in_a_file():
    table = pd.DataFrame({"kind": LINEAR, "x": X[:, 0], "run": np.arange(300) // 5, "id": "a"})[:60]
    table.to_csv("table.csv", index=False, sep=";", decimal=",")
    Path("mine.py").write_text("from sklearn.svm import SVC\nmake = lambda seed: SVC()")
    options = "--label kind --groups run --drop id --model mine.py:make --workers 1"
    printed = qgen(f"audit table.csv {options}")
    found = json.loads(Path("runs/audit/audit.json").read_text())["findings"]["learns"]
    expected = run(SVC(), (table[["x"]], table["kind"]), groups=table["run"]).findings["learns"]
    assert (found["answer"], found["p_value"]) == ("yes", expected.p_value)
    assert "Does it learn? Yes." in printed and str(Path("runs/audit/report.html")) in printed
    for change, message in [
        ("--out runs/audit --seed 1", "another run"),
        ("--model mine.py:made", "defines no 'made'"),
        ("--model mine.py", "file.py:name"),
        ("--model mine.py:SVC", "SVC()"),
        ("--label x", "holds measurements"),
        ("--groups rum", "no column 'rum'"),
    ]:
        assert message in qgen(f"audit table.csv {options} {change}", exit_code=2)
    assert "neither a file nor a task" in qgen("audit clutser", exit_code=2)


def test_the_default_model_learns_a_rare_class_from_text_and_gaps():
    is_rare = (X[:, 0] > 0.7) & (X[:, 1] > 0)
    table = pd.DataFrame({"x": 500 + 90 * X[:, 0], "side": np.where(X[:, 1] > 0, "north", None)})
    table.loc[::25, "x"] = np.nan
    model = qg.auditing.TableClassifier(0).fit(table[:200], is_rare[:200])
    hits = model.predict(table[200:]) == is_rare[200:]
    assert min(hits[is_rare[200:]].mean(), hits[~is_rare[200:]].mean()) > 0.8
