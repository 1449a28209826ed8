"""Readers for the IDX and CIFAR-10 binary formats."""

import gzip
import math
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

_CIFAR_RECORD = 1 + 3 * 32 * 32


@contextmanager
def _unpacking(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        EOFError,
        KeyError,
        zlib.error,
        gzip.BadGzipFile,
        zipfile.BadZipFile,
        tarfile.TarError,
    ) as error:
        raise ValueError(
            f"{path} is truncated or corrupt ({error}). Delete it and fetch it again."
        ) from error


def read_file(path: Path) -> bytes:
    with _unpacking(path):
        return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def read_members(path: Path, members: list[str]) -> list[bytes]:
    """Files from a zip of gzipped files, or from a gzipped tar. Nothing is written to disk."""
    with _unpacking(path):
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                return [gzip.decompress(archive.read(f"{member}.gz")) for member in members]
        with tarfile.open(path) as tar:
            files = {
                m.name: f.read() for m in tar if m.name in members and (f := tar.extractfile(m))
            }
        return [files[member] for member in members]


def parse_idx(data: bytes, n_axes: int, name: str) -> np.ndarray:
    """Unsigned bytes behind a header: 0, 0, 8, the number of axes, and a big-endian size each."""
    header = 4 + 4 * n_axes
    if len(data) < header or data[:4] != bytes([0, 0, 8, n_axes]):
        raise ValueError(
            f"{name} is truncated, corrupt or not an IDX file of {n_axes} axes: "
            f"it starts with {data[:4].hex(' ') or 'nothing'}."
        )
    shape = struct.unpack(f">{n_axes}I", data[4:header])
    if len(data) - header != math.prod(shape) or not math.prod(shape):
        raise ValueError(
            f"{name} is truncated or corrupt: its header gives the shape {shape}, "
            f"but {len(data) - header} bytes follow."
        )
    return np.frombuffer(data, np.uint8, offset=header).reshape(shape)


def parse_cifar(data: bytes, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Records of a label byte, then 1,024 bytes each of red, green and blue."""
    if not data or len(data) % _CIFAR_RECORD:
        raise ValueError(
            f"{name} is truncated or corrupt: {len(data)} bytes is not a whole number of "
            f"{_CIFAR_RECORD}-byte records."
        )
    records = np.frombuffer(data, np.uint8).reshape(-1, _CIFAR_RECORD)
    return records[:, 1:].reshape(-1, 3, 32, 32), records[:, 0]
