"""A circuit as one-qubit gates and blocks, in which the spelling of a gate no longer shows."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import TypeAlias

import pennylane as qml
from pennylane.operation import Channel, Operator, StatePrepBase
from pennylane.tape import QuantumScript

from ..._operators import unscaled
from ...templates import ClusterGroundState, ControlledU3, PrepareStates

# These load the input, which is the data and not the model.
INPUTS = (
    StatePrepBase,
    PrepareStates,
    ClusterGroundState,
    qml.MottonenStatePreparation,
    qml.QubitDensityMatrix,
    qml.MPSPrep,
)
WITHOUT_EFFECT = (qml.Identity, qml.GlobalPhase, qml.Barrier, qml.Snapshot)
# These are gates, although they are made of others. Their one-qubit parts mean nothing alone.
_WHOLE_GATES = (qml.ops.Controlled, ControlledU3)
# Each is a one-qubit rotation and a two-qubit one, which is how other libraries spell it.
_PARTLY_LOCAL = (qml.CRX, qml.CRY, qml.CRZ, qml.ControlledPhaseShift)
_WIDEST_BLOCK = 6


@dataclass(eq=False)
class Block:
    """Gates on several qubits that follow each other on the same wires, and all between them."""

    wires: list[Hashable]
    gates: list[Operator]

    def runs(self) -> list[list[Operator]]:
        """Its gates, in runs that are in turn on several qubits and on one."""
        return [list(run) for _, run in groupby(self.gates, is_joint)]

    def is_layer(self, run: list[Operator]) -> bool:
        """One-qubit gates on every wire are a layer of the model. On fewer, they spell a gate."""
        return not is_joint(run[0]) and len({gate.wires[0] for gate in run}) == len(self.wires)


Step: TypeAlias = Operator | Block


def fused(operations: Iterable[Operator]) -> list[Step]:
    """So CNOT, RZ, CNOT is one block, as ``IsingZZ`` is. Templates are opened first."""
    steps: list[Step | None] = []
    # For each wire, the positions of its steps.
    history: dict[Hashable, list[int]] = defaultdict(list)
    for gate in (gate for op in operations for gate in _opened(op)):
        if is_joint(gate) and (_extend(gate, steps, history) or _enclose(gate, steps, history)):
            continue
        for wire in gate.wires:
            history[wire].append(len(steps))
        steps.append(Block(list(gate.wires), [gate]) if is_joint(gate) else gate)
    return [step for step in steps if step is not None]


def respelled(tape: QuantumScript) -> QuantumScript:
    """With controlled rotations as CNOTs and rotations, so that a twin keeps their local part."""
    with qml.QueuingManager.stop_recording():
        gates = [gate for op in tape.operations for gate in _opened(op)]
        parts = (g.decomposition() if isinstance(g, _PARTLY_LOCAL) else [g] for g in gates)
        return tape.copy(operations=[part for each in parts for part in each])


def is_joint(gate: Operator) -> bool:
    """Whether it is a unitary gate on several qubits."""
    others = (*INPUTS, *WITHOUT_EFFECT, Channel, qml.ops.Conditional)
    return len(gate.wires) > 1 and not isinstance(gate, others)


def _extend(gate: Operator, steps: list, history: dict[Hashable, list[int]]) -> bool:
    """Add `gate` to a block on its own wires, if only one-qubit gates came since."""
    tails = {wire: _tail(steps, history[wire]) for wire in gate.wires}
    heads = {history[w][-1 - n] if n < len(history[w]) else None for w, n in tails.items()}
    if len(heads) > 1 or (head := heads.pop()) is None or not isinstance(steps[head], Block):
        return False
    if len(steps[head].wires) != len(gate.wires):
        return False
    for position in sorted(history[wire].pop() for wire, n in tails.items() for _ in range(n)):
        steps[head].gates.append(steps[position])
        steps[position] = None
    steps[head].gates.append(gate)
    return True


def _enclose(gate: Operator, steps: list, history: dict[Hashable, list[int]]) -> bool:
    """Fuse a ladder, in which the same fixed gate stands directly before and after a block."""
    if gate.num_params or len(gate.wires) != 2 or not all(history[w] for w in gate.wires):
        return False
    outer, inner = sorted(gate.wires, key=lambda wire: history[wire][-1])
    before, middle = history[outer][-1], history[inner][-1]
    first, block = steps[before], steps[middle]
    if history[inner][-2:] != [before, middle] or not isinstance(first, Block):
        return False
    is_mirror = [(op.name, op.wires) for op in first.gates] == [(gate.name, gate.wires)]
    if not (is_mirror and isinstance(block, Block) and len(block.wires) < _WIDEST_BLOCK):
        return False
    block.wires, block.gates = [outer, *block.wires], [*first.gates, *block.gates, gate]
    steps[before], history[outer][-1] = None, middle
    del history[inner][-2]
    return True


def _tail(steps: list, positions: list[int]) -> int:
    """How many plain one-qubit gates a wire ends in."""
    for count, position in enumerate(reversed(positions)):
        step, others = steps[position], (Block, *INPUTS, Channel, qml.ops.Conditional)
        if isinstance(step, others) or len(step.wires) > 1 or not step.has_matrix:
            return count
    return len(positions)


def _opened(op: Operator) -> Iterator[Operator]:
    if isinstance(op, qml.ops.Conditional) and len(op.wires) > 1:
        yield from (qml.ops.Conditional(op.meas_val, gate) for gate in _opened(op.base))
    elif not is_joint(op):
        yield op
    elif isinstance(op, qml.ops.Adjoint):
        yield from (qml.adjoint(gate, lazy=False) for gate in reversed(list(_opened(op.base))))
    elif _is_one_gate(op := unscaled(op)):
        yield op
    else:
        yield from (gate for part in op.decomposition() for gate in _opened(part))


def _is_one_gate(op: Operator) -> bool:
    if isinstance(op, qml.PauliRot):
        return len(op.hyperparameters["pauli_word"].replace("I", "")) > 1
    is_elementary = type(op).__module__.startswith("pennylane.ops.qubit")
    return is_elementary or isinstance(op, _WHOLE_GATES) or not op.has_decomposition
