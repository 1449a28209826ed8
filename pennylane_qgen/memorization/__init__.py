"""Fitting any targets by construction: Theorems 1 to 3 of Gil-Fuster et al."""

from .conditioning import Mixtures, SolverError, find_mixtures
from .construction import memorize
from .gram import gram_matrix
from .observables import CircuitObservable, Observable, SwapObservable
from .protocols import BrickworkSnapshots, MPSCircuit, Preparation

__all__ = [
    "BrickworkSnapshots",
    "CircuitObservable",
    "MPSCircuit",
    "Mixtures",
    "Observable",
    "Preparation",
    "SolverError",
    "SwapObservable",
    "find_mixtures",
    "gram_matrix",
    "memorize",
]
