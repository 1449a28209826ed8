"""What to call a model, and the searches for settings inside it."""

from collections.abc import Iterator
from typing import Any

from .prior_knowledge import is_estimator


def name_of(model: Any) -> str:
    """A phrase such as "SVC, tuned by GridSearchCV"."""
    if hasattr(type(model), "report_name"):
        return model.report_name()
    if steps := getattr(model, "steps", None):
        return f"a pipeline that ends in {name_of(steps[-1][1])}"
    if is_search(model):
        return f"{name_of(model.estimator)} (tuned by {type(model).__name__})"
    return type(model.model if hasattr(model, "check_data") else model).__name__


def is_search(model: Any) -> bool:
    """Whether it has the settings that all of scikit-learn's searches have."""
    return is_estimator(model) and {"estimator", "cv", "refit"} <= vars(model).keys()


def searches_in(model: Any) -> Iterator[Any]:
    """The model if it is a search, or those in its steps or in the model that it wraps."""
    if is_search(model):
        yield model
    elif is_estimator(model):
        steps = [step for _, step in getattr(model, "steps", [])]
        for part in (*steps, getattr(model, "model_", getattr(model, "model", None))):
            yield from searches_in(part)
