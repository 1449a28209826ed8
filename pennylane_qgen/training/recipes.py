"""Optimizers by name, and a model's default one."""

from dataclasses import replace
from typing import Any

from .._checks import check_choice
from ..models import Model
from .adam import Adam
from .cmaes import CMAES
from .lbfgs import LBFGS
from .optimizer import Optimizer
from .spsa import SPSA

OPTIMIZERS: dict[str, type[Optimizer]] = {
    "adam": Adam,
    "lbfgs": LBFGS,
    "cmaes": CMAES,
    "spsa": SPSA,
}


def optimizer_class(name: Any) -> type[Optimizer]:
    name = name.lower().replace("-", "") if isinstance(name, str) else name
    check_choice("optimizer", name, OPTIMIZERS)
    return OPTIMIZERS[name]


def find_optimizer(
    optimizer: Optimizer | str | None, model: Model, batch: Any, n_samples: int
) -> Optimizer:
    """What was asked for, or the model's own recipe for `n_samples` inputs like `batch`."""
    if isinstance(optimizer, Optimizer):
        return optimizer
    name, settings = model.recipe(batch, n_samples)
    default = OPTIMIZERS[name](**settings)
    if optimizer is None or isinstance(default, kind := optimizer_class(optimizer)):
        return default
    if not kind.uses_gradients:
        return kind()
    return replace(kind(), restarts=min(default.restarts, 8), attempts=default.attempts)
