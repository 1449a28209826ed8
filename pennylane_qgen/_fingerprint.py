"""A digest of settings and data that is the same in every process, for keys of stored results."""

import hashlib
import sys
import types
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ._checks import to_numpy

_ATOMS = (type(None), bool, int, float, complex, str, bytes, range, type(...), np.dtype)
_CODE = (type, types.FunctionType)


def fingerprint(value: Any) -> str:
    """Equal for equal values, and different if anything that could change a result differs.

    Unlike a pickle, it covers the bodies of the user's functions and classes, with the globals that
    they read, and it ignores which objects happen to be shared.
    """
    digest = hashlib.sha256()
    for piece in _pieces(value, set()):
        digest.update(len(piece).to_bytes(8))
        digest.update(piece)
    return digest.hexdigest()[:32]


def _pieces(value: Any, enclosing: set[int]) -> Iterator[Any]:
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        value = to_numpy(value)
    if isinstance(value, _ATOMS):
        yield repr(value).encode()
    elif isinstance(value, np.ndarray) and value.dtype != object:
        yield f"{value.dtype}{value.shape}".encode()
        yield np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
    elif id(value) in enclosing:
        yield b"cycle"
    else:
        enclosing.add(id(value))
        parts = _parts(value)
        yield f"{type(value).__qualname__} {len(parts)}".encode()
        for part in parts:
            yield from _pieces(part, enclosing)
        enclosing.remove(id(value))


def _parts(value: Any) -> list[Any]:
    if type(value) in (list, tuple):
        return list(value)
    if type(value) is dict:
        return list(value.items())
    if isinstance(value, set | frozenset):
        return sorted(map(fingerprint, value))
    if isinstance(value, types.ModuleType):
        own = _is_users(value.__name__) and getattr(value, "__file__", None)
        return [value.__name__, Path(own).read_bytes() if own else None]
    if isinstance(value, types.CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, _CODE):
        return _code_parts(value)
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, staticmethod | classmethod | cached_property):
        return [value.func if isinstance(value, cached_property) else value.__func__]
    if type(value).__name__ == "Wires":
        return list(value)  # It also caches a hash, which differs between processes.
    if hasattr(value, "compile_pipeline") and hasattr(value, "func"):
        # A QNode also holds its last circuit, which says nothing about the next.
        settings = value.diff_method, value.shots, value.execute_kwargs, value.gradient_kwargs
        return [value.func, value.device, list(value.compile_pipeline), *settings]
    if hasattr(value, "tracker") and hasattr(value, "wires"):
        # Likewise a device holds caches and counters beside its settings.
        return [value.name, value.wires, _device_settings(value)]
    try:
        reduced = value.__reduce_ex__(4)
    except TypeError:
        return [type(value)]  # Locks, open files and the like hold no settings.
    if isinstance(reduced, str):
        return [reduced, getattr(value, "__wrapped__", None)]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _device_settings(device: Any) -> dict[str, Any]:
    attributes = vars(getattr(device, "target_device", device))
    settings = {"shots": device.shots}
    settings |= {k: v for k, v in attributes.items() if isinstance(v, _ATOMS) and v is not None}
    if backend := getattr(device, "backend", None):
        noise = getattr(backend.options, "noise_model", None)
        errors = noise and [{**error, "id": None} for error in noise.to_dict()["errors"]]
        options = [
            attributes.get(name) for name in ("_kwargs", "_transpile_args", "transpile_args")
        ]
        settings["backend"] = backend.name, errors, options
    return settings


def _code_parts(code: Any) -> list[Any]:
    parts: list[Any] = [code.__module__, code.__qualname__]
    if isinstance(code, type):
        if _is_users(code.__module__):
            members = vars(code).items()
            parts += [(k, v) for k, v in members if callable(v) or not k.startswith(("__", "_abc"))]
            parts += code.__bases__
        return parts
    # A library's closures and decorators can hold the user's values too.
    if "<locals>" in code.__code__.co_qualname or _is_users(code.__module__):
        parts += [code.__defaults__, code.__kwdefaults__]
        parts += [cell.cell_contents for cell in code.__closure__ or ()]
    if _is_users(code.__module__):
        read = [name for name in _names(code.__code__) if name in code.__globals__]
        parts += [code.__code__, *(code.__globals__[name] for name in read)]
    return parts


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _is_users(module: str | None) -> bool:
    """Whether code can change without a new version number."""
    top = (module or "").partition(".")[0]
    if top in sys.stdlib_module_names or top == __package__:
        return False
    file = getattr(sys.modules.get(top), "__file__", None) or ""
    return top == "__main__" or not {"site-packages", "dist-packages"} & set(Path(file).parts)
