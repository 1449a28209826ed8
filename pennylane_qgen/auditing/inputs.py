"""The model and the data that a command line names."""

import runpy
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..datasets.images.named import check_no_options, load_images
from ..datasets.images.reading import holds_images, read_image_set
from ..datasets.images.sources import SOURCES
from ..datasets.tables.reading import find_column, pop_column, read_table
from ..datasets.task import ArrayTask
from ..models.layouts import LONGEST_SIDE


def load_table(
    path: str, label: str | None, groups: str | None, drop: list[str] | None, **reading: Any
) -> tuple[tuple[pd.DataFrame, pd.Series], pd.Series | None]:
    """The pair (X, y), and any column of groups, which is then no feature."""
    table, labels = read_table(path, label, **reading)
    if labels.dtype.kind == "f" and (labels % 1).any():
        if labels.nunique() > len(labels) / 5:
            raise ValueError(
                f"the label column {labels.name!r} holds measurements, such as "
                f"{labels[labels % 1 > 0].iloc[0]}, and not classes. Choose another with --label."
            )
        labels = labels.astype(str)
    table = table.drop(columns=[find_column(table, name) for name in drop or []])
    if table.empty:
        raise ValueError("--drop leaves no column besides the label.")
    if groups is None:
        return (table, labels), None
    return (table, labels), pop_column(table, groups, "group")


def are_images(data: str) -> bool:
    return data in SOURCES or holds_images(data)


def sample_images(
    data: str, n_images: int | None, seed: int, **reading: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `n_images` of a data set's training images, or of all the images at a path."""
    if data not in SOURCES:
        found = read_image_set(data, longest_side=LONGEST_SIDE, **reading)
        images, labels = found.images, found.labels
    else:
        check_no_options(data, reading)
        images, labels = load_images(data, "train")
        labels = np.array(SOURCES[data].class_names)[labels]
    if n_images is None or n_images >= len(labels):
        return images, labels
    print(f"Drawing {n_images:,} of the {len(labels):,} images (--n-images).", file=sys.stderr)
    return ArrayTask(images, labels).sample(n_images, seed)


def load_model(reference: str) -> Any:
    """Run the file, and return what it defines under that name."""
    file, _, name = reference.rpartition(":")
    if not file or not name.isidentifier():
        raise ValueError(f"a model is given as file.py:name, but got {reference!r}.")
    if not (path := Path(file).expanduser().resolve()).is_file():
        raise FileNotFoundError(f"{file} is not a file.")
    # As when Python runs a script, the modules beside it can be imported.
    sys.path.insert(0, str(path.parent))
    # No worker can import a module of this name, so its code is sent along with each fit.
    defined = runpy.run_path(str(path), run_name="audited_model")
    if name not in defined:
        names = [each for each in defined if not each.startswith("_")]
        raise ValueError(f"{file} defines no {name!r}. It has {', '.join(names) or 'nothing'}.")
    return defined[name]
