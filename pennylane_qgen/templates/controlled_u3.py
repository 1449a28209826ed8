"""A controlled U3 that every device and gradient method can take."""

from typing import Any

import pennylane as qml
from pennylane.operation import Operator
from pennylane.typing import TensorLike
from pennylane.wires import Wires

from .template import Template


class ControlledU3(Template):
    """``U3(theta, phi, delta)`` on the second wire if the first is 1.

    Unlike ``qml.ctrl(qml.U3)``, it decomposes into two CNOTs and one-qubit rotations, so it works
    under parameter-shift and on hardware.

    >>> gates = qg.templates.ControlledU3(0.1, 0.2, 0.3, wires=[0, 1]).decomposition()
    >>> print(qml.drawer.tape_text(qml.tape.QuantumScript(gates)))
    0: ──Rϕ─╭●─────────╭●─────────┤
    1: ──RZ─╰X──RZ──RY─╰X──RY──RZ─┤
    """

    num_wires = 2
    num_params = 3
    ndim_params = (0, 0, 0)

    def __init__(self, theta: TensorLike, phi: TensorLike, delta: TensorLike, wires: Any) -> None:
        super().__init__(theta, phi, delta, wires=wires)

    @staticmethod
    def compute_matrix(theta: TensorLike, phi: TensorLike, delta: TensorLike) -> TensorLike:
        with qml.QueuingManager.stop_recording():
            return qml.ops.Controlled(qml.U3(theta, phi, delta, 1), 0).matrix()

    @staticmethod
    def compute_decomposition(
        theta: TensorLike, phi: TensorLike, delta: TensorLike, wires: Wires
    ) -> list[Operator]:
        control, target = wires
        return [
            qml.PhaseShift((delta + phi) / 2, control),
            qml.RZ((delta - phi) / 2, target),
            qml.CNOT(wires),
            qml.RZ(-(delta + phi) / 2, target),
            qml.RY(-theta / 2, target),
            qml.CNOT(wires),
            qml.RY(theta / 2, target),
            qml.RZ(phi, target),
        ]
