"""Whether a name on the command line stands for a task, a table or images."""

import sys
from pathlib import Path
from typing import Any

import pennylane_qgen as qg

from ...datasets.arrays import ARRAY_FORMATS, IMAGE_WORDS, input_keys, load_image_arrays
from ...datasets.files import format_of, naming_errors
from ...datasets.images.listed import file_column
from ...datasets.images.reading import holds_files
from ...datasets.images.sources import SOURCES
from ...datasets.names import words_of
from ...datasets.tables.reading import open_table
from ...datasets.tables.table import Options
from ...studies.building import Builder, tags_of
from ..options import TASKS, refuse_any
from .images import image_data
from .reading import OF_TABLES, DataSet, Reading
from .tables import table_data

_TARGETS = {"classifier": "classification", "regressor": "regression"}


def open_data(
    name: str, reading: Reading, qubits: int, target: str | None, seed: int, most_images: int | None
) -> DataSet:
    """The data set, once it has said what it read. Without a `target`, its labels decide."""
    if name in TASKS:
        refuse_any(reading.given(), "it is for a table or for images.")
        return DataSet(name, getattr(qg.datasets, TASKS[name])(qubits), {"target": target})
    found = _read(name, reading, target, seed, most_images)
    print(*found.said, sep="\n", file=sys.stderr)
    return found


def target_of(model: Any) -> str | None:
    """What the model says that it predicts, if it says."""
    return _TARGETS.get(tags_of(Builder.of(model).example()).estimator_type)


def _read(
    name: str, reading: Reading, target: str | None, seed: int, most_images: int | None
) -> DataSet:
    path = Path(name).expanduser()
    if name not in SOURCES and not path.exists():
        raise FileNotFoundError(f"{name} is neither a file nor a task ({', '.join(TASKS)}).")
    if name not in SOURCES and not _are_images(path, reading):
        table = open_table(path, Options(**reading.given(*OF_TABLES)))
        if table.columns.shape[1] > 2 or not file_column(table.columns):
            refuse_any(
                reading.given("size", "white", "n_images"),
                "it is for images. To read a table as images, give --shape.",
            )
            return table_data(name, table, reading, target)
    refuse_any(reading.given("groups", "time", "drop", "keep"), "it is for a table of features.")
    if target == "regression":
        raise ValueError("images are read with classes. For numbers to predict, call qg.audit.")
    return image_data(name, reading, reading.n_images or most_images, seed)


def _are_images(path: Path, reading: Reading) -> bool:
    if holds_files(path) or reading.given("shape", "size"):
        return True
    if format_of(path) not in ARRAY_FORMATS:
        return False
    with naming_errors(path):
        arrays = load_image_arrays(path)
        if all(array.ndim < 2 for array in arrays.values()):
            return False
        key = next(iter(input_keys(arrays).values()))
    return arrays[key].ndim > 2 or bool(IMAGE_WORDS & set(words_of(key)))
