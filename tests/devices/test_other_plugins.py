"""The local simulators of Braket and Cirq, and the versions of plugins."""

import tomllib
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pennylane as qml
import pytest
import torch

import pennylane_qgen as qg
from pennylane_qgen.devices.plugins import versions

STATES = np.array([[0.1, 0.9j, 0.3, -0.3], [0.5, 0.5, -0.5j, 0.5], [0, 0.6, 0, 0.8]])


def assert_like_ours(device, shots, noise=None):
    tolerance = 0.05 if shots else 1e-4
    for states in (STATES, qg.datasets.ClusterPhases(2).sample(2, seed=0)[0]):
        expected = qg.models.PhaseQCNN(2, noise=noise)(states)
        result = qg.models.PhaseQCNN(2, device, shots, noise=noise)(states)
        assert torch.allclose(result, expected, atol=tolerance)


@pytest.mark.plugins
@pytest.mark.filterwarnings("ignore:You are running a noise-free circuit")
@pytest.mark.parametrize("shots", [None, 4000])
@pytest.mark.parametrize(
    ("name", "options", "has_channels"),
    [
        ("cirq.simulator", {}, False),
        ("cirq.mixedsimulator", {}, True),
        ("braket.local.qubit", {}, False),
        ("braket.local.qubit", {"backend": "braket_dm"}, True),
    ],
)
def test_local_simulators_are_free_and_right(name, options, has_channels, shots):
    device = qml.device(name, wires=2, **options)
    flips = qml.noise.partial_wires(qml.BitFlip, 0.2)
    noise = qml.NoiseModel({qml.noise.op_eq(qml.Rot): flips})
    with qg.devices.budget(0):
        assert_like_ours(device, shots, noise if has_channels else None)
    if not has_channels:
        with pytest.raises(ValueError, match=r"can't run a qml\.NoiseModel"):
            assert_like_ours(device, shots, noise)


def test_an_old_plugin_is_refused_by_name(monkeypatch):
    device = qml.device("ionq.qpu", wires=2, api_key="none")
    monkeypatch.setattr(metadata, "distributions", lambda name: [SimpleNamespace(version="0.44.1")])
    versions.check_version.cache_clear()
    with pytest.raises(ImportError, match=r"pennylane-ionq 0\.45 or newer, but 0\.44\.1"):
        qg.models.PhaseQCNN(2, device, 100).cost(STATES)


def test_the_extras_declare_the_versions_that_are_checked():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    for package, oldest, extra in versions.PLUGINS.values():
        assert project["optional-dependencies"][extra][0].split(",")[0] == f"{package}>={oldest}"
