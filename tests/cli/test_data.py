import html
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support import qgen

from pennylane_qgen.cli.data.opening import open_data
from pennylane_qgen.cli.data.reading import Reading

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "Class": ["ripe", "Ripe", "raw", "ripe"] * 10,
        "row": RNG.permutation(40),
        "PlantId": 7 * np.arange(40) + 100,
        "year": 1980 + np.arange(40),
        "mass": RNG.normal(size=40),
        "<site>": ["Zürich", "Köln"] * 20,
    }
)
PIXELS = RNG.integers(256, size=(12, 4, 4), dtype=np.uint8)


def load(name, target="classification", **options):
    return open_data(name, Reading(**options), 0, target, 0, None)


def test_the_command_and_its_report_say_what_was_read():
    Path("t.csv").write_text(f"Run 7\n{TABLE.to_csv(index=False)}", "cp1252")
    Path("mine.py").write_text("from sklearn.dummy import DummyClassifier\nm = DummyClassifier()")
    assert "cp1252" in qgen("audit t.csv", exit_code=2)
    assert "merge_labels" in qgen("audit t.csv --encoding cp1252", exit_code=2)
    options = "--model mine.py:m --question learns --workers 1 --out out"
    printed = qgen(f"audit t.csv --merge-labels --drop year --encoding cp1252 {options}")
    report = Path("out/report.html").read_text("utf-8")
    for phrase in [
        "40 rows from t.csv",
        "the column 'Class', with the classes 'raw' (10), 'ripe' (30)",
        "The 2 features are 'mass', '<site>'",
        "1 of the lines",
        "'year' (--drop)",
        "'PlantId', which only numbers",
    ]:
        assert phrase in printed and phrase in html.unescape(report)
    assert "<site>" not in report


def test_serial_numbers_are_no_features_unless_they_are_asked_for():
    TABLE.to_csv("t.csv", index=False)
    loaded = load("t.csv", "regression", label="mass")
    assert list(loaded.data[0]) == ["Class", "year", "<site>"]
    np.testing.assert_allclose(loaded.data[1], TABLE["mass"])
    loaded = load("t.csv", "regression", label="mass", keep=["PlantId"], time="row", test="none")
    assert loaded.data[0]["PlantId"].tolist() == TABLE.sort_values("row")["PlantId"].tolist()


@pytest.mark.parametrize("given", [{"time": "MASS"}, {"groups": "mass"}, {"drop": ["row", "mass"]}])
def test_the_label_serves_no_other_option(given):
    TABLE.to_csv("t.csv", index=False)
    with pytest.raises(ValueError, match=f"--{next(iter(given))} names the column 'mass', which"):
        load("t.csv", "regression", label="mass", **given)


def test_one_column_may_give_the_times_and_the_groups():
    TABLE.assign(year=TABLE["row"] // 4).to_csv("t.csv", index=False)
    loaded = load("t.csv", "regression", label="mass", time="year", groups="year")
    assert "year" not in loaded.data[0]
    assert loaded.options["groups"].tolist() == [k // 4 for k in range(40)]


def test_patients_in_both_files_are_not_taken_for_learning():
    rng = np.random.default_rng(0)
    centres, sick = rng.normal(size=(40, 6)), np.arange(40) % 2
    for name in ("train.csv", "test.csv"):
        visits = pd.DataFrame(centres + rng.normal(0, 0.3, centres.shape)).add_prefix("x")
        visits.assign(patient=7 + np.arange(40), label=sick).to_csv(name)
    Path("mine.py").write_text("from sklearn.svm import SVC\nm = SVC(C=100)")
    options = "--model mine.py:m --question learns --workers 1 --groups patient"
    printed = qgen(f"audit train.csv --test test.csv {options}")
    assert "Does it learn? Unclear" in printed and "share a group" in printed


def test_a_test_file_gets_the_same_columns_and_spellings():
    TABLE[TABLE["Class"] != "Ripe"].to_csv("train.csv", index=False)
    TABLE.iloc[:3, ::-1].assign(PlantId=[1, 2, 3]).to_csv("test.csv", index=False)
    loaded = load("train.csv", test="test.csv", merge_labels=True)
    assert list(loaded.options["test"][0]) == list(loaded.data[0]) and len(loaded.data[1]) == 30
    assert loaded.options["test"][1].tolist() == ["ripe", "ripe", "raw"]
    TABLE.drop(columns="mass").to_csv("test.csv", index=False)
    with pytest.raises(ValueError, match=r"only one of the two files .*'mass'"):
        load("train.csv", test="test.csv", merge_labels=True)


def test_a_libsvm_test_file_may_lack_features():
    Path("a").write_text("1 0:5 2:7\n-1 1:6\n")
    Path("a.t").write_text("1 1:8\n")
    assert load("a", test="a.t").options["test"][0].to_numpy().tolist() == [[0, 8, 0]]


@pytest.mark.parametrize(("inputs", "kind"), [(PIXELS, "images"), (PIXELS[:, 0], None)])
def test_a_data_sets_own_test_part(inputs, kind):
    y = np.arange(12) % 2
    np.savez("d.npz", x_test=inputs[8:], y_test=y[8:], x_train=inputs[:8], y_train=y[:8])
    whole, split = load("d.npz", test="none"), load("d.npz", test="own")
    assert (
        whole.options.get("kind") == kind
        and whole.options["test"] is None
        and len(split.data[1]) == 8
    )
    assert np.array_equal(split.options["test"][0], whole.data[0][8:])


def test_a_table_of_file_names_and_labels_means_its_images():
    for k, pixels in enumerate(PIXELS):
        Image.fromarray(pixels).save(f"{k}.png")
    table = pd.DataFrame({"file": [f"{k}.png" for k in range(12)], "label": np.arange(12) % 2})
    table.to_csv("labels.csv", index=False)
    np.testing.assert_allclose(load("labels.csv").data[0][:, 0], PIXELS / 255, atol=1e-6)
    table.assign(area=RNG.random(12)).to_csv("labels.csv", index=False)
    assert list(load("labels.csv").data[0]) == ["area"]
