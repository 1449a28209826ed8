"""The audit: does a model learn, memorize, beat classical models, and need its entanglement?"""

from .default_models import TableClassifier
from .procedure import audit
from .questions.question import Question, Section
from .report.figures import Plot
from .result import Audit
from .twin import WithoutEntanglement, remove_entanglement
from .under_noise import UnderNoise

__all__ = [
    "Audit",
    "Plot",
    "Question",
    "Section",
    "TableClassifier",
    "UnderNoise",
    "WithoutEntanglement",
    "audit",
    "remove_entanglement",
]
