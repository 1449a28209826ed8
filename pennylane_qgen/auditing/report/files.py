"""The files that a report is saved as."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..._files import PathLike
from ..._spreadsheets import inert_table
from ...sweeps import save_results
from .figures import as_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def save_report(
    folder: PathLike,
    files: Mapping[str, Any],
    tables: Mapping[str, pd.DataFrame],
    figures: Mapping[str, "Figure"],
    settings: Mapping[str, Any],
) -> Path:
    """Write `files`, each table as CSV and each figure as PDF. Gives the path of the page."""
    files = {**files, **{f"{name}.csv": inert_table(table) for name, table in tables.items()}}
    files |= {f"{name}.pdf": as_file(figure, "pdf") for name, figure in figures.items()}
    save_results(folder, files, settings)
    return Path(folder) / "report.html"


def as_records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """For JSON, which has no NaN."""
    return table.astype(object).where(table.notna(), None).to_dict("records")
