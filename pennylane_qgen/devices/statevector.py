"""The device ``qgen.statevector``."""

from dataclasses import replace
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.devices import DefaultQubit, Device, ExecutionConfig, default_qubit, preprocess
from pennylane.devices.modifiers import simulator_tracking, single_tape_support
from pennylane.measurements import ClassicalShadowMP, ShadowExpvalMP
from pennylane.operation import Operator
from pennylane.tape import QuantumScript

from .._checks import Seed, check_choice
from ..simulators.circuits.lowering import layout_key
from ..simulators.statevector.simulator import PREPARATIONS, Simulation

_DYNAMIC = {"MidMeasureMP", "MidMeasure", "Projector", "Snapshot", "Allocate", "Deallocate"}


@simulator_tracking
@single_tape_support
class StatevectorDevice(Device):
    """A dense simulator that fuses gates, and runs a whole batch at once.

    It takes any circuit that ``default.qubit`` takes. Its backward pass is the adjoint method, so
    memory doesn't grow with depth. Circuits that keep mid-circuit measurements, postselection or
    snapshots are handed to ``default.qubit``, and so is backprop under JAX.

    Args:
        wires: The device's wires. By default they come from each circuit.
        shots: The default shots. Prefer ``qml.set_shots`` on the QNode.
        seed: The seed for sampling.
        c_dtype: ``np.complex128`` or ``np.complex64``.
        kernels: Whether CPU tensors use the compiled kernels. Without them the fused circuit runs
            in the interface's own operations, as it does on CUDA. Turn them off for
            ``torch.func`` and for forward-mode derivatives.

    >>> @qml.qnode(qml.device("qgen.statevector"))
    ... def circuit(x):
    ...     qml.RX(x, 0)
    ...     return qml.expval(qml.Z(0))
    >>> circuit(np.array([0, np.pi]))
    array([ 1., -1.])
    """

    name = "qgen.statevector"

    def __init__(
        self,
        wires: Any = None,
        shots: Any = None,
        *,
        seed: Seed = None,
        c_dtype: Any = np.complex128,
        kernels: bool = True,
    ) -> None:
        super().__init__(wires=wires, shots=shots)
        check_choice("c_dtype", np.dtype(c_dtype).name, ["complex128", "complex64"])
        self.c_dtype, self.kernels = np.dtype(c_dtype), kernels
        self._rng = np.random.default_rng(seed)
        self._general = DefaultQubit(wires=wires, seed=self._rng)

    def supports_derivatives(
        self, execution_config: ExecutionConfig | None = None, circuit: QuantumScript | None = None
    ) -> bool:
        if execution_config is None:
            return True
        if execution_config.gradient_method not in ("best", "backprop", "adjoint"):
            return False
        return self._general.supports_derivatives(_BACKPROP, circuit)

    def setup_execution_config(
        self, config: ExecutionConfig | None = None, circuit: QuantumScript | None = None
    ) -> ExecutionConfig:
        config = config or ExecutionConfig()
        if config.gradient_method == "adjoint":
            config = replace(config, gradient_method="backprop")
        return self._general.setup_execution_config(config, circuit)

    def preprocess_transforms(
        self, execution_config: ExecutionConfig | None = None
    ) -> qml.CompilePipeline:
        pipeline = qml.CompilePipeline()
        pipeline.add_transform(_preprocess, self, execution_config or ExecutionConfig())
        return pipeline

    def execute(self, circuits: Any, execution_config: ExecutionConfig | None = None) -> Any:
        config = execution_config or ExecutionConfig()
        return tuple(self._simulate(tape, config) for tape in circuits)

    def _simulate(self, tape: QuantumScript, config: ExecutionConfig) -> Any:
        interface = _interface(tape, config)
        if _needs_default_qubit(tape, interface):
            return self._general.execute(tape, config)
        dtype = np.finfo(self.c_dtype).dtype
        with qml.QueuingManager.stop_recording():
            return Simulation(tape, interface, dtype, self.kernels).result(self._rng)


_BACKPROP = ExecutionConfig(gradient_method="backprop")


def _interface(tape: QuantumScript, config: ExecutionConfig) -> str:
    interface = qml.math.get_interface(*(p for op in tape.operations for p in op.data))
    if config.gradient_method in ("backprop", None) and interface in ("numpy", "scipy"):
        return config.interface.get_like() or "numpy"
    return interface


def _needs_default_qubit(tape: QuantumScript, interface: str) -> bool:
    # The kernels can't be traced, and jaxlib 0.7 compiles our fused circuits to wrong results.
    return _is_dynamic(tape) or interface == "jax"


def _is_dynamic(tape: QuantumScript) -> bool:
    return any(op.name in _DYNAMIC for op in tape.operations) or any(
        isinstance(mp, ClassicalShadowMP | ShadowExpvalMP) for mp in tape.measurements
    )


@qml.transform
def _preprocess(tape: QuantumScript, device: StatevectorDevice, config: ExecutionConfig) -> Any:
    original = tape
    if config.mcm_config.mcm_method == "deferred" and _is_dynamic(tape):
        (tape,), _ = qml.defer_measurements(tape, allow_postselect=True)
    first = tape.operations[0] if tape.operations else None

    def is_native(op: Operator) -> bool:
        return layout_key(op) is not None or default_qubit.stopping_condition(op)

    start = int(isinstance(first, PREPARATIONS))
    if not all(map(is_native, tape.operations[start:])):
        (rest,), _ = preprocess.decompose(
            tape.copy(operations=tape.operations[start:]),
            is_native,
            skip_initial_state_prep=False,
            name=device.name,
        )
        tape = tape.copy(operations=tape.operations[:start] + rest.operations)
    if _needs_default_qubit(tape, _interface(tape, config)):
        tapes, finish = device._general.preprocess_transforms(config)([original])
        return tapes, lambda results: finish(results)[0]
    if config.gradient_method == "backprop" and tape.shots:
        preprocess.no_sampling(tape, name=f"backprop + {device.name}")
    preprocess.validate_measurements.tape_transform(
        tape,
        analytic_measurements=default_qubit.accepted_analytic_measurement,
        sample_measurements=default_qubit.accepted_sample_measurement,
        name=device.name,
    )
    return preprocess.validate_device_wires.tape_transform(tape, device.wires, name=device.name)
