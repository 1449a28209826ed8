"""How much a provider takes in one job."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pennylane.tape import QuantumScript

# The positions of a finished job's circuits in their batch, and their results.
Finished = tuple[Sequence[int], Sequence[Any]]

_NO_LIMIT = 2**62


@dataclass(frozen=True)
class JobLimits:
    """The most circuits in a job, and the most shots and gates of all its circuits together."""

    circuits: int = _NO_LIMIT
    shots: int = _NO_LIMIT
    gates: int = _NO_LIMIT
    #: How many such jobs to hand the plugin at once, if it queues them side by side.
    side_by_side: int = 1

    def circuits_per_job(self, shots: int | None, gates: int) -> int:
        """A circuit that is too large alone gets a job, so that the provider can say why."""
        return max(1, min(self.circuits, self.shots // (shots or 1), self.gates // (gates or 1)))

    def split(
        self,
        tapes: Sequence[QuantumScript],
        sizes: Sequence[int],
        kind: Callable[[QuantumScript], Hashable] = lambda _: None,
    ) -> Iterator[list[int]]:
        """The positions of each job's tapes, which share their `kind` and their shots."""
        groups = defaultdict(list)
        for row, tape in enumerate(tapes):
            groups[kind(tape), tape.shots].append(row)
        for (_, shots), rows in groups.items():
            size = self.circuits_per_job(shots.total_shots, max(sizes[row] for row in rows))
            yield from (rows[start : start + size] for start in range(0, len(rows), size))
