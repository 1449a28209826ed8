"""What a head is."""

from abc import ABC, abstractmethod
from typing import Any

import pennylane as qml
from pennylane.typing import TensorLike
from pennylane.wires import Wires

from .._checks import check_count, check_positive
from .outcomes import log_softmax, one_hot, sample_mean


class Head(ABC):
    """The end of a classifier: a measurement, the class scores it gives, and a default loss.

    In a QNode, return ``head.measure()``. Outside it, ``head.output(result)`` gives the array of
    probabilities that `scores`, `predict` and the losses take.
    """

    #: The share of each label that the default loss spreads evenly over all the classes.
    smoothing = 0.0

    def __init__(self, wires: Any, n_classes: int | None, sharpness: float) -> None:
        self.wires = Wires(wires)
        check_count("the number of wires", len(self.wires))
        most = self.n_outcomes
        self.n_classes = most if n_classes is None else check_count("n_classes", n_classes, 2)
        if self.n_classes > most:
            raise ValueError(
                f"{type(self).__name__} on {len(self.wires)} wires has {most} outcomes, which is "
                f"too few for {n_classes} classes. Measure more wires."
            )
        self.sharpness = check_positive("sharpness", sharpness)

    @property
    def n_outcomes(self) -> int:
        """The length of the output."""
        return 2 ** len(self.wires)

    def measure(self) -> Any:
        """The measurement to return from a QNode."""
        return qml.probs(wires=self.wires)

    def output(self, result: Any) -> TensorLike:
        """The QNode's result as an array of shape (..., outcomes)."""
        return result

    def from_probs(self, probs: TensorLike) -> TensorLike:
        """The same output, from ``qml.probs`` of the head's wires."""
        return probs

    @abstractmethod
    def scores(self, output: TensorLike) -> TensorLike:
        """One score a class. Higher is better."""

    def predict(self, output: TensorLike) -> TensorLike:
        """The class with the highest score."""
        return self.scores(output).argmax(-1)

    def loss(self, output: TensorLike, labels: Any, sharpness: float | None = None) -> TensorLike:
        """The default loss: the cross-entropy of softmax(sharpness · scores)."""
        logits = (sharpness or self.sharpness) * self.scores(output)
        targets = one_hot(labels, logits)
        if self.smoothing:
            targets = (1 - self.smoothing) * targets + self.smoothing / self.n_classes
        return -sample_mean(targets * log_softmax(logits))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(wires={self.wires.tolist()}, n_classes={self.n_classes})"
