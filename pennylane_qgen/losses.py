"""Losses, for NumPy, autograd, torch and JAX.

Each takes a head's output of shape (N, outcomes) and N integer labels, and returns the mean over
the samples. Axes in front of N, such as a population of candidates, are kept.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.typing import TensorLike

from ._checks import check_choice
from .templates import Head, LeastLikelyHead, probability_amplitude_regularizer
from .templates.outcomes import constant_like, one_hot, safe_log, sample_mean

__all__ = [
    "binary_cross_entropy",
    "cross_entropy",
    "least_likely_loss",
    "make_cost",
    "softmax_loss",
]

Loss = Callable[[TensorLike, Any], TensorLike]


def softmax_loss(
    output: TensorLike, labels: Any, *, head: Head, sharpness: float | None = None
) -> TensorLike:
    """The cross-entropy of softmax(sharpness · scores). The default sharpness is the head's.

    This is every head's default. It keeps the circuit and the decision rule, and unlike the papers'
    losses it aims at accuracy. The labels are smoothed by the head's `smoothing`, if it has any.

    Args:
        output: The head's output, of shape (N, outcomes).
        labels: N integers.
        head: Turns the output into class scores.
        sharpness: The factor on those scores.

    Returns:
        The mean over the N samples, as a scalar of the input's framework.

    >>> head = qg.templates.LeastLikelyHead(wires=[0])
    >>> print(qg.losses.softmax_loss(np.array([[0.5, 0.5]]), [0], head=head).round(4))
    0.6931
    """
    return head.loss(output, labels, sharpness)


def least_likely_loss(probs: TensorLike, labels: Any, *, evening: float = 0.0) -> TensorLike:
    """The probability of the true class, to be minimized (Gil-Fuster et al., Equation 6).

    `evening` weighs a term that evens out the wrong classes: the mean of their squared pairwise
    differences.

    Args:
        probs: Outcome probabilities, of shape (N, outcomes).
        labels: N integers.

    Returns:
        The mean over the N samples, as a scalar of the input's framework.

    >>> print(qg.losses.least_likely_loss(np.array([[0.1, 0.3, 0.3, 0.3]]), [0], evening=1.0))
    0.1
    """
    true = one_hot(labels, probs)
    terms = true * probs
    if evening and (n_wrong := qml.math.shape(probs)[-1] - 1) > 1:
        wrong = 1 - true
        mean = (wrong * probs).sum(-1)[..., None] / n_wrong
        terms = terms + evening * 2 / (n_wrong - 1) * wrong * (probs - mean) ** 2
    return sample_mean(terms)


def cross_entropy(probs: TensorLike, labels: Any) -> TensorLike:
    """−log p_y.

    Args:
        probs: Outcome probabilities, of shape (N, outcomes).
        labels: N integers.

    Returns:
        The mean over the N samples, as a scalar of the input's framework.

    >>> print(qg.losses.cross_entropy(np.array([[0.5, 0.5]]), [1]).round(4))
    0.6931
    """
    return -sample_mean(one_hot(labels, probs) * safe_log(probs))


def binary_cross_entropy(
    probs: TensorLike, labels: Any, n_classes: int | None = None, *, regularizer: float = 1.0
) -> TensorLike:
    """The loss of Yun et al.: −Σ [y_k log p_k + (1 − y_k) log(1 − p_k)] over the classes.

    `regularizer` weighs :func:`~pennylane_qgen.templates.probability_amplitude_regularizer`, on the
    outcomes from `n_classes` on.

    Args:
        probs: Outcome probabilities, of shape (N, outcomes).
        labels: N integers.

    Returns:
        The mean over the N samples, as a scalar of the input's framework.

    >>> probs = np.array([[0.5, 0.0, 0.0, 0.5]])
    >>> print(qg.losses.binary_cross_entropy(probs, [0], n_classes=3).round(4))
    1.3863
    """
    size = qml.math.shape(probs)[-1]
    n_classes = size if n_classes is None else n_classes
    penalty = probability_amplitude_regularizer(probs, n_classes)
    true = one_hot(labels, probs, n_classes)
    wrong = constant_like(np.arange(size) < n_classes, probs) - true
    return regularizer * penalty - sample_mean(true * safe_log(probs) + wrong * safe_log(1 - probs))


def named_loss(name: str, head: Head, sharpen: float = 1.0) -> Loss:
    """The loss of this name for `head`. ``"paper"`` is the one from the head's own paper."""
    losses: dict[str, Loss]
    if isinstance(head, LeastLikelyHead):
        losses = {"paper": least_likely_loss, "paper-even": partial(least_likely_loss, evening=1.0)}
    elif not getattr(head, "are_probabilities", True):
        losses = {}
    else:
        paper = partial(binary_cross_entropy, n_classes=head.n_classes)
        losses = {
            "paper": paper,
            "bce": partial(paper, regularizer=0.0),
            "cross-entropy": cross_entropy,
        }
    losses = {"softmax": partial(head.loss, sharpness=sharpen * head.sharpness), **losses}
    check_choice(f"loss, for a {type(head).__name__},", name, losses)
    return losses[name]


def make_cost(
    qnode: Callable[..., Any],
    inputs: Any,
    labels: Any,
    loss: Loss | str = "softmax",
    *,
    head: Head | None = None,
) -> Callable[[TensorLike], TensorLike]:
    """A function of the weights alone, for PennyLane's optimizers or any other.

    Args:
        qnode: Called as ``qnode(inputs, weights)``, on all the inputs at once.
        inputs: The batch of inputs.
        labels: One integer for each input.
        loss: A function of (output, labels), or a name: ``"softmax"``, ``"paper"``, ….
        head: The head whose measurement the QNode returns. A named loss needs it.

    Returns:
        A function from the weights to the mean loss.

    >>> head = qg.templates.PVMHead(wires=[0])
    >>> @qml.qnode(qml.device("qgen.statevector"))
    ... def circuit(inputs, weights):
    ...     qml.RY(inputs + weights, 0)
    ...     return head.measure()
    >>> cost = qg.losses.make_cost(circuit, np.array([1.0, 4.0]), [0, 1], "paper", head=head)
    >>> weights = qml.GradientDescentOptimizer(0.5).step(cost, qml.numpy.array(0.0))
    >>> bool(cost(weights) < cost(0.0))
    True
    """
    if isinstance(loss, str):
        if head is None:
            raise ValueError(f"the loss {loss!r} depends on the head. Pass head=, or a function.")
        loss = named_loss(loss, head)
    if isinstance(inputs, qml.numpy.tensor):
        # These arrays count as trainable by default, which breaks parameter-shift on a batch.
        inputs = inputs.unwrap()

    def cost(weights: TensorLike) -> TensorLike:
        result = qnode(inputs, weights)
        return loss(head.output(result) if head else result, labels)

    return cost
