"""What a job used besides its arguments: the user's modules and the installed packages."""

import contextlib
import hashlib
import os
import platform
import site
import sys
import sysconfig
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from .._digest import digest

_PACKAGE = Path(__file__).parents[1]
_MAIN_PACKAGES = (
    "pennylane-qgen",
    "pennylane",
    "torch",
    "numpy",
    "scipy",
    "scikit-learn",
    "numba",
    "cma",
)
_SCRIPTS = ("__main__", "__mp_main__")

# This lasts as long as the process, because so does the code that it has loaded.
_loaded: dict[str, tuple[Any, str | None]] = {}
# A script counts by its functions and classes, so that its list of sizes is free to change.
_not_followed = set(_SCRIPTS)


@dataclass(frozen=True)
class Sources:
    """The state of the code that a job may have run."""

    #: The path and hash of each of the user's modules, by its name.
    modules: dict[str, list[Any]]
    #: The version of each installed package that was loaded.
    packages: dict[str, str | None]

    @classmethod
    def of_this_process(cls, *, in_full: bool) -> "Sources":
        """Without `in_full`, only the user's modules."""
        modules = note_modules()
        if not in_full:
            return cls(modules, {})
        names = {
            each for top, its in _distributions().items() if top in sys.modules for each in its
        }
        return cls(modules, {name: _version(name) for name in sorted(names)})

    def are_current(self) -> bool:
        """Whether a job would find all of them the same, if it ran now."""
        has_same_modules = all(_is_current(name, *each) for name, each in self.modules.items())
        return has_same_modules and all(_version(k) == each for k, each in self.packages.items())


@cache
def package_versions() -> dict[str, str]:
    """The versions of Python, this package and those that do its arithmetic."""
    versions = {name: metadata.version(name) for name in _MAIN_PACKAGES}
    return {"python": platform.python_version()} | versions


@cache
def own_source() -> str:
    """A hash of this package, whose version number doesn't change when it is edited."""
    patterns = "*.py", "*.cuh", "*.safetensors"
    paths = sorted(path for pattern in patterns for path in _PACKAGE.rglob(pattern))
    return digest([path.read_bytes() for path in paths])


def is_users(module: str | None) -> bool:
    """Whether a module's code can change without a new version number."""
    if module in _SCRIPTS or module not in sys.modules:
        return True
    members = getattr(sys.modules[module], "__dict__", {})
    path = members.get("__file__") or next(iter(members.get("__path__") or ()), None)
    if isinstance(path, str) and Path(path).is_absolute():
        return not is_installed(path)
    top = module.partition(".")[0]
    return is_users(top) if top != module else top not in sys.stdlib_module_names


def note_modules() -> dict[str, list[Any]]:
    """The user's modules, with their files' hashes when this process first saw them loaded."""
    modules = {}
    for name in sorted(set(sys.modules) - _not_followed):
        members = getattr(sys.modules.get(name), "__dict__", {})
        path, spec = members.get("__file__"), members.get("__spec__")
        if not isinstance(path, str):
            continue
        if is_installed(path):
            _not_followed.add(name)
            continue
        if name not in _loaded or _loaded[name][0] is not spec:  # A reload makes a new spec.
            _loaded[name] = spec, _file_hash(path)
        if _loaded[name][1]:
            modules[name] = [_portable(path), _loaded[name][1]]
    return modules


def _is_current(name: str, path: str, expected: str) -> bool:
    members = getattr(sys.modules.get(name), "__dict__", {})
    spec, loaded = _loaded.get(name, (None, None))
    # A module that was edited but not reloaded still runs its old code.
    if loaded == expected and members and spec is members.get("__spec__"):
        return True
    return _file_hash(members.get("__file__") or path) == expected


def _file_hash(path: str) -> str | None:
    with contextlib.suppress(OSError):
        if (file := Path(path).absolute()).is_file():
            status = file.stat()
            return _hash_once(file, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return None


@cache
def _hash_once(file: Path, *state: int) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]


def _portable(path: str) -> str:
    """Relative to the working folder if it is in there, so that a project can be moved."""
    return path.removeprefix(f"{Path.cwd()}{os.sep}")


@cache
def _installed_folders() -> tuple[str, ...]:
    libraries = [each for each in sys.path if Path(each).name in ("site-packages", "dist-packages")]
    standard = sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib")
    return *standard, *libraries, *site.getsitepackages(), str(_PACKAGE)


@cache
def is_installed(path: str) -> bool:
    return path.startswith(tuple(folder + os.sep for folder in _installed_folders()))


_distributions = cache(metadata.packages_distributions)


@cache
def _version(name: str) -> str | None:
    try:
        package = metadata.distribution(name)
    except metadata.PackageNotFoundError:
        return None
    # One that came from a folder or a repository can change under the same number.
    if package.read_text("direct_url.json"):
        hashes = [
            file.hash.value for file in package.files or () if file.hash and file.suffix == ".py"
        ]
        return f"{package.version}+{digest(sorted(hashes))[:8]}"
    return package.version
