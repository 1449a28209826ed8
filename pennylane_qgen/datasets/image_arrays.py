"""Images that are stored as numbers: in an ``.npz`` file, or as the rows of a table."""

import math
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._checks import check_memory, label_array
from .image_folders import SPLITS, split_named
from .tables.reading import find_column, naming_errors, pop_column

_IMAGE_WORDS = {"x", "images", "image", "imgs", "data"}
_LABEL_WORDS = {"y", "labels", "label", "targets", "target", "class", "digit"}
_MOST_CLASSES = 64

# Images of shape (N, C, H, W) as they are stored, and their labels if there are any.
Stored = tuple[np.ndarray, np.ndarray | None]


def read_npz(path: Path) -> dict[str, Stored]:
    """Each split's arrays, named as MedMNIST (``train_images``) or Keras (``x_train``) does."""
    try:
        with zipfile.ZipFile(path) as archive:
            n_bytes = sum(member.file_size for member in archive.infolist())
        check_memory(f"The arrays of {path}", n_bytes, "Save fewer or smaller images.")
        with np.load(path, allow_pickle=False) as file:
            image_keys, label_keys = (_keys(file, words) for words in (_IMAGE_WORDS, _LABEL_WORDS))
            if not image_keys:
                raise ValueError(f"expected train_images and train_labels, but got {file.files}.")
            splits = {}
            for split in (split for split in SPLITS if split in image_keys):
                images = _channels_first(file[image_keys[split]])
                labels = file[label_keys[split]] if split in label_keys else None
                splits[split] = images, labels if labels is None else _classes(labels, len(images))
            return splits
    except MemoryError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        raise ValueError(f"could not read {path}: {error}") from error


def split_table(
    table: pd.DataFrame, label: str | None, shape: tuple[int, ...] | None, path: Path
) -> Stored:
    """The images and the labels of a table with a row for each image."""
    with naming_errors(path):
        labels = pop_column(table, _label_column(table, label), "label").to_numpy(object)
        return table_images(table, shape), label_array(labels, len(table))


def table_images(table: pd.DataFrame, shape: tuple[int, ...] | None) -> np.ndarray:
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
    n_pixels = table.shape[1]
    if math.prod(shape := shape or (math.isqrt(n_pixels),) * 2) != n_pixels or not n_pixels:
        raise ValueError(
            f"its rows have {n_pixels} pixels, which is not {'×'.join(map(str, shape))}. "
            "Remove any other columns, or give the shape of a row: (H, W) for grey, (H, W, 3) for "
            "colour pixel by pixel, or (3, H, W) for one colour after another."
        )
    return _channels_first(table.to_numpy(np.float32, na_value=np.nan).reshape(-1, *shape))


def is_label_name(name: Any) -> bool:
    return str(name).strip().lower() in _LABEL_WORDS


def _label_column(table: pd.DataFrame, label: str | None) -> Any:
    if label is not None:
        ends = {"first": table.columns[0], "last": table.columns[-1]}
        return ends[label] if label in ends and label not in table else find_column(table, label)
    first_and_last = table.columns[[0, -1]]
    for candidates in (
        list(filter(is_label_name, table.columns)),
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
    if labels.ndim == 2 and labels.shape[1] > 1:
        if not ((labels == 1).sum(1) == 1).all() or not np.isin(labels, [0, 1]).all():
            raise ValueError(
                f"each image has {labels.shape[1]} labels, but a classifier takes one. "
                "Save one of those columns as the labels."
            )
        labels = labels.argmax(1)
    labels = label_array(labels, n_images)
    return labels if labels.dtype.kind == "U" else labels.astype(np.int64)
