"""What we know about each device. No other module branches on a device's name."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pennylane as qml
from pennylane.devices import Device

from .._checks import check_memory, missing_extra

QDevice: TypeAlias = str | Device | Callable[[int], Device] | None


@dataclass(frozen=True)
class Profile:
    """The defaults describe hardware, which is the safe guess for an unknown device."""

    # The fastest right gradient of an exact simulation.
    gradient: str = "parameter-shift"
    # How to get outcome probabilities: "probs", "density-matrix" or "z-strings".
    readout: str = "probs"
    # How states are loaded: "whole", "amplitudes", or "gates" where a short circuit is known.
    loading: str = "gates"
    is_remote: bool = True
    has_shots: bool = True
    has_channels: bool = True
    takes_seed: bool = False
    takes_chains: bool = False
    # The bytes of one sample's state are 16 times this to the power of the wires. 1 is no limit.
    growth: int = 1


_SIMULATOR = partial(
    Profile, loading="amplitudes", is_remote=False, has_channels=False, takes_seed=True
)
_PROFILES = {
    "qgen.statevector": _SIMULATOR("backprop", loading="whole", growth=2),
    "qgen.mps": _SIMULATOR("backprop", loading="whole", takes_chains=True),
    "default.qubit": _SIMULATOR("backprop", growth=2),
    # Backprop through its probabilities gives NaN at an outcome of probability 0.
    "default.mixed": _SIMULATOR("backprop", readout="density-matrix", has_channels=True, growth=4),
    "default.tensor": _SIMULATOR(
        readout="z-strings", loading="gates", has_shots=False, takes_seed=False
    ),
    "lightning.qubit": _SIMULATOR("adjoint", growth=2),
    "lightning.gpu": _SIMULATOR("adjoint"),
    "lightning.kokkos": _SIMULATOR("adjoint"),
    "qiskit.aer": Profile(is_remote=False, has_channels=False),
    "qiskit.remote": Profile(has_channels=False),
}
_EXTRAS = {"qiskit.aer": "qiskit", "qiskit.remote": "qiskit", "lightning.gpu": "gpu"}


def device_name(device: Device) -> str:
    return getattr(device, "short_name", device.name)


def profile_of(device: Device) -> Profile:
    return _PROFILES.get(device_name(device), Profile())


def gradient_method(device: Device, shots: int | None, diff_method: str) -> str:
    profile = profile_of(device)
    if profile.takes_chains and diff_method != "best":
        raise ValueError(f"{device_name(device)!r} has no {diff_method}. Use 'qgen.statevector'.")
    is_shifted = (shots and not profile.takes_chains) or diff_method == "parameter-shift"
    return "parameter-shift" if is_shifted else profile.gradient


def default_device(n_wires: int, has_noise: bool, is_chain: bool) -> str:
    if has_noise:
        return "default.mixed"
    return "qgen.mps" if is_chain and n_wires > 16 else "qgen.statevector"


def _installed_devices() -> set[str]:
    return set(qml.plugin_devices)


def check_installed(name: str) -> None:
    if name not in (installed := _installed_devices()):
        if name in _EXTRAS:
            raise ImportError(missing_extra(f"The device {name!r}", _EXTRAS[name]))
        raise ValueError(f"qdevice {name!r} is unknown. Installed: {', '.join(sorted(installed))}.")


def open_device(name: str, n_wires: int, shots: int | None, single: bool, seed: int) -> Device:
    options: dict[str, Any] = {"seed": seed} if _PROFILES.get(name, Profile()).takes_seed else {}
    if name == "qiskit.remote":
        raise ValueError(
            "'qiskit.remote' needs a backend. Pass the device itself, as "
            f"qdevice=qml.device('qiskit.remote', wires={n_wires}, backend=backend)."
        )
    if name == "qiskit.aer":
        # Its default method turns an exact request into 1,024 shots.
        options = {"seed_simulator": seed} if shots else {"method": "statevector"}
    if name == "qgen.statevector" and single:
        options["c_dtype"] = np.complex64
    return qml.device(name, wires=n_wires, **options)


def repeats_its_samples(name: str) -> bool:
    """Whether a seeded device draws the same random numbers in every run."""
    return name == "qiskit.aer"


def check_device(device: Device, n_wires: int, shots: int | None, has_noise: bool) -> None:
    """Refuse whatever `device` would get wrong, or reject with an obscure error."""
    name, profile = device_name(device), profile_of(device)
    what = f"A state of {n_wires} qubits on {name!r}"
    check_memory(what, 16 * profile.growth**n_wires, "Use fewer qubits, or the default device.")
    if device.wires and len(device.wires) < n_wires:
        raise ValueError(
            f"the model needs {n_wires} wires, but {name!r} has {len(device.wires)}. "
            f"Make the device with wires={n_wires}."
        )
    if name == "qiskit.remote" and device.wires.tolist() != list(range(len(device.wires))):
        raise ValueError(
            f"'qiskit.remote' gives wrong results on wires={device.wires.tolist()}. Make it with "
            f"wires={len(device.wires)}, and choose physical qubits with initial_layout=."
        )
    if shots and not profile.has_shots:
        raise ValueError(f"{name!r} can't take shots. Pass shots=None, or use 'qgen.statevector'.")
    if not shots and not _is_exact(device):
        raise ValueError(f"this {name!r} device can only sample. Give the model shots=1000, say.")
    if has_noise and not profile.has_channels:
        raise ValueError(f"{name!r} can't run a qml.NoiseModel. Use qdevice='default.mixed'.")


def _is_exact(device: Device) -> bool:
    if device_name(device) == "qiskit.aer":
        return (
            "statevector" in device.backend_name or device.backend.options.method == "statevector"
        )
    return device_name(device) != "qiskit.remote"


def picklable(qdevice: QDevice) -> QDevice:
    """The same device, without the native state or the jobs that it holds after a run."""
    if not isinstance(qdevice, Device):
        return qdevice
    name = device_name(qdevice)
    if name.startswith("lightning."):
        return partial(_reopen, name, qdevice.wires, qdevice.shots, qdevice.c_dtype)
    if name == "qiskit.aer":
        target = copy.copy(qdevice.target_device)
        target.reset()
        return partial(_wrap_legacy, target)
    return qdevice


def _reopen(name: str, wires: Any, shots: Any, c_dtype: Any, n_wires: int) -> Device:
    return qml.device(name, wires=wires or n_wires, shots=shots.total_shots, c_dtype=c_dtype)


def _wrap_legacy(device: Any, n_wires: int) -> Device:
    return qml.devices.LegacyDeviceFacade(device)
