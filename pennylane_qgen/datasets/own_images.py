"""Reading the user's own images, in whichever form they are kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .._checks import check_choice, check_count
from .._files import PathLike
from .image_arrays import Stored, is_label_name, read_npz, split_table, table_images
from .image_files import common_shape, conform, decode, empty_images, image_files, is_image
from .image_folders import labelled_files
from .pixels import stored_white_level
from .tables.reading import naming_errors
from .tables.wide import read_wide_table

Size = int | tuple[int, int]


@dataclass(frozen=True)
class ImageSet:
    """Labelled images, the rows of each split, and what white was in a file of numbers."""

    images: np.ndarray
    labels: np.ndarray
    splits: dict[str, slice]
    white: int | None = None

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
        shape: How a table's row unfolds: (H, W), (H, W, 3) or (3, H, W). The default is a square.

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
    if _holds_files(source):
        with image_files(source) as found:
            by_split = labelled_files(found, source)
            files = [file for inner in by_split.values() for file in inner]
            images = decode(files, _target(common_shape(files), size, longest_side))
        return ImageSet(images, np.array([file.parts[0] for file in files]), _slices(by_split))
    stored: dict[str, Stored]
    if source.suffix.lower() == ".npz":
        stored = read_npz(source)
    else:
        stored = {"train": split_table(read_wide_table(source), label, shape, source)}
    labels = {split: each for split, (_, each) in stored.items() if each is not None}
    if missing := [split for split in stored if split not in labels]:
        raise ValueError(f"{source} has no labels for its {missing[0]} images.")
    parts = [pixels for pixels, _ in stored.values()]
    images, white = _scaled(parts, _target(parts[0].shape[1:], size, longest_side), source)
    return ImageSet(images, np.concatenate(list(labels.values())), _slices(labels), white)


def read_unlabelled(
    path: PathLike,
    input_shape: tuple[int, ...],
    white: int | None = None,
    shape: tuple[int, ...] | None = None,
) -> tuple[np.ndarray, list[str]]:
    """The images of a file or a folder in the `input_shape` of a model, and a name for each."""
    source = _existing(path)
    if _holds_files(source):
        with image_files(source) as files:
            return decode(files, input_shape), [file.name for file in files]
    if source.suffix.lower() == ".npz":
        parts = {f"{source}:{split}": pixels for split, (pixels, _) in read_npz(source).items()}
    else:
        table = read_wide_table(source)
        table = table.drop(columns=list(filter(is_label_name, table.columns)))
        with naming_errors(source):
            parts = {str(source): table_images(table, shape)}
    names = [f"{name}:{row + 1}" for name, pixels in parts.items() for row in range(len(pixels))]
    return _scaled(list(parts.values()), input_shape, source, white)[0], names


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


def _scaled(
    parts: list[np.ndarray], shape: tuple[int, ...], source: Path, expected: int | None = None
) -> tuple[np.ndarray, int]:
    white = max(stored_white_level(pixels, source, expected) for pixels in parts)
    images = empty_images(sum(map(len, parts)), shape)
    for index, planes in enumerate(planes for pixels in parts for planes in pixels):
        images[index] = conform(planes, white, shape)
    return images, white


def _slices(splits: dict[str, list] | dict[str, np.ndarray]) -> dict[str, slice]:
    ends = np.cumsum([0, *map(len, splits.values())]).tolist()
    return {split: slice(*ends[k : k + 2]) for k, split in enumerate(splits)}
