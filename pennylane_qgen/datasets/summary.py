"""Phrases that tell the user what was read."""

from collections.abc import Iterable

import numpy as np

_MOST_NAMES = 12


def listing(names: Iterable[str]) -> str:
    names = list(names)
    shown, n_more = ", ".join(names[:_MOST_NAMES]), len(names) - _MOST_NAMES
    return f"{shown} and {n_more:,} more" if n_more > 0 else shown


def on_labels(origin: str, labels: np.ndarray, numeric: bool = False) -> str:
    if numeric:
        return f"The target is {origin}, with numbers from {labels.min():g} to {labels.max():g}."
    classes, counts = np.unique(labels, return_counts=True)
    sizes = (f"{name!r} ({n:,})" for name, n in zip(classes.tolist(), counts, strict=True))
    return f"The labels come from {origin}, with the classes {listing(sizes)}."
