"""Simulating one circuit: fused runs of gates, with anything else applied in between."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import pennylane as qml
from pennylane.devices.qubit import apply_operation, measure_final_state
from pennylane.operation import Operator
from pennylane.tape import QuantumScript
from pennylane.typing import Result, TensorLike

from ..._checks import to_numpy
from ..bridges import Call, simulate
from ..circuits.lowering import Gate, lower
from ..circuits.routine import CoreMaker, common_size, operands_of, routine_of
from ..planes import as_complex, as_planes
from ..preparation import ZERO_STATE, initial_state, split_preparations
from ..readout import Readout, diagonal_wires, pauli_sums, read_out, sampled, sum_up
from .cones import MOST_WHOLE_WIRES, Cones, FeltState, check_size, narrowed
from .core import Dense


class Simulation:
    """The state of one circuit, kept as the `initial` table of a core."""

    def __init__(self, tape: QuantumScript, interface: str, dtype: np.dtype) -> None:
        self.tape, self.interface, self.dtype = tape.map_to_standard_wires(), interface, dtype
        # Every step acts on two wires, so a one-wire circuit borrows an idle one.
        self.n_wires = max(2, self.tape.num_wires)
        self.preparations, self.operations = split_preparations(self.tape.operations)
        if self.preparations:  # Without amplitudes, only the core can tell how many wires it holds.
            check_size(f"A dense state of {self.n_wires} qubits", self.n_wires, dtype)
        self.planes, self.batch_size = initial_state(self.preparations, self.n_wires)

    def result(self, rng: np.random.Generator) -> Result:
        parts = lower(self.operations)
        runs = [(key, list(run)) for key, run in groupby(parts, lambda p: isinstance(p, Gate))]
        last = runs.pop()[1] if runs and runs[-1][0] else []
        for are_gates, each in runs:
            if are_gates:
                self.planes = self._run(each, Readout()).reshape((-1, 2**self.n_wires, 2))
            else:
                self._apply_each(each)
        return self._measure(last, rng)

    def _core(self, readout: Readout) -> CoreMaker:
        return Cones(Dense(self.n_wires, readout, self.dtype, self.planes is ZERO_STATE))

    def _measure(self, gates: Sequence[Gate], rng: np.random.Generator) -> Result:
        shots, measurements = self.tape.shots, self.tape.measurements
        if not shots and (sums := pauli_sums(measurements)):
            words = tuple(dict.fromkeys(word for terms in sums for word in terms))
            return sum_up(sums, self._run(gates, Readout(words=words)), words)
        if not shots.has_partitioned_shots and (wires := diagonal_wires(measurements)):
            probs = self._run(gates, Readout(wires))
            if shots:
                probs = qml.math.convert_like(
                    sampled(to_numpy(probs), shots.total_shots, rng), probs
                )
            return read_out(measurements, probs, wires)
        return self._measure_state(gates, rng)

    def _measure_state(self, gates: Sequence[Gate], rng: np.random.Generator) -> Result:
        felt = tuple(
            sorted({w for mp in self.tape.measurements for w in mp.wires or self.tape.wires})
        )
        is_wide = self.n_wires > max(MOST_WHOLE_WIRES, len(felt))
        if felt and is_wide and self.planes is ZERO_STATE:
            state = self._as_tensor(self._run(gates, FeltState(felt=felt)))
            n_wires = state.ndim - (self.batch_size is not None)
            tape = narrowed(self.tape, felt, n_wires)
            return measure_final_state(tape, state, self.batch_size is not None, rng=rng)
        state = self._as_tensor(self._run(gates, Readout()))
        if self.tape.num_wires < 2:
            state = state[(..., *[0] * (2 - self.tape.num_wires))]
        return measure_final_state(self.tape, state, self.batch_size is not None, rng=rng)

    def _run(self, gates: Sequence[Gate], readout: Readout) -> TensorLike:
        operands, batched, self.batch_size = operands_of(gates, self.batch_size)
        routine = routine_of(gates, self._core(readout))
        call = Call(routine, batched, self.batch_size, self.interface)
        return simulate(call, self.planes, *operands)

    def _as_tensor(self, planes: TensorLike) -> TensorLike:
        batch_axis = () if self.batch_size is None else (self.batch_size,)
        n_wires = planes.shape[-2].bit_length() - 1
        return qml.math.reshape(as_complex(planes), batch_axis + (2,) * n_wires)

    def _apply_each(self, ops: Sequence[Operator]) -> None:
        state = self._as_tensor(self._run([], Readout()))
        for op in ops:
            if self.interface == "torch" and op.batch_size:
                # PennyLane can't multiply a torch state by a batch of NumPy values.
                data = [
                    qml.math.convert_like(p, state) if type(p) is np.ndarray else p for p in op.data
                ]
                op = qml.ops.functions.bind_new_parameters(op, data)
            state = apply_operation(op, state, is_state_batched=self.batch_size is not None)
            self.batch_size = common_size(self.batch_size, op.batch_size)
        self.planes = as_planes(qml.math.reshape(state, (-1, 2**self.n_wires)))
