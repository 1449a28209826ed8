"""What every task of classifying ground states shares."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._checks import Seed, TooLargeError, check_count, check_memory, real_array
from ...states import States

MOST_DENSE_QUBITS = 16
MOST_QUBITS = 4096

# Rounds of rejection sampling after which a phase counts as absent.
_MOST_ROUNDS = 1000


class PhaseTask(ABC):
    """Ground states at couplings drawn uniformly from a box, labelled by their phase.

    States are dense up to 16 qubits, and matrix product states above.
    """

    def __init__(
        self,
        n_qubits: int,
        bounds: Any,
        class_names: Sequence[str],
        balanced: bool,
        coupling_names: Sequence[str] | None = None,
    ) -> None:
        self.n_qubits = check_count("n_qubits", n_qubits, 2)
        if n_qubits > MOST_QUBITS:
            raise TooLargeError(f"n_qubits is limited to {MOST_QUBITS}, but got {n_qubits}.")
        self.bounds = np.atleast_2d(real_array("bounds", bounds)).astype(float)
        if self.bounds.shape[1:] != (2,) or (np.diff(self.bounds) < 0).any():
            raise ValueError(f"bounds must be a (low, high) pair a coupling, but got {bounds}.")
        numbered = [f"coupling {k + 1}" for k in range(len(self.bounds))]
        self.coupling_names = tuple(coupling_names or numbered)
        if len(self.coupling_names) != len(self.bounds):
            raise ValueError(
                f"coupling_names must name each of the {len(self.bounds)} couplings in bounds, "
                f"but got {coupling_names}."
            )
        self.class_names = tuple(class_names)
        self.classes = np.arange(len(self.class_names))
        self.balanced = balanced

    @abstractmethod
    def ground_states(self, couplings: Any) -> States:
        """The ground state at each row of `couplings`."""

    @abstractmethod
    def energies(self, couplings: Any) -> np.ndarray:
        """The ground-state energy at each row of `couplings`."""

    @abstractmethod
    def phases(self, couplings: Any) -> np.ndarray:
        """The label at each row of `couplings`."""

    def sample(self, n: int, seed: Seed = None) -> tuple[States, np.ndarray]:
        """`n` ground states and their labels."""
        self._check_room(check_count("n", n))
        couplings = self.sample_couplings(n, seed)
        return self.ground_states(couplings), self.phases(couplings)

    def sample_couplings(self, n: int, seed: Seed = None) -> np.ndarray:
        """The couplings behind ``sample(n, seed)``."""
        rng = np.random.default_rng(seed)
        if not self.balanced:
            return self._draw(check_count("n", n), rng)
        wanted = rng.permutation(np.resize(rng.permutation(self.classes), check_count("n", n)))
        couplings, missing = np.empty((n, len(self.bounds))), np.arange(n)
        for _ in range(_MOST_ROUNDS):
            couplings[missing] = self._draw(len(missing), rng)
            missing = missing[self.phases(couplings[missing]) != wanted[missing]]
            if not len(missing):
                return couplings
        raise ValueError(
            f"balanced sampling found no couplings in the {self.class_names[wanted[missing[0]]]} "
            f"phase in {_MOST_ROUNDS} draws. Widen the bounds, or pass balanced=False."
        )

    @property
    def is_dense(self) -> bool:
        """Whether the states come as vectors."""
        return self.n_qubits <= MOST_DENSE_QUBITS

    def _draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        low, high = self.bounds.T
        return rng.uniform(low, high, (n, len(low)))

    def _check_room(self, n_states: int) -> None:
        a_state = 8 * 2**self.n_qubits if self.is_dense else 4000 * self.n_qubits
        what = f"{n_states} states of {self.n_qubits} qubits"
        check_memory(what, n_states * a_state, "Draw them in smaller batches.")

    def _as_couplings(self, couplings: Any) -> np.ndarray:
        array, width = real_array("couplings", couplings).astype(float), len(self.bounds)
        if array.ndim < 2 and (width == 1 or array.shape == (width,)):
            return array.reshape(-1, width)
        if array.shape[1:] != (width,):
            raise ValueError(f"couplings must have shape (N, {width}), but got {array.shape}.")
        return array

    def __repr__(self) -> str:
        defaults = {"boundary": "open", "solvable": False, "balanced": False}
        settings = {name: getattr(self, name, default) for name, default in defaults.items()}
        changed = [
            f", {name}={each!r}" for name, each in settings.items() if each != defaults[name]
        ]
        return f"{type(self).__name__}(n_qubits={self.n_qubits}{''.join(changed)})"
