"""What our own models have in common, beyond what any model offers."""

from abc import abstractmethod
from typing import Any, Self

from .circuit_bank import CircuitBank
from .model import Model


class CircuitModel(Model):
    """One of our own models, whose circuits are known and whose `config` a file can hold."""

    #: The wires of its widest circuit.
    n_wires: int
    #: Whether the output is the outcome frequencies of one circuit.
    is_single_circuit = False

    def warm(self, batch: Any) -> Self:
        model = super().warm(batch)
        # Trained weights rest on the scaling that they had. New ones need that of the data.
        is_new = all(each.is_as_drawn() for each in self.modules() if isinstance(each, CircuitBank))
        if is_new and not (self.outcome_of or self.target_map):
            model.adapt(batch)
        return model

    @abstractmethod
    def gate_counts(self) -> tuple[int, int]:
        """The number of distinct trainable gates, and the most times that one acts on an input."""

    def takes_shots(self, batch: Any) -> bool:
        return bool(self.backend.shots_taken(self.n_wires))
