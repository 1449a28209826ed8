"""Images that are stored as numbers: in an ``.npz`` file, or as the rows of a table."""

import math
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..._checks import check_memory, label_array
from ..tables.cells import read_text_cells
from ..tables.reading import check_file, find_column, naming_errors, pop_column
from ..tables.wide import read_wide_table
from .folders import SPLITS, split_named

_IMAGE_WORDS = {"x", "images", "image", "imgs", "data"}
_LABEL_WORDS = {"y", "labels", "label", "targets", "target", "class", "digit"}
_MOST_CLASSES = 64
# The table reader's advice, and what takes its place where there are no options and no gaps.
_ADVICE = {
    r"Set `decimal`.*": "Save it with commas between the cells, and points as decimal marks.",
    r"Say which with `header`.*": "Give it a header such as label,pixel1,pixel2.",
    r", or leave the cell empty": "",
}

# Images of shape (N, C, H, W) as they are stored, and their labels.
Stored = tuple[np.ndarray, np.ndarray]


def read_npz(path: Path, shape: tuple[int, ...] | None) -> dict[str, Stored]:
    """Each split's arrays, named as MedMNIST (``train_images``) or Keras (``x_train``) does."""
    splits = {}
    with _opened(path) as file:
        label_keys = _keys(file, _LABEL_WORDS)
        for split, key in _image_keys(file).items():
            if split not in label_keys:
                raise ValueError(
                    f"it has no labels for its {split} images, only {file.files}. "
                    "Save both by name, as in np.savez(file, X=images, y=labels)."
                )
            if (images := _array(file, key)).ndim == 2:
                images = _unfolded(images, shape)
            elif shape:
                raise ValueError(f"shape is for rows of pixels, but {key} is {images.shape}.")
            images = _channels_first(images)
            splits[split] = images, _classes(_array(file, label_keys[split]), len(images))
    return splits


def read_unlabelled_npz(
    path: Path, input_shape: tuple[int, ...], shape: tuple[int, ...] | None
) -> dict[str, np.ndarray]:
    """Each split's images, for a model of this `input_shape`. An array may be a single image."""
    splits = {}
    with _opened(path) as file:
        label_keys = _keys(file, _LABEL_WORDS)
        for split, key in _image_keys(file).items():
            images, is_stack = _array(file, key), False
            with suppress(KeyError, ValueError):
                is_stack = file[label_keys[split]].shape[:1] == images.shape[:1]
            if not is_stack and _is_one_image(images.shape, input_shape, shape):
                images = images[None]
            splits[split] = _channels_first(
                _unfolded(images, shape) if images.ndim == 2 else images
            )
    return splits


def read_pixel_table(
    path: Path, label: str | None, shape: tuple[int, ...] | None
) -> tuple[Stored, str]:
    """The images and the labels of a table with a row for each image, and the labels' column."""
    table = _read_table(path)
    with naming_errors(path):
        labels = pop_column(table, _label_column(table, label), "label")
        images = _table_images(table, shape)
        return (images, label_array(labels.to_numpy(object), len(table))), str(labels.name)


def read_unlabelled_table(
    path: Path, label: str | None, shape: tuple[int, ...] | None
) -> np.ndarray:
    """The images of a table, which may still have the column `label` of the training table."""
    table = _read_table(path)
    table = table.drop(columns=list(filter(_is_label_name, table.columns)))
    # Without a header, that name may be a pixel's, so there must also be one column too many.
    if label in table and math.prod(_row_shape(n := table.shape[1] - 1, shape)) == n:
        table = table.drop(columns=label)
    with naming_errors(path):
        return _table_images(table, shape)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            n_bytes = sum(member.file_size for member in archive.infolist())
        check_memory(f"The arrays of {path}", n_bytes, "Save fewer or smaller images.")
        with np.load(path, allow_pickle=False) as file:
            yield file
    except MemoryError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        raise ValueError(f"could not read {path}: {error}") from error


def _array(file: Any, key: str) -> np.ndarray:
    try:
        return file[key]
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        raise ValueError(
            f"{key} holds Python objects, and loading those could run code. Save labels as "
            "labels.astype(str), and images of one size as np.stack(images)."
        ) from None


def _image_keys(file: Any) -> dict[str, str]:
    keys = {"train": file.files[0]} if len(file.files) == 1 else {}
    if not (keys := _keys(file, _IMAGE_WORDS) or keys):
        raise ValueError(f"expected train_images and train_labels, but got {file.files}.")
    return {split: keys[split] for split in SPLITS if split in keys}


def _is_one_image(
    found: tuple[int, ...], input_shape: tuple[int, ...], shape: tuple[int, ...] | None
) -> bool:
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


def _read_table(path: Path) -> pd.DataFrame:
    try:
        with check_file(path).open("rb") as file:
            is_one_line = file.readline() and not file.read(1024).strip(b"\0\r\n ")
        # The table reader needs two rows, but one image is enough to predict.
        if is_one_line and path.suffix.lower() in (".csv", ".tsv", ".txt"):
            with naming_errors(path):
                if len(grid := read_text_cells(path)[0]) == 1:
                    cells = enumerate(grid.iloc[0], 1)
                    return pd.DataFrame([{f"column_{k}": _number(cell) for k, cell in cells}])
        return read_wide_table(path)
    except ValueError as error:
        message = str(error)
        for advice, replacement in _ADVICE.items():
            message = re.sub(advice, replacement, message)
        error.args = (message,)
        raise


def _number(cell: str) -> Any:
    with suppress(ValueError):
        return pd.to_numeric(cell)
    return cell


def _table_images(table: pd.DataFrame, shape: tuple[int, ...] | None) -> np.ndarray:
    """Rows of pixels as (N, C, H, W). Without a `shape` they must be grey and square."""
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
    # Integers stay integers, since a 1 among them need not be white.
    if all(dtype.kind in "iu" for dtype in table.dtypes) and not table.isna().any(axis=None):
        rows = table.to_numpy(np.int64)
    else:
        rows = table.to_numpy(np.float32, na_value=np.nan)
    return _channels_first(_unfolded(rows, shape))


def _row_shape(n_pixels: int, shape: tuple[int, ...] | None) -> tuple[int, ...]:
    return shape or (math.isqrt(n_pixels),) * 2


def _unfolded(rows: np.ndarray, shape: tuple[int, ...] | None) -> np.ndarray:
    n_pixels = rows.shape[1]
    if math.prod(shape := _row_shape(n_pixels, shape)) != n_pixels or not n_pixels:
        raise ValueError(
            f"its rows have {n_pixels} pixels, which is not {'×'.join(map(str, shape))}. "
            "Remove any other columns, or give the shape of a row: (H, W) for grey, (H, W, 3) for "
            "colour pixel by pixel, or (3, H, W) for one colour after another."
        )
    return rows.reshape(-1, *shape)


def _is_label_name(name: Any) -> bool:
    return str(name).strip().lower() in _LABEL_WORDS


def _label_column(table: pd.DataFrame, label: str | None) -> Any:
    if label is not None:
        ends = {"first": table.columns[0], "last": table.columns[-1]}
        return ends[label] if label in ends and label not in table else find_column(table, label)
    first_and_last = table.columns[[0, -1]]
    for candidates in (
        list(filter(_is_label_name, table.columns)),
        [name for name in first_and_last if not pd.api.types.is_numeric_dtype(table[name])],
        [name for name in first_and_last if _could_be_classes(table[name])],
    ):
        if len(candidates) == 1:
            return candidates[0]
    raise ValueError(
        "it is unclear which column holds the labels. Name it 'label' in a header, or "
        "give the label as its name, 'first' or 'last'."
    )


def _could_be_classes(column: pd.Series) -> bool:
    is_whole = not pd.api.types.is_numeric_dtype(column) or not (column % 1).any()
    return is_whole and 2 <= column.nunique() <= _MOST_CLASSES


def _keys(file: Any, words: set[str]) -> dict[str, str]:
    keys: dict[str, str] = {}
    for key in file.files:
        is_wanted = words & set(re.findall("[a-z]+", key.lower())) and "names" not in key
        if is_wanted and (other := keys.setdefault(split_named(key) or "train", key)) != key:
            raise ValueError(f"it is unclear whether to read {other!r} or {key!r}.")
    return keys


def _channels_first(images: np.ndarray) -> np.ndarray:
    if images.ndim == 3 and images.size:
        return images[:, None]
    if images.ndim == 4 and images.size:
        if images.shape[3] in (1, 3):
            return np.moveaxis(images, 3, 1)
        if images.shape[1] in (1, 3):
            return images
    raise ValueError(
        "images must have shape (N, H, W), (N, H, W, C) or (N, C, H, W), with C = 1 or 3, "
        f"but got {images.shape}."
    )


def _classes(labels: np.ndarray, n_images: int) -> np.ndarray:
    if labels.dtype.kind == "S":
        labels = np.char.decode(labels, "utf-8")
    if labels.ndim == 2 and labels.shape[1] > 1:
        if not ((labels == 1).sum(1) == 1).all() or not np.isin(labels, [0, 1]).all():
            raise ValueError(
                f"each image has {labels.shape[1]} labels, but a classifier takes one. "
                "Save one of those columns as the labels."
            )
        labels = labels.argmax(1)
    labels = label_array(labels, n_images)
    return labels if labels.dtype.kind == "U" else labels.astype(np.int64)
