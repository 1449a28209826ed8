from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pennylane_qgen.datasets import read_table
from pennylane_qgen.datasets.tables import cells

TABLE = pd.DataFrame(
    {
        "mass": [0.1, -2.25, np.nan, 1234.5, 7.125, 3.0],
        "count": [1, 20, 300, 4000, 5, 6],
        "site": ["Zürich", "New York, NY", "Zürich", np.nan, "New York, NY", "Zürich"],
        "phase": ["None", "gas", "gas", "None", "gas", "None"],
    }
)
CSV = TABLE.to_csv(index=False)
GERMAN = TABLE.to_csv(index=False, sep=";", decimal=",")
HEADER, *LINES = CSV.splitlines(keepends=True)


def read(content, name="table.csv", **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    X, y = read_table(name, **options)
    return pd.concat([X, y], axis=1)


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        GERMAN,
        GERMAN.replace("1234,5", "1.234,5").replace("4000", "4.000"),
        TABLE.to_csv(index=False, decimal=","),
        TABLE.to_csv(index=False, sep="\t").encode("utf-16"),
        TABLE.to_csv(index=False, sep=" ", na_rep="NA"),
        TABLE.to_csv(na_rep="?"),
        CSV.replace("\n", "\r\n").encode("utf-8-sig"),
        GERMAN.encode("cp1252"),
        CSV.replace("1234.5", '"1,234.5"').replace("-2", "−2"),
        CSV.replace("ü", "u\u0308").replace("gas", " gas "),
        f"Run 7, second day\n\n{CSV}",
        f"sep=;\nRun 7;;;\nExported:;today;;\n;;;\n{GERMAN};;;\nSource: the lab;;;\n",
        "".join([HEADER, *LINES[:3], "\n,,,\n# a pause\n", HEADER, *LINES[3:]]),
        CSV.replace("\n", ",\n"),
    ],
    ids=range(15),
)
def test_every_way_of_saving_gives_the_same_table(content):
    pd.testing.assert_frame_equal(read(content), TABLE)


def test_workbooks_and_parquet():
    TABLE.to_parquet("table.parquet")
    with pd.ExcelWriter("table.xlsx") as book:
        pd.DataFrame(["Read me"]).to_excel(book, sheet_name="Notes", index=False, header=False)
        TABLE.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        book.sheets["Data"]["B1"] = "Run 7"
    for name in ("table.parquet", "table.xlsx"):
        pd.testing.assert_frame_equal(pd.concat(read_table(name), axis=1), TABLE)
    with pd.ExcelWriter("table.xlsx", mode="a") as book:
        TABLE[:4].to_excel(book, sheet_name="More", index=False)
    with pytest.raises(ValueError, match=r"\['Data', 'More'\]. Choose one"):
        read_table("table.xlsx")
    assert len(read_table("table.xlsx", sheet="More")[1]) == 4


@pytest.mark.parametrize("text", [CSV, GERMAN])
def test_without_a_header_no_row_is_lost(text):
    expected = TABLE.set_axis([f"column_{k}" for k in (1, 2, 3, 4)], axis=1)
    pd.testing.assert_frame_equal(read(text.partition("\n")[2]), expected)


@pytest.mark.parametrize("names", ["0,1,2,3", "400,410,420,kind"])
def test_a_header_of_numbers(names):
    assert list(read(f"{names}\n" + "0.5,0.2,0.1,1\n0.5,0.7,0.1,1\n" * 2)) == names.split(",")


def test_numbers_are_read_exactly_and_without_their_unit():
    values = np.random.default_rng(0).normal(size=50)
    table = read("x,w,y\n" + "".join(f"{v!r},{k}.5 kg,1\n" for k, v in enumerate(values.tolist())))
    assert np.array_equal(table["x"], values) and table["w"].sum() == 1250


@pytest.mark.parametrize(
    "labels",
    [
        ["≤50K", ">50K"],
        ["✓", "✗"],
        ["|0⟩", "|1⟩"],
        ["250.1", "250.10"],
        ["01", "1"],
        ["1E2", "10E1"],
    ],
)
def test_labels_stay_as_they_are_written(labels):
    table = read("θ,y\n" + "".join(f"−{k}.5,{labels[k % 2]}\n" for k in range(60)))
    assert table["y"].tolist() == labels * 30 and table["θ"][1] == -1.5


def test_bits_stay_text_and_a_whole_label_may_have_a_point():
    table = read("bits,y\n0010,1\n1000,1.0\n0001,0\n", header=True)
    assert table.to_dict("list") == {"bits": ["0010", "1000", "0001"], "y": [1, 1, 0]}


def test_row_numbers_from_r_and_a_label_in_the_index():
    table = read('"x" "y"\n"1" 1.5 "a"\n"2" 2.5 "b"\n')
    assert table.to_dict("list") == {"x": [1.5, 2.5], "y": ["a", "b"]}
    TABLE.set_index("phase").to_parquet("table.parquet")
    pd.testing.assert_frame_equal(pd.concat(read_table("table.parquet", "phase"), axis=1), TABLE)


def test_options_choose_the_label_and_settle_what_is_ambiguous():
    assert list(read(CSV, label=" COUNT")) == ["mass", "site", "phase", "count"]
    assert read("x;y\n1.234;a\n", decimal=",")["x"][0] == 1234
    assert read("x;y\n1.234;a\n", decimal=".")["x"][0] == 1.234
    assert [len(read("a,b\nc,d\ne,f\n", header=each)) for each in (True, False)] == [2, 3]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("x;y\n1.234;a\n2.500;b\n", {}, "row 2 of the column 'x', '1.234' could have"),
        ("a,b\nc,d\ne,f\n", {}, "could be a header or data"),
        (CSV.replace("7.125", "7.1x5"), {}, "'mass' holds numbers, but row 6 has '7.1x5'"),
        (GERMAN.replace("7,125", "7.12"), {}, "row 6 has '7.12'"),
        (CSV + "1244,4332,,\n", {}, "'phase' has no value in 1 of its rows, first in row 8"),
        (CSV + "1,2,Paris, France,gas\n", {}, "row 8 has 'gas' in column 5"),
        (CSV + '1,2,"Paris,gas\n', {}, "never closed"),
        (CSV.replace("count", "mass"), {}, "two columns are named 'mass'"),
        (CSV, {"label": "fase"}, "no column 'fase'.*'phase'"),
        ("x,y\n" + "<0.1,a\n0.5,b\n0.7,b\n" * 9, {}, "row 2 has '<0.1'"),
        ("x,y\n(0.5+0.3j),a\n(1-2j),b\n", {"header": True}, "complex"),
        (CSV + "1244,4332,,Total\n", {}, "row 8 is a 'Total' row"),
        ("", {}, "two rows"),
        (HEADER, {}, "two rows"),
        (bytes(range(256)), {}, "not text"),
        (CSV, {"name": "table.xlsx"}, "not an .xlsx"),
        (CSV, {"name": "table.parquet"}, "table.parquet"),
    ],
    ids=range(17),
)
def test_the_error_names_the_cause(content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


def test_size_limits(monkeypatch):
    with Path("huge.csv").open("wb") as file:
        file.truncate(cells.MOST_BYTES + 1)
    with pytest.raises(MemoryError, match="limited to"):
        read_table("huge.csv")
    monkeypatch.setattr(cells, "MOST_CELLS", 20)
    with pytest.raises(MemoryError, match="7 rows of 4"):
        read(CSV)
