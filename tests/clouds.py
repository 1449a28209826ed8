"""Stand-ins for the services of IBM, IonQ and Braket, beneath their real plugins.

Each keeps its jobs, as a service does, and can be told to go wrong at one step of one job.
"""

import json
import shutil
import uuid
from types import SimpleNamespace

import numpy as np
import pennylane as qml
import requests

from pennylane_qgen._files import cache_folder


class Killed(BaseException):
    pass


class Cloud:
    def __init__(self, monkeypatch):
        self.monkeypatch, self.jobs, self.sizes, self.cancelled = monkeypatch, {}, [], []
        self.fault, self.tagged = None, {}

    def has_fault(self, step, number):
        return self.fault == (step, number)

    def accept(self, size, run, tags=()):
        """A new job, whose results are `run(is_spoiled)`."""
        number = len(self.jobs)
        if self.has_fault("refused", number):
            raise requests.ConnectionError("no route")
        if self.has_fault("killed while sending", number):
            self.kill()
        job = uuid.uuid4().hex
        self.sizes.append(size)
        results = run(self.has_fault("bad reply", number))
        has_failed = self.has_fault("failed", number)
        self.jobs[job] = SimpleNamespace(number=number, results=results, has_failed=has_failed)
        self.tagged |= dict.fromkeys(tags, job)
        if self.has_fault("killed before the answer", number):
            self.kill()
        if self.has_fault("answer lost", number):
            raise requests.ReadTimeout("no answer")
        return job

    def poll(self, job):
        number = self.jobs[job].number
        if self.has_fault("one lost poll", number):
            self.fault = None
            raise ConnectionError("lost")
        if self.has_fault("outage", number):
            raise ConnectionError("lost")
        if self.has_fault("killed while waiting", number):
            self.kill()
        if self.has_fault("interrupted", number):
            self.fault = ("queued", number)
            raise KeyboardInterrupt
        return self.jobs[job]

    def is_queued(self, job):
        return self.has_fault("queued", self.jobs[job].number)

    def cancel(self, job):
        self.jobs[job].has_failed = True
        self.cancelled.append(self.sizes[self.jobs[job].number])

    def kill(self):
        shutil.copytree(cache_folder("jobs"), cache_folder("at the kill"))
        raise Killed

    def restart(self):
        """Leave only what was on disk at the kill, as the work of a process that is gone."""
        shutil.rmtree(cache_folder("jobs"))
        for folder in cache_folder("at the kill").rename(cache_folder("jobs")).iterdir():
            machine, process, _ = folder.stem.split("-")
            folder.rename(folder.with_stem(f"{machine}-{process}-0"))


class IBM(Cloud):
    def device(self, job_size=None, wires=2, backend=None, **options):
        import qiskit_ibm_runtime
        from qiskit_aer import AerSimulator

        from pennylane_qgen.devices.hardware.providers import ibm

        for kind in (qiskit_ibm_runtime.SamplerV2, qiskit_ibm_runtime.EstimatorV2):
            self.monkeypatch.setattr(kind, "run", self.serving(getattr(kind.run, "real", kind.run)))
        self.monkeypatch.setattr(ibm, "_unread", {})
        if job_size:
            self.monkeypatch.setattr(ibm.IBM, "limits", ibm.JobLimits(job_size))
        options |= {"backend": backend or AerSimulator(), "optimization_level": 0}
        device = qml.device("qiskit.remote", wires=wires, **options)
        device._service = SimpleNamespace(job=self.handle, jobs=self.search)
        return device

    def serving(self, real):
        def run(primitive, circuits, **options):
            def results(is_spoiled):
                found = real(primitive, circuits, **options).result()
                if is_spoiled:
                    found[0].data.evs[...] = np.nan
                return found

            tags = primitive.options.environment.job_tags or ()
            return self.handle(self.accept(len(circuits), results, tags))

        run.real = real
        return run

    def search(self, job_tags, limit):
        if self.fault == "no search":
            raise ConnectionError("lost")
        return [self.handle(self.tagged[tag]) for tag in job_tags if tag in self.tagged]

    def handle(self, job):
        from qiskit_ibm_runtime.exceptions import RuntimeJobFailureError

        def result():
            if self.poll(job).has_failed:
                raise RuntimeJobFailureError("Unable to retrieve job result.")
            return self.jobs[job].results

        return SimpleNamespace(
            job_id=lambda: job,
            result=result,
            done=lambda: not (self.poll(job).has_failed or self.is_queued(job)),
            running=lambda: False,
            in_final_state=lambda: not self.is_queued(job),
            cancel=lambda: self.cancel(job),
        )


class IonQ(Cloud):
    def device(self, job_size=None, wires=2, name="ionq.qpu", **options):
        from pennylane_qgen.devices.hardware.providers import ionq

        self.monkeypatch.setattr(requests, "post", self.post)
        self.monkeypatch.setattr(requests, "get", self.get)
        if job_size:
            self.monkeypatch.setattr(ionq.IonQ, "limits", ionq.JobLimits(job_size))
        return qml.device(name, wires=wires, api_key="none", retry_delay=0, **options)

    @staticmethod
    def gate(gate, rotation=None, control=None, target=None, targets=None):
        if gate == "cnot":
            return qml.CNOT([control, target])
        kind = qml.IsingZZ if gate == "zz" else getattr(qml, gate.upper())
        return kind(*[rotation] * (rotation is not None), wires=targets or target)

    def post(self, url, data, **_):
        payload = json.loads(data)
        assert url.endswith("/v0.4/jobs") and payload["shots"] and "dry_run" not in payload
        circuits = payload["input"].get("circuits", [payload["input"]])

        def results(is_spoiled):
            # IonQ numbers outcomes with wire 0 as the lowest bit.
            measured = [qml.probs(range(payload["input"]["qubits"])[::-1])]
            gates = ([self.gate(**gate) for gate in each["circuit"]] for each in circuits)
            tapes = [qml.tape.QuantumScript(each, measured) for each in gates]
            found = [dict(enumerate(p)) for p in qml.device("default.qubit").execute(tapes)]
            found[0] = {} if is_spoiled else found[0]
            return {uuid.uuid4().hex: each for each in found} if len(found) > 1 else found[0]

        job = self.accept(len(circuits), results, [payload["name"]])
        return self.response({"id": job, "status": "submitted"})

    def get(self, url, **_):
        job, _, rest = url.partition("/v0.4/jobs/")[2].partition("/")
        if job not in self.jobs:
            return self.response({}, 404)
        if rest == "results/probabilities":
            return self.response(self.jobs[job].results)
        if self.poll(job).has_failed:
            return self.response({"status": "canceled"})
        where = {"url": f"/v0.4/jobs/{job}/results/probabilities"}
        return self.response(
            {"id": job, "status": "completed", "results": {"probabilities": where}}
        )

    @staticmethod
    def response(content, status=200):
        response = requests.Response()
        response.status_code, response._content = status, json.dumps(content).encode()
        return response


class _Machine(SimpleNamespace):
    def run(self, task, s3_destination_folder, shots, **options):
        from braket.aws import AwsQuantumTask

        folder = s3_destination_folder or ("bucket", "tasks")
        return AwsQuantumTask.create(self._aws_session, "mock", task, folder, shots, **options)


class Braket(Cloud):
    """It takes the place of the SDK's session, so boto is never reached."""

    def device(self, job_size=100, wires=2, total_shots=10**6, **options):
        from braket.aws import AwsDeviceType
        from braket.default_simulator import StateVectorSimulator
        from braket.device_schema import DeviceActionType
        from braket.pennylane_plugin import braket_device

        properties = StateVectorSimulator().properties.copy(deep=True)
        sets = properties.action.pop(DeviceActionType.OPENQASM_PROGRAM_SET)
        if job_size > 1:
            sets.maximumExecutables, sets.maximumTotalShots = job_size, total_shots
            properties.action[DeviceActionType.OPENQASM_PROGRAM_SET] = sets

        machine = _Machine(name="mock", arn="mock", type=AwsDeviceType.QPU, _aws_session=self)
        machine.properties, machine.aws_session = properties, self

        def connect(*_, **__):
            return machine

        connect.DEFAULT_SHOTS_QPU = 1000
        self.monkeypatch.setattr(braket_device, "AwsDevice", connect)
        return braket_device.BraketAwsQubitDevice(wires, "mock", **options)

    def add_braket_user_agent(self, _):
        pass

    def create_quantum_task(self, action, shots, clientToken=None, **_):
        from braket.default_simulator import StateVectorSimulator
        from braket.schema_common import BraketSchemaBase
        from braket.task_result import ProgramSetExecutableFailure
        from braket.tasks import GateModelQuantumTaskResult

        if clientToken in self.tagged:
            return self.tagged[clientToken]
        assert clientToken is None or len(clientToken) <= 64
        program = BraketSchemaBase.parse_raw_schema(action)
        size = len(getattr(program, "programs", [program]))

        def results(is_spoiled):
            found = StateVectorSimulator().run(program, shots=shots)
            if not hasattr(program, "programs"):
                found.resultTypes = GateModelQuantumTaskResult.from_object(found).result_types
            if is_spoiled and hasattr(program, "programs"):
                why = {"failureReason": "lost", "retryable": True, "category": "DEVICE"}
                failure = ProgramSetExecutableFailure(inputsIndex=0, failureMetadata=why)
                found.programResults[0].executableResults[0] = failure
            elif is_spoiled:
                found.measurements = None
            return json.dumps(found.dict(), default=np.ndarray.tolist)

        return self.accept(size, results, [clientToken] if clientToken else [])

    def get_quantum_task(self, job):
        status = "CANCELLED" if self.poll(job).has_failed else "COMPLETED"
        status = "QUEUED" if self.is_queued(job) else status
        return {"status": status, "outputS3Bucket": "bucket", "outputS3Directory": job}

    def retrieve_s3_object_body(self, bucket, key):
        job = self.jobs[key.partition("/")[0]]
        return job.results[:50] if self.has_fault("cut download", job.number) else job.results

    cancel_quantum_task = Cloud.cancel
