"""Each format of table, read by its library."""

import io
import json
import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from ..arrays import ARRAY_FORMATS, input_keys, label_keys, labelled_arrays, load_arrays
from ..files import as_utf8, check_bytes, check_cells, unpack
from .table import Options, Table
from .text import read_text

_PICKLES = ".pkl .pickle .p .pt .pth .joblib"
_ARCHIVES = ".tar .tgz .rar .7z .zst .z .zip"
_OTHERS = """.xls .xlsb .ods .numbers .json .xml .html .htm .yaml .yml .md .tex .ipynb .sql .h5
    .hdf5 .nc .feather .arrow .orc .avro .db .sqlite .sav .dta .sas7bdat .rds .rda .rdata
    .pdf .docx"""
_REFUSALS = {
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
    data, encoding = as_utf8(data, options.encoding)
    if suffix in (".jsonl", ".ndjson"):
        table = _read_json_lines(data, options)
    elif suffix == ".arff" or _ARFF.match(data):
        table = _read_arff(data)
    elif suffix in (".libsvm", ".svm", ".svmlight") or _LIBSVM.match(data):
        table = _read_libsvm(data)
    elif re.match(rb'\s*(?:\[\s*)?\{\s*"|\s*<[?!]', data):
        raise ValueError("JSON, XML and HTML are not read. JSON Lines is, with the suffix .jsonl.")
    else:
        table = read_text(data, options)
    return replace(table, encoding=encoding)


def _read_cells(cells: pd.DataFrame, options: Options, has_names: bool = False) -> Table:
    """Cells of any type, which may be numbers that were stored as text."""

    def written(cell: Any) -> Any:
        if not isinstance(cell, float) or cell != cell:
            return cell
        # With a fourth digit, 1.234 can't be taken for a thousand.
        return re.sub(r"(\.[0-9]{3})$", r"\g<1>0", repr(cell)).replace(".", options.decimal or ".")

    text = cells.astype(object).map(written).to_csv(sep="\t", index=False, header=has_names)
    return read_text(text.encode(), options, "\t")


def _read_workbook(data: bytes, options: Options) -> Table:
    try:
        check_bytes(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()))
        workbook = pd.ExcelFile(io.BytesIO(data), engine="openpyxl")
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError) as error:
        raise ValueError(f"it is damaged, or is not an .xlsx workbook ({error}).") from error
    with workbook:
        if options.sheet not in (None, *(names := workbook.sheet_names)):
            raise ValueError(f"it has no sheet {options.sheet!r}. Its sheets are {names}.")
        sheets = {}
        for name in names if options.sheet is None else [options.sheet]:
            check_cells(workbook.book[name].max_row or 0, workbook.book[name].max_column or 0)
            sheets[name] = pd.read_excel(workbook, name, header=None, dtype=object, na_filter=False)
    tables = [name for name, cells in sheets.items() if ((cells != "").sum(axis=1) > 1).sum() > 1]
    if len(tables) > 1:
        raise ValueError(f"it has a table on each of the sheets {tables}. Choose one with `sheet`.")
    table = _read_cells(sheets[name := (tables or list(sheets))[0]], options)
    table.left_out += [f"every sheet but {name!r}"] if len(names) > 1 else []
    return table


def _read_parquet(data: bytes, options: Options) -> Table:
    import pyarrow.parquet

    metadata = pyarrow.parquet.read_metadata(io.BytesIO(data))
    check_cells(metadata.num_rows, metadata.num_columns)
    check_bytes(sum(metadata.row_group(k).total_byte_size for k in range(metadata.num_row_groups)))
    columns = pd.read_parquet(io.BytesIO(data))
    if options.label is not None and options.label in set(columns.index.names) - set(columns):
        columns = columns.reset_index(options.label)
    return Table(_numbered(_check_flat(columns)))


def _read_json_lines(data: bytes, options: Options) -> Table:
    try:
        cells = pd.DataFrame([json.loads(line) for line in data.splitlines() if line.strip()])
    except (ValueError, TypeError, AttributeError) as error:
        raise ValueError(f"it is not JSON Lines, with one object a line ({error}).") from None
    table = _read_cells(_check_flat(cells), replace(options, header=True), has_names=True)
    return replace(table, columns=table.columns.set_axis(table.columns.index - 1))


def _read_arff(data: bytes) -> Table:
    import arff

    # To Weka an integer is any number, but the library would cut off its fraction.
    text = re.sub(r"(?im)^(\s*@attribute\s.*\s)integer(?=\s*$)", r"\1numeric", data.decode())
    try:
        stored = arff.loads(text, return_type=arff.DENSE_GEN)
        names, rows = [name for name, _ in stored["attributes"]], stored["data"]
        check_cells(data.count(b"\n") - len(names), len(names))
        columns = pd.DataFrame(list(rows), columns=names)
    except arff.BadAttributeType as error:
        raise ValueError(
            f"ARFF is read with numbers and words. Dates and relations are not. {error}"
        ) from None
    except arff.ArffException as error:
        raise ValueError(
            f"it is not valid ARFF. {str(error).replace(', at line -1', '')}"
        ) from None
    return Table(_numbered(columns.where(columns.notna(), np.nan)))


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
    if len(shapes := {array.shape for array in arrays.values()}) == 1 < len(arrays):  # noqa: SIM102
        if len(shapes.pop()) == 1:
            return Table(_numbered(pd.DataFrame(arrays)))
    if len(arrays) == 1:
        return Table(_numbered(_matrix(*arrays.values())))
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


def _check_flat(columns: pd.DataFrame) -> pd.DataFrame:
    for name in columns.columns[columns.dtypes == np.dtype(object)]:
        if any(isinstance(cell, list | dict | np.ndarray) for cell in columns[name]):
            raise ValueError(
                f"the column {name!r} holds lists or objects. Give each value a column."
            )
    return columns


def _numbered(columns: pd.DataFrame) -> pd.DataFrame:
    if columns.empty:
        raise ValueError("it has no rows of data.")
    return columns.set_axis(range(1, len(columns) + 1))
