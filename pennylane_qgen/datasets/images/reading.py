"""Reading the user's own images, in whichever form they are kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..._checks import check_choice, check_count
from ..._files import PathLike
from .arrays import read_npz, read_pixel_table, read_unlabelled_npz, read_unlabelled_table
from .files import common_shape, conform, decode, empty_images, image_files, is_image
from .folders import labelled_files
from .stored_pixels import check_stored, image_white_level, shared_white_level, stored_white_level

Size = int | tuple[int, int]


@dataclass(frozen=True)
class ImageSet:
    """Labelled images, the rows of each split, and how `read_unlabelled` reads others alike."""

    images: np.ndarray
    labels: np.ndarray
    splits: dict[str, slice]
    reading: dict[str, Any]

    def __getitem__(self, split: str) -> tuple[np.ndarray, np.ndarray]:
        check_choice("split", split, self.splits)
        return self.images[self.splits[split]], self.labels[self.splits[split]]


def read_images(
    path: PathLike,
    size: Size | None = None,
    *,
    split: str | None = None,
    label: str | None = None,
    shape: tuple[int, ...] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Read labelled images from a folder, a zip, an ``.npz`` file or a table.

    Args:
        path: A folder or a zip with a folder for each class, which may lie inside ``train``,
            ``val`` and ``test`` folders; an ``.npz`` file as MedMNIST or Keras writes it; or a
            table, such as a CSV file, in which each row holds a label and the pixels of an image.
        size: The (height, width) to stretch every image to, or one number for a square. The
            default is the images' own size, or the median if they differ.
        split: ``"train"``, ``"validation"`` or ``"test"``. The default is all, in that order.
        label: The name of a table's column of labels, or ``"first"`` or ``"last"``.
        shape: How a row of pixels unfolds: (H, W), (H, W, 3) or (3, H, W). The default is a square.

    Returns:
        The images, as float32 of shape (N, C, H, W) in [0, 1], and the N labels. C is 3 if any
        image is stored in colour, and otherwise 1. An image's label is the name of its folder.

    >>> pixels = np.full((2, 28, 28, 3), 255, np.uint8)
    >>> np.savez("cells.npz", train_images=pixels, train_labels=[[0], [1]])
    >>> images, labels = qg.datasets.read_images("cells.npz", size=8)
    >>> images.shape, float(images.max()), labels
    ((2, 3, 8, 8), 1.0, array([0, 1]))
    """
    data = read_image_set(path, size, label=label, shape=shape)
    return (data.images, data.labels) if split is None else data[split]


def read_image_set(
    path: PathLike,
    size: Size | None = None,
    *,
    label: str | None = None,
    shape: tuple[int, ...] | None = None,
    longest_side: int | None = None,
) -> ImageSet:
    """As `read_images`. Without a `size`, images shrink until no side exceeds `longest_side`."""
    source = _existing(path)
    if label is not None and holds_images(source):
        raise ValueError(f"label names a column of a table, but {path} is none. Leave it out.")
    if _holds_files(source):
        if shape is not None:
            raise ValueError(
                f"shape is for rows of pixels, but {path} holds image files. "
                "To resize them, give size instead."
            )
        with image_files(source) as found:
            by_split = labelled_files(found, source)
            files = [file for inner in by_split.values() for file in inner]
            images, depth = decode(files, _target(common_shape(files), size, longest_side))
        classes = np.array([file.parts[0] for file in files])
        return ImageSet(images, classes, _slices(by_split), {"white": depth} if depth > 1 else {})
    if source.suffix.lower() == ".npz":
        stored = read_npz(source, shape)
    else:
        rows, label = read_pixel_table(source, label, shape)
        stored = {"train": rows}
    labels = {split: each for split, (_, each) in stored.items()}
    parts = [pixels for pixels, _ in stored.values()]
    for pixels in parts:
        check_stored(pixels, source)
    white = shared_white_level(parts)
    images = _scaled(parts, _target(parts[0].shape[1:], size, longest_side), white)
    reading = {"white": white, "shape": shape, "label": label}
    return ImageSet(images, np.concatenate(list(labels.values())), _slices(labels), reading)


def read_unlabelled(
    path: PathLike,
    input_shape: tuple[int, ...],
    white: int | None = None,
    shape: tuple[int, ...] | None = None,
    label: str | None = None,
) -> tuple[np.ndarray, list[str]]:
    """The images of a file or a folder in the `input_shape` of a model, and a name for each."""
    source = _existing(path)
    if _holds_files(source):
        with image_files(source) as files:
            return decode(files, input_shape, white)[0], [file.name for file in files]
    if source.suffix.lower() == ".npz":
        splits = read_unlabelled_npz(source, input_shape, shape)
        parts = {f"{source}:{split}": pixels for split, pixels in splits.items()}
    else:
        parts = {str(source): read_unlabelled_table(source, label, shape)}
    for pixels in parts.values():
        check_stored(pixels, source)
    names = [f"{name}:{row + 1}" for name, pixels in parts.items() for row in range(len(pixels))]
    return _scaled(list(parts.values()), input_shape, white), names


def holds_images(path: PathLike) -> bool:
    """Whether `path` can only be images. A table may be either images or features."""
    return _holds_files(Path(path)) or Path(path).suffix.lower() == ".npz"


def _existing(path: PathLike) -> Path:
    if not (source := Path(path).expanduser()).exists():
        raise FileNotFoundError(f"found no file or folder named {path}.")
    if {".tar", ".tgz", ".rar", ".7z"} & set(source.suffixes) and source.is_file():
        raise ValueError(f"{path} is an archive other than a zip. Unpack it, and give the folder.")
    return source


def _holds_files(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".zip" or is_image(path.name)


def _target(shape: Sequence[int], size: Size | None, longest_side: int | None) -> tuple[int, ...]:
    channels, *sides = shape
    if size is not None:
        sides = list(size) if isinstance(size, tuple | list) and len(size) == 2 else [size] * 2
    elif longest_side and (factor := longest_side / max(sides)) < 1:
        sides = [max(1, round(side * factor)) for side in sides]
    return channels, *(check_count("size", side) for side in sides)


def _scaled(parts: list[np.ndarray], shape: tuple[int, ...], expected: int | None) -> np.ndarray:
    images = empty_images(sum(map(len, parts)), shape)
    rows = iter(images)
    for pixels in parts:
        white = stored_white_level(pixels, expected)
        for planes in pixels:
            next(rows)[:] = conform(planes, image_white_level(planes, white, expected), shape)
    return images


def _slices(splits: dict[str, list] | dict[str, np.ndarray]) -> dict[str, slice]:
    ends = np.cumsum([0, *map(len, splits.values())]).tolist()
    return {split: slice(*ends[k : k + 2]) for k, split in enumerate(splits)}
