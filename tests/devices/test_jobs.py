"""Offline backends only."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pennylane as qml
import pytest
import qiskit_ibm_runtime
import torch
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error

import pennylane_qgen as qg
from pennylane_qgen._files import cache_folder
from pennylane_qgen.devices.hardware.journal import Journal
from pennylane_qgen.devices.plugins import profiles
from pennylane_qgen.devices.plugins.job_limits import JobLimits

ANGLES = np.linspace(0, np.pi, 100)[:, None]


class Queue:
    """Lists the size of each job, and lets the jobs in `failures` raise when they are read."""

    def __init__(self, monkeypatch):
        self.sizes, self.failures, self.cancelled = [], {}, []
        for kind in (qiskit_ibm_runtime.SamplerV2, qiskit_ibm_runtime.EstimatorV2):
            monkeypatch.setattr(kind, "run", self.watching(kind.run))

    def watching(self, run):
        def watched(primitive, circuits, **options):
            job, number = run(primitive, circuits, **options), len(self.sizes)
            self.sizes.append(len(circuits))
            job.result()
            if error := self.failures.get(number):

                def fail():
                    raise error

                job.result, job.done = fail, lambda: False
                job.cancel = lambda: self.cancelled.append(number)
            return job

        return watched


@pytest.fixture
def queue(monkeypatch):
    return Queue(monkeypatch)


@pytest.fixture
def small_jobs(monkeypatch):
    profile = replace(profiles._PROFILES["qiskit.remote"], job_limits=JobLimits(shots=4000))
    monkeypatch.setitem(profiles._PROFILES, "qiskit.remote", profile)


def model_on(backend, measure=lambda: qml.probs([1, 0]), shots=1000):
    device = qml.device("qiskit.remote", wires=2, backend=backend, optimization_level=0)

    @qml.qnode(qml.device("default.qubit"))
    def circuit(inputs, weights):
        qml.RY(inputs[..., 0], 0)
        qml.RX(weights[0], 1)
        qml.RY(weights[1], 1)
        return measure()

    model = qg.models.QNodeModel(circuit, 2)
    return model, model.on_device(device, shots)


def test_a_hundred_circuits_are_one_job(queue):
    exact, model = model_on(GenericBackendV2(2, seed=0))
    cost = model.cost(ANGLES)
    assert (cost.circuits, cost.jobs, queue.sizes) == (100, 1, [])
    assert torch.allclose(model(ANGLES), exact(ANGLES), atol=0.09)
    assert queue.sizes == [100]
    assert model_on(AerSimulator(), shots=250_000)[1].cost(ANGLES).jobs == 3


@pytest.mark.parametrize(
    "measure", [lambda: qml.probs([1, 0]), lambda: [qml.expval(qml.Z(0)), qml.expval(qml.X(1))]]
)
def test_a_gradient_is_one_more_job(queue, measure):
    exact, model = model_on(AerSimulator(), measure, 20_000)
    for each in (exact, model):
        each(ANGLES[30:33])[:, 1].mean().backward()
    assert torch.allclose(*(next(each.parameters()).grad for each in (exact, model)), atol=0.02)
    assert queue.sizes == [3, 12] and model.cost(ANGLES[:3], gradient=True).jobs == 2


def test_a_fit_sends_no_more_jobs_than_its_cost_says(queue):
    clf = qg.Classifier(model_on(AerSimulator())[1], qg.Adam(epochs=2, batch_size=2))
    cost = clf.cost(ANGLES[:3])
    clf.fit(ANGLES[:3], [0, 1, 1])
    assert (len(queue.sizes), sum(queue.sizes)) == (cost.jobs, cost.circuits) == (8, 30)


@pytest.mark.parametrize("error", [ConnectionError("lost"), KeyboardInterrupt()])
def test_a_failure_halfway_loses_no_finished_job(queue, small_jobs, error):
    exact, model = model_on(AerSimulator())
    inputs, queue.failures = ANGLES[::10], {1: error}
    with pytest.raises(type(error)):
        model(inputs)
    assert queue.cancelled == [1] * isinstance(error, KeyboardInterrupt)
    with pytest.warns(UserWarning, match="6 of these 10"), qg.devices.budget(10) as account:
        retried = model_on(AerSimulator())[1](inputs)
    assert queue.sizes == [4, 4, 2, 4] and account.spent == 4
    assert torch.allclose(retried, exact(inputs), atol=0.07)
    # Once used, they are gone, so the next experiment has its own samples.
    assert not list(cache_folder("jobs").rglob("*.json"))
    model(inputs)
    assert queue.sizes[4:] == [4, 4, 2]


def test_kept_results_serve_only_the_same_circuit_on_the_same_device(queue, small_jobs):
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(0.5, 1), ["ry"])
    queue.failures = {1: ConnectionError("lost")}
    with pytest.raises(ConnectionError):
        model_on(AerSimulator())[1](ANGLES[:5])
    model_on(AerSimulator())[1](ANGLES[:4] + 1e-9)
    model_on(AerSimulator(), shots=999)[1](ANGLES[:4])
    model_on(AerSimulator(), lambda: qml.probs([0, 1]))[1](ANGLES[:4])
    model_on(AerSimulator(noise_model=noise))[1](ANGLES[:4])
    assert queue.sizes[2:] == [4] * 4


def test_the_results_of_a_killed_process_are_found_and_those_of_a_living_one_are_left():
    code = (
        "import os; from pennylane_qgen.devices.hardware.journal import Journal; "
        "Journal().keep('a', ({'01': 3}, 0.5, [[1j]])); print(flush=True); input(); os._exit(1)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        process.stdout.readline()
        assert Journal().take("a") is None
        process.communicate(b"\n")
    first, second = Journal(), Journal()
    assert first.take("a") == ({"01": 3}, 0.5, ((1j,),))
    assert second.take("a") is None


def test_one_random_history_of_errors_is_not_an_exact_result():
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(0.2, 2), ["cx"])
    device = qml.device("qiskit.aer", wires=2, method="statevector", noise_model=noise)

    @qml.qnode(device)
    def circuit(inputs, weights):
        qml.RY(inputs[..., 0] * weights[0], 0)
        return qml.probs(0)

    def own_code():
        with qg.devices.seeded(0):
            circuit(ANGLES[0], [1.0])

    for run in (
        lambda: qg.models.PhaseQCNN(2, device)(np.eye(4)),
        lambda: qg.models.QNodeModel(circuit, 1)(ANGLES[:2]),
        own_code,
    ):
        with pytest.raises(ValueError, match="exact results under its noise model"):
            run()
    assert qg.models.PhaseQCNN(2, device, shots=10)(np.eye(4)).shape == (4, 4)
