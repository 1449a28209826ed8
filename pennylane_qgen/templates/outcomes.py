"""Arithmetic on outcome probabilities that works under every interface."""

from functools import cache
from typing import Any

import numpy as np
import pennylane as qml
import scipy.linalg
from pennylane.typing import TensorLike

# Added inside logarithms. It keeps their gradients finite in single precision too.
_FLOOR = 1e-12


def constant_like(values: np.ndarray, tensor: TensorLike) -> TensorLike:
    """`values` with the interface, dtype and device of `tensor`."""
    if hasattr(tensor, "new_tensor"):
        return tensor.new_tensor(values)
    return values.astype(qml.math.get_dtype_name(tensor))


@cache
def z_string_signs(n_wires: int) -> np.ndarray:
    """Entry (b, s) is the eigenvalue, on outcome b, of Z on the wires that are set in s."""
    return scipy.linalg.hadamard(2**n_wires, dtype=float)


def z_expectations(probs: TensorLike) -> TensorLike:
    """⟨Z⟩ of each measured wire, from the probabilities of their joint outcomes."""
    size = qml.math.shape(probs)[-1]
    bits = np.arange(size)[:, None] >> np.arange(size.bit_length() - 1)[::-1] & 1
    return probs @ constant_like(1.0 - 2 * bits, probs)


def z_products(probs: TensorLike, count: int) -> TensorLike:
    """The first `count` of: ⟨Z⟩ of a wire, ⟨ZZ⟩ of a pair, ⟨ZZZ⟩ of a triple, and so on."""
    size = qml.math.shape(probs)[-1]
    strings = sorted(range(1, size), key=lambda string: (string.bit_count(), -string))
    return probs @ constant_like(z_string_signs(size.bit_length() - 1)[:, strings[:count]], probs)


def safe_log(probs: TensorLike) -> TensorLike:
    """The logarithm, finite at 0 and at values that rounding has pushed just below it."""
    return qml.math.log(probs * (probs > -_FLOOR / 2) + _FLOOR)


def log_softmax(logits: TensorLike) -> TensorLike:
    if hasattr(logits, "log_softmax"):
        return logits.log_softmax(-1)
    shifted = logits - qml.math.max(qml.math.detach(logits), axis=-1)[..., None]
    return shifted - qml.math.log(qml.math.sum(qml.math.exp(shifted), axis=-1))[..., None]


def one_hot(labels: Any, output: TensorLike, n_classes: int | None = None) -> TensorLike:
    """Labels as rows of 0 and 1 that broadcast against `output`, of shape (..., N, outcomes)."""
    if isinstance(output, tuple | list):
        raise TypeError("a loss takes an array, but got a tuple. Pass head.output(result).")
    *batch, size = output.shape if hasattr(output, "shape") else np.shape(output)
    n_classes, is_array = n_classes or size, type(labels) is np.ndarray
    if not is_array and qml.math.is_abstract(labels):
        # Values can't be checked under jit, so a bad label makes the loss NaN instead.
        rows = labels[..., None] == np.arange(size)
        return rows / rows[..., :n_classes].sum(-1, keepdims=True)
    labels = labels if is_array else np.asarray(qml.math.unwrap([labels])[0])
    if labels.size != (batch[-1] if batch else 1) or labels.ndim > 1:
        raise ValueError(
            f"got outputs of shape {(*batch, size)} but labels of shape {labels.shape}. "
            "Pass one label for each row of outputs."
        )
    rows = labels[..., None] == np.arange(size)
    if np.count_nonzero(rows[..., :n_classes]) < labels.size:
        unknown = ~rows[..., :n_classes].any(-1)
        raise ValueError(
            f"labels must be integers from 0 to {n_classes - 1}, "
            f"but got {labels[unknown].ravel()[0].item()!r}."
        )
    return constant_like(rows.reshape(-1, size) if batch else rows.reshape(size), output)


def sample_mean(terms: TensorLike) -> TensorLike:
    """Sum over outcomes and average over samples. Axes in front of those stay."""
    if terms.ndim == 2:
        return terms.sum() / len(terms)
    total = terms.sum(-1)
    return total.mean(-1) if terms.ndim > 2 else total
