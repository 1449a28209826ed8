"""What a run would cost on a gate-based device."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import pennylane as qml
from pennylane.tape import QuantumScript

from ..rewriting import as_array, expand, is_hardware_gate, map_parameters, one_sample
from .ledger import UNCOUNTED, Entry
from .providers import provider_of
from .providers.base import Provider, uncompiled


@dataclass(frozen=True)
class Cost:
    """Totals of circuits, shots and jobs, and the size of the largest circuit.

    Sizes count CNOTs and one-qubit gates, with state preparation. The routed sizes are after the
    backend's own compilation, and are None where there is no backend. A job is one wait in a
    provider's queue. It holds a whole batch, or as much of one as the provider allows. Circuits
    and shots include the repeats of the provider's error mitigation.

    >>> model = qg.models.ReuploadingNet(n_features=4, n_classes=2, shots=100)
    >>> cost = model.cost(np.zeros((5, 4)))
    >>> cost.circuits, cost.shots
    (5, 500)
    """

    circuits: int = 0
    shots: int = 0
    two_qubit_gates: int = 0
    depth: int = 0
    routed_two_qubit_gates: int | None = None
    routed_depth: int | None = None
    jobs: int = 0

    @classmethod
    def of_entries(cls, entries: Iterable[Entry]) -> "Cost":
        """The total of a dry run."""
        total = Cost()
        known: dict[tuple, tuple[Cost, int]] = {}
        for tape, device, circuits, batches in entries:
            if device is UNCOUNTED.device:
                raise ValueError(
                    "the cost of this model is unknown: it calls a device directly, or hands work "
                    "to other processes. Run its circuits here, by a QNode or qml.execute."
                )
            provider = provider_of(device)
            layout = id(device), tape.shots, *map(_form, tape.operations)
            if layout not in known:
                gates = map_parameters(tape, as_array).operations
                first = tape.copy(operations=[one_sample(op, 0) for op in gates])
                known[layout] = cls._measured(first, provider)
            one, n_gates = known[layout]
            jobs = batches if circuits else 0
            if provider and circuits:
                a_job = provider.circuits_per_job(tape.shots.total_shots, n_gates)
                jobs *= math.ceil(circuits / provider.repeats(tape) / batches / a_job)
            total += replace(one * circuits, jobs=jobs)
        return total

    @classmethod
    def _measured(cls, tape: QuantumScript, provider: Provider | None) -> tuple[Self, int]:
        """One run of an unbatched circuit, and its number of gates."""
        gates = expand(tape, _is_elementary)
        gates = gates.copy(operations=[op for op in gates.operations if op.name != "GlobalPhase"])
        two_qubit_gates = sum(len(op.wires) == 2 for op in gates.operations)
        cost = cls(1, tape.shots.total_shots or 0, two_qubit_gates, gates.graph.get_depth())
        if not (routed := provider and provider.routed_size(tape)):
            return cost, uncompiled(gates).gates
        size, pairs, depth = routed
        return replace(cost, routed_two_qubit_gates=pairs, routed_depth=depth), size

    def __mul__(self, runs: int) -> Self:
        return replace(
            self, circuits=self.circuits * runs, shots=self.shots * runs, jobs=self.jobs * runs
        )

    def __add__(self, other: "Cost") -> "Cost":
        largest = max(self, other, key=lambda cost: (cost.two_qubit_gates, cost.depth))
        circuits, shots = self.circuits + other.circuits, self.shots + other.shots
        return replace(largest, circuits=circuits, shots=shots, jobs=self.jobs + other.jobs)

    def __str__(self) -> str:
        text = (
            f"{self.circuits:,} circuits and {self.shots:,} shots, in {self.jobs:,} "
            f"job{'s' * (self.jobs != 1)}. The largest circuit has {self.two_qubit_gates:,} "
            f"two-qubit gates and depth {self.depth:,}"
        )
        if self.routed_depth is None:
            return f"{text}."
        return f"{text} ({self.routed_two_qubit_gates:,} and {self.routed_depth:,} once routed)."


def _form(op: qml.operation.Operator) -> tuple:
    """A template's gates depend on its options, and on the shapes of its parameters."""
    return op.name, op.wires, repr(op.hyperparameters), *(tuple(qml.math.shape(p)) for p in op.data)


def _is_elementary(op: qml.operation.Operator) -> bool:
    return isinstance(op, qml.operation.Channel) or (
        is_hardware_gate(op) and op.name != "StatePrep"
    )
