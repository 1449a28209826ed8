"""What the folders around an image say: its class, and whether it is for training or testing."""

import re
import warnings
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from .files import ImageFile

SPLITS = ("train", "validation", "test")
_SPLIT_WORDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
# A split's only folder is no class if it has such a name, as Tiny ImageNet's val/images has.
_NO_CLASS = {"images", "image", "imgs", "img", "data", "unknown", "unlabeled", "unlabelled"}


def split_named(name: str) -> str | None:
    """The split that a name such as ``Train``, ``seg_test`` or ``val_images`` stands for."""
    words = re.findall("[a-z]+", name.lower())
    return next((_SPLIT_WORDS[word] for word in words if word in _SPLIT_WORDS), None)


def labelled_files(files: list[ImageFile], path: Path) -> dict[str, list[ImageFile]]:
    """The files of each split. The first of a file's `parts` is then its class."""
    folders = _by_folder(files)
    while len(folders) == 1 and _has_folders(inner := next(iter(folders.values()))):
        folders = _by_folder(inner)
    if _has_splits_in_classes(folders):
        splits = _by_inner_split(folders, path)
    # A folder named "train" that holds pictures of trains is a class.
    elif any(split_named(name) and _has_folders(inner) for name, inner in folders.items()):
        splits = _by_split(folders, path)
    else:
        splits = {} if all(map(split_named, folders)) else {"train": _with_classes(folders)}
    if not splits:
        raise ValueError(
            f"the images of {path} are in no class's folder. Put them in a folder for each class, "
            "such as cat/1.png and dog/2.png, or train/cat/1.png and test/cat/3.png."
        )
    kept = {file.name for inner in splits.values() for file in inner}
    if strays := [file.name for file in files if file.name not in kept]:
        message = f"left out {len(strays)} images in no class's folder, such as {strays[0]}."
        warnings.warn(message, stacklevel=4)
    return splits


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
        if len(file.parts) < 3 or not (split := split_named(file.parts[1])):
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
    return [replace(f, parts=(name, *f.parts)) for name, inner in folders.items() for f in inner]


def _has_folders(files: list[ImageFile]) -> bool:
    return any(len(file.parts) > 1 for file in files)
