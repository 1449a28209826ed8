"""Delimited text. pandas parses it, and columns that aren't plain numbers get a closer look."""

import csv
import io
from itertools import islice, zip_longest
from statistics import median

import numpy as np
import pandas as pd

from ..files import check_cells
from ..names import label_column
from .layout import Cells, Layout, count_filled, find_layout, find_separator, is_comment
from .numbers import GAPS, as_it_looks, is_code, is_gap, marks_of, typed_column, whole_as_integers
from .table import Options, Table

_BYTES_TO_SAMPLE = 100_000
_LONGEST_FOOTER = 20
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}


def read_text(data: bytes, options: Options, separator: str | None = None) -> Table:
    """The table in a text in UTF-8."""
    stream = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    lines = [*stream.readlines(_BYTES_TO_SAMPLE), *islice(stream, 10)]
    separator = separator or find_separator(lines)
    try:
        layout = find_layout(lines, separator, options.header)
        mark = options.decimal or _usual_mark(layout.sample, separator)
        start = sum(len(line.encode()) for line in lines[: layout.lines_above])
        grid = _parse(data[start:], separator, mark, layout, options)
    except (csv.Error, pd.errors.ParserError) as error:
        if "Expected" in str(error):
            cause = f"a row has too many cells, counting from row {layout.rows_above + 1}"
        else:
            cause = "a quotation mark is never closed"
        raise ValueError(f"{cause} ({str(error).strip()}).") from None
    grid, n_remarks = _without_remarks(grid, layout)
    n_remarks += layout.n_remarks
    left_out = [f"{n_remarks:,} of the lines, as titles, remarks or repeated headers"]
    left_out = left_out if n_remarks else []
    named = _named_columns(grid, layout.names, left_out)
    if separator == " ":
        _check_no_cell_is_missing(layout, len(named))
    label, marks = label_column(list(named), options.label), options.decimal or ".,"
    typed = {
        name: whole_as_integers(column.to_numpy())
        if column.dtype.kind in "iuf"
        else typed_column(column.rename(name), marks, mark, name == label)
        for name, column in named.items()
    }
    return Table(pd.DataFrame(typed, grid.index, copy=False), left_out=left_out)


def _usual_mark(sample: list[Cells], separator: str) -> str | None:
    """The decimal mark that the sample's columns prove. Semicolons come with either."""
    proven = set()
    for cells in islice(zip_longest(*sample, fillvalue=""), 200):
        marks = {marks_of(cell) for cell in set(cells) if not is_gap(cell)} - {".,"}
        proven |= marks - {""} if len(marks) == 1 else set()
    return proven.pop() if len(proven) == 1 else None if proven or separator == ";" else "."


def _parse(
    body: bytes, separator: str, mark: str | None, layout: Layout, options: Options
) -> pd.DataFrame:
    columns = list(zip_longest(*layout.sample, fillvalue=""))
    width = max(len(columns), len(layout.names or ()))
    check_cells(body.count(b"\n") or body.count(b"\r"), width)
    as_text = {k for k, cells in enumerate(columns) if any(map(is_code, cells))}
    if layout.names and (wanted := options.label) not in ("first", "last"):
        names = [name for name in layout.names if name]
        k = layout.names.index(label_column(names, wanted))
        # Classes are told apart as they are written. A measured target needs no such care.
        as_text |= {k} if k < len(columns) and len(set(columns[k])) <= 100 else set()
    else:
        as_text |= {k for k in (0, len(columns) - 1) if len(set(columns[k])) <= 100}
    grid = pd.read_csv(
        io.BytesIO(body),
        sep=r"\s+" if separator == " " else separator,
        header=None,
        names=range(width),
        dtype=dict.fromkeys(as_text, str),
        # If the mark is in doubt, only whole numbers are plain.
        decimal=mark if mark and mark != separator else "\x01",
        na_values=[*GAPS, "NA", "N/A", "NaN", "NULL"],
        keep_default_na=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
    )
    if not isinstance(grid.index, pd.RangeIndex):
        raise pd.errors.ParserError(f"Expected {width} fields in line 1")
    grid.index += layout.rows_above + 1
    return grid


def _without_remarks(grid: pd.DataFrame, layout: Layout) -> tuple[pd.DataFrame, int]:
    """Without empty rows, comments, repeats of the header and a footer, and how many had text."""
    usual, names = median(map(count_filled, layout.sample)), layout.names or []
    filled = [k for k, cell in enumerate(names or layout.sample[0]) if cell]
    # Each such row shows in the first column or the last, so few rows need a look.
    (no_first, has_hash), (no_last, _) = (
        _oddities(grid[k], names) for k in (filled[0], filled[-1])
    )
    is_odd = (no_first & no_last) | has_hash
    is_odd[-_LONGEST_FOOTER - 1 :] = True
    odd = grid[is_odd]
    cells = odd.to_numpy(object, na_value="").tolist()
    rows = {
        number: list(map(as_it_looks, row)) for number, row in zip(odd.index, cells, strict=True)
    }
    header = [name for name in names if name]
    remarks = {
        number
        for number, row in rows.items()
        if is_comment(row, usual) or (header and [cell for cell in row if cell] == header)
    }
    empty = {number for number, row in rows.items() if not any(row)}
    for number in grid.index[::-1]:
        if number in remarks or number in empty:
            continue
        texts = [cell for cell in rows.get(number, ()) if cell]
        if len(texts) != 1 or marks_of(texts[0]) or usual < 2:
            _check_no_total(grid, number, rows.get(number, []))
            break
        remarks.add(number)
    else:
        raise ValueError("it has no rows of data.")
    return grid.drop([*remarks, *empty]) if remarks or empty else grid, len(remarks)


def _oddities(column: pd.Series, names: Cells) -> tuple[np.ndarray, np.ndarray]:
    """Which cells are blank or a name of the header, and which start with #."""
    if column.dtype.kind in "iuf":
        return column.isna().to_numpy(), np.zeros(len(column), bool)
    text = column.astype("string").fillna("").str.strip(" \t\xa0\u200b\ufeff\x1a")
    return text.isin(["", *names]).to_numpy(bool), text.str.startswith("#").to_numpy(bool)


def _check_no_total(grid: pd.DataFrame, number: int, row: Cells) -> None:
    for k, cell in enumerate(row):
        is_summary = cell.lower().rstrip(":") in _SUMMARIES and len(grid) > 2
        if is_summary and (grid[k] == grid[k][number]).sum() == 1:
            raise ValueError(f"row {number} is a {cell!r} row. Remove it.")


def _named_columns(
    grid: pd.DataFrame, names: Cells | None, left_out: list[str]
) -> dict[str, pd.Series]:
    named: dict[str, pd.Series] = {}
    for name, (k, column) in zip_longest(names or (), grid.items(), fillvalue=""):
        is_unnamed = name in ("", "Unnamed: 0")
        if is_unnamed and not any(as_it_looks(cell) for cell in column if cell == cell):
            continue
        if names is None:
            name = f"column_{len(named) + 1}"
        elif is_unnamed and not named and column.is_unique:
            # pandas and R write each row's name in a first column that has none.
            left_out.append("the unnamed column of row names")
            continue
        elif not name:
            cells = column.dropna()
            raise ValueError(
                f"row {cells.index[0]} has {str(cells.iloc[0])!r} in column {k + 1}, which the "
                "header doesn't name. Name it, or put quotes around any cell that holds the "
                "separator. A header must be one row."
            )
        if name in named:
            raise ValueError(f"two columns are named {name!r}. Rename one of them.")
        named[name] = column
    return named


def _check_no_cell_is_missing(layout: Layout, width: int) -> None:
    for row in layout.sample[:-1]:
        if len(row) < width:
            raise ValueError(
                f"the row that starts {row[:4]} has {len(row)} cells, and others have {width}. "
                "Between spaces an empty cell can't be seen, so write NA in it."
            )
