"""Sending a batch to a provider in as few jobs as it allows, and losing none that finished."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pennylane.devices import Device, ExecutionConfig
from pennylane.tape import QuantumScript

from ..._digest import digest
from ...sweeps import fingerprint
from ..plugins import profiles
from ..plugins.job_limits import Finished, JobLimits
from .ledger import charge, current_ledger


def send(device: Device, tapes: Sequence[QuantumScript], config: ExecutionConfig | None) -> tuple:
    """The results of tapes that `device` has preprocessed. Only what is sent is charged."""
    limits, ledger = profiles.profile_of(device).job_limits, current_ledger()
    if limits is None or ledger is None or (journal := ledger.journal) is None:
        charge(count(tapes))
        return device.execute(tapes, execution_config=config)
    place = fingerprint(profiles.destination(device))
    keys = [digest((place, _contents(tape))) for tape in tapes]
    results = [journal.take(key) for key in keys]
    missing = [row for row, result in enumerate(results) if result is None]
    if n_found := len(tapes) - len(missing):
        warnings.warn(
            f"{n_found:,} of these {len(tapes):,} circuits already ran, in a call that failed. "
            "Those results are used, and the circuits are not sent again.",
            stacklevel=2,
        )
    try:
        charge(count(unsent := [tapes[row] for row in missing]))
        for rows, finished in _run(device, unsent, config, limits) if unsent else ():
            for row, result in zip(rows, finished, strict=True):
                results[missing[row]] = result
                journal.keep(keys[missing[row]], result)
    except BaseException as error:
        # At once, because a sweep or a user's loop may catch the error and go on.
        journal.abandon()
        error.add_note("The results of finished jobs are kept. The same call sends only the rest.")
        raise
    return tuple(results)


def _run(
    device: Device, tapes: list[QuantumScript], config: ExecutionConfig | None, limits: JobLimits
) -> Iterator[Finished]:
    if profiles.profile_of(device).sends_circuits_singly:
        from . import qiskit_jobs

        if qiskit_jobs.is_plain(device):
            yield from qiskit_jobs.run(device, tapes, limits)
            return
        limits = JobLimits(circuits=1)
    limits = replace(limits, circuits=limits.circuits * limits.side_by_side)
    # A measurement can add a gate on each wire.
    for rows in limits.split(tapes, [len(tape.operations) + 2 * tape.num_wires for tape in tapes]):
        yield rows, device.execute(tuple(tapes[row] for row in rows), execution_config=config)


def count(tapes: Sequence[QuantumScript]) -> int:
    """The circuits in `tapes`, some of which may be batches."""
    return sum(tape.batch_size or 1 for tape in tapes)


def _contents(tape: QuantumScript) -> list[Any]:
    """Everything that decides a tape's results. The text of an operator rounds its numbers."""
    numbers = [np.asarray(each) for each in tape.get_parameters(trainable_only=False)]
    gates = "".join(f"{op.name}{op.wires.labels}{op.hyperparameters}" for op in tape.operations)
    return [gates, numbers, str(tape.shots), [repr(each) for each in tape.measurements]]
