"""A table that a command line names, and what to say about how it was read."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...datasets.files import naming_errors
from ...datasets.names import find_column
from ...datasets.summary import listing, on_labels
from ...datasets.tables.reading import one_spelling, open_table, pop_column, pop_labels
from ...datasets.tables.serials import is_serial_number
from ...datasets.tables.table import Options, Table
from .reading import NONE, OF_TABLES, OWN, DataSet, Reading, own_test_split
from .times import in_time

# A column of whole numbers may hold this many classes, and one of fractions that many.
_MOST_WHOLE_CLASSES, _MOST_CLASSES = 100, 20


def table_data(name: str, table: Table, reading: Reading, target: str | None) -> DataSet:
    if reading.time and reading.test not in (None, NONE):
        raise ValueError("give either --time or --test, since each decides which rows are tested.")
    said = [f"Read {len(table.columns):,} rows from {Path(name).name}."]
    columns, written, n_train = _with_test_rows(name, table, reading, said)
    numeric = _are_amounts(written) if target is None else target == "regression"
    kind, other_kind = (
        ("regression", "classification") if numeric else ("classification", "regression")
    )
    with naming_errors(name):
        labels = _as_target(one_spelling(written, reading.merge_labels), numeric)
        _check_apart(list(columns), labels.name, reading)
        # One column may be both.
        groups, times = (
            None if column is None else pop_column(columns.copy(deep=False), column, role)
            for role, column in [("group", reading.groups), ("time", reading.time)]
        )
        roles = [each.name for each in (groups, times) if each is not None]
        columns = _features(columns, n_train, roles, reading, table.left_out)
    said.append(on_labels(f"the column {labels.name!r}", labels.to_numpy(), numeric))
    if target is None and labels.nunique() > 2 and written.dtype.kind in "iuf":
        said.append(f"Took this for {kind}. If that is wrong, give --target {other_kind}.")
    if n_merged := written.nunique() - labels.nunique():
        said.append(f"{n_merged:,} other spellings of those classes were merged into them.")
    said.append(f"The {columns.shape[1]:,} features are {listing(map(repr, columns))}.")
    if len(text := columns.select_dtypes(exclude=["number", "bool", "datetime"]).columns):
        said.append(f"Read as text: {listing(map(repr, text))}.")
    said += [f"Left out {phrase}." for phrase in table.left_out]

    order, cv = np.arange(len(labels)), None
    if times is not None:
        order, cv = in_time(times)
        said.append(
            f"Sorted the rows by {times.name!r}, to predict later from earlier ones. "
            "predictions.csv numbers them in that order."
        )
    data, test = (
        (_taken(columns, rows), _taken(labels, rows)) for rows in np.split(order, [n_train])
    )
    options = {"test": test if n_train < len(labels) else None, "cv": cv, "target": kind}
    # The test rows have groups too, which shows if they share any with the training rows.
    options["groups"] = None if groups is None else _taken(groups, order)
    return DataSet(Path(name).resolve(), data, options, said)


def _with_test_rows(
    name: str, table: Table, reading: Reading, said: list[str]
) -> tuple[pd.DataFrame, pd.Series, int]:
    """The columns and the labels, with any test rows last, and the number of the other rows."""
    with naming_errors(name):
        labels = pop_labels(table, reading.label)
        if reading.test == OWN:
            splits = [] if table.splits is None else table.splits.tolist()
            return table.columns, labels, splits.index(own_test_split([*dict.fromkeys(splits)]))
    if reading.test_file is None:
        return table.columns, labels, len(labels)
    options = Options(**reading.given(*OF_TABLES) | {"label": labels.name})
    other = open_table(reading.test_file, options)
    said.append(f"Read {len(other.columns):,} rows from {Path(reading.test_file).name}.")
    table.left_out += [f"{phrase} of the test file" for phrase in other.left_out]
    with naming_errors(reading.test_file):
        joined = _joined_labels(labels, pop_labels(other, labels.name))
        _check_same_unit(labels.name, table, other)
        return _joined_columns(table, other), joined, len(labels)


def _check_same_unit(column: Any, table: Table, other: Table) -> None:
    ours, theirs = (each.units.get(column) or "no unit" for each in (table, other))
    if ours != theirs:
        raise ValueError(
            f"the column {column!r} is written with {theirs} here, and with {ours} in the training "
            "file. Write both alike."
        )


def _check_apart(features: list[Any], label: Any, reading: Reading) -> None:
    """The label's column can serve no other option."""
    for option, given in reading.given("groups", "time", "drop", "keep").items():
        names = given if isinstance(given, list) else [given]
        if any(find_column([*features, label], name) == label for name in names):
            raise ValueError(
                f"--{option} names the column {label!r}, which holds the labels. Give it another "
                "column, or choose other labels with --label."
            )


def _taken(rows: Any, positions: np.ndarray) -> Any:
    return rows.iloc[positions].reset_index(drop=True)


def _are_amounts(labels: pd.Series) -> bool:
    """Whether it holds numbers with too many values to be classes."""
    if labels.dtype.kind not in "iuf":
        return False
    n_values, are_rare = labels.nunique(), labels.nunique() > len(labels) / 5
    if (labels % 1).any():
        return are_rare or n_values > _MOST_CLASSES
    return n_values > (_MOST_CLASSES if are_rare else _MOST_WHOLE_CLASSES)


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
        # Codes such as 009 stay text, which a file without a leading zero can't know.
        for codes, whole in (ours, theirs), (theirs, ours):
            if whole[name].dtype.kind in "iu" and _are_codes(codes[name]):
                whole[name] = whole[name].astype(str)
        kinds = {each[name].dtype.kind in "biuf" for each in (ours, theirs) if each[name].count()}
        if len(kinds) > 1:
            raise ValueError(
                f"the column {name!r} holds numbers in one file, and text in the other."
            )
        if ours[name].count() and theirs[name].count():
            _check_same_unit(name, table, other)
    return pd.concat([ours, theirs])


def _are_codes(column: pd.Series) -> bool:
    is_text = pd.api.types.is_string_dtype(column) and column.count()
    return bool(is_text and column.dropna().str.isdigit().all())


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
    columns: pd.DataFrame, n_train: int, roles: list[Any], reading: Reading, left_out: list[str]
) -> pd.DataFrame:
    dropped, kept = (
        [find_column(list(columns), name) for name in names or []]
        for names in (reading.drop, reading.keep)
    )
    left_out += [f"{listing(map(repr, dropped))} (--drop)"] if dropped else []
    dropped += roles
    for name, column in columns.iloc[:n_train].items():
        if name not in (*dropped, *kept) and is_serial_number(column):
            if n_shared := columns[name].iloc[n_train:].isin(column.dropna()).sum():
                raise ValueError(
                    f"the column {name!r} seems to name the rows, and {n_shared:,} test rows share "
                    "their value with a training row. If those belong together, as one patient's "
                    "do, give it to --groups. If each file only numbers its own, --drop it."
                )
            left_out.append(f"{name!r}, which only numbers or names the rows (--keep)")
            dropped.append(name)
    if set(dropped) == set(columns):
        raise ValueError(f"no feature is left without {listing(map(repr, dropped))}.")
    return columns.drop(columns=dropped)
