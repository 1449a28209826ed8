"""Observables Σ z_k σ_k, and the two ways to measure one."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._checks import Seed, check_count, check_memory, check_positive
from ..devices.hardware.ledger import within_budget
from ..devices.plugins.profiles import QDevice
from ..devices.running.backend import Backend
from ..states import States
from ..templates import MemorizingCircuit
from .gram import (
    AnyStates,
    as_any_states,
    gram_matrix,
    load_state,
    n_qubits_of,
    run_for_probs,
    seeded_backend,
)
from .protocols import Preparation


@dataclass(frozen=True, eq=False, repr=False)
class Observable(ABC):
    """Σ z_k σ_k, built to take given values on given states.

    Attributes:
        terms: The states σ_k.
        z: Their weights.
        condition_number: That of the matrix that was inverted to find them.
    """

    terms: AnyStates
    z: np.ndarray
    condition_number: float

    @property
    def l1_norm(self) -> float:
        """‖z‖₁, the size of a single shot's outcome."""
        return float(np.abs(self.z).sum())

    def shots_needed(self, precision: float) -> int:
        """The shots that bring a prediction's standard error down to `precision`: (‖z‖₁ / ε)²."""
        return max(1, int(np.ceil((self.l1_norm / check_positive("precision", precision)) ** 2)))

    def matrix(self) -> np.ndarray:
        """The observable as a dense Hermitian matrix."""
        if not isinstance(self.terms, States):
            return np.tensordot(self.z, self.terms, 1)
        check_memory("The matrix", 16 * 4**self.terms.n_qubits, "Use predict instead.")
        return self.terms.vectors.T * self.z @ self.terms.vectors.conj()

    def predict(
        self, states: Any, *, shots: int | None = None, qdevice: QDevice = None, seed: Seed = None
    ) -> np.ndarray:
        """The expectation value on each state: exact, or estimated from `shots`.

        With `qdevice`, the circuits run on that device.
        """
        if shots is not None:
            return self.estimate(states, shots, qdevice=qdevice, seed=seed)[0]
        return gram_matrix(states, self.terms, qdevice=qdevice, seed=seed) @ self.z

    def estimate(
        self, states: Any, shots: int, *, qdevice: QDevice = None, seed: Seed = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """An unbiased estimate for each state from `shots` shots, and its standard error."""
        rng, shots = np.random.default_rng(seed), check_count("shots", shots)
        mean, mean_square = self._sample(as_any_states(states), shots, qdevice, rng)
        # One shot of the largest outcome keeps the error honest when few shots count at all.
        variance = np.maximum(mean_square - mean**2, self.l1_norm**2 / shots)
        return mean, np.sqrt(variance / shots)

    @abstractmethod
    def _sample(
        self, states: AnyStates, shots: int, qdevice: QDevice, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean of the outcomes, and of their squares."""

    @property
    def _shares(self) -> np.ndarray:
        return np.abs(self.z) / self.l1_norm if self.l1_norm else np.eye(len(self.z))[0]

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({len(self.z)} terms on {n_qubits_of(self.terms)} qubits, "
            f"condition number {self.condition_number:.3g}, |z|_1 = {self.l1_norm:.3g}, "
            f"{self.shots_needed(0.1):,} shots for a standard error of 0.1)"
        )


class SwapObservable(Observable):
    """Theorem 1. A shot draws k in proportion to ``|z_k|``, and runs a SWAP test with σ_k."""

    def _sample(
        self, states: AnyStates, shots: int, qdevice: QDevice, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        counts = rng.multinomial(shots, self._shares, len(states))
        if qdevice is None:
            p_zero = np.clip((1 + gram_matrix(states, self.terms)) / 2, 0, 1)
            totals = 2 * rng.binomial(counts, p_zero) - counts
        else:
            run = partial(self._run, states, counts, qdevice, rng)
            n_circuits = int(np.count_nonzero(counts))
            totals = within_budget(run, "this estimate", price=lambda: n_circuits)
        mean = totals @ np.sign(self.z) * self.l1_norm / shots
        return mean, np.full(len(states), self.l1_norm**2)

    def _run(
        self, states: AnyStates, counts: np.ndarray, qdevice: QDevice, rng: np.random.Generator
    ) -> np.ndarray:
        """For each state and term, the sum of the outcomes ±1 of `counts` SWAP tests."""
        totals = np.zeros_like(counts)
        for i, k in zip(*np.nonzero(counts), strict=True):
            pair = states[i : i + 1], self.terms[k : k + 1]
            trace = gram_matrix(*pair, shots=counts[i, k], qdevice=qdevice, seed=rng).item()
            totals[i, k] = round(counts[i, k] * trace)
        return totals


@dataclass(frozen=True, eq=False, repr=False)
class CircuitObservable(Observable):
    """Theorem 2. One circuit of fixed structure measures it, with no copies of the training states.

    Attributes:
        preparations: The circuit behind each σ_k.
    """

    preparations: list[Preparation]

    @property
    def n_wires(self) -> int:
        """The input register and the auxiliary wires."""
        return n_qubits_of(self.terms) + MemorizingCircuit.n_auxiliary(len(self.z))

    def circuit(self, wires: Any) -> MemorizingCircuit:
        """The template, to apply after an input state. Read it with its ``read_out`` and `z`."""
        operations = [preparation.operations for preparation in self.preparations]
        return MemorizingCircuit(
            MemorizingCircuit.angles_for(self.z), wires, preparations=operations
        )

    def predict(
        self, states: Any, *, shots: int | None = None, qdevice: QDevice = None, seed: Seed = None
    ) -> np.ndarray:
        if shots is None and qdevice is not None:
            probs = self._run(as_any_states(states), seeded_backend(qdevice, None, seed))
            return MemorizingCircuit.read_out(probs, self.z)
        return super().predict(states, shots=shots, qdevice=qdevice, seed=seed)

    def _sample(
        self, states: AnyStates, shots: int, qdevice: QDevice, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        if qdevice is None:
            hits = np.clip(gram_matrix(states, self.terms), 0, 1 - 1e-12) * self._shares
            probs = np.column_stack([hits, 1 - hits.sum(1)])
            frequencies = rng.multinomial(shots, probs) / shots
        else:
            frequencies = self._run(states, seeded_backend(qdevice, shots, rng))
        values = MemorizingCircuit.outcome_values(self.z)[: len(self.z)]
        return frequencies[:, : len(values)] @ values, frequencies[:, : len(values)] @ values**2

    def _run(self, states: AnyStates, backend: Backend) -> np.ndarray:
        if (n := n_qubits_of(states)) != n_qubits_of(self.terms):
            raise ValueError(f"states have {n} qubits, but this takes {n_qubits_of(self.terms)}.")

        def circuit(row: int, wires: Sequence[Hashable]) -> None:
            load_state(states, row, wires[:n])
            self.circuit(wires)

        def run() -> np.ndarray:
            circuits = (partial(circuit, row) for row in range(len(states)))
            wires = range(self.n_wires)
            return np.array([run_for_probs(backend, c, self.n_wires, wires) for c in circuits])

        return within_budget(run, "this prediction", price=lambda: len(states))
