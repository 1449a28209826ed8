"""Each format of table, read by its library."""

import io
import json
import re
import zipfile
from itertools import zip_longest
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..arrays import ARRAY_FORMATS, input_keys, label_keys, labelled_arrays, load_arrays
from ..files import as_utf8, check_bytes, check_cells, unpack
from ..names import label_column
from ..summary import listing
from .table import Options, Table
from .text import read_text

_PICKLES = ".pkl .pickle .p .pt .pth .joblib"
_ARCHIVES = ".tar .tgz .rar .7z .zst .z .zip"
_OTHERS = """.xls .xlsb .ods .numbers .xml .html .htm .yaml .yml .md .tex .ipynb .sql .h5
    .hdf5 .nc .feather .arrow .orc .avro .db .sqlite .sav .dta .sas7bdat .rds .rda .rdata
    .pdf .docx"""
_REFUSALS = {
    ".json": "are not read. If it has one object a line, give it the suffix .jsonl",
    **dict.fromkeys(_PICKLES.split(), "are pickles, which could run code. Save it as .npz or .csv"),
    **dict.fromkeys(_ARCHIVES.split(), "are not unpacked. Unpack it first"),
    **dict.fromkeys(_OTHERS.split(), "are not read. Save it as .csv, .xlsx or .parquet"),
}
_ARFF = re.compile(rb"(?:\s|%[^\n]*\n)*+@relation\s", re.IGNORECASE)
_LIBSVM = re.compile(
    rb"(?:#.*\n|[-+0-9.,eE]+\s*\n)*+[-+0-9.,eE]+(?:[ \t]+\w+:[-+0-9.eE]+)++\s*(?:[#\n]|$)"
)


def read_any(name: str | Path, stream: IO[bytes], options: Options) -> Table:
    """The table in a file, whose suffix gives its format. ARFF and LIBSVM need no suffix."""
    suffix, data = unpack(name, stream)
    if suffix in _REFUSALS:
        raise ValueError(f"{suffix} files {_REFUSALS[suffix]}.")
    if suffix in (".xlsx", ".xlsm"):
        return _read_workbook(data, options)
    if suffix in (".parquet", ".pq"):
        return _read_parquet(data, options)
    if suffix in ARRAY_FORMATS:
        return _read_arrays(suffix, data)
    data = as_utf8(data, options.encoding)
    if suffix in (".jsonl", ".ndjson"):
        return _read_json_lines(data)
    if suffix == ".arff" or _ARFF.match(data):
        return _read_arff(data, options.label)
    if suffix in (".libsvm", ".svm", ".svmlight") or _LIBSVM.match(data):
        return _read_libsvm(data)
    if re.match(rb'\s*(?:\[\s*)?\{\s*"|\s*<[?!]', data):
        raise ValueError("JSON, XML and HTML are not read. JSON Lines is, with the suffix .jsonl.")
    return read_text(data, options)


def _read_workbook(data: bytes, options: Options) -> Table:
    import openpyxl

    try:
        check_bytes(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()))
        # pandas would read an error such as #DIV/0! as a gap.
        workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError) as error:
        raise ValueError(f"it is damaged, or is not an .xlsx workbook ({error}).") from error
    if options.sheet not in (None, *(names := [sheet.title for sheet in workbook.worksheets])):
        raise ValueError(f"it has no sheet {options.sheet!r}. Its sheets are {names}.")
    sheets = {}
    for name in names if options.sheet is None else [options.sheet]:
        check_cells(workbook[name].max_row or 0, workbook[name].max_column or 0)
        # Some programs record too small a size.
        workbook[name].reset_dimensions()
        rows = list(workbook[name].values)
        check_cells(len(rows), max(map(len, rows), default=0))
        sheets[name] = pd.DataFrame(zip_longest(*rows), dtype=object).T
    tables = [name for name, cells in sheets.items() if (cells.count(axis=1) > 1).sum() > 1]
    if len(tables) > 1:
        raise ValueError(f"it has a table on each of the sheets {tables}. Choose one with `sheet`.")

    def written(cell: Any) -> str:
        if not isinstance(cell, float):
            return "" if cell is None else str(cell)
        # With a fourth digit, 1.234 can't be taken for a thousand.
        return re.sub(r"(\.[0-9]{3})$", r"\g<1>0", repr(cell)).replace(".", options.decimal or ".")

    # A sheet may have titles and numbers that are stored as text, so it is read as a text is.
    cells = sheets[name := (tables or list(sheets))[0]].map(written)
    table = read_text(cells.to_csv(sep="\t", index=False, header=False).encode(), options, "\t")
    table.left_out += [f"every sheet but {name!r}"] if len(names) > 1 else []
    return table


def _read_parquet(data: bytes, options: Options) -> Table:
    import pyarrow.parquet

    metadata = pyarrow.parquet.read_metadata(io.BytesIO(data))
    check_cells(metadata.num_rows, metadata.num_columns)
    check_bytes(sum(metadata.row_group(k).total_byte_size for k in range(metadata.num_row_groups)))
    return _from_arrow(pyarrow.parquet.read_table(io.BytesIO(data)), options.label)


def _read_json_lines(data: bytes) -> Table:
    try:
        # pyarrow's own reader refuses the NaN that Python writes.
        cells = pd.DataFrame([json.loads(line) for line in data.splitlines() if line.strip()])
        stored = pa.Table.from_pandas(cells)
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError(f"expected an object a line, and one type a column ({error}).") from None
    return _from_arrow(stored)


def _from_arrow(stored: pa.Table, label: Any = None) -> Table:
    if nested := [field.name for field in stored.schema if pa.types.is_nested(field.type)]:
        raise ValueError(f"the column {nested[0]!r} holds lists or objects. Flatten it first.")
    check_cells(*stored.shape)
    columns = stored.to_pandas()
    is_index = label is not None and label in set(columns.index.names) - set(columns)
    return Table(_numbered(columns.reset_index(label) if is_index else columns))


def _read_arff(data: bytes, label: Any) -> Table:
    import arff

    # To Weka an integer is any number, but the library would cut off its fraction.
    text = re.sub(r"(?im)^(\s*@attribute\s.*\s)integer(?=\s*$)", r"\1numeric", data.decode())
    try:
        stored = arff.loads(text, return_type=arff.DENSE_GEN)
        names, rows = [name for name, _ in stored["attributes"]], stored["data"]
        check_cells(data.count(b"\n") - len(names), len(names))
        columns = pd.DataFrame(list(rows), columns=names)
    except arff.ArffException as error:
        raise ValueError(
            "expected ARFF whose attributes are numeric, nominal or strings. "
            + str(error).replace(", at line -1", "")
        ) from None
    columns = _numbered(columns.where(columns.notna(), np.nan))
    # For MEKA, "name: -C 6" makes the first six attributes labels, and "-C -6" the last six.
    if found := re.search(r"[:\s]-[Cc] +(-?[1-9][0-9]*)", stored["relation"]):
        count = int(found[1])
        return _with_one_label(columns, names[:count] if count > 0 else names[count:], label)
    return Table(columns)


def _with_one_label(columns: pd.DataFrame, labels: list[str], asked: Any) -> Table:
    """The labels that were not asked for are left out, since they would give the answer away."""
    label = labels[0] if asked is None else label_column(list(columns), asked)
    if label not in labels or (asked is None and len(labels) > 1):
        raise ValueError(
            f"its labels are {listing(map(repr, labels))}, and a model predicts one. "
            "Choose one of them with `label`."
        )
    others = [name for name in labels if name != label]
    left_out = [f"the other labels, {listing(map(repr, others))}"] if others else []
    return Table(columns.drop(columns=others), label, left_out=left_out)


def _read_libsvm(data: bytes) -> Table:
    from sklearn.datasets import load_svmlight_file

    try:
        features, labels = load_svmlight_file(io.BytesIO(data), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"it is not LIBSVM with one label a row ({error}).") from None
    check_cells(*features.shape)
    # A feature is named by its index in the file, which may count from 0 or from 1.
    columns = pd.DataFrame(features.toarray()).add_prefix("feature_")
    columns = columns if 0 in features.indices else columns.iloc[:, 1:]
    columns.insert(0, "column_1", labels)
    return Table(_numbered(columns), "column_1", omits_zeros=True)


def _read_arrays(suffix: str, data: bytes) -> Table:
    arrays = load_arrays(suffix, io.BytesIO(data), check_bytes)
    if len(arrays) == 1:
        return Table(_numbered(_matrix(*arrays.values())))
    if len(shapes := {array.shape for array in arrays.values()}) == 1 == len(shapes.pop()):
        return Table(_numbered(pd.DataFrame(arrays)))
    splits = labelled_arrays(arrays)
    if len({inputs.shape[1:] for inputs, _ in splits.values()}) > 1:
        raise ValueError("its splits have different numbers of columns.")
    parts = {split: _matrix(inputs).assign(label=y) for split, (inputs, y) in splits.items()}
    columns = pd.concat(parts)
    used = {*input_keys(arrays).values(), *label_keys(arrays).values()}
    left_out = [f"the array {key!r}" for key in arrays if key not in used]
    split_of_row = _numbered(columns.index.to_frame())[0] if len(parts) > 1 else None
    return Table(_numbered(columns), "label", split_of_row, left_out=left_out)


def _matrix(array: np.ndarray) -> pd.DataFrame:
    if array.dtype.names:
        return pd.DataFrame(array)
    if array.ndim not in (1, 2) or array.dtype.kind == "c":
        raise ValueError(
            f"a table has rows and columns of real numbers, but this is {array.dtype} of shape "
            f"{array.shape}. Use read_images for images, and load states yourself for qg.audit."
        )
    return pd.DataFrame(array).rename(columns=lambda k: f"column_{k + 1}")


def _numbered(columns: pd.DataFrame) -> pd.DataFrame:
    if columns.empty:
        raise ValueError("it has no rows of data.")
    return columns.set_axis(range(1, len(columns) + 1))
