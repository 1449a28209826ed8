"""Tables that are safe to open in a spreadsheet."""

import re
from typing import Any

import pandas as pd

# What a spreadsheet would run as a formula. A signed number is only a number.
_FORMULA = re.compile(r"(?![-+][0-9.]+\Z)\s*[-+=@]")


def inert_table(table: pd.DataFrame) -> pd.DataFrame:
    """With an apostrophe before any text that a spreadsheet would run."""

    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    return table.map(inert).rename(columns=inert)
