"""From a file of data to its bytes and its text, within the size limits."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO, Any

import chardet

from .._checks import TooLargeError

MOST_BYTES = 200_000_000
MOST_CELLS = 100_000_000

_BYTES_TO_DETECT = 200_000
_UNPACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DAMAGE = EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile
_WAY_OUT = "Save a sample of it, or load it yourself and call qg.audit."


@contextmanager
def naming_errors(name: object) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        kind = TooLargeError if isinstance(error, TooLargeError) else ValueError
        raise kind(f"can't read {name}: {error}") from None
    except _DAMAGE as error:
        raise ValueError(f"can't read {name}: it is damaged or locked ({error}).") from None


def check_bytes(n_bytes: int) -> None:
    if n_bytes > MOST_BYTES:
        raise TooLargeError(f"a table is limited to {MOST_BYTES / 1e6:g} MB, unpacked. {_WAY_OUT}")


def check_cells(n_rows: int, n_columns: int) -> None:
    if n_rows * n_columns > MOST_CELLS:
        raise TooLargeError(
            f"a table is limited to {MOST_CELLS:,} cells, but this has {n_rows:,} rows of "
            f"{n_columns:,}. {_WAY_OUT}"
        )


def is_hidden(parts: tuple[str, ...]) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in parts)


def format_of(name: str | Path) -> str:
    """The suffix that is left once the file is unpacked."""
    path = PurePath(str(name).lower())
    return path.with_suffix("").suffix if path.suffix in _UNPACKERS else path.suffix


def unpack(name: str | Path, stream: IO[bytes]) -> tuple[str, bytes]:
    """The format and the contents of a file that may be compressed, or be alone in a zip."""
    if (suffix := PurePath(name).suffix.lower()) == ".zip":
        archive = zipfile.ZipFile(stream)
        names = [n for n in archive.namelist() if n[-1] != "/" and not is_hidden(PurePath(n).parts)]
        if len(names) != 1:
            raise ValueError(f"it holds the files {names[:8]}. Unpack it, and give one of them.")
        if archive.getinfo(name := names[0]).flag_bits & 1:
            raise ValueError("it is locked with a password. Unpack it first.")
        stream, suffix = archive.open(name), PurePath(name).suffix.lower()
    data = (_UNPACKERS[suffix](stream) if suffix in _UNPACKERS else stream).read(MOST_BYTES + 1)
    check_bytes(len(data))
    return format_of(name), data


def as_utf8(data: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text in UTF-8, and the encoding that it had."""
    # Only the bytes from the first that is not ASCII say anything about the encoding.
    first = None if data.isascii() else re.search(rb"[\x80-\xff]", data)
    window = _BYTES_TO_DETECT + (first.start() if first else 0)
    detected = chardet.detect(data, max_bytes=window)
    found = encoding or detected["encoding"]
    try:
        if found and found.lower() not in ("ascii", "utf-8"):
            data = data.decode(found).encode()
        elif found and first:
            # Only a check. In pieces it takes a fraction of the time.
            text = io.TextIOWrapper(io.BytesIO(data), found, newline="")
            while text.read(2**16):
                pass
        if found is None or b"\0" in data:
            kind = detected["mime_type"]
            raise ValueError(
                f"it is not text, or has control characters in it (its type is {kind}). Save it as "
                "CSV, .xlsx or .parquet, with that suffix. If it is text, name its `encoding`."
            )
    except (UnicodeError, LookupError) as error:
        cause = str(error).partition(" in position")[0]
        raise ValueError(f"it is not in {found} ({cause}). Name its `encoding`.") from None
    return data.removeprefix(codecs.BOM_UTF8), found
