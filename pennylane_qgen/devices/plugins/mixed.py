"""The device ``qgen.mixed``."""

from typing import Any

import numpy as np
import pennylane as qml
from pennylane.devices import ExecutionConfig
from pennylane.devices.default_mixed import DefaultMixed
from pennylane.devices.modifiers import simulator_tracking, single_tape_support
from pennylane.measurements import MeasurementProcess
from pennylane.operation import Operator
from pennylane.tape import QuantumScript

from ..._checks import check_memory
from ...simulators.bridges import interface_of
from ...simulators.mixed.channels import LoweringError
from ...simulators.mixed.simulator import NoisySimulation
from ..noise.readout_errors import is_readout, misreading, with_readout_errors
from .channels import ChannelDevice
from .profile import simulator


@simulator_tracking
@single_tape_support
class MixedDevice(ChannelDevice):
    """A simulator of circuits with channels, which runs a whole batch at once.

    It takes any circuit that ``default.mixed`` takes, under torch, autograd and JAX. Its memory
    doesn't grow with the batch. Circuits with ``QubitDensityMatrix``, or with a channel or a
    trainable matrix on more than two wires, are handed to ``default.mixed``.

    Args:
        wires: The device's wires. By default they come from each circuit.
        shots: The default shots. Prefer ``qml.set_shots`` on the QNode.
        readout_prob: The probability, at most 0.5, that a measured wire is misread.
        seed: The seed for sampling. ``"global"`` draws one from NumPy's global generator.
        c_dtype: ``np.complex128`` or ``np.complex64``. JAX has the former only with ``x64`` on.

    >>> @qml.qnode(qml.device("qgen.mixed"))
    ... def circuit(x):
    ...     qml.RX(x, 0)
    ...     qml.DepolarizingChannel(0.075, 0)
    ...     return qml.expval(qml.Z(0))
    >>> circuit(np.array([0, np.pi]))
    array([ 0.9, -0.9])
    """

    name = "qgen.mixed"
    profile = simulator(
        "backprop",
        loading="whole",
        has_channels=True,
        is_traceable=True,
        has_single_precision=True,
        slow_from=13,
        # Where a batch shares its weights, the gates are applied only to the observables.
        batches_weights=False,
    )

    def __init__(
        self,
        wires: Any = None,
        shots: Any = None,
        *,
        readout_prob: float | None = None,
        seed: Any = "global",
        c_dtype: Any = np.complex128,
    ) -> None:
        super().__init__(wires, shots, seed, c_dtype)
        if readout_prob is not None and not 0 <= readout_prob <= 0.5:
            raise ValueError(f"readout_prob must be from 0 to 0.5, but got {readout_prob}.")
        self.readout_err = readout_prob

    def _execute(self, tape: QuantumScript, config: ExecutionConfig) -> Any:
        if not self.readout_err:
            return self._simulate(tape, config)
        read = [mp for mp in tape.measurements if is_readout(mp)]
        wires = dict.fromkeys(wire for mp in read for wire in mp.wires or tape.wires)
        errors = [misreading(self.readout_err, wire) for wire in wires]

        def errors_of(mp: MeasurementProcess) -> list[Operator]:
            return errors if is_readout(mp) else []

        tapes, join = with_readout_errors(tape, errors_of)
        return join([self._simulate(each, config) for each in tapes])

    def _simulate(self, tape: QuantumScript, config: ExecutionConfig) -> Any:
        interface, dtype = interface_of(tape, config, np.finfo(self.c_dtype).dtype)
        key = None
        if tape.shots and self._key is not None:
            self._key, key = qml.devices.qubit.sampling.jax_random_split(self._key)
        try:
            return NoisySimulation(tape, interface, dtype, key).result(self._rng)
        except LoweringError as error:
            check_memory(
                f"{error} needs 'default.mixed', where {tape.num_wires} qubits",
                4 * 16 * (tape.batch_size or 1) * 4**tape.num_wires,
                "Use a smaller batch, or write it as channels and gates on one or two wires.",
            )
        general = DefaultMixed(seed=self._rng if key is None else key)
        tapes, finish = general.preprocess_transforms(config)([tape])
        return finish(general.execute(tapes, config))[0]
