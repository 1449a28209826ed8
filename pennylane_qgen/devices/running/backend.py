"""Where a model's circuits run. Every circuit of every model passes through here."""

import copy
import warnings
from collections.abc import Callable, Hashable, Sequence
from enum import Enum
from functools import partial
from typing import Any, Self

import numpy as np
import pennylane as qml
import torch
from pennylane.devices import Device, preprocess
from pennylane.tape import QuantumScript

from ..._checks import Seed, check_choice, check_count
from ...simulators.tracing.traces import Traces
from .. import rewriting
from ..noise.insertion import with_noise
from ..noise.shot_noise import noisy_probabilities, with_shot_noise
from ..plugins import profiles
from ..plugins.profiles import QDevice
from ..scope import current, scoped
from ..tracing.policy import run_gates, stop_recording_on
from .runner import run_tape
from .seeding import reseed_device

# A quantum function of the wires to act on.
Circuit = Callable[[Sequence[Hashable]], Any]


class Unchanged(Enum):
    """The default of a setting for which None has a meaning of its own."""

    UNCHANGED = "unchanged"


UNCHANGED = Unchanged.UNCHANGED


class Backend:
    """Runs tapes on a device, with shots, noise and a gradient that torch can follow.

    Args:
        qdevice: A device's name, a device, or a function from a number of wires to a device. By
            default a QNode keeps its own device, and any other circuit gets the fastest of the
            plugin's simulators that takes it.
        shots: Samples a circuit. None is exact, unless the device has shots of its own.
        noise: A ``qml.NoiseModel``. The default device is then one that simulates channels.
        diff_method: ``"best"``, or ``"parameter-shift"`` to force the hardware's method.

    >>> angle = torch.tensor(0.5, requires_grad=True)
    >>> tape = qml.tape.QuantumScript([qml.RX(angle, 0)], [qml.expval(qml.Z(0))])
    >>> qg.devices.Backend("lightning.qubit").run(tape).backward()
    >>> angle.grad
    tensor(-0.4794)
    """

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
        self.qdevice, self.diff_method = qdevice, diff_method
        # Its own settings, which the properties of these names give unless others are imposed.
        vars(self).update(noise=noise, shots=None if shots is None else check_count("shots", shots))
        self._rng, self._is_seeded = np.random.default_rng(0), False
        self._devices: dict[tuple, Device] = {}
        self.traces = Traces()

    @property
    def noise(self) -> qml.NoiseModel | None:
        return (imposed.noise if (imposed := current().imposed) else None) or vars(self)["noise"]

    @property
    def shots(self) -> int | None:
        return (imposed.shots if (imposed := current().imposed) else None) or vars(self)["shots"]

    def moved(
        self,
        qdevice: QDevice = None,
        shots: int | None = None,
        noise: qml.NoiseModel | Unchanged | None = UNCHANGED,
        diff_method: str = "best",
    ) -> "Backend":
        """Another backend, by the rules of a model's ``on_device``."""
        own = vars(self)  # Imposed noise and shots must not outlast their scope in a copy.
        if qdevice is None and (shots is not None or noise is not UNCHANGED):
            is_noisier = isinstance(noise, qml.NoiseModel) and not profiles.takes_noise(
                self.qdevice
            )
            qdevice, shots = None if is_noisier else self.qdevice, shots or own["shots"]
            noise = own["noise"] if noise is UNCHANGED else noise
        elif noise is UNCHANGED:
            noise = own["noise"] if profiles.takes_noise(qdevice) else None
        return Backend(qdevice, shots, noise, diff_method)

    def reseed(self, seed: Seed) -> None:
        """Restart the sampling. With no seed, a device that you made keeps its own generator."""
        self._rng, self._is_seeded = np.random.default_rng(seed), seed is not None

    def device(
        self, n_wires: int, tape: QuantumScript | None = None, single: bool = False
    ) -> Device:
        """The device for circuits of this size, or for this `tape`."""
        qdevice = self.qdevice or profiles.default_device(n_wires, self.noise is not None, tape)
        key = qdevice if isinstance(qdevice, str) else None, n_wires, single
        if key not in self._devices:
            if isinstance(qdevice, str):
                device = profiles.open_device(qdevice, n_wires, self.shots, single)
            else:
                device = qdevice if isinstance(qdevice, Device) else qdevice(n_wires)
            if not isinstance(device, Device):
                raise TypeError(f"the qdevice factory must return a device, but gave {device!r}.")
            shots = self.shots or device.shots.total_shots
            profiles.check_device(device, n_wires, shots, self.noise is not None)
            self._devices[key] = device
        return self._devices[key]

    def shots_taken(self, n_wires: int) -> int | None:
        """The shots of a circuit of this size, which may be the device's own."""
        return self.shots or self.device(n_wires).shots.total_shots

    def profile(self, n_wires: int) -> profiles.Profile:
        """What is known of the device that runs circuits of this size."""
        return profiles.profile_of(self.device(n_wires))

    def probs(
        self, circuit: Circuit, n_wires: int, measured: Sequence[int], like: torch.Tensor
    ) -> torch.Tensor:
        """The probabilities of the wires at positions `measured`, with the dtype of `like`."""
        single = like.dtype == torch.float32
        wires = (self.device(n_wires, single=single).wires or range(n_wires))[:n_wires]
        with qml.queuing.AnnotatedQueue() as queue:
            circuit(wires)
        gates = queue.queue
        run = partial(run_gates, self, self._probs, gates, tuple(wires), tuple(measured), single)
        if not (shots := current().train_shots) or self.shots_taken(n_wires):
            return run().to(like)
        # A trace can't hold random draws, so the noise is added after it.
        with scoped(train_shots=None):
            return noisy_probabilities(run().to(like), shots)

    def _probs(self, gates: list, wires: tuple, measured: tuple, single: bool) -> torch.Tensor:
        with qml.QueuingManager.stop_recording():
            tape = QuantumScript(gates, [qml.probs([wires[position] for position in measured])])
            return torch.as_tensor(self._run(tape, wires, None, single))

    def run(self, tape: QuantumScript, qnode: qml.QNode | None = None) -> Any:
        """The results of any tape, as ``qml.execute`` gives them. `qnode` made it, if given."""
        own_wires = qnode.device.wires if qnode else None
        (tape,), _ = preprocess.validate_device_wires(tape, own_wires or _standard_order(tape))
        wires = [wire for wire in own_wires or _standard_order(tape) if wire in tape.wires]
        with qml.QueuingManager.stop_recording():
            results = self._run(tape, wires, qnode, single=False)
        return results if qnode is None else _like_parameters(results, tape, qnode)

    def _run(
        self, tape: QuantumScript, wires: Sequence[Hashable], qnode: qml.QNode | None, single: bool
    ) -> Any:
        scope = current()
        tape = scope.rewritten(tape)
        if scope.imposed:
            scope.imposed.n_circuits += 1
        stays = qnode is not None and self._leaves_in_place(qnode)
        if not stays or self.noise is not None:
            tape = rewriting.without_mid_measurements(tape)
            wires = [*wires, *(wire for wire in tape.wires if wire not in set(wires))]
        device = qnode.device if qnode and stays else self.device(len(wires), tape, single)
        tapes, join = self._noisy(tape, device, is_chosen=stays or self.qdevice is not None)
        if stays:
            shots = self.shots or tape.shots
        else:
            shots = self.shots or (device.shots if self.qdevice else tape.shots)
            if (targets := list((device.wires or wires)[: len(wires)])) != list(wires):
                tapes, _ = qml.map_wires(tapes, dict(zip(wires, targets, strict=True)))
        stop_recording_on(device, shots)
        is_ours = not (stays or isinstance(self.qdevice, Device) or callable(self.qdevice))
        if shots and (scope.rng or self._is_seeded or is_ours):
            reseed_device(device, scope.rng or self._rng)
        tapes = [
            t if t.shots == qml.measurements.Shots(shots) else t.copy(shots=shots) for t in tapes
        ]
        device, tapes, unwrap = profiles.unwrapped(device, tapes)
        method = qnode.diff_method if qnode and self.diff_method == "best" else self.diff_method
        run = partial(run_tape, device=device, diff_method=method, qnode=qnode)
        if scope.train_shots and not shots:
            run = partial(with_shot_noise, run, shots=scope.train_shots)
        return join(unwrap(tuple(map(run, tapes))))

    def _noisy(self, tape: QuantumScript, device: Device, is_chosen: bool) -> tuple[Any, Callable]:
        if not self.noise:
            return [tape], _only
        is_ideal = not getattr(device, "preparation_is_noisy", True)
        if is_ideal and not is_chosen:
            warnings.warn(
                f"a noisy circuit this wide runs on {device.name!r}, where the noise acts only "
                f"after the state has been prepared. Pass qdevice={device.name!r} to accept that.",
                stacklevel=2,
            )
        return with_noise(tape, self.noise, spares_preparation=is_ideal)

    def _leaves_in_place(self, qnode: qml.QNode) -> bool:
        return self.qdevice is None and (self.noise is None or profiles.takes_noise(qnode.device))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # A copy talks to the same device, so its session and its tracker carry on.
        twin = type(self)(self.qdevice, self.shots, self.noise, self.diff_method)
        twin._rng, twin._is_seeded = copy.deepcopy(self._rng), self._is_seeded
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        settings = profiles.picklable(self.qdevice), self.shots, self.noise, self.diff_method
        return type(self), settings, {"_rng": self._rng} if self._is_seeded else None

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.reseed(state["_rng"])


def _only(results: Sequence[Any]) -> Any:
    return results[0]


def _standard_order(tape: QuantumScript) -> qml.wires.Wires:
    """The order in which a device without wires of its own takes a circuit's."""
    numbers = range(tape.num_wires)
    return qml.wires.Wires(numbers) if set(tape.wires) == set(numbers) else tape.wires


def _like_parameters(results: Any, tape: QuantumScript, qnode: qml.QNode) -> Any:
    """Tensors on the parameters' torch device, or arrays if the QNode was given no tensor."""
    if isinstance(results, tuple):
        return tuple(_like_parameters(each, tape, qnode) for each in results)
    if not isinstance(results, torch.Tensor):
        return results
    parameters = (p for op in tape.operations for p in op.data if isinstance(p, torch.Tensor))
    if (like := next(parameters, None)) is not None:
        return results.to(like.device)
    return results if results.requires_grad or qnode.interface == "torch" else results.numpy()
