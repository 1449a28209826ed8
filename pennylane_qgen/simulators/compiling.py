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
    *("compiling.py", "circuits/program.py"),
    *("statevector/building.py", "statevector/lanes.py", "statevector/steps.py"),
    *("mixed/blocks.py", "mixed/rows.py", "mixed/steps.py"),
    *("pauli/circuit.py", "pauli/lanes.py", "pauli/weights.py"),
)
_VERSION = zlib.crc32(b"".join((Path(__file__).parent / name).read_bytes() for name in _INLINED))

inline = njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)
view = njit(inline="always")  # Without reference counts, a call can't return a slice.
helper = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)


def kernel(function: Callable[..., Any]) -> Any:
    """A function that Python calls, and that allocates nothing."""
    function.__qualname__ += f"_{_VERSION:x}"
    return cached(function, no_cfunc_wrapper=True, **_OPTIONS)


def cached(function: Callable[..., Any], **options: Any) -> Any:
    """``njit``, with a cache on disk where a folder can be written. Elsewhere numba raises."""
    try:
        return njit(cache=True, nogil=True, **options)(function)
    except RuntimeError:
        return njit(nogil=True, **options)(function)
