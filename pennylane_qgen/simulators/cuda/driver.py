"""Compiling the kernels with NVRTC, and launching them on torch's stream."""

import ctypes
import warnings
from collections.abc import Sequence
from functools import cache
from importlib import import_module, resources
from typing import Any, Protocol

import torch

Field = torch.Tensor | int | None

_FILES = "numbers.cuh", "gates.cuh", "sweeps.cuh", "readout.cuh"
_REALS = {torch.float32: "float", torch.float64: "double"}


class Kernels(Protocol):
    def launch(
        self, name: str, n_blocks: int, n_threads: int, n_bytes: int, fields: Sequence[Field]
    ) -> None:
        """Queue a kernel with `n_bytes` of shared memory. `fields` are those of its struct."""


def source(dtype: torch.dtype) -> str:
    texts = (resources.files(__package__).joinpath(name).read_text("utf-8") for name in _FILES)
    return "\n".join([f"typedef {_REALS[dtype]} Real;", *texts])


def as_words(fields: Sequence[Field]) -> ctypes.Array:
    # Most are ints, and asking whether an int is a tensor is slow.
    words = [f if type(f) is int else _word(f) for f in fields]
    return (ctypes.c_int64 * len(words))(*words)


def _word(field: Field) -> int:
    return field.data_ptr() if isinstance(field, torch.Tensor) else field or 0


@cache
def kernels_for(device: torch.device, dtype: torch.dtype) -> Kernels | None:
    """None if `device` is no NVIDIA GPU, or if nothing here can compile for it."""
    if device.type != "cuda" or torch.version.cuda is None or dtype not in _REALS:
        return None
    try:
        return _Module(device, dtype)
    except ImportError:
        warnings.warn(
            "circuits on this GPU run gate by gate, which is slow. For the fast kernels, upgrade "
            f"torch, or run: pip install 'cuda-bindings=={torch.version.cuda.split('.')[0]}.*'",
            stacklevel=2,
        )
        return None


def compile_for(capability: tuple[int, int], dtype: torch.dtype) -> bytes:
    nvrtc = import_module("cuda.bindings.nvrtc")
    (program,) = _checked(nvrtc.nvrtcCreateProgram(source(dtype).encode(), b"qgen.cu", 0, [], []))
    options = [b"--std=c++17", b"--gpu-architecture=sm_%d%d" % capability]
    try:
        if nvrtc.nvrtcCompileProgram(program, len(options), options)[0]:
            log = bytes(*_checked(nvrtc.nvrtcGetProgramLogSize(program)))
            nvrtc.nvrtcGetProgramLog(program, log)
            raise RuntimeError(f"NVRTC could not compile the kernels: {log.decode()}")
        binary = bytes(*_checked(nvrtc.nvrtcGetCUBINSize(program)))
        _checked(nvrtc.nvrtcGetCUBIN(program, binary))
        return binary
    finally:
        nvrtc.nvrtcDestroyProgram(program)


class _Module:
    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        self._device, self._driver = device, import_module("cuda.bindings.driver")
        binary = compile_for(torch.cuda.get_device_capability(device), dtype)
        (handle,) = _checked(self._driver.cuDeviceGet(device.index))
        # torch works in the primary context too, but may not have made it this thread's yet.
        (self._context,) = _checked(self._driver.cuDevicePrimaryCtxRetain(handle))
        (self._module,) = self._call(self._driver.cuModuleLoadData, binary)
        self._functions: dict[str, Any] = {}

    def launch(
        self, name: str, n_blocks: int, n_threads: int, n_bytes: int, fields: Sequence[Field]
    ) -> None:
        driver = self._driver
        if name not in self._functions:
            found = self._call(driver.cuModuleGetFunction, self._module, name.encode())
            self._functions[name] = found[0]
        struct = as_words(fields)
        arguments = ctypes.c_void_p(ctypes.addressof(struct))
        stream = torch.cuda.current_stream(self._device).cuda_stream
        shape = n_blocks, 1, 1, n_threads, 1, 1, n_bytes
        address = ctypes.addressof(arguments)
        self._call(driver.cuLaunchKernel, self._functions[name], *shape, stream, address, 0)

    def _call(self, function: Any, *arguments: Any) -> list[Any]:
        _checked(self._driver.cuCtxPushCurrent(self._context))
        try:
            return _checked(function(*arguments))
        finally:
            self._driver.cuCtxPopCurrent()


def _checked(answer: tuple) -> list[Any]:
    status, *results = answer
    if status:
        raise RuntimeError(f"CUDA failed with {status.name}.")
    return results
