"""Operations as Clifford gates, rotations about Pauli words, and Pauli channels."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations
from threading import Lock
from typing import Any, NamedTuple

import cachetools
import numpy as np
import pennylane as qml
from pennylane.exceptions import DeviceError
from pennylane.operation import Channel, Operator

from ..._operators import unscaled
from ...states.paulis import pauli_strings
from ..circuits.factors import Factor, Fixed, Lowered, Phase, holds_matrix
from ..circuits.lowering import Gate, is_unitary, lower, matrix_inside
from ..mixed.channels import Transfer, lower_with_channels
from ..mixed.controls import without_controls
from ..mixed.pauli import transfer_matrix

_ROUNDING = 1e-12
# A gate with k controls is 2ᵏ rotations.
_MOST_CONTROLS = 10
_MOST_MATRIX_WIRES = 4


class Rotation(NamedTuple):
    """exp(−iφP/2). P is number `word` in base 4, whose digits count I, X, Y, Z along `wires`.

    φ is `scale` times the value of `entry`, or `scale` itself if there is none.
    """

    wires: tuple[int, ...]
    word: int
    scale: float
    entry: int | None = None


class Clifford(NamedTuple):
    """A gate U with U†PU = `signs[P]` · `words[P]`, for each word P."""

    wires: tuple[int, ...]
    words: tuple[int, ...]
    signs: tuple[int, ...]


class Damping(NamedTuple):
    """A Pauli channel, which multiplies each word by its factor."""

    wires: tuple[int, ...]
    factors: tuple[float, ...]


Piece = Rotation | Clifford | Damping


def lower_for_paulis(operations: Iterable[Operator]) -> list[Gate]:
    """Gates whose factors `pieces_of` takes."""
    with qml.QueuingManager.stop_recording():
        return [gate for op in operations for gate in _gates(op)]


def _gates(op: Operator) -> Iterator[Gate]:
    if isinstance(op, Channel):
        yield _pauli_channel(op)
        return
    parts = lower([op := unscaled(op)])
    if all(isinstance(part, Gate) and _is_plain(part.lowered) for part in parts):
        yield from (gate._replace(lowered=without_controls(gate.lowered)) for gate in parts)
    elif matrix_inside(op) is None and op.has_decomposition:
        yield from (gate for part in op.decomposition() for gate in _gates(part))
    elif not (op.has_matrix and _is_constant(op) and len(op.wires) <= _MOST_MATRIX_WIRES):
        raise DeviceError(
            f"Pauli propagation can't run {op.name} on {len(op.wires)} wires. It takes rotations, "
            f"gates with up to {_MOST_CONTROLS} controls, and constant unitaries on up to "
            f"{_MOST_MATRIX_WIRES} wires. Use 'qgen.statevector'."
        )
    elif not is_unitary(matrix := np.asarray(op.matrix(), complex)):
        raise DeviceError(f"Pauli propagation can't run {op.name}, because it is not unitary.")
    elif len(op.wires) <= 2:
        yield Gate(_fixed(matrix), op.wires.labels, (), ())
    else:
        whole = qml.QubitUnitary(matrix, op.wires)
        yield from (gate for part in whole.decomposition() for gate in _gates(part))


@cachetools.cached(cachetools.LRUCache(maxsize=1024), lock=Lock())
def _is_plain(lowered: Lowered) -> bool:
    if any(len(factor.controls) > _MOST_CONTROLS for factor in lowered.factors):
        raise DeviceError(f"Pauli propagation takes gates with up to {_MOST_CONTROLS} controls.")
    return not holds_matrix(lowered)


def _is_constant(op: Operator) -> bool:
    return not op.batch_size and not any(
        qml.math.is_abstract(p) or qml.math.requires_grad(p) for p in op.data
    )


def _pauli_channel(op: Channel) -> Gate:
    if len(op.wires) <= 2:
        (gate,) = lower_with_channels([op])
        (factor,) = gate.lowered.factors
        if isinstance(factor, Transfer) and _is_diagonal(factor.matrix):
            return gate
    raise DeviceError(
        f"Pauli propagation can't run this {op.name}. It takes Pauli channels of constant strength "
        "on one or two wires, such as qml.DepolarizingChannel. Use 'qgen.mixed'."
    )


def _by_value(*arrays: np.ndarray) -> tuple[bytes, ...]:
    return tuple(np.asarray(array, complex).tobytes() for array in arrays)


def _remembered(function: Callable[..., Any]) -> Any:
    return cachetools.cached(cachetools.LRUCache(1024), key=_by_value, lock=Lock())(function)


@_remembered
def _fixed(matrix: np.ndarray) -> Lowered:
    return Lowered((Fixed(wires=tuple(range(len(matrix) // 2)), matrix=matrix),), ())


def pieces_of(factors: Sequence[Factor], is_loaded: bool) -> Iterator[Piece]:
    """Unless a state `is_loaded`, a wire's first gates become rotations, for a product state."""
    position, joined = 0, set[int]()
    while position < len(factors):
        factor, n_used = factors[position], 1
        pieces: Sequence[Piece]
        if isinstance(factor, Transfer):
            pieces = [Damping(factor.wires, tuple(factor.matrix.diagonal().round(14).tolist()))]
        elif (turned := _in_another_basis(*factors[position : position + 3])) is not None:
            pieces, n_used = turned, 3
        elif isinstance(factor, Phase):
            pieces = _of_phase(factor, np.eye(len(factor.signs))) or []
        else:
            assert isinstance(factor, Fixed)
            is_first = not is_loaded and len(factor.wires) == 1 and factor.wires[0] not in joined
            on_places = (_euler if is_first else _of_matrix)(factor.matrix)
            pieces = [_moved(piece, factor.wires) for piece in on_places]
        if len(factor.wires) > 1:
            joined.update(factor.wires)
        yield from pieces
        position += n_used


def _moved(piece: Piece, wires: Sequence[int]) -> Piece:
    return piece._replace(wires=tuple(wires[place] for place in piece.wires))


def _in_another_basis(*three: Factor) -> list[Rotation] | None:
    """The rotations of V · phase · V†. V alone would need more of them, and more terms."""
    match three:
        case Fixed() as before, Phase() as phase, Fixed() as after:
            is_together = before.wires == phase.wires == after.wires
            if is_together and _undoes(before.matrix, after.matrix):
                return _of_phase(phase, after.matrix)
    return None


@_remembered
def _undoes(a: np.ndarray, b: np.ndarray) -> bool:
    return np.abs(a @ b - np.eye(len(a))).max() < _ROUNDING


def _of_phase(phase: Phase, basis: np.ndarray) -> list[Rotation] | None:
    if (words := _commuting_words(np.array(phase.signs), basis)) is None:
        return None
    return [Rotation(phase.wires, word, -2 * c * phase.scale, phase.entry) for word, c in words]


@_remembered
def _commuting_words(values: np.ndarray, basis: np.ndarray) -> list[tuple[int, float]] | None:
    """The words and coefficients of basis · diag(values) · basis†, if the words commute."""
    paulis, generator = pauli_strings(len(basis) // 2), basis * values @ basis.conj().T
    coefficients = np.einsum("pij,ji->p", paulis, generator).real / len(basis)
    words = [word for word in range(1, len(paulis)) if abs(coefficients[word]) > _ROUNDING]
    if any(
        (paulis[a] @ paulis[b] - paulis[b] @ paulis[a]).any() for a, b in combinations(words, 2)
    ):
        return None
    return [(word, round(float(coefficients[word]), 14)) for word in words]


def _is_diagonal(matrix: np.ndarray) -> bool:
    return np.abs(matrix - np.diag(matrix.diagonal())).max() < _ROUNDING


@_remembered
def _of_matrix(matrix: np.ndarray) -> list[Piece]:
    """On the wires 0 and 1."""
    places = tuple(range(len(matrix) // 2))
    if (clifford := _as_clifford(matrix)) is not None:
        return [clifford]
    if len(places) == 1:
        return [_simplified(rotation) for rotation in _euler(matrix)]
    if _is_diagonal(matrix):
        words = _commuting_words(np.angle(matrix.diagonal()), np.eye(4))
        return [_simplified(Rotation(places, word, -2 * c)) for word, c in words]
    with qml.QueuingManager.stop_recording():
        gates = [op for op in qml.ops.two_qubit_decomposition(matrix, places) if op.wires]
        product = qml.matrix(qml.tape.QuantumScript(gates), wire_order=places)
    if np.abs(transfer_matrix(product[None]) - transfer_matrix(matrix[None])).max() > 1e-7:
        raise DeviceError("PennyLane's decomposition of a two-wire matrix is not accurate.")
    return [
        _moved(piece, op.wires.labels)
        for op in gates
        if op.name != "GlobalPhase"
        for piece in _of_matrix(op.matrix())
    ]


def _as_clifford(matrix: np.ndarray) -> Clifford | None:
    transfer = transfer_matrix(np.asarray(matrix, complex)[None])
    if np.abs(transfer - (whole := transfer.round())).max() > _ROUNDING:
        return None
    words, signs = np.abs(whole).argmax(1), whole.sum(1).astype(int)
    return Clifford(tuple(range(len(matrix) // 2)), tuple(words.tolist()), tuple(signs.tolist()))


def _simplified(rotation: Rotation) -> Piece:
    """A Clifford gate costs no terms."""
    paulis, half = pauli_strings(len(rotation.wires)), rotation.scale / 2
    matrix = np.cos(half) * paulis[0] - 1j * np.sin(half) * paulis[rotation.word]
    return _as_clifford(matrix) or rotation


@_remembered
def _euler(matrix: np.ndarray) -> list[Rotation]:
    """About Z, Y and Z."""
    special = matrix / np.sqrt(np.linalg.det(matrix) + 0j)
    (_, _), (low, high) = special
    total, difference = (np.angle(x) if abs(x) > _ROUNDING else 0.0 for x in (high, low))
    tilt = 2 * np.arctan2(abs(low), abs(high))
    if tilt < _ROUNDING:
        return [Rotation((0,), 3, float(2 * total))]
    angles = zip((3, 2, 3), (total - difference, tilt, total + difference), strict=True)
    return [Rotation((0,), word, float(angle)) for word, angle in angles if abs(angle) > _ROUNDING]
