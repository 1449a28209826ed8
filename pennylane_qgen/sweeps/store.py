"""The finished jobs of a folder, one JSON file each. No file is ever replaced by another fit."""

import contextlib
import json
import time
import uuid
import warnings
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from .._digest import digest
from .._files import PathLike, atomic_path
from .fingerprints import fingerprint
from .sources import Sources, own_source, package_versions
from .worker import Finished

# The fingerprint that a key had after a sweep of this process, and the one that it had before.
_before: dict[str, str] = {}


class Stored(NamedTuple):
    """`series` is shared by results that are known to come from the same model. Later is larger."""

    series: int
    seconds: float
    result: dict[str, Any]


class Store:
    """A file is named after its job's key and label, then after its series and its sources."""

    def __init__(self, out: PathLike, keys: Iterable[Any]) -> None:
        self.folder = Path(out) / "fits"
        self._keys = {id(key): key for key in keys}
        self._hashes = {each: _hash_of(key) for each, key in self._keys.items()}
        self._series = dict.fromkeys(self._hashes.values(), time.time_ns())
        self._files = defaultdict(list)
        for path in sorted(self.folder.glob("*.*.json")):
            self._files[path.name.partition(".")[0]].append(path)
        self._are_current: dict[str, bool] = {}

    def find(self, key: Any, label: dict[str, Any]) -> list[Stored]:
        """The job's results whose sources are unchanged, latest first."""
        found = []
        for path in self._files[self._name(key, label)]:
            # A damaged file is as good as none.
            with contextlib.suppress(FileNotFoundError, ValueError, KeyError, TypeError):
                record = json.loads(path.read_bytes())
                if (sources := json.dumps(record["sources"])) not in self._are_current:
                    self._are_current[sources] = Sources(**record["sources"]).are_current()
                if self._are_current[sources]:
                    found.append(Stored(*(record[field] for field in Stored._fields)))
        return sorted(found, key=lambda each: -each.series)

    def hash_of(self, key: Any) -> str:
        return self._hashes[id(key)]

    def continue_series(self, key: Any, series: int) -> None:
        self._series[self.hash_of(key)] = series

    def add(self, key: Any, label: dict[str, Any], outcome: Finished) -> None:
        origin = {"series": self._series[self.hash_of(key)], "sources": vars(outcome.sources)}
        record: dict[str, Any] = {
            "job": label,
            "result": outcome.result,
            "seconds": outcome.seconds,
        }
        record |= {"versions": package_versions(), **origin}
        name = f"{self._name(key, label)}.{digest(json.dumps(origin))[:8]}.json"
        with atomic_path(self.folder / name) as scratch:
            scratch.write_text(json.dumps(record, indent=1), encoding="utf-8")

    def forgive_side_effects(self) -> None:
        """What the jobs changed by running, such as a global list of losses, is no new setting."""
        for each, key in self._keys.items():
            with contextlib.suppress(TypeError):
                _before.setdefault(fingerprint(key), self._hashes[each])

    def _name(self, key: Any, label: dict[str, Any]) -> str:
        return digest((self.hash_of(key), label, package_versions(), own_source()))


def _hash_of(key: Any) -> str:
    try:
        now = fingerprint(key)
    except TypeError as error:
        warnings.warn(
            f"These fits are stored, but a rerun will repeat them: nothing can tell whether the "
            f"model has changed ({error}). Make that object inside the function that uses it.",
            stacklevel=2,
        )
        return uuid.uuid4().hex
    return _before.setdefault(now, now)
