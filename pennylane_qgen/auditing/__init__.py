"""The audit: does a model learn, memorize, beat classical models, and need its entanglement?"""

from .default_models import TableClassifier
from .procedure import audit
from .result import Audit
from .twin import WithoutEntanglement, remove_entanglement
from .under_noise import UnderNoise

__all__ = [
    "Audit",
    "TableClassifier",
    "UnderNoise",
    "WithoutEntanglement",
    "audit",
    "remove_entanglement",
]
