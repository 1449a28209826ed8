"""The SWAP test."""

from typing import Any

import pennylane as qml
from pennylane.operation import Operator
from pennylane.wires import Wires

from .template import Template


class SwapTest(Template):
    """Afterwards, ⟨Z⟩ on the first wire is tr(ρσ), for states ρ and σ on two registers.

    Args:
        wires: An auxiliary wire in state 0, then the first register, then the second.

    >>> gates = qg.templates.SwapTest(wires=range(5)).decomposition()
    >>> print(qml.drawer.tape_text(qml.tape.QuantumScript(gates), wire_order=range(5)))
    0: ──H─╭●────╭●─────H─┤
    1: ────├SWAP─│────────┤
    2: ────│─────├SWAP────┤
    3: ────╰SWAP─│────────┤
    4: ──────────╰SWAP────┤
    """

    num_params = 0
    ndim_params = ()

    def __init__(self, wires: Any) -> None:
        wires = Wires(wires)
        if len(wires) < 3 or len(wires) % 2 == 0:
            raise ValueError(
                "wires must be an auxiliary wire and two registers of equal size, an odd number "
                f"from 3 up, but got {len(wires)}."
            )
        super().__init__(wires=wires)

    @staticmethod
    def compute_decomposition(wires: Wires) -> list[Operator]:
        control, size = wires[0], len(wires) // 2
        return [
            qml.Hadamard(control),
            *(qml.CSWAP([control, wires[1 + k], wires[1 + size + k]]) for k in range(size)),
            qml.Hadamard(control),
        ]
