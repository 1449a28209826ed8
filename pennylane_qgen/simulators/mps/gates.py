"""The gates of QCNN layers, as Pauli transfer matrices."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pennylane as qml
import torch
from pennylane.operation import Operator

from ...states.paulis import PAULIS
from ...templates import ConvLayer, PoolLayer
from ...templates.blocks import find_block
from .pauli import transfer_matrix

# Each is diagonal on its first wire, so it multiplies a bond by 4. Any other gate does so by 16.
_CONTROLLED = {"IsingZZ", "CZ", "CY", "CNOT", "CRX", "CRY", "CRZ", "CRot", "ControlledU3"}
# What such a gate can do to that wire: keep or swap (I, Z), and keep or turn (X, Y).
_CONTROL_BASIS = np.zeros((4, 4, 4))
_CONTROL_BASIS[[0, 0, 1, 1, 2, 2, 3, 3], [0, 3, 0, 3, 1, 2, 1, 2], [0, 3, 3, 0, 1, 2, 2, 1]] = (
    np.array([1, 1, 1, 1, 1, 1, 1, -1]) / np.sqrt(2)
)
_FULL_BASIS = np.eye(16).reshape(16, 4, 4)
# A gate's operator-Schmidt value below this may be lost to compression, and its gradient with it.
_WEAK = 0.004


@dataclass(frozen=True, eq=False)
class Unitary:
    """A one- or two-wire gate. Gates that share weights share one of these."""

    matrix: torch.Tensor
    is_controlled: bool = False

    @cached_property
    def transfer(self) -> torch.Tensor:
        return transfer_matrix(self.matrix)

    @cached_property
    def halves(self) -> tuple[torch.Tensor, torch.Tensor]:
        """A and B with transfer = Σ A[k] ⊗ B[k]. A is a fixed basis, so B is smooth."""
        basis = self.transfer.new_tensor(_CONTROL_BASIS if self.is_controlled else _FULL_BASIS)
        return basis, torch.einsum("kac,abcd->kbd", basis, self.transfer.reshape(4, 4, 4, 4))

    @cached_property
    def is_weak(self) -> bool:
        """Whether it entangles in fewer ways than a gate of its kind can."""
        regrouped = self.matrix.detach().reshape(2, 2, 2, 2).transpose(1, 2).reshape(4, 4)
        values = torch.linalg.svdvals(regrouped)
        return bool(values[1 if self.is_controlled else 3] < _WEAK * values[0])

    def nudged(self, angle: float) -> "Unitary":
        axes = PAULIS[3:] if self.is_controlled else PAULIS[1:]
        generator = self.matrix.new_tensor(sum(np.kron(pauli, pauli) for pauli in axes))
        return Unitary(self.matrix @ torch.matrix_exp(1j * angle * generator), self.is_controlled)


@dataclass(frozen=True)
class Gate:
    unitary: Unitary
    wires: tuple[Hashable, ...]


def layer_gates(layer: Operator, device: torch.device) -> Iterator[Gate]:
    """The gates of a layer, or the layer itself if it is a single gate."""
    options = layer.hyperparameters
    if isinstance(layer, ConvLayer):
        block = find_block(options["block"])
        size = block.n_weights
        for index, (a, b) in enumerate(ConvLayer.pairs(len(layer.wires), options["boundary"])):
            if index == 0 or not options["shared"]:
                weights = layer.data[0][index * size : (index + 1) * size]
                gates = _block_gates(
                    qml.tape.make_qscript(block)(weights, [0, 1]).operations, device
                )
            placing: dict[Hashable, Hashable] = {0: layer.wires[a], 1: layer.wires[b]}
            for gate in gates:
                yield Gate(gate.unitary, tuple(placing[wire] for wire in gate.wires))
    elif isinstance(layer, PoolLayer):
        for index, op in enumerate(layer.decomposition()):
            if index == 0 or not options["shared"]:
                unitary = _gate([op], device).unitary
            yield Gate(unitary, tuple(op.wires))
    else:
        ops = layer.decomposition() if len(layer.wires) > 2 else [layer]
        yield from (_gate([op], device) for op in ops)


def _block_gates(ops: list[Operator], device: torch.device) -> list[Gate]:
    """Everything from the first two-wire gate to the last becomes one gate."""
    ops = [op for op in ops if op.name not in ("GlobalPhase", "Barrier")]
    joint = [k for k, op in enumerate(ops) if len(op.wires) == 2]
    groups = [[op] for op in ops]
    if joint:
        groups[joint[0] : joint[-1] + 1] = [ops[joint[0] : joint[-1] + 1]]
    return [_gate(group, device) for group in groups]


def _gate(ops: Sequence[Operator], device: torch.device) -> Gate:
    wires = ops[0].wires
    matrix = torch.eye(2 ** len(wires), dtype=torch.complex128, device=device)
    for op in ops:
        matrix = torch.as_tensor(qml.matrix(op, wire_order=wires)).to(matrix) @ matrix
    return Gate(Unitary(matrix, len(ops) == 1 and ops[0].name in _CONTROLLED), tuple(wires))
