"""The usual head: one wire a class."""

from typing import Any

import pennylane as qml
from pennylane.typing import TensorLike

from .._checks import check_positive
from .head import Head
from .outcomes import log_softmax, safe_log, z_expectations


class PauliZHead(Head):
    """Class probabilities softmax(β·⟨Z_k⟩), which takes one wire for each class.

    Args:
        wires: The wires to measure. Only the first `n_classes` are used.
        n_classes: The number of classes. The default is one a wire.
        beta: The temperature β, by which the expectation values are multiplied.

    >>> head = qg.templates.PauliZHead(wires=[0, 1], beta=2.0)
    >>> @qml.qnode(qml.device("qgen.statevector"))
    ... def circuit():
    ...     qml.X(0)
    ...     return head.measure()
    >>> head.output(circuit()).round(3)
    array([0.018, 0.982])
    """

    def __init__(self, wires: Any, n_classes: int | None = None, *, beta: float = 1.0) -> None:
        # The scores are log-probabilities, so the softmax loss is the plain cross-entropy.
        super().__init__(wires, n_classes, sharpness=1.0)
        if self.n_classes < 2:
            raise ValueError(
                "PauliZHead takes a wire for each class, so at least two, but got one. For two "
                "classes on one wire, use PVMHead."
            )
        self.wires = self.wires[: self.n_classes]
        self.beta = check_positive("beta", beta)

    @property
    def n_outcomes(self) -> int:
        return len(self.wires)

    def measure(self) -> Any:
        return tuple(qml.expval(qml.Z(wire)) for wire in self.wires)

    def output(self, result: Any) -> TensorLike:
        if isinstance(result, tuple | list):
            result = qml.math.stack(result, axis=-1)
        return qml.math.exp(log_softmax(self.beta * result))

    def from_probs(self, probs: TensorLike) -> TensorLike:
        return self.output(z_expectations(probs))

    def scores(self, output: TensorLike) -> TensorLike:
        """The log-probability of each class."""
        return safe_log(output)
