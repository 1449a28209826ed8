"""Tables with hundreds of columns of numbers, such as the pixels of images."""

from pathlib import Path

import pandas as pd

from .cells import as_it_looks
from .layout import named_columns
from .numbers import typed_columns
from .reading import check_file, naming_errors, read_whole

_ROWS_TO_SAMPLE = 50


def read_wide_table(path: Path) -> pd.DataFrame:
    """The whole table, as `read_table` reads it, but quickly if it is a plain CSV file.

    Checking each cell would take minutes on the 47 million of MNIST's training set.
    """
    with naming_errors(check_file(path)):
        plain = _read_plain(path) if path.suffix.lower() == ".csv" else None
        return read_whole(path, None, None, None) if plain is None else plain


def _read_plain(path: Path) -> pd.DataFrame | None:
    """None unless there are only commas, numbers, and at most a header and a column of text."""
    try:
        top = pd.read_csv(path, header=None, nrows=_ROWS_TO_SAMPLE, dtype="string", na_filter=False)
        named = named_columns(top, None)
        if (n_skipped := len(top) - len(named)) > 1:
            return None
        table = pd.read_csv(path, header=0 if n_skipped else None, engine="pyarrow")
    except ValueError:
        return None
    table.index += 1 + n_skipped
    # A first column of row numbers has no name.
    table = table.iloc[:, -named.shape[1] :].set_axis(named.columns, axis=1)
    text = table.select_dtypes(exclude="number")
    if text.shape[1] > 1 or table.isna().any(axis=None):
        return None
    return table.assign(**typed_columns(text.astype("string").apply(as_it_looks), None, "."))
