"""The default optimizer of each model, and optimizers by name."""

from dataclasses import replace

from .._checks import check_choice
from ..models import CircuitModel, Model, PhaseQCNN, QuanvNet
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


def default_optimizer(model: Model, n_samples: int) -> Optimizer:
    """Our best recipe for `model`."""
    if isinstance(model, CircuitModel) and model.backend.shots_taken(model.n_wires):
        return SPSA(epochs=400)
    if isinstance(model, PhaseQCNN):
        return _qcnn_recipe(model.n_qubits, n_samples, model.backend.is_fast(model.n_qubits))
    # Small data sets get more epochs, so that there are enough steps.
    n_batches = -(-n_samples // 128)
    if isinstance(model, QuanvNet):
        epochs = max(12, 300 // n_batches)
        return Adam(epochs=epochs, learning_rate=0.008, batch_size=128, schedule="one-cycle")
    return Adam(epochs=max(10, 300 // n_batches), batch_size=128)


def _qcnn_recipe(n_qubits: int, n_samples: int, is_fast: bool) -> LBFGS:
    # Of many restarts, the one with the widest margins generalizes best. They are cheap only on
    # small states, and on large ones the search stops as soon as its margins are fair.
    if is_fast and (restarts := min(24, 2**17 // (n_samples << n_qubits))) > 2:
        return LBFGS(epochs=120, restarts=restarts, attempts=4, patience=15)
    return LBFGS(epochs=100, attempts=4, patience=8, target_loss=0.15)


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
    if not chosen.uses_gradients:
        return chosen
    return replace(chosen, restarts=min(default.restarts, 8), attempts=default.attempts)
