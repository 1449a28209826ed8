"""The data re-uploading encoder."""

from collections.abc import Hashable, Sequence
from math import ceil
from typing import Any

import pennylane as qml
from pennylane.operation import Operator
from pennylane.typing import TensorLike
from pennylane.wires import Wires

from .._checks import check_choice, check_count
from .blocks import Block, rotate
from .controlled_u3 import ControlledU3
from .template import Template, as_parameter, check_weights, recorded

_ROTATIONS = {"X": qml.RX, "Y": qml.RY, "Z": qml.RZ}


class DataReuploading(Template):
    """Encode any number of features on a few wires (Pérez-Salinas et al.).

    The inputs are split into chunks of one value a wire. Each chunk is a rotation on every wire,
    followed by a trainable block with weights of its own.

    Args:
        inputs: Angles, with shape (features,) or (batch, features).
        weights: An array of ``shape()``, one row a block, or a batch of them.
        wires: One or more wires.
        rotation: The axis of the encoding: ``"X"``, ``"Y"`` or ``"Z"``.
        block: ``"u3"`` (``U3`` on every wire, then a ring of controlled ``U3``), ``"rot"``
            (``Rot`` on every wire, then a ring of CNOTs) or a :class:`Block` on all the wires.
        repeats: How many times the whole input is uploaded.
        mirrored: Start with a Hadamard on each wire, and put each chunk between its block and that
            block's inverse. Inputs of 0 then make all outcomes equally likely, and a block steers
            only its own chunk. That makes long inputs easier to learn, at twice the gates.

    >>> DataReuploading = qg.templates.DataReuploading
    >>> weights = np.zeros(DataReuploading.shape(n_features=3, n_wires=2, block="rot"))
    >>> gates = DataReuploading([0.1, 0.2, 0.3], weights, range(2), block="rot").decomposition()
    >>> print(qml.drawer.tape_text(qml.tape.QuantumScript(gates)))
    0: ──RY──Rot─╭●─╭X──RY───Rot─╭●─╭X─┤
    1: ──RY──Rot─╰X─╰●──Rot──────╰X─╰●─┤
    """

    num_params = 2
    ndim_params = (1, 2)

    def __init__(
        self,
        inputs: TensorLike,
        weights: TensorLike,
        wires: Any,
        *,
        rotation: str = "Y",
        block: str | Block = "u3",
        repeats: int = 1,
        mirrored: bool = False,
    ) -> None:
        inputs, wires = as_parameter(inputs), Wires(wires)
        if len(inputs_shape := tuple(qml.math.shape(inputs))) not in (1, 2):
            raise ValueError(
                f"inputs must have shape (features,) or (batch, features), but got {inputs_shape}."
            )
        options: dict[str, Any] = {"rotation": rotation, "block": block, "repeats": repeats}
        shape = self.shape(inputs_shape[-1], len(wires), **options)
        weights = check_weights("DataReuploading", weights, shape)
        super().__init__(inputs, weights, wires=wires, **options, mirrored=bool(mirrored))

    @staticmethod
    def shape(
        n_features: int,
        n_wires: int,
        *,
        rotation: str = "Y",
        block: str | Block = "u3",
        repeats: int = 1,
        mirrored: bool = False,
    ) -> tuple[int, int]:
        """The shape of the weights: (blocks, weights a block)."""
        check_choice("rotation", rotation, _ROTATIONS)
        chunks = ceil(check_count("n_features", n_features) / check_count("n_wires", n_wires))
        return check_count("repeats", repeats) * chunks, _find_block(block, n_wires).n_weights

    @property
    def has_fixed_layout(self) -> bool:
        return isinstance(self.hyperparameters["block"], str)

    @staticmethod
    def compute_decomposition(
        inputs: TensorLike,
        weights: TensorLike,
        wires: Wires,
        rotation: str,
        block: str | Block,
        repeats: int,
        mirrored: bool = False,
    ) -> list[Operator]:
        n_features, gate = qml.math.shape(inputs)[-1], _find_block(block, len(wires))

        def circuit() -> None:
            for wire in wires if mirrored else ():
                qml.Hadamard(wire)
            for row, start in enumerate([*range(0, n_features, len(wires))] * repeats):
                if mirrored:
                    gate(weights[..., row, :], wires)
                for feature, wire in zip(range(start, n_features), wires, strict=False):
                    _ROTATIONS[rotation](inputs[..., feature], wire)
                (qml.adjoint(gate) if mirrored else gate)(weights[..., row, :], wires)

        return recorded(circuit)


def _ring(wires: Sequence[Hashable]) -> list[list[Hashable]]:
    n = len(wires)
    return [[wires[k], wires[(k + 1) % n]] for k in range(n)] if n > 1 else []


def _u3_block(weights: TensorLike, wires: Sequence[Hashable]) -> None:
    gates = [(qml.U3, [wire]) for wire in wires]
    gates += [(ControlledU3, pair) for pair in _ring(wires)]
    for index, (gate, on) in enumerate(gates):
        gate(*(weights[..., 3 * index + k] for k in range(3)), wires=on)


def _rot_block(weights: TensorLike, wires: Sequence[Hashable]) -> None:
    rotate(weights, 0, wires)
    for pair in _ring(wires):
        qml.CNOT(pair)


def _find_block(block: str | Block, n_wires: int) -> Block:
    if isinstance(block, Block):
        return block
    check_choice("block, unless it is a Block,", block, ["u3", "rot"])
    if block == "u3":
        return Block(_u3_block, 3 * (n_wires + len(_ring(range(n_wires)))))
    return Block(_rot_block, 3 * n_wires)
