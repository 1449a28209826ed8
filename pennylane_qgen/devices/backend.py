"""The one place that decides how a model's circuits run on a device."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import numpy as np
import pennylane as qml
import torch
from pennylane.devices import Device
from pennylane.tape import QuantumScript

from .._checks import Seed, check_choice, check_count
from ..states import States
from . import gradients, profiles, rewriting
from .cost import Cost
from .profiles import QDevice

# A quantum function of the wires to act on.
Circuit = Callable[[Sequence[Hashable]], Any]


class Backend:
    """Runs circuits on `qdevice`, and returns differentiable outcome probabilities.

    Args:
        qdevice: A device's name, a device, or a function from a number of wires to a device. The
            default is the fastest of the plugin's devices that fits.
        shots: Samples a circuit. None is exact, unless the device has shots of its own.
        noise: A ``qml.NoiseModel``. The default device is then ``default.mixed``.
        diff_method: ``"best"``, or ``"parameter-shift"`` to force the hardware's method.
        is_chain: Whether the circuits are QCNNs, which ``qgen.mps`` can run.
    """

    def __init__(
        self,
        qdevice: QDevice = None,
        shots: int | None = None,
        noise: qml.NoiseModel | None = None,
        diff_method: str = "best",
        *,
        is_chain: bool = False,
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
        self.is_chain = is_chain
        self._rng = np.random.default_rng(0)
        self._qnodes: dict[tuple[int, bool], qml.QNode] = {}
        self._dry_runs: list[tuple[Cost, int]] | None = None

    def reseed(self, seed: Seed) -> None:
        """Restart the sampling of a device that was given by name."""
        self._rng = np.random.default_rng(seed)
        if self.shots and not callable(self.qdevice):
            self._qnodes.clear()

    def device(self, n_wires: int) -> Device:
        """The device that runs circuits of this size."""
        return self._qnode(n_wires, single=False).device

    def shots_taken(self, n_wires: int) -> int | None:
        """The shots of a circuit of this size, which may be the device's own."""
        return self._qnode(n_wires, single=False).shots.total_shots

    def is_fast(self, n_wires: int) -> bool:
        """Whether a batch of circuits costs little more than one."""
        profile = profiles.profile_of(self.device(n_wires))
        return (
            profile.loading == "whole" and not profile.takes_chains and self.diff_method == "best"
        )

    def takes_chains(self, n_wires: int) -> bool:
        """Whether the device works on matrix product states, one set of weights at a time."""
        return profiles.profile_of(self.device(n_wires)).takes_chains

    def native_states(self, states: States) -> States:
        """`states` in the form that the device loads, so that they are converted only once."""
        if self.takes_chains(states.n_qubits):
            return States(states.chains, states.origin) if states.is_dense else states
        return states

    def probs(
        self, circuit: Circuit, n_wires: int, measured: Sequence[int], like: torch.Tensor
    ) -> torch.Tensor:
        """The probabilities of the wires at positions `measured`, with the dtype of `like`."""
        qnode = self._qnode(n_wires, single=like.dtype == torch.float32)
        wires = (qnode.device.wires or range(n_wires))[:n_wires]
        probs = qnode(circuit, wires, [wires[position] for position in measured])
        if (
            self.shots
            and isinstance(self.qdevice, str)
            and profiles.repeats_its_samples(self.qdevice)
        ):
            self._qnodes.clear()
        return probs.to(like)

    @contextmanager
    def dry_run(self) -> Iterator[list[tuple[Cost, int]]]:
        """Collect each circuit's cost and its number of trainable angles, and run nothing."""
        self._dry_runs = []
        try:
            yield self._dry_runs
        finally:
            self._dry_runs = None

    def _qnode(self, n_wires: int, single: bool) -> qml.QNode:
        if (n_wires, single) not in self._qnodes:
            device = self._open(n_wires, single)
            shots = self.shots or device.shots.total_shots
            profiles.check_device(device, n_wires, shots, self.noise is not None)
            method = profiles.gradient_method(device, shots, self.diff_method)
            if method == "backprop":
                qnode = qml.QNode(_measure, device, interface="torch", diff_method=method)
            else:
                qnode = qml.QNode(_measure, device, interface=None, diff_method=None)
            qnode = _adapt(qml.set_shots(qnode, shots), self, device, method)
            self._qnodes[n_wires, single] = qnode
        return self._qnodes[n_wires, single]

    def _open(self, n_wires: int, single: bool) -> Device:
        qdevice = self.qdevice
        if qdevice is None:
            qdevice = profiles.default_device(n_wires, self.noise is not None, self.is_chain)
        if isinstance(qdevice, str):
            seed = int(self._rng.integers(2**31))
            return profiles.open_device(qdevice, n_wires, self.shots, single, seed)
        device = qdevice if isinstance(qdevice, Device) else qdevice(n_wires)
        if not isinstance(device, Device):
            raise TypeError(f"the qdevice factory must return a device, but returned {device!r}.")
        return device

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # A copy talks to the same device, so its session and its tracker carry on.
        settings = self.qdevice, self.shots, self.noise, self.diff_method
        return type(self)(*settings, is_chain=self.is_chain)

    def __reduce__(self) -> tuple[Any, ...]:
        settings = profiles.picklable(self.qdevice), self.shots, self.noise, self.diff_method
        return partial(type(self), is_chain=self.is_chain), settings


def _measure(circuit: Circuit, wires: Sequence[Hashable], measured: Sequence[Hashable]) -> Any:
    circuit(wires)
    return qml.probs(wires=measured)


@qml.transform
def _adapt(tape: QuantumScript, backend: Backend, device: Device, method: str) -> Any:
    profile = profiles.profile_of(device)
    tape = rewriting.without_mid_measurements(tape)
    if backend.noise is not None:
        tape = rewriting.with_noise(tape, backend.noise)
    if backend._dry_runs is not None:
        return [], partial(_record_cost, tape, device, backend._dry_runs)
    if profile.loading == "amplitudes":
        tape = rewriting.with_amplitudes(tape)
    if method == "backprop":
        if profile.loading != "whole":
            tape = rewriting.map_parameters(tape, rewriting.in_double)
        tape, to_probs = rewriting.with_readout(tape, profile.readout)
        return [tape], lambda results: to_probs(results[0])

    is_trained = torch.is_grad_enabled() and bool(_trainable_positions(tape))
    if is_trained or profile.loading != "whole":
        tape = rewriting.with_rotations_only(tape)
    positions = _trainable_positions(tape) if is_trained else []
    angles = [tape.operations[position].data[0] for position in positions]
    tape = rewriting.map_parameters(tape, rewriting.as_array)
    measuring, to_probs = rewriting.with_readout(tape, profile.readout)

    def run(tapes: list[QuantumScript]) -> list[np.ndarray]:
        return [np.asarray(to_probs(r), float) for r in qml.execute(tapes, device, interface=None)]

    if method == "adjoint":
        pullback = partial(gradients.adjoint, device, tape, positions)
    else:
        pullback = partial(gradients.parameter_shift, run, measuring, positions)

    def finish(results: Any) -> torch.Tensor:
        probs = torch.tensor(np.asarray(to_probs(results[0]), float))
        # Some devices drop a batch axis of length 1.
        probs = probs.reshape(tape.batch_size, -1) if tape.batch_size else probs
        return gradients.attach_gradient(probs, angles, pullback)

    return [measuring], finish


def _trainable_positions(tape: QuantumScript) -> list[int]:
    return [k for k, op in enumerate(tape.operations) if any(map(rewriting.is_trainable, op.data))]


def _record_cost(tape: QuantumScript, device: Device, runs: list[tuple[Cost, int]], _: Any) -> Any:
    n_samples = tape.batch_size or 1
    tape = rewriting.with_rotations_only(tape)
    positions = _trainable_positions(tape)
    tape = rewriting.map_parameters(tape, rewriting.as_array)
    one = tape.copy(operations=[rewriting.one_sample(op, 0) for op in tape.operations])
    runs.append((Cost.of_circuit(one, device) * n_samples, len(positions)))
    size = 2 ** len(tape.measurements[0].wires)
    # The stand-in needs a gradient when the real result would, since later circuits encode it.
    return torch.full((n_samples, size), 1 / size, requires_grad=bool(positions))
