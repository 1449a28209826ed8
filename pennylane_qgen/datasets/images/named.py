"""Loading the image data sets of the PVM paper."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import pooch

from ..._checks import check_choice
from ..._files import PathLike, cache_folder
from .binary import parse_cifar, parse_idx, read_file, read_members
from .sources import SOURCES, Source, refuse_pickled_cifar

# Debian's dataset-fashion-mnist installs here.
SYSTEM_FOLDER = Path("/usr/share/datasets")


def load_images(
    name: str, split: str, root: PathLike | None = None, *, mirror: str | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Images as float32 of shape (N, C, H, W) in [0, 1], and integer labels from 0.

    Args:
        name: ``"mnist"``, ``"fashion-mnist"``, ``"emnist-letters"`` or ``"cifar10"``.
        split: ``"train"`` or ``"test"``.
        root: A folder that already holds the files: gzipped or not, flat or as torchvision lays
            them out. CIFAR-10 must be its binary version, since torchvision's holds pickles. The
            folder is only read. Without it, a system-wide copy is used if there is one, and
            otherwise the files are downloaded once into the cache and checked.
        mirror: The address of another folder to download the same files from.

    Returns:
        The pair (images, labels).

    >>> images, labels = qg.datasets.load_images("fashion-mnist", "test")  # doctest: +SKIP
    >>> images.shape, labels[:3]  # doctest: +SKIP
    ((10000, 1, 28, 28), array([9, 2, 1]))
    """
    check_choice("name", name, SOURCES)
    check_choice("split", split, ["train", "test"])
    source = SOURCES[name]
    files = source.files[split]
    if root is not None:
        contents = _read_folder(Path(root).expanduser(), source, files)
        if contents is None and name == "cifar10":
            refuse_pickled_cifar(Path(root).expanduser())
        if contents is None:
            raise FileNotFoundError(
                f"found no {name} in {root}. Expected {', '.join(files)}, gzipped or not, there or "
                f"in {' or '.join(source.folders)}. Leave out root to download the data."
            )
    else:
        contents = None if mirror else _read_folder(SYSTEM_FOLDER / name, source, files)
        contents = contents or _download(name, files, mirror)

    images, labels = _parse(name, dict(zip(files, contents, strict=True)))
    if not 0 <= labels.min() <= labels.max() < len(source.class_names):
        raise ValueError(
            f"{files[-1]} is corrupt, or is not {name}: it has labels of other classes."
        )
    return np.divide(images, 255, dtype=np.float32, order="C"), labels


def check_no_options(name: str, options: dict[str, Any]) -> None:
    """The options of `read_images` don't apply to a named data set."""
    if given := [option for option, value in options.items() if value is not None]:
        raise ValueError(f"{given[0]} is for your own images, and not for the data set {name}.")


def data_sets_at_hand() -> list[str]:
    """The data sets that `load_images` can give with no `root` and no download."""
    return [
        name
        for name, source in SOURCES.items()
        for folder in (SYSTEM_FOLDER / name, cache_folder(name))
        if all((folder / file).is_file() for file in source.downloads)
    ]


def _parse(name: str, contents: dict[str, bytes]) -> tuple[np.ndarray, np.ndarray]:
    if name == "cifar10":
        images, labels = zip(*(parse_cifar(d, file) for file, d in contents.items()), strict=True)
        return np.concatenate(images), np.concatenate(labels).astype(np.int64)
    (image_file, image_data), (label_file, label_data) = contents.items()
    digest = hashlib.md5(label_data, usedforsecurity=False).hexdigest()
    for other, source in SOURCES.items():
        if other != name and digest in source.label_digests:
            raise ValueError(f"asked for {name}, but {label_file} in that folder is {other}'s.")
    pixels = parse_idx(image_data, 3, image_file)[:, None]
    classes = parse_idx(label_data, 1, label_file).astype(np.int64)
    if len(pixels) != len(classes):
        raise ValueError(
            f"{image_file} has {len(pixels)} images, but {label_file} has {len(classes)} labels."
        )
    # EMNIST stores its images transposed, and counts its letters from 1.
    return (pixels.swapaxes(2, 3), classes - 1) if name == "emnist-letters" else (pixels, classes)


def _read_folder(root: Path, source: Source, files: list[str]) -> list[bytes] | None:
    for folder in [*(root / folder for folder in source.folders), root]:
        paths = [path for file in files if (path := _find(folder, file))]
        if len(paths) == len(files):
            return [read_file(path) for path in paths]
        if source.archive_folder and (archive := folder / next(iter(source.downloads))).is_file():
            return read_members(archive, [f"{source.archive_folder}/{file}" for file in files])
    return None


def _find(folder: Path, file: str) -> Path | None:
    # Some unpackers restore the name inside the gzip, which has a dot before "idx".
    names = [file, f"{file}.gz", file.replace("-idx", ".idx")]
    return next((folder / name for name in names if (folder / name).is_file()), None)


def _download(name: str, files: list[str], mirror: str | None) -> list[bytes]:
    source = SOURCES[name]

    def fetch(file: str) -> Path:
        url = f"{(mirror or source.url).rstrip('/')}/{file}"
        try:
            # pooch downloads to a temporary file, and keeps it only if the checksum matches.
            checksum = f"md5:{source.downloads[file]}"
            return Path(pooch.retrieve(url, checksum, fname=file, path=cache_folder(name)))
        except (OSError, ValueError) as error:
            raise OSError(
                f"could not download {url}: {error} "
                "If you have the files, pass their folder as root."
            ) from error

    if source.archive_folder:
        members = [f"{source.archive_folder}/{file}" for file in files]
        return read_members(fetch(next(iter(source.downloads))), members)
    return [read_file(fetch(f"{file}.gz")) for file in files]
