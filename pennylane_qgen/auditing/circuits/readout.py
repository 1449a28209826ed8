"""How a state is read: the observables, and the Clifford gates that only choose its strings."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cache

import numpy as np
import pennylane as qml
from pennylane.operation import Operator

from ...states.paulis import PAULIS
from .fusion import Block, Step

Word = dict[Hashable, str]

_CLIFFORDS = ("CNOT", "CZ", "CY", "SWAP", "Hadamard", "S", "PauliX", "PauliY", "PauliZ")


def split_readout(steps: Sequence[Step]) -> tuple[list[Step], list[Operator]]:
    """The steps before those gates, and the gates from the last to the first."""
    before, readout, taken = [], [], set[Hashable]()
    for step in reversed(steps):
        if taken.isdisjoint(step.wires) and _is_clifford(step):
            readout += reversed(gates_of(step))
        else:
            before.append(step)
            taken.update(step.wires)
    return before[::-1], readout


def is_read_by_qubit(observable: Operator | None) -> bool:
    """Whether each qubit can be measured alone, in one basis. Any other observable holds gates."""
    if observable is None or len(wires := observable.wires) < 2:
        return True
    if isinstance(observable, qml.Projector) and len(observable.data[0]) == len(wires):
        return True
    if (words := observable.pauli_rep) is None:
        tensor = qml.matrix(observable).reshape(2 * len(wires) * [2])
        cuts = (np.moveaxis(tensor, (k, len(wires) + k), (0, 1)) for k in range(len(wires)))
        return all(_has_one_axis(np.tensordot(PAULIS[1:], cut, 2).reshape(3, -1)) for cut in cuts)
    # For each wire, and each word on the other wires, the factors of X, Y and Z.
    factors: dict[Hashable, dict] = defaultdict(lambda: defaultdict(lambda: np.zeros(3, complex)))
    for word, factor in words.items():
        for wire, letter in word.items():
            factors[wire][frozenset(word.items() - {(wire, letter)})]["XYZ".index(letter)] = factor
    return all(_has_one_axis(np.array([*each.values()])) for each in factors.values())


def _has_one_axis(factors: np.ndarray) -> bool:
    sizes = np.linalg.svd(factors, compute_uv=False)
    return bool(sizes[1:].sum() <= 1e-5 * sizes[0])


def in_runs(steps: Sequence[Step]) -> list[list[Step]]:
    """The steps in an equivalent order. Clifford steps that no other gate parts share a list."""
    # Clifford steps have odd depths, and the others even ones.
    depths, layers = defaultdict[Hashable, int](int), defaultdict[int, list[Step]](list)
    for step in steps:
        depth = max((depths[wire] for wire in step.wires), default=0)
        depth += (depth + _is_clifford(step)) % 2
        depths.update(dict.fromkeys(step.wires, depth))
        layers[depth].append(step)
    runs: list[list[Step]] = []
    for depth, layer in sorted(layers.items()):
        runs += _connected(layer) if depth % 2 else [[step] for step in layer]
    return runs


def _connected(steps: list[Step]) -> list[list[Step]]:
    parts: list[tuple[set[Hashable], list[Step]]] = []
    for step in steps:
        met = [part for part in parts if not part[0].isdisjoint(step.wires)]
        parts = [part for part in parts if part[0].isdisjoint(step.wires)]
        wires = set(step.wires).union(*(part[0] for part in met))
        parts.append((wires, [*(each for part in met for each in part[1]), step]))
    return [run for _, run in parts]


def gates_of(step: Step) -> list[Operator]:
    return step.gates if isinstance(step, Block) else [step]


def _is_clifford(step: Step) -> bool:
    return all(gate.name in _CLIFFORDS for gate in gates_of(step))


def pulled_back(word: Word, readout: Sequence[Operator]) -> tuple[Word, float]:
    """The string, and its sign, that gives before the `readout` what `word` gives after it."""
    word, sign = dict(word), 1.0
    for gate in readout:
        if word.keys().isdisjoint(gate.wires):
            continue
        letters, flip = _conjugated(gate.name, "".join(word.get(w, "I") for w in gate.wires))
        word.update(zip(gate.wires, letters, strict=True))
        sign *= flip
    return {wire: letter for wire, letter in word.items() if letter != "I"}, sign


@cache
def _conjugated(name: str, letters: str) -> tuple[str, float]:
    wires, gate = range(len(letters)), getattr(qml, name).compute_matrix()
    string = qml.pauli.PauliWord(dict(enumerate(letters))).to_mat(wire_order=wires)
    turned = qml.pauli_decompose(gate.conj().T @ string @ gate, pauli=True)
    word, sign = max(turned.items(), key=lambda term: abs(term[1]))
    return "".join(word[wire] for wire in wires), float(np.sign(sign.real))
