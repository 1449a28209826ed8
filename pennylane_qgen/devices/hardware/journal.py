"""Keeping paid results on disk until the call that asked for them has succeeded.

A call writes into a folder of its own, and deletes it at its end. The folder of a call that failed,
or whose process died, stays. A later call takes each result from there once, so that a retry sends
only what is missing, and a repeated experiment still gets new samples.
"""

import base64
import io
import json
import os
import platform
import shutil
import time
import uuid
import warnings
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
import psutil

from ..._digest import digest
from ..._files import atomic_path, cache_folder

_DAYS_KEPT = 30
_FAILED = "failed"


class Journal:
    """The finished results of one call, by a key for their device and circuit."""

    def __init__(self) -> None:
        self._root = cache_folder("jobs")
        self._start()

    def _start(self) -> None:
        self._folder = self._root / f"{_owner(os.getpid())}.{uuid.uuid4().hex}"
        self._left: dict[str, list[Path]] = defaultdict(list)
        for folder in filter(_is_abandoned, self._root.glob("*.*")):
            with suppress(OSError):
                if time.time() - folder.stat().st_mtime > _DAYS_KEPT * 86400:
                    shutil.rmtree(folder)
                for path in folder.glob("*.json"):
                    self._left[path.name.partition(".")[0]].append(path)

    def take(self, key: str) -> Any:
        """A result that an earlier call never got to use, or None."""
        while self._left[key]:
            # Moving it first makes sure that no other process takes it too.
            with suppress(OSError, ValueError, KeyError):
                path = self._left[key].pop()
                self._folder.mkdir(exist_ok=True)
                return _decoded(json.loads(path.rename(self._folder / path.name).read_bytes()))
        return None

    def keep(self, key: str, result: Any) -> None:
        try:
            with atomic_path(self._folder / f"{key}.{uuid.uuid4().hex}.json") as scratch:
                scratch.write_text(json.dumps(_encoded(result)), encoding="utf-8")
        except (OSError, ValueError) as error:
            # The result itself is in hand, and must not be lost to this.
            reason = getattr(error, "strerror", None) or error
            warnings.warn(f"paid results can't be kept in {self._root}: {reason}.", stacklevel=2)

    def abandon(self) -> None:
        """Leave the results so far to whoever asks for them next."""
        with suppress(OSError):
            self._folder.rename(self._root / f"{_FAILED}{self._folder.suffix}")
        self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        if kind:
            self.abandon()
        else:
            shutil.rmtree(self._folder, ignore_errors=True)


def _owner(pid: int) -> str:
    # A process's number is given out again, so its time of birth goes with it.
    return f"{digest(platform.node())[:8]}-{pid}-{round(psutil.Process(pid).create_time())}"


def _is_abandoned(folder: Path) -> bool:
    if folder.stem == _FAILED:
        return True
    machine, _, process = folder.stem.partition("-")
    if machine != digest(platform.node())[:8]:
        return False
    try:
        return _owner(int(process.partition("-")[0])) != folder.stem
    except psutil.NoSuchProcess:
        return True
    except (psutil.AccessDenied, ValueError):
        return False


def _encoded(result: Any) -> Any:
    if isinstance(result, tuple | list):
        return [_encoded(each) for each in result]
    if isinstance(result, dict):
        return {"counts": [[_encoded(each) for each in pair] for pair in result.items()]}
    np.save(buffer := io.BytesIO(), result, allow_pickle=False)
    return {"array": base64.b64encode(buffer.getvalue()).decode()}


def _decoded(stored: Any) -> Any:
    if isinstance(stored, list):
        return tuple(map(_decoded, stored))
    if "counts" in stored:
        return dict(map(_decoded, stored["counts"]))
    return np.load(io.BytesIO(base64.b64decode(stored["array"])), allow_pickle=False)[()]
