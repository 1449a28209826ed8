"""The ways in which numba compiles the kernels."""

from collections.abc import Callable
from typing import Any

from numba import njit

# Nothing allocates, so numba's atomic reference counts are off: they cost as much as a gate.
_OPTIONS = {"error_model": "numpy", "_nrt": False}

inline = njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)
view = njit(inline="always")  # Without reference counts, a call can't return a slice.
helper = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)


def kernel(function: Callable[..., Any]) -> Any:
    """A function that Python calls. It is cached on disk where a folder can be written."""
    options = {"nogil": True, "no_cfunc_wrapper": True, **_OPTIONS}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:
        return njit(**options)(function)
