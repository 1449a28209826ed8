"""The device ``qgen.pauli``."""

from typing import Any

import numpy as np
import pennylane as qml
from pennylane.devices import ExecutionConfig
from pennylane.devices.modifiers import simulator_tracking, single_tape_support
from pennylane.tape import QuantumScript

from ..._checks import check_count, check_positive
from ...simulators.bridges import interface_of
from ...simulators.pauli.accuracy import Tolerance
from ...simulators.pauli.simulator import propagate
from .channels import ChannelDevice
from .profile import simulator


@simulator_tracking
@single_tape_support
class PauliDevice(ChannelDevice):
    """Expectation values of wide circuits with any connectivity, by Pauli propagation.

    Each observable travels backwards through the circuit as a sum of Pauli strings, and the small
    ones are dropped. The cost grows with the depth and the angles, and only in step with the
    number of qubits. It takes Pauli noise and batches, and has first derivatives under torch,
    autograd and JAX. It gives probabilities on up to 8 wires, and takes no shots.

    Args:
        wires: The device's wires. By default they come from each circuit.
        shots: Must be None.
        tolerance: The largest error of any result. Derivatives get ten times as much.
        max_terms: If the tolerance needs more terms than this, the call raises an error. A term
            takes up to 500 bytes.

    >>> @qml.qnode(qml.device("qgen.pauli"))
    ... def circuit(x):
    ...     qml.RY(x, 0)
    ...     for wire in range(999):
    ...         qml.CNOT([wire, wire + 1])
    ...     return qml.expval(qml.Z(999))
    >>> circuit(np.array([0, np.pi / 3]))
    array([1. , 0.5])
    """

    name = "qgen.pauli"
    # It is approximate, so it is used only where it is named.
    profile = simulator(
        "backprop",
        loading="whole",
        has_shots=False,
        has_channels=True,
        batches_weights=False,
        is_traceable=True,
        slow_from=0,
    )

    def __init__(
        self,
        wires: Any = None,
        shots: Any = None,
        *,
        tolerance: float = 1e-3,
        max_terms: int = 4_000_000,
    ) -> None:
        super().__init__(wires, shots, 0, np.complex128)
        self.tolerance = check_positive("tolerance", tolerance)
        self.max_terms = check_count("max_terms", max_terms)

    def _execute(self, tape: QuantumScript, config: ExecutionConfig) -> Any:
        if tape.shots:
            raise qml.exceptions.DeviceError(
                f"{self.name!r} takes no shots, but got {tape.shots.total_shots}. Leave them out."
            )
        tolerance = Tolerance(self.tolerance, self.max_terms)
        return propagate(tape, tolerance, *interface_of(tape, config, np.dtype(float)))
