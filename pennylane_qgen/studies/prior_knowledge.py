"""What a model holds from before its fit, which could include the answers."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

_MOST_LEVELS = 8
# Longer collections hold data, not models.
_MOST_PARTS = 256
_NOT_WEIGHTS = ("classes", "priors", "class_prior", "param_grid", "param_distributions")


def is_estimator(model: Any) -> bool:
    return hasattr(model, "get_params") and not isinstance(model, type)


def is_torch(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.nn.Module | torch.Tensor)


def given_to(model: Any, is_copy: bool) -> Iterator[str]:
    """Phrases for what an unfitted model holds. A copy also holds any weights in its settings."""
    if isinstance(model, FrozenEstimator):
        yield "a frozen estimator"
    elif _can_say(model):
        yield from filter(None, [model.prior_knowledge()])
    elif is_estimator(model):
        is_fitted = any(k.endswith("_") and v is not None for k, v in vars(model).items())
        if is_fitted and getattr(model, "warm_start", False):
            yield "a warm start"
        elif is_fitted and is_copy and clone(model) is model:
            yield "a frozen estimator"
        for name, value in model.get_params(deep=False).items():
            if is_copy and (is_torch(value) or _looks_like_weights(name, value)):
                yield f"the weights that it was given as {name!r}"
            else:
                yield from given_to(value, is_copy)
    else:
        for part in _members(model):
            yield from given_to(part, is_copy)


def found_in(fitted: Any, levels: int = _MOST_LEVELS) -> Iterator[str]:
    """Phrases from the classifiers inside a fitted model, such as the winner of a search."""
    if _can_say(fitted):
        yield from filter(None, [fitted.prior_knowledge()])
    elif levels:
        is_model = is_estimator(fitted) or hasattr(fitted, "predict")
        for part in _members(getattr(fitted, "__dict__", {}) if is_model else fitted):
            yield from found_in(part, levels - 1)


def _can_say(model: Any) -> bool:
    return hasattr(type(model), "prior_knowledge")


def _members(value: Any) -> list[Any]:
    if isinstance(value, dict | list | tuple) and len(value) <= _MOST_PARTS:
        return list(value.values() if isinstance(value, dict) else value)
    return []


def _looks_like_weights(name: str, value: Any) -> bool:
    arrays = value.values() if isinstance(value, dict) else [value]
    has_floats = any("float" in str(getattr(a, "dtype", "")) and np.ndim(a) for a in arrays)
    return has_floats and name not in _NOT_WEIGHTS
