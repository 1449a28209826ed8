"""A QCNN as a sequence of maps from a ring of sites to a shorter ring.

A stage groups the sites into cells, one for each pair of a layer. A cell's operator holds its own
gates and its halves of the gates that reach a neighbour, and traces out the wires that are done.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache

import torch
from pennylane.exceptions import DeviceError
from pennylane.operation import Operator

from ...templates import ConvLayer, PoolLayer
from ...templates.template import Template
from .gates import Gate, Unitary, layer_gates
from .pauli import emphasis

# This few wires are cheaper as a dense tensor than as a ring.
DENSE_WIRES = 4
_MOST_CELL_WIRES = 3

Wires = tuple[Hashable, ...]
# A unitary on positions in a cell. A half-gate adds which half it is, and which bond it widens.
_Action = tuple[Unitary, tuple[int, ...], tuple[int, int] | None]


def unsupported(what: str) -> DeviceError:
    return DeviceError(
        f"qgen.mps can't run {what}. It takes a state, then QCNN layers along the chain, and "
        "measures a few output wires. Use 'qgen.statevector' for other circuits, or "
        "'default.tensor' if they have many qubits."
    )


@dataclass(frozen=True)
class Plan:
    """Each stage lists its cells, as indices into `operators`.

    An operator has axes (left bond, output, input, right bond). The last is a matrix instead, which
    takes the wires that the stages leave to the results.
    """

    stages: list[list[int]]
    operators: list[torch.Tensor]


class Planner:
    """Makes one plan. It notes weak gates between cells, and turns them by `nudge`."""

    def __init__(self, device: torch.device, nudge: float = 0.0) -> None:
        self.device, self.nudge, self.is_weak = device, nudge, False
        self.stages: list[list[int]] = []
        self.cells: dict[tuple, int] = {}
        self._nudged = cache(lambda unitary: unitary.nudged(nudge))

    def plan(
        self, layers: Sequence[Operator], chain: Wires, measured: Wires, readout: torch.Tensor
    ) -> Plan:
        """The last operator ends with `readout`, a matrix on the `measured` wires."""
        groups = _group(layers)

        def still_needed(wires: Wires, step: int) -> Wires:
            used = {*measured, *(w for group in groups[step:] for op in group for w in op.wires)}
            return tuple(wire for wire in wires if wire in used)

        live, done = still_needed(chain, 0), 0
        if live != chain:
            self._add_stage([(wire,) for wire in chain], [], live)
        while len(live) > DENSE_WIRES and done < len(groups):
            cells = _cells(live, groups[done][0])
            live = still_needed(live, done + 1)
            self._add_stage(cells, groups[done], live)
            done += 1
        self._add_stage([live], [op for group in groups[done:] for op in group], measured, True)
        operators = [self._operator(*cell) for cell in self.cells]
        return Plan(
            self.stages[:-1], [*operators, readout @ operators[self.stages[-1][0]][0, ..., 0]]
        )

    def _add_stage(
        self, cells: list[Wires], layers: list[Operator], kept: Wires, reorder: bool = False
    ) -> None:
        home = {wire: (index, k) for index, cell in enumerate(cells) for k, wire in enumerate(cell)}
        actions: list[list[_Action]] = [[] for _ in cells]
        for layer in layers:
            for gate in layer_gates(layer, self.device):
                owners, positions = zip(*(home[wire] for wire in gate.wires), strict=True)
                if owners[0] == owners[-1]:
                    actions[owners[0]].append((gate.unitary, positions, None))
                    continue
                unitary, right_half = self._crossing(gate), _half_on_the_right(gate, layer)
                for half in (0, 1):
                    bond = int(half != right_half)
                    actions[owners[half]].append((unitary, (positions[half],), (half, bond)))
        stage, is_kept = [], set(kept)
        for cell, todo in zip(cells, actions, strict=True):
            outputs = kept if reorder else [wire for wire in cell if wire in is_kept]
            key = len(cell), tuple(todo), tuple(map(cell.index, outputs))
            stage.append(self.cells.setdefault(key, len(self.cells)))
        self.stages.append(stage)

    def _crossing(self, gate: Gate) -> Unitary:
        self.is_weak |= gate.unitary.is_weak
        return self._nudged(gate.unitary) if self.nudge and gate.unitary.is_weak else gate.unitary

    def _operator(
        self, size: int, actions: Sequence[_Action], outputs: Sequence[int]
    ) -> torch.Tensor:
        # Axes: each wire, then the input, the left bond and the right bond.
        tensor = torch.diag(torch.tensor(1 / emphasis(size), device=self.device))
        tensor = tensor.reshape(*[4] * size, -1, 1, 1)
        for unitary, positions, crossing in actions:
            axes = list(range(len(positions)))
            front = tensor.movedim(positions, axes)
            if crossing is None:
                front = (unitary.transfer @ front.reshape(4 ** len(axes), -1)).view(front.shape)
            else:
                half, bond = crossing
                front = torch.tensordot(unitary.halves[half], front, 1).movedim(0, bond - 2)
                front = front.flatten(bond - 3, bond - 2)
            tensor = front.movedim(axes, positions)
        traced = [position for position in range(size) if position not in outputs]
        tensor = tensor.permute(*traced, size + 1, *outputs, size, size + 2)[(0,) * len(traced)]
        tensor = tensor.reshape(len(tensor), 4 ** len(outputs), 4**size, -1)
        return tensor * tensor.new_tensor(emphasis(len(outputs)))[:, None, None]


def _group(layers: Sequence[Operator]) -> list[list[Operator]]:
    """Each convolution, with the pooling that follows it."""
    groups: list[list[Operator]] = []
    for layer in layers:
        pools_last = groups and isinstance(layer, PoolLayer) and layer.wires == groups[-1][0].wires
        if groups and (pools_last or not isinstance(layer, Template)):
            groups[-1].append(layer)
        else:
            groups.append([layer])
    return groups


def _cells(live: Wires, layer: Operator) -> list[Wires]:
    """The layer's pairs. A wire that sits the layer out rides with the next pair."""
    pair_of = {wire: position // 2 for position, wire in enumerate(layer.wires)}
    if tuple(wire for wire in live if wire in pair_of) != tuple(layer.wires):
        raise unsupported(f"{layer.name} on wires that are not in the state's order")
    cells: list[Wires] = [() for _ in range(max(pair_of.values()) + 1)]
    current = len(cells) - 1
    for wire in reversed(live):
        current = pair_of.get(wire, current)
        cells[current] = (wire, *cells[current])
    if max(map(len, cells)) > _MOST_CELL_WIRES:
        raise unsupported(f"{layer.name} while so many wires between its own are still in use")
    return cells


def _half_on_the_right(gate: Gate, layer: Operator) -> int:
    """Which of the gate's wires lies to the right of the bond that it crosses."""
    if not isinstance(layer, ConvLayer):
        raise unsupported(f"{layer.name} between the pairs of a layer")
    first, second = map(layer.wires.index, gate.wires)
    return int((first + 1) % len(layer.wires) == second)
