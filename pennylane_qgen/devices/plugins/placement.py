"""Where a model's circuits run, and with which shots and noise."""

import copy
from enum import Enum
from typing import Any, Self

import numpy as np
import pennylane as qml
from pennylane.devices import Device
from pennylane.tape import QuantumScript

from ..._checks import Seed, check_choice, check_count
from . import profiles
from .profiles import QDevice


class Unchanged(Enum):
    """The default of a setting for which None has a meaning of its own."""

    UNCHANGED = "unchanged"


UNCHANGED = Unchanged.UNCHANGED


class Placement:
    """A model's own settings, and the devices that have been opened for them."""

    def __init__(
        self,
        qdevice: QDevice = None,
        shots: int | None = None,
        noise: qml.NoiseModel | None = None,
        diff_method: str = "best",
    ) -> None:
        if isinstance(qdevice, str):
            profiles.check_installed(qdevice)
        elif not (qdevice is None or isinstance(qdevice, Device) or callable(qdevice)):
            raise TypeError(f"qdevice must be a name, a device or a factory, but got {qdevice!r}.")
        if noise is not None and not isinstance(noise, qml.NoiseModel):
            raise TypeError(f"noise must be a qml.NoiseModel, but got {type(noise).__name__}.")
        check_choice("diff_method", diff_method, ["best", "parameter-shift"])
        self.qdevice, self.noise, self.diff_method = qdevice, noise, diff_method
        self.shots = None if shots is None else check_count("shots", shots)
        self.rng, self.is_seeded = np.random.default_rng(0), False
        #: Whether any circuit has run by these settings.
        self.was_reached = False
        self._devices: dict[tuple, Device] = {}

    @property
    def is_default(self) -> bool:
        """Whether it leaves a QNode's device, shots and noise as they are."""
        return self.qdevice is None and self.shots is None and self.noise is None

    def moved(
        self,
        qdevice: QDevice = None,
        shots: int | None = None,
        noise: qml.NoiseModel | Unchanged | None = UNCHANGED,
        diff_method: str | None = None,
    ) -> Self:
        """Another one, by the rules of a model's ``on_device``."""
        if qdevice is None and (shots is not None or noise is not UNCHANGED):
            must_move = isinstance(noise, qml.NoiseModel) and not profiles.takes_noise(self.qdevice)
            qdevice, shots = None if must_move else self.qdevice, shots or self.shots
            noise = self.noise if noise is UNCHANGED else noise
        elif noise is UNCHANGED:
            noise = self.noise if profiles.takes_noise(qdevice) else None
        return type(self)(qdevice, shots, noise, diff_method or self.diff_method)

    def under(self, noise: qml.NoiseModel | None, shots: int | None) -> Self:
        """A view with this noise and these shots, where they are given, for one circuit."""
        view = object.__new__(type(self))
        vars(view).update(vars(self), noise=noise or self.noise, shots=shots or self.shots)
        return view

    def reseed(self, seed: Seed) -> None:
        """Restart the sampling. With no seed, a device that you made keeps its own generator."""
        self.rng, self.is_seeded = np.random.default_rng(seed), seed is not None

    def device_for(
        self, n_wires: int, tape: QuantumScript | None = None, single: bool = False
    ) -> Device:
        """The device for circuits of this size, or for this `tape`."""
        has_noise = self.noise is not None
        qdevice = self.qdevice or profiles.default_device(n_wires, has_noise, tape)
        key = qdevice if isinstance(qdevice, str) else None, n_wires, single, has_noise, self.shots
        if key not in self._devices:
            if isinstance(qdevice, str):
                device = profiles.open_device(qdevice, n_wires, self.shots, single)
            else:
                device = qdevice if isinstance(qdevice, Device) else qdevice(n_wires)
            if not isinstance(device, Device):
                raise TypeError(f"the qdevice factory must return a device, but gave {device!r}.")
            profiles.check_suits(device, n_wires, self.shots or device.shots.total_shots, has_noise)
            self._devices[key] = device
        return self._devices[key]

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # A copy talks to the same device, so its session and its tracker carry on.
        twin = type(self)(self.qdevice, self.shots, self.noise, self.diff_method)
        twin.rng, twin.is_seeded = copy.deepcopy(self.rng), self.is_seeded
        twin.was_reached = self.was_reached
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        settings = profiles.picklable(self.qdevice), self.shots, self.noise, self.diff_method
        return type(self), settings, {"rng": self.rng} if self.is_seeded else None

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.reseed(state["rng"])
