"""Approximation protocols: from a state to circuits that prepare something like it.

A protocol is any function ``protocol(state, rng)`` that takes a `States` of one state, and returns
a list of `Preparation`. The approximation is their even mixture.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pennylane as qml
import scipy.linalg
import scipy.stats
from pennylane.operation import Operator

from .._checks import check_count
from ..devices.interception import plain_execute
from ..states import States


@dataclass(frozen=True, eq=False)
class Preparation:
    """Operations on wires 0, 1, …, and the state that they prepare from zeros."""

    operations: tuple[Operator, ...]
    state: States

    @classmethod
    def from_operations(cls, operations: Sequence[Operator], n_qubits: int) -> Self:
        """Find the state by simulating the circuit."""
        return cls(tuple(operations), States.from_vectors(_simulate(operations, n_qubits)))


Protocol = Callable[[States, np.random.Generator], Sequence[Preparation]]


@dataclass(frozen=True)
class BrickworkSnapshots:
    """The paper's snapshots: apply a random brickwork U, measure b, and prepare ``U†|b⟩``.

    Args:
        n_snapshots: How many are mixed.
        depth: Layers of Haar-random two-qubit gates.
    """

    n_snapshots: int = 4
    depth: int = 2

    def __post_init__(self) -> None:
        check_count("n_snapshots", self.n_snapshots)
        check_count("depth", self.depth)

    def __call__(self, state: States, rng: np.random.Generator) -> list[Preparation]:
        return [self._snapshot(state, rng) for _ in range(self.n_snapshots)]

    def _snapshot(self, state: States, rng: np.random.Generator) -> Preparation:
        n = state.n_qubits
        bricks = [[a, a + 1] for layer in range(self.depth) for a in range(layer % 2, n - 1, 2)]
        gates = [
            qml.QubitUnitary(scipy.stats.unitary_group.rvs(2 ** len(on), random_state=rng), on)
            for on in bricks or [[0]]
        ]
        probs = np.abs(_simulate([qml.StatePrep(state.vectors[0], range(n)), *gates], n)) ** 2
        outcome = rng.choice(len(probs), p=probs / probs.sum())
        flips = [qml.X(wire) for wire in range(n) if outcome >> (n - 1 - wire) & 1]
        return Preparation.from_operations([*flips, *(gate.adjoint() for gate in gates[::-1])], n)


@dataclass(frozen=True)
class MPSCircuit:
    """Truncate the state to a low bond, and prepare that with one gate a site.

    Args:
        max_bond: At 2, the gates act on two wires. At 2ᵏ they act on k + 1.
    """

    max_bond: int = 2

    def __post_init__(self) -> None:
        check_count("max_bond", self.max_bond)

    def __call__(self, state: States, rng: np.random.Generator) -> list[Preparation]:
        tensors, _ = state.chains[0].schmidt_form(1e-10, self.max_bond)
        gates = [_site_gate(site, tensor) for site, tensor in enumerate(tensors)]
        return [Preparation(tuple(gates), States.from_mps([tensors]))]


def _site_gate(site: int, tensor: np.ndarray) -> Operator:
    """Takes the left bond, held on the wires from `site` on, to this site and the right bond."""
    left, _, right = tensor.shape
    size = 2 << (right - 1).bit_length()
    isometry = np.pad(tensor, [(0, 0), (0, 0), (0, size // 2 - right)]).reshape(left, size).T
    columns = np.arange(left) * (size >> (left - 1).bit_length())
    unitary = np.empty((size, size), complex)
    unitary[:, columns] = isometry
    unitary[:, np.setdiff1d(range(size), columns)] = scipy.linalg.null_space(isometry.conj().T)
    return qml.QubitUnitary(unitary, range(site, site + size.bit_length() - 1))


def _simulate(operations: Sequence[Operator], n_qubits: int) -> np.ndarray:
    tape = qml.tape.QuantumScript(operations, [qml.state()])
    return plain_execute([tape], qml.device("qgen.statevector", wires=n_qubits))[0]


def approximate(
    states: States, protocol: Protocol, rng: np.random.Generator
) -> list[list[Preparation]]:
    with qml.QueuingManager.stop_recording():
        results = [protocol(state, rng) for state in states]
    for result in results:
        if not (isinstance(result, Sequence) and result and isinstance(result[0], Preparation)):
            raise TypeError(f"a protocol must return a list of Preparation, but gave {result!r}.")
    return [list(result) for result in results]
