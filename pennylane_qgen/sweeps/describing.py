"""Settings in a form that people can read, for the files of a result."""

import dataclasses
import math
import os
import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from .._digest import digest, is_instance

_MOST_LISTED = 64
_MOST_LEVELS = 10
_ADDRESS = re.compile(r" (object )?at 0x[0-9a-fA-F]+")
_DEVICE_SETTINGS = ("name", "wires", "shots", "tolerance", "max_bond", "readout_err")


def describe(value: Any, levels: int = _MOST_LEVELS) -> Any:
    """`value` as plain data for JSON: estimators by their parameters, and data by shape and hash.

    >>> describe({"sizes": np.array([5, 10]), "data": np.eye(9)})
    {'sizes': [5, 10], 'data': {'type': 'ndarray', 'shape': [9, 9], 'digest': '...'}}
    """
    inner = partial(describe, levels=levels - 1)
    if isinstance(value, np.generic | np.ndarray) and value.size <= _MOST_LISTED:
        value = value.tolist()
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if levels and isinstance(value, Mapping):
        return {str(name): inner(each) for name, each in value.items()}
    if isinstance(value, list | tuple | range) and len(value) > _MOST_LISTED:
        return {"type": type(value).__name__, "length": len(value)}
    if levels and isinstance(value, list | tuple | range):
        return [inner(each) for each in value]
    if isinstance(getattr(value, "shape", None), tuple):
        return {"type": type(value).__name__, "shape": list(value.shape), "digest": digest(value)}
    if levels and (settings := _settings(value)):
        return {"type": type(value).__name__, **describe(settings, levels)}
    if hasattr(value, "__qualname__") and hasattr(value, "__module__"):
        return f"{value.__module__}.{value.__qualname__}"
    return _ADDRESS.sub("", repr(value))


def _settings(value: Any) -> dict[str, Any] | None:
    """The settings of an object whose repr would leave some out."""
    if isinstance(value, type):
        return None
    if isinstance(value, partial):
        return {"function": value.func, "arguments": value.args, **value.keywords}
    if hasattr(value, "get_params"):
        return value.get_params(deep=False)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if is_instance(value, "pennylane", "QNode"):
        return {name: getattr(value, name) for name in ("func", "device", "shots", "diff_method")}
    if is_instance(value, "pennylane.devices", "Device"):
        # Only these, because a provider's device may also hold an access token.
        return {name: getattr(value, name) for name in _DEVICE_SETTINGS if hasattr(value, name)}
    if type(value).__module__.startswith("pennylane_qgen."):
        members = {**getattr(value, "__dict__", {}), **getattr(value, "_modules", {})}
        return {k: v for k, v in members.items() if not k.startswith("_") and k != "training"}
    return None
