"""What kind of inputs a study has, and how to describe them."""

from typing import Any

import numpy as np
import pandas as pd

from .._checks import to_numpy
from ..datasets.rows import are_states, count_rows
from .building import Builder
from .data import Data

KINDS = ("table", "sequences", "images", "states", "kernel", "other")


def kind_of(data: Data, builder: Builder) -> str:
    example = data.example()
    if builder.takes_kernel:
        return "kernel"
    if are_states(example) or builder.takes_states:
        return "states"
    shape, dtype = getattr(example, "shape", ()), str(getattr(example, "dtype", ""))
    if isinstance(example, list) and isinstance(example[0], list | tuple | dict):
        return "table"
    if "complex" in dtype:
        return "other"
    if len(shape) == 1:
        are_numbers = pd.Series(to_numpy(example)).infer_objects().dtype.kind in "biuf"
        return "table" if are_numbers else "other"
    if len(shape) == 3:
        # Steps and features are seldom alike in number, as an image's sides are.
        short, long = sorted(shape[1:])
        return "images" if "uint8" in dtype or 4 <= short <= long < 2 * short else "sequences"
    return {2: "table", 4: "images"}.get(len(shape), "other")


def describe_data(data: Data, kind: str) -> str:
    """A phrase such as "a table of 500 rows and 10 columns"."""
    if data.fixed is None:
        is_named = type(data.task).__repr__ is not object.__repr__
        return f"samples of the task {repr(data.task) if is_named else type(data.task).__name__}"
    example = data.example()
    n, shape = f"{count_rows(data.fixed.inputs):,}", list(getattr(example, "shape", ()))[1:]
    if kind == "table":
        width = len(example[0]) if isinstance(example, list) else np.prod(shape, dtype=int)
        return f"a table of {n} rows and {counted(width, 'column')}"
    if kind == "states":
        return f"{n} states of {shape[0].bit_length() - 1} qubits"
    if kind == "images":
        return f"{n} images of shape {' × '.join(map(str, shape))}"
    if kind == "sequences" and len(shape) == 2:
        return f"{n} sequences of {counted(shape[0], 'step')} and {counted(shape[1], 'feature')}"
    return f"a precomputed kernel of {n} rows" if kind == "kernel" else f"{n} samples"


def class_names(data: Data) -> list[str]:
    names = getattr(data.source, "class_names", ())
    is_indexed = np.array_equal(data.classes, np.arange(len(names)))
    return [str(name) for name in (names if is_indexed else data.classes.tolist())]


def counted(n: Any, noun: str) -> str:
    return f"{n:,} {noun}" if n == 1 else f"{n:,} {noun}s"
