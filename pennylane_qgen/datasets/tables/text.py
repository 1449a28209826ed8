"""Delimited text. pyarrow cuts it into cells, and each column then becomes numbers or text."""

import csv
import io
from collections.abc import Callable
from itertools import islice, zip_longest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..files import check_cells
from ..names import label_column
from .layout import Cells, TextLayout, find_layout, find_separator, is_comment
from .numbers import GAPS, as_it_looks, is_code, marks_of, typed_column, unit_of
from .table import Options, Table

_BYTES_TO_SAMPLE = 30_000
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}
# No text has this line. If it isn't found at the end, an open quotation has swallowed it.
_LAST_LINE = b"\n\0"


def read_text(data: bytes, options: Options, separator: str | None = None) -> Table:
    """The table in a text in UTF-8."""
    separator = separator or find_separator(_first_lines(data))
    if separator == " ":
        data = b"\n".join(b" ".join(line.split()) for line in data.splitlines())
    elif b'"' in data:
        # pyarrow takes a quotation mark for one only at the very start of a cell.
        data = data.replace(f'{separator} "'.encode(), f'{separator}"'.encode())
    try:
        layout = find_layout(_first_lines(data), separator, options)
        grid, rows, n_remarks = _without_remarks(*_cut(data, layout, options.label), layout)
    except (csv.Error, pa.ArrowInvalid) as error:
        raise ValueError("a quotation mark is never closed, or a cell is very long.") from error
    left_out = [f"{n_remarks:,} of the lines, as titles, remarks or repeated headers"]
    left_out = left_out if n_remarks else []
    named = _named_columns(grid, rows, layout.names, left_out)
    label, mark = label_column(list(named), options.label), layout.decimal_mark
    columns = {
        name: typed_column(name, cells, rows, options.decimal or ".,", mark, name == label)
        for name, cells in named.items()
    }
    units = {name: unit_of(named[name]) for name in named if columns[name].dtype.kind in "iuf"}
    return Table(pd.DataFrame(columns, rows, copy=False), left_out=left_out, units=units)


def _first_lines(data: bytes) -> list[str]:
    stream = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    return [*stream.readlines(_BYTES_TO_SAMPLE), *islice(stream, 8)]


def _cut(
    data: bytes, layout: TextLayout, label: Any
) -> tuple[pa.Table, np.ndarray, dict[int, Cells]]:
    """The rows of the table's width, their numbers, and the rows of any other width by number."""
    check_cells(data.count(b"\n") or data.count(b"\r"), layout.width)
    texts, names, has_quotes = {}, list(map(str, range(layout.width))), b'"' in data

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        texts[layout.rows_above + row.number] = row.text
        return "skip"

    grid = pyarrow.csv.read_csv(
        pa.py_buffer(data + _LAST_LINE if has_quotes else data)[layout.bytes_above :],
        pyarrow.csv.ReadOptions(
            column_names=names,
            # Only a single thread can tell the numbers of the rows.
            use_threads=False,
            # Each block costs time for every column, so it should hold some hundred rows.
            block_size=2**20 + min(2000 * layout.width, len(data)),
        ),
        pyarrow.csv.ParseOptions(
            delimiter=layout.separator,
            newlines_in_values=has_quotes,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types={str(k): pa.string() for k in _kept_as_written(layout, label)},
            # If the mark is in doubt, only whole numbers are plain.
            decimal_point=layout.decimal_mark or "\x01",
            null_values=[*GAPS, "NA", "N/A", "NaN", "NULL"],
            strings_can_be_null=True,
            check_utf8=False,
            # Truth values and times stay as they are written.
            true_values=[],
            false_values=[],
            timestamp_parsers=["\x01"],
        ),
    )
    rows = layout.rows_above + 1 + np.arange(len(grid) + len(texts))
    rows = np.delete(rows, [number - rows[0] for number in texts])
    if has_quotes and not (texts and texts.popitem()[1] == "\0"):
        raise ValueError("a quotation mark is never closed.")
    cells = csv.reader(texts.values(), delimiter=layout.separator)
    return grid, rows, {number: list(map(as_it_looks, next(cells))) for number in texts}


def _kept_as_written(layout: TextLayout, label: Any) -> list[int]:
    """The columns of codes, and of classes, which may differ only as 250.1 and 250.10 do."""
    columns = [set(cells) for cells in zip_longest(*layout.sample, fillvalue="")]
    labels = [0, *range(len(columns))[-50:]]
    if layout.names:
        labels = [layout.names.index(label_column(list(filter(None, layout.names)), label))]
    # Whole numbers have one spelling, and a measured target seldom repeats.
    return [
        k
        for k, cells in enumerate(columns)
        if any(map(is_code, cells))
        or (k in labels and 2 * len(cells) <= len(layout.sample) and not "".join(cells).isdigit())
    ]


def _without_remarks(
    grid: pa.Table, rows: np.ndarray, misfits: dict[int, Cells], layout: TextLayout
) -> tuple[pa.Table, np.ndarray, int]:
    """Without empty rows, comments, repeats of the header and a footer, and how many had text."""
    header, columns = [name for name in layout.names or () if name], grid.columns
    n_filled = sum(column.is_valid().to_numpy().astype(np.int32) for column in columns)
    # Few rows need a look: those with a single cell, a leading # or the first two names.
    is_odd = (n_filled < 2) | _holds(columns[0], "#", pc.starts_with)
    if layout.names and header:
        is_named = (_holds(columns[layout.names.index(name)], name) for name in header[:2])
        is_odd |= np.logical_and.reduce(list(is_named))
    found = np.flatnonzero(is_odd & (n_filled > 0)).tolist()
    odd = misfits | {int(rows[k]): _row(columns, k) for k in found}
    empty = {number for number, row in odd.items() if not any(row)}
    remarks = {n for n, row in odd.items() if is_comment(row, layout.width, layout.separator)}
    remarks |= {n for n, row in odd.items() if header and list(filter(None, row)) == header}
    last_plain = rows[~is_odd].max(initial=0)
    for number in sorted((n for n in odd.keys() - remarks - empty if n > last_plain), reverse=True):
        (k, cell), *others = [(k, cell) for k, cell in enumerate(odd[number]) if cell]
        # A footer is a single text. If its column has that text elsewhere too, it is data.
        n_elsewhere = k < len(columns) and _holds(columns[k], cell).sum() - (number not in misfits)
        if others or marks_of(cell) or n_elsewhere > 0:
            break
        remarks.add(number)
    if wrong := misfits.keys() - remarks - empty:
        raise _wrong_width(min(wrong), misfits[min(wrong)], layout)
    if not (is_data := (n_filled > 0) & ~np.isin(rows, [*remarks, *empty])).any():
        raise ValueError("it has no rows of data.")
    rows, end = rows[is_data], int(np.flatnonzero(is_data)[-1])
    for column, cell in zip(columns, _row(columns, end), strict=True):
        if cell.lower().strip(": ") in _SUMMARIES and _holds(column, cell).sum() < 2 < len(rows):
            raise ValueError(f"row {rows[-1]} is a {cell!r} row. Remove it.")
    grid = grid[: len(rows)] if end < len(rows) else grid.filter(is_data)
    return grid, rows, layout.n_remarks + len(remarks)


def _row(columns: list[pa.ChunkedArray], k: int) -> Cells:
    return [as_it_looks(column[k]) if column[k].is_valid else "" for column in columns]


def _holds(column: pa.ChunkedArray, cell: str, test: Callable = pc.ends_with) -> np.ndarray:
    """Which rows have this text. A space may follow the separator, so only their ends count."""
    if column.type != pa.string():
        return np.zeros(len(column), bool)
    return test(column, cell).fill_null(False).to_numpy()


def _wrong_width(number: int, row: Cells, layout: TextLayout) -> ValueError:
    if len(row) > layout.width:
        way_out = "Put quotes around any cell that holds the separator."
    elif layout.separator == " ":
        way_out = "Between spaces an empty cell can't be seen, so write NA in it."
    else:
        way_out = "It may have been cut off. Complete it, or remove it."
    return ValueError(
        f"row {number}, which starts {row[:4]}, has {len(row)} cells, but the table has "
        f"{layout.width} columns. {way_out}"
    )


def _named_columns(
    grid: pa.Table, rows: np.ndarray, names: Cells | None, left_out: list[str]
) -> dict[str, pa.ChunkedArray]:
    named: dict[str, pa.ChunkedArray] = {}
    for k, cells in enumerate(grid.columns):
        name = names[k] if names and k < len(names) else ""
        filled = (n for n, cell in enumerate(cells) if cell.is_valid and as_it_looks(cell))
        is_unnamed = name in ("", "Unnamed: 0")
        if is_unnamed and (cells.type == pa.null() or (first := next(filled, -1)) < 0):
            continue
        if names is None:
            name = f"column_{len(named) + 1}"
        elif is_unnamed and not named and len(cells.unique()) == len(cells):
            # pandas and R write each row's name in a first column that has none.
            left_out.append("the unnamed column of row names")
            continue
        elif not name:
            raise ValueError(
                f"row {rows[first]} has {str(cells[first])!r} in column {k + 1}, which the "
                "header doesn't name. Give every column a name, all in one row."
            )
        if name in named:
            raise ValueError(f"two columns are named {name!r}. Rename one of them.")
        named[name] = cells
    return named
