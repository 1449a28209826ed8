"""Open chains with two couplings, which are solved exactly only along some lines."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from pennylane.pauli import PauliSentence, PauliWord

from ..._checks import check_count
from .hamiltonian import HamiltonianPhases


class PhasePlane(HamiltonianPhases):
    """A model can be trained on the solvable lines, and tested on the whole plane."""

    #: The range of each coupling, by its name.
    _RANGES: ClassVar[dict[str, tuple[float, float]]]
    _PHASES: ClassVar[tuple[str, ...]]
    #: The parity of every so many sites is conserved.
    _PERIOD: ClassVar[int]

    def __init__(
        self, n_qubits: int, *, solvable: bool = False, balanced: bool = False, max_bond: int = 256
    ) -> None:
        super().__init__(
            check_count("n_qubits", n_qubits, 3),
            self._chain,
            self._phase,
            list(self._RANGES.values()),
            self._PHASES,
            coupling_names=list(self._RANGES),
            parities=[range(first, n_qubits, self._PERIOD) for first in range(self._PERIOD)],
            balanced=balanced,
            max_bond=max_bond,
        )
        self.solvable = solvable

    @abstractmethod
    def _words(self, first: float, second: float, /) -> dict[str, float]:
        """The coefficient of each word of Paulis, such as XIX, which repeats along the chain."""

    @abstractmethod
    def _phase(self, first: float, second: float, /) -> int: ...

    @abstractmethod
    def _vanishing(self, n: int, rng: np.random.Generator) -> np.ndarray | int:
        """Which coupling is 0 in each of `n` solvable samples."""

    def _chain(self, first: float, second: float) -> PauliSentence:
        return PauliSentence(
            (PauliWord(dict(enumerate(letters, start))), coefficient)
            for letters, coefficient in self._words(first, second).items()
            for start in range(self.n_qubits + 1 - len(letters))
        )

    def _draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        couplings = super()._draw(n, rng)
        if self.solvable:
            couplings[np.arange(n), self._vanishing(n, rng)] = 0
        return couplings
