"""PennyLane's operations as gates: factors that are worked out once, and parameters that vary.

A rotation exp(iθG) is V · exp(iθΛ) · V†, so only a diagonal phase depends on θ. Each kind of
operation is lowered from PennyLane's own definition of it.
"""

import math
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from itertools import pairwise
from threading import Lock
from typing import Any, NamedTuple

import cachetools
import numpy as np
import pennylane as qml
from pennylane.devices.default_qubit import stopping_condition
from pennylane.operation import Operator
from pennylane.typing import TensorLike

from ..._operators import rebound
from ...templates import ControlledU3
from ...templates.template import Template
from ..planes import as_planes
from ..tracing import guard
from .factors import Factor, Fixed, Lowered, Phase, Unitary, controlled, inverse
from .program import MOST_MATRIX_WIRES

FIXED_GATES = {
    *(qml.X, qml.Y, qml.Z, qml.Hadamard, qml.S, qml.T, qml.SX),
    *(qml.CNOT, qml.CY, qml.CZ, qml.CH, qml.SWAP, qml.ISWAP, qml.SISWAP, qml.ECR),
}
# Their generators' eigenvalues are 0 or ± one number.
ROTATIONS = {
    *(qml.RX, qml.RY, qml.RZ, qml.PhaseShift, qml.U1),
    *(qml.CRX, qml.CRY, qml.CRZ, qml.ControlledPhaseShift),
    *(qml.IsingXX, qml.IsingYY, qml.IsingZZ, qml.IsingXY),
    *(qml.SingleExcitation, qml.SingleExcitationPlus, qml.SingleExcitationMinus),
}
SMALL_GATES = FIXED_GATES | ROTATIONS | {qml.Rot, qml.U3, qml.CRot, ControlledU3}
# PennyLane's templates in which every angle is a parameter's entry, and the parameters' axes.
# Their own `ndim_params` can't be trusted to leave out the batch axis.
_LAYERS = {
    qml.AngleEmbedding: (1,),
    qml.BasicEntanglerLayers: (2,),
    qml.StronglyEntanglingLayers: (3,),
    qml.QAOAEmbedding: (1, 2),
    qml.SimplifiedTwoDesign: (1, 3),
}
UNITARITY_TOLERANCE = 1e-5


class Gate(NamedTuple):
    """An operation that the kernels can run. `batched` says which parameters have a batch axis."""

    lowered: Lowered
    wires: tuple
    parameters: tuple[TensorLike, ...]
    batched: tuple[bool, ...]


def lower(operations: Iterable[Operator]) -> list[Gate | Operator]:
    """`operations` as gates. Those that have no such form, like channels, stay as they are."""
    with qml.QueuingManager.stop_recording():
        return [part for op in operations for part in _lower(op)]


def is_native(op: Operator) -> bool:
    """Whether `op` is best left whole for `lower`."""
    return _layout_key(op) is not None or _is_iqp(op)


def matrix_inside(op: Operator) -> Operator | None:
    """The ``QubitUnitary`` that `op` is, behind any controls, powers and adjoints.

    PennyLane decomposes one by its values, which works for no batch and for no gradient.
    """
    while isinstance(op, qml.ops.SymbolicOp):
        op = op.base
    return op if isinstance(op, qml.QubitUnitary) else None


def _lower(op: Operator) -> Iterator[Gate | Operator]:
    if (key := _layout_key(op)) is not None:
        ranks = _LAYERS.get(type(op)) or op.ndim_params
        batched = tuple(_ndim(p) > rank for p, rank in zip(op.data, ranks, strict=True))
        yield Gate(_learn(key, op), op.wires.labels, op.data, batched)
    elif _is_iqp(op):
        yield from _iqp(op)
    elif (rotation := _as_pauli_rotation(op)) is not None:
        yield from _lower(rotation)
    elif (gates := _modified(op)) is not None:
        yield from gates
    elif not stopping_condition(op) and op.has_decomposition:
        for part in op.decomposition():
            yield from _lower(part)
    else:
        yield _from_matrix(op) or op


def _layout_key(op: Operator) -> Any:
    """Everything that decides the factors of `op`, or None if its parameters' values do."""
    kind = type(op)
    if kind in SMALL_GATES:
        return kind
    if kind in (qml.GlobalPhase, qml.Identity, qml.MultiRZ, qml.PauliRot):
        return kind, len(op.wires), op.hyperparameters.get("pauli_word")
    if kind in _LAYERS:
        # A function that is given as a gate may scale an angle, or have one of its own.
        is_fixed = SMALL_GATES.issuperset(filter(callable, op.hyperparameters.values()))
    else:
        # A subclass may have changed the decomposition, so it has to make the promise itself.
        is_fixed = isinstance(op, Template) and "has_fixed_layout" in vars(kind)
        is_fixed = is_fixed and op.has_fixed_layout
    if not is_fixed or any(map(_holds_objects, op.data)):
        return None
    return kind, len(op.wires), *_shapes(op), *op.hyperparameters.values()


def _holds_objects(parameter: TensorLike) -> bool:
    """PennyLane turns a list of traced values into an array of objects."""
    return isinstance(parameter, np.ndarray) and parameter.dtype == object


def _ndim(parameter: TensorLike) -> int:
    return getattr(parameter, "ndim", 0)


def _shapes(op: Operator) -> list[tuple[int, ...]]:
    """The shapes of the parameters, without any batch axis."""
    shapes = (tuple(getattr(p, "shape", ())) for p in op.data)
    ranks = _LAYERS.get(type(op)) or op.ndim_params
    return [shape[len(shape) - rank :] for shape, rank in zip(shapes, ranks, strict=True)]


@cachetools.cached(cachetools.LRUCache(maxsize=1024), key=lambda key, op: key, lock=Lock())
def _learn(key: Hashable, op: Operator) -> Lowered:
    # Give each entry of the parameters its own index as a value, and see where the indices land.
    shapes = _shapes(op)
    sizes = [math.prod(shape) for shape in shapes]
    indices = np.split(np.arange(sum(sizes), dtype=float), np.cumsum(sizes, dtype=int)[:-1])
    probes = [index.reshape(shape) for index, shape in zip(indices, shapes, strict=False)]
    probe = rebound(op, probes)
    probe = probe.map_wires({wire: position for position, wire in enumerate(op.wires)})
    return Lowered(tuple(_factors(probe)), tuple(sizes))


def _factors(probe: Operator) -> Iterable[Factor]:
    kind, wires = type(probe), probe.wires.labels
    if kind in FIXED_GATES:
        return [Fixed(wires=wires, matrix=probe.matrix())]
    if kind in ROTATIONS:
        return _rotation(probe)
    if kind is qml.GlobalPhase:
        return [Phase(wires=(), signs=(-1,), scale=1.0, entry=0)]
    if kind is qml.PauliRot or kind is qml.MultiRZ:
        return _pauli_rotation(probe.hyperparameters.get("pauli_word", "Z" * len(wires)))
    if kind is ControlledU3:
        return _from_probes([qml.ops.Controlled(qml.U3(*probe.data, 1), 0)])
    if kind is qml.CRot:
        return _from_probes([qml.ops.Controlled(qml.Rot(*probe.data, 1), 0)])
    if kind is qml.U3:
        theta, phi, delta = probe.data
        return _from_probes([qml.PhaseShift(delta, 0), qml.RY(theta, 0), qml.PhaseShift(phi, 0)])
    return _from_probes(probe.decomposition())


def _from_probes(probes: Iterable[Operator]) -> Iterator[Factor]:
    for gate in lower(probes):
        entries = [int(entry) for indices in gate.parameters for entry in np.ravel(indices)]
        yield from (factor.moved(gate.wires, entries) for factor in gate.lowered.factors)


def _rotation(probe: Operator) -> list[Factor]:
    wires = probe.wires.labels
    generator = qml.matrix(probe.generator(), wire_order=wires)
    is_diagonal = np.allclose(generator, np.diag(generator.diagonal()))
    values, basis = (generator.diagonal().real, None) if is_diagonal else np.linalg.eigh(generator)
    scale = float(np.abs(values).max())
    signs = tuple(np.rint(values / scale).astype(int).tolist())
    phase = Phase(wires=wires, signs=signs, scale=round(scale, 12), entry=0)
    if basis is None:
        return [phase]
    change = Fixed(wires=wires, matrix=basis)
    return [change.inverse(), phase, change]


def _pauli_rotation(word: str) -> list[Factor]:
    """Turn each letter into Z, and let CNOTs gather the parity of all but the last wire."""
    to_z = {"X": qml.Hadamard.compute_matrix(), "Y": qml.RX.compute_matrix(np.pi / 2)}
    wires = [wire for wire, letter in enumerate(word) if letter != "I"]
    before = [Fixed(wires=(w,), matrix=to_z[word[w]]) for w in wires if word[w] != "Z"]
    before += [Fixed(wires=pair, matrix=qml.CNOT.compute_matrix()) for pair in pairwise(wires[:-1])]
    signs = [(-1,), (-1, 1), (-1, 1, 1, -1)][len(wires[-2:])]
    phase = Phase(wires=tuple(wires[-2:]), signs=signs, scale=0.5, entry=0)
    return [*before, phase, *(factor.inverse() for factor in reversed(before))]


def _as_pauli_rotation(op: Operator) -> Operator | None:
    """The evolution under one Pauli word, which would otherwise need a matrix."""
    terms = type(op) is qml.ops.Evolution and op.wires and op.base.pauli_rep
    if not terms or len(terms) != 1 or "complex" in str(getattr(op.param, "dtype", type(op.param))):
        return None
    ((word, coefficient),) = terms.items()
    if not isinstance(coefficient, int | float):
        return None
    return qml.PauliRot(2 * coefficient * op.param, "".join(word[w] for w in op.wires), op.wires)


def _is_iqp(op: Operator) -> bool:
    return type(op) is qml.IQPEmbedding and not _holds_objects(op.data[0])


def _iqp(op: Operator) -> Iterator[Gate]:
    """All the products of features are one multiplication, where PennyLane has one a pair."""
    (features,), options = op.data, op.hyperparameters
    position = {wire: k for k, wire in enumerate(op.wires)}
    pairs = tuple((position[a], position[b]) for a, b in options["pattern"])
    left, right = np.array(pairs, int).reshape(-1, 2).T
    parameters = features, features[..., left] * features[..., right]
    gate = Gate(
        _iqp_layer(len(position), pairs), op.wires.labels, parameters, (features.ndim > 1,) * 2
    )
    return iter([gate] * options["n_repeats"])


@lru_cache(maxsize=64)
def _iqp_layer(n_wires: int, pairs: tuple[tuple[int, int], ...]) -> Lowered:
    probes = [gate for k in range(n_wires) for gate in (qml.Hadamard(k), qml.RZ(float(k), k))]
    probes += [qml.IsingZZ(float(n_wires + k), pair) for k, pair in enumerate(pairs)]
    return Lowered(tuple(_from_probes(probes)), (n_wires, len(pairs)))


def _modified(op: Operator) -> list[Gate] | None:
    """The gates of an adjoint or a controlled operation, if its base has any."""
    is_adjoint = isinstance(op, qml.ops.Adjoint)
    if not (is_adjoint or isinstance(op, qml.ops.Controlled)):
        return None
    if not type(op).__module__.startswith("pennylane."):
        return None
    gates = list(_lower(op.base))
    if not all(isinstance(gate, Gate) for gate in gates):
        return None
    if is_adjoint:
        return [gate._replace(lowered=inverse(gate.lowered)) for gate in reversed(gates)]
    values, controls = tuple(map(bool, op.control_values)), op.control_wires.labels
    return [
        g._replace(lowered=controlled(g.lowered, len(g.wires), values), wires=controls + g.wires)
        for g in gates
    ]


def _from_matrix(op: Operator) -> Gate | None:
    if not (op.has_matrix and 1 <= len(op.wires) <= MOST_MATRIX_WIRES):
        return None
    matrix = op.matrix()
    # The backward pass undoes each gate by its adjoint.
    if not _may_be_unitary(matrix):
        return None
    planes = as_planes(matrix + 0j)
    return Gate(_unitary(len(op.wires)), op.wires.labels, (planes,), (matrix.ndim > 2,))


def _may_be_unitary(matrix: TensorLike) -> bool:
    """Where the values are hidden, a replay or the backward pass checks them instead."""
    # torch raises under vmap.
    with suppress(RuntimeError):
        if not qml.math.is_abstract(matrix):
            return is_unitary(matrix)
    guard(is_unitary, matrix)
    return True


def is_unitary(matrices: TensorLike) -> bool:
    matrices = np.asarray(qml.math.unwrap([matrices])[0])
    products = matrices.conj().swapaxes(-1, -2) @ matrices
    return not np.abs(products - np.eye(matrices.shape[-1])).max() > UNITARITY_TOLERANCE


@cache
def _unitary(n_wires: int) -> Lowered:
    entries = np.arange(2 * 4**n_wires).reshape(2**n_wires, 2**n_wires, 2)
    return Lowered((Unitary(wires=tuple(range(n_wires)), entries=entries),), (entries.size,))
