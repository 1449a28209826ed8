"""`read_table`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from ..._checks import TooLargeError, check_choice
from ..._files import PathLike
from .cells import MOST_BYTES, check_cells, read_sheet_cells, read_text_cells
from .layout import named_columns
from .numbers import typed_columns


def read_table(
    path: PathLike,
    label: str | None = None,
    *,
    header: bool | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> tuple[pd.DataFrame, pd.Series]:
    """Read a CSV, TSV, Excel or Parquet file as features and labels.

    The separator, the decimal mark, the header and any title above it are found from the file.
    Where it could be read in two ways, the error says which option settles that.

    Args:
        path: A file of up to 200 MB and 20 million cells.
        label: The name of the column of classes. The default is the last column. Without a header,
            the columns are named ``column_1``, ``column_2`` and so on.
        header: Whether the table's first row names its columns.
        decimal: ``"."`` or ``","``.
        sheet: The name of a workbook's sheet, if several hold a table.

    Returns:
        The other columns as a DataFrame, with NaN in any gaps, and the labels as a Series.

    >>> from pathlib import Path
    >>> _ = Path("runs.csv").write_text("Run 7\\n\\nmass;phase\\n1,5;solid\\n;gas\\n2,25;gas\\n")
    >>> X, y = qg.datasets.read_table("runs.csv")
    >>> X["mass"].tolist(), y.tolist()
    ([1.5, nan, 2.25], ['solid', 'gas', 'gas'])
    """
    check_choice("decimal", decimal, [None, ".", ","])
    with naming_errors(path := check_file(path)):
        table = read_whole(path, header, decimal, sheet, label)
        labels = pop_column(table, _label_column(table, label), "label")
    return table.reset_index(drop=True), labels.reset_index(drop=True)


def check_file(path: PathLike) -> Path:
    if not (path := Path(path).expanduser()).is_file():
        raise FileNotFoundError(f"{path} is not a file.")
    if (size := path.stat().st_size) > MOST_BYTES:
        raise TooLargeError(
            f"a table is limited to {MOST_BYTES / 1e6:.0f} MB, but {path} has {size / 1e6:,.0f}. "
            "Save a sample of it, or load it yourself and call qg.audit."
        )
    return path


@contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        kind = TooLargeError if isinstance(error, TooLargeError) else ValueError
        raise kind(f"can't read {path}: {error}") from None


def pop_column(table: pd.DataFrame, name: Any, role: str) -> pd.Series:
    """Remove and return a column that must have no gaps. Its name may differ in case."""
    column = table.pop(find_column(table, name))
    if len(gaps := column.index[column.isna()]):
        # Rows that still have the file's numbers start from 1.
        where = f", first in row {gaps[0]}" if column.index[0] else ""
        raise ValueError(
            f"the {role} column {column.name!r} has no value in {len(gaps):,} of its rows{where}. "
            "A cell such as NA or ? counts as no value, so rename a class of that name. "
            f"Otherwise fill in or remove those rows, or choose another column as the {role}."
        )
    if table.empty:
        raise ValueError(f"it has no rows, or no column besides the {role}.")
    return column


def find_column(table: pd.DataFrame, name: Any) -> Any:
    alike = [each for each in table if str(each).casefold() == str(name).strip().casefold()]
    if name not in table and len(alike) != 1:
        raise ValueError(f"there is no column {name!r}. The columns are {list(table)[:50]}.")
    return name if name in table else alike[0]


def read_whole(
    path: Path,
    header: bool | None,
    decimal: str | None,
    sheet: str | None,
    label: str | None = None,
) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if suffix in (".parquet", ".pq"):
        import pyarrow.parquet

        metadata = pyarrow.parquet.read_metadata(path)
        check_cells(metadata.num_rows, metadata.num_columns)
        table = pd.read_parquet(path)
        if label is not None and label in table.index.names and label not in table:
            table = table.reset_index(label)
        return table.set_axis(range(1, len(table) + 1))
    if suffix in (".xls", ".ods", ".numbers", ".json"):
        raise ValueError(f"{suffix} files are not supported. Save it as .xlsx or .csv.")
    if suffix in (".xlsx", ".xlsm"):
        grid, separator = read_sheet_cells(path, sheet), ""
    else:
        grid, separator = read_text_cells(path)
    grid = named_columns(grid, header)
    # Semicolons come with either decimal mark.
    usual = None if separator == ";" else "."
    return typed_columns(grid, decimal, usual, _label_column(grid, label))


def _label_column(table: pd.DataFrame, label: str | None) -> Any:
    return table.columns[-1] if label is None else find_column(table, label)
