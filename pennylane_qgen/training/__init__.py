"""Fitting models, and saving them."""

from .adam import Adam
from .classifier import Classifier
from .cmaes import CMAES
from .estimate import Estimate
from .function_classifier import FunctionClassifier
from .lbfgs import LBFGS
from .optimizer import Optimizer
from .regressor import Regressor
from .saving import load, save
from .spsa import SPSA

__all__ = [
    "CMAES",
    "LBFGS",
    "SPSA",
    "Adam",
    "Classifier",
    "Estimate",
    "FunctionClassifier",
    "Optimizer",
    "Regressor",
    "load",
    "save",
]
