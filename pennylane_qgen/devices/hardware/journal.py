"""Keeping paid work on disk until the call that asked for it has succeeded.

Each circuit gets a file just before it is sent. That holds a ticket with the submission's token,
then one with the job's id, and then the result.
A call writes into a folder of its own, and deletes it at its end. The folder of a call that failed,
or whose process died, stays. A later call takes each file from there once, so that a retry sends
only what is missing, and a repeated experiment still gets new samples.
"""

import base64
import io
import itertools
import json
import os
import platform
import shutil
import time
import uuid
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import psutil

from ..._digest import digest
from ..._files import atomic_path, cache_folder

_DAYS_KEPT = 30
_FAILED = "failed"
_serial_numbers = itertools.count()


class Ticket(NamedTuple):
    """Where a circuit's result will be: in which job, and where among how many circuits."""

    job: str
    position: int
    size: int
    #: If not, the submission has had no answer, and `job` is the token that we gave it.
    is_answered: bool = True


class Record(NamedTuple):
    """A circuit's file, which holds one of the two."""

    path: Path
    ticket: Ticket | None = None
    result: Any = None


class Journal:
    """The records of one call, by a key for their device and circuit."""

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
        # A replayed fit takes the same turns only if equal circuits get their results in order.
        for paths in self._left.values():
            paths.sort(key=lambda path: path.name, reverse=True)

    def take(self, key: str) -> Record | None:
        """The oldest record that an earlier call never got to use."""
        while self._left[key]:
            # Moving it first makes sure that no other process takes it too.
            with suppress(OSError, ValueError, KeyError, TypeError):
                path = self._left[key].pop()
                self._folder.mkdir(exist_ok=True)
                path = path.rename(self._folder / path.name)
                stored = json.loads(path.read_bytes())
                if "ticket" in stored:
                    return Record(path, Ticket(*stored["ticket"]))
                return Record(path, result=_decoded(stored))
        return None

    def add(self, key: str, ticket: Ticket) -> Record:
        name = f"{key}.{time.time_ns():020}-{next(_serial_numbers):012}-{os.getpid()}.json"
        return self.issue(self._folder / name, ticket)

    def issue(self, path: Path, ticket: Ticket) -> Record:
        with self._writing():
            self._folder.mkdir(parents=True, exist_ok=True)
            # No waiting for the disk, since a job of thousands of circuits is at risk meanwhile.
            path.write_text(json.dumps({"ticket": ticket}), encoding="utf-8")
        return Record(path, ticket)

    def keep(self, record: Record, result: Any) -> None:
        with self._writing(), atomic_path(record.path) as scratch:
            scratch.write_text(json.dumps(_encoded(result)), encoding="utf-8")

    def drop(self, *records: Record) -> None:
        for record in records:
            with suppress(OSError):
                record.path.unlink()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            # The job itself is in hand, and must not be lost to this.
            reason = getattr(error, "strerror", None) or error
            warnings.warn(f"paid results can't be kept in {self._root}: {reason}.", stacklevel=2)

    def abandon(self) -> None:
        """Leave the records so far to whoever asks for them next."""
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


def forget_submission(name: str) -> None:
    """Allow the circuits of a submission that IonQ never answered to be sent again.

    Args:
        name: The job's name, as the `JobError` gives it.
    """
    folders = filter(_is_abandoned, cache_folder("jobs").glob("*.*"))
    start = json.dumps({"ticket": [name]}).removesuffix("]}")
    paths = [path for folder in folders for path in folder.glob("*.json")]
    if not (tickets := [path for path in paths if path.read_text("utf-8").startswith(start)]):
        raise ValueError(f"no submission named {name!r} is kept in {cache_folder('jobs')}.")
    for path in tickets:
        path.unlink()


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
