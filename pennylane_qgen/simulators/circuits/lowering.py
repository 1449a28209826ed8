"""Operations as products of two kinds of factor: fixed matrices, and diagonal phases.

A rotation exp(iθG) is V · exp(iθΛ) · V†, so only the phases depend on parameters. Each kind of
operation is lowered once, from PennyLane's own definition of it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from threading import Lock

import cachetools
import numpy as np
import pennylane as qml
from pennylane.operation import Operator

from ...templates import ControlledU3
from ...templates.template import Template

_FIXED = {
    *(qml.X, qml.Y, qml.Z, qml.Hadamard, qml.S, qml.T, qml.SX),
    *(qml.CNOT, qml.CY, qml.CZ, qml.CH, qml.SWAP, qml.ISWAP, qml.SISWAP, qml.ECR),
}
# Their generators' eigenvalues are 0 or ± one number.
_ROTATIONS = {
    *(qml.RX, qml.RY, qml.RZ, qml.PhaseShift, qml.U1, qml.MultiRZ),
    *(qml.CRX, qml.CRY, qml.CRZ, qml.ControlledPhaseShift),
    *(qml.IsingXX, qml.IsingYY, qml.IsingZZ, qml.IsingXY),
    *(qml.SingleExcitation, qml.SingleExcitationPlus, qml.SingleExcitationMinus),
}
_SMALL_GATES = _FIXED | _ROTATIONS | {qml.Rot, qml.U3, qml.CRot, ControlledU3}
_CONTROLLED = (qml.ops.Controlled, qml.ops.ControlledOp)


@dataclass(frozen=True, eq=False)
class Fixed:
    wires: tuple[int, ...]
    matrix: np.ndarray


@dataclass(frozen=True)
class Phase:
    """diag(exp(i · signs · scale · θ)), where θ is one `entry` of the flattened parameters."""

    wires: tuple[int, ...]
    signs: tuple[int, ...]
    scale: float
    entry: int


Factor = Fixed | Phase


@dataclass(frozen=True, eq=False)
class Lowered:
    """An operation's factors, on wires 0, 1, …, and the size of each of its parameters."""

    factors: tuple[Factor, ...]
    sizes: tuple[int, ...]


def layout_key(op: Operator) -> tuple | None:
    """Everything that decides the factors of `op`, or None if it can't be lowered."""
    kind = type(op)
    if kind in _SMALL_GATES:
        return (kind, len(op.wires)) if 1 <= len(op.wires) <= 2 else None
    if isinstance(op, Template):
        if not op.has_fixed_layout:
            return None
        return kind, len(op.wires), *_shapes(op), *op.hyperparameters.values()
    if kind is qml.StronglyEntanglingLayers and op.hyperparameters["imprimitive"] in _FIXED:
        return kind, len(op.wires), *_shapes(op), *op.hyperparameters.values()
    if kind in (qml.BasicEntanglerLayers, qml.AngleEmbedding):
        rotation = op.hyperparameters["rotation"]
        return (kind, len(op.wires), *_shapes(op), rotation) if rotation in _ROTATIONS else None
    if isinstance(op, qml.ops.Adjoint) and (base := layout_key(op.base)):
        return "adjoint", base
    if kind in _CONTROLLED and len(op.wires) == 2 and (base := layout_key(op.base)):
        return "controlled", *op.control_values, base
    return None


_cache: cachetools.LRUCache = cachetools.LRUCache(maxsize=1024)


@cachetools.cached(_cache, key=layout_key, lock=Lock())
def lower(op: Operator) -> Lowered:
    # Give each entry of the parameters its own index as a value, and see where the indices land.
    shapes = _shapes(op)
    sizes = [math.prod(shape) for shape in shapes]
    indices = np.split(np.arange(sum(sizes), dtype=float), np.cumsum(sizes)[:-1])
    probes = [index.reshape(shape) for index, shape in zip(indices, shapes, strict=False)]
    with qml.QueuingManager.stop_recording():
        probe = qml.ops.functions.bind_new_parameters(op, probes)
        probe = probe.map_wires({wire: position for position, wire in enumerate(op.wires)})
        return Lowered(tuple(_factors(probe)), tuple(sizes))


def _shapes(op: Operator) -> list[tuple[int, ...]]:
    """The shapes of the parameters, without any batch axis."""
    shapes = (tuple(np.shape(p)) for p in op.data)
    return [s[len(s) - ndim :] for s, ndim in zip(shapes, op.ndim_params, strict=True)]


def _factors(op: Operator) -> Iterator[Factor]:
    wires = tuple(op.wires)
    if type(op) in _FIXED:
        yield Fixed(wires, op.matrix())
    elif type(op) in _ROTATIONS:
        yield from _rotation(op)
    elif isinstance(op, qml.U3):
        theta, phi, delta = op.data
        for gate in qml.PhaseShift(delta, wires), qml.RY(theta, wires), qml.PhaseShift(phi, wires):
            yield from _rotation(gate)
    elif isinstance(op, qml.ops.Adjoint):
        yield from map(_inverse, reversed(list(_factors(op.base))))
    elif isinstance(op, ControlledU3):
        yield from (_controlled(f, wires, True) for f in _factors(qml.U3(*op.data, wires[1])))
    elif isinstance(op, qml.ops.Controlled):
        yield from (_controlled(f, wires, op.control_values[0]) for f in _factors(op.base))
    else:
        for gate in op.decomposition():
            yield from _factors(gate)


def _rotation(op: Operator) -> list[Factor]:
    wires = tuple(op.wires)
    values, basis = _spectrum(op)
    scale = float(np.abs(values).max())
    signs = tuple(np.rint(values / scale).astype(int).tolist())
    phase = Phase(wires, signs, round(scale, 12), int(op.data[0]))
    return [phase] if basis is None else [Fixed(wires, basis.conj().T), phase, Fixed(wires, basis)]


@cachetools.cached({}, key=layout_key)
def _spectrum(op: Operator) -> tuple[np.ndarray, np.ndarray | None]:
    generator = qml.matrix(op.generator(), wire_order=op.wires)
    if np.allclose(generator, np.diag(np.diag(generator))):
        return np.diag(generator).real, None
    return np.linalg.eigh(generator)


def _inverse(factor: Factor) -> Factor:
    if isinstance(factor, Fixed):
        return Fixed(factor.wires, factor.matrix.conj().T)
    return replace(factor, signs=tuple(-sign for sign in factor.signs))


def _controlled(factor: Factor, wires: tuple[int, ...], on_one: bool) -> Factor:
    if isinstance(factor, Phase):
        signs = (0, 0, *factor.signs) if on_one else (*factor.signs, 0, 0)
        return replace(factor, wires=wires, signs=signs)
    active = np.diag([not on_one, on_one]).astype(float)
    return Fixed(wires, np.kron(active, factor.matrix) + np.kron(np.eye(2) - active, np.eye(2)))
