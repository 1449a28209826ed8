"""The randomization test, and measures of what a model can memorize and why it generalizes."""

from ..studies.verdicts import Finding
from .baselines import FidelitySVM, PauliLinearClassifier
from .bounds import uniform_bound
from .classical import default_baselines
from .encoders import TableEncoder
from .measures import (
    epochs_to_fit,
    input_robustness,
    margins,
    rank_measures,
    sharpness,
    weight_robustness,
)
from .noise_fitting import Capacity, Rademacher, capacity, rademacher_complexity
from .pauli_features import pauli_expectations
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
