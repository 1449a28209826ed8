"""The audit: does a model learn, memorize, beat classical models, and need its entanglement?"""

from .comparing import compare
from .comparison import Comparison
from .default_models import TableClassifier, TableRegressor
from .growth.procedure import scaling
from .growth.result import Scaling
from .procedure import audit
from .questions.question import Question, Section
from .report.figures import Plot
from .result import Audit
from .twin import WithoutEntanglement, remove_entanglement
from .under_noise import UnderNoise

__all__ = [
    "Audit",
    "Comparison",
    "Plot",
    "Question",
    "Scaling",
    "Section",
    "TableClassifier",
    "TableRegressor",
    "UnderNoise",
    "WithoutEntanglement",
    "audit",
    "compare",
    "remove_entanglement",
    "scaling",
]
