"""Looking at the kernel of a fitted model: has it concentrated?"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..datasets.rows import take_rows
from ..studies.building import tags_of
from ..studies.replays import Trained

# A kernel has concentrated if its values' deviation is below this share of its diagonal.
CONCENTRATED = 0.02
_N_ROWS = 8


def kernel_owner(model: Any) -> Any:
    """The model, or the fitted part of it, whose ``kernel`` is a function, or else None."""
    if callable(getattr(model, "__dict__", {}).get("kernel")):
        return model
    parts = [step for _, step in getattr(model, "steps", [])]
    parts += [model.best_estimator_] if hasattr(model, "best_estimator_") else []
    return next((owner for owner in map(kernel_owner, parts) if owner is not None), None)


def has_fidelity_kernel(model: Any) -> bool:
    return getattr(getattr(kernel_owner(model), "kernel", None), "kind", None) == "fidelity"


@contextmanager
def kernel_replaced(owner: Any, function: Callable[..., Any]) -> Iterator[None]:
    """In the block, ``function(kernel, X, Y)`` is the kernel of `owner`."""
    kernel = owner.kernel
    owner.kernel = lambda *rows, **options: function(kernel, *rows, **options)
    try:
        yield
    finally:
        owner.kernel = kernel


def kernel_spread(trained: Trained, n_rows: int = _N_ROWS) -> list[float] | None:
    """The mean and the deviation of the kernel between unseen rows and training rows.

    Both are shares of a row's kernel with itself. None if the model has no kernel that we can see.
    """
    test = trained.tested
    values: list[np.ndarray] = []
    diagonal: list[float] = []

    def watched(kernel: Callable[..., Any], X: Any, Y: Any = None, **options: Any) -> Any:
        if not diagonal:
            row = X if np.ndim(X) == 1 else X[:1]
            diagonal.append(float(np.ravel(kernel(row, row, **options))[0]))
        values.append(np.ravel(matrix := kernel(X, Y, **options)))
        return matrix

    if (owner := kernel_owner(trained.model)) is not None:
        with kernel_replaced(owner, watched):
            trained.model.predict(take_rows(test.inputs, np.arange(min(n_rows, len(test)))))
    elif tags_of(trained.model).input_tags.pairwise and hasattr(trained.model, "kernel"):
        values, diagonal = [np.ravel(test.inputs)], list(np.diag(trained.train.inputs))
    if not values or not (scale := float(np.mean(diagonal))) > 0:
        return None
    shares = np.concatenate(values) / scale
    return [float(shares.mean()), float(shares.std())]


def on_concentration(spreads: Sequence[list[float] | None]) -> str:
    """Sentences to follow an answer that isn't "learns", from each fit's `kernel_spread`."""
    if not (known := [each for each in spreads if each]):
        return ""
    mean, deviation = np.mean(known, 0)
    if deviation >= CONCENTRATED:
        return ""
    cure = "Scale the inputs up."
    if mean < 0.9:
        cure = "Scale the inputs down, or use fewer qubits or a projected kernel."
    return (
        f" Its kernel has concentrated: between different rows it is {mean:.2g} ± {deviation:.1g}, "
        f"where a row with itself gives 1. All rows look alike to it, so more rows are unlikely to "
        f"help. {cure}"
    )
