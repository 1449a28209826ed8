"""``ionq.qpu`` and ``ionq.simulator``.

The plugin writes the job and turns histograms into results. We do the talking in between, because
it tells nobody a job's id, sends a job again if the answer is lost, and waits for ever on a
cancelled one.
"""

import copy
import time
from collections.abc import Callable, Sequence
from http import HTTPStatus
from typing import Any

import pennylane as qml
import requests
from pennylane.tape import QuantumScript
from pennylane_ionq.api_client import APIClient, join_path
from pennylane_ionq.device import IonQDevice
from urllib3.exceptions import ConnectTimeoutError

from .base import Circuit, JobError, Provider
from .limits import JobLimits

_POLL_SECONDS = 0.5
_SETTINGS = (
    *("wires", "target", "gateset", "noise_model"),
    *("compilation", "error_mitigation", "sharpen"),
)


class IonQ(Provider):
    limits = JobLimits(circuits=5000, gates=150_000)

    def is_plain(self) -> bool:
        methods = self.device.batch_execute, self.device._submit_job
        return "execute" not in vars(self.device) and all(
            getattr(method, "__module__", None) == IonQDevice.__module__ for method in methods
        )

    def check(self) -> None:
        if self.device.dry_run:
            raise ValueError(
                "this IonQ device has dry_run=True, so its jobs would have no results. Nothing was "
                "sent. Make it without dry_run, or count the circuits with the model's cost()."
            )

    def destination(self) -> list[Any]:
        seed = self.device.noise_seed
        return [*(getattr(self.device, name) for name in _SETTINGS), *([seed] if seed else [])]

    def submit(self, circuits: Sequence[Circuit], token: str) -> str:
        def stop(plugin: IonQDevice) -> None:
            plugin.dry_run = True  # The job is written by now, and this makes the plugin return.

        try:
            plugin, _ = self._run_plugin([circuit.tape for circuit in circuits], stop)
        except Exception as error:
            raise JobError(f"IonQ's plugin can't write this job: {error}") from error
        name = f"{self.device.job_name or ''} {token}".strip()
        try:
            response = self._client(max_retries=0).post("jobs", plugin.job | {"name": name})
        except requests.ConnectionError as error:
            if _never_connected(error):
                raise JobError(f"IonQ can't be reached, so nothing was sent: {error}") from error
            raise
        if HTTPStatus.BAD_REQUEST <= response.status_code < HTTPStatus.INTERNAL_SERVER_ERROR:
            raise JobError(f"IonQ refused the job, with {response.status_code}: {response.text}")
        return _json(response)["id"]

    def find(self, token: str) -> str | None:
        raise JobError(
            f"IonQ never answered the submission of the job named {token}, so it may have arrived, "
            "and is not sent again. Look for that name in IonQ's console, and cancel the job if it "
            f"is waiting. To send it again, first call qg.devices.forget_submission({token!r})."
        )

    def wait(self, job: str) -> Sequence[Any]:
        client = self._client(self.device.max_retries)
        while True:
            response = client.get(f"jobs/{job}")
            if response.status_code == HTTPStatus.NOT_FOUND:
                raise JobError(f"IonQ knows no job {job}.")
            record = _json(response)
            if (status := record["status"].lower()) == "completed":
                break
            if status in ("failed", "canceled", "deleted"):
                raise JobError(f"IonQ's job {job} is {status}. {record.get('failure') or ''}")
            time.sleep(_POLL_SECONDS)
        options = {} if self.device.sharpen is None else {"sharpen": self.device.sharpen}
        url = ((record.get("results") or {}).get("probabilities") or {}).get("url")
        found = url and _json(client.get(join_path("jobs", url), options))
        if not isinstance(found, dict):
            return []
        # A job of several circuits has a histogram under the id of each.
        is_nested = any(isinstance(each, dict) for each in found.values())
        return list(found.values()) if is_nested else [found]

    def read(self, reply: Any, tape: QuantumScript) -> Any:
        def answer(plugin: IonQDevice) -> None:
            plugin.histograms = [reply]

        if not sum(reply.values()) > 0:
            raise ValueError(f"the histogram is {reply}")
        return self._run_plugin([tape], answer)[1][0]

    def _run_plugin(
        self, tapes: list[QuantumScript], instead_of_sending: Callable[[IonQDevice], None]
    ) -> tuple[IonQDevice, Sequence[Any]]:
        plugin, shots = copy.copy(self.device.target_device), tapes[0].shots
        plugin.shots = shots.shot_vector if shots.has_partitioned_shots else shots.total_shots
        plugin.tracker, plugin._submit_job = qml.Tracker(), lambda: instead_of_sending(plugin)
        return plugin, plugin.batch_execute(tapes)

    def _client(self, max_retries: int | None) -> APIClient:
        options = {name: getattr(self.device, name) for name in ("api_key", "timeout")}
        return APIClient(**options, max_retries=max_retries, retry_delay=self.device.retry_delay)


def _never_connected(error: requests.ConnectionError) -> bool:
    # urllib3's errors for an unknown host and a refused connection are of this class too.
    return any(isinstance(getattr(e, "reason", None), ConnectTimeoutError) for e in error.args)


def _json(response: Any) -> Any:
    if not response.ok:
        raise ConnectionError(f"IonQ answered with status {response.status_code}: {response.text}")
    return response.json()
