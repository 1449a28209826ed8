"""The training and test images behind a data set's name or a path."""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .._files import PathLike
from ..datasets.images.named import check_no_options, load_images
from ..datasets.images.reading import ImageSet, read_image_set
from ..datasets.images.sources import SOURCES
from ..models.layouts import LONGEST_SIDE
from ..studies.samples import Sample
from ..studies.splits import fold_numbers

Labelled = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class ImageData:
    """Two sets of images, each label's name, and what a model's card says about them."""

    train: Labelled
    test: Labelled
    class_names: dict[Any, str]
    evaluation: dict[str, str]
    #: How the stored numbers became pixels, so that new ones are read alike.
    reading: dict[str, Any] = field(default_factory=dict)


def image_data(name: PathLike, root: PathLike | None, seed: int, **reading: Any) -> ImageData:
    if isinstance(name, str) and name in SOURCES:
        check_no_options(name, reading)
        train, test = (load_images(name, split, root) for split in ("train", "test"))
        class_names = dict(enumerate(SOURCES[name].class_names))
        return ImageData(train, test, class_names, {"data_set": name, "split": "test"})
    if not Path(name).expanduser().exists():
        raise FileNotFoundError(
            f"{name} is not a file, a folder or one of {', '.join(map(repr, SOURCES))}."
        )
    if root is not None:
        raise ValueError(f"root is for a named data set, but {name} is a path already.")
    images = read_image_set(name, longest_side=LONGEST_SIDE, **reading)
    print(*images.summary(name), sep="\n", file=sys.stderr)
    is_test, split = _test_rows(images, seed)
    train, test = ((images.images[rows], images.labels[rows]) for rows in (~is_test, is_test))
    classes = np.unique(train[1]).tolist()
    if unseen := np.setdiff1d(test[1], classes).tolist():
        raise ValueError(
            f"{name} has no image of the class {unseen[0]!r} to train on, only to test on. "
            f"The classes to train on are {classes}."
        )
    if len(classes) < 2:
        raise ValueError(f"{name} has only the class {classes[0]!r}. A classifier needs two.")
    evaluation = {"data_set": Path(name).resolve().name, "split": split}
    class_names = {label: str(label) for label in classes}
    return ImageData(train, test, class_names, evaluation, images.reading)


def _test_rows(images: ImageSet, seed: int) -> tuple[np.ndarray, str]:
    """Which images to test on, and what to call them."""
    if len(images.splits) == 1:
        # Copies of one image stay on one side.
        sample = Sample.of(images.images, images.labels)
        return fold_numbers(sample, 5, seed) == 0, "held-out"
    split, rows = list(images.splits.items())[-1]
    return np.arange(len(images.labels)) >= rows.start, split
