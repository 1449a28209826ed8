import clouds
import pennylane as qml
import pytest
from pennylane.devices import DefaultQubit
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from typer.testing import CliRunner

import pennylane_qgen as qg
from pennylane_qgen.cli import app


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (clouds.IBM, {"backend": FakeManilaV2(), "initial_layout": [0, 1, 3]}),
        (clouds.IonQ, {}),
        pytest.param(clouds.Braket, {}, marks=pytest.mark.plugins),
    ],
)
def test_it_sends_ten_circuits_and_passes_a_noisy_chip(monkeypatch, kind, options):
    cloud = kind(monkeypatch)
    table = qg.devices.check_device(cloud.device(wires=3, **options))
    assert table.passed.all() and sum(cloud.sizes) == 10


def test_error_mitigation_is_refused_before_anything_is_sent(monkeypatch):
    cloud = clouds.IBM(monkeypatch)
    with pytest.raises(qg.devices.BudgetError, match="max_circuits=22"):
        qg.devices.check_device(cloud.device(wires=3, resilience_level=2))
    assert not cloud.sizes


def reversed_wires(tapes):
    swap = {0: 2, 2: 0}
    return [t.copy(operations=[op.map_wires(swap) for op in t.operations]) for t in tapes]


def conjugated(tapes):
    return [
        t.copy(operations=[qml.adjoint(op) if op.name == "RX" else op for op in t.operations])
        for t in tapes
    ]


@pytest.mark.parametrize(
    ("fault", "check"), [(reversed_wires, "order of wires"), (conjugated, "X and Y bases")]
)
def test_a_wrong_device_fails_even_with_the_slack_of_a_chip(fault, check):
    class Wrong(DefaultQubit):
        name = "a new provider"

        def execute(self, circuits, execution_config=None):
            return super().execute(fault(circuits), execution_config)

    assert not qg.devices.check_device(Wrong(wires=3, seed=0)).passed[check]


def test_the_command(tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, ["check-device", *map(str, arguments)])

    assert (result := run("lightning.qubit")).exit_code == 0 and result.output.count("True") == 5
    path = tmp_path / "mine.py"
    path.write_text(
        "import pennylane as qml; device = qml.device('qgen.mixed', wires=3, readout_prob=0.2)"
    )
    assert (result := run(path)).exit_code == 1 and "False" in result.output
    path.write_text("dev = 1")
    assert (result := run(path)).exit_code == 2 and "must set `device" in result.output
