import bz2
import gzip
import io
import lzma
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from sklearn.datasets import dump_svmlight_file

from pennylane_qgen.datasets import files, read_table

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
        TABLE.to_csv(index=False, sep=" ", decimal=",", na_rep="NA"),
        CSV.replace("1234.5", '"1,234.5"').replace("-2", "−2"),
        CSV.replace("ü", "u\u0308").replace("gas", " gas "),
        f"Run 7, second day\n\n{CSV}",
        f"sep=;\nRun 7;;;\nExported:;today;;\n;;;\n{GERMAN};;;\nSource: the lab;;;\n",
        "".join([HEADER, *LINES[:3], "\n,,,\n# a pause\n", HEADER, *LINES[3:]]),
        CSV.replace("\n", ",\n"),
        CSV.replace("\n", ",\n", 1),
        CSV.replace("\n", "\r"),
        TABLE.to_csv(index=False, sep=";", quoting=2).replace(";", "; "),
    ],
    ids=range(18),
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
        ("x;y\n1.234;a\n2.500;b\n", {}, "column 'x', row 2 has '1.234', which could have"),
        ("a,b\nc,d\ne,f\n", {}, "could be a header or data"),
        (CSV.replace("7.125", "7.1x5"), {}, "'mass' holds numbers, but row 6 has '7.1x5'"),
        (GERMAN.replace("7,125", "7.12"), {}, "row 6 has '7.12'"),
        (CSV + "1244,4332,,\n", {}, "'phase' has no value in 1 of its rows, first in row 8"),
        (CSV + "1,2,Paris, France,gas\n", {}, "row 8, .* has 5 cells, but the table has 4"),
        ("a,b,c\n5,2,3,7\n4,5,6,8\n", {}, "row 2 has '7' in column 4, which the header"),
        ("y,a,b\np,1,2\nq,3,4\np,5", {}, "row 4, .* has 2 cells.* cut off"),
        ("y,a,b\np,1,2\nq,3,4\np", {}, "row 4, .* cut off"),
        ("y,a,b\n" + "p,1,2\n" * 9000 + "q,3\np,1,2\n", {}, "row 9002, .* cut off"),
        ("y,a,b,c\np,1,2\nq,3,4\n", {}, "row 2, .* has 3 cells, but the table has 4"),
        ("x,y\n" + "1,a\n" * 9000 + '2,"b\n3,a\n', {}, "never closed"),
        ('{"a": 1, "y": 2}\n{"a": "x", "y": 2}', {"name": "table.jsonl"}, "one type a column"),
        ('{"a": 1, "y": 2}\n', {"name": "table.json"}, r"suffix \.jsonl"),
        (CSV + '1,2,"Paris,gas\n', {}, "never closed"),
        (CSV.replace("count", "mass"), {}, "two columns are named 'mass'"),
        (CSV, {"label": "fase"}, "no column 'fase'.*'phase'"),
        ("x,y\n" + "<0.1,a\n0.5,b\n0.7,b\n" * 9, {}, "row 2 has '<0.1'"),
        ("x,y\n(0.5+0.3j),a\n(1-2j),b\n", {"header": True}, "complex"),
        (CSV + "1244,4332,,Total\n", {}, "row 8 is a 'Total' row"),
        ("", {}, "is empty"),
        (HEADER, {}, "no rows of data"),
        ("".join([HEADER, "kg,1/s,,\n", *LINES]), {}, "row 2, .* a row of units"),
        ("price,y\n$5,0\n€7,1\n$9,0\n", {}, r"mixes \$ and €"),
        ("y a b\np 1 2\nq 3\np 4 5\n", {}, "an empty cell can't be seen"),
        ("x,y\n" + "1,a\n" * 30_000 + "1,a,b\n", {}, "row 30002, .* has 3 cells"),
        ("class,target,x\na,b,1\nb,a,2\n", {}, r"any of \['class', 'target'\]"),
        (CSV.replace("gas\n", "Gas\n", 1), {}, "'gas' and 'Gas' may be one class"),
        (CSV.encode("cp1252"), {"encoding": "utf-8"}, "not in utf-8"),
        (b"x,y\n" + b"1,a\n" * 30_000 + b"2,\xe9\n", {}, "line 30002 is not in utf-8"),
        (CSV, {"encoding": "klingon"}, "unknown encoding"),
        (gzip.compress(CSV.encode(), mtime=0)[:40], {"name": "table.csv.gz"}, "damaged"),
        (CSV, {"name": "table.pkl.gz"}, "damaged"),
        (CSV, {"name": "table.pkl"}, "pickles"),
        (CSV, {"name": "table.h5"}, r"\.h5 files are not read"),
        (CSV, {"name": "table.mat"}, "table.mat"),
        ('[{"a": 1, "y": 2}]', {"name": "table.txt"}, "JSON"),
        ('{"a": [1, 2], "y": 2}\n', {"name": "table.jsonl"}, "'a' holds lists"),
        (
            "@relation r\n@attribute t date\n@data\n2020\n",
            {},
            "ARFF whose attributes are numeric.*line 2",
        ),
        ("1,2 1:0.5 2:1\n", {}, "LIBSVM with one label"),
        (bytes(range(256)), {}, "not text"),
        (gzip.compress(CSV.encode(), mtime=0), {}, r"suffix, such as \.gz"),
        (CSV, {"name": "table.npy"}, "not NumPy's"),
        (CSV, {"name": "table.xlsx"}, "not an .xlsx"),
        (CSV, {"name": "table.parquet"}, "table.parquet"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_the_error_names_the_cause(content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


def test_size_limits_hold_for_what_a_file_unpacks_to(monkeypatch):
    monkeypatch.setattr(files, "MOST_BYTES", 50_000)
    np.savez_compressed("zeros.npz", X=np.zeros((5000, 4)), y=np.zeros(5000))
    scipy.io.savemat("zeros.mat", {"X": np.zeros((20_000, 4))}, do_compression=True)
    Path("ones.csv.xz").write_bytes(lzma.compress(b"1,1\n" * 20_000))
    pd.DataFrame(np.ones((1000, 3))).to_excel("ones.xlsx")
    Path("sparse.txt").write_text("1 1:1\n0 2000000000:1\n")
    Path("gaps.csv").write_text(("1," * 4000 + "1\n") * 2 + "\n" * 30_000)
    for name in ("zeros.npz", "zeros.mat", "ones.csv.xz", "ones.xlsx", "sparse.txt", "gaps.csv"):
        with pytest.raises(MemoryError, match="limited to"):
            read_table(name)


@pytest.mark.parametrize(
    "name",
    ["t.arff", "t.libsvm", "t_scale", "t.npz", "t.npy", "t.mat", "sparse.mat", "t.jsonl", "t.txt"],
)
def test_each_format_plain_and_compressed(name):
    rng = np.random.default_rng(0)
    X, y, file = (
        rng.normal(size=(12, 3)).round(9) * (rng.random((12, 3)) > 0.3),
        np.arange(12) % 3,
        io.BytesIO(),
    )
    rows = np.c_[X, y]
    head = "% é\n@RELATION r\n" + "".join(f"@attribute '{n} 1' numeric\n" for n in "abcd") + "@data"
    {
        "t.arff": lambda: np.savetxt(
            file, rows, "%s", ", ", header=head, comments="", encoding="utf8"
        ),
        "t.libsvm": lambda: dump_svmlight_file(X, y, file, zero_based=True, comment="made up"),
        "t_scale": lambda: dump_svmlight_file(X, y, file, zero_based=False),
        "t.npz": lambda: np.savez(file, X_test=X[9:], y_test=y[9:], Xtrain=X[:9], ytrain=y[:9]),
        "t.npy": lambda: np.save(file, rows),
        "t.mat": lambda: scipy.io.savemat(file, {"fea": X, "gnd": y}),
        "sparse.mat": lambda: scipy.io.savemat(file, {"X": scipy.sparse.csc_array(X), "Y": y}),
        "t.jsonl": lambda: pd.DataFrame(rows).to_json(file, orient="records", lines=True),
        "t.txt": lambda: np.savetxt(file, np.c_[y, X], header="Run 7\nlabel a b c"),
    }[name]()
    with zipfile.ZipFile(f"{name}.zip", "w") as archive:
        archive.writestr(f"folder/{name}", data := file.getvalue())
    for suffix, pack in {"": bytes, ".gz": gzip.compress, ".bz2": bz2.compress}.items():
        Path(name + suffix).write_bytes(pack(data))
    for path in Path().glob(f"{name}*"):
        features, labels = read_table(path)
        np.testing.assert_allclose(features, X, rtol=1e-14)
        assert labels.tolist() == y.tolist() and labels.dtype == int


def test_arff_with_words_gaps_and_sparse_rows():
    head = "@relation r\n@attribute Class {é, 'b c'}\n@attribute n integer\n"
    head += "@attribute s string\n@data\n"
    table = read(head + "é, ?, x\n{0 'b c', 2 y}\n{1 2.5, 2 ?}\n", "t.arff")
    expected = {"n": [np.nan, 0, 2.5], "s": ["x", "y", np.nan], "Class": ["é", "b c", "é"]}
    pd.testing.assert_frame_equal(table, pd.DataFrame(expected))


@pytest.mark.parametrize(
    ("relation", "label", "expected"),
    [
        ("'songs: -C 2 -split-number 1'", "b", "cdb"),
        ("'songs: -C 2'", "first", "cda"),
        ("'songs: -C -2'", "c", "abc"),
        ('"songs:-c -3"', "last", "ad"),
        ("'songs: -C 1'", None, "bcda"),
        ("songs-weka.filters.unsupervised.attribute.Add-C2", None, "abcd"),
        ("'songs: -C 2'", None, None),
        ("'songs: -C 2'", "d", None),
    ],
)
def test_the_other_labels_of_a_multi_label_arff_file_are_no_features(relation, label, expected):
    head = f"@relation {relation}\n" + "".join(f"@attribute {name} {{0,1}}\n" for name in "abcd")
    text = f"{head}@data\n0,1,1,0\n1,0,1,1\n"
    if expected is None:
        with pytest.raises(ValueError, match=r"its labels are 'a', 'b'.*Choose one"):
            read(text, label=label)
    else:
        assert list(read(text, label=label)) == list(expected)


def test_pickles_inside_arrays_are_not_loaded():
    np.save("t.npy", np.array([{}, {}]))
    np.savez("t.npz", X=np.ones((2, 2)), y=np.array(["a", None]))
    for name in ("t.npy", "t.npz"):
        with pytest.raises(ValueError, match="could run code"):
            read_table(name)


@pytest.mark.parametrize(
    ("encoding", "classes"),
    [
        ("cp1252", ["Zürich", "Köln"]),
        ("koi8-r", ["здоровый", "больной"]),
        ("cp1252", ["µm", "°C"]),
        ("gbk", ["正常", "故障"]),
    ],
)
def test_an_encoding_is_never_guessed(encoding, classes):
    data = ("x,y\n" + "".join(f"{k}.5,{classes[k % 2]}\n" for k in range(20))).encode(encoding)
    with pytest.raises(ValueError, match=r"line 2 is not in utf-8: it has b'0\.5,.*`encoding`"):
        read(data)
    assert read(data, encoding=encoding)["y"].tolist() == classes * 10
    marked = data.decode(encoding).encode("utf-8-sig")
    assert read(marked, encoding=encoding)["y"].tolist() == classes * 10


def test_the_label_is_the_column_named_like_one():
    assert list(read("Class,x\na,1\nb,2\n")) == ["x", "Class"]
    assert list(read("x,y,kind\n1,2,a\n3,4,b\n")) == ["x", "y", "kind"]
    assert list(read("kind,x\na,1\nb,2\n", label="first")) == ["x", "kind"]


@pytest.mark.parametrize("names", ["label a b", "label,a,b", "label, a, b"])
@pytest.mark.parametrize("separator", " ,\t")
def test_a_header_by_savetxt(names, separator):
    np.savetxt("t.txt", [[0, 1.5, 2], [1, 2.5, 3]], delimiter=separator, header=names)
    X, y = read_table("t.txt")
    assert X.to_dict("list") == {"a": [1.5, 2.5], "b": [2, 3]} and y.tolist() == [0, 1]


def test_a_last_row_of_gaps_is_no_remark():
    assert len(read("x,y\n1,a\n2,b\n,a\nSource: the lab\n")) == 3


def test_spellings_of_a_class():
    text = "x,y\n1,a b\n2,a b\n3,a  b\n4,ab\n5,A b.\n"
    assert read(text, merge_labels=True)["y"].tolist() == ["a b"] * 5
    assert read(text, merge_labels=False)["y"].tolist() == ["a b"] * 4 + ["A b."]


def test_runs_of_tabs_and_empty_cells_between_tabs():
    assert read("1.5\t2\t0\n3\t\t4\t1\n5.5\t6\t0\n").to_numpy()[1].tolist() == [3, 4, 1]
    assert read("1.5\t2\t0\n3\t\t1\n5.5\t6\t0\n").isna().to_numpy()[1].tolist() == [0, 1, 0]


def test_a_tab_among_runs_of_spaces():
    text = "".join(f'{k}.5   8   ?\t"ford no {k % 2}"\n'.replace("?", "7", k) for k in range(9))
    assert read(text).iloc[1].tolist() == [1.5, 8, 7, "ford no 1"]


@pytest.mark.parametrize("footer", ["end", "of run 7", "of the long run"])
def test_a_footer_by_savetxt(footer):
    np.savetxt("t.txt", np.eye(4), header="a b c label", footer=footer)
    assert read_table("t.txt")[1].tolist() == [0, 0, 0, 1]


def test_a_row_of_data_may_start_with_a_hash():
    table = read("label,a,b\n#,1,2\n%,3,4\n#ff0000,,6\n#note\n#,7,8\n")
    assert table["label"].tolist() == ["#", "%", "#ff0000", "#"]


def test_codes_truth_values_and_dates_stay_as_they_are_written():
    row = ["750-VH", "01", "9007199254740993", "TRUE", "2024-03-31", "2024-03-31T10:00"]
    assert read("a,b,c,d,e,f\n" + f"{','.join(row)}\n" * 3, header=True).iloc[0].tolist() == row


def test_gaps_are_nan_and_the_table_can_be_changed():
    assert read('{"x": NaN, "y": 1}\n{"y": 0}\n{"x": 2, "y": 0}', "t.jsonl")["x"].count() == 1
    Path("t.csv").write_text("x,none,n,w,y\n1.5,,1,2.5 kg,0\n2.5,,2,3.5 kg,1\n")
    X, y = read_table("t.csv")
    X.iloc[0], y[0] = 7, 7
    assert X.dtypes.tolist() == [float, float, int, float] and X.sum().tolist() == [9.5, 7, 9, 10.5]


def test_an_error_in_a_workbook_is_no_gap():
    TABLE.astype(object).replace({7.125: "#DIV/0!"}).to_excel("t.xlsx", index=False)
    with pytest.raises(ValueError, match="row 6 has '#DIV/0!'"):
        read_table("t.xlsx")


@pytest.mark.parametrize("seed", range(8))
def test_what_lies_far_down_a_file_is_read_like_its_top(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(0, 10.0 ** rng.integers(-9, 9, 4), (2000, 4))).add_prefix("x")
    table = table.mask(rng.random(table.shape) < 0.05).assign(y=rng.choice(["a", "b c"], 2000))
    separator, mark = [",.", ";,", "\t,", "|."][seed % 4]
    header, *lines = table.to_csv(index=False, sep=separator, decimal=mark).splitlines()
    for line in rng.choice(["", "# a pause", header, separator * 4, " "], 2):
        lines.insert(rng.integers(1900, 2000), line)
    found = read("\r\n".join([header, *lines, "Source: the lab"]))
    pd.testing.assert_frame_equal(found, table, rtol=1e-12, atol=0)
