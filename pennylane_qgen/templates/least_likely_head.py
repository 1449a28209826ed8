"""The head of the generalization paper."""

from typing import Any

from pennylane.typing import TensorLike

from .head import Head


class LeastLikelyHead(Head):
    """Measure the wires, and predict the *least* likely outcome (Gil-Fuster et al., Equation 4).

    Args:
        wires: The wires to measure.
        n_classes: How many of the outcomes, from the first, are classes. The default is all.
        sharpness: The factor on the scores in the default softmax loss.

    >>> head = qg.templates.LeastLikelyHead(wires=[3, 7])
    >>> head.predict(np.array([[0.4, 0.3, 0.1, 0.2]]))
    array([2])
    """

    def __init__(self, wires: Any, n_classes: int | None = None, *, sharpness: float = 40) -> None:
        super().__init__(wires, n_classes, sharpness)

    def scores(self, output: TensorLike) -> TensorLike:
        """The negated probability of each class."""
        return -output[..., : self.n_classes]
