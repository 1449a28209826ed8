"""The one file format of the package: safetensors with a versioned JSON header."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

PathLike = str | os.PathLike[str]

FORMAT_VERSION = 3
_HEADER_KEY = "pennylane_qgen"


def cache_folder(name: str) -> Path:
    """A folder in the user's cache, or under `QGEN_CACHE` where that is set."""
    import pooch

    return Path(os.environ.get("QGEN_CACHE") or pooch.os_cache("pennylane_qgen")) / name


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """A scratch path that replaces `path` once it is written, so no reader sees half a file."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{target.name}.{uuid.uuid4().hex}.part")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_arrays(
    path: PathLike, kind: str, arrays: Mapping[str, np.ndarray], details: Mapping[str, Any]
) -> None:
    # safetensors writes an array's buffer as it lies in memory.
    packed = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = {"kind": kind, "version": FORMAT_VERSION, "details": json.loads(json.dumps(details))}
    header["sha256"] = _checksum(packed, header["details"])
    with atomic_path(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(packed, {_HEADER_KEY: json.dumps(header)}))


def read_arrays(path: PathLike, *kinds: str) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    if not Path(path).is_file():
        raise FileNotFoundError(f"{path} is not a file.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {}).get(_HEADER_KEY, "null"))
            _check_header(path, header, kinds)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, json.JSONDecodeError) as error:
        raise ValueError(
            f"{path} is truncated, corrupt or not a pennylane_qgen file ({error})."
        ) from error
    # Format 1 had no checksum.
    is_checked = header["version"] > 1 or "sha256" in header
    if is_checked and header.get("sha256") != _checksum(arrays, header["details"]):
        raise ValueError(f"{path} is corrupt: its contents don't match the checksum stored in it.")
    return arrays, header["details"]


def _checksum(arrays: Mapping[str, np.ndarray], details: Any) -> str:
    layout = {name: [array.dtype.name, array.shape] for name, array in arrays.items()}
    hasher = hashlib.sha256(json.dumps([details, layout], sort_keys=True).encode())
    for name in sorted(arrays):
        hasher.update(arrays[name].reshape(-1).view(np.uint8).data)
    return hasher.hexdigest()


def _check_header(path: PathLike, header: Any, kinds: tuple[str, ...]) -> None:
    if not isinstance(header, dict) or not isinstance(header.get("version"), int):
        raise ValueError(f"{path} is a safetensors file, but pennylane_qgen did not write it.")
    if header["version"] > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {header['version']}, from a newer release. This one reads "
            f"up to version {FORMAT_VERSION}. Upgrade pennylane-qgen."
        )
    if header.get("kind") not in kinds or "details" not in header:
        expected = " or ".join(map(repr, kinds))
        raise ValueError(f"{path} holds {header.get('kind')!r} data, but {expected} was expected.")
