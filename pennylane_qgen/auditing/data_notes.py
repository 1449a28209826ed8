"""What a reader should know about the data before trusting any score on it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..datasets.rows import names_its_rows, take_rows
from ..studies.baselines.encoders import as_frame, as_numbers
from ..studies.dependence.columns import quoted
from ..studies.inputs import counted
from ..studies.samples import Sample
from ..studies.study import Study

_MOST_ROWS_READ = 5000
_FEWEST_ROWS_READ = 20
_GIVES_AWAY = 0.98
_RARE = 10
_GIVEN_AWAY = (
    "One column alone gives the label away: {}. If it would not be known when a real prediction "
    "is made, remove it and audit again."
)


def notes_on(study: Study, counts: pd.Series | None) -> list[str]:
    """`counts` has the rows of each class, by name. It is None for regression."""
    rows = study.data.fixed
    notes = [] if counts is None else list(_on_classes(counts))
    if rows is None:
        return [*notes, "Every training set and test set is a new, independent sample."]
    if counts is None:
        notes += _on_targets(rows.labels.reshape(len(rows), -1))
    notes += _on_groups(rows, study.design.is_given)
    if study.kind == "table":
        # One row a group, since copies would agree with each other in any column.
        order = np.random.default_rng(0).permutation(len(rows))
        chosen = order[np.sort(np.unique(rows.groups[order], return_index=True)[1])]
        chosen = chosen[:_MOST_ROWS_READ]
        on_leaks = _on_tracking if counts is None else _on_leaks
        notes += on_leaks(as_frame(take_rows(rows.inputs, chosen)), rows.labels[chosen])
        notes += _on_columns(as_frame(rows.inputs)) if not hasattr(rows.inputs, "nnz") else []
    return notes


def _on_targets(targets: np.ndarray) -> Iterator[str]:
    squares = np.sort((targets - targets.mean(0)) ** 2, axis=0)
    n_largest = max(1, len(targets) // 100)
    if (share := (squares[-n_largest:].sum(0) / squares.sum(0)).max()) > 0.5:
        yield (
            f"The target has heavy tails: {share:.0%} of its variance comes from "
            f"{counted(n_largest, 'row')}, so R² is mostly about those. Consider its logarithm, or "
            "scoring='neg_mean_absolute_error'."
        )


def _on_tracking(table: pd.DataFrame, targets: np.ndarray) -> Iterator[str]:
    if len(table) < _FEWEST_ROWS_READ:
        return
    ranks = table.select_dtypes("number").reset_index(drop=True).rank()
    columns = pd.DataFrame(targets).rank().items()
    with np.errstate(invalid="ignore", divide="ignore"):
        closest = pd.concat([ranks.corrwith(each).abs() for _, each in columns], axis=1).max(axis=1)
    if len(leaks := closest.index[closest > 0.995]):
        yield _GIVEN_AWAY.format(quoted(leaks))


def _on_classes(counts: pd.Series) -> Iterator[str]:
    if (largest := counts.max() / counts.sum()) > 1.5 / len(counts):
        yield (
            f"The classes are uneven. Always answering “{counts.idxmax()}” would be right "
            f"{largest:.0%} of the time, but has a balanced accuracy of {1 / len(counts):.2f}."
        )
    if len(rare := counts.index[counts < _RARE]):
        yield f"Fewer than {_RARE} rows make a class's score very uncertain: {quoted(rare)}."
    spellings = counts.index.str.normalize("NFKC").str.casefold().str.strip(" .")
    if len(alike := counts.index[spellings.duplicated(keep=False)]):
        yield f"These count as different classes, but may be the same one: {quoted(alike)}."


def _on_groups(rows: Sample, are_splits_given: bool) -> Iterator[str]:
    n_distinct = len(np.unique(rows.copies))
    if n_distinct == len(rows):
        yield "No row repeats another."
    else:
        note = f"Repeated rows: {len(rows) - n_distinct:,} of {len(rows):,} repeat an earlier one."
        if not are_splits_given:
            note += " Repeats stay on the same side of every split."
        codes = pd.Series(np.unique(rows.labels, return_inverse=True, axis=0)[1])
        if n_torn := (codes.groupby(rows.copies).nunique() > 1).sum():
            note += f" In {counted(n_torn, 'case')} they have different labels."
        yield note
    if are_splits_given:
        return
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
        yield _GIVEN_AWAY.format(quoted(leaks))


def _on_columns(table: pd.DataFrame) -> Iterator[str]:
    if (gaps := table.isna().sum()).any():
        yield f"There are {counted(gaps.sum(), 'gap')}, in {quoted(gaps.index[gaps > 0])}."
    if len(empty := gaps.index[gaps == len(table)]):
        yield (
            f"These columns are empty: {quoted(empty)}. In a workbook, that can mean formulas that "
            "were never calculated."
        )
    names = [name for name, column in table.items() if names_its_rows(column)]
    if names and len(table) >= _FEWEST_ROWS_READ:
        yield (
            f"These columns seem to name or number the rows: {quoted(names)}. Such a column makes "
            "memorizing easy, so leave it out unless it is a real feature."
        )
