"""From a file to a grid of text, whose rows are numbered as an editor shows them."""

import csv
import io
import math
import zipfile
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import charset_normalizer
import pandas as pd

from ..._checks import TooLargeError

MOST_BYTES = 200_000_000
MOST_CELLS = 20_000_000

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# The first wins a tie. A comma may be the decimal mark, and a bar may be part of a ket.
_SEPARATORS = "\t;,|"
_ROWS_TO_SAMPLE = 200


def check_cells(n_rows: int, n_columns: int) -> None:
    if n_rows * n_columns > MOST_CELLS:
        raise TooLargeError(
            f"a table is limited to {MOST_CELLS:,} cells, but this has {n_rows:,} rows of "
            f"{n_columns:,}. Save a sample of it, or load it yourself and call qg.audit."
        )


def read_text_cells(path: Path) -> tuple[pd.DataFrame, str]:
    """The cells of a CSV or a TSV, and the character between them."""
    matches = charset_normalizer.from_path(path, cp_isolation=_ENCODINGS, threshold=math.inf)
    # Almost any bytes are valid Windows text, so that comes last.
    decoded = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if decoded is None or "\0" in (text := str(decoded)):
        raise ValueError(
            "it is not text in UTF-8, UTF-16 or Windows' Western encoding. Save it as CSV in "
            "UTF-8, or as .xlsx or .parquet."
        )
    try:
        separator = _find_separator(text)
        widths = [len(row) for row in _rows(text, separator)]
        check_cells(len(widths), max(widths, default=0))
        grid = pd.read_csv(
            io.StringIO(text),
            sep=separator,
            names=range(max([1, *widths])),
            dtype="string",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (csv.Error, pd.errors.ParserError) as error:
        raise ValueError(f"a quotation mark is never closed ({error}).") from error
    return _tidy(grid), separator


def read_sheet_cells(path: Path, sheet: str | None) -> pd.DataFrame:
    """The cells of a workbook's only table, or of the sheet of this name."""
    try:
        workbook = pd.ExcelFile(path, engine="openpyxl")
    except (zipfile.BadZipFile, KeyError, OSError) as error:
        raise ValueError(f"it is damaged, or is not an .xlsx workbook ({error}).") from error
    with workbook:
        if sheet not in (None, *(names := workbook.sheet_names)):
            raise ValueError(f"it has no sheet {sheet!r}. Its sheets are {names}.")
        grids = {}
        for name in names if sheet is None else [sheet]:
            check_cells(workbook.book[name].max_row or 0, workbook.book[name].max_column or 0)
            cells = pd.read_excel(workbook, name, header=None, dtype=object, na_filter=False)
            grids[name] = _tidy(cells.astype("string"))
    tables = [name for name, grid in grids.items() if min(grid.shape) > 1] or list(grids)[:1]
    if len(tables) > 1:
        raise ValueError(f"it has a table on each of the sheets {tables}. Choose one with `sheet`.")
    return grids[tables[0]]


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _find_separator(text: str) -> str:
    """The one that cuts the most rows into the same number of cells."""

    def agreement(separator: str) -> float:
        rows = [row for row in islice(_rows(text, separator), _ROWS_TO_SAMPLE) if any(row)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return max(widths.values(), default=0) / max(1, len(rows))

    best = max(_SEPARATORS, key=agreement)
    return best if agreement(best) >= agreement(" ") / 2 else " "


def as_it_looks(cells: pd.Series) -> pd.Series:
    """Cells that look alike become alike, whatever their padding, spaces and accents."""
    cells = cells.str.normalize("NFC").str.replace("[\xa0\u202f\u2009]", " ", regex=True)
    return cells.str.strip(" \t\r\n\u200b\ufeff\x1a")


def _tidy(grid: pd.DataFrame) -> pd.DataFrame:
    """Without padding, empty rows and empty columns."""
    grid = grid.fillna("").apply(as_it_looks)
    is_filled = (grid != "").to_numpy(bool)
    return grid.set_axis(grid.index + 1).loc[is_filled.any(1), is_filled.any(0)]
