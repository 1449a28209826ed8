"""From a file of data to its bytes and its text, within the size limits."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO, Any

import webencodings

from .._checks import TooLargeError

MOST_BYTES = 200_000_000
MOST_CELLS = 100_000_000

_UNPACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DAMAGE = EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile
_WAY_OUT = "Save a sample of it, or load it yourself and call qg.audit."
_ENCODINGS = (
    "Name its `encoding`. Windows writes cp1252 for Western languages, cp1250 for Central European "
    "ones, cp1251 for Cyrillic, gbk for Chinese and cp932 for Japanese. Or save it in UTF-8."
)
_NOT_TEXT = (
    "it is not text, or has control characters in it. If it is compressed, a workbook or Parquet, "
    "give it that suffix, such as .gz or .xlsx. If it is text, name its `encoding`."
)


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


def as_utf8(data: bytes, encoding: str | None) -> bytes:
    """The text in UTF-8. A byte-order mark gives its encoding, or else `encoding` does."""
    name, stream = encoding or "utf-8", io.BytesIO(data)
    # In pieces, a large file needs no second copy to be checked.
    pieces = iter(lambda: stream.read(2**16), b"")
    try:
        named = webencodings.Encoding(name, codecs.lookup(name))
        texts, found = webencodings.iter_decode(pieces, named, "strict")
        recoded = [text.encode() for text in texts if found.name != "utf-8"]
    except LookupError:
        raise ValueError(f"{name!r} is an unknown encoding. {_ENCODINGS}") from None
    except UnicodeDecodeError as error:
        if b"\0" in data:
            raise ValueError(_NOT_TEXT) from None
        lines = data[: stream.tell() - len(error.object) + error.start + 1].splitlines()
        raise ValueError(
            f"line {len(lines)} is not in {name}: it has {lines[-1][-20:]!r}. {_ENCODINGS}"
        ) from None
    data = data.removeprefix(codecs.BOM_UTF8) if found.name == "utf-8" else b"".join(recoded)
    if b"\0" in data:
        raise ValueError(_NOT_TEXT)
    return data
