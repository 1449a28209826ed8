"""Columns that only number or name the rows."""

import numpy as np
import pandas as pd

from ..names import words_of

_LAST_WORDS = {"id", "uid", "uuid", "index", "idx", "serial", "name", "file", "filename", "path"}
_FEWEST_ROWS = 10


def is_serial_number(column: pd.Series) -> bool:
    """Whether it counts the rows from 0 or 1, or is named like an ID and hardly ever repeats."""
    if column.dtype.kind not in "iuO" or len(column) < _FEWEST_ROWS:
        return False
    if _LAST_WORDS & set(words_of(column.name)[-1:]):
        return column.nunique() >= 0.9 * len(column)
    if column.dtype.kind == "O" or column.hasnans or column.min() not in (0, 1):
        return False
    return np.array_equal(np.sort(column) - column.min(), np.arange(len(column)))
