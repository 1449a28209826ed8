"""Sorting a flat list of gates and channels into stages, each of which shortens the chain.

A stage cuts the ring of wires that are still in use into cells of neighbours. It takes the gates
inside the cells and one gate across each border, and traces out the wires that are done. For a QCNN
that is one level. Only wires are looked at here, and no matrix is computed.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pennylane.exceptions import DeviceError
from pennylane.operation import Channel, Operation, Operator, StatePrepBase

from ..._operators import unscaled
from ...templates import ClusterGroundState, PrepareStates
from ..circuits.lowering import SMALL_GATES, is_unitary, matrix_inside

# This few wires are cheaper as a dense tensor than as a ring.
DENSE_WIRES = 4
# A QCNN needs one for each convolution. A staircase of gates would need one for each pair of wires.
MOST_STAGES = 64
LEFT, RIGHT = 0, 1

Wires = tuple[Hashable, ...]


def unsupported(what: str) -> DeviceError:
    return DeviceError(
        f"qgen.mps can't run {what}. It takes a state, then layers of gates and channels on "
        "neighbouring wires, as in a QCNN, and measures a few wires. Use 'qgen.statevector' for "
        "other circuits, or 'default.tensor' if they have many qubits."
    )


@dataclass(eq=False)
class FusedGate:
    """One operation on one wire, or a run of them on a pair, from one two-wire gate to another."""

    wires: Wires
    ops: list[Operator]


class Crossing(NamedTuple):
    """A gate across a border, and its wires on the left and on the right of that."""

    gate: FusedGate
    wires: Wires


class Step(NamedTuple):
    """A gate in a cell, or the half of a crossing on one `side` of its border."""

    gate: FusedGate
    side: int | None = None
    wire: Hashable = None


@dataclass
class Cell:
    wires: Wires
    steps: list[Step] = field(default_factory=list)
    outputs: Wires = ()


@dataclass
class Stage:
    cells: list[Cell]
    # By the index of the cell on the right of the border.
    crossings: dict[int, Crossing] = field(default_factory=dict)
    # Those in the cells and those across the borders, in the circuit's order.
    gates: list[FusedGate] = field(default_factory=list)


def schedule(ops: Iterable[Operator], chain: Wires, measured: Wires) -> tuple[list[Stage], Cell]:
    """The stages, and the cell that takes the few wires that they leave to the `measured` ones."""
    gates = _fused(_light_cone(list(_elementary(ops)), measured))
    stages: list[Stage] = []
    live = chain
    while len(live) > DENSE_WIRES:
        stage = Stage(_cells(live, gates))
        rest = _fill(stage, gates, measured)
        needed = {*measured, *(wire for gate in rest for wire in gate.wires)}
        if len(rest) == len(gates) and len(needed) == len(live):
            raise unsupported(f"{rest[0].ops[0].name} on {rest[0].wires}, which are far apart")
        if len(stages) == MOST_STAGES:
            raise unsupported(f"a circuit that takes more than {MOST_STAGES} rounds of gates")
        for cell in stage.cells:
            cell.outputs = tuple(wire for wire in cell.wires if wire in needed)
        stages.append(stage)
        live, gates = tuple(wire for wire in live if wire in needed), rest
    return stages, Cell(live, [Step(gate) for gate in gates], measured)


def _elementary(ops: Iterable[Operator]) -> Iterator[Operator]:
    for op in ops:
        if op.name in ("GlobalPhase", "Barrier", "Identity"):
            continue
        if isinstance(op, StatePrepBase | PrepareStates | ClusterGroundState):
            raise unsupported(f"{op.name} after the start of a circuit")
        if _changes_norm(op):
            raise unsupported("a postselection, or another operation that changes the norm")
        is_gate = isinstance(op, Operation) and op.has_matrix
        if len(op.wires) in (1, 2) and (is_gate or isinstance(op, Channel)):
            yield op
        elif (op := unscaled(op)).has_decomposition:
            yield from _elementary(op.decomposition())
        else:
            raise unsupported(f"{op.name} on {len(op.wires)} wires")


def _changes_norm(op: Operator) -> bool:
    """A wide operation is left to its decomposition, unless that takes a matrix to be unitary."""
    if op.name == "Projector":
        return True
    judged = op if len(op.wires) <= 2 else matrix_inside(op)
    if judged is None or type(judged) in SMALL_GATES or not judged.has_matrix:
        return False
    return not is_unitary(judged.matrix())


def _light_cone(ops: Sequence[Operator], measured: Wires) -> list[Operator]:
    """The operations that can change the result."""
    reached, kept = set(measured), []
    for op in reversed(ops):
        if not reached.isdisjoint(op.wires.labels):
            reached.update(op.wires.labels)
            kept.append(op)
    return kept[::-1]


def _fused(ops: Sequence[Operator]) -> list[FusedGate]:
    gates: list[FusedGate] = []
    latest: dict[Hashable, FusedGate] = {}
    # One-wire operations wait for the next gate on their wire, which may take them in.
    waiting: dict[Hashable, list[Operator]] = {}
    for op in ops:
        wires = op.wires.labels
        if len(wires) == 1:
            waiting.setdefault(wires[0], []).append(op)
            continue
        before = [each for wire in wires for each in waiting.pop(wire, [])]
        if wires[0] in latest and latest[wires[0]] is latest.get(wires[1]):
            latest[wires[0]].ops += [*before, op]
        else:
            gates += [
                *(FusedGate(each.wires.labels, [each]) for each in before),
                FusedGate(wires, [op]),
            ]
            latest |= dict.fromkeys(wires, gates[-1])
    return gates + [FusedGate((wire,), [op]) for wire, rest in waiting.items() for op in rest]


def _cells(live: Wires, gates: Sequence[FusedGate]) -> list[Cell]:
    """A cell for each pair that is ready for a gate, and one for each other wire."""
    position = {wire: k for k, wire in enumerate(live)}
    ends: dict[int, int] = {}
    busy: set[Hashable] = set()
    for gate in gates:
        if len(gate.wires) == 2:
            first, last = sorted(position[wire] for wire in gate.wires)
            if busy.isdisjoint(gate.wires) and last - first <= 2:
                ends[first] = last
            busy.update(gate.wires)
    groups: list[Wires] = []
    start = 0
    while start < len(live):
        # A wire that sits a level out rides with the next pair, so that no gate passes over a cell.
        rides = start not in ends and ends.get(start + 1) == start + 2
        end = start + 2 if rides else ends.get(start, start)
        groups.append(live[start : end + 1])
        start = end + 1
    if len(groups[-1]) == 1 and len(groups[-2]) == 2:
        groups[-2:] = [groups[-2] + groups[-1]]
    return [Cell(wires) for wires in groups]


def _fill(stage: Stage, gates: Sequence[FusedGate], measured: Wires) -> list[FusedGate]:
    """Give the stage every gate that it can take, and return the others."""
    cells, rest = stage.cells, []
    home = {wire: index for index, cell in enumerate(cells) for wire in cell.wires}
    uses = Counter([*measured, *(w for gate in gates if len(gate.wires) == 2 for w in gate.wires)])
    blocked: set[Hashable] = set()
    crossed: set[Hashable] = set()

    def place(gate: FusedGate) -> bool:
        first, last = gate.wires[0], gate.wires[-1]
        if home[first] == home[last]:
            # After a crossing, a pair only pools. Any other gate starts the next stage's cells.
            if first != last and crossed & {first, last} and min(uses[first], uses[last]) > 1:
                return False
            cells[home[first]].steps.append(Step(gate))
            return True
        for left, right in sorted([(first, last), (last, first)], key=lambda pair: home[pair[0]]):
            if (home[left] + 1) % len(cells) == home[right] and home[right] not in stage.crossings:
                stage.crossings[home[right]] = Crossing(gate, (left, right))
                cells[home[left]].steps.append(Step(gate, LEFT, left))
                cells[home[right]].steps.append(Step(gate, RIGHT, right))
                crossed.update(gate.wires)
                return True
        return False

    for gate in gates:
        if not (blocked.isdisjoint(gate.wires) and place(gate)):
            blocked.update(gate.wires)
            rest.append(gate)
            continue
        stage.gates.append(gate)
        if len(gate.wires) == 2:
            uses.subtract(gate.wires)
    return rest
