"""Braket, Cirq and IonQ, where their plugins are installed. Their services are mocks.

Braket's SDK and Cirq each hold back other packages, so the ``dev`` extra has only IonQ's.
"""

from types import SimpleNamespace

import numpy as np
import pennylane as qml
import pytest
import torch
from support import random_vectors

import pennylane_qgen as qg

STATES = random_vectors(3, 2)
GATES = {"h": qml.H, "x": qml.X, "rx": qml.RX, "ry": qml.RY, "rz": qml.RZ, "zz": qml.IsingZZ}


def assert_like_ours(device, shots, noise=None):
    tolerance = 0.05 if shots else 1e-4
    for states in (STATES, qg.datasets.ClusterPhases(2).sample(2, seed=0)[0]):
        expected = qg.models.PhaseQCNN(2, noise=noise)(states)
        result = qg.models.PhaseQCNN(2, device, shots, noise=noise)(states)
        assert torch.allclose(result, expected, atol=tolerance)


@pytest.mark.filterwarnings("ignore:You are running a noise-free circuit")
@pytest.mark.parametrize("shots", [None, 4000])
@pytest.mark.parametrize(
    ("plugin", "name", "options", "has_channels"),
    [
        ("pennylane_cirq", "cirq.simulator", {}, False),
        ("pennylane_cirq", "cirq.mixedsimulator", {}, True),
        ("braket.pennylane_plugin", "braket.local.qubit", {}, False),
        ("braket.pennylane_plugin", "braket.local.qubit", {"backend": "braket_dm"}, True),
    ],
)
def test_local_simulators_are_free_and_right(plugin, name, options, has_channels, shots):
    pytest.importorskip(plugin)
    device = qml.device(name, wires=2, **options)
    flips = qml.noise.partial_wires(qml.BitFlip, 0.2)
    noise = qml.NoiseModel({qml.noise.op_eq(qml.Rot): flips})
    with qg.devices.budget(0):
        assert_like_ours(device, shots, noise if has_channels else None)
    if not has_channels:
        with pytest.raises(ValueError, match=r"can't run a qml\.NoiseModel"):
            assert_like_ours(device, shots, noise)


@pytest.fixture
def ionq_jobs(monkeypatch):
    """The jobs that IonQ would get. Each is answered with its exact probabilities."""
    plugin, jobs = pytest.importorskip("pennylane_ionq.device"), []

    def gate(gate, rotation=None, control=None, target=None, targets=None):
        if gate == "cnot":
            return qml.CNOT([control, target])
        return GATES[gate](*[rotation] * (rotation is not None), wires=targets or target)

    def submit(device):
        jobs.append(circuits := device.input.get("circuits", [device.input]))
        # IonQ numbers outcomes with wire 0 as the lowest bit.
        tapes = [
            qml.tape.QuantumScript([gate(**g) for g in each["circuit"]], [qml.probs([1, 0])])
            for each in circuits
        ]
        device.histograms = [dict(enumerate(p)) for p in qml.device("default.qubit").execute(tapes)]

    monkeypatch.setattr(plugin.IonQDevice, "_submit_job", submit)
    return jobs


@pytest.mark.parametrize("name", ["ionq.simulator", "ionq.qpu"])
def test_ionq_gets_a_batch_as_one_job(ionq_jobs, name):
    device = qml.device(name, wires=2, api_key="none")
    model = qg.models.PhaseQCNN(2, device, 4000)
    assert model.cost(STATES).jobs == 1 < model.cost(np.tile(STATES, (9000, 1))).jobs
    with qg.devices.budget(5) as account:
        assert_like_ours(device, 4000)
    assert list(map(len, ionq_jobs)) == [3, 2] and account.spent == 5
    with pytest.raises(ValueError, match="can only sample"):
        assert_like_ours(device, None)


@pytest.mark.parametrize(("most_circuits", "n_jobs"), [(None, 3), (2, 2)])
def test_brakets_service_is_paid_and_says_what_a_job_holds(most_circuits, n_jobs):
    pytest.importorskip("braket.pennylane_plugin")
    device = qml.device("braket.local.qubit", wires=2)
    device.short_name, device._max_program_set_executables = "braket.aws.qubit", most_circuits
    local, device._device = device._device, SimpleNamespace(type="QPU", arn="mock")
    device._device.run, device._device.properties = local.run, local.properties
    model = qg.models.PhaseQCNN(2, device, 4000)
    assert model.cost(STATES).jobs == n_jobs
    with qg.devices.budget(2), pytest.raises(qg.devices.BudgetError):
        model(STATES)
    if most_circuits is None:
        assert_like_ours(device, 4000)
