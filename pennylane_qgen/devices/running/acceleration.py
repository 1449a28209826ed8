"""Our kernels in the place of PennyLane's exact simulators, which give the same results."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from pennylane.devices import DefaultQubit, Device
from pennylane.tape import QuantumScript
from pennylane_lightning.lightning_qubit import LightningQubit

from ..plugins.statevector import StatevectorDevice
from ..rewriting import first_tensor
from ..scope import current
from .execution import Request

# Each gives the exact gradient, or none.
_EXACT_METHODS = ("best", "backprop", "adjoint", "parameter-shift", None)


def on_our_kernels(request: Request, tapes: Sequence[QuantumScript]) -> Request:
    """The same request to ``qgen.statevector``, if that is asked for and can't change a result."""
    device: Any = request.device
    tally = current().accelerated
    # A subclass or a wrapper may add noise, and a tracker counts what its own device runs.
    if tally is None or type(device) not in (DefaultQubit, LightningQubit) or device.tracker.active:
        return request
    if type(device) is LightningQubit and _is_rounded(request, tapes):
        return request
    if request.diff_method not in _EXACT_METHODS or not all(_is_plain(t, device) for t in tapes):
        return request
    tally.n_circuits += len(tapes)
    kernels = _kernels(device.wires, np.dtype(getattr(device, "c_dtype", complex)))
    method = request.diff_method and "best"
    return replace(request, device=kernels, diff_method=method, options={})


def _is_rounded(request: Request, tapes: Sequence[QuantumScript]) -> bool:
    """A bare QNode on lightning gives torch single precision, which its caller may rely on."""
    is_torch = request.interface == "torch" or any(first_tensor(t) is not None for t in tapes)
    return is_torch and current().backend is None


def _is_plain(tape: QuantumScript, device: Device) -> bool:
    """Whether it is exact, has only gates and measurements, and is clear about its wires."""
    names_wires = device.wires or type(device) is DefaultQubit
    has_order = names_wires or all(mp.wires for mp in tape.measurements)
    return bool(has_order) and not tape.shots and not StatevectorDevice.is_dynamic(tape)


@lru_cache(maxsize=32)
def _kernels(wires: Any, c_dtype: np.dtype) -> Device:
    return StatevectorDevice(wires, seed=0, c_dtype=c_dtype)
