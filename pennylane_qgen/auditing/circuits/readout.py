"""Fixed Clifford gates at the end of a circuit, which only choose which strings are read."""

from collections.abc import Hashable, Sequence
from functools import cache

import numpy as np
import pennylane as qml
from pennylane.operation import Operator

from .fusion import Block, Step

Word = dict[Hashable, str]

_CLIFFORDS = ("CNOT", "CZ", "CY", "SWAP", "Hadamard", "S", "PauliX", "PauliY", "PauliZ")


def split_readout(steps: Sequence[Step]) -> tuple[list[Step], list[Operator]]:
    """The steps before those gates, and the gates from the last to the first."""
    before, readout, taken = [], [], set[Hashable]()
    for step in reversed(steps):
        gates = step.gates if isinstance(step, Block) else [step]
        if taken.isdisjoint(step.wires) and all(gate.name in _CLIFFORDS for gate in gates):
            readout += reversed(gates)
        else:
            before.append(step)
            taken.update(step.wires)
    return before[::-1], readout


def pulled_back(word: Word, readout: Sequence[Operator]) -> tuple[Word, float]:
    """The string, and its sign, that gives before the `readout` what `word` gives after it."""
    word, sign = dict(word), 1.0
    for gate in readout:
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
