"""Phases of any Hamiltonian, found numerically."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.pauli import PauliSentence

from ..._checks import check_choice, check_count
from ..._threads import one_thread
from ...states import States
from .diagonalization import sparse_ground_state
from .dmrg import dmrg_ground_state
from .state_cache import cached_states
from .task import PhaseTask

# Dense samples with more amplitudes than this in all take several seconds, and are cached.
_CACHED_AMPLITUDES = 2**20
# Part of the cache key. Raise it when a solver's output changes.
_SOLVER_VERSION = 2


class HamiltonianPhases(PhaseTask):
    """A task from your own Hamiltonian and labelling function.

    Chains of up to 16 qubits are solved by SciPy's sparse eigensolver, and longer ones by quimb's
    DMRG, from the ``dmrg`` extra. Both start from a fixed state, so results repeat. Where the
    ground state is degenerate they return some state of that space. A small field picks one, and
    so do `parities`.

    Args:
        n_qubits: The length of the chain. The Hamiltonian acts on wires 0 to n_qubits − 1.
        hamiltonian: Takes one argument a coupling, and returns a PennyLane operator.
        phase: Takes the same arguments, and returns one of `class_names` or its index.
        bounds: A (low, high) pair for each coupling.
        class_names: The name of each phase.
        coupling_names: The name of each coupling, for figures. By default they are the names of the
            arguments of `phase`.
        parities: Sets of wires on which the product of Z commutes with the Hamiltonian. States then
            have a definite value of each product, which is +1 where both values are lowest.
        balanced: Whether a sample has equally many of each phase.
        max_bond: The largest bond that DMRG may use. It is an error if that isn't enough.

    >>> task = qg.datasets.HamiltonianPhases(
    ...     4,
    ...     hamiltonian=lambda h: qml.spin.transverse_ising("chain", [4], coupling=1.0, h=h),
    ...     phase=lambda h: "ordered" if h < 1 else "disordered",
    ...     bounds=[(0.1, 2)],
    ...     class_names=["ordered", "disordered"],
    ... )
    >>> task.sample(2, seed=0)
    (States(2 dense states of 4 qubits), array([1, 0]))
    """

    def __init__(
        self,
        n_qubits: int,
        hamiltonian: Callable[..., qml.operation.Operator | PauliSentence],
        phase: Callable[..., int | str],
        bounds: Any,
        class_names: Sequence[str],
        *,
        coupling_names: Sequence[str] | None = None,
        parities: Sequence[Sequence[int]] = (),
        balanced: bool = False,
        max_bond: int = 256,
    ) -> None:
        names = coupling_names or _argument_names(phase, len(np.atleast_2d(bounds)))
        super().__init__(n_qubits, bounds, class_names, balanced, names)
        self.parities = [sorted(set(wires)) for wires in parities]
        for wire in (wire for wires in self.parities for wire in wires):
            check_choice("a wire of parities", wire, range(n_qubits))
        self.hamiltonian, self.phase = hamiltonian, phase
        self.max_bond = check_count("max_bond", max_bond)

    def phases(self, couplings: Any) -> np.ndarray:
        indices: dict[Any, int] = {name: k for k, name in enumerate(self.class_names)}
        indices |= {k: k for k in range(len(self.class_names))}
        labels = [self.phase(*row) for row in self._as_couplings(couplings)]
        for label in set(labels):
            check_choice("the result of phase()", label, indices)
        return np.array([indices[label] for label in labels])

    def energies(self, couplings: Any) -> np.ndarray:
        return np.array([self._solve(terms)[0] for terms in self._terms(couplings)])

    def ground_states(self, couplings: Any) -> States:
        sentences = self._terms(couplings)
        self._check_room(len(sentences))

        def compute() -> States:
            return States.concatenate([self._solve(terms)[1] for terms in sentences])

        if self.is_dense and len(sentences) << self.n_qubits < _CACHED_AMPLITUDES:
            return compute()
        # Keyed by the terms themselves, so an edited Hamiltonian never meets old states.
        terms = [[(sorted(word.items()), c) for word, c in each.items()] for each in sentences]
        return cached_states(
            (_SOLVER_VERSION, self.n_qubits, self.max_bond, self.parities, terms), compute
        )

    def _terms(self, couplings: Any) -> list[PauliSentence]:
        sentences = []
        for row in self._as_couplings(couplings):
            with qml.QueuingManager.stop_recording():
                terms = qml.pauli.pauli_sentence(self.hamiltonian(*row))
            if stray := set(terms.wires) - set(range(self.n_qubits)):
                raise ValueError(
                    f"the Hamiltonian must act on wires 0 to {self.n_qubits - 1}, but uses {stray}."
                )
            if not all(np.isfinite(c) and abs(np.imag(c)) < 1e-12 for c in terms.values()):
                raise ValueError(f"the Hamiltonian at {row} must be Hermitian and finite.")
            real = {word: float(np.real(c)) for word, c in terms.items() if c != 0}
            if not any(real):
                raise ValueError(f"the Hamiltonian at {row} is constant: every state is lowest.")
            sentences.append(PauliSentence(real))
        return sentences

    @one_thread()
    def _solve(self, terms: PauliSentence) -> tuple[float, States]:
        for word, wires in product(terms, self.parities):
            if sum(word[wire] in "XY" for wire in word if wire in wires) % 2:
                raise ValueError(f"the term {word} changes the parity of the wires {wires}.")
        if not self.is_dense:
            return dmrg_ground_state(terms, self.n_qubits, self.max_bond, self.parities)
        return sparse_ground_state(terms, self.n_qubits, self.parities)


def _argument_names(function: Callable, count: int) -> list[str] | None:
    kinds = inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD
    try:
        names = [n for n, p in inspect.signature(function).parameters.items() if p.kind in kinds]
    except ValueError:  # Built-in functions such as int have no signature.
        return None
    return names[:count] if len(names) >= count else None


class XXZPhases(HamiltonianPhases):
    """The open XXZ chain, H = Σ (XX + YY + Δ ZZ), for Δ uniform on [−3, 3].

    The labels are 0 ferromagnetic (Δ < −1), 1 critical and 2 antiferromagnetic (Δ > 1).

    Args:
        n_qubits: The length of the chain.
        balanced, max_bond: As for :class:`HamiltonianPhases`.

    >>> qg.datasets.XXZPhases(6).phases([-2, 0, 2])
    array([0, 1, 2])
    """

    def __init__(self, n_qubits: int, *, balanced: bool = False, max_bond: int = 256) -> None:
        names = ("ferromagnetic", "critical", "antiferromagnetic")
        chain = partial(_xxz_chain, n_qubits)
        super().__init__(
            n_qubits,
            chain,
            _xxz_phase,
            [(-3, 3)],
            names,
            coupling_names=["Δ"],
            balanced=balanced,
            max_bond=max_bond,
        )


def _xxz_chain(n_qubits: int, delta: float) -> qml.operation.Operator:
    return qml.spin.heisenberg("chain", [n_qubits], coupling=np.array([[1.0, 1.0, delta]]))


def _xxz_phase(delta: float) -> int:
    return int(delta >= -1) + int(delta > 1)
