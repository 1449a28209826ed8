"""What the devices ``qgen.mixed`` and ``qgen.pauli`` have in common."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import pennylane as qml
from pennylane.devices import ExecutionConfig
from pennylane.operation import Channel, Operator
from pennylane.tape import QuantumScript

from .dense import DenseDevice


class ChannelDevice(DenseDevice):
    """A simulator that takes channels, defers mid-circuit measurements, and has backprop."""

    def supports_derivatives(
        self, execution_config: ExecutionConfig | None = None, circuit: QuantumScript | None = None
    ) -> bool:
        is_backprop = not execution_config or execution_config.gradient_method in _BACKPROP
        return is_backprop and not (circuit is not None and circuit.shots)

    def setup_execution_config(
        self, config: ExecutionConfig | None = None, circuit: QuantumScript | None = None
    ) -> ExecutionConfig:
        config = config or ExecutionConfig()
        if config.mcm_config.mcm_method not in (None, "deferred"):
            raise qml.exceptions.DeviceError(f"{self.name} takes only mcm_method='deferred'.")
        is_backprop = config.gradient_method in _BACKPROP
        return replace(
            config,
            gradient_method="backprop" if is_backprop else config.gradient_method,
            use_device_gradient=is_backprop,
            grad_on_execution=False,
            mcm_config=replace(config.mcm_config, mcm_method="deferred"),
        )

    def preprocess_transforms(
        self, execution_config: ExecutionConfig | None = None
    ) -> qml.CompilePipeline:
        pipeline = qml.CompilePipeline()
        pipeline.add_transform(_preprocess, self, execution_config or ExecutionConfig())
        return pipeline

    def execute(self, circuits: Any, execution_config: ExecutionConfig | None = None) -> Any:
        config = execution_config or ExecutionConfig()
        with qml.QueuingManager.stop_recording():
            return tuple(self._execute(tape, config) for tape in circuits)

    @abstractmethod
    def _execute(self, tape: QuantumScript, config: ExecutionConfig) -> Any: ...

    def _takes_whole(self, op: Operator) -> bool:
        return isinstance(op, Channel | qml.QubitDensityMatrix) or super()._takes_whole(op)


_BACKPROP = ("backprop", "best")


@qml.transform
def _preprocess(tape: QuantumScript, device: ChannelDevice, config: ExecutionConfig) -> Any:
    tape = device._decomposed(tape)
    if any(isinstance(op, qml.ops.MidMeasure) for op in tape.operations):
        (tape,), _ = qml.defer_measurements(tape, allow_postselect=False)
        tape = device._decomposed(tape)
    return device._validated(tape, config)
