"""Sending ``qiskit.remote`` many circuits in a job, where the plugin sends one.

The plugin still converts and compiles the circuits, and its options and session apply.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import qiskit_ibm_runtime
from pennylane.measurements import ExpectationMP, VarianceMP
from pennylane.tape import QuantumScript
from pennylane_qiskit.converter import circuit_to_qiskit, mp_to_pauli
from pennylane_qiskit.qiskit_device import QiskitDevice

from ..plugins.job_limits import Finished, JobLimits


def is_plain(device: Any) -> bool:
    """Whether `device` runs circuits as the plugin does. An ``execute`` of the user's must run."""
    return getattr(device.execute, "__func__", None) is QiskitDevice.execute


def run(device: Any, tapes: Sequence[QuantumScript], limits: JobLimits) -> Iterator[Finished]:
    """All jobs join the queue at once. If one fails, the others are still collected."""
    if any(tape.shots.has_partitioned_shots for tape in tapes):
        raise ValueError("'qiskit.remote' takes no shot vector. Pass one number of shots.")
    circuits = device.compile_circuits([_convert(device, tape) for tape in tapes])
    queued, errors = [], []
    try:
        try:
            for rows in limits.split(tapes, [each.size() for each in circuits], _is_estimated):
                pairs = [(tapes[row], circuits[row]) for row in rows]
                queued.append((rows, *_submit(device, pairs)))
        except Exception as error:
            errors.append(error)
        while queued:
            rows, job, read = queued[0]
            try:
                results = list(map(read, (tapes[row] for row in rows), job.result()))
            except Exception as error:
                error.add_note(f"The job was {job.job_id()}, on {device.backend.name}.")
                errors.append(error)
            else:
                _track(device, [tapes[row] for row in rows])
                yield rows, results
            queued.pop(0)
    except KeyboardInterrupt:
        # Nobody would read them, and they would still be paid for.
        for rows, job, read in queued:
            with suppress(Exception):
                if job.done():
                    yield rows, list(map(read, (tapes[row] for row in rows), job.result()))
                else:
                    job.cancel()
        raise
    if errors:
        raise errors[0]


def _is_estimated(tape: QuantumScript) -> bool:
    first = tape.measurements[0]
    return isinstance(first, ExpectationMP | VarianceMP) and bool(first.obs.pauli_rep)


def _convert(device: Any, tape: QuantumScript) -> Any:
    is_sampled = not _is_estimated(tape)
    return circuit_to_qiskit(tape, device.num_wires, diagonalize=is_sampled, measure=is_sampled)


def _submit(device: Any, pairs: list[tuple[QuantumScript, Any]]) -> tuple[Any, Callable]:
    """A job, and the function from one of its tapes and that tape's data to the result."""
    is_estimated, shots = _is_estimated(pairs[0][0]), pairs[0][0].shots.total_shots
    kind = qiskit_ibm_runtime.EstimatorV2 if is_estimated else qiskit_ibm_runtime.SamplerV2
    primitive = kind(mode=device.session or device.backend)
    primitive.options.update(**device._kwargs)

    def from_estimates(tape: QuantumScript, data: Any) -> tuple:
        return device._process_estimator_job(tape.measurements, [data])

    def from_samples(tape: QuantumScript, data: Any) -> tuple:
        bits = data.join_data().to_bool_array(order="little").astype(int)
        return tuple(each.process_samples(bits, device.wires) for each in tape.measurements)

    if not is_estimated:
        return primitive.run([circuit for _, circuit in pairs], shots=shots), from_samples
    wanted = [
        (
            circuit,
            [
                mp_to_pauli(m, device.num_wires).apply_layout(circuit.layout)
                for m in tape.measurements
            ],
        )
        for tape, circuit in pairs
    ]
    if not shots:
        return primitive.run(wanted), from_estimates
    # Its default number of shots would otherwise win over the precision.
    primitive.options.default_shots = shots
    return primitive.run(wanted, precision=1 / np.sqrt(shots)), from_estimates


def _track(device: Any, tapes: list[QuantumScript]) -> None:
    if device.tracker.active:
        for tape in tapes:
            device.tracker.update(executions=1, shots=tape.shots.total_shots or 0)
        device.tracker.update(batches=1)
        device.tracker.record()
