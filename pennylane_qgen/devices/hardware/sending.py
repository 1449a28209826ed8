"""Sending a batch in as few jobs as its provider allows, and paying for none of them twice."""

import secrets
import time
import warnings
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from pennylane.devices import Device, ExecutionConfig
from pennylane.tape import QuantumScript

from ..._digest import digest
from ..._files import cache_folder
from ...sweeps import fingerprint
from .journal import Journal, Record, Ticket
from .ledger import charge, check_budget, current_ledger
from .providers import provider_of
from .providers.base import Circuit, JobError, JobOverdue, Provider

#: The seconds to wait before asking again about a job, after each error in a row.
PAUSES = (1, 2, 4, 8, 15)
# An error after this long a wait follows polls that succeeded, so it starts a new row.
_CALM_SECONDS = 600


def send(device: Device, tapes: Sequence[QuantumScript], config: ExecutionConfig | None) -> tuple:
    """The results of tapes that `device` has preprocessed. Only what is sent is charged."""
    provider, ledger = provider_of(device, config), current_ledger()
    if provider is None or ledger is None or (journal := ledger.journal) is None:
        charge(count(device, tapes))
        return device.execute(tapes, execution_config=config)
    provider.check()
    batch = _Batch(provider, journal, tapes)
    try:
        batch.resume()
        batch.send_the_rest()
    except BaseException as error:
        try:
            if isinstance(error, KeyboardInterrupt):
                batch.cancel()
        finally:
            # At once, because a sweep or a user's loop may catch the error and go on.
            journal.abandon()
        error.add_note(
            f"Results and the ids of waiting jobs are kept in {cache_folder('jobs')}. The same "
            "call collects them, and sends only the rest."
        )
        raise
    return tuple(batch.results[row] for row in range(len(tapes)))


def count(device: Device, tapes: Sequence[QuantumScript]) -> int:
    """The circuits that are billed for `tapes`, some of which may be batches."""
    repeats = provider.repeats if (provider := provider_of(device)) else lambda _: 1
    return sum((tape.batch_size or 1) * repeats(tape) for tape in tapes)


class _Batch:
    """Tapes on their way to results. A tape's row is its position in the batch."""

    def __init__(
        self, provider: Provider, journal: Journal, tapes: Sequence[QuantumScript]
    ) -> None:
        self.provider, self.journal, self.tapes = provider, journal, tapes
        place = fingerprint(provider.destination())
        self.keys = [digest((place, _contents(tape))) for tape in tapes]
        self.results: dict[int, Any] = {}
        #: The jobs that have not been collected, oldest first, and the tickets of their rows.
        self.waiting: dict[str, dict[int, Record]] = defaultdict(dict)

    def resume(self) -> None:
        """Take what an earlier call paid for, and never used."""
        unanswered: dict[str, dict[int, Record]] = defaultdict(dict)
        for row, record in enumerate(map(self.journal.take, self.keys)):
            if record and (ticket := record.ticket):
                (self.waiting if ticket.is_answered else unanswered)[ticket.job][row] = record
            elif record and _is_usable(record.result):
                self.results[row] = record.result
            elif record:
                self.journal.drop(record)
        for token, records in unanswered.items():
            self.recover(token, records)
        while self.waiting:
            with suppress(JobError):  # Its circuits are sent again with the rest.
                self.collect_oldest()
        if self.results:
            warnings.warn(
                f"{len(self.results):,} of these {len(self.tapes):,} circuits already ran, in a "
                "call that failed. Those results are used, and the circuits are not sent again.",
                stacklevel=3,
            )

    def recover(self, token: str, records: dict[int, Record]) -> None:
        """Learn the job of a submission that had no answer, or else forget the submission."""
        provider = self.provider
        tickets = {row: record.ticket for row, record in records.items() if record.ticket}
        rows = sorted(tickets, key=lambda row: tickets[row].position)
        if job := provider.find(token):
            self.note_answer(job, records)
        elif provider.takes_a_token_once and len(rows) == tickets[rows[0]].size:
            self.submit(provider.prepare([self.tapes[row] for row in rows]), token, records)
        else:
            self.journal.drop(*records.values())

    def send_the_rest(self) -> None:
        provider = self.provider
        if not (rows := [row for row in range(len(self.tapes)) if row not in self.results]):
            return
        check_budget(sum(provider.repeats(self.tapes[row]) for row in rows))
        circuits = provider.prepare([self.tapes[row] for row in rows])
        # The whole list comes first, so that a circuit that fits no job stops all of them.
        for members in list(provider.split(circuits)):
            if len(self.waiting) >= provider.limits.side_by_side:
                self.collect_oldest()
            token = f"qgen-{secrets.token_hex(9)}"
            records = {
                row: self.journal.add(self.keys[row], Ticket(token, position, len(members), False))
                for position, row in enumerate(rows[k] for k in members)
            }
            self.submit([circuits[k] for k in members], token, records)
        while self.waiting:
            self.collect_oldest()

    def submit(self, circuits: Sequence[Circuit], token: str, records: dict[int, Record]) -> None:
        # A submission that raises may still have arrived, so it stays charged.
        charge(sum(self.provider.repeats(circuit.tape) for circuit in circuits))
        try:
            job = self.provider.submit(circuits, token)
        except JobError:
            self.journal.drop(*records.values())
            raise
        self.note_answer(job, records)

    def note_answer(self, job: str, records: dict[int, Record]) -> None:
        for row, record in records.items():
            assert record.ticket
            ticket = record.ticket._replace(job=job, is_answered=True)
            self.waiting[job][row] = self.journal.issue(record.path, ticket)

    def collect_oldest(self) -> None:
        """Keep each usable result of a job. The others lose their tickets, and raise."""
        job, records = next(iter(self.waiting.items()))
        failure: JobError | None = None
        try:
            replies = self.wait(job)
        except JobError as error:
            replies, failure = (), error
        for row, record in records.items():
            try:
                self.results[row] = self.read(replies, record, self.tapes[row])
            except JobError as error:
                failure = failure or error
                self.journal.drop(record)
            else:
                self.journal.keep(record, self.results[row])
        del self.waiting[job]
        self.provider.track([self.tapes[row] for row in records if row in self.results])
        if failure:
            raise failure

    def wait(self, job: str) -> Sequence[Any]:
        pauses = iter(PAUSES)
        while True:
            began = time.monotonic()
            try:
                return self.provider.wait(job)
            except JobError:
                raise
            except Exception as error:
                if time.monotonic() > began + _CALM_SECONDS:
                    pauses = iter(PAUSES)
                # A time limit is the user's own, and has run out.
                if isinstance(error, JobOverdue) or (pause := next(pauses, None)) is None:
                    error.add_note(f"The job was {job}. It may still finish.")
                    raise
            time.sleep(pause)

    def read(self, replies: Sequence[Any], record: Record, tape: QuantumScript) -> Any:
        assert record.ticket
        job, position, size, _ = record.ticket
        if len(replies) != size:
            raise JobError(f"job {job} has {len(replies):,} results for its {size:,} circuits.")
        try:
            result = self.provider.read(replies[position], tape)
        except Exception as error:
            raise JobError(f"job {job} has no result for circuit {position}: {error}") from error
        if not _is_usable(result):
            raise JobError(f"job {job} gave {result} for circuit {position}.")
        return result

    def cancel(self) -> None:
        for job in self.waiting:
            with suppress(Exception):
                self.provider.cancel(job)


def _is_usable(result: Any) -> bool:
    """Whether `result` is made of finite numbers, and no part of it is empty."""
    if isinstance(result, dict):
        result = list(result.values())
    if isinstance(result, tuple | list):
        return bool(result) and all(map(_is_usable, result))
    numbers = np.asarray(result)
    return numbers.size > 0 and numbers.dtype.kind in "biufc" and bool(np.isfinite(numbers).all())


def _contents(tape: QuantumScript) -> list[Any]:
    """Everything that decides a tape's results. The text of an operator rounds its numbers."""
    numbers = [np.asarray(each) for each in tape.get_parameters(trainable_only=False)]
    gates = "".join(f"{op.name}{op.wires.labels}{op.hyperparameters}" for op in tape.operations)
    return [gates, numbers, str(tape.shots), [repr(each) for each in tape.measurements]]
