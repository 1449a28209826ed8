import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pennylane as qml
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from support import qgen

import pennylane_qgen as qg

X = np.random.default_rng(0).uniform(-1, 1, (120, 2))
LINEAR, PARITY = X[:, 0] > 0, X.prod(1) > 0
NAMES = [r"[1] 50% & $x_1^2$ \input{a} #~", "*<b>θ--``中文 é</b>\n\n=1+1"]


def run(models, data, **options):
    return qg.compare(models, data, **{"executor": "serial", "baselines": {}, **options})


@pytest.fixture(scope="module")
def comparison():
    models = dict(zip(NAMES, [NearestCentroid(), KNeighborsClassifier(3)], strict=True))
    data = {"a_b": (X, LINEAR), "Qubits": (X, PARITY)}
    return run(models, data, cv=KFold(4), baselines={"@guess": DummyClassifier()})


def test_each_model_is_fitted_once_a_split_and_predicts_as_in_scikit_learn(comparison):
    assert len(comparison.fits) == 2 * 3 * 4
    found = comparison.predictions.query("data == 'Qubits' and model == @NAMES[1]")
    expected = cross_val_predict(KNeighborsClassifier(3), X, PARITY, cv=KFold(4))
    assert found.sort_values("row")["predicted"].tolist() == expected.tolist()


def test_pairs_are_corrected_and_ranks_are_means(comparison):
    pairs = comparison.pairs.query("against == 'model'")
    assert pairs["better"].tolist() == [None, NAMES[1]]
    assert pairs["p_value"].iloc[1] == pytest.approx(2 * pairs["uncorrected_p"].iloc[1])
    ranks = comparison.table.pivot(index="model", columns="data", values="score").rank(
        ascending=False
    )
    assert comparison.ranks.to_dict() == ranks.mean(axis=1).to_dict()
    assert f"On Qubits, {NAMES[1]} beats" in " ".join(comparison.differences)


def test_names_stay_text_in_every_file(comparison):
    page = comparison.save("out").read_text()
    assert "&lt;b&gt;θ" in page and "<b>" not in page
    assert "'@guess" in pd.read_csv("out/table.csv")["model"].tolist()
    json.loads(Path("out/comparison.json").read_text(), parse_constant=pytest.fail)


def test_the_latex_compiles(comparison):
    if not shutil.which("pdflatex"):
        pytest.skip("LaTeX is not installed")
    scores = {name: 1e-7 * comparison.table[name] for name in ("score", "score_low", "score_high")}
    marked = replace(comparison, table=comparison.table.assign(**scores, is_doubted=True))
    tables = comparison.to_latex() + marked.to_latex()
    opening = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    Path("paper.tex").write_text(f"{opening}\n{tables}\\end{{document}}")
    command = [
        "pdflatex",
        "-no-shell-escape",
        "-interaction=nonstopmode",
        "-halt-on-error",
        "paper",
    ]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=200)
    assert done.returncode == 0, done.stdout


def test_sizes_are_counted_from_the_circuit():
    @qml.qnode(qml.device("default.qubit"))
    def circuit(x, weights):
        qml.AngleEmbedding(x, [0, 1])
        qml.BasicEntanglerLayers(weights, range(3))
        qml.IsingZZ(0.3, [0, 2])
        return qml.expval(qml.Z(0))

    clf = qg.Classifier(qg.models.QNodeModel(circuit, (2, 3)), qg.Adam(epochs=1))
    options = {"test": (X[20:40], LINEAR[20:40]), "repeats": 1}
    result = run({"ring": clf}, (X[:20], LINEAR[:20]), **options)
    sizes = result.table.loc[0, ["qubits", "weights", "two_qubit_gates"]]
    assert sizes.tolist() == [3, 6, 2 * 3 + 2] and "qgen.statevector" in result.methods
    plain = run({"ring": clf}, (X[:20], LINEAR[:20]), accelerate=False, **options)
    assert "qgen.statevector" not in plain.methods and plain.predictions.equals(result.predictions)


def test_a_model_with_a_failed_fit_never_wins():
    class Fragile(KNeighborsClassifier):
        def fit(self, X_train, y):
            if X[0, 0] not in X_train:
                raise FloatingPointError("diverged")
            return super().fit(X_train, y)

    models = {"fragile": Fragile(), "guess": DummyClassifier(), "broken": KNeighborsClassifier(999)}
    with pytest.warns(UserWarning, match="6 of 15 fits failed"):
        result = run(models, (X, LINEAR))
    assert result.pairs["better"].isna().all() and result.ranks.index[0] == "guess"
    assert r"\dagger" in result.to_latex() and "diverged" in result.to_html()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": [Ridge()]}, "dict by name"),
        ({"models": {"a": NearestCentroid(), "b": Ridge()}}, "'b' is a regressor"),
        ({"models": {"a": {"one": Ridge()}}}, "no entry for the data set 'two'"),
        ({"groups": np.arange(120)}, "must be a dict"),
        ({"cv": {"tow": 3}}, "entry 'tow'"),
        ({"baselines": {"a": NearestCentroid()}}, "Rename"),
    ],
)
def test_bad_input(options, message):
    data = {"one": (X, LINEAR), "two": (X, PARITY)}
    with pytest.raises((TypeError, ValueError), match=message):
        run(**{"models": {"a": NearestCentroid()}, "data": data, **options})


def test_the_command():
    for name, labels in {"line": LINEAR, "xor": PARITY}.items():
        pd.DataFrame({"u": X[:, 0], "v": X[:, 1], "label": labels}).to_csv(
            f"{name}.csv", index=False
        )
    Path("mine.py").write_text(
        "from sklearn.svm import SVC\nradial = SVC()\nmore = {'flat': SVC(kernel='linear')}"
    )
    options = "--model mine.py:radial --model mine.py:more --no-baselines --workers 1"
    assert "On xor, radial beats flat" in qgen(f"compare line.csv xor.csv {options}")
    assert "{radial} &" in Path("runs/compare/table.tex").read_text()


def test_leaking_scores_are_marked_and_never_bold():
    models = {"near": KNeighborsClassifier(1), "centroid": NearestCentroid()}
    leaky = run(models, (X, PARITY), test=(X, PARITY))
    latex = leaky.to_latex()
    assert r"\mathbf" not in latex and latex.count(r"\ddagger") == 2
    assert "repeat a training row" in leaky.methods


def test_errors_in_small_units_keep_their_digits():
    models = {"tight": Ridge(), "loose": Ridge(100)}
    result = run(
        models, (X, 1e-4 * X[:, 0]), scoring="neg_mean_squared_error", cv=KFold(2), repeats=1
    )
    for score in result.table["score"]:
        assert f"{score:.2e}" in str(result)


def test_a_classifier_is_not_scored_as_a_regressor_because_it_comes_second():
    with pytest.raises(ValueError, match="'b' is a classifier"):
        run({"a": Ridge(), "b": NearestCentroid()}, (X, LINEAR.astype(int)))


def test_a_model_that_starts_from_trained_weights_is_named():
    frozen = FrozenEstimator(KNeighborsClassifier(1).fit(X, PARITY))
    result = run({"frozen": frozen, "new": NearestCentroid()}, (X, PARITY))
    assert [note.split()[0] for note in result.notes] == ["frozen"]
    assert "can't rule out" in result.methods
