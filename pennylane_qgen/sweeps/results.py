"""The files of a result: written whole, with their settings, and never over another run's."""

import filecmp
import json
import os
import tempfile
import warnings
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from .._digest import is_instance
from .._files import PathLike
from .describing import describe
from .sources import package_versions

SETTINGS = "settings.json"


class OtherRunError(FileExistsError):
    """A folder holds the results of a run with other settings."""


def check_folder(out: PathLike, command: Mapping[str, Any], record: str = SETTINGS) -> None:
    """Refuse a folder that holds the results of another run. Call this before the work starts.

    Args:
        command: The options that make a run what it is. Give them to `save_results` too, as
            ``settings["command"]``. Leave out those that only extend a run, such as its sizes.
    """
    if differences := _differences(Path(out) / record, command):
        raise OtherRunError(
            f"{out} holds the results of another run ({differences}). "
            "Choose another folder, or delete that one."
        )


def save_results(
    folder: PathLike, files: Mapping[str, Any], settings: Mapping[str, Any], record: str = SETTINGS
) -> None:
    """Write all of `files` into `folder`, or none of them if one fails.

    If that would change an earlier result, all its files first move to ``folder/earlier/N``.

    Args:
        files: By name: text, bytes, a DataFrame for CSV, a dict or list for JSON, a matplotlib
            figure, or a function that writes to the path it is given.
        settings: Whatever made the result. It is described in the file named `record`.
    """
    folder, described = Path(folder), describe(settings)
    notes = {"settings": described, "versions": package_versions(), "files": list(files)}
    contents = {**files, record: notes}
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".saving-", dir=folder) as scratch:
        for name, content in contents.items():
            _write(Path(scratch, name), content)
        earlier = _read(folder / record)
        present = [name for name in contents if (folder / name).exists()]
        if filecmp.cmpfiles(folder, scratch, present, shallow=False)[0] != present:
            # The record moves last and is written first, so no file is ever without its own.
            archive = _archive(folder, [*earlier.get("files", []), *present])
            if not _is_same_command(earlier.get("settings"), described):
                warnings.warn(
                    f"{folder} held other results. They are now in {archive}.", stacklevel=3
                )
        for name in reversed(contents):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).replace(folder / name)


def _write(path: Path, content: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if is_instance(content, "pandas", "DataFrame"):
        content.to_csv(path, index=False, lineterminator="\n")
    elif is_instance(content, "matplotlib.figure", "Figure"):
        import matplotlib.pyplot as plt

        plt.close(content)
        content.savefig(path, dpi=130)
    elif callable(content):
        content(path)
    else:
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
    with path.open("rb+") as written:
        os.fsync(written.fileno())  # Some file systems report a full disk only now.


def _read(record: Path) -> dict[str, Any]:
    """Nothing, if the record is missing or is not one of ours."""
    try:
        notes = json.loads(record.read_bytes())
        return {"settings": dict(notes["settings"]), "files": list(map(str, notes["files"]))}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}


def _differences(record: Path, command: Mapping[str, Any]) -> str:
    if not (earlier := _read(record)):
        return ""
    if not isinstance(theirs := earlier["settings"].get("command"), dict):
        return f"see {record}"
    ours = describe(command)
    names = [name for name in {**ours, **theirs} if ours.get(name) != theirs.get(name)]
    names = ["name"] if "name" in names else names
    return "; ".join(f"its {k} is {theirs.get(k)!r}, not {ours.get(k)!r}" for k in names)


def _is_same_command(earlier: dict[str, Any] | None, settings: dict[str, Any]) -> bool:
    return earlier is not None and earlier.get("command", earlier) == settings.get(
        "command", settings
    )


def _archive(folder: Path, names: Iterable[str]) -> Path:
    archive = next(path for n in count(1) if not (path := folder / "earlier" / str(n)).exists())
    archive.mkdir(parents=True)
    for name in dict.fromkeys(names):
        # A record may have been edited, and must move nothing that lies elsewhere.
        is_inside = not Path(name).is_absolute() and ".." not in Path(name).parts
        if is_inside and (folder / name).is_file():
            (archive / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).replace(archive / name)
    return archive
