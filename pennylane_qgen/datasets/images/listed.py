"""Images whose labels stand in a table, beside the names of their files."""

from collections import defaultdict
from dataclasses import replace
from pathlib import PurePosixPath

import pandas as pd

from ..names import SPLITS, split_named
from ..tables.reading import one_spelling, pop_column
from .files import ImageFile, is_image
from .stored import image_label


def file_column(table: pd.DataFrame) -> str | None:
    """The first column that holds names of image files."""
    text = table.select_dtypes(exclude="number")
    return next((name for name in text if all(is_image(str(cell)) for cell in text[name])), None)


def listed_files(
    table: pd.DataFrame, files: list[ImageFile], label: str | None, merge: bool | None
) -> dict[str, list[ImageFile]]:
    """The listed files of each split, with their label. A name may lack its folders or suffix."""
    found = defaultdict(list)
    for file in files:
        for start in range(len(file.parts)):
            path = PurePosixPath(*file.parts[start:])
            for name in {str(path), str(path.with_suffix(""))}:
                found[name].append(file)
    names = pop_column(table, file_column(table) or table.columns[0], "file")
    column = (
        table.columns[0] if label is None and table.shape[1] == 1 else image_label(table, label)
    )
    labels = one_spelling(pop_column(table.assign(**{"": names}), column, "label"), merge)
    splits, seen = defaultdict(list), set()
    for row, name, value in zip(names.index, names, labels, strict=True):
        matches = found[str(PurePosixPath(str(name).replace("\\", "/")))]
        if len(matches) != 1 or matches[0].name in seen:
            problem = f"could be {matches[0].name} or {matches[1].name}" if matches[1:] else None
            problem = problem or ("is listed twice" if matches else "is no image in its folder")
            raise ValueError(f"{name!r}, in row {row} of the column {names.name!r}, {problem}.")
        seen.add((file := matches[0]).name)
        split = next(filter(None, map(split_named, file.parts[:-1])), None)
        splits[split].append(replace(file, label=value))
    if None in splits:
        return {"train": [file for inner in splits.values() for file in inner]}
    return {split: splits[split] for split in SPLITS if split in splits}
