"""Channels that belong to one measurement, and must not reach the others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pennylane as qml
from pennylane.measurements import MeasurementProcess, SampleMeasurement
from pennylane.operation import Channel, Operator
from pennylane.tape import QuantumScript


@dataclass
class _Group:
    """Measurements, by their positions, that can share a circuit."""

    errors: list[Operator] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    wires: set = field(default_factory=set)


def is_readout(mp: MeasurementProcess) -> bool:
    """Whether `mp` reads wires, as hardware would. Asking for the state itself does not."""
    return isinstance(mp, SampleMeasurement)


def misreading(probability: float, wire: Any) -> Channel:
    """In whichever basis `wire` is then measured, the outcome is flipped with that probability."""
    return qml.DepolarizingChannel(1.5 * probability, wire)


def with_readout_errors(
    tape: QuantumScript, errors_of: Callable[[MeasurementProcess], list[Operator]]
) -> tuple[list[QuantumScript], Callable[[Sequence[Any]], Any]]:
    """The fewest tapes that give each measurement its own errors, and how to join their results.

    Measurements share a tape if they have the same errors, or touch none of the same wires.
    """
    groups: list[_Group] = []
    for position, mp in enumerate(tape.measurements):
        errors = errors_of(mp)
        wires = set(mp.wires or tape.wires).union(*(op.wires for op in errors))
        group = next((g for g in groups if g.errors == errors), None)
        if group is None:
            group = next((g for g in groups if g.wires.isdisjoint(wires)), None)
            if group is None:
                groups.append(group := _Group())
            group.errors = group.errors + errors
        group.positions.append(position)
        group.wires |= wires

    def join_one(results: Sequence[Any]) -> tuple:
        found: dict[int, Any] = {}
        for group, result in zip(groups, results, strict=True):
            values = result if len(group.positions) > 1 else [result]
            found.update(zip(group.positions, values, strict=True))
        return tuple(found[position] for position in sorted(found))

    def join(results: Sequence[Any]) -> Any:
        if len(groups) == 1:
            return results[0]
        if tape.shots.has_partitioned_shots:
            return tuple(map(join_one, zip(*results, strict=True)))
        return join_one(results)

    tapes = [
        tape.copy(
            operations=tape.operations + group.errors,
            measurements=[tape.measurements[position] for position in group.positions],
        )
        for group in groups
    ]
    return tapes, join
