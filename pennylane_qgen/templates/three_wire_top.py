"""The last layer of a QCNN that ends on three wires."""

from typing import Any

import pennylane as qml
from pennylane.operation import Operator
from pennylane.typing import TensorLike
from pennylane.wires import Wires

from .blocks import rotate
from .template import Template, recorded


class ThreeWireTop(Template):
    """On (a, m, b): ``Rot`` on each, ``IsingZZ`` on (m, a) and (m, b), and ``Rot`` on a and b."""

    num_wires = 3
    num_params = 1
    ndim_params = (1,)
    n_weights = 17
    has_fixed_layout = True

    def __init__(self, weights: TensorLike, wires: Any) -> None:
        super().__init__(weights, wires=wires)

    @staticmethod
    def compute_decomposition(weights: TensorLike, wires: Wires) -> list[Operator]:
        a, middle, b = wires

        def circuit() -> None:
            rotate(weights, 0, wires)
            qml.IsingZZ(weights[..., 9], [middle, a])
            qml.IsingZZ(weights[..., 10], [middle, b])
            rotate(weights, 11, [a, b])

        return recorded(circuit)
