"""What a model holds from before its fit, which could include the answers."""

import sys
from collections.abc import Iterable, Iterator
from types import FunctionType
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from .._reach import parts_of, reachable

_NOT_WEIGHTS = ("classes", "priors", "class_prior", "param_grid", "param_distributions")


def is_estimator(model: Any) -> bool:
    kind = type(model)
    return hasattr(kind, "get_params") and (hasattr(kind, "fit") or hasattr(kind, "set_params"))


def is_torch(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.nn.Module | torch.Tensor)


def given_to(model: Any, is_copy: bool) -> Iterator[str]:
    """Phrases for what an unfitted model holds. A copy also holds any weights in its settings."""
    for part in reachable([model], _is_leaf, _settings_or_parts):
        if isinstance(part, FrozenEstimator):
            yield "a frozen estimator"
        elif _can_say(part):
            yield from filter(None, [part.prior_knowledge()])
        elif is_estimator(part):
            is_fitted = any(k.endswith("_") and v is not None for k, v in vars(part).items())
            if is_fitted and getattr(part, "warm_start", False):
                yield "a warm start"
            elif is_fitted and is_copy and clone(part) is part:
                yield "a frozen estimator"
            for name, value in part.get_params(deep=False).items():
                if is_copy and (is_torch(value) or _looks_like_weights(name, value)):
                    yield f"the weights that it was given as {name!r}"


def found_in(fitted: Any) -> Iterator[str]:
    """Phrases from the classifiers inside a fitted model, such as the winner of a search."""
    parts = filter(_can_say, reachable([fitted], _is_leaf))
    return filter(None, (part.prior_knowledge() for part in parts))


def _can_say(model: Any) -> bool:
    return hasattr(type(model), "prior_knowledge")


def _is_leaf(value: Any) -> bool:
    return _can_say(value) or is_torch(value) or isinstance(value, FrozenEstimator | FunctionType)


def _settings_or_parts(value: Any) -> Iterable[Any]:
    """A copy of an estimator keeps only its settings."""
    return value.get_params(deep=False).values() if is_estimator(value) else parts_of(value)


def _looks_like_weights(name: str, value: Any) -> bool:
    arrays = value.values() if isinstance(value, dict) else [value]
    has_floats = any("float" in str(getattr(a, "dtype", "")) and np.ndim(a) for a in arrays)
    return has_floats and name not in _NOT_WEIGHTS
