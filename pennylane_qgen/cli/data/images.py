"""Images that a command line names."""

from pathlib import Path

import numpy as np

from ...datasets.files import naming_errors
from ...datasets.images.named import load_images
from ...datasets.images.reading import read_image_set
from ...datasets.images.sources import SOURCES
from ...datasets.task import ArrayTask
from ...models.layouts import LONGEST_SIDE
from ..options import refuse_any
from .reading import OF_TABLES, OWN, DataSet, Reading, own_test_split


def image_data(name: str, reading: Reading, n_images: int | None, seed: int) -> DataSet:
    options, test = reading.given(*OF_TABLES, "merge_labels", "size", "shape", "white"), None
    if name in SOURCES:
        refuse_any(options, f"it is for your own images, and not for the data set {name}.")
        data = _named_images(name, "train")
        test = _named_images(name, "test") if reading.test in (None, OWN) else None
        said = [f"Read the {len(data[1]):,} training images of {name}."]
    else:
        found = read_image_set(name, longest_side=LONGEST_SIDE, **options)
        data, said = (found.images, found.labels), found.summary(name)
        if reading.test == OWN or (reading.test is None and len(found.splits) > 1):
            with naming_errors(name):
                start = found.splits[own_test_split(list(found.splits))].start
            data, test = (data[0][:start], data[1][:start]), (data[0][start:], data[1][start:])
    if reading.test_file:
        options["size"] = data[0].shape[2:]
        other = read_image_set(reading.test_file, **options)
        test, said = (other.images, other.labels), said + other.summary(reading.test_file)
    if n_images and n_images < len(data[1]):
        said.append(f"Drew {n_images:,} of the {len(data[1]):,} images at random (--n-images).")
        data = ArrayTask(*data).sample(n_images, seed)
    if test is not None and n_images and n_images < len(test[1]):
        test = ArrayTask(*test).sample(n_images, seed)
    if test is not None:
        said.append(f"Scores are on {len(test[1]):,} test images (--test).")
    source = name if name in SOURCES else Path(name).resolve()
    return DataSet(source, data, {"test": test, "target": "classification", "kind": "images"}, said)


def _named_images(name: str, split: str) -> tuple[np.ndarray, np.ndarray]:
    images, labels = load_images(name, split)
    return images, np.array(SOURCES[name].class_names)[labels]
