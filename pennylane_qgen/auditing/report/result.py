"""What the results of an audit and of a comparison have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import pandas as pd

from .files import as_records
from .pages import in_a_frame


@dataclass(frozen=True, eq=False, repr=False)
class Reported(ABC):
    """A result that prints as a summary, and that a notebook shows as its report."""

    fits: pd.DataFrame
    predictions: pd.DataFrame
    chosen: pd.DataFrame
    failures: pd.DataFrame
    notes: list[str]
    methods: str
    settings: dict[str, Any]
    versions: dict[str, str]

    @abstractmethod
    def to_html(self) -> str:
        """The report, as one page that needs no other file."""

    @abstractmethod
    def __str__(self) -> str: ...

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return in_a_frame(self.to_html())

    def _as_plain_data(self) -> dict[str, Any]:
        """Its part of the JSON file."""
        tables = {"fits": as_records(self.fits), "failures": as_records(self.failures)}
        return tables | {k: getattr(self, k) for k in ("notes", "methods", "settings", "versions")}
