"""Which of a model's outcomes stands for each class."""

from typing import Any, NamedTuple

import numpy as np

from ..models import Model


class Assignment(NamedTuple):
    """The sorted classes, the outcome of each class, and the outcome of each sample."""

    classes: np.ndarray
    outcomes: np.ndarray
    targets: np.ndarray


def assign(labels: np.ndarray, classes: Any, model: Model, known: dict[Any, int]) -> Assignment:
    """`known` holds the outcomes that a trained model has already given to some labels."""
    classes = np.unique(labels if classes is None else np.asarray(classes))
    if not (is_listed := np.isin(labels, classes)).all():
        raise ValueError(f"the label {labels[~is_listed][0]!r} is not among classes={classes}.")
    if len(classes) > (n_outcomes := model.head.n_classes):
        remedy = f"n_classes={len(classes)}" if "n_classes" in model.config else "more measurements"
        raise ValueError(
            f"got {len(classes)} classes, but the model has outcomes for only {n_outcomes}. "
            f"Give it {remedy}, or a head with more outcomes, or merge classes."
        )
    names = classes.tolist()
    outcome_of = {name: known[name] for name in names if name in known}
    if classes.dtype.kind in "iu" and 0 <= classes[0] <= classes[-1] < n_outcomes:
        taken = set((known if outcome_of else {}).values())
        outcome_of = {name: name for name in names if name not in taken} | outcome_of
    # A new class takes the outcome of one that the model knows only if no other is left.
    free = [outcome for outcome in range(n_outcomes) if outcome not in outcome_of.values()]
    spare = iter(sorted(free, key=lambda outcome: bool(outcome_of) and outcome in known.values()))
    outcomes = np.array([outcome_of[n] if n in outcome_of else next(spare) for n in names], int)
    return Assignment(classes, outcomes, outcomes[np.searchsorted(classes, labels)])
