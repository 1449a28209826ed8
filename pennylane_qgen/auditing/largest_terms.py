"""A classical stand-in for a model's circuits, which keeps only their largest Pauli terms."""

from dataclasses import dataclass, field
from typing import Any

from pennylane.tape import QuantumScript

from ..devices.plugins.pauli import PauliDevice
from ..simulators.pauli.simulator import Approximation
from .circuits.watching import on_numbers

# Multiplications, which take a few seconds. With a limit on time, answers would differ by machine.
MOST_WORK = 2**33
_ROUNDING = 1e-7


class TooMuchWorkError(ValueError):
    """A replay that would take too long."""


@dataclass
class LargestTerms:
    """Answers tapes with at most `n_terms` terms of each observable at a time, and no shots.

    Attributes:
        notes: The ``circuits`` that it has answered, their most ``qubits``, whether any
            ``loads_states``, and whether each ``is_exact``, having dropped nothing.
    """

    n_terms: int
    most_work: float = MOST_WORK
    notes: dict[str, Any] = field(
        default_factory=lambda: {
            "circuits": 0,
            "qubits": 0,
            "loads_states": False,
            "is_exact": True,
        }
    )

    def __call__(self, tape: QuantumScript, run: Any = None) -> Any:
        return on_numbers(self._answer, tape.copy(shots=None), run)

    def _answer(self, tape: QuantumScript) -> Any:
        (plain,), _ = PauliDevice().preprocess_transforms()([tape])
        approximation = Approximation(plain, self.n_terms)
        self.most_work -= approximation.work
        if self.most_work < 0:
            raise TooMuchWorkError(f"{self.n_terms:,} terms would take too long on these inputs.")
        results, dropped = approximation.results()
        self.notes["circuits"] += 1
        self.notes["qubits"] = max(self.notes["qubits"], tape.num_wires)
        self.notes["loads_states"] |= approximation.loads_states
        self.notes["is_exact"] &= dropped < _ROUNDING
        return results
