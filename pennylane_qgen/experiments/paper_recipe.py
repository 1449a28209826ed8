"""How the generalization paper trains a QCNN."""

from dataclasses import replace

import pennylane as qml

from .._checks import check_choice
from ..models import PhaseQCNN
from ..training import CMAES, LBFGS, Classifier, Optimizer


def paper_classifier(
    n_qubits: int, optimizer: str, quick: bool, target_error: float = 0.0, cmaes_attempts: int = 30
) -> Classifier:
    """Eq. 6 with its evening-out term, rerun from new weights until it reaches `target_error`.

    Weights start uniform, as published. Only gradients above 12 qubits start near 0, because there
    uniform weights leave almost no signal. Long chains run at a tolerance of 10⁻², which is several
    times as fast as the default.
    """
    check_choice("optimizer", optimizer, ["cmaes", "lbfgs"])
    search: Optimizer
    if optimizer == "cmaes":
        search = CMAES(epochs=300, attempts=cmaes_attempts)
    elif n_qubits <= 12:
        search = LBFGS(epochs=80, restarts=4, attempts=5)
    else:
        search = LBFGS(epochs=100, patience=30, attempts=6 if n_qubits <= 16 else 3)
    search = replace(search, target_error=target_error)
    if quick:
        search = replace(search, epochs=3, attempts=1)
    is_published = optimizer == "cmaes" or n_qubits <= 12
    device = qml.device("qgen.mps", tolerance=1e-2) if n_qubits > 16 else None
    model = PhaseQCNN(n_qubits, device, init="uniform" if is_published else "normal")
    return Classifier(model, search, "paper-even", classes=range(4))
