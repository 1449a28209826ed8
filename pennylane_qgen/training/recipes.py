"""The default optimizer of each model, and optimizers by name."""

from dataclasses import replace

from .._checks import check_choice
from ..models import CircuitModel, Model, PhaseQCNN, QuanvNet
from .adam import Adam
from .cmaes import CMAES
from .lbfgs import LBFGS
from .optimizer import Optimizer
from .spsa import SPSA

OPTIMIZERS: dict[str, type[Optimizer]] = {"adam": Adam, "lbfgs": LBFGS, "cmaes": CMAES, "spsa": SPSA}


def default_optimizer(model: Model, n_samples: int) -> Optimizer:
    """Our best recipe for `model`."""
    if isinstance(model, CircuitModel) and model.backend.shots_taken(model.n_wires):
        return SPSA(epochs=400)
    if isinstance(model, PhaseQCNN):
        return LBFGS(restarts=8, attempts=3)
    # Small data sets get more epochs, so that there are enough steps.
    n_batches = -(-n_samples // 128)
    if isinstance(model, QuanvNet):
        epochs = max(12, 300 // n_batches)
        return Adam(epochs=epochs, learning_rate=0.02, batch_size=128, schedule="one-cycle")
    return Adam(epochs=max(10, 300 // n_batches), batch_size=128)


def find_optimizer(optimizer: Optimizer | str | None, model: Model, n_samples: int) -> Optimizer:
    if isinstance(optimizer, Optimizer):
        return optimizer
    default = default_optimizer(model, n_samples)
    if optimizer is None:
        return default
    name = optimizer.lower().replace("-", "") if isinstance(optimizer, str) else optimizer
    check_choice("optimizer", name, OPTIMIZERS)
    if isinstance(default, OPTIMIZERS[name]):
        return default
    chosen = OPTIMIZERS[name]()
    return replace(chosen, restarts=default.restarts) if chosen.uses_gradients else chosen
