"""What a model predicts: classes or numbers."""

from .classification import Classification
from .regression import Regression
from .target import Target

__all__ = ["Classification", "Regression", "Target"]
