"""The classical models that a quantum model is set against."""

from .defaults import chance, default_baselines, on_circuit_inputs
from .encoders import TableEncoder
from .on_states import FidelitySVM, PauliLinearClassifier
from .pauli_features import pauli_expectations

__all__ = [
    "FidelitySVM",
    "PauliLinearClassifier",
    "TableEncoder",
    "chance",
    "default_baselines",
    "on_circuit_inputs",
    "pauli_expectations",
]
