"""One pooling step of a QCNN."""

from typing import Any, Self

import pennylane as qml
from pennylane.operation import Operator
from pennylane.typing import TensorLike
from pennylane.wires import Wires

from .._checks import check_choice, check_count
from .template import Template, check_weights, recorded


class Conditional(qml.ops.Conditional):
    """A rotation on a measured bit. It obeys the shift rule of its base.

    PennyLane's own falls back to finite differences, which shot noise ruins. The name must stay,
    because ``qml.defer_measurements`` looks for it.
    """

    grad_method = "A"

    @property
    def parameter_frequencies(self) -> list[tuple[float]]:
        return self.base.parameter_frequencies


class PoolingTemplate(Template):
    """A template that may pool by mid-circuit measurement."""

    def queue(self, context: Any = qml.QueuingManager) -> Self:
        if self.hyperparameters["pooling"] == "controlled":
            return super().queue(context)
        # A QNode picks its mid-circuit method before it decomposes, so it must see these itself.
        if qml.QueuingManager.recording():
            self.decomposition()
        return self


class PoolLayer(PoolingTemplate):
    """``CRot`` on pairs (0,1), (2,3), …. The second wire of each pair stays active.

    Args:
        weights: A flat array of ``shape()``, or a batch of them.
        wires: Two or more wires. An odd one at the end is left as it is.
        pooling: ``"controlled"``, or ``"measure"`` to measure the first wire of a pair and rotate
            the second on the result. The active wires end in the same state either way.
        shared: Whether every pair has the same three weights.

    >>> layer = qg.templates.PoolLayer(np.zeros(3), wires=range(4))
    >>> print(qml.drawer.tape_text(qml.tape.QuantumScript(layer.decomposition())))
    0: ─╭●───┤
    1: ─╰Rot─┤
    2: ─╭●───┤
    3: ─╰Rot─┤
    """

    num_params = 1
    ndim_params = (1,)

    def __init__(
        self, weights: TensorLike, wires: Any, *, pooling: str = "controlled", shared: bool = True
    ) -> None:
        shape = self.shape(len(Wires(wires)), pooling=pooling, shared=shared)
        weights = check_weights("PoolLayer", weights, shape)
        super().__init__(weights, wires=wires, pooling=pooling, shared=shared)

    @staticmethod
    def shape(n_wires: int, *, pooling: str = "controlled", shared: bool = True) -> tuple[int]:
        """The shape of the weights."""
        check_count("the number of wires", n_wires, 2)
        check_choice("pooling", pooling, ["controlled", "measure"])
        return (3 * (1 if shared else n_wires // 2),)

    @property
    def has_fixed_layout(self) -> bool:
        return self.hyperparameters["pooling"] == "controlled"

    @staticmethod
    def compute_decomposition(
        weights: TensorLike, wires: Wires, pooling: str, shared: bool
    ) -> list[Operator]:
        def circuit() -> None:
            for pair in range(len(wires) // 2):
                control, target = wires[2 * pair], wires[2 * pair + 1]
                angles = [weights[..., (0 if shared else 3 * pair) + k] for k in range(3)]
                if pooling == "controlled":
                    qml.CRot(*angles, wires=[control, target])
                    continue
                outcome = qml.measure(control)
                for gate, angle in zip([qml.RZ, qml.RY, qml.RZ], angles, strict=True):
                    Conditional(outcome, gate(angle, target))

        return recorded(circuit)
