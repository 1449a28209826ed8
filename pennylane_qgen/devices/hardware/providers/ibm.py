"""``qiskit.remote``, with many circuits in a job where the plugin sends one.

The plugin still converts and compiles the circuits, and its options and session apply.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pennylane as qml
import qiskit_ibm_runtime
from pennylane.measurements import ExpectationMP, VarianceMP
from pennylane.tape import QuantumScript
from pennylane_qiskit.converter import circuit_to_qiskit, mp_to_pauli
from pennylane_qiskit.qiskit_device import QiskitDevice
from qiskit_ibm_runtime.exceptions import RuntimeJobNotFound
from qiskit_ibm_runtime.options import EstimatorOptions
from qiskit_ibm_runtime.options.utils import Unset

from ...rewriting import expand
from .base import Circuit, JobError, Provider
from .limits import JobLimits

_DEFAULT_PEC_OVERHEAD = 100
# Jobs that have not been read, by id. Those of a fake backend exist nowhere else.
_unread: dict[str, Any] = {}


class IBM(Provider):
    # IBM allows 10 million shots a job, and 26.8 million instructions a qubit, a few for each gate.
    limits = JobLimits(shots=10**7, gates=2 * 10**6)
    plugin_sends_singly = True

    def is_plain(self) -> bool:
        return getattr(self.device.execute, "__func__", None) is QiskitDevice.execute

    def destination(self) -> list[Any]:
        device = self.device
        return [device.wires, device.backend, device._kwargs, device._transpile_args]

    def repeats(self, tape: QuantumScript) -> int:
        return self._mitigation[0] if _is_estimated(tape) else 1

    @cached_property
    def _mitigation(self) -> tuple[int, float]:
        """By what factors the Estimator's error mitigation multiplies circuits, and gates."""
        options = EstimatorOptions()
        options.update(**self.device._kwargs)
        resilience = options.resilience
        has_zne = _or_default(resilience.zne_mitigation, options.resilience_level == 2)
        learns_noise = resilience.pec_mitigation or (has_zne and resilience.zne.amplifier == "pea")
        if learns_noise and not resilience.layer_noise_model:
            raise ValueError(
                "with PEC or PEA, every job would first learn the chip's noise, and the budget "
                "can't count those circuits. Learn it once with Qiskit's NoiseLearner, and give "
                "the device resilience={'layer_noise_model': result, ...}."
            )
        if resilience.pec_mitigation:
            overhead = _or_default(resilience.pec.max_overhead, _DEFAULT_PEC_OVERHEAD)
            if overhead is None:
                raise ValueError("PEC with max_overhead=None has no price. Give it a number.")
            return math.ceil(overhead), 1
        if not has_zne:
            return 1, 1
        factors = resilience.zne.noise_factors or resilience.zne._default_noise_factors()
        return len(factors), sum(factors)

    def routed_size(self, tape: QuantumScript) -> tuple[int, int, int]:
        (first, *_), _ = qml.transforms.split_non_commuting(tape)
        native = expand(first, self.device.stopping_condition)
        (routed,) = self.device.compile_circuits([circuit_to_qiskit(native, self.device.num_wires)])
        pairs = routed.size(lambda gate: len(gate.qubits) == 2 and gate.name != "barrier")
        return self._counted_gates(tape, routed), pairs, routed.depth()

    def _counted_gates(self, tape: QuantumScript, compiled: Any) -> int:
        """IBM checks its limits after it has folded the gates."""
        return math.ceil(compiled.size() * (self._mitigation[1] if _is_estimated(tape) else 1))

    def prepare(self, tapes: Sequence[QuantumScript]) -> list[Circuit]:
        if any(tape.shots.has_partitioned_shots for tape in tapes):
            raise ValueError("'qiskit.remote' takes no shot vector. Pass one number of shots.")
        compiled = self.device.compile_circuits(list(map(self._converted, tapes)))
        return [
            Circuit(tape, self._counted_gates(tape, circuit), circuit, _is_estimated(tape))
            for tape, circuit in zip(tapes, compiled, strict=True)
        ]

    def _converted(self, tape: QuantumScript) -> Any:
        is_sampled = not _is_estimated(tape)
        n_wires = self.device.num_wires
        return circuit_to_qiskit(tape, n_wires, diagonalize=is_sampled, measure=is_sampled)

    def submit(self, circuits: Sequence[Circuit], token: str) -> str:
        is_estimated, shots = circuits[0].kind, circuits[0].tape.shots.total_shots
        kind = qiskit_ibm_runtime.EstimatorV2 if is_estimated else qiskit_ibm_runtime.SamplerV2
        primitive = kind(mode=self.device.session or self.device.backend)
        primitive.options.update(**self.device._kwargs)
        environment = primitive.options.environment
        environment.job_tags = [*(environment.job_tags or ()), token]
        if not is_estimated:
            job = primitive.run([circuit.native for circuit in circuits], shots=shots)
        else:
            if shots:
                # Its default number of shots would otherwise win over the precision.
                primitive.options.default_shots = shots
            wanted = [(circuit.native, self._observables(circuit)) for circuit in circuits]
            job = primitive.run(wanted, precision=shots and shots**-0.5)
        _unread[job.job_id()] = job
        return job.job_id()

    def find(self, token: str) -> str | None:
        if self.device.service is None:
            return None
        jobs = self.device.service.jobs(job_tags=[token], limit=1)
        return jobs[0].job_id() if jobs else None

    def _observables(self, circuit: Circuit) -> list[Any]:
        paulis = (mp_to_pauli(each, self.device.num_wires) for each in circuit.tape.measurements)
        return [each.apply_layout(circuit.native.layout) for each in paulis]

    def wait(self, job: str) -> Sequence[Any]:
        handle = self._handle(job)
        try:
            replies = handle.result()
        except Exception as error:
            if handle.done() or not handle.in_final_state():
                raise
            _unread.pop(job, None)
            raise JobError(f"job {job} on {self.device.backend.name} failed: {error}") from error
        _unread.pop(job, None)
        return list(replies or ())

    def _handle(self, job: str) -> Any:
        if job in _unread:
            return _unread[job]
        if self.device.service is None:
            raise JobError(f"job {job} ended with the process that simulated it.")
        try:
            return self.device.service.job(job)
        except RuntimeJobNotFound as error:
            raise JobError(f"IBM knows no job {job}.") from error

    def read(self, reply: Any, tape: QuantumScript) -> Any:
        if _is_estimated(tape):
            return self.device._process_estimator_job(tape.measurements, [reply])
        bits = reply.join_data().to_bool_array(order="little").astype(int)
        return tuple(each.process_samples(bits, self.device.wires) for each in tape.measurements)

    def cancel(self, job: str) -> None:
        if not ((handle := self._handle(job)).done() or handle.running()):
            handle.cancel()


def _is_estimated(tape: QuantumScript) -> bool:
    first = tape.measurements[0]
    return isinstance(first, ExpectationMP | VarianceMP) and bool(first.obs.pauli_rep)


def _or_default(option: Any, default: Any) -> Any:
    return default if option is Unset else option
