"""Building a user's model anew for each fit, so that no fit knows what another has seen."""

import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import get_routing_for_object

from .._reach import parts_of, reachable
from ..devices import seeded
from .prior_knowledge import given_to, is_estimator, is_torch

_STOPPING = {"early_stopping": False, "n_iter_no_change": None, "validation_fraction": 0.0}


def derive_seed(*parts: int) -> int:
    return int(np.random.SeedSequence(parts).generate_state(1)[0] >> 1)


@dataclass(frozen=True, eq=False)
class Builder:
    """The way from a seed to a new model.

    Attributes:
        model: A scikit-learn estimator, or a function of the seed.
        takes_kernel: Whether the model's X is a precomputed kernel.
        takes_states: Whether the model says that the rows of an array are amplitudes.
        prior_knowledge: What every new model still brings with it, such as "a warm start".
        is_regressor: Whether its scikit-learn tags say so.
    """

    model: Any
    takes_kernel: bool = False
    takes_states: bool = False
    prior_knowledge: tuple[str, ...] = ()
    is_regressor: bool = False

    @classmethod
    def of(cls, model: Any) -> Self:
        """Check that `model` can be built anew. Nothing is fitted."""
        _check_can_be_rebuilt(model)
        first, second = cls(model).example(0), cls(model).example(1)
        _check_methods(first)
        if not is_estimator(model):
            _check_shares_nothing(first, second)
        tags = tags_of(first)
        brought = tuple(given_to(first, is_copy=is_estimator(model)))
        inner = first.model if hasattr(first, "check_data") else None
        takes_states = getattr(first, "takes_states", False) or hasattr(inner, "n_qubits")
        is_regressor = tags.estimator_type == "regressor"
        return cls(model, bool(tags.input_tags.pairwise), takes_states, brought, is_regressor)

    @classmethod
    def of_classifier(cls, model: Any, purpose: str) -> Self:
        """For a `purpose` that counts mistakes, and so has no meaning for numbers."""
        if (builder := cls.of(model)).is_regressor:
            raise TypeError(
                f"{purpose} counts wrong classes, but this model is a regressor. To train it on "
                "real and on permuted targets, use qg.audit(model, data, questions=['learns', "
                "'memorizes'])."
            )
        return builder

    def build(self, seed: int) -> Any:
        """A new, unfitted model."""
        return fresh_copy(self.model, seed) if is_estimator(self.model) else self.model(seed)

    def example(self, seed: int = 0) -> Any:
        """A model to look at, whose building leaves the global generators as they were."""
        with seeded(seed):
            return self.build(seed)


def fresh_copy(estimator: Any, seed: int) -> Any:
    """An estimator that is constructed anew, with `seed` mixed into each seed inside it."""
    fresh = clone(estimator)
    for name, own in fresh.get_params().items():
        owner, _, last = name.rpartition("__")
        if last in ("seed", "random_state"):
            place = [zlib.crc32(owner.encode())] if owner else []
            own = int(own) if isinstance(own, Integral) else 0
            fresh.set_params(**{name: derive_seed(seed, own, *place)})
        elif last == "memory" and f"{name.removesuffix(last)}steps" in fresh.get_params():
            # A pipeline's cache would hand one fit the work of another, such as its twin's.
            fresh.set_params(**{name: None})
    # A constructor may make its generator from the seed, which set_params is too late for.
    return clone(fresh)


def fit_on(model: Any, inputs: Any, labels: Any, groups: Any) -> None:
    """Only a search whose own splits need the groups gets them."""
    if get_routing_for_object(getattr(model, "cv", None)).consumes("split", ["groups"]):
        model.fit(inputs, labels, groups=groups)
    else:
        model.fit(inputs, labels)


def _is_plain_model(value: Any) -> bool:
    return hasattr(value, "fit") and not isinstance(value, type) and not is_estimator(value)


def tags_of(model: Any) -> Tags:
    """A model's scikit-learn tags, or plain ones if it has none."""
    # A pipeline asks its steps, which need not have tags.
    with suppress(AttributeError):
        return model.__sklearn_tags__()
    return BaseEstimator().__sklearn_tags__()


def switch_off_early_stopping(model: Any) -> bool:
    """Let a new estimator, and those inside it, train to the end. True if any would not have."""
    settings, changes = model.get_params() if is_estimator(model) else {}, {}
    for name, share in settings.items():
        if name.rpartition("__")[2] == "validation_fraction" and share:
            owner = name.removesuffix("validation_fraction")
            # scikit-learn's models have a switch beside the share. Ours have only the share.
            switch = next(each for each in _STOPPING if owner + each in settings)
            if settings[owner + switch]:
                changes[owner + switch] = _STOPPING[switch]
    if changes:
        model.set_params(**changes)
    return bool(changes)


def _check_can_be_rebuilt(model: Any) -> None:
    if isinstance(model, type) and hasattr(model, "get_params"):
        raise TypeError(f"the model must be an instance, not a class. Pass {model.__name__}().")
    parts = model.get_params().values() if is_estimator(model) else [model]
    for part in filter(_is_plain_model, parts):
        name = type(part).__name__
        call = f"{name}(...)" if part is model else f"{type(model).__name__}(... {name}(...) ...)"
        raise TypeError(
            f"a {name} can't be built anew for each fit, and a used one may hold the answers. "
            f"Pass a function from a seed to a new model: lambda seed: {call}"
        )
    if is_torch(model) or hasattr(model, "device") or not (is_estimator(model) or callable(model)):
        _check_methods(model)


def _check_methods(model: Any) -> None:
    for method in ("fit", "predict"):
        if not callable(getattr(model, method, None)):
            raise TypeError(
                f"the model must have fit and predict, but {type(model).__name__} has no {method}. "
                "Wrap a QNode in qg.models.QNodeModel or a torch module in qg.models.TorchModel, "
                "and that in qg.Classifier."
            )


def _check_shares_nothing(first: Any, second: Any) -> None:
    others = {id(part) for part in _trained_parts(second)}
    for part in _trained_parts(first):
        if id(part) in others:
            raise TypeError(
                f"the function gave the same {type(part).__name__} for two seeds, so one fit would "
                "pass its answers to the next. Build it inside the function."
            )


def _trained_parts(model: Any) -> Iterator[Any]:
    """The model, and whatever in it a fit would change in place."""
    yield model
    if hasattr(model, "prior_knowledge"):
        return
    steps = [step for _, step in getattr(model, "steps", [])] if is_estimator(model) else []
    for step in steps:
        if hasattr(step, "predict") or _is_plain_model(step):
            yield from _trained_parts(step)
    # An inner estimator is copied before it is fitted, and a function is only called.
    held = reachable(parts_of(model), lambda part: callable(part) or is_estimator(part))
    for value in filter(is_torch, held):
        weights = value.parameters() if hasattr(value, "parameters") else [value]
        if any(weight.requires_grad for weight in weights):
            yield value
