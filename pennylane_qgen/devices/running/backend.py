"""A model's handle on the runner."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from typing import Any, Self

import pennylane as qml
import torch
from autograd.tracer import isbox
from pennylane.devices import Device
from pennylane.tape import QuantumScript

from ..noise.shot_noise import noisy_probabilities
from ..plugins.placement import Placement
from ..plugins.profile import Profile
from ..plugins.profiles import profile_of
from ..scope import current, note_strays, scoped
from ..tracing.policy import run_gates
from ..tracing.traces import Traces
from . import runner
from .execution import Request

# A quantum function of the wires to act on.
Circuit = Callable[[Sequence[Hashable]], Any]


class Backend(Placement):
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

    def run(self, tape: QuantumScript) -> Any:
        """The results of any tape, as ``qml.execute`` gives them."""
        note_strays()
        # Under another interface, PennyLane would drop autograd's gradient without a word.
        is_autograd = any(isbox(p) for op in tape.operations for p in op.data)
        request = Request(interface="autograd" if is_autograd else "torch")
        return runner.run([tape], request, self)[0]

    def in_force(self) -> Self:
        """Its settings as the next circuit will get them, with any imposed noise and shots."""
        return self.under(*imposed) if (imposed := current().imposed) else self

    def device(self, n_wires: int) -> Device:
        """The device for circuits of this size."""
        return self.in_force().device_for(n_wires)

    def shots_taken(self, n_wires: int) -> int | None:
        """The shots of a circuit of this size, which may be the device's own."""
        return self.in_force().shots or self.device(n_wires).shots.total_shots

    def profile(self, n_wires: int) -> Profile:
        """What is known of the device that runs circuits of this size."""
        return profile_of(self.device(n_wires))

    def probs(
        self, circuit: Circuit, n_wires: int, measured: Sequence[int], like: torch.Tensor
    ) -> torch.Tensor:
        """The probabilities of the wires at positions `measured`, with the dtype of `like`."""
        note_strays()
        single = like.dtype == torch.float32
        device = self.in_force().device_for(n_wires, single=single)
        wires = tuple((device.wires or range(n_wires))[:n_wires])
        with qml.queuing.AnnotatedQueue() as queue:
            circuit(wires)
        options = wires, tuple(measured), single
        run = partial(run_gates, self, self._traces, self._probs, queue.queue, *options)
        if not (shots := current().train_shots) or self.shots_taken(n_wires):
            return run().to(like)
        # One draw for the whole table is quicker than the runner's, which serves any measurement.
        with scoped(train_shots=None):
            return noisy_probabilities(run().to(like), shots)

    def _probs(self, gates: list, wires: tuple, measured: tuple, single: bool) -> torch.Tensor:
        with qml.QueuingManager.stop_recording():
            tape = QuantumScript(gates, [qml.probs([wires[position] for position in measured])])
        request = Request(wires=wires, is_single=single)
        return torch.as_tensor(runner.run([tape], request, self)[0])

    @cached_property
    def _traces(self) -> Traces:
        return Traces()
