"""Images that are stored as numbers: in arrays, or as the rows of a table."""

import math
import re
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Arrays, input_keys, label_keys
from ..names import label_column, named_like_labels

Shape = tuple[int, ...]


def as_images(array: np.ndarray, shape: Shape | None) -> np.ndarray:
    """As (N, C, H, W). Without a `shape`, rows of pixels must be grey and square."""
    if array.ndim == 2:
        if math.prod(shape := _row_shape(n := array.shape[1], shape)) != n or not n:
            raise ValueError(
                f"its rows have {n} pixels, which is not {'×'.join(map(str, shape))}. Remove any "
                "other columns, or give the shape of a row: (H, W) for grey, (H, W, 3) for colour "
                "pixel by pixel, or (3, H, W) for one colour after another."
            )
        array = array.reshape(-1, *shape)
    if array.ndim == 3 and array.size:
        return array[:, None]
    if array.ndim == 4 and array.size and {1, 3} & {array.shape[1], array.shape[3]}:
        return np.moveaxis(array, 3, 1) if array.shape[3] in (1, 3) else array
    raise ValueError(
        "images must have shape (N, H, W), (N, H, W, C) or (N, C, H, W), with C = 1 or 3, "
        f"but got {array.shape}."
    )


def unlabelled_images(arrays: Arrays, input_shape: Shape, shape: Shape | None) -> Arrays:
    """Each split's images, for a model of this `input_shape`. An array may be a single image."""
    splits, labels = {}, label_keys(arrays)
    for split, key in input_keys(arrays).items():
        array = arrays[key]
        is_stack = split in labels and arrays[labels[split]].shape[:1] == array.shape[:1]
        is_one = not is_stack and _is_one_image(array.shape, input_shape, shape)
        splits[split] = as_images(array[None] if is_one else array, shape)
    return splits


def image_label(table: pd.DataFrame, label: str | None) -> Any:
    """The column of labels for images, which may as well be the first as the last."""
    if label is None and len(named_like_labels(list(table))) != 1:
        raise ValueError(
            f"it is unclear which of the columns {list(table)[:8]} holds the labels. Choose one "
            "with `label`, by its name or as 'first' or 'last'."
        )
    return label_column(list(table), label)


def without_labels(table: pd.DataFrame, label: str | None, shape: Shape | None) -> pd.DataFrame:
    """A table to predict may still have the column `label` of the training table."""
    table = table.drop(columns=named_like_labels(list(table)))
    # Without a header, that name may be a pixel's, so there must also be one column too many.
    if label in table and math.prod(_row_shape(n := table.shape[1] - 1, shape)) == n:
        return table.drop(columns=label)
    return table


def pixel_rows(table: pd.DataFrame) -> np.ndarray:
    """A table's cells: integers if they are all whole, and otherwise floats."""
    for name in table.select_dtypes(exclude=["number", "bool"]):
        row = (pd.to_numeric(table[name], errors="coerce").isna() & table[name].notna()).argmax()
        raise ValueError(
            f"its pixels must be numbers, but image {row + 1} has "
            f"{table[name].iloc[row]!r} in the column {name!r}."
        )
    # Sorting the columns by name would have put pixel10 before pixel2.
    numbered = [re.fullmatch(r"(\D*)(\d+)", str(name)) for name in table]
    if all(numbered) and len({found[1] for found in numbered if found}) == 1:
        table = table.iloc[:, np.argsort([int(found[2]) for found in numbered if found])]
    if all(dtype.kind in "iu" for dtype in table.dtypes) and not table.isna().any(axis=None):
        return table.to_numpy(np.int64)
    return table.to_numpy(np.float32, na_value=np.nan)


def _row_shape(n_pixels: int, shape: Shape | None) -> Shape:
    return shape or (math.isqrt(n_pixels),) * 2


def _is_one_image(found: Shape, input_shape: Shape, shape: Shape | None) -> bool:
    channels, *sides = input_shape
    if len(found) == 2:
        if list(found) == sides or math.prod(_row_shape(found[1], shape)) != found[1]:
            return True
        is_unclear = not shape and found[1] != math.prod(sides)
    elif len(found) == 3:
        if found[2] in (1, 3, 4) and (list(found[1:]) != sides or list(found[:2]) == sides):
            return True
        is_unclear = found[0] == channels == 3
    else:
        return False
    if is_unclear:
        raise ValueError(
            f"an array of shape {found} may be one image or {found[0]}. "
            "Save it with the shape (N, C, H, W)."
        )
    return False
