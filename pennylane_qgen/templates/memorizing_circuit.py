"""The circuit of Theorem 2 of the generalization paper."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.operation import Operator
from pennylane.typing import TensorLike
from pennylane.wires import Wires

from .._checks import real_array
from .outcomes import constant_like
from .template import Template, check_weights, recorded


class MemorizingCircuit(Template):
    """Measures ``Σ z_k |φ_k⟩⟨φ_k|`` on an input register (Gil-Fuster et al., Appendix B).

    It encodes ``√(|z_k| / ‖z‖₁)`` on ⌈log₂ N⌉ auxiliary wires, and where they read k it undoes the
    preparation of φ_k. Measure ``qml.probs`` of all the wires, and pass the result to `read_out`.
    The gates are the same for every z. Only `angles` and the signs in `read_out` depend on it.

    Args:
        angles: From `angles_for`, or a batch of them.
        wires: The input register, then the auxiliary wires, in state 0.
        preparations: For each k, the operations that prepare φ_k. They act on wires 0, 1, ….

    >>> Circuit, z = qg.templates.MemorizingCircuit, [2.0, -1.0]
    >>> preparations = [[qml.X(0)], [qml.H(0)]]
    >>> @qml.qnode(qml.device("default.qubit"))
    ... def circuit():
    ...     qml.X("in")
    ...     Circuit(Circuit.angles_for(z), ["in", "aux"], preparations=preparations)
    ...     return qml.probs(["in", "aux"])
    >>> print(Circuit.read_out(circuit(), z).round(6))
    1.5
    """

    num_params = 1
    ndim_params = (1,)

    def __init__(
        self, angles: TensorLike, wires: Any, *, preparations: Sequence[Sequence[Operator]]
    ) -> None:
        wires, fixed = Wires(wires), tuple(map(tuple, preparations))
        n_inputs = len(wires) - self.n_auxiliary(len(fixed))
        used = {wire for each in fixed for op in each for wire in op.wires}
        if not fixed or n_inputs < 1 or not used <= set(range(n_inputs)):
            raise ValueError(
                f"{len(fixed)} preparations on wires {sorted(used)} need those wires and "
                f"{self.n_auxiliary(len(fixed))} more, but got {len(wires)} wires."
            )
        for op in (op for each in fixed for op in each):
            qml.QueuingManager.remove(op)
        angles = check_weights("MemorizingCircuit", angles, self.shape(len(fixed)))
        super().__init__(angles, wires=wires, preparations=fixed)

    @staticmethod
    def n_auxiliary(n_terms: int) -> int:
        """⌈log₂ N⌉."""
        return (n_terms - 1).bit_length()

    @staticmethod
    def shape(n_terms: int) -> tuple[int]:
        """The shape of the angles."""
        return (2 ** MemorizingCircuit.n_auxiliary(n_terms) - 1,)

    @staticmethod
    def angles_for(z: Any) -> np.ndarray:
        """The angles of the amplitude encoding (Möttönen et al.) for the weights `z`."""
        weights, levels = np.abs(_padded(z)), [np.empty(0)]
        while len(weights) > 1:
            zero, one = weights.reshape(-1, 2).T
            levels.append(2 * np.arctan2(np.sqrt(one), np.sqrt(zero)))
            weights = zero + one
        return np.concatenate(levels[::-1])

    @staticmethod
    def outcome_values(z: Any) -> np.ndarray:
        """What each of the first outcomes counts for: ±‖z‖₁. Every later one counts for 0."""
        weights = _padded(z)
        return np.sign(weights) * np.abs(weights).sum()

    @staticmethod
    def read_out(probs: TensorLike, z: Any) -> TensorLike:
        """The observable's value, from the probabilities of all the wires."""
        values = MemorizingCircuit.outcome_values(z)
        return probs[..., : len(values)] @ constant_like(values, probs)

    @staticmethod
    def compute_decomposition(
        angles: TensorLike, wires: Wires, preparations: Sequence[Sequence[Operator]]
    ) -> list[Operator]:
        n_auxiliary = MemorizingCircuit.n_auxiliary(len(preparations))
        auxiliary, placing = wires[len(wires) - n_auxiliary :], dict(enumerate(wires))

        def where(value: int, controls: Wires, op: Operator) -> None:
            bits = [value >> k & 1 for k in reversed(range(len(controls)))]
            if controls:
                qml.ctrl(op, controls, control_values=bits)

        def circuit() -> None:
            for level, wire in enumerate(auxiliary):
                for value in range(2**level):
                    where(value, auxiliary[:level], qml.RY(angles[..., 2**level - 1 + value], wire))
            for value, preparation in enumerate(preparations):
                for op in reversed(preparation):
                    with qml.QueuingManager.stop_recording():
                        placed = op.map_wires(placing)
                    where(value, auxiliary, qml.adjoint(placed, lazy=not placed.has_adjoint))

        return recorded(circuit)


def _padded(z: Any) -> np.ndarray:
    if (weights := real_array("z", z).astype(float)).ndim != 1:
        raise ValueError(f"z must have shape (N,), but got {weights.shape}.")
    return np.pad(weights, (0, 2 ** MemorizingCircuit.n_auxiliary(len(weights)) - len(weights)))
