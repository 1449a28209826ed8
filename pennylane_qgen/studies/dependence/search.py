"""Everything that the rows of a data set show about how they depend on each other."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..baselines.encoders import flattened
from ..samples import Sample
from . import columns, views
from .clusters import cluster_likeness
from .images import as_grey, find_moved_copies
from .interpolation import find_interpolated
from .labels import standardized_labels
from .near_copies import agree, find_near_copies, linked_groups
from .order import Drift, find_drift, is_class_by_class
from .relatives import clearest_view, closest_relatives, has_large_family, local_likeness
from .windows import window_order

_FEWEST_ROWS, _FEWEST_GROUPS = 20, 10
_MOSTLY_ALIKE = 0.7


@dataclass(frozen=True, eq=False)
class Dependence:
    """What was found. Rows are positions in the sample.

    Attributes:
        groups: The sample's, joined by near-copies and by `owners`.
        near_copies: The rows that have a near-copy.
        joins_nearest: Whether each row was also joined with its nearest, which ended a likeness.
        is_vouched_for: Whether the user said that the rows are independent, so nothing was sought.
        owners: The names of columns such as "patient_id", whose values rows share.
        identifiers: By position, the names of columns that number the rows and follow the labels.
        interpolated: Shape (3, found): a row, and the two that it lies between.
        drift: Its order holds one row for each group.
        local_likeness: Above 0 if rows of different groups may be related all the same.
    """

    groups: np.ndarray
    near_copies: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    joins_nearest: bool = False
    is_vouched_for: bool = False
    owners: list[Any] = field(default_factory=list)
    identifiers: dict[int, Any] = field(default_factory=dict)
    interpolated: np.ndarray = field(default_factory=lambda: np.empty((3, 0), int))
    drift: Drift | None = None
    local_likeness: float = 0.0

    @property
    def adds_groups(self) -> bool:
        return bool(self.near_copies.size or self.joins_nearest or self.owners)


def find_dependence(rows: Sample, kind: str) -> Dependence:
    """`kind` is that of the inputs."""
    found = Dependence(rows.groups)
    if len(rows) < _FEWEST_ROWS:
        return found
    labels = standardized_labels(rows.labels)
    orders = {"the order of the rows": np.arange(len(rows))}
    times: dict[str, np.ndarray] = {}
    if (table := views.as_table(rows.inputs, kind)) is None:
        measured = features = views.other_features(rows.inputs, kind)
    else:
        found, table, numbered, times = _read_columns(found, table, labels, rows)
        orders |= numbered
        features = views.table_features(table)
        measured = views.measured_columns(features)
    if features is None or not features.size:
        return found

    if measured is not None and kind in ("table", "sequences", "images"):
        found = replace(found, interpolated=find_interpolated(measured, rows.strata))
    kept = np.setdiff1d(np.arange(len(rows)), found.interpolated[0])
    # One row stands for all that are identical to it.
    kept = kept[np.sort(np.unique(rows.copies[kept], return_index=True)[1])]
    values, known = _raw_values(rows.inputs, table, kind), found.groups
    pairs = [np.empty((2, 0), int)]
    if measured is not None:
        pairs.append(find_near_copies(measured[kept], labels[kept]))
    if values is not None and kind != "images":
        pairs += [find_near_copies(view, labels[kept]) for view in views.reweighted(values[kept])]
    if (images := as_grey(rows.inputs, kind)) is not None:
        pairs.append(find_moved_copies(images[kept], labels[kept]))
    found = _with_near_copies(found, kept[np.hstack(pairs)], labels)
    if values is not None and kind != "images":
        # One row a group, since folding the space crowds it, and would join unrelated groups.
        ones = kept[np.unique(found.groups[kept], return_index=True)[1]]
        if (sizes := views.unsigned(values[ones])) is not None:
            found = _with_near_copies(found, ones[find_near_copies(sizes, labels[ones])], labels)
    # A data set of states lists them by the couplings that were chosen for them, and not by time.
    if kind == "states":
        return found

    is_first = np.zeros(len(rows), bool)
    is_first[kept[np.unique(found.groups[kept], return_index=True)[1]]] = True
    drifts = [
        find_drift(features, labels, order[is_first[order]], source, reads_time=source in times)
        for source, order in (times | orders).items()
    ]
    if values is not None and (windows := window_order(values[is_first])):
        order, overlap = np.flatnonzero(is_first)[windows[0]], windows[1]
        drifts.insert(0, find_drift(features, labels, order, "the order of its windows", overlap))
    if (drift := next(filter(None, drifts), None)) or len(kept) < _FEWEST_ROWS:
        return replace(found, drift=drift)
    if measured is None:
        # Counts and scores are too coarse to show clumps, but oversampled ones have relatives.
        if not (graded := views.graded_columns(features[kept])).size:
            return found
        alike = local_likeness(graded, labels[kept], rows.strata[kept], found.groups[kept])
        return replace(found, local_likeness=alike)

    view, firsts = clearest_view(measured[kept], labels[kept], found.groups[kept]), is_first[kept]
    if in_clusters := cluster_likeness(view[firsts], labels[is_first], rows.strata[is_first]):
        return replace(found, local_likeness=in_clusters)
    likeness = partial(local_likeness, view, labels[kept], rows.strata[kept])
    before = likeness(known[kept])
    after = likeness(found.groups[kept]) if found.near_copies.size else before
    # Where relatives are often each other's nearest rows, joining those may end the likeness.
    if before > _MOSTLY_ALIKE or (before and found.near_copies.size):
        joined = _with_near_copies(found, kept[closest_relatives(view)], labels)
        if not likeness(joined.groups[kept]):
            if after:
                # Only the labels speak for these groups, and a fine pattern gives the same ones.
                joined = replace(found, groups=joined.groups, joins_nearest=True)
            return replace(joined, local_likeness=after if has_large_family(view) else 0.0)
    return replace(found, local_likeness=after)


def _with_near_copies(found: Dependence, pairs: np.ndarray, labels: np.ndarray) -> Dependence:
    pairs = pairs[:, found.groups[pairs[0]] != found.groups[pairs[1]]]
    # Many pairs between the same two groups are one piece of evidence.
    distinct = np.unique(np.sort(found.groups[pairs], 0), axis=1, return_index=True)[1]
    if not agree(pairs[:, distinct], labels):
        return found
    groups, near_copies = linked_groups(found.groups, pairs), np.union1d(found.near_copies, pairs)
    return replace(found, groups=groups, near_copies=near_copies)


def _read_columns(
    found: Dependence, table: pd.DataFrame, labels: np.ndarray, rows: Sample
) -> tuple[Dependence, pd.DataFrame, dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Also gives the table without its identifiers, their orders, and those of any times."""
    numbered, times, is_feature = {}, {}, np.ones(table.shape[1], bool)
    for k, (name, column) in enumerate(table.items()):
        source = f"the order of {columns.quoted([name])}"
        is_time = columns.is_time(column)
        # No split in time can hide the day on which each class was recorded.
        if is_time and not is_class_by_class(rows.strata[order := columns.order_of(column)]):
            times[source] = order
        elif is_time or columns.is_identifier(column):
            numbered[source], is_feature[k] = columns.order_of(column), False
            if hasattr(rows.inputs, "ndim") and columns.follows_labels(numbered[source], labels):
                found = replace(found, identifiers=found.identifiers | {k: name})
        else:
            found = _joined_by(found, [name], columns.owner_pairs(column), labels)
            pairs = columns.telling_repeats(column, labels)
            # Two such columns that cross would join all the rows.
            if pairs.size and linked_groups(found.groups, pairs).max() >= _FEWEST_GROUPS:
                found = _joined_by(found, [name], pairs, labels)
    for names, pairs in columns.repeated_together(table):
        found = _joined_by(found, names, pairs, labels)
    if not is_feature.any():
        # Then that is what the model is meant to learn from, as when it fits a curve.
        return replace(found, identifiers={}), table, {}, {}
    return found, table.loc[:, is_feature], numbered, times


def _joined_by(
    found: Dependence, names: list[Any], pairs: np.ndarray, labels: np.ndarray
) -> Dependence:
    if (found.groups[pairs[0]] == found.groups[pairs[1]]).all() or not agree(pairs, labels):
        return found
    return replace(found, groups=linked_groups(found.groups, pairs), owners=found.owners + names)


def _raw_values(inputs: Any, table: pd.DataFrame | None, kind: str) -> np.ndarray | None:
    if table is not None:
        return table.select_dtypes("number").to_numpy(float, na_value=np.nan)
    is_array = (
        hasattr(inputs, "ndim") and not hasattr(inputs, "nnz") and not hasattr(inputs, "iloc")
    )
    is_series = kind in ("table", "sequences") or (kind == "images" and inputs.ndim == 3)
    return flattened(inputs) if is_array and is_series else None
