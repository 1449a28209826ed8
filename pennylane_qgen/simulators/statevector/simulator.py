"""Simulating one circuit: fused stretches of gates, with anything else applied in between."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.devices.qubit import apply_operation, measure_final_state
from pennylane.operation import Operator, StatePrepBase
from pennylane.tape import QuantumScript
from pennylane.typing import Result, TensorLike

from ..._checks import check_memory
from ...templates import ClusterGroundState, PrepareStates
from ..bridges.autograd import run_with_autograd
from ..circuits.fusion import Placed, fuse
from ..circuits.lowering import layout_key, lower
from ..readout import diagonal_wires, frequencies, read_out
from .tensor_ops import as_complex, as_planes, run_with_tensors
from .tiled import TiledRun

PREPARATIONS = (StatePrepBase, PrepareStates, ClusterGroundState)


class Simulation:
    """The state of one circuit, kept as real planes of shape (R, 2ⁿ, 1 or 2).

    Sample b of the batch is row `rows[b]`, so states that are repeated are not copied.
    """

    def __init__(self, tape: QuantumScript, interface: str, dtype: np.dtype, kernels: bool) -> None:
        self.tape = tape.map_to_standard_wires()
        self.interface, self.dtype, self.kernels = interface, dtype, kernels
        # Every step acts on two wires, so a one-wire circuit borrows an idle one.
        self.n_wires = max(2, self.tape.num_wires)
        check_memory(
            f"A dense state of {self.n_wires} qubits",
            2 * dtype.itemsize * 2**self.n_wires,
            "Use fewer qubits, or 'qgen.mps' for a QCNN.",
        )
        data = (p for op in self.tape.operations for p in op.data)
        self.torch_device = next((p.device for p in data if getattr(p, "is_cpu", 1) is False), None)
        self.gates = self.tape.operations
        if self.gates and isinstance(self.gates[0], PREPARATIONS):
            self._prepare(self.gates[0])
            self.gates = self.gates[1:]
        else:
            self._set_state(np.eye(1, 2**self.n_wires), is_batched=False)

    def result(self, rng: np.random.Generator) -> Result:
        shots = self.tape.shots
        stretches = [(k, list(ops)) for k, ops in groupby(self.gates, key=_is_fusable)]
        last = stretches.pop()[1] if stretches and stretches[-1][0] else []
        for is_fusable, ops in stretches:
            if is_fusable:
                self._set_state(as_complex(self._run(ops)), self.is_batched)
            else:
                self._apply_each(ops)
        wires = None if shots.has_partitioned_shots else diagonal_wires(self.tape.measurements)
        if wires is None:
            state = self._as_tensor(as_complex(self._run(last)))
            if self.tape.num_wires < 2:
                state = state[(..., *[0] * (2 - self.tape.num_wires))]
            return measure_final_state(self.tape, state, self.is_batched, rng=rng)
        probs = self._run(last, wires)
        probs = probs[..., 0] if self.is_batched else probs[0, :, 0]
        if shots:
            probs = self._real(frequencies(qml.math.unwrap([probs])[0], shots.total_shots, rng))
        return read_out(self.tape.measurements, probs, wires)

    def _prepare(self, op: Operator) -> None:
        order = list(range(self.n_wires))
        is_batched = any(_batch_flags(op))
        if isinstance(op, ClusterGroundState):
            vectors = op.givens_circuit().vectors()
            op = qml.StatePrep(vectors if is_batched else vectors[0], op.wires)
        elif isinstance(op, PrepareStates):
            states, rows = op.hyperparameters["states"], op.rows
            if op.wires.tolist() == order and len(rows) >= len(states):
                self._set_state(states.vectors, is_batched)
                self.rows = rows
                return
            op = op.amplitudes()
        vector = op.state_vector(wire_order=order)
        vector = vector.toarray() if hasattr(vector, "toarray") else vector
        self._set_state(vector, is_batched)

    def _set_state(self, state: TensorLike, is_batched: bool) -> None:
        state = qml.math.reshape(state, (-1, 2**self.n_wires))
        self.planes, self.is_batched = self._real(as_planes(state)), is_batched
        self.rows = np.arange(len(state))

    def _as_tensor(self, states: TensorLike) -> TensorLike:
        return qml.math.reshape(states, (-1,) * self.is_batched + (2,) * self.n_wires)

    def _apply_each(self, ops: Sequence[Operator]) -> None:
        state = self._as_tensor(as_complex(self.planes[self.rows]))
        for op in ops:
            if self.interface == "torch" and op.batch_size:
                # PennyLane can't multiply a torch state by a batch of NumPy values.
                data = [
                    qml.math.convert_like(p, state) if type(p) is np.ndarray else p for p in op.data
                ]
                op = qml.ops.functions.bind_new_parameters(op, data)
            state = apply_operation(op, state, is_state_batched=self.is_batched)
            self.is_batched |= op.batch_size is not None
        self._set_state(state, self.is_batched)

    def _run(self, ops: Sequence[Operator], measured: tuple[int, ...] = ()) -> TensorLike:
        placed = []
        shared: list[TensorLike] = []
        batched: list[TensorLike] = []
        for op in ops:
            flags = _batch_flags(op)
            placed.append(Placed(lower(op), op.wires.labels, flags))
            for parameter, is_batched in zip(op.data, flags, strict=True):
                (batched if is_batched else shared).append(self._real(parameter))
        if batched and not self.is_batched:
            self.rows, self.is_batched = np.zeros(len(batched[0]), np.intp), True
        if mismatched := {len(parameter) for parameter in batched} - {len(self.rows)}:
            raise ValueError(f"batch sizes must match, but got {len(self.rows)} and {mismatched}.")
        tables = self._table(shared, 1), self._table(batched, len(self.rows)), self.planes
        fused = fuse(tuple(placed), self.n_wires)
        run = TiledRun(fused, self.rows, _outcomes(measured, self.n_wires))
        if not self.kernels:
            return run_with_tensors(run, *tables)
        if self.interface == "torch":
            from ..bridges.torch import run_with_torch

            return run_with_torch(run, *tables)
        out = run_with_autograd(run, *tables)
        return qml.math.asarray(out, like="autograd") if self.interface == "autograd" else out

    def _table(self, parameters: list[TensorLike], n_rows: int) -> TensorLike:
        columns = [parameter.reshape((n_rows, -1)) for parameter in parameters]
        if len(columns) > 1:
            return qml.math.concatenate(columns, axis=1, like=self.interface)
        return columns[0] if columns else self._real(np.zeros((n_rows, 0)))

    def _real(self, value: Any) -> TensorLike:
        """`value` in the interface and the precision of this simulation."""
        if self.interface == "torch":
            import torch

            if not isinstance(value, torch.Tensor):
                value = torch.from_numpy(np.require(_checked(value), self.dtype, ["C", "W"]))
            return _checked(value).to(self.torch_device, getattr(torch, self.dtype.name))
        if qml.math.get_interface(value) == "autograd":
            # The sum makes an array of a traced Python float, which has no astype.
            return (_checked(value) + np.zeros((), self.dtype)).astype(self.dtype)
        return np.require(_checked(value), self.dtype, "W")


def _checked(value: Any) -> Any:
    if "complex" not in str(getattr(value, "dtype", type(value))):
        return value
    if np.iscomplex(qml.math.unwrap([value])[0]).any():
        raise ValueError("gate angles must be real, but got complex ones.")
    return qml.math.real(value)


def _batch_flags(op: Operator) -> tuple[bool, ...]:
    return tuple(np.ndim(p) > n for p, n in zip(op.data, op.ndim_params, strict=True))


def _is_fusable(op: Operator) -> bool:
    return layout_key(op) is not None


@lru_cache(maxsize=16)
def _outcomes(wires: tuple[int, ...], n_wires: int) -> np.ndarray:
    """The outcome on `wires` of each amplitude. It is empty if there are no wires."""
    index = np.arange(2**n_wires if wires else 0, dtype=np.int64)
    outcomes = np.zeros(len(index), np.int32)
    for wire in wires:
        outcomes += outcomes + (index >> (n_wires - 1 - wire) & 1)
    return outcomes
