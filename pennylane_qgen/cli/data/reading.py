"""What a command line asks about its data, and the data set that it gets."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from ...datasets.tables.table import Options

#: As `Reading.test`, this stands for the data set's own test part.
OWN = "own"
#: And this for no test part, although images may have one.
NONE = "none"

OF_TABLES = [option.name for option in fields(Options)]


@dataclass(frozen=True)
class Reading:
    """The options about the data. Each is None unless it was given."""

    label: str | None = None
    header: bool | None = None
    decimal: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    merge_labels: bool | None = None
    test: str | None = None
    groups: str | None = None
    time: str | None = None
    drop: list[str] | None = None
    keep: list[str] | None = None
    size: tuple[int, ...] | None = None
    shape: tuple[int, ...] | None = None
    white: int | None = None
    n_images: int | None = None

    def given(self, *names: str) -> dict[str, Any]:
        """Those of these options that were given, or of all."""
        values = {name: getattr(self, name) for name in names or vars(self)}
        return {name: value for name, value in values.items() if value is not None}

    @property
    def test_file(self) -> str | None:
        return None if self.test in (OWN, NONE) else self.test


@dataclass(frozen=True)
class DataSet:
    """A task, a table or images.

    Attributes:
        name: What tells it from other data in a folder of results.
        options: The arguments of `audit` that belong to the data.
        said: Sentences on what was read.
    """

    name: str | Path
    data: Any
    options: dict[str, Any]
    said: list[str] = field(default_factory=list)


def own_test_split(splits: list[str]) -> str:
    if len(splits) < 2:
        raise ValueError("it has no test or validation part. Give --test another file.")
    return splits[-1]
