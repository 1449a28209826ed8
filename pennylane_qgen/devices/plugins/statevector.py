"""The device ``qgen.statevector``."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.devices import DefaultQubit, ExecutionConfig
from pennylane.devices.modifiers import simulator_tracking, single_tape_support
from pennylane.measurements import ClassicalShadowMP, ShadowExpvalMP
from pennylane.tape import QuantumScript

from ...simulators.bridges import interface_of
from ...simulators.statevector.shots import SampledSimulation, is_shiftable
from ...simulators.statevector.simulator import Simulation
from ..interception import plain_execute
from .dense import DenseDevice
from .profile import simulator

_DYNAMIC = {"MidMeasureMP", "MidMeasure", "Projector", "Snapshot", "Allocate", "Deallocate"}
_BACKPROP = ExecutionConfig(gradient_method="backprop")


@simulator_tracking
@single_tape_support
class StatevectorDevice(DenseDevice):
    """A dense simulator that fuses gates, and runs a whole batch at once.

    It takes any circuit that ``default.qubit`` takes, under torch, autograd and JAX. Its backward
    pass is the adjoint method, so memory doesn't grow with depth. With shots it is the
    parameter-shift rule, with all the shifted circuits in one batch. Circuits that keep mid-circuit
    measurements, postselection or snapshots are handed to ``default.qubit``.

    Args:
        wires: The device's wires. By default they come from each circuit.
        shots: The default shots. Prefer ``qml.set_shots`` on the QNode.
        seed: The seed for sampling. ``"global"`` draws one from NumPy's global generator.
        c_dtype: ``np.complex128`` or ``np.complex64``. JAX has the former only with ``x64`` on.

    >>> @qml.qnode(qml.device("qgen.statevector"))
    ... def circuit(x):
    ...     qml.RX(x, 0)
    ...     return qml.expval(qml.Z(0))
    >>> circuit(np.array([0, np.pi]))
    array([ 1., -1.])
    """

    name = "qgen.statevector"
    profile = simulator(
        "backprop",
        loading="whole",
        growth=2,
        is_traceable=True,
        has_single_precision=True,
        slow_from=17,
    )

    def __init__(
        self,
        wires: Any = None,
        shots: Any = None,
        *,
        seed: Any = "global",
        c_dtype: Any = np.complex128,
    ) -> None:
        super().__init__(wires, shots, seed, c_dtype)
        self._general = DefaultQubit(wires=wires, seed=self._rng if self._key is None else seed)

    def supports_derivatives(
        self, execution_config: ExecutionConfig | None = None, circuit: QuantumScript | None = None
    ) -> bool:
        is_adjoint = execution_config and execution_config.gradient_method == "adjoint"
        if is_adjoint and self._general.supports_derivatives(_BACKPROP, circuit):
            return True
        if execution_config and circuit is not None and self._shifts(circuit, execution_config):
            return True
        return self._general.supports_derivatives(execution_config, circuit)

    supports_vjp = supports_derivatives

    def shifts_in_one_batch(self, tape: QuantumScript) -> bool:
        """Whether the kernels take the parameter-shift gradient of `tape`, which has shots."""
        # A tracker, a subclass or a transform of the device may want to see each shifted circuit.
        is_watched = self.tracker.active or type(self) is not StatevectorDevice
        if is_watched or self._key is not None or self.is_dynamic(tape):
            return False
        return is_shiftable(tape)

    def _shifts(self, tape: QuantumScript, config: ExecutionConfig) -> bool:
        return bool(
            tape.shots
            and config.gradient_method in _SHIFT_NAMES
            and config.interface.get_like() in ("torch", "autograd")
            and config.derivative_order == 1
            and not (config.gradient_keyword_arguments or config.use_device_jacobian_product)
            and self.shifts_in_one_batch(tape)
        )

    # These two serve the adjoint method on what backprop can't take, like a sparse Hamiltonian.
    def compute_derivatives(self, circuits: Any, execution_config: Any = None) -> Any:
        return self._general.compute_derivatives(circuits, execution_config)

    def compute_vjp(self, circuits: Any, cotangents: Any, execution_config: Any = None) -> Any:
        return self._general.compute_vjp(circuits, cotangents, execution_config)

    def setup_execution_config(
        self, config: ExecutionConfig | None = None, circuit: QuantumScript | None = None
    ) -> ExecutionConfig:
        config = config or ExecutionConfig()
        # PennyLane leaves these names in place only if `supports_derivatives` has accepted them.
        if circuit is not None and circuit.shots and config.gradient_method in _SHIFT_NAMES:
            config = replace(config, gradient_method="backprop")
        # Postselection divides by a probability, and no shift rule holds for the quotient.
        is_wrong = config.gradient_method in _SHIFT_RULES and circuit and _postselects(circuit)
        if is_wrong or config.gradient_method == "adjoint" or config.use_device_jacobian_product:
            if self._general.supports_derivatives(_BACKPROP, circuit):
                config = replace(
                    config,
                    gradient_method="backprop",
                    use_device_jacobian_product=False,
                    grad_on_execution=False,
                )
            elif is_wrong:
                config = replace(config, gradient_method=_refuse_postselection)
        return self._general.setup_execution_config(config, circuit)

    def preprocess_transforms(
        self, execution_config: ExecutionConfig | None = None
    ) -> qml.CompilePipeline:
        if execution_config and execution_config.gradient_method == "adjoint":
            return self._general.preprocess_transforms(execution_config)
        pipeline = qml.CompilePipeline()
        pipeline.add_transform(_preprocess, self, execution_config or ExecutionConfig())
        return pipeline

    def execute(self, circuits: Any, execution_config: ExecutionConfig | None = None) -> Any:
        config = execution_config or ExecutionConfig()
        return tuple(self._simulate(tape, config) for tape in circuits)

    def _simulate(self, tape: QuantumScript, config: ExecutionConfig) -> Any:
        if self._needs_default_qubit(tape, config):
            return self._general.execute(tape, config)
        interface, dtype = interface_of(tape, config, np.finfo(self.c_dtype).dtype)
        kind = SampledSimulation if _is_shifted(tape, config) else Simulation
        with qml.QueuingManager.stop_recording():
            return kind(tape, interface, dtype).result(self._rng)

    def _needs_default_qubit(self, tape: QuantumScript, config: ExecutionConfig) -> bool:
        # JAX may be tracing the samples, and then they have to come from its own generator.
        is_jax = self._key is not None or config.interface.get_like() == "jax"
        return bool(tape.shots and is_jax) or self.is_dynamic(tape)

    @staticmethod
    def is_dynamic(tape: QuantumScript) -> bool:
        """Whether `tape` does more than apply gates and measure at its end."""
        return any(op.name in _DYNAMIC for op in tape.operations) or any(
            isinstance(mp, ClassicalShadowMP | ShadowExpvalMP) for mp in tape.measurements
        )


def _is_shifted(tape: QuantumScript, config: ExecutionConfig) -> bool:
    """To PennyLane it is backprop, since the results bring their own gradient."""
    return bool(tape.shots) and config.gradient_method == "backprop"


def _postselects(tape: QuantumScript) -> bool:
    return any(
        op.name == "Projector" or getattr(op, "postselect", None) is not None
        for op in tape.operations
    )


_SHIFT_NAMES = ("best", "parameter-shift")
_SHIFT_RULES = (qml.gradients.param_shift, qml.gradients.hadamard_grad)


@qml.transform
def _refuse_postselection(tape: QuantumScript, **_: Any) -> Any:
    raise ValueError(
        "parameter-shift gives a wrong gradient through a postselection. Run without shots, or "
        "measure the joint outcomes with qml.probs and divide by the postselected one's yourself."
    )


def _with_shots(tape: QuantumScript, device: StatevectorDevice, config: ExecutionConfig) -> Any:
    if not device.is_dynamic(tape) and config.interface.get_like() != "jax":
        tapes, finish = device._validated(device._decomposed(tape), ExecutionConfig())
        if device.shifts_in_one_batch(tapes[0]):
            return tapes, finish
    # The method was chosen for the first tape of the batch, and doesn't suit this one.
    rule, options = qml.gradients.param_shift, asdict(config.mcm_config)
    return [], lambda _: plain_execute([tape], device, rule, config.interface, **options)[0]


@qml.transform
def _preprocess(tape: QuantumScript, device: StatevectorDevice, config: ExecutionConfig) -> Any:
    original = tape
    if _is_shifted(tape, config):
        return _with_shots(tape, device, config)
    if config.mcm_config.mcm_method == "deferred" and device.is_dynamic(tape):
        (tape,), _ = qml.defer_measurements(tape, allow_postselect=True)
    tape = device._decomposed(tape)
    if device._needs_default_qubit(tape, config):
        tapes, finish = device._general.preprocess_transforms(config)([original])
        return tapes, lambda results: finish(results)[0]
    return device._validated(tape, config)
