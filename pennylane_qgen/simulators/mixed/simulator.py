"""Simulating one circuit with channels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.devices.qubit_mixed import measure_final_state
from pennylane.tape import QuantumScript
from pennylane.typing import Result

from ..circuits.lowering import Gate
from ..circuits.routine import CoreMaker
from ..readout import Readout
from ..statevector.simulator import Simulation
from .channels import lower_with_channels
from .core import Mixed, PauliVector
from .measuring import as_tensor, measure_exactly
from .pauli import density_matrices


class NoisySimulation(Simulation):
    """The whole circuit is one run of a core. `key` is a JAX key for the samples, if any."""

    def __init__(self, tape: QuantumScript, interface: str, dtype: np.dtype, key: Any) -> None:
        super().__init__(tape, interface, dtype)
        self.key = key

    def result(self, rng: np.random.Generator) -> Result:
        gates = lower_with_channels(self.operations)
        # JAX may be tracing the samples, and then they have to come from its own generator.
        if self.tape.shots and (self.interface == "jax" or self.key is not None):
            return self._measure_state(gates, rng)
        return self._measure(gates, rng)

    def _core(self, readout: Readout) -> CoreMaker:
        return Mixed(self.n_wires, readout, self.dtype, is_loaded=bool(self.preparations))

    def _measure_state(self, gates: Sequence[Gate], rng: np.random.Generator) -> Result:
        measurements, everything = self.tape.measurements, range(max(1, self.tape.num_wires))
        wires = sorted({wire for mp in measurements for wire in mp.wires or everything}) or [0]
        vectors = self._run(gates, PauliVector(tuple(wires)))
        matrices = density_matrices(qml.math.reshape(vectors, (-1, 4 ** len(wires))))
        matrices = matrices[0] if self.batch_size is None else matrices
        places = {wire: place for place, wire in enumerate(wires)}
        measurements = [mp.map_wires(places) for mp in measurements]
        if self.tape.shots:
            tape = QuantumScript([], measurements, self.tape.shots)
            state, is_batched = as_tensor(matrices), self.batch_size is not None
            return measure_final_state(tape, state, is_batched, rng=rng, prng_key=self.key)
        results = tuple(measure_exactly(mp, matrices) for mp in measurements)
        return results[0] if len(results) == 1 else results
