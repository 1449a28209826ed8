"""Phases of the exactly solvable chains."""

from typing import Any

import numpy as np

from ..._checks import check_choice, check_count, check_fraction
from ..._threads import one_thread
from ...states import Origin, States, free_fermions
from ...states.givens import GivensCircuit
from .state_cache import cached_states
from .task import PhaseTask

# Samples with more sites than this in all take several seconds, and are cached.
_CACHED_SITES = 10_000
# Part of the cache key. Raise it when the solver's output changes.
_SOLVER_VERSION = 1


class ClusterPhases(PhaseTask):
    """Ground states of H = Σ (Z_j − j₁ X_j X_{j+1} − j₂ X_{j−1} Z_j X_{j+1}), and their phases.

    Couplings are uniform on [−4, 4]². The labels are 0 topological, 1 ferromagnetic,
    2 antiferromagnetic and 3 trivial, and cover 45, 24, 24 and 6% of that square. States come from
    the free-fermion solution: exact up to 16 qubits, and as matrix product states above.

    Args:
        n_qubits: The length of the chain.
        boundary: ``"open"`` or ``"periodic"``.
        balanced: Whether a sample has equally many of each phase, as far as its size allows.
        cutoff: The smallest Schmidt value that a matrix product state keeps.

    >>> task = qg.datasets.ClusterPhases(n_qubits=8)
    >>> task.sample(3, seed=0)
    (States(3 dense states of 8 qubits), array([1, 2, 0]))
    >>> task.energies([[0.0, 0.0]])
    array([-8.])
    """

    def __init__(
        self,
        n_qubits: int,
        boundary: str = "open",
        *,
        balanced: bool = False,
        cutoff: float = 1e-4,
    ) -> None:
        check_choice("boundary", boundary, free_fermions.BOUNDARIES)
        check_count("n_qubits", n_qubits, 2 if boundary == "open" else 3)
        super().__init__(
            n_qubits, [(-4, 4), (-4, 4)], free_fermions.PHASE_NAMES, balanced, ("j₁", "j₂")
        )
        self.boundary, self.cutoff = boundary, check_fraction("cutoff", cutoff)

    def phases(self, couplings: Any) -> np.ndarray:
        return free_fermions.phases(self._as_couplings(couplings))

    def energies(self, couplings: Any) -> np.ndarray:
        pairs, chain = self._as_couplings(couplings), (self.n_qubits, self.boundary)
        return np.array([free_fermions.ground_state(j1, j2, *chain)[0] for j1, j2 in pairs])

    def ground_states(self, couplings: Any) -> States:
        couplings = self._as_couplings(couplings)
        self._check_room(len(couplings))
        if self.is_dense or len(couplings) * self.n_qubits < _CACHED_SITES:
            return self._solve(couplings)
        settings = _SOLVER_VERSION, self.n_qubits, self.boundary, self.cutoff, couplings
        return cached_states(settings, lambda: self._solve(couplings))

    @one_thread()
    def _solve(self, couplings: np.ndarray) -> States:
        origin = Origin("ClusterGroundState", couplings, {"boundary": self.boundary})
        chain = self.n_qubits, self.boundary
        if not self.is_dense:
            # One at a time, so that a state doesn't depend on the batch that it came in.
            circuits = (GivensCircuit.for_cluster(p[None], *chain, self.cutoff) for p in couplings)
            return States([circuit.chains(self.cutoff)[0] for circuit in circuits], origin)
        vectors = np.empty((len(couplings), 2**self.n_qubits))
        step = max(1, 2**18 >> self.n_qubits)
        for start in range(0, len(couplings), step):
            rows = slice(start, start + step)
            vectors[rows] = GivensCircuit.for_cluster(couplings[rows], *chain, 0).vectors()
        return States(vectors, origin)


class IsingPhases(PhaseTask):
    """The transverse-field Ising chain, H = Σ (h Z_j − X_j X_{j+1}), for h uniform on [0, 2].

    The labels are 0 ferromagnetic (h < 1) and 1 paramagnetic. It is the cluster chain at j₂ = 0,
    so it is solved the same way at any length. The arguments are those of :class:`ClusterPhases`.

    >>> qg.datasets.IsingPhases(8, "periodic", balanced=True)
    IsingPhases(n_qubits=8, boundary='periodic', balanced=True)
    >>> qg.datasets.IsingPhases(8).phases([0.5, 1.5])
    array([0, 1])
    """

    def __init__(
        self,
        n_qubits: int,
        boundary: str = "open",
        *,
        balanced: bool = False,
        cutoff: float = 1e-4,
    ) -> None:
        super().__init__(n_qubits, [(0, 2)], ("ferromagnetic", "paramagnetic"), balanced, ["h"])
        self.boundary, self._cluster = boundary, ClusterPhases(n_qubits, boundary, cutoff=cutoff)

    def phases(self, couplings: Any) -> np.ndarray:
        return (self._cluster_couplings(couplings)[:, 0] <= 1).astype(int)

    def energies(self, couplings: Any) -> np.ndarray:
        pairs = self._cluster_couplings(couplings)
        return self._cluster.energies(pairs) / pairs[:, 0]

    def ground_states(self, couplings: Any) -> States:
        return self._cluster.ground_states(self._cluster_couplings(couplings))

    def _cluster_couplings(self, couplings: Any) -> np.ndarray:
        if ((fields := self._as_couplings(couplings)) < 0).any():
            raise ValueError(f"the field h must not be negative, but got {fields.min()}.")
        # h = 0 is taken as its limit from above.
        return np.hstack([1 / np.maximum(fields, 1e-12), np.zeros_like(fields)])
