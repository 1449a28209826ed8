"""How much a provider takes in one job."""

from dataclasses import dataclass

_NO_LIMIT = 2**62


@dataclass(frozen=True)
class JobLimits:
    """The most circuits in a job, and the most shots and gates of all its circuits together."""

    circuits: int = _NO_LIMIT
    shots: int = _NO_LIMIT
    gates: int = _NO_LIMIT
    #: How many jobs may wait in the queue at once.
    side_by_side: int = _NO_LIMIT

    def circuits_per_job(self, shots: int | None, gates: int) -> int:
        """A circuit with too many gates gets a job, since only the provider's count is exact."""
        if shots and shots > self.shots:
            raise ValueError(
                f"this device takes at most {self.shots:,} shots in a job, but a circuit asks for "
                f"{shots:,}. Use fewer shots."
            )
        return max(1, min(self.circuits, self.shots // (shots or 1), self.gates // (gates or 1)))
