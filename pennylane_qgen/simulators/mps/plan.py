"""A schedule as numbers: one real tensor for each cell, differentiable in the gates' parameters."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch

from .gates import GateBatch, form_of
from .reach import DiscountedGate, Limits, has_term_above
from .schedule import LEFT, RIGHT, Cell, FusedGate, Stage, Step

# Most circuits read few-body operators, so compression favours them. A row has the discounts on
# each X, Y and Z in the state and after a stage. Nearer the measurement, more sites matter at once.
# The first row is taken within whose limits all the terms of the observables stay.
_DISCOUNTS = [
    ((0.2, 0.4), Limits(2000, 20)),
    ((0.3, 0.5), Limits(300, 10)),
    ((0.45, 0.6), Limits(100, 5)),
]


@dataclass(frozen=True)
class Operand:
    """An array, and its place among a plan's `numbers`."""

    array: np.ndarray
    place: slice


@dataclass(frozen=True)
class Plan:
    """The cells of each stage, with axes (left bond, outputs, right bond, inputs), and a readout.

    The readout is a matrix on the wires that are left, whose first row is the trace. `strengths`
    holds that of each stage's faintest crossing, as in `Halves`. `discount` is the one that the
    first stage expects of the state.
    """

    numbers: torch.Tensor
    stages: list[list[Operand]]
    readout: Operand
    strengths: list[float]
    discount: float


def make_plan(
    stages: Sequence[Stage], top: Cell, rows: np.ndarray, tolerance: float, nudge: float = 0.0
) -> Plan:
    """`rows` are observables on the outputs of `top`. `nudge` is that of `GateBatch.halves`."""
    matrices = _Matrices([*(cell for stage in stages for cell in stage.cells), top])
    strengths = [matrices.add_crossings(stage, nudge) for stage in stages]
    pieces: list[torch.Tensor] = []
    for discounts, limits in _DISCOUNTS:
        backwards = matrices.backwards(stages, top, discounts)
        if not has_term_above(limits, rows[1:], top.outputs, backwards, tolerance):
            break
    else:
        discounts = 1.0, 1.0

    def operands(
        cells: Sequence[Cell], level: int, rows: np.ndarray | None = None
    ) -> list[Operand]:
        found = {}
        for indices in _grouped(map(matrices.form_of_cell, cells)):
            alike = [cells[index] for index in indices]
            outputs = np.diag(_scales(alike[0].outputs, discounts[1])) if rows is None else rows
            tensor = matrices.cells(alike, outputs)
            tensor = tensor / torch.tensor(_scales(alike[0].wires, discounts[level > 0]))
            start = sum(map(len, pieces))
            for index, array in zip(indices, tensor.numpy(force=True), strict=True):
                found[index] = Operand(array, slice(start, start := start + array.size))
            pieces.append(tensor.flatten())
        return [found[index] for index in range(len(cells))]

    cells = [operands(stage.cells, level) for level, stage in enumerate(stages)]
    (readout,) = operands([top], len(stages), rows)
    readout = Operand(readout.array[0, :, 0], readout.place)
    return Plan(torch.cat(pieces), cells, readout, strengths, discounts[0])


def _scales(wires: Sequence[Hashable], discount: float) -> np.ndarray:
    return reduce(np.kron, [np.sqrt([1, *[discount] * 3])] * len(wires), np.ones(1))


def _grouped(forms: Sequence[Hashable] | map) -> list[list[int]]:
    groups = defaultdict(list)
    for index, form in enumerate(forms):
        groups[form].append(index)
    return list(groups.values())


class _Matrices:
    """The matrix of each step, as a row of a table that holds all those of its form."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        self.tables: list[torch.Tensor] = []
        self.places: dict[tuple[FusedGate, int | None], tuple[int, int]] = {}
        gates = [step.gate for cell in cells for step in cell.steps if step.side is None]
        for indices in _grouped([form_of(gate, gate.wires) for gate in gates]):
            alike = [gates[index] for index in indices]
            self._add(alike, None, GateBatch(alike, alike[0].wires).transfer())

    def add_crossings(self, stage: Stage, nudge: float) -> float:
        """Returns the least strength."""
        crossings, strength = list(stage.crossings.values()), 1.0
        for indices in _grouped([form_of(*crossing) for crossing in crossings]):
            alike = [crossings[index].gate for index in indices]
            halves = GateBatch(alike, crossings[indices[0]].wires).halves(nudge)
            for side, table in enumerate(halves.sides):
                self._add(alike, side, table)
            strength = min(strength, halves.strength)
        return strength

    def backwards(
        self, stages: Sequence[Stage], top: Cell, discounts: tuple[float, float]
    ) -> Iterator[DiscountedGate]:
        """Every gate, from the last to the first."""
        tables = [table.numpy(force=True) for table in self.tables]

        def matrix(gate: FusedGate, side: int | None) -> np.ndarray:
            table, row = self.places[gate, side]
            return tables[table][row]

        last = Stage([top], gates=[step.gate for step in top.steps])
        for level, stage in reversed([*enumerate([*stages, last])]):
            borders = dict(stage.crossings.values())
            for gate in reversed(stage.gates):
                if gate in borders:
                    whole = np.einsum("kab,kcd->acbd", matrix(gate, LEFT), matrix(gate, RIGHT))
                    yield DiscountedGate(borders[gate], whole.reshape(16, 16), discounts[level > 0])
                else:
                    yield DiscountedGate(gate.wires, matrix(gate, None), discounts[level > 0])

    def form_of_cell(self, cell: Cell) -> Hashable:
        steps = [(self.places[step[:2]][0], *_positions(step, cell)) for step in cell.steps]
        return len(cell.wires), *map(cell.wires.index, cell.outputs), *steps

    def cells(self, alike: Sequence[Cell], outputs: np.ndarray) -> torch.Tensor:
        """Cells of one form, built from the rows `outputs` backwards, which keeps them small."""
        cell, size = alike[0], len(alike[0].wires)
        kept = [cell.wires.index(wire) for wire in cell.outputs]
        start = np.zeros((len(outputs), 4 ** len(kept), 4 ** (size - len(kept))))
        # Tracing out a wire keeps its entry 0.
        start[..., 0] = outputs
        order = np.argsort([*kept, *(k for k in range(size) if k not in kept)])
        start = start.reshape(-1, *[4] * size).transpose(0, *(order + 1))
        # Axes: the cell, the left bond, the output, the right bond, and each wire.
        tensor = torch.tensor(start)[None, None, :, None].expand(len(alike), *[-1] * (size + 3))
        for steps in reversed([*zip(*(each.steps for each in alike), strict=True)]):
            tables, rows = zip(*(self.places[step[:2]] for step in steps), strict=True)
            axes = [4 + position for position in _positions(steps[0], cell)]
            tensor = _before(tensor, self.tables[tables[0]][list(rows)], axes, steps[0].side)
        return tensor.flatten(4)

    def _add(self, gates: Sequence[FusedGate], side: int | None, table: torch.Tensor) -> None:
        self.places |= {(gate, side): (len(self.tables), row) for row, gate in enumerate(gates)}
        self.tables.append(table)


def _positions(step: Step, cell: Cell) -> list[int]:
    return [*map(cell.wires.index, step.gate.wires if step.side is None else [step.wire])]


def _before(
    tensor: torch.Tensor, matrices: torch.Tensor, axes: list[int], side: int | None
) -> torch.Tensor:
    """Each cell of `tensor` with a gate in front, or with a half that opens one of its bonds."""
    last = [*range(-len(axes), 0)]
    moved = tensor.movedim(axes, last)
    rows = moved.reshape(len(moved), -1, matrices.shape[-1])
    if side is None:
        return (rows @ matrices).view(moved.shape).movedim(last, axes)
    opened = (rows[:, None] @ matrices).view(len(moved), -1, *moved.shape[1:])
    # The half on the left of a border has it on its right.
    bond = 3 if side == LEFT else 1
    return opened.squeeze(bond + 1).movedim(1, bond).movedim(last, axes)
