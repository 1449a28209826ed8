"""The rows of any kind of input, which keep their type."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from .._checks import to_numpy
from ..states import States
from ..states.batch import NORM_TOLERANCE

_FEWEST_NAMED_ROWS = 20
_SERIAL = re.compile(r"(?i:(.*[_ ])?(id|index|key)|no\.?|unnamed: 0)|.*[a-z](Id|ID)")


def as_rows(inputs: Any) -> Any:
    """`inputs` in a form whose rows can be picked."""
    if scipy.sparse.issparse(inputs):
        return inputs.tocsr()
    if not isinstance(inputs, list | tuple):
        if not len(getattr(inputs, "shape", ())):
            raise TypeError(
                "X must be an array, a DataFrame, States or a list, with one row a sample, "
                f"but got {type(inputs).__name__}."
            )
        return inputs
    if inputs and isinstance(inputs[0], States):
        return States.concatenate(inputs)
    with contextlib.suppress(ValueError):
        if (array := to_numpy(inputs)).dtype.kind in "biufc":
            return array
    return list(inputs)


def count_rows(inputs: Any) -> int:
    return inputs.shape[0] if scipy.sparse.issparse(inputs) else len(inputs)


def take_rows(inputs: Any, rows: np.ndarray) -> Any:
    if isinstance(inputs, list):
        return [inputs[row] for row in rows]
    return getattr(inputs, "iloc", inputs)[rows]


def are_states(inputs: Any) -> bool:
    """Whether these are `States`, or complex rows of 2ⁿ amplitudes with norm 1."""
    if isinstance(inputs, States):
        return True
    if "complex" not in str(getattr(inputs, "dtype", "")) or inputs.ndim != 2:
        return False
    norms = np.linalg.norm(to_numpy(inputs), axis=1)
    return inputs.shape[1].bit_count() == 1 and bool(np.abs(norms - 1).max() <= NORM_TOLERANCE)


def number_copies(inputs: Any) -> np.ndarray:
    """As `number_distinct_rows`, but a table's rows may differ in a column that only names them."""
    if isinstance(inputs, pd.DataFrame | np.ndarray) and inputs.ndim == 2:
        table = pd.DataFrame(inputs)
        is_name = np.array([names_its_rows(column) for _, column in table.items()])
        if is_name.any() and not is_name.all():
            numbers = number_distinct_rows(table.loc[:, ~is_name])
            # If little else tells the rows apart, that column is what the model learns from.
            if numbers.max() + 1 >= _FEWEST_NAMED_ROWS:
                return numbers
    return number_distinct_rows(inputs)


def names_its_rows(column: pd.Series) -> bool:
    """Whether nearly every row has a value of its own, and they are texts or serial numbers."""
    present = column.dropna()
    if len(present) < max(2, 0.9 * len(column)):
        return False
    if column.dtype.kind not in "iuf":
        return isinstance(present.iloc[0], str) and present.is_unique
    if not np.isfinite(values := present.to_numpy(float)).all():
        return False
    steps = np.diff(np.sort(values))
    if np.mean(steps > 0) < 0.98:
        return False
    # Row numbers stay evenly spaced when they are scaled, or when some rows are dropped.
    if np.mean(np.isclose(steps, np.median(steps), 1e-3, 0)) > 0.5:
        return True
    is_named = bool(_SERIAL.fullmatch(str(column.name)))
    return not (values % 1).any() and (is_named or present.is_monotonic_increasing)


def number_distinct_rows(inputs: Any) -> np.ndarray:
    """A number for each row, from 0, which only identical rows share."""
    numbers: dict[bytes, int] = {}
    digests = (blake2b(row, digest_size=16).digest() for row in _as_bytes(inputs))
    return np.array([numbers.setdefault(digest, len(numbers)) for digest in digests])


def _as_bytes(inputs: Any) -> Iterator[bytes]:
    rows: Iterable[Any]
    if isinstance(inputs, States):
        rows = inputs.vectors if inputs.is_dense else (chain.tensors for chain in inputs.chains)
    elif scipy.sparse.issparse(inputs):
        rows = ((row.indices, row.data) for row in inputs.sorted_indices())
    else:
        rows = inputs if isinstance(inputs, list) else to_numpy(inputs)
    return map(_row_bytes, rows)


def _row_bytes(row: Any) -> bytes:
    if isinstance(row, np.ndarray) and row.dtype.kind in "biufc":
        # Adding zero turns −0 into 0.
        return (row + 0).tobytes()
    if isinstance(row, list | tuple | np.ndarray):
        return b"\0".join(map(_row_bytes, row))
    return _row_bytes(to_numpy(row)) if getattr(row, "ndim", 0) else repr(row).encode()
