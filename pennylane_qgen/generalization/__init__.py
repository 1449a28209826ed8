"""The randomization test, and measures of what a model can memorize and why it generalizes."""

from ..studies.baselines import (
    FidelitySVM,
    PauliLinearClassifier,
    TableEncoder,
    default_baselines,
    pauli_expectations,
)
from ..studies.verdicts import Finding
from .bounds import uniform_bound
from .measures import (
    epochs_to_fit,
    input_robustness,
    margins,
    rank_measures,
    sharpness,
    weight_robustness,
)
from .noise_fitting import Capacity, Rademacher, capacity, rademacher_complexity
from .randomization import randomization_test
from .report import Report

__all__ = [
    "Capacity",
    "FidelitySVM",
    "Finding",
    "PauliLinearClassifier",
    "Rademacher",
    "Report",
    "TableEncoder",
    "capacity",
    "default_baselines",
    "epochs_to_fit",
    "input_robustness",
    "margins",
    "pauli_expectations",
    "rademacher_complexity",
    "randomization_test",
    "rank_measures",
    "sharpness",
    "uniform_bound",
    "weight_robustness",
]
