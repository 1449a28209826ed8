"""What every format of table is asked for, and what it gives."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Options:
    """The user's answers to what a file leaves open. `read_table` describes them."""

    label: Any = None
    header: bool | None = None
    decimal: str | None = None
    sheet: str | None = None
    encoding: str | None = None


@dataclass
class Table:
    """A file's columns. Their index has the numbers that an editor shows for the rows."""

    columns: pd.DataFrame
    #: The column of labels, if the format marks one.
    label: str | None = None
    #: Each row's split, if the file has several.
    splits: pd.Series | None = None
    #: Whether a column that the file lacks is one of zeros.
    omits_zeros: bool = False
    #: Phrases for the parts of the file that are not in `columns`.
    left_out: list[str] = field(default_factory=list)
    #: By column, the unit or sign that its numbers were written with, or "" for none.
    units: dict[str, str] = field(default_factory=dict)
