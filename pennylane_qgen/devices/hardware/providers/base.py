"""What sending jobs needs from a provider."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from pennylane.devices import ExecutionConfig
from pennylane.tape import QuantumScript

from .limits import JobLimits


class JobError(RuntimeError):
    """A provider's job gave no usable result, or it is unknown whether the job exists."""


class JobOverdue(TimeoutError):
    """A job is still waiting after the time that the user gave its device."""


class Circuit(NamedTuple):
    """A tape, ready to be sent."""

    tape: QuantumScript
    #: As the provider's limit counts them.
    gates: int
    native: Any = None
    #: Only circuits of the same kind and shots can share a job.
    kind: Hashable = None


class Provider(ABC):
    """A plugin's device, with submitting and waiting taken apart so that a job's id can be kept."""

    limits: JobLimits
    #: Whether the plugin's own ``execute`` makes a job of each circuit.
    plugin_sends_singly = False
    #: Whether a submission that is repeated with its token gets the first one's job.
    takes_a_token_once = False

    def __init__(self, device: Any, config: ExecutionConfig | None = None) -> None:
        self.device, self.config = device, config

    def is_plain(self) -> bool:
        """Whether the device runs circuits as its plugin does, and not by the user's own code."""
        return True

    def check(self) -> None:  # noqa: B027
        """Refuse a device whose jobs could give no results."""

    @abstractmethod
    def destination(self) -> list[Any]:
        """What decides the device's results, apart from its circuits.

        Kept results are filed under this, so whatever changes it loses those of earlier releases.
        """

    @abstractmethod
    def submit(self, circuits: Sequence[Circuit], token: str) -> str:
        """Send one job, exactly once, and return its id. `token` names it if the answer is lost.

        A `JobError` says that there is no such job. After any other error there may be one.
        """

    def find(self, token: str) -> str | None:
        """The id of the job that was submitted with `token`, or None to send it again."""
        return None

    @abstractmethod
    def wait(self, job: str) -> Sequence[Any]:
        """A reply for each circuit of a job, which another process may have submitted.

        A `JobError` says that there will never be any. After any other error there still may.
        """

    @abstractmethod
    def read(self, reply: Any, tape: QuantumScript) -> Any:
        """The result of `tape`, as the device's ``execute`` would give it."""

    def cancel(self, job: str) -> None:  # noqa: B027
        """Withdraw a job that has not started, if the plugin has a way to."""

    def repeats(self, tape: QuantumScript) -> int:
        """How many circuits the provider runs, and bills, for one of ours."""
        return 1

    def prepare(self, tapes: Sequence[QuantumScript]) -> list[Circuit]:
        return list(map(uncompiled, tapes))

    def routed_size(self, tape: QuantumScript) -> tuple[int, int, int] | None:
        """The gates, two-qubit gates and depth on the chip, where they can be known beforehand."""
        return None

    def circuits_per_job(self, shots: int | None, gates: int) -> int:
        return self.limits.circuits_per_job(shots, gates)

    def split(self, circuits: Sequence[Circuit]) -> Iterator[list[int]]:
        """The positions of each job's circuits."""
        groups = defaultdict(list)
        for row, circuit in enumerate(circuits):
            groups[circuit.kind, circuit.tape.shots].append(row)
        for (_, shots), rows in groups.items():
            gates = max(circuits[row].gates for row in rows)
            size = self.circuits_per_job(shots.total_shots, gates)
            yield from (rows[start : start + size] for start in range(0, len(rows), size))

    def track(self, tapes: Sequence[QuantumScript]) -> None:
        """Tell ``qml.Tracker`` of a finished job."""
        if (tracker := self.device.tracker).active:
            for tape in tapes:
                tracker.update(executions=1, shots=tape.shots.total_shots or 0)
            tracker.update(batches=1)
            tracker.record()


def uncompiled(tape: QuantumScript) -> Circuit:
    # A measurement can add two gates on each wire.
    return Circuit(tape, len(tape.operations) + 2 * tape.num_wires)
