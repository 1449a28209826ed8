"""Entanglement that a circuit makes, and later takes back, as when its gates cancel.

The replay without correlations loses for good what the real circuit gets back, so it is then no
fair rival. This looks at the exact states, so the spelling of the gates doesn't matter.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import pennylane as qml
from pennylane.operation import Channel, Operator
from pennylane.tape import QuantumScript

from ...devices.rewriting import without_mid_measurements
from .fusion import INPUTS, WITHOUT_EFFECT, fused, is_joint
from .readout import gates_of, in_runs

MOST_WIRES = 16

_ROWS, _WIDEST_MATRIX = 8, 8
# A qubit is back if its purity fell by the first of these, and regained all but the second share.
_LEAST_FALL, _LEFT = 1e-3, 0.05

# For each run of gates that joins qubits, and each wire of it, the purities: (joint gates, rows).
_Purities = list[dict[Hashable, np.ndarray]]


def undoes_entanglement(tapes: Sequence[QuantumScript]) -> bool | None:
    """Whether any qubit gets back a purity that it had lost. None if a tape is too wide to know."""
    alike: dict[tuple, list[QuantumScript]] = defaultdict(list)
    for tape in map(without_mid_measurements, tapes):
        if tape.num_wires > MOST_WIRES:
            return None
        # Two templates of one name may hold other gates.
        gates = (gate for step in fused(tape.operations) for gate in gates_of(step))
        alike[tuple((gate.name, gate.wires) for gate in gates)].append(tape)
    rng = np.random.default_rng(0)
    for group in alike.values():
        # One row may return by chance, but several don't together.
        numbers, counts = np.unique(rng.integers(len(group), size=_ROWS), return_counts=True)
        parts = [_purities(group[k], n, rng) for k, n in zip(numbers, counts, strict=True)]
        runs = zip(*parts, strict=True)
        if _returns([{w: np.hstack([each[w] for each in run]) for w in run[0]} for run in runs]):
            return True
    return False


def _returns(purities: _Purities) -> bool:
    histories: dict[Hashable, list[np.ndarray]] = defaultdict(lambda: [np.ones(_ROWS)])
    for run in purities:
        before = sorted((histories[wire] for wire in run), key=lambda each: each[-1].sum())
        # The replay follows a run exactly, so only what was lost before it can come back in it.
        for purity in zip(*run.values(), strict=True):
            after = dict(zip(run, purity, strict=True))
            wires = sorted(after, key=lambda wire: after[wire].sum())
            is_swap = np.allclose([each[-1] for each in before], [after[w] for w in wires], 0, 1e-6)
            if not is_swap and any(_is_back(after[wire], histories[wire]) for wire in run):
                return True
        # A swap moves a qubit, with all that it has been through.
        longer = [[*histories[wire], after[wire]] for wire in wires]
        histories.update(zip(wires, before if is_swap else longer, strict=True))
    return False


def _is_back(purity: np.ndarray, history: list[np.ndarray]) -> bool:
    changes = purity - np.array(history)
    # For each earlier purity, how far below the present one it has been since.
    deepest = np.maximum.accumulate(_size(changes.clip(0))[::-1])[::-1]
    return bool(((deepest > _LEAST_FALL) & (_size(changes) < _LEFT * deepest)).any())


def _size(changes: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(changes).mean(1))


def _purities(tape: QuantumScript, n_rows: int, rng: np.random.Generator) -> _Purities:
    rows = np.resize(rng.permutation(tape.batch_size or 1), n_rows)
    state = np.zeros((n_rows, *tape.num_wires * [2]), complex)
    state.reshape(n_rows, -1)[:, 0] = 1
    found = []
    for run in in_runs(fused(tape.operations)):
        gates = [gate for step in run for gate in gates_of(step)]
        joined = dict.fromkeys(wire for gate in filter(is_joint, gates) for wire in gate.wires)
        stages = [{w: _purity(state, tape.wires.index(w)) for w in joined}]
        for gate in gates:
            for wires, matrices in _unitaries(gate, rows, rng):
                axes, ends = [1 + k for k in tape.wires.indices(wires)], range(1, 1 + len(wires))
                moved = np.moveaxis(state, axes, ends)
                moved = (matrices @ moved.reshape(n_rows, 2 ** len(wires), -1)).reshape(moved.shape)
                state = np.moveaxis(moved, ends, axes)
            if is_joint(gate):
                changed = {w: _purity(state, tape.wires.index(w)) for w in gate.wires}
                stages.append(stages[-1] | changed)
        if joined:
            found.append({w: np.array([each[w] for each in stages[1:]]) for w in joined})
    return found


def _unitaries(gate: Operator, rows: np.ndarray, rng: np.random.Generator) -> Iterator[tuple]:
    """Wires and matrices. Noise is left out, and an input state becomes a random product state."""
    if isinstance(gate, INPUTS) and not isinstance(gate, qml.BasisState):
        for wire in gate.wires:
            yield [wire], qml.Rot.compute_matrix(*rng.uniform(0, 2 * np.pi, (3, len(rows))))
    elif isinstance(gate, qml.BasisState):
        for wire, bits in zip(gate.wires, gate.data[0].reshape(-1, len(gate.wires)).T, strict=True):
            yield [wire], qml.RX.compute_matrix(np.pi * bits[rows % len(bits)])
    elif len(gate.wires) > _WIDEST_MATRIX and is_joint(gate):
        yield from (each for part in gate.decomposition() for each in _unitaries(part, rows, rng))
    elif not isinstance(gate, (Channel, *WITHOUT_EFFECT)):
        matrix = qml.matrix(gate)
        yield gate.wires, matrix[rows] if matrix.ndim == 3 else matrix


def _purity(state: np.ndarray, position: int) -> np.ndarray:
    halves = np.moveaxis(state, 1 + position, 1).reshape(len(state), 2, -1)
    qubit = halves @ halves.conj().swapaxes(1, 2)
    return np.square(np.abs(qubit)).sum((1, 2)) / np.abs(qubit.trace(0, 1, 2)) ** 2
