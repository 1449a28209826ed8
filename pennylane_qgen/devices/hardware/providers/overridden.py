"""A provider's device whose way of running circuits the user has replaced."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pennylane.tape import QuantumScript

from .base import Circuit, JobError, Provider


class Overridden(Provider):
    """The device's own ``execute`` runs each job. Results are kept, but no job's id is known."""

    def __init__(self, provider: Provider) -> None:
        super().__init__(provider.device, provider.config)
        self._provider = provider
        self._results: dict[str, Sequence[Any]] = {}
        self.limits = replace(provider.limits, side_by_side=1)
        if provider.plugin_sends_singly:
            self.limits = replace(self.limits, circuits=1)

    def check(self) -> None:
        self._provider.check()

    def destination(self) -> list[Any]:
        return [type(self.device).__qualname__, *self._provider.destination()]

    def repeats(self, tape: QuantumScript) -> int:
        return self._provider.repeats(tape)

    def routed_size(self, tape: QuantumScript) -> tuple[int, int, int] | None:
        return self._provider.routed_size(tape)

    def submit(self, circuits: Sequence[Circuit], token: str) -> str:
        tapes = tuple(circuit.tape for circuit in circuits)
        self._results[token] = self.device.execute(tapes, execution_config=self.config)
        return token

    def wait(self, job: str) -> Sequence[Any]:
        if job not in self._results:
            raise JobError(f"job {job} ended with the process that ran it.")
        return self._results.pop(job)

    def read(self, reply: Any, tape: QuantumScript) -> Any:
        return reply

    def track(self, tapes: Sequence[QuantumScript]) -> None:
        """Its ``execute`` has done so."""
