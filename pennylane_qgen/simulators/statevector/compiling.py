"""The ways in which numba compiles the kernels."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit

# Nothing allocates, so numba's atomic reference counts are off: they cost as much as a gate.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
# numba renews a cached kernel only when its own file changes, and these are compiled into it too.
_INLINED = (
    *("circuits/program.py", "statevector/compiling.py", "statevector/lanes.py"),
    *("statevector/steps.py", "mixed/blocks.py", "mixed/rows.py", "mixed/steps.py"),
    *("pauli/circuit.py", "pauli/lanes.py"),
)
_VERSION = zlib.crc32(b"".join((Path(__file__).parents[1] / f).read_bytes() for f in _INLINED))

inline = njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)
view = njit(inline="always")  # Without reference counts, a call can't return a slice.
helper = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)


def kernel(function: Callable[..., Any]) -> Any:
    """A function that Python calls. It is cached on disk where a folder can be written."""
    function.__qualname__ += f"_{_VERSION:x}"
    options = {"nogil": True, "no_cfunc_wrapper": True, **_OPTIONS}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:
        return njit(**options)(function)
