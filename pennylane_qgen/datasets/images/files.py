"""Finding image files in a folder or a zip, and decoding them with Pillow."""

import os
import re
import unicodedata
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from ..._checks import TooLargeError, check_memory
from ..files import format_of, is_hidden
from .pixels import StoredWhite
from .sources import refuse_pickled_cifar

MOST_IMAGES = 1_000_000
MOST_PIXELS = 80_000_000

# Pillow knows more, but it hands some of them to other programs.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "TGA")
_SUFFIXES = {".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".mpo", ".bmp", ".dib"}
_SUFFIXES |= {".gif", ".tif", ".tiff", ".webp", ".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".tga"}
# Of a camera's raw file, Pillow would read only the thumbnail.
_RAW_SUFFIXES = {".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2"}
# These are images too, so they are reported as unreadable instead of being passed over.
_SUFFIXES |= {".heic", ".heif", ".avif", ".jp2", ".j2k", ".jpx", ".jxl", ".dcm", ".dicom", ".fits"}
_SUFFIXES |= {".pcx", ".sgi", ".ras", ".dds", ".qoi", ".exr", ".psd", *_RAW_SUFFIXES}
_TABLES = {".csv", ".tsv", ".xlsx", ".parquet", ".jsonl"}
_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff")
_DAMAGE = OSError, RuntimeError, zipfile.BadZipFile, zlib.error
_UTF8_FLAG = 0x800
_GREY_MODES = {"1", "L", "LA", "I", "I;16", "I;16B", "I;16L", "F"}
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)

Size = tuple[int, int]


@dataclass(frozen=True)
class ImageFile:
    """A file on disk or in a zip. `parts` is its path below the folder that was searched."""

    name: str
    parts: tuple[str, ...]
    open: Callable[[], IO]
    label: Any = None


def is_image(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in _SUFFIXES


@contextmanager
def image_files(path: Path) -> Iterator[tuple[list[ImageFile], list[ImageFile]]]:
    """The images and the tables of a folder or a zip, in order, or the one image at `path`."""
    if path.is_dir():
        yield _listed(_walk(path), path)
    elif is_image(path.name):
        yield [ImageFile(str(path), (path.name,), partial(path.open, "rb"))], []
    else:
        try:
            archive = zipfile.ZipFile(path)
        except zipfile.BadZipFile as error:
            raise ValueError(f"{path} is truncated or not a zip file ({error}).") from error
        with archive:
            yield _listed(_members(archive, path), path)


def common_shape(files: Sequence[ImageFile]) -> tuple[int, int, int]:
    """Three channels if any image has colour, and the median size. Only headers are read."""
    shapes = np.array([_shape(file) for file in files])
    height, width = np.quantile(shapes[:, 1:], 0.5, axis=0, method="lower").tolist()
    return int(shapes[:, 0].max()), height, width


def decode(files: Sequence[ImageFile], shape: tuple[int, ...], white: StoredWhite) -> np.ndarray:
    """The images as float32 of shape (N, *shape) in [0, 1]."""
    images = empty_images(len(files), shape)
    for index, file in enumerate(files):
        with _opened(file) as image:
            if white.given and 255 < white.given < 65535 and _loses_bits(image):
                raise ValueError(
                    "only the upper 8 bits of 16-bit colour can be read, which is too few if "
                    f"white is {white.given:,}. Save the images as arrays in an .npz file."
                )
            # A JPEG decodes several times faster at a fraction of its size.
            image.draft(None, (4 * max(shape[1:]),) * 2)
            ImageOps.exif_transpose(image, in_place=True)
            planes = _planes(image)
            images[index] = conform(planes, white.of(planes), shape)
    return images


def empty_images(count: int, shape: tuple[int, ...]) -> np.ndarray:
    what = f"{count:,} images of {shape[1]}×{shape[2]}"
    check_memory(what, 4 * count * int(np.prod(shape)), "Ask for a smaller size.")
    return np.empty((count, *shape), np.float32)


def conform(planes: np.ndarray, white: int, shape: tuple[int, ...]) -> np.ndarray:
    """One image, (C, H, W), in [0, 1] and with the channels and the size of `shape`."""
    if planes.shape[1:] != shape[1:]:
        resized = (
            Image.fromarray(plane.astype(np.float32)).resize(
                (shape[2], shape[1]), Image.Resampling.BILINEAR
            )
            for plane in planes
        )
        planes = np.stack([np.asarray(plane) for plane in resized])
    if (len(planes), shape[0]) == (3, 1):
        planes = np.tensordot(_LUMA, planes, 1)[None]
    elif len(planes) not in (1, shape[0]):
        raise ValueError(f"expected images with {shape[0]} channels, but got {len(planes)}.")
    return np.broadcast_to(np.divide(planes, white, dtype=np.float32).clip(0, 1), shape)


def _walk(root: Path) -> Iterator[ImageFile]:
    for folder, folders, names in os.walk(root, onerror=_raise, followlinks=True):
        here = Path(folder)
        # A link back to an enclosing folder would be followed for ever.
        above = {enclosing.resolve() for enclosing in (here, *here.parents)}
        folders[:] = [
            f for f in folders if not is_hidden((f,)) and (here / f).resolve() not in above
        ]
        for path in (here / name for name in names):
            parts = _composed(path.relative_to(root).parts)
            yield ImageFile(str(path), parts, partial(path.open, "rb"))


def _raise(error: OSError) -> None:
    raise error


def _members(archive: zipfile.ZipFile, path: Path) -> Iterator[ImageFile]:
    for member in archive.infolist():
        name = member.filename
        if not member.flag_bits & _UTF8_FLAG:
            # macOS writes UTF-8 without saying so, which zipfile then reads as cp437.
            with suppress(UnicodeError):
                name = name.encode("cp437").decode()
        if not (name := name.replace("\\", "/")).endswith("/"):
            parts = _composed(PurePosixPath(name).parts)
            yield ImageFile(f"{path}/{name}", parts, partial(archive.open, member))


def _composed(parts: tuple[str, ...]) -> tuple[str, ...]:
    """macOS stores an accent apart from its letter, so the name would differ from a typed one."""
    return tuple(unicodedata.normalize("NFC", part) for part in parts)


def _is_bare_image(file: ImageFile) -> bool:
    """Whether it is a PNG or a JPEG without a suffix, as downloads often are."""
    if PurePosixPath(file.name).suffix:
        return False
    with suppress(*_DAMAGE), file.open() as stream:
        return stream.read(4).startswith(_SIGNATURES)
    return False


def _listed(files: Iterator[ImageFile], path: Path) -> tuple[list[ImageFile], list[ImageFile]]:
    found, tables = [], []
    for file in (file for file in files if not is_hidden(file.parts)):
        if is_image(file.name) or _is_bare_image(file):
            found.append(file)
        elif format_of(file.name) in _TABLES:
            tables.append(file)
        if len(found) > MOST_IMAGES:
            raise TooLargeError(f"{path} holds more than the limit of {MOST_IMAGES:,} images.")
    if not found:
        refuse_pickled_cifar(path)
        raise ValueError(f"found no images in {path}. Expected {', '.join(_FORMATS)} files.")
    return sorted(found, key=lambda file: file.parts), tables


@contextmanager
def _opened(file: ImageFile) -> Iterator[Image.Image]:
    """Whatever goes wrong with the image, the error names its file."""
    try:
        if PurePosixPath(file.name).suffix.lower() in _RAW_SUFFIXES:
            raise Image.UnidentifiedImageError
        with warnings.catch_warnings(), file.open() as stream:
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            with Image.open(stream, formats=_FORMATS) as image:
                if image.width * image.height > MOST_PIXELS:
                    raise Image.DecompressionBombError
                yield image
    except Image.DecompressionBombError:
        message = f"{file.name} has more than the limit of {MOST_PIXELS:,} pixels. Shrink it."
        raise TooLargeError(message) from None
    except Image.UnidentifiedImageError:
        message = f"{file.name} is broken, or is not one of {', '.join(_FORMATS)}."
        raise ValueError(f"{message} Convert it or remove it.") from None
    except (*_DAMAGE, ValueError, SyntaxError) as error:
        raise ValueError(f"could not read {file.name}: {error}") from error


def _shape(file: ImageFile) -> tuple[int, int, int]:
    with _opened(file) as image:
        # The base class reads the header alone, where the PNG plugin would decode the pixels too.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
        # Pillow already gives a TIFF's size as it is shown.
        is_turned = orientation in (5, 6, 7, 8) and image.format != "TIFF"
        width, height = image.size[::-1] if is_turned else image.size
        return 1 if _is_grey(image) else 3, height, width


def _is_grey(image: Image.Image) -> bool:
    if image.mode == "P":
        return not np.ptp(np.reshape(image.getpalette() or [], (-1, 3)), axis=1).any()
    return image.mode in _GREY_MODES


def _loses_bits(image: Any) -> bool:
    """Whether the file has 16 bits a channel, and Pillow opens it in a mode of 8."""
    is_deep = any(re.search(";16[BLN]", str(tile.args)) for tile in image.tile)
    return is_deep and not image.mode.startswith("I")


def _planes(image: Image.Image) -> np.ndarray:
    """The pixels as (C, H, W), in the type that the file has."""
    if image.mode[0] in "IF" or (image.mode == "1" and not image.has_transparency_data):
        # Pillow's own conversions would clip these at 255. It opens some 16-bit files as int32.
        planes = np.asarray(image)[None]
        fits = image.mode == "I" and 0 <= planes.min() <= planes.max() <= 65535
        return planes.astype(np.uint16) if fits else planes
    mode = "L" if _is_grey(image) else "RGB"
    if image.has_transparency_data:
        layer = image.convert("RGBA")
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), layer)
        if np.asarray(image).min() == 255 and np.ptp(np.asarray(layer)[..., 3]):
            raise ValueError("it is white on a transparent ground. Give it a dark background.")
    return np.moveaxis(np.atleast_3d(np.asarray(image.convert(mode))), 2, 0)
