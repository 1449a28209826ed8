"""The Fubini–Study metric of a circuit's angles, from a batch of shifted states."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
from pennylane.operation import Operator
from pennylane.tape import QuantumScript
from pennylane.typing import TensorLike

from ..._operators import unscaled
from ...templates.outcomes import constant_like
from ..bridges import Call, simulate
from ..circuits.factors import Phase, holds_matrix
from ..circuits.lowering import Gate, lower
from ..circuits.routine import Flags, Routine, routine_of
from ..preparation import ZERO_STATE, initial_state, split_preparations
from ..readout import Readout
from .core import Dense

# The derivatives of the state are made in chunks of about this many amplitudes.
_CHUNK_AMPLITUDES = 2**21
# Each of their angles is one rotation, here as in PennyLane's metric tensor.
_ROTATIONS = qml.RX, qml.RY, qml.RZ, qml.Rot
_LAYERS = qml.AngleEmbedding, qml.BasicEntanglerLayers, qml.StronglyEntanglingLayers

# An operation's number of factors, and the wires that it joins even where no factor does.
Span = tuple[int, tuple[int, ...]]


class _Plan(NamedTuple):
    """`routine` takes the circuit's operands, and then a batch of all the trained angles."""

    routine: Routine
    #: Where each angle is among the trained operands, and the scale of its phase.
    sources: np.ndarray
    scales: np.ndarray
    #: Which entries of the metric the approximation keeps.
    mask: np.ndarray


class AngleMetric:
    """Of the angles of `tape` for which `is_trained` holds. `approx` is as in PennyLane."""

    def __init__(
        self, tape: QuantumScript, is_trained: Callable[[Any], bool], approx: str | None, dtype: Any
    ) -> None:
        tape = tape.map_to_standard_wires()
        preparations, operations = split_preparations(tape.operations)
        if tape.batch_size:
            raise ValueError(f"a metric is of one sample, but got a batch of {tape.batch_size}.")
        if loaded := [op.name for op in preparations if any(map(is_trained, op.data))]:
            raise ValueError(
                f"a metric is of angles, but the amplitudes of {loaded[0]} are trained."
            )
        self._n_wires = max(2, tape.num_wires)
        self._initial, _ = initial_state(preparations, self._n_wires)
        gates, spans = _gates(operations, is_trained, as_pennylane=approx is not None)
        self._operands = [parameter for gate in gates for parameter in gate.parameters]
        flags = tuple(map(is_trained, self._operands))
        make_core = Dense(self._n_wires, Readout(), dtype, self._initial is ZERO_STATE)
        self._plan = _plan(routine_of(gates, make_core), flags, spans, approx)
        if not len(self._plan.sources):
            raise ValueError("no angle of this circuit depends on a trained argument.")
        trained = [p.reshape(-1) for p, flag in zip(self._operands, flags, strict=True) if flag]
        self._operands = [p for p, flag in zip(self._operands, flags, strict=True) if not flag]
        self.angles = qml.math.concatenate(trained)[self._plan.sources]

    def at(self, angles: TensorLike, checkpoint: Callable | None = None) -> TensorLike:
        """The metric at `angles`. `checkpoint` calls a function without keeping its graph."""
        mask, size = self._plan.mask, max(1, _CHUNK_AMPLITUDES >> self._n_wires)
        if len(mask) <= size:
            return self._block(angles, slice(None), slice(None)) * constant_like(mask, angles)
        chunks = [slice(start, start + size) for start in range(0, len(mask), size)]
        call = checkpoint or (lambda function, *args: function(*args))
        blocks = {}
        for i, rows in enumerate(chunks):
            for j, columns in enumerate(chunks[: i + 1]):
                block = constant_like(mask[rows, columns], angles)
                if mask[rows, columns].any():
                    block = block * call(self._block, angles, rows, columns)
                blocks[j, i], blocks[i, j] = block.T, block
        indices = range(len(chunks))
        strips = [qml.math.concatenate([blocks[i, j] for j in indices], 1) for i in indices]
        return qml.math.concatenate(strips)

    def _block(self, angles: TensorLike, rows: slice, columns: slice) -> TensorLike:
        left, left_phases = self._slopes(angles, rows)
        right, phases = (left, left_phases) if rows == columns else self._slopes(angles, columns)
        return left @ right.T - left_phases[:, None] * phases

    def _slopes(self, angles: TensorLike, chunk: slice) -> tuple[TensorLike, TensorLike]:
        """The state's derivatives as real vectors, and how fast each turns its global phase."""
        plan = self._plan
        # For a sign s of −1, 0 or 1, the derivative i·s is half of exp(i·s·π/2) − exp(−i·s·π/2).
        steps = np.diag(np.pi / 2 / plan.scales)[chunk]
        table = angles + constant_like(np.vstack([steps, -steps, 0 * steps[:1]]), angles)
        batched = (False,) * len(self._operands) + (True,)
        call = Call(plan.routine, batched, len(table), qml.math.get_interface(angles))
        states, n = simulate(call, self._initial, *self._operands, table), len(steps)
        halves = constant_like(plan.scales[chunk, None] / 2, states)
        slopes = (states[:n] - states[n:-1]).reshape((n, -1)) * halves
        times_i = states[-1] @ constant_like(np.array([[0.0, 1.0], [-1.0, 0.0]]), states)
        return slopes, slopes @ times_i.reshape(-1)


def _gates(
    operations: Sequence[Operator], is_trained: Callable[[Any], bool], as_pennylane: bool
) -> tuple[list[Gate], tuple[Span, ...]]:
    """An approximation depends on how gates are split up, so it must do that `as_pennylane`."""
    gates, spans = [], []
    for op in operations:
        is_plain = type(op) in _ROTATIONS or (
            type(op) in _LAYERS and op.hyperparameters.get("rotation", qml.RX) in _ROTATIONS
        )
        is_split = as_pennylane and not is_plain and any(map(is_trained, op.data))
        parts = [op]
        if is_split:
            (parts,), _ = qml.metric_tensor.expand_transform(QuantumScript(parts), approx="diag")
        for part, own in _lowered(parts, is_trained):
            joined = part.wires.labels if is_split or not part.data else ()
            spans.append((sum(len(gate.lowered.factors) for gate in own), joined))
            gates += own
    return gates, tuple(spans)


def _lowered(
    operations: Iterable[Operator], is_trained: Callable[[Any], bool]
) -> Iterator[tuple[Operator, list[Gate]]]:
    """Each operation and its gates. One that would be a trained matrix is decomposed first."""
    for op in map(unscaled, operations):
        gates = lower([op])
        if all(
            isinstance(gate, Gate)
            and not (holds_matrix(gate.lowered) and any(map(is_trained, gate.parameters)))
            for gate in gates
        ):
            yield op, gates
        elif op.has_decomposition and "Unitary" not in op.name:
            yield from _lowered(op.decomposition(), is_trained)
        else:
            raise ValueError(
                f"a metric needs unitary gates that are trained by their angles, but got {op.name}."
            )


@lru_cache(maxsize=64)
def _plan(routine: Routine, trained: Flags, spans: tuple[Span, ...], approx: str | None) -> _Plan:
    """A layer ends at the first trained angle that one of its own angles can influence."""
    remaining, n_fixed = iter(routine.factors_for(trained)), routine.widths(trained)[0]
    factors, phases, layers, layer = [], [], [], 0
    reached: set[int] = set()

    def join(wires: Sequence[int]) -> bool:
        if is_reached := not reached.isdisjoint(wires):
            reached.update(wires)
        return is_reached

    for n_factors, joined in spans:
        join(joined)
        for factor in islice(remaining, n_factors):
            is_reached = join(factor.touched)
            if isinstance(factor, Phase) and factor.entry < 0:
                if len(set(factor.signs)) == 1 and not factor.controls:
                    continue  # A global phase.
                if is_reached:
                    layer += 1
                    reached.clear()
                reached.update(factor.touched, joined)
                phases.append(factor)
                layers.append(layer)
                factor = replace(factor, entry=n_fixed + len(phases) - 1)
            factors.append(factor)
    fixed_sizes = [size for size, flag in zip(routine.sizes, trained, strict=True) if not flag]
    groups = np.arange(len(layers)) if approx == "diag" else np.array(layers) * (approx is not None)
    return _Plan(
        Routine(tuple(factors), (*fixed_sizes, len(phases)), routine.make_core),
        sources=np.array([~phase.entry for phase in phases], int),
        scales=np.array([phase.scale for phase in phases]),
        mask=np.equal.outer(groups, groups).astype(float),
    )
