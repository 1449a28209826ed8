"""Reading the user's own images, in whichever form they are kept."""

import warnings
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..._checks import check_choice, check_count, label_array
from ..._files import PathLike
from ..arrays import ARRAY_FORMATS, labelled_arrays, load_image_arrays
from ..files import format_of, naming_errors
from ..summary import listing, on_labels
from ..tables.formats import read_any
from ..tables.reading import one_spelling, open_table, pop_column
from ..tables.table import Options
from .files import ImageFile, common_shape, conform, decode, empty_images, image_files, is_image
from .folders import labelled_files, without_masks, without_nested_copy
from .listed import file_column, listed_files
from .pixels import StoredWhite
from .stored import Shape, as_images, image_label, pixel_rows, unlabelled_images, without_labels

Size = int | tuple[int, int]


@dataclass(frozen=True)
class ImageSet:
    """Labelled images, the rows of each split, and how `read_unlabelled` reads others alike."""

    images: np.ndarray
    labels: np.ndarray
    splits: dict[str, slice]
    reading: dict[str, Any]
    #: Phrases for where the labels come from, and for the images that were not read.
    labelled_by: str
    left_out: list[str]

    def __getitem__(self, split: str) -> tuple[np.ndarray, np.ndarray]:
        check_choice("split", split, self.splits)
        return self.images[self.splits[split]], self.labels[self.splits[split]]

    def summary(self, path: PathLike) -> list[str]:
        """Sentences on what was read."""
        sizes = [f"{rows.stop - rows.start:,} {split}" for split, rows in self.splits.items()]
        parts = f" ({listing(sizes)})" if len(sizes) > 1 else ""
        shape = "×".join(map(str, self.images.shape[1:]))
        return [
            f"Read {len(self.labels):,} images{parts} from {Path(path).resolve().name}.",
            f"Their shape is {shape}, and white is {self.reading['white']:,}.",
            on_labels(self.labelled_by, self.labels),
            *(f"Left out {phrase}." for phrase in self.left_out),
        ]


def read_images(
    path: PathLike,
    size: Size | None = None,
    *,
    split: str | None = None,
    label: str | None = None,
    shape: Shape | None = None,
    white: int | None = None,
    **options: Any,
) -> tuple[np.ndarray, np.ndarray]:
    """Read labelled images from a folder, a zip, a file of arrays or a table.

    Args:
        path: A folder or a zip with a folder for each class, which may lie inside ``train``,
            ``val`` and ``test`` folders; a table of file names and labels, or the folder that holds
            it; an ``.npz`` or ``.mat`` file, with names as in MedMNIST or Keras; or a table in
            which each row holds a label and the pixels of an image.
        size: The (height, width) to stretch every image to, or one number for a square. The
            default is the images' own size, or the median if they differ.
        split: ``"train"``, ``"validation"`` or ``"test"``. The default is all, in that order.
        label: The name of a table's column of labels, or ``"first"`` or ``"last"``.
        shape: How a row of pixels unfolds: (H, W), (H, W, 3) or (3, H, W). The default is a square.
        white: The value of white, such as 4095 for a 12-bit camera. The default is 1 for floats,
            65,535 for 16-bit pixels and 255 for other whole numbers.
        **options: ``header``, ``decimal``, ``sheet``, ``encoding`` and ``merge_labels`` of
            :func:`read_table`, for a table.

    Returns:
        The images, as float32 of shape (N, C, H, W) in [0, 1], and the N labels. C is 3 if any
        image is stored in colour, and otherwise 1.

    >>> pixels = np.full((2, 28, 28, 3), 255, np.uint8)
    >>> np.savez("cells.npz", train_images=pixels, train_labels=[[0], [1]])
    >>> images, labels = qg.datasets.read_images("cells.npz", size=8)
    >>> images.shape, float(images.max()), labels
    ((2, 3, 8, 8), 1.0, array([0, 1]))
    """
    data = read_image_set(path, size, label=label, shape=shape, white=white, **options)
    for phrase in data.left_out:
        warnings.warn(f"left out {phrase}.", stacklevel=2)
    return (data.images, data.labels) if split is None else data[split]


def read_image_set(
    path: PathLike,
    size: Size | None = None,
    *,
    label: str | None = None,
    shape: Shape | None = None,
    white: int | None = None,
    longest_side: int | None = None,
    merge_labels: bool | None = None,
    **table_options: Any,
) -> ImageSet:
    """As `read_images`. Without a `size`, images shrink until no side exceeds `longest_side`."""
    source, scale, options = _existing(path), StoredWhite(white), Options(label, **table_options)
    is_arrays = format_of(source) in ARRAY_FORMATS
    table = None if is_arrays or holds_files(source) else open_table(source, options).columns
    left_out: list[str] = []
    reading: dict[str, Any] = {}
    if is_arrays or not (table is None or lists_files(table)):
        with naming_errors(source):
            stored, label = _read_stored(source, table, label, shape, merge_labels)
            parts = [as_images(pixels, shape) for pixels, _ in stored.values()]
            images = _scaled(parts, _target(parts[0].shape[1:], size, longest_side), scale)
        labels = {split: each.tolist() for split, (_, each) in stored.items()}
        origin = "its arrays" if is_arrays else f"the column {label!r}"
        reading = {"shape": shape, "label": label}
    elif shape is not None:
        raise ValueError(
            f"shape is for rows of pixels, but {path} holds image files. "
            "To resize them, give size instead."
        )
    else:
        with image_files(source if table is None else source.parent) as (found, tables):
            found = _noting(without_masks(found), found, "that are masks", left_out)
            if table is None:
                originals = without_nested_copy(found, source)
                found = _noting(originals, found, "in a nested copy", left_out)
                splits, origin = _label_folder(source, found, tables, options, merge_labels)
            else:
                with naming_errors(source):
                    splits, origin = listed_files(table, found, label, merge_labels), source.name
            files = [file for inner in splits.values() for file in inner]
            files = _noting(files, found, "that have no class", left_out)
            images = decode(files, _target(common_shape(files), size, longest_side), scale)
        labels = {split: [file.label for file in inner] for split, inner in splits.items()}
    with naming_errors(source):
        scale.check_not_black()
        classes = label_array([each for inner in labels.values() for each in inner], len(images))
    classes = classes if classes.dtype.kind == "U" else classes.astype(np.int64)
    reading = {"white": max(scale.peaks), **reading}
    return ImageSet(images, classes, _slices(labels), reading, origin, left_out)


def read_unlabelled(
    path: PathLike,
    input_shape: Shape,
    scale: StoredWhite,
    shape: Shape | None = None,
    label: str | None = None,
    **table_options: Any,
) -> Iterator[tuple[str, np.ndarray, list[str]]]:
    """Each file at `path`, its images in the `input_shape` of a model, and a name for each."""
    if holds_files(source := _existing(path)):
        with image_files(source) as (files, _):
            for file, image in zip(files, decode(files, input_shape, scale), strict=True):
                yield file.name, image[None], [file.name]
    else:
        is_arrays = format_of(source) in ARRAY_FORMATS
        table = None if is_arrays else open_table(source, Options(**table_options)).columns
        with naming_errors(source):
            if table is None:
                splits = unlabelled_images(load_image_arrays(source), input_shape, shape)
                parts = {f"{source}:{split}": pixels for split, pixels in splits.items()}
            elif lists_files(table):
                raise ValueError(
                    "it lists files, and has no pixels. Give the folder of the images."
                )
            else:
                rows = pixel_rows(without_labels(table, label, shape))
                parts = {str(source): as_images(rows, shape)}
            scaled = {name: _scaled([pixels], input_shape, scale) for name, pixels in parts.items()}
        for name, images in scaled.items():
            yield name, images, [f"{name}:{row + 1}" for row in range(len(images))]
    with naming_errors(source):
        scale.check_not_black()


def holds_files(path: Path) -> bool:
    """Whether it is an image file, a folder, or a zip that may hold images."""
    if path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
        return any(is_image(name) or not Path(name).suffix for name in names if name[-1] != "/")
    return path.is_dir() or path.suffix.lower() == ".zip" or is_image(path.name)


def lists_files(table: pd.DataFrame | None) -> bool:
    """Whether a table names image files. Two columns are too few to be a label and pixels."""
    return table is not None and (table.shape[1] == 2 or file_column(table) is not None)


def _existing(path: PathLike) -> Path:
    if not (source := Path(path).expanduser()).exists():
        raise FileNotFoundError(f"found no file or folder named {path}.")
    return source


def _noting(
    kept: list[ImageFile], files: list[ImageFile], why: str, left_out: list[str]
) -> list[ImageFile]:
    names = {file.name for file in kept}
    if others := [file.name for file in files if file.name not in names]:
        left_out.append(f"{len(others):,} images {why}, such as {others[0]}")
    return kept


def _label_folder(
    path: Path,
    files: list[ImageFile],
    tables: list[ImageFile],
    options: Options,
    merge: bool | None,
) -> tuple[dict[str, list[ImageFile]], str]:
    """The folders give the labels, or else the only table."""
    splits, names = labelled_files(files, path), [table.name for table in tables]
    has_classes = len({file.label for inner in splits.values() for file in inner}) > 1
    if tables and (options.label is not None or not has_classes):
        if len(tables) > 1:
            raise ValueError(
                f"any of {names[:8]} could hold the labels. Give that one as the data."
            )
        with tables[0].open() as stream, naming_errors(names[0]):
            table = read_any(names[0], stream, options).columns
            return listed_files(table, files, options.label, merge), names[0]
    if options.label is not None:
        raise ValueError(f"label names a column of a table, but {path} has none. Leave it out.")
    if not splits:
        raise ValueError(
            f"the images of {path} are in no class's folder. Put them in a folder for each class, "
            "such as cat/1.png and dog/2.png, or list their names and labels in a CSV file there."
        )
    return splits, f"the folders, and not {names[0]}" if tables else "the folders"


def _read_stored(
    path: Path,
    table: pd.DataFrame | None,
    label: str | None,
    shape: Shape | None,
    merge: bool | None,
) -> tuple[dict[str, Any], str | None]:
    """The pixels and the labels of each split, and the name of a table's column of labels."""
    if table is not None:
        column = pop_column(table, image_label(table, label), "label")
        return {"train": (pixel_rows(table), one_spelling(column, merge))}, str(column.name)
    if label is not None:
        raise ValueError("label names a column of a table, but this is none. Leave it out.")
    stored = labelled_arrays(load_image_arrays(path))
    if shape and (found := next(iter(stored.values()))[0].shape)[2:]:
        raise ValueError(f"shape is for rows of pixels, but its images are {found}.")
    return stored, None


def _target(shape: Sequence[int], size: Size | None, longest_side: int | None) -> tuple[int, ...]:
    channels, *sides = shape
    if size is not None:
        sides = list(size) if isinstance(size, tuple | list) and len(size) == 2 else [size] * 2
    elif longest_side and (factor := longest_side / max(sides)) < 1:
        sides = [max(1, round(side * factor)) for side in sides]
    return channels, *(check_count("size", side) for side in sides)


def _scaled(parts: list[np.ndarray], shape: tuple[int, ...], scale: StoredWhite) -> np.ndarray:
    images = empty_images(sum(map(len, parts)), shape)
    rows = iter(images)
    for pixels in parts:
        white = scale.of(pixels)
        for planes in pixels:
            next(rows)[:] = conform(planes, white, shape)
    return images


def _slices(splits: dict[str, list]) -> dict[str, slice]:
    ends = np.cumsum([0, *map(len, splits.values())]).tolist()
    return {split: slice(*ends[k : k + 2]) for k, split in enumerate(splits)}
