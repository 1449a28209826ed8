"""The providers whose jobs we submit ourselves. A file is imported when its plugin is in use."""

from importlib import import_module

from pennylane.devices import Device, ExecutionConfig

from ...plugins.profiles import device_name
from .base import Provider
from .overridden import Overridden

_PROVIDERS = {
    "qiskit.remote": ("ibm", "IBM"),
    "ionq.qpu": ("ionq", "IonQ"),
    "ionq.simulator": ("ionq", "IonQ"),
    "braket.aws.qubit": ("braket", "Braket"),
}


def provider_of(device: Device, config: ExecutionConfig | None = None) -> Provider | None:
    """None for a device whose jobs we know nothing about."""
    if (name := device_name(device)) not in _PROVIDERS:
        return None
    module, kind = _PROVIDERS[name]
    provider = getattr(import_module(f".{module}", __name__), kind)(device, config)
    return provider if provider.is_plain() else Overridden(provider)
