"""`read_table`."""

import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from ..._checks import check_choice
from ..._files import PathLike
from ..files import naming_errors
from ..names import find_column, label_column
from .formats import read_any
from .numbers import as_it_looks, whole_as_integers
from .table import Options, Table


def read_table(
    path: PathLike,
    label: str | None = None,
    *,
    header: bool | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    merge_labels: bool | None = None,
) -> tuple[pd.DataFrame, pd.Series]:
    """Read a table as features and labels.

    The formats are CSV and its relatives, Excel, Parquet, ARFF, LIBSVM, JSON Lines, ``.npz``,
    ``.npy`` and ``.mat``, and any of them compressed. Where a file could be read in two ways, the
    error says which option settles that.

    Args:
        path: A file that unpacks to at most 200 MB and 100 million cells.
        label: The column of classes or of numbers to predict: its name, ``"first"`` or ``"last"``.
            The default is the column named like a label, such as ``class``, or else the last.
            Without a header, the columns are named ``column_1``, ``column_2`` and so on.
        header: Whether the table's first row names its columns.
        decimal: ``"."`` or ``","``.
        sheet: The name of a workbook's sheet, if several hold a table.
        encoding: Such as ``"cp1252"``, for a text that is neither in UTF-8 nor starts with a
            byte-order mark.
        merge_labels: Whether labels such as ``Yes`` and ``yes`` are one class.

    Returns:
        The other columns as a DataFrame, with NaN in any gaps, and the labels as a Series.

    >>> from pathlib import Path
    >>> _ = Path("runs.csv").write_text("Run 7\\n\\nmass;phase\\n1,5;solid\\n;gas\\n2,25;gas\\n")
    >>> X, y = qg.datasets.read_table("runs.csv")
    >>> X["mass"].tolist(), y.tolist()
    ([1.5, nan, 2.25], ['solid', 'gas', 'gas'])
    """
    table = open_table(path, Options(label, header, decimal, sheet, encoding))
    with naming_errors(path):
        labels = one_spelling(pop_labels(table, label), merge_labels)
    return table.columns.reset_index(drop=True), labels.reset_index(drop=True)


def open_table(path: PathLike, options: Options) -> Table:
    check_choice("decimal", options.decimal, [None, ".", ","])
    if not (path := Path(path).expanduser()).is_file():
        raise FileNotFoundError(f"{path} is not a file.")
    with path.open("rb") as stream, naming_errors(path):
        return read_any(path, stream, options)


def pop_labels(table: Table, label: Any) -> pd.Series:
    name = label_column(list(table.columns), table.label if label is None else label)
    labels = pop_column(table.columns, name, "label")
    if labels.dtype == float:
        return pd.Series(whole_as_integers(labels.to_numpy()), labels.index, name=name)
    return labels


def pop_column(columns: pd.DataFrame, name: Any, role: str) -> pd.Series:
    """Remove and return a column that must have no gaps."""
    column = columns.pop(find_column(list(columns), name))
    if len(gaps := column.index[column.isna()]):
        raise ValueError(
            f"the {role} column {column.name!r} has no value in {len(gaps):,} of its rows, first "
            f"in row {gaps[0]}. A cell such as NA or ? counts as no value, so rename a class of "
            f"that name. Otherwise fill in or remove those rows, or choose another {role} column."
        )
    if columns.empty:
        raise ValueError(f"it has no column besides the {role}.")
    return column


def one_spelling(labels: pd.Series, merge: bool | None) -> pd.Series:
    """Labels that differ only in spaces become one. `merge` settles case and a final full stop."""
    if not pd.api.types.is_string_dtype(labels):
        return labels

    def commonest(key: Callable[[str], str]) -> dict[str, str]:
        first: dict[str, str] = {}
        return {each: first.setdefault(key(each), as_it_looks(each)) for each in spellings}

    spellings = labels.value_counts().index.tolist()
    kept = commonest(lambda label: as_it_looks(label).replace(" ", ""))
    merged = commonest(
        lambda label: "".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
    )
    if merge is None and (odd := [each for each in spellings if kept[each] != merged[each]]):
        raise ValueError(
            f"the labels {merged[odd[0]]!r} and {kept[odd[0]]!r} may be one class or two. "
            "Say which with `merge_labels`."
        )
    chosen = merged if merge else kept
    return labels if all(old == new for old, new in chosen.items()) else labels.map(chosen)
