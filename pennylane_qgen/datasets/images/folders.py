"""What the folders around an image say: its class, and whether it is for training or testing."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path, PurePosixPath

from ..names import SPLITS, split_named
from .files import ImageFile

_IMAGES = {"images", "image", "imgs", "img"}
# A split's only folder is no class if it has such a name, as Tiny ImageNet's val/images has.
_NO_CLASS = {*_IMAGES, "data", "unknown", "unlabeled", "unlabelled"}
_MASK = "(?:masks?|seg|segmentations?|gt|ground.?truths?|annotations?)"


def without_masks(files: list[ImageFile]) -> list[ImageFile]:
    """Without 1_mask.png or masks/1.png beside 1.png, and without masks/ beside images/."""
    stems = {(*file.parts[:-1], PurePosixPath(file.parts[-1]).stem) for file in files}
    folders = {file.parts[:depth] for file in files for depth in range(1, len(file.parts))}
    with_images = {path[:-1] for path in folders if path[-1].lower() in _IMAGES}

    def is_mask(file: ImageFile) -> bool:
        *above, stem = *file.parts[:-1], PurePosixPath(file.parts[-1]).stem
        of = re.sub(f"(?i)[-_ .]{_MASK}(?:[-_ ]?[0-9]+)?$|^{_MASK}[-_ ]", "", stem)
        return (of != stem and (*above, of) in stems) or any(
            re.fullmatch(f"(?i){_MASK}", folder)
            and (tuple(above[:k]) in with_images or (*above[:k], of) in stems)
            for k, folder in enumerate(above)
        )

    return [file for file in files if not is_mask(file)]


def without_nested_copy(files: list[ImageFile], path: Path) -> list[ImageFile]:
    """Without a folder that holds the folders beside it again, as many archives do."""
    folders = _unwrapped(files)
    for name, inner in folders.items():
        others, nested = set(folders) - {name}, _unwrapped(inner)
        if len(others & set(nested)) > 1:
            paths = {(other, file.parts) for other in others for file in folders[other]}
            if any((top, file.parts) not in paths for top in nested for file in nested[top]):
                raise ValueError(
                    f"in {path}, the folder {name!r} has the same folders as lie beside it, but "
                    "other files. Give that folder itself, or move it away."
                )
            copies = {file.name for file in inner}
            return [file for file in files if file.name not in copies]
    return files


def labelled_files(files: list[ImageFile], path: Path) -> dict[str, list[ImageFile]]:
    """The files of each split, with their folder as their label. Empty if there are no classes."""
    folders = _unwrapped(files)
    if not folders or (len(folders) == 1 and next(iter(folders)).lower() in _NO_CLASS):
        return {}
    if _has_splits_in_classes(folders):
        return _by_inner_split(folders, path)
    # A folder named "train" that holds pictures of trains is a class.
    if any(split_named(name) and _has_folders(inner) for name, inner in folders.items()):
        return _by_split(folders, path)
    return {} if all(map(split_named, folders)) else {"train": _with_classes(folders)}


def _unwrapped(files: list[ImageFile]) -> dict[str, list[ImageFile]]:
    """The folders, below any that only wrap them."""
    folders = _by_folder(files)
    while len(folders) == 1 and _has_folders(inner := next(iter(folders.values()))):
        folders = _by_folder(inner)
    return folders


def _by_split(folders: dict[str, list[ImageFile]], path: Path) -> dict[str, list[ImageFile]]:
    splits: dict[str, list[ImageFile]] = defaultdict(list)
    for name, inner in folders.items():
        classes, wrappers = _by_folder(inner), {name.lower(), *_NO_CLASS}
        while len(classes) == 1 and (only := next(iter(classes))).lower() in wrappers:
            classes = _by_folder(classes[only])
        if not classes:
            continue
        if not (split := split_named(name)):
            raise ValueError(
                f"{path} has folders for training or testing, and also {name!r}, which is neither. "
                "Rename it or move it away."
            )
        splits[split] += _with_classes(classes)
    return {split: splits[split] for split in SPLITS if split in splits}


def _has_splits_in_classes(folders: dict[str, list[ImageFile]]) -> bool:
    """Whether the layout is cat/train, and not train/cat."""
    found = [set(map(split_named, _by_folder(inner))) - {None} for inner in folders.values()]
    return not all(map(split_named, folders)) and (all(found) or max(map(len, found)) > 1)


def _by_inner_split(folders: dict[str, list[ImageFile]], path: Path) -> dict[str, list[ImageFile]]:
    splits = defaultdict(list)
    for file in _with_classes(folders):
        if len(file.parts) < 2 or not (split := split_named(file.parts[0])):
            raise ValueError(
                f"{path} has folders for training or testing inside its classes, but {file.name} "
                "is in neither. Move it into one, or away."
            )
        splits[split].append(file)
    return {split: splits[split] for split in SPLITS if split in splits}


def _by_folder(files: list[ImageFile]) -> dict[str, list[ImageFile]]:
    """The files under each top folder, with their paths from there on."""
    folders = defaultdict(list)
    for file in files:
        if len(file.parts) > 1:
            folders[file.parts[0]].append(replace(file, parts=file.parts[1:]))
    return folders


def _with_classes(folders: dict[str, list[ImageFile]]) -> list[ImageFile]:
    return [replace(f, label=name) for name, inner in folders.items() for f in inner]


def _has_folders(files: list[ImageFile]) -> bool:
    return any(len(file.parts) > 1 for file in files)
