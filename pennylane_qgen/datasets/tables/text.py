"""Delimited text. pandas parses it, and columns that aren't plain numbers get a closer look."""

import csv
import io
from itertools import islice, zip_longest
from statistics import median

import numpy as np
import pandas as pd

from ..files import MOST_CELLS, check_cells
from ..names import label_column
from .layout import (
    Cells,
    Layout,
    count_filled,
    find_layout,
    find_separator,
    is_comment,
    sample_columns,
)
from .numbers import GAPS, as_it_looks, is_code, is_gap, marks_of, typed_column, whole_as_integers
from .table import Options, Table

_BYTES_TO_SAMPLE = 30_000
_MOST_CLASSES = 100
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}


def read_text(data: bytes, options: Options, separator: str | None = None) -> Table:
    """The table in a text in UTF-8."""
    stream = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    lines = [*stream.readlines(_BYTES_TO_SAMPLE), *islice(stream, 8)]
    separator = separator or find_separator(lines)
    try:
        layout = find_layout(lines, separator, options.header)
        mark = options.decimal or _usual_mark(layout.sample, separator)
        body = io.BytesIO(data)
        body.seek(sum(len(line.encode()) for line in lines[: layout.lines_above]))
        grid = _parse(body, separator, mark, layout, options.label)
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
    table = _named_columns(grid, layout.names, left_out)
    if separator == " ":
        _check_no_cell_is_missing(layout, table.shape[1])
    label, marks = label_column(table.columns.tolist(), options.label), options.decimal or ".,"
    # In a table of many thousand columns, even a glance at each would take longer than parsing.
    for name, dtype, top in zip(table.columns, table.dtypes, table.iloc[0].tolist(), strict=True):
        if dtype.kind not in "iuf":
            table[name] = typed_column(table[name], marks, mark, name == label)
        elif dtype.kind == "f" and top.is_integer():
            table[name] = whole_as_integers(table[name].to_numpy())
    return Table(table, left_out=left_out)


def _usual_mark(sample: list[Cells], separator: str) -> str | None:
    """The decimal mark that the sample's columns prove. Semicolons come with either."""
    proven = set()
    for cells in sample_columns(sample):
        marks = {marks_of(cell) for cell in set(cells) if not is_gap(cell)} - {".,"}
        proven |= marks - {""} if len(marks) == 1 else set()
    return proven.pop() if len(proven) == 1 else None if proven or separator == ";" else "."


def _parse(
    body: io.BytesIO, separator: str, mark: str | None, layout: Layout, label: object
) -> pd.DataFrame:
    columns = list(zip_longest(*layout.sample, layout.names or (), fillvalue=""))
    width, named = len(columns), [name for name in layout.names or () if name]
    labels = (
        [layout.names.index(label_column(named, label))] if layout.names else range(width)[-50:]
    )
    # The classes 250.1 and 250.10 differ only as they are written. A measured target has too many.
    as_written = [
        k
        for k in labels
        if len(cells := set(columns[k])) <= _MOST_CLASSES
        and any(marks_of(cell) and not cell.isdigit() for cell in cells)
    ]
    as_written += [k for k, cells in enumerate(columns) if any(map(is_code, cells[:-1]))]
    grid = pd.read_csv(
        body,
        nrows=MOST_CELLS // width + 1,
        sep=r"\s+" if separator == " " else separator,
        header=None,
        names=range(width),
        dtype=dict.fromkeys(as_written, object) or None,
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
    check_cells(len(grid), width)
    grid.index += layout.rows_above + 1
    return grid


def _without_remarks(grid: pd.DataFrame, layout: Layout) -> tuple[pd.DataFrame, int]:
    """Without empty rows, comments, repeats of the header and a footer, and how many had text."""
    usual, names = median(map(count_filled, layout.sample)), layout.names or []
    filled = [k for k, cell in enumerate(names or layout.sample[0]) if cell]
    # Each such row shows in the first column or the last, so few rows need a look.
    no_first, has_hash = _oddities(grid[filled[0]], names)
    no_last, _ = _oddities(grid[filled[-1]], names)
    is_in_footer = np.logical_and.accumulate((no_first | no_last)[::-1])[::-1]
    is_odd = (no_first & no_last) | has_hash | is_in_footer
    odd = grid[is_odd] if is_odd.any() else pd.DataFrame()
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
        texts = [(k, cell) for k, cell in enumerate(rows.get(number, ())) if cell]
        is_lone = len(texts) == 1 < usual and not marks_of(texts[0][1])
        # A word that its column has elsewhere too is data, in a row of gaps.
        if not is_lone or (grid[texts[0][0]] == texts[0][1]).sum() > 1:
            _check_no_total(grid, number)
            break
        remarks.add(number)
    else:
        raise ValueError("it has no rows of data.")
    return grid.drop([*remarks, *empty]) if remarks or empty else grid, len(remarks)


def _oddities(column: pd.Series, names: Cells) -> tuple[np.ndarray, np.ndarray]:
    """Which cells are blank or a name of the header, and which start with #."""
    if column.dtype.kind in "iuf":
        return column.isna().to_numpy(), np.zeros(len(column), bool)
    text = column.astype("string").str.strip(" \t\xa0\u200b\ufeff\x1a")
    is_blank = text.isna() | text.isin(["", *names])
    return is_blank.to_numpy(bool), text.str.startswith("#").to_numpy(bool, na_value=False)


def _check_no_total(grid: pd.DataFrame, number: int) -> None:
    for k, cell in enumerate(grid.loc[number].tolist()):
        is_summary = isinstance(cell, str) and cell.lower().strip(": ") in _SUMMARIES
        if is_summary and len(grid) > 2 and (grid[k] == cell).sum() == 1:
            raise ValueError(f"row {number} is a {cell!r} row. Remove it.")


def _named_columns(grid: pd.DataFrame, names: Cells | None, left_out: list[str]) -> pd.DataFrame:
    named: dict[str, int] = {}
    for k, (name, _) in enumerate(zip_longest(names or (), grid.columns, fillvalue="")):
        is_unnamed = name in ("", "Unnamed: 0")
        if is_unnamed and not any(as_it_looks(cell) for cell in grid[k] if cell == cell):
            continue
        if names is None:
            name = f"column_{len(named) + 1}"
        elif is_unnamed and not named and grid[k].is_unique:
            # pandas and R write each row's name in a first column that has none.
            left_out.append("the unnamed column of row names")
            continue
        elif not name:
            cells = grid[k].dropna()
            raise ValueError(
                f"row {cells.index[0]} has {str(cells.iloc[0])!r} in column {k + 1}, which the "
                "header doesn't name. Name it, or put quotes around any cell that holds the "
                "separator. A header must be one row."
            )
        if name in named:
            raise ValueError(f"two columns are named {name!r}. Rename one of them.")
        named[name] = k
    kept = grid if len(named) == grid.shape[1] else grid[list(named.values())]
    return kept.set_axis(list(named), axis=1)


def _check_no_cell_is_missing(layout: Layout, width: int) -> None:
    for row in layout.sample[:-1]:
        if len(row) < width:
            raise ValueError(
                f"the row that starts {row[:4]} has {len(row)} cells, and others have {width}. "
                "Between spaces an empty cell can't be seen, so write NA in it."
            )
