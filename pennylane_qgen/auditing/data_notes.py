"""What a reader should know about the data before trusting any score on it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..datasets.rows import are_states, names_its_rows, take_rows
from ..studies.baselines.encoders import as_frame, as_numbers
from ..studies.building import Builder
from ..studies.samples import Data, Sample

_MOST_ROWS_READ = 5000
_FEWEST_ROWS_READ = 20
_GIVES_AWAY = 0.98
_RARE = 10


def kind_of(data: Data, builder: Builder) -> str:
    """``"table"``, ``"images"``, ``"states"``, ``"kernel"`` or ``"other"``."""
    example = data.example()
    if builder.takes_kernel:
        return "kernel"
    if are_states(example) or builder.takes_states:
        return "states"
    n_axes = len(getattr(example, "shape", ()))
    if isinstance(example, list) and isinstance(example[0], list | tuple | dict):
        return "table"
    if "complex" in str(getattr(example, "dtype", "")):
        return "other"
    if n_axes == 1:
        return "table" if as_frame(example).dtypes.iloc[0].kind in "biuf" else "other"
    return {2: "table", 3: "images", 4: "images"}.get(n_axes, "other")


def class_names(data: Data) -> list[str]:
    names = getattr(data.task, "class_names", ())
    is_indexed = np.array_equal(data.classes, np.arange(len(names)))
    return [str(name) for name in (names if is_indexed else data.classes.tolist())]


def describe_data(data: Data, kind: str) -> str:
    """A phrase such as "a table of 500 rows and 10 columns"."""
    example = data.example()
    if data.fixed is None:
        is_named = type(data.task).__repr__ is not object.__repr__
        return f"samples of the task {repr(data.task) if is_named else type(data.task).__name__}"
    n, shape = f"{len(data.fixed):,}", list(getattr(example, "shape", ()))[1:]
    if kind == "table":
        return f"a table of {n} rows and {_count(as_frame(example).shape[1], 'column')}"
    if kind == "states":
        return f"{n} states of {shape[0].bit_length() - 1} qubits"
    if kind == "images":
        return f"{n} images of shape {' × '.join(map(str, shape))}"
    return f"a precomputed kernel of {n} rows" if kind == "kernel" else f"{n} samples"


def notes_on(data: Data, kind: str, counts: pd.Series) -> list[str]:
    """`counts` has the rows of each class, by name."""
    notes = list(_on_classes(counts))
    if (rows := data.fixed) is None:
        return [*notes, "Every training set and test set is a new, independent sample."]
    notes += _on_groups(rows)
    if kind == "table":
        # One row a group, since copies would agree with each other in any column.
        order = np.random.default_rng(0).permutation(len(rows))
        chosen = order[np.sort(np.unique(rows.groups[order], return_index=True)[1])]
        chosen = chosen[:_MOST_ROWS_READ]
        notes += _on_leaks(as_frame(take_rows(rows.inputs, chosen)), rows.labels[chosen])
        notes += _on_columns(as_frame(rows.inputs)) if not hasattr(rows.inputs, "nnz") else []
    return notes


def _on_classes(counts: pd.Series) -> Iterator[str]:
    if (largest := counts.max() / counts.sum()) > 1.5 / len(counts):
        yield (
            f"The classes are uneven. Always answering “{counts.idxmax()}” would be right "
            f"{largest:.0%} of the time, but has a balanced accuracy of {1 / len(counts):.2f}."
        )
    if len(rare := counts.index[counts < _RARE]):
        yield f"Fewer than {_RARE} rows make a class's score very uncertain: {_names(rare)}."
    spellings = counts.index.str.normalize("NFKC").str.casefold().str.strip(" .")
    if len(alike := counts.index[spellings.duplicated(keep=False)]):
        yield f"These count as different classes, but may be the same one: {_names(alike)}."


def _on_groups(rows: Sample) -> Iterator[str]:
    n_distinct = len(np.unique(rows.copies))
    if n_distinct == len(rows):
        yield "No row repeats another."
    else:
        n_torn = (pd.Series(rows.labels).groupby(rows.copies).nunique() > 1).sum()
        yield (
            f"Repeated rows: {len(rows) - n_distinct:,} of {len(rows):,} repeat an "
            "earlier one. Repeats stay on the same side of every split."
        ) + f" In {_count(n_torn, 'case')} they have different labels." * bool(n_torn)
    if 2 * n_distinct < len(rows):
        yield (
            f"There are only {n_distinct:,} distinct rows, and the answers are about rows that the "
            "model has never seen. If new data would mostly repeat these, it could do far better."
        )
    if rows.n_groups < n_distinct:
        yield f"The rows form {rows.n_groups:,} groups, which stay on one side of every split."


def _on_leaks(table: pd.DataFrame, labels: np.ndarray) -> Iterator[str]:
    codes, counts = np.unique(labels, return_inverse=True, return_counts=True)[1:]
    if len(table) < _FEWEST_ROWS_READ or np.sum(counts >= 5) < 2:
        return
    leaks = []
    for name, column in table.items():
        is_numeric = column.dtype.kind in "biufmM"
        values = as_numbers(column) if is_numeric else pd.factorize(column.astype(str))[0]
        ordered = codes[np.argsort(values, kind="stable")]
        # In that order, how often is a row's neighbour of its class? Each class must end once.
        agree = np.bincount(ordered[1:], ordered[1:] == ordered[:-1], len(counts))
        if np.mean((agree / np.maximum(counts - 1, 1))[counts > 1]) >= _GIVES_AWAY:
            leaks.append(name)
    if leaks:
        yield (
            f"One column alone gives the label away: {_names(leaks)}. If it would not be known "
            "when a real prediction is made, remove it and audit again."
        )


def _on_columns(table: pd.DataFrame) -> Iterator[str]:
    if (gaps := table.isna().sum()).any():
        yield f"There are {_count(gaps.sum(), 'gap')}, in {_names(gaps.index[gaps > 0])}."
    if len(empty := gaps.index[gaps == len(table)]):
        yield (
            f"These columns are empty: {_names(empty)}. In a workbook, that can mean formulas that "
            "were never calculated."
        )
    names = [name for name, column in table.items() if names_its_rows(column)]
    if names and len(table) >= _FEWEST_ROWS_READ:
        yield (
            f"These columns seem to name or number the rows: {_names(names)}. Such a column makes "
            "memorizing easy, so leave it out unless it is a real feature."
        )


def _names(names: Sequence[Any], most: int = 8) -> str:
    shown = ", ".join(
        f"“{name}”" if isinstance(name, str) else f"column {name}" for name in names[:most]
    )
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def _count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (int(n) != 1)}"
