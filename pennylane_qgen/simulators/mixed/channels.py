"""Gates and channels as factors on one or two wires."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from threading import Lock
from typing import Self

import cachetools
import numpy as np
import pennylane as qml
from pennylane.operation import Channel, Operator
from pennylane.typing import TensorLike

from ...templates.outcomes import constant_like
from ..circuits.factors import Factor, Lowered, holds_matrix
from ..circuits.lowering import Gate, lower, matrix_inside
from ..tracing import opaque
from .controls import without_controls
from .pauli import transfer_matrix


@dataclass(frozen=True, eq=False, kw_only=True)
class Transfer(Factor):
    """A constant transfer matrix."""

    matrix: np.ndarray


@dataclass(frozen=True, eq=False, kw_only=True)
class VaryingTransfer(Factor):
    """A transfer matrix that is itself a parameter. `entries` has one for each element."""

    entries: tuple[int, ...]

    def renumbered(self, entries: Sequence[int]) -> Self:
        return replace(self, entries=tuple(entries[entry] for entry in self.entries))


class LoweringError(ValueError):
    """An operation can't be written as channels on one or two wires."""


def lower_with_channels(operations: Iterable[Operator]) -> list[Gate]:
    with qml.QueuingManager.stop_recording():
        return [gate for op in operations for gate in _gates(op)]


def _gates(op: Operator) -> Iterator[Gate]:
    is_narrow = len(op.wires) <= 2
    if isinstance(op, Channel):
        if not is_narrow:
            raise LoweringError(op.name)
        if not type(op).__module__.startswith("pennylane."):
            # More than its parameters may decide the matrices of a user's own channel.
            op = qml.QubitChannel(op.kraus_matrices(), op.wires)
        if all(map(_is_plain, op.data)):
            yield Gate(_constant(op), op.wires.labels, (), ())
        elif type(op) is qml.ThermalRelaxationError:
            yield _varying(_relaxation(*op.data), op)
        else:
            yield _varying(transfer_matrix(_kraus(type(op), op.data, op.hyperparameters)), op)
        return
    parts = lower([op])
    are_gates = all(isinstance(part, Gate) for part in parts)
    if are_gates and not any(holds_matrix(gate.lowered) for gate in parts):
        yield from (gate._replace(lowered=without_controls(gate.lowered)) for gate in parts)
    elif are_gates and is_narrow and op.has_matrix:
        yield _varying(transfer_matrix(op.matrix()[..., None, :, :]), op)
    elif _can_decompose(op):
        for part in op.decomposition():
            yield from _gates(part)
    else:
        raise LoweringError(op.name)


def _can_decompose(op: Operator) -> bool:
    if (matrix := matrix_inside(op)) is None:
        return op.has_decomposition
    is_fixed = _is_plain(matrix.data[0]) and not op.batch_size
    return is_fixed and all(isinstance(part, Gate) for part in lower([matrix]))


def _is_plain(parameter: TensorLike) -> bool:
    return isinstance(parameter, int | float | np.number | np.ndarray)


def _values_of(op: Channel) -> Hashable:
    values = (np.asarray(parameter, complex).tobytes() for parameter in op.data)
    return type(op), len(op.wires), repr(op.hyperparameters), *values


@cachetools.cached(cachetools.LRUCache(maxsize=4096), key=_values_of, lock=Lock())
def _constant(op: Channel) -> Lowered:
    matrix = transfer_matrix(np.array(op.kraus_matrices(), complex))
    return Lowered((Transfer(wires=tuple(range(len(op.wires))), matrix=matrix),), ())


@opaque
def _kraus(kind: type[Channel], parameters: tuple, hyperparameters: dict) -> TensorLike:
    """PennyLane looks at the values of a channel's parameters on the way."""
    return qml.math.stack(kind.compute_kraus_matrices(*parameters, **hyperparameters))


@opaque
def _relaxation(*parameters: TensorLike) -> TensorLike:
    """Its transfer matrix. PennyLane's Kraus matrices for it take no gradients under torch."""
    if not any(map(qml.math.is_abstract, parameters)):  # For its checks of their ranges.
        qml.ThermalRelaxationError.compute_kraus_matrices(*qml.math.unwrap(parameters))
    like = 1.0 * next((each for each in parameters if not _is_plain(each)), np.ones(()))
    pe, t1, t2, duration = (
        constant_like(np.array(p, float), like) if _is_plain(p) else p for p in parameters
    )
    kept, coherent = qml.math.exp(-duration / t1), qml.math.exp(-duration / t2)
    terms = [(1 - kept) * (1 - 2 * pe), kept, coherent]
    patterns = [np.eye(4, k=-3), np.diag([0.0, 0, 0, 1]), np.diag([0.0, 1, 1, 0])]
    start = constant_like(np.diag([1.0, 0, 0, 0]), terms[0])
    return sum((x * constant_like(p, x) for x, p in zip(terms, patterns, strict=True)), start)


def _varying(matrix: TensorLike, op: Operator) -> Gate:
    return Gate(_any_matrix(len(op.wires)), op.wires.labels, (matrix,), (matrix.ndim > 2,))


@cache
def _any_matrix(n_wires: int) -> Lowered:
    factor = VaryingTransfer(wires=tuple(range(n_wires)), entries=tuple(range(16**n_wires)))
    return Lowered((factor,), (16**n_wires,))
