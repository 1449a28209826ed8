"""Which baselines each kind of data gets."""

from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from ..._checks import check_choice
from ...datasets.rows import count_rows
from ..scoring import Scoring
from .candidates import FOR_CLASSES, FOR_NUMBERS, Candidates
from .convolution import PatchFeatures
from .encoders import ImageEncoder, TableEncoder, flattened
from .fourier import FourierFeatures
from .on_states import FidelityFeatures, FidelitySVM, PauliFeatures, PauliLinearClassifier
from .tuning import Tuned, TunedClassifier, TunedRegressor

_TARGETS: dict[str, tuple[type[Tuned], Candidates]] = {
    "classification": (TunedClassifier, FOR_CLASSES),
    "regression": (TunedRegressor, FOR_NUMBERS),
}


def default_baselines(
    kind: str, scoring: Scoring = None, target: str = "classification"
) -> dict[str, Any]:
    """The baselines for a ``"table"``, ``"sequences"``, ``"images"`` or ``"states"``, by name.

    Other kinds of input have none.

    Args:
        kind: The kind of input.
        scoring: Each baseline chooses its settings by this score, within its training rows.
        target: ``"classification"`` or ``"regression"``.

    Returns:
        A dict of new scikit-learn estimators.

    >>> list(qg.generalization.default_baselines("images"))
    ['logistic regression', 'RBF SVM', 'boosted trees', 'convolutional features']
    """
    check_choice("target", target, _TARGETS)
    tuned, each = _TARGETS[target]
    is_classes = target == "classification"
    usual = {
        "logistic regression" if is_classes else "linear regression": each.linear,
        "RBF SVM" if is_classes else "RBF kernel regression": each.radial,
        "boosted trees": each.trees,
    }
    convolution = {"convolutional features": (each.ridge, PatchFeatures())}
    found: dict[str, tuple[list[Any], Any]] = {}
    if kind in ("table", "sequences"):
        first = [FunctionTransformer(flattened)] if kind == "sequences" else []
        usual |= {"neural network": each.network, "nearest neighbours": each.neighbours}
        found = {name: (c, make_pipeline(*first, TableEncoder())) for name, c in usual.items()}
        waves = make_pipeline(*first, TableEncoder(), FourierFeatures())
        found["Fourier features"] = each.linear, waves
        if kind == "sequences":
            found["convolutional features"] = each.ridge, PatchFeatures(along_time=True)
    elif kind == "images":
        found = {name: (c, ImageEncoder()) for name, c in usual.items()} | convolution
    elif kind == "states":
        if is_classes:
            found["Pauli regression"] = [PauliLinearClassifier(class_weight="balanced")], None
            found["fidelity SVM"] = [FidelitySVM(class_weight="balanced")], None
        else:
            found["fidelity kernel regression"] = each.ridge, FidelityFeatures()
        found["long-range Pauli regression"] = each.ridge + each.sparse, PauliFeatures()
    return {name: tuned(c, encoder, scoring) for name, (c, encoder) in found.items()}


def chance(scoring: Scoring, target: str) -> Tuned:
    """The best that can be done without looking at the inputs."""
    tuned, each = _TARGETS[target]
    return tuned(each.constant, FunctionTransformer(_row_numbers), scoring)


def on_circuit_inputs(scoring: Scoring, target: str) -> dict[str, Tuned]:
    """The baselines for the angles that enter a model's circuits."""
    tuned, each = _TARGETS[target]
    # One angle at a time, as one-qubit gates read them. Products are the circuit's own work.
    waves = make_pipeline(StandardScaler(), FourierFeatures(mixes_columns=False))
    return {
        "linear model": tuned(each.linear, StandardScaler(), scoring),
        "RBF kernel": tuned(each.radial, StandardScaler(), scoring),
        "Fourier features": tuned(each.linear, waves, scoring),
    }


def _row_numbers(inputs: Any) -> np.ndarray:
    return np.arange(count_rows(inputs), dtype=float)[:, None]
