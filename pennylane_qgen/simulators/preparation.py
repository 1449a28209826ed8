"""The state that a circuit starts from."""

from collections.abc import Sequence

import numpy as np
import pennylane as qml
from autograd.tracer import getval
from pennylane.operation import Operator, StatePrepBase
from pennylane.typing import TensorLike

from .._checks import to_numpy
from ..states import States
from ..templates import ClusterGroundState, PrepareStates
from ..templates.prepare_states import row_indices
from .circuits.routine import common_size
from .planes import as_planes
from .tracing import guard, opaque

ZERO_STATE = np.ones((1, 1, 1))


def split_preparations(operations: Sequence[Operator]) -> tuple[list[Operator], list[Operator]]:
    """The operations that load amplitudes onto untouched wires, and all the others.

    Loading those at the start is exact. Decomposed into gates, amplitudes of 0 have no gradient.
    """
    touched: set = set()
    preparations: list[Operator] = []
    others: list[Operator] = []
    for op in operations:
        wires = op.wires.labels
        (preparations if _loads(op) and touched.isdisjoint(wires) else others).append(op)
        if type(op) not in (qml.Identity, qml.Barrier, qml.GlobalPhase):
            touched.update(wires)
    return preparations, others


def _loads(op: Operator) -> bool:
    """A subclass of our templates may have changed their gates, so it is decomposed."""
    kind = type(op)
    is_loader = StatePrepBase in kind.__mro__ or kind in (ClusterGroundState, PrepareStates)
    return is_loader and kind not in (qml.BasisState, qml.BasisEmbedding)


def initial_state(preparations: Sequence[Operator], n_wires: int) -> tuple[TensorLike, int | None]:
    """The `initial` table of a core, and the batch size."""
    if not preparations:
        return ZERO_STATE, None
    first, wires = preparations[0], [wire for op in preparations for wire in op.wires]
    batch_size = common_size(*(op.batch_size for op in preparations))
    if isinstance(first, PrepareStates) and first.wires.tolist() == list(range(n_wires)):
        return _rows_of(first.hyperparameters["states"], first.data[0]), batch_size
    state = _vectors(first)
    for vectors in map(_vectors, preparations[1:]):
        vectors = qml.math.convert_like(vectors, state) if type(vectors) is np.ndarray else vectors
        state = qml.math.convert_like(state, vectors) if type(state) is np.ndarray else state
        state = state[:, :, None] * vectors[:, None]
        state = qml.math.reshape(state, (len(state), -1))
    if wires != list(range(n_wires)):
        state = qml.StatePrep(state, wires).state_vector(wire_order=range(n_wires))
        state = qml.math.reshape(state, (-1, 2**n_wires))
    return as_planes(state), batch_size


@opaque
def _rows_of(states: States, rows: TensorLike) -> np.ndarray:
    """A core cycles through its initial states, so whole passes over `states` need no copy."""
    rows, n = row_indices(rows), len(states)
    is_cycle = len(rows) % n == 0 and rows.tobytes() == np.arange(n).tobytes() * (len(rows) // n)
    vectors = np.ascontiguousarray((states if is_cycle else states[rows]).vectors)
    return vectors[..., None].view(vectors.real.dtype)


def _vectors(op: Operator) -> TensorLike:
    """With shape (1 or B, 2ᵏ), on the operation's own wires."""
    vectors = (op if isinstance(op, StatePrepBase) else op.amplitudes()).state_vector(op.wires)
    if op.hyperparameters.get("validate_norm"):
        # The operation checks this itself, except on traced values.
        guard(_is_normalized, op.data[0])
    vectors = vectors.toarray() if hasattr(vectors, "toarray") else vectors
    # A product makes a copy, so the caller may refill its array before the backward pass.
    return qml.math.reshape(vectors, (-1, 2 ** len(op.wires))) * 1.0


def _is_normalized(vectors: TensorLike) -> bool:
    return np.allclose(np.linalg.norm(to_numpy(getval(vectors)), axis=-1), 1, atol=1e-10)
