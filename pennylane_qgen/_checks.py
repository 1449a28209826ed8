"""Argument checks whose errors say what was expected, what arrived, and the way out."""

import importlib
import sys
from collections.abc import Collection
from numbers import Integral, Real
from types import ModuleType
from typing import Any

import numpy as np
import psutil

Seed = int | np.random.Generator | None


class TooLargeError(ValueError, MemoryError):
    """A request that is refused, before any work, for its size."""


def check_count(name: str, value: Any, minimum: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be an integer of at least {minimum}, but got {value!r}.")
    return int(value)


def check_positive(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a positive number, but got {value!r}.")
    return float(value)


def check_fraction(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} must be a number in [0, 1], but got {value!r}.")
    return float(value)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in list(choices):
        raise ValueError(
            f"{name} must be one of {', '.join(map(repr, choices))}, but got {value!r}."
        )


def check_memory(what: str, n_bytes: int, way_out: str) -> None:
    """Refuse an allocation of more than half of the memory that is free."""
    if n_bytes > 2**28 and n_bytes > (free := psutil.virtual_memory().available) // 2:
        size = f"{n_bytes / 2**30:,.1f} GiB" if n_bytes < 2**60 else "more than an exbibyte"
        raise TooLargeError(
            f"{what} would take {size} of memory, and the limit is half of the "
            f"{free / 2**30:.1f} GiB that is free. {way_out}"
        )


def to_numpy(values: Any) -> np.ndarray:
    """An array of the same values, from a list, an array, a tensor or a list of tensors."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(values, torch.Tensor):
        return values.numpy(force=True)
    if torch is not None and isinstance(values, list | tuple):
        values = [to_numpy(v) if isinstance(v, torch.Tensor) else v for v in values]
    return np.asarray(values)


def finite_array(name: str, values: Any) -> np.ndarray:
    """`values` as a non-empty array of finite numbers."""
    if hasattr(values, "tocsr"):
        raise TypeError(f"{name} must be dense, but got a sparse matrix. Pass its toarray().")
    try:
        array = to_numpy(values)
    except ValueError as error:
        raise ValueError(f"{name} must be a regular array, but its rows differ in size.") from error
    if array.dtype == object:
        array = _as_floats(name, array, getattr(values, "columns", None))
    if array.dtype.kind not in "biufc":
        raise ValueError(f"{name} must hold numbers, but got dtype {array.dtype}.")
    if array.size == 0:
        raise ValueError(f"{name} is empty: it has shape {array.shape}.")
    if not (finite := np.isfinite(array)).all():
        position = tuple(np.argwhere(np.atleast_1d(~finite))[0].tolist())
        raise ValueError(f"{name} must be finite, but has a NaN or an infinity at {position}.")
    return array


def _as_floats(name: str, array: np.ndarray, columns: Any) -> np.ndarray:
    """A table that mixes bool, nullable and plain columns arrives as Python objects."""
    import pandas as pd

    for position, value in np.ndenumerate(array):
        if isinstance(value, str):
            where = f"at {position}" if columns is None else f"in {columns[position[1]]!r}"
            raise ValueError(
                f"{name} must hold numbers, but has the text {value!r} {where}. Encode it first, "
                "for example with sklearn.preprocessing.OneHotEncoder."
            )
    return np.where(pd.isna(array), np.nan, array).astype(float)


def real_array(name: str, values: Any) -> np.ndarray:
    """`values` as a non-empty array of finite real numbers."""
    array = finite_array(name, values)
    if np.iscomplexobj(array) and array.imag.any():
        raise ValueError(f"{name} must be real, but has imaginary parts.")
    return array.real


def label_array(labels: Any, n_samples: int) -> np.ndarray:
    """One class label a sample: integers or strings. Whole floats become integers."""
    if labels is None:
        raise ValueError("a classifier requires y to be passed, but the target y is None.")
    array = to_numpy(labels)
    if array.dtype.kind == "U" and isinstance(labels, list | tuple):
        array = np.array(labels, object)  # NumPy would turn a NaN among strings into "nan".
    if array.dtype == object:
        import pandas as pd

        if (is_missing := pd.isna(array)).any():
            raise ValueError(f"label {is_missing.argmax()} is missing. Drop the rows without one.")
        if len({isinstance(label, str) for label in array.flat}) > 1:
            raise ValueError("labels mix strings with other values. Make them all of one type.")
        array = np.array(array.tolist())
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(
            f"labels must have shape (N,), but got {array.shape}. "
            "For one-hot labels, pass labels.argmax(1)."
        )
    if len(array) != n_samples:
        raise ValueError(f"got {n_samples} samples but {len(array)} labels: their lengths differ.")
    if n_samples == 0:
        raise ValueError("the data set is empty. Pass at least one sample.")
    if array.dtype.kind in "biuU":
        return array
    if (real_array("labels", array) % 1).any():
        raise ValueError("labels must be integers or strings, but got continuous values.")
    return array.real.astype(np.int64)


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(missing_extra(module, extra)) from error


def missing_extra(what: str, extra: str) -> str:
    return (
        f"{what} is not installed. It comes with the {extra!r} extra: "
        f'pip install "pennylane-qgen[{extra}]"'
    )
