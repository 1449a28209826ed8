"""The one door to a paid device."""

from typing import Any

import pennylane as qml
from pennylane.devices import DefaultQubit, Device, ExecutionConfig, NullQubit
from pennylane.tape import QuantumScript

from ..interception import plain_execute
from . import sending
from .ledger import Entry, charging, current_ledger, listed_entries, stop_if_unpriced, within_budget
from .providers import provider_of
from .shadows import shadows_as_samples

# A rehearsal gets real results where they are cheap, so that it takes the turns of the real run.
_MOST_SIMULATED_WIRES = 16


class Gateway(Device):
    """Stands for `device`, and counts each circuit against the budget before it is sent.

    It offers no derivatives of its own, so the circuits of a gradient pass through it too.
    """

    def __init__(self, device: Device) -> None:
        super().__init__(wires=device.wires)
        self.device, self._ledger = device, current_ledger()

    def setup_execution_config(
        self, config: ExecutionConfig | None = None, circuit: QuantumScript | None = None
    ) -> ExecutionConfig:
        return self.device.setup_execution_config(config, circuit)

    def preprocess_transforms(
        self, execution_config: ExecutionConfig | None = None
    ) -> qml.CompilePipeline:
        return shadows_as_samples + self.device.preprocess_transforms(execution_config)

    def execute(self, circuits: Any, execution_config: ExecutionConfig | None = None) -> Any:
        def price() -> int:
            if (entries := listed_entries()) is not None:
                for shots in dict.fromkeys(tape.shots for tape in circuits):
                    alike = [tape for tape in circuits if tape.shots == shots]
                    billed = sending.count(self.device, alike)
                    entries.append(Entry(max(alike, key=len), self.device, billed))
            return sending.count(self.device, circuits)

        def send() -> Any:
            stop_if_unpriced()
            return sending.send(self.device, circuits, execution_config)

        def simulate() -> Any:
            is_cheap = all(map(_is_cheap, circuits))
            return plain_execute(circuits, DefaultQubit(seed=0) if is_cheap else NullQubit())

        # Under jax.jit this runs on a thread that has no ledger of its own.
        with charging(self._ledger if self._ledger and self._ledger.is_open else current_ledger()):
            return within_budget(send, "this batch", price=price, stand_in=simulate)


def billed_circuits(tape: QuantumScript, device: Device) -> int:
    """How many circuits are billed for one sample of `tape`.

    Hardware runs a circuit once for each set of measurements that it can take together, and error
    mitigation runs each of those several times.
    """
    measuring = QuantumScript([], tape.measurements, tape.shots)
    if provider_of(device) is None:
        return len(qml.transforms.split_non_commuting(measuring)[0])
    config = device.setup_execution_config(ExecutionConfig(), measuring)
    return sending.count(device, device.preprocess_transforms(config)([measuring])[0])


def _is_cheap(tape: QuantumScript) -> bool:
    has_channels = any(isinstance(op, qml.operation.Channel) for op in tape.operations)
    return tape.num_wires <= _MOST_SIMULATED_WIRES and not has_channels
