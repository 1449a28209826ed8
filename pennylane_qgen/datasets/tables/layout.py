"""Finding the table in a grid of cells: what is a title, a header and a row of data."""

import numpy as np
import pandas as pd

from .numbers import holds_numbers, is_gap, is_number

_ROWS_TO_SAMPLE = 2000
_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")


def named_columns(grid: pd.DataFrame, header: bool | None) -> pd.DataFrame:
    """The rows of data, under their column names. A table without any gets column_1, column_2, …"""
    grid = _without_remarks(_with_named_row_numbers(grid))
    if min(grid.shape) < 2:
        raise ValueError(
            f"it needs two rows and two columns or more, but has {len(grid)} and {grid.shape[1]}."
        )
    if not (_starts_with_header(grid) if header is None else header):
        return grid.set_axis([f"column_{k + 1}" for k in range(grid.shape[1])], axis=1)
    names = grid.iloc[0].str.replace(r"\s+", " ", regex=True)
    # Joining two files repeats the header.
    body = grid[(grid != grid.iloc[0]).any(axis=1)]
    if names.iloc[0] in ("", "Unnamed: 0") and body.iloc[:, 0].is_unique:
        # pandas and R write each row's name in a first column that has none.
        names, body = names.iloc[1:], body.iloc[:, 1:]
    for column in names.index[names == ""]:
        cells = body[column][body[column] != ""]
        raise ValueError(
            f"row {cells.index[0]} has {cells.iloc[0]!r} in column {column + 1}, which the header "
            f"in row {grid.index[0]} doesn't name. Name it, or put quotes around any cell that "
            "holds the separator."
        )
    if len(twice := names[names.duplicated()]):
        raise ValueError(f"two columns are named {twice.iloc[0]!r}. Rename one of them.")
    for _, cells in body.items():
        words = cells.str.lower().str.rstrip(":")
        if len(body) > 2 and words.iloc[-1] in _SUMMARIES and (words == words.iloc[-1]).sum() == 1:
            raise ValueError(f"row {body.index[-1]} is a {cells.iloc[-1]!r} row. Remove it.")
    return body.set_axis(names.tolist(), axis=1)


def _with_named_row_numbers(grid: pd.DataFrame) -> pd.DataFrame:
    """R's write.table gives its column of row numbers no cell in the header, so add one."""
    if len(grid) < 3 or grid.iloc[0, -1] or not all(grid.iloc[0, :-1]):
        return grid
    if grid.iloc[1:, 0].tolist() == [str(number) for number in range(1, len(grid))]:
        grid = grid.copy()
        grid.iloc[0] = ["", *grid.iloc[0, :-1]]
    return grid


def _without_remarks(grid: pd.DataFrame) -> pd.DataFrame:
    """Without the short lines of text above and below the table, and comments within it."""
    if grid.empty:
        return grid
    is_filled = (grid != "").to_numpy(bool)
    counts, first = is_filled.sum(1), is_filled.argmax(1)
    opening = pd.Series(grid.to_numpy(object)[np.arange(len(grid)), first], dtype="string")
    is_text, usual = ~is_number(opening), np.median(counts)
    # A title that holds the separator has a few cells, and a header has one for every column.
    is_title = is_text & (
        (counts == 1) | (counts < np.minimum(usual - (first > 0), max(3, usual / 2)))
    )
    is_comment = opening.str.startswith("#").to_numpy(bool) & (counts < usual)
    is_remark = np.logical_and.accumulate(is_title | is_comment) | is_comment
    is_remark |= np.logical_and.accumulate((is_text & (counts == 1))[::-1])[::-1]
    return grid.loc[~is_remark, is_filled[~is_remark].any(0)] if usual > 1 else grid


def _starts_with_header(grid: pd.DataFrame) -> bool:
    first, body = grid.iloc[0], grid.iloc[1 : _ROWS_TO_SAMPLE + 1]
    numeric = np.array([holds_numbers(cells) for _, cells in body.items()])
    if (numeric & ~is_number(first) & ~is_gap(first)).any():
        return True
    names = first[first != ""].tolist()
    if len(names) > 2 and names == [str(k) for k in range(len(names))]:
        return True
    # A column of a few words, such as a label, would have its first cell again further down.
    words = [k for k in body.columns[~numeric] if 0 < 2 * body[k].nunique() <= len(body)]
    recurs = [(grid[k].iloc[1:] == first[k]).any() for k in words if first[k]]
    if all(recurs) and (recurs or numeric.any()):
        return False
    steps = np.diff(pd.to_numeric(first[numeric], errors="coerce").dropna().to_numpy(float))
    # The columns of a spectrum are named by rising numbers.
    if recurs and not any(recurs) and (not numeric.any() or (len(steps) > 1 and steps.min() > 0)):
        return True
    raise ValueError(
        f"row {grid.index[0]}, which starts {first.iloc[:4].tolist()}, could be a header or data. "
        "Say which with `header`."
    )
