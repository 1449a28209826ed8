"""Heads for models whose own code does the measuring."""

from typing import Any

import pennylane as qml
from pennylane.typing import TensorLike

from ..templates import Head, PVMHead
from ..templates.outcomes import safe_log


class ScoreHead(Head):
    """Takes a QNode's `n_values` results for class scores. It has none until the QNode is seen."""

    def __init__(
        self, n_values: int = 0, *, are_probabilities: bool = False, middle: float = 0.0
    ) -> None:
        # A single value stands for the second class when it is above this.
        self.middle = middle
        self.n_values, self.are_probabilities = n_values, are_probabilities
        self.n_classes, self.wires = max(2, n_values), qml.wires.Wires([])
        # Expectation values span twice the range of probabilities.
        self.sharpness = 10.0 if are_probabilities else 5.0

    @property
    def n_outcomes(self) -> int:
        return self.n_values

    def measure(self) -> Any:
        raise TypeError("this head reads whatever the QNode returns, and measures nothing itself.")

    def scores(self, output: TensorLike) -> TensorLike:
        if self.n_values > 1:
            return output
        half = (output[..., 0] - self.middle) / 2
        return qml.math.stack([-half, half], axis=-1)

    def __fingerprint__(self) -> float | None:
        # The rest follows from the QNode, once that has run.
        usual = ScoreHead(are_probabilities=self.are_probabilities).sharpness
        return None if self.sharpness == usual else self.sharpness

    def __repr__(self) -> str:
        return f"ScoreHead({self.n_values})"


class SoftmaxHead(PVMHead):
    """Reads class probabilities that are already a softmax."""

    def __init__(self, n_classes: int) -> None:
        super().__init__(range(n_classes.bit_length()), n_classes, sharpness=1)

    def scores(self, output: TensorLike) -> TensorLike:
        return safe_log(output)


class ProbabilityHead(SoftmaxHead):
    """The same, for a module that gives probabilities, whose logarithms serve as its logits."""
