"""The head of the PVM paper, and its regularizer."""

from typing import Any

import pennylane as qml
from pennylane.typing import TensorLike

from .._checks import check_count
from .head import Head
from .outcomes import safe_log, sample_mean


class PVMHead(Head):
    """Measure the wires, and predict the most likely class (Yun et al.).

    Outcome k is class k, so q wires serve up to 2^q classes. Later outcomes are unused.

    Args:
        wires: The wires to measure.
        n_classes: How many of the outcomes are classes. The default is all.
        sharpness: The factor on the scores in the default softmax loss.

    >>> head = qg.templates.PVMHead(wires=[0, 1], n_classes=3)
    >>> head.predict(np.array([[0.1, 0.3, 0.2, 0.4]]))
    array([1])
    """

    def __init__(self, wires: Any, n_classes: int | None = None, *, sharpness: float = 40) -> None:
        super().__init__(wires, n_classes, sharpness)

    def scores(self, output: TensorLike) -> TensorLike:
        """The probability of each class."""
        return output[..., : self.n_classes]


def probability_amplitude_regularizer(probs: TensorLike, n_classes: int) -> TensorLike:
    """−Σ log(1 − p_k) over the unused outcomes k ≥ `n_classes`, averaged over the samples.

    Returns:
        A scalar, for `probs` of shape (N, outcomes).

    >>> probs = np.array([[0.3, 0.1, 0.1, 0.5]])
    >>> print(qg.templates.probability_amplitude_regularizer(probs, n_classes=3).round(4))
    0.6931
    """
    if check_count("n_classes", n_classes) > (size := qml.math.shape(probs)[-1]):
        raise ValueError(f"probs has {size} outcomes, which is too few for {n_classes} classes.")
    return -sample_mean(safe_log(1 - probs[..., n_classes:]))
