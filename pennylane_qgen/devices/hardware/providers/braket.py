"""``braket.aws.qubit``.

The plugin translates circuits and results. We submit the tasks, because its batches send a task
again when it fails or is merely slow, and give no result unless all have one.
"""

import copy
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from botocore.exceptions import ClientError
from braket.aws import AwsDevice, AwsQuantumTask
from braket.device_schema import DeviceActionType
from braket.pennylane_plugin.braket_device import BraketAwsQubitDevice
from braket.program_sets import CircuitBinding, ProgramSet
from braket.tasks import GateModelQuantumTaskResult, ProgramSetQuantumTaskResult
from pennylane.devices import ExecutionConfig
from pennylane.tape import QuantumScript
from pydantic.v1 import ValidationError

from ...._digest import digest
from ...plugins.profiles import own_noise
from .base import Circuit, JobError, JobOverdue, Provider
from .limits import JobLimits

# As they stand in a request's JSON.
_DECLARATION = r"input float \w+;\\n"


class _TokenSession:
    """An ``AwsSession`` that sends a ``clientToken``, for which the SDK has no argument."""

    def __init__(self, session: Any, token: str) -> None:
        self._session, self._token = session, token

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)

    def create_quantum_task(self, **request: Any) -> str:
        # The SDK declares a program's inputs in the order of a set, which differs by process.
        request["action"] = re.sub(f"(?:{_DECLARATION})+", _in_order, request["action"])
        # Two different requests must never share a token.
        return self._session.create_quantum_task(
            **request, clientToken=digest((self._token, request))
        )


def _in_order(declarations: re.Match) -> str:
    return "".join(sorted(re.findall(_DECLARATION, declarations[0])))


class Braket(Provider):
    takes_a_token_once = True

    def __init__(self, device: Any, config: ExecutionConfig | None = None) -> None:
        super().__init__(device, config)
        self._machine = device._device
        self._tasks: dict[str, Any] = {}
        at_once = device._max_parallel or AwsDevice.DEFAULT_MAX_PARALLEL
        limits = partial(JobLimits, side_by_side=at_once if device.parallel else 1)
        properties = self._machine.properties
        if executables := device._max_program_set_executables:
            program_sets = properties.action[DeviceActionType.OPENQASM_PROGRAM_SET]
            self.limits = limits(executables, program_sets.maximumTotalShots)
        else:
            service = properties.service
            self.limits = limits(1, max(*service.shotsRange, *service.reservationShotsRange or ()))

    def is_plain(self) -> bool:
        return getattr(self.device.execute, "__func__", None) is BraketAwsQubitDevice.execute

    def destination(self) -> list[Any]:
        device = self.device
        settings = [device.wires, self._machine.arn, own_noise(device), repr(device._run_kwargs)]
        return [*settings, "verbatim"] if device._verbatim else settings

    def circuits_per_job(self, shots: int | None, gates: int) -> int:
        """A program set needs shots."""
        return super().circuits_per_job(shots, gates) if shots else 1

    def prepare(self, tapes: Sequence[QuantumScript]) -> list[Circuit]:
        if any(tape.shots.has_partitioned_shots for tape in tapes):
            raise ValueError("'braket.aws.qubit' takes no shot vector. Pass one number of shots.")
        plugin = copy.copy(self.device)
        plugin._run_task_batch = lambda circuits, _, __, inputs: (circuits[0], *(inputs or [{}]))
        return [Circuit(tape, 0, plugin._execute_batch([tape])) for tape in tapes]

    def submit(self, circuits: Sequence[Circuit], token: str) -> str:
        plugin, shots = copy.copy(self.device), circuits[0].tape.shots.total_shots or 0
        plugin._device = copy.copy(self._machine)
        plugin._device._aws_session = _TokenSession(self._machine.aws_session, token)
        if shots and self.device._max_program_set_executables:
            pairs = (circuit.native for circuit in circuits)
            programs = [
                CircuitBinding(each, [inputs]) if inputs else each for each, inputs in pairs
            ]
            bundle = ProgramSet(programs, shots_per_executable=shots)
            task = plugin._run_task(bundle, shots=bundle.total_shots)
        else:
            task = plugin._run_task(*circuits[0].native, shots)
        self._tasks[task.id] = task
        return task.id

    def wait(self, job: str) -> Sequence[Any]:
        task = self._handle(job)
        try:
            result = task.result()
        except ClientError as error:
            # A task that is gone, or a result that has been deleted from its bucket.
            if error.response["Error"]["Code"] in ("ResourceNotFoundException", "NoSuchKey"):
                raise JobError(f"Braket no longer has task {job}: {error}") from error
            raise
        except ValidationError:
            raise  # The download was cut, or the SDK is too old. The result itself may be sound.
        except ValueError as error:
            raise JobError(f"Braket's task {job} has no readable result: {error}") from error
        if result is None:
            if (state := task.state()) in AwsQuantumTask.NO_RESULT_TERMINAL_STATES:
                raise JobError(f"Braket's task {job} is {state.lower()}.")
            raise JobOverdue(f"Braket's task {job} took longer than poll_timeout_seconds.")
        self._tasks.pop(job, None)
        return list(result) if isinstance(result, ProgramSetQuantumTaskResult) else [result]

    def _handle(self, job: str) -> Any:
        return self._tasks.get(job) or AwsQuantumTask(
            job,
            self._machine.aws_session,
            poll_timeout_seconds=self.device._poll_timeout_seconds,
            poll_interval_seconds=self.device._poll_interval_seconds,
        )

    def read(self, reply: Any, tape: QuantumScript) -> Any:
        tape = self.device._maybe_diagonalize_measurements(tape)
        if isinstance(reply, GateModelQuantumTaskResult):
            return self.device._braket_to_pl_result(reply, tape)
        return self.device._braket_program_set_to_pl_result([reply], [tape])[0]

    def cancel(self, job: str) -> None:
        if (task := self._handle(job)).state() in ("CREATED", "QUEUED"):
            task.cancel()
