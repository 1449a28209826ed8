"""The uniform bound that the randomization test is set against."""

from typing import Any

import numpy as np

from .._checks import real_array


def uniform_bound(model: Any, n_train: Any) -> Any:
    """√(T log(MT) / N), for T trainable gates that are each used up to M times (Caro et al.).

    This is how the bound *scales*. Its constants are left out, so it is not itself a bound. Nor
    does it count a model's classical scales and biases.

    Args:
        model: One of our models, a `Classifier` of one, or the pair (T, M).
        n_train: N, as a number or an array.

    Returns:
        A number, or an array with the shape of `n_train`.

    >>> print(qg.generalization.uniform_bound(qg.models.PhaseQCNN(8), 20).round(2))
    2.04
    """
    counts = model if isinstance(model, tuple) else known_gate_counts(model)
    if counts is None:
        raise TypeError(
            f"the gates of a {type(model).__name__} are not known. Pass the pair (T, M)."
        )
    if min(counts) < 1 or (sizes := real_array("n_train", n_train)).min() < 1:
        raise ValueError(f"T, M and N must be at least 1, but got {counts} and {n_train}.")
    return np.sqrt(counts[0] * np.log(counts[0] * counts[1]) / sizes)


def known_gate_counts(estimator: Any) -> tuple[int, int] | None:
    """(T, M), if `estimator` is one of our models or a classifier of one."""
    model = getattr(estimator, "model", estimator)
    return model.gate_counts() if hasattr(model, "gate_counts") else None
