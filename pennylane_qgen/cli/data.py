"""The data that a command line names, and what to say about how it was read."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..datasets.arrays import ARRAY_FORMATS, IMAGE_WORDS, input_keys, load_image_arrays
from ..datasets.files import format_of, naming_errors
from ..datasets.images.listed import file_column
from ..datasets.images.named import load_images
from ..datasets.images.reading import holds_files, read_image_set
from ..datasets.images.sources import SOURCES
from ..datasets.names import find_column, words_of
from ..datasets.summary import listing, on_labels
from ..datasets.tables.reading import one_spelling, open_table, pop_column, pop_labels
from ..datasets.tables.serials import is_serial_number
from ..datasets.tables.table import Options, Table
from ..datasets.task import ArrayTask
from ..models.layouts import LONGEST_SIDE
from .options import refuse_any

#: As `Reading.test`, this stands for the data set's own test part.
OWN = "own"
#: And this for no test part, although images may have one.
NONE = "none"
# A column of whole numbers may hold this many classes, and one of fractions that many.
_MOST_WHOLE_CLASSES, _MOST_CLASSES = 100, 20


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


@dataclass(frozen=True)
class Loaded:
    kind: Literal["table", "images"]
    data: tuple[Any, Any]
    #: Sentences on what was read.
    said: list[str]
    test: tuple[Any, Any] | None = None
    groups: pd.Series | None = None
    times: pd.Series | None = None
    is_numeric: bool = False


_OF_TABLES = [field.name for field in fields(Options)]


def load_data(
    name: str,
    reading: Reading,
    seed: int,
    *,
    numeric: bool | None = False,
    most_images: int | None = None,
) -> Loaded:
    """A table or images. `numeric` says whether the label is a number, and None lets it decide."""
    prefers_own = reading.test is None
    reading = replace(reading, test=None) if reading.test == NONE else reading
    path = Path(name).expanduser()
    if name not in SOURCES and not _are_images(path, reading):
        table = open_table(path, Options(**reading.given(*_OF_TABLES)))
        if table.columns.shape[1] > 2 or not file_column(table.columns):
            refuse_any(
                reading.given("size", "white", "n_images"),
                "it is for images. To read a table as images, give --shape.",
            )
            return _load_table(name, table, reading, numeric)
    refuse_any(reading.given("groups", "time", "drop", "keep"), "it is for a table of features.")
    if numeric:
        raise ValueError("images are read with classes. For numbers to predict, call qg.audit.")
    return _load_images(name, reading, reading.n_images or most_images, seed, prefers_own)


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


def _load_table(name: str, table: Table, reading: Reading, numeric: bool | None) -> Loaded:
    is_test = np.zeros(len(table.columns), bool)
    with naming_errors(name):
        labels = pop_labels(table, reading.label)
        if reading.test == OWN:
            splits = [] if table.splits is None else table.splits.unique().tolist()
            is_test = np.asarray(table.splits == _test_split(splits))
    columns = table.columns
    said = [f"Read {len(columns):,} rows from {Path(name).name}{_encoding(table)}."]
    if reading.test not in (None, OWN):
        options = Options(**reading.given(*_OF_TABLES) | {"label": labels.name})
        other = open_table(str(reading.test), options)
        with naming_errors(reading.test):
            labels = _joined_labels(labels, pop_labels(other, labels.name))
            columns = _joined_columns(table, other)
        is_test = np.arange(len(columns)) >= len(is_test)
        said.append(
            f"Read {is_test.sum():,} rows from {Path(str(reading.test)).name}{_encoding(other)}."
        )
        table.left_out += [f"{phrase} of the test file" for phrase in other.left_out]
    is_guessed, numeric = numeric is None, _are_amounts(labels) if numeric is None else numeric
    with naming_errors(name):
        written, labels = labels, _as_target(one_spelling(labels, reading.merge_labels), numeric)
        groups, times = (
            None if column is None else pop_column(columns, column, role)[~is_test]
            for role, column in [("group", reading.groups), ("time", reading.time)]
        )
        columns = _features(columns, is_test, reading, table.left_out)
    said.append(on_labels(f"the column {labels.name!r}", labels.to_numpy(), numeric))
    if is_guessed and labels.nunique() > 2 and written.dtype.kind in "iuf":
        taken, instead = ("regression", "classification")[:: 1 if numeric else -1]
        said.append(f"Took this for {taken}. If that is wrong, give --target {instead}.")
    if n_merged := written.nunique() - labels.nunique():
        said.append(f"{n_merged:,} other spellings of those classes were merged into them.")
    said.append(f"The {columns.shape[1]:,} features are {listing(map(repr, columns))}.")
    if len(text := columns.select_dtypes(exclude=["number", "bool", "datetime"]).columns):
        said.append(f"Read as text: {listing(map(repr, text))}.")
    said += [f"Left out {phrase}." for phrase in table.left_out]
    data, test = (
        tuple(_renumbered(each[rows] for each in (columns, labels))) for rows in (~is_test, is_test)
    )
    groups, times = _renumbered([groups, times])
    return Loaded("table", data, said, test if reading.test else None, groups, times, numeric)


def _are_amounts(labels: pd.Series) -> bool:
    """Whether it holds numbers with too many values to be classes."""
    if labels.dtype.kind not in "iuf":
        return False
    n_values, are_rare = labels.nunique(), labels.nunique() > len(labels) / 5
    if (labels % 1).any():
        return are_rare or n_values > _MOST_CLASSES
    return n_values > (_MOST_CLASSES if are_rare else _MOST_WHOLE_CLASSES)


def _renumbered(parts: Iterable[Any]) -> Any:
    return [None if part is None else part.reset_index(drop=True) for part in parts]


def _encoding(table: Table) -> str:
    is_plain = (table.encoding or "ascii").lower() in ("ascii", "utf-8", "utf8", "utf-8-sig")
    return "" if is_plain else f", in the encoding {table.encoding} (--encoding)"


def _test_split(splits: list[str]) -> str:
    if len(splits) < 2:
        raise ValueError("it has no test or validation part. Give --test another file.")
    return splits[-1]


def _joined_labels(labels: pd.Series, others: pd.Series) -> pd.Series:
    if (labels.dtype.kind in "biuf") != (others.dtype.kind in "biuf"):
        raise ValueError(f"its labels, such as {others.iloc[0]}, are not like {labels.iloc[0]}.")
    return pd.concat([labels, others])


def _joined_columns(table: Table, other: Table) -> pd.DataFrame:
    ours, theirs = table.columns, other.columns
    if table.omits_zeros:
        return pd.concat([ours, theirs]).fillna(0)
    if odd := set(ours) ^ set(theirs):
        raise ValueError(f"only one of the two files has the columns {sorted(map(str, odd))[:20]}.")
    for name in ours:
        kinds = {each[name].dtype.kind in "biuf" for each in (ours, theirs) if each[name].count()}
        if len(kinds) > 1:
            raise ValueError(
                f"the column {name!r} holds numbers in one file, and text in the other."
            )
    return pd.concat([ours, theirs])


def _as_target(labels: pd.Series, numeric: bool) -> pd.Series:
    if numeric and labels.dtype.kind not in "iuf":
        raise ValueError(
            f"the label column {labels.name!r} holds text, such as {labels.iloc[0]!r}, and not "
            "numbers to predict. Choose another with --label."
        )
    if numeric or labels.dtype.kind != "f":
        return labels
    if labels.nunique() > len(labels) / 5:
        raise ValueError(
            f"the label column {labels.name!r} holds measurements, such as {labels.iloc[0]}, and "
            "not classes. Choose another with --label, or give a regressor and --target regression."
        )
    return labels.astype(str)


def _features(
    columns: pd.DataFrame, is_test: np.ndarray, reading: Reading, left_out: list[str]
) -> pd.DataFrame:
    dropped, kept = (
        [find_column(list(columns), name) for name in names or []]
        for names in (reading.drop, reading.keep)
    )
    left_out += [f"{listing(map(repr, dropped))} (--drop)"] if dropped else []
    for name, column in columns[~is_test].items():
        if name not in (*dropped, *kept) and is_serial_number(column):
            left_out.append(f"{name!r}, which only numbers or names the rows (--keep)")
            dropped.append(name)
    if set(dropped) == set(columns):
        raise ValueError(f"no feature is left without {listing(left_out)}.")
    return columns.drop(columns=dropped)


def _load_images(
    name: str, reading: Reading, n_images: int | None, seed: int, prefers_own: bool
) -> Loaded:
    options = reading.given(*_OF_TABLES, "merge_labels", "size", "shape", "white")
    test, said = None, []
    if name in SOURCES:
        refuse_any(options, f"it is for your own images, and not for the data set {name}.")
        data = _named_images(name, "train")
        test = _named_images(name, "test") if prefers_own or reading.test == OWN else None
        said.append(f"Read the {len(data[1]):,} training images of {name}.")
    else:
        found = read_image_set(name, longest_side=LONGEST_SIDE, **options)
        data, said = (found.images, found.labels), found.summary(name)
        if reading.test == OWN or (prefers_own and len(found.splits) > 1):
            with naming_errors(name):
                start = found.splits[_test_split(list(found.splits))].start
            data, test = (data[0][:start], data[1][:start]), (data[0][start:], data[1][start:])
    if reading.test not in (None, OWN):
        options["size"] = data[0].shape[2:]
        other = read_image_set(str(reading.test), **options)
        test, said = (other.images, other.labels), said + other.summary(str(reading.test))
    if n_images and n_images < len(data[1]):
        said.append(f"Drew {n_images:,} of the {len(data[1]):,} images at random (--n-images).")
        data = ArrayTask(*data).sample(n_images, seed)
    if test is not None and n_images and n_images < len(test[1]):
        test = ArrayTask(*test).sample(n_images, seed)
    if test is not None:
        said.append(f"Scores are on {len(test[1]):,} test images (--test).")
    return Loaded("images", data, said, test)


def _named_images(name: str, split: str) -> tuple[np.ndarray, np.ndarray]:
    images, labels = load_images(name, split)
    return images, np.array(SOURCES[name].class_names)[labels]
