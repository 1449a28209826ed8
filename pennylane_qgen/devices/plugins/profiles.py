"""What we know about each device, and how to choose, open and check one."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pennylane as qml
from pennylane.devices import Device
from pennylane.tape import QuantumScript

from ..._checks import check_memory, missing_extra
from .mixed import MixedDevice
from .mps import MPSDevice
from .pauli import PauliDevice
from .profile import Profile, simulator
from .statevector import StatevectorDevice
from .versions import check_version, plugin_of

QDevice: TypeAlias = str | Device | Callable[[int], Device] | None


# Our own, which declare their `profile` and say which tapes they take.
_OURS: dict[str, Any] = {
    each.name: each for each in (StatevectorDevice, MixedDevice, MPSDevice, PauliDevice)
}
_OTHER_SIMULATOR = simulator(loading="gates")
_CIRQ = simulator(loading="gates", takes_amplitudes=False, growth=2)
_IONQ = Profile(has_channels=False, can_be_exact=False, takes_amplitudes=False)
_PROFILES = {
    **{name: each.profile for name, each in _OURS.items()},
    "default.qubit": simulator("backprop", growth=2),
    # Backprop through its probabilities gives NaN at an outcome of probability 0.
    "default.mixed": simulator(
        "backprop", probabilities="density-matrix", has_channels=True, growth=4
    ),
    "default.tensor": simulator(probabilities="z-strings", loading="gates", has_shots=False),
    "lightning.qubit": simulator("adjoint", growth=2),
    "lightning.gpu": simulator("adjoint"),
    "lightning.kokkos": simulator("adjoint"),
    "qiskit.aer": Profile(is_remote=False, has_channels=False),
    "qiskit.remote": Profile(has_channels=False, can_be_exact=False),
    "ionq.simulator": _IONQ,
    "ionq.qpu": _IONQ,
    "braket.aws.qubit": Profile(has_channels=False),
    "braket.local.qubit": _OTHER_SIMULATOR,
    **dict.fromkeys(["cirq.simulator", "cirq.pasqal", "cirq.qsim", "cirq.qsimh"], _CIRQ),
    "cirq.mixedsimulator": replace(_CIRQ, has_channels=True, growth=4),
    "lightning.amdgpu": simulator("adjoint"),
    **dict.fromkeys(
        [
            *("reference.qubit", "null.qubit", "default.clifford", "default.gaussian"),
            *("default.qutrit", "lightning.tensor", "qiskit.basicsim", "qulacs.simulator"),
            "qrack.simulator",
        ],
        _OTHER_SIMULATOR,
    ),
    "default.qutrit.mixed": simulator(loading="gates", has_channels=True),
}
# The values of a QNode's diff_method that leave the choice to us.
DEVICE_METHODS = ("best", "backprop", "adjoint", "device", None)
_BRAKET = ("braket.aws.qubit", "braket.local.qubit")
# Where PennyLane's, IonQ's and Braket's devices keep their noise.
_NOISE_SETTINGS = ("readout_err", "noise_model", "_noise_model")
# What a lightning device holds apart from its options.
_LIGHTNING_STATE = {"_statevector", "_intermediate_states", "_rng", "_wires", "tracker"}


def device_name(device: Device) -> str:
    return getattr(device, "short_name", device.name)


def profile_of(device: Device) -> Profile:
    name = device_name(device)
    check_version(name)
    profile = _PROFILES.get(name, Profile())
    return _braket_profile(device, profile) if name in _BRAKET else profile


def _braket_profile(device: Any, profile: Profile) -> Profile:
    """One name stands for many machines, and each says what it takes."""
    profile = replace(profile, has_channels="BitFlip" in device.capabilities.operations)
    if not profile.is_remote:
        return profile
    return replace(profile, can_be_exact=device._device.type != "QPU")


def takes_noise(qdevice: QDevice) -> bool:
    """Whether this is known to be a simulator of channels."""
    if isinstance(qdevice, Device):
        return device_name(qdevice) in _PROFILES and profile_of(qdevice).has_channels
    return isinstance(qdevice, str) and qdevice in _PROFILES and _PROFILES[qdevice].has_channels


def own_noise(device: Device) -> str:
    """A description of the noise that a device adds by itself. It is empty for an ideal one."""
    if not device_name(device).startswith("qiskit."):
        settings = (getattr(device, name, None) for name in _NOISE_SETTINGS)
        return "".join(str(each) for each in settings if each)
    noise = getattr(device.backend.options, "noise_model", None)
    errors = [{**error, "id": None} for error in noise.to_dict()["errors"]] if noise else []
    return f"{device.backend.name if profile_of(device).is_remote else ''}{errors or ''}"


def gradient_method(device: Device, has_shots: bool, diff_method: Any) -> Any:
    profile = profile_of(device)
    if diff_method in DEVICE_METHODS:
        return "parameter-shift" if has_shots and not profile.has_one_gradient else profile.gradient
    if profile.has_one_gradient:
        raise ValueError(f"{device_name(device)!r} has no {diff_method}. Use 'qgen.statevector'.")
    return diff_method


def default_device(n_wires: int, has_noise: bool, tape: QuantumScript | None) -> str:
    """The fastest simulator for this many wires, of those that take `tape`."""
    first, *later = (each for each in _OURS.values() if each.profile.has_channels or not has_noise)
    if n_wires < first.profile.slow_from:
        return first.name
    fast = (each for each in later if n_wires < each.profile.slow_from)
    return next((each for each in fast if tape is None or each.takes(tape)), first).name


def unwrapped(device: Device, tapes: list[QuantumScript]) -> tuple[Device, Any, Callable]:
    """Apply the transforms that wrap a device, such as ``qml.noise.insert``, to `tapes` instead.

    Their noise then lands on the circuit's own gates, and not on those that we break them into.
    """
    if not hasattr(type(device), "original_device"):
        return device, tapes, lambda results: results
    transformed, join = device.preprocess_transforms()(tapes)
    while hasattr(type(device), "original_device"):
        device = device.original_device
    return device, transformed, join


def check_installed(name: str) -> None:
    if name not in (installed := qml.plugin_devices):
        if name in _PROFILES and (plugin := plugin_of(name)):
            raise ImportError(missing_extra(f"The device {name!r}", plugin[-1]))
        raise ValueError(f"qdevice {name!r} is unknown. Installed: {', '.join(sorted(installed))}.")


def open_device(name: str, n_wires: int, shots: int | None, single: bool) -> Device:
    options: dict[str, Any] = {}
    if name == "qiskit.remote":
        raise ValueError(
            "'qiskit.remote' needs a backend. Pass the device itself, as "
            f"qdevice=qml.device('qiskit.remote', wires={n_wires}, backend=backend)."
        )
    if name == "qiskit.aer" and not shots:
        # Its default method turns an exact request into 1,024 shots.
        options["method"] = "statevector"
    if single and _PROFILES.get(name, Profile()).has_single_precision:
        options["c_dtype"] = np.complex64
    # Simulators draw their first seed from NumPy's global generator, which is the user's.
    before = np.random.get_state()  # noqa: NPY002
    try:
        return qml.device(name, wires=n_wires, **options)
    finally:
        np.random.set_state(before)  # noqa: NPY002


def check_suits(device: Device, n_wires: int, shots: int | None, has_noise: bool) -> None:
    """Refuse whatever `device` would get wrong, or reject with an obscure error."""
    name, profile = device_name(device), profile_of(device)
    what = f"A state of {n_wires} qubits on {name!r}"
    # Our own dense simulator may need far fewer wires, and says so itself if it has no room.
    n_bytes = 0 if profile.loading == "whole" else 16 * profile.growth**n_wires
    check_memory(what, n_bytes, "Use fewer qubits, the default device, or 'qgen.pauli'.")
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
    check_exactness(device, bool(shots))
    if not shots and not _is_exact(device):
        raise ValueError(f"this {name!r} device can only sample. Give the model shots=1000, say.")
    if has_noise and not profile.has_channels:
        raise ValueError(f"{name!r} can't run a qml.NoiseModel. Use qdevice='qgen.mixed'.")


def check_exactness(device: Device, has_shots: bool) -> None:
    """With noise, Aer's state vector is one random history of errors, and not their average."""
    is_aers_state = device_name(device) == "qiskit.aer" and not has_shots and _is_exact(device)
    if is_aers_state and own_noise(device):
        raise ValueError(
            "'qiskit.aer' can't give exact results under its noise model: each run would follow "
            "one random sequence of errors. Give it shots=1000, say. For exact results, use "
            "noise=qg.devices.chip_noise(backend, qubits) on the default device."
        )


def _is_exact(device: Device) -> bool:
    if device_name(device) == "qiskit.aer":
        return (
            "statevector" in device.backend_name or device.backend.options.method == "statevector"
        )
    return profile_of(device).can_be_exact


def picklable(qdevice: QDevice) -> QDevice:
    """The same device, without the native state or the jobs that it holds after a run."""
    if not isinstance(qdevice, Device):
        return qdevice
    name = device_name(qdevice)
    if name.startswith("lightning."):
        options = {k: each for k, each in vars(qdevice).items() if k not in _LIGHTNING_STATE}
        return partial(_reopen, type(qdevice), qdevice.wires, options)
    if name == "qiskit.aer":
        target = copy.copy(qdevice.target_device)
        target.reset()
        return partial(_wrap_legacy, target)
    return qdevice


def _reopen(kind: type, wires: Any, options: dict[str, Any], n_wires: int) -> Device:
    device = kind(wires=wires or n_wires)
    vars(device).update(options)
    return device


def _wrap_legacy(device: Any, n_wires: int) -> Device:
    return qml.devices.LegacyDeviceFacade(device)
