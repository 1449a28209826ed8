"""Trying the kernels on a GPU before any user's circuit runs in them."""

import warnings
from functools import cache

import numpy as np
import torch

from ..circuits.factors import Factor, Fixed, Phase, Unitary
from ..readout import Readout
from ..statevector.core import DenseCore
from .core import CudaCore
from .driver import Kernels, kernels_for

# Wires, samples and readout: states that share a warp, that span several, and that are sliced.
_TRIALS = [
    (4, 37, Readout(wires=(2, 0))),
    (8, 3, Readout()),
    (12, 2, Readout(words=(((0, "X"), (11, "Y")), ((5, "Z"),)))),
]
_N_ANGLES = 3


@cache
def checked_kernels(device: torch.device, dtype: torch.dtype) -> Kernels | None:
    """The kernels for `device`, if it has any and they agree with the tensor operations."""
    try:
        if (kernels := kernels_for(device, dtype)) is not None:
            with torch.inference_mode(False), torch.enable_grad():
                for trial in _TRIALS:
                    _compare(kernels, device, dtype, *trial)
    except Exception as error:
        warnings.warn(
            f"circuits on {device} run gate by gate, which is slow, because our CUDA kernels "
            f"failed their check there: {error}",
            stacklevel=2,
        )
        return None
    return kernels


def _compare(
    kernels: Kernels,
    device: torch.device,
    dtype: torch.dtype,
    n_wires: int,
    n_samples: int,
    readout: Readout,
) -> None:
    rng = np.random.default_rng(0)
    real = np.dtype(str(dtype).removeprefix("torch."))
    core = DenseCore(_factors(n_wires, rng), n_wires, readout, real)
    shared = np.append(rng.normal(size=_N_ANGLES), _random_unitary(rng).view(float))[None]
    initial = rng.normal(size=(1, 2**n_wires, 2))
    arrays = shared, rng.normal(size=(n_samples, _N_ANGLES)), initial / np.linalg.norm(initial)
    tables = [torch.from_numpy(array).requires_grad_() for array in arrays]
    out = core.reference(*tables)
    d_out = torch.from_numpy(rng.normal(size=out.shape))
    expected = out, *torch.autograd.grad(out, tables, d_out)

    shared_there, batched, start, d_out = (t.detach().to(device, dtype) for t in (*tables, d_out))
    on_gpu = CudaCore(core, kernels, device)
    out, residuals = on_gpu.forward(shared_there, batched, start)
    found = out, *on_gpu.backward(shared_there, batched, start, residuals, d_out, (True,) * 3)
    for ours, exact in zip(found, expected, strict=True):
        tolerance = 1000 * torch.finfo(dtype).eps * exact.detach().abs().max()
        if ours is None or not (ours.cpu() - exact.detach()).abs().max() <= tolerance:
            raise ArithmeticError(f"they give wrong numbers on {n_wires} qubits.")


def _factors(n_wires: int, rng: np.random.Generator) -> list[Factor]:
    """Every kind of step, with angles that the batch shares and angles that differ by sample."""
    factors: list[Factor] = []
    for wire in range(n_wires):
        pair, column = (wire, (wire + 1) % n_wires), wire % _N_ANGLES
        factors += [
            Fixed(wires=pair, matrix=_random_unitary(rng)),
            Phase(wires=pair, signs=(1, -1, 0, 1), scale=0.5, entry=[column, ~column][wire % 2]),
            Phase(wires=(wire,), signs=(-1, 1), scale=1.0, entry=column),
        ]
    return [
        *factors,
        Phase(wires=(0, 1), controls=((2, False),), signs=(1, 0, -1, 1), scale=1.0, entry=0),
        Phase(wires=(1, 3), controls=((0, True),), signs=(0, 1, -1, 1), scale=1.0, entry=~1),
        Unitary(wires=(3, 0), entries=_N_ANGLES + np.arange(32).reshape(4, 4, 2)),
        Fixed(wires=(1, 2), matrix=_random_unitary(rng)),
    ]


def _random_unitary(rng: np.random.Generator) -> np.ndarray:
    return np.ascontiguousarray(np.linalg.qr(rng.normal(size=(4, 4, 2)) @ [1, 1j])[0])
