"""What every provider must do, on stand-ins for their services."""

import re
import subprocess
import sys
from contextlib import suppress

import clouds
import numpy as np
import pennylane as qml
import pytest
import requests
import torch
from urllib3.exceptions import MaxRetryError, NewConnectionError

import pennylane_qgen as qg
from pennylane_qgen._files import cache_folder
from pennylane_qgen.devices.hardware.journal import Journal, Ticket

pytestmark = pytest.mark.filterwarnings("ignore:.*already ran")
ANGLES = np.arccos(np.linspace(-1, 1, 6))[:, None]
BRAKET = pytest.param(clouds.Braket, marks=pytest.mark.plugins)


@pytest.fixture(params=[clouds.IBM, clouds.IonQ, BRAKET])
def cloud(request, monkeypatch):
    return request.param(monkeypatch)


def model_on(device, measure=lambda: qml.expval(qml.Z(0)), shots=2000):
    @qml.qnode(qml.device("default.qubit"))
    def circuit(inputs, weights):
        qml.RY(inputs[..., 0], 0)
        qml.RX(weights[0], 1)
        qml.CNOT([0, 1])
        return measure()

    model = qg.models.QNodeModel(circuit, 1)
    torch.nn.init.constant_(next(model.parameters()), 0.7)
    return model.on_device(device, shots) if device else model


def is_right(outputs, measure=lambda: qml.expval(qml.Z(0))):
    return torch.allclose(outputs, model_on(None, measure)(ANGLES), atol=0.12)


# What goes wrong with the second job, and how many of its circuits then have to run again.
FAULTS = {
    "refused": "none",
    "answer lost": "untraced",
    "killed before the answer": "untraced",
    "one lost poll": "none",
    "outage": "none",
    "failed": "all",
    "bad reply": "one",
    "killed while sending": "none",
    "killed while waiting": "none",
    "interrupted": "cancelled",
}
UNANSWERED = "refused", "answer lost", "killed before the answer", "killed while sending"


def allow_sending_again(cloud, model):
    before = cloud.sizes.copy()
    for _ in range(2):
        with pytest.raises(qg.devices.JobError, match="may have arrived") as refusal:
            model(ANGLES)
    assert cloud.sizes == before
    qg.devices.forget_submission(name := re.search(r"qgen-\w+", str(refusal.value))[0])
    return name


def fail_and_retry(cloud, fault, job_size, **options):
    cloud.fault = fault, 1
    with qg.devices.budget(12) as account:
        try:
            outputs = model_on(cloud.device(job_size, **options))(ANGLES)
            assert fault == "one lost poll"
        except (OSError, qg.devices.JobError, KeyboardInterrupt, clouds.Killed) as error:
            assert fault != "one lost poll"
            if isinstance(error, clouds.Killed):
                cloud.restart()
            cloud.fault = None
            if isinstance(cloud, clouds.IonQ) and fault in UNANSWERED:
                allow_sending_again(cloud, model_on(cloud.device(job_size)))
            outputs = model_on(cloud.device(job_size, **options))(ANGLES)
    counts = {"none": 0, "one": 1, "all": job_size, "cancelled": sum(cloud.cancelled)}
    again = (counts | {"untraced": job_size * isinstance(cloud, clouds.IonQ)})[FAULTS[fault]]
    assert is_right(outputs) and sum(cloud.sizes) == len(ANGLES) + again
    # A submission that raised is counted, since it may have arrived.
    unsure = job_size * (fault in ("refused", "killed while sending"))
    # Braket doesn't say whether a token was new to it.
    unsure += job_size * (FAULTS[fault] == "untraced" and isinstance(cloud, clouds.Braket))
    assert account.spent == sum(cloud.sizes) + unsure
    can_cancel = fault == "interrupted" and not isinstance(cloud, clouds.IonQ)
    assert cloud.cancelled == [job_size] * can_cancel
    # Once used they are gone, so the next experiment has its own samples.
    assert not list(cache_folder("jobs").rglob("*.json"))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_retry_is_right_and_sends_nothing_that_finished(cloud, fault):
    fail_and_retry(cloud, fault, job_size=2)


@pytest.mark.plugins
@pytest.mark.parametrize("fault", FAULTS)
def test_so_too_with_a_braket_task_for_each_circuit(monkeypatch, fault):
    fail_and_retry(clouds.Braket(monkeypatch), fault, job_size=1, parallel=True, max_parallel=3)


def lose_the_answer(cloud, model):
    cloud.fault = "answer lost", 0
    with pytest.raises(OSError, match="no answer"):
        model(ANGLES)
    cloud.fault = None


def test_ibm_keeps_the_users_tags_and_a_failed_search_sends_nothing(monkeypatch):
    cloud = clouds.IBM(monkeypatch)
    model = model_on(cloud.device(environment={"job_tags": ["mine"]}))
    lose_the_answer(cloud, model)
    cloud.fault = "no search"
    with pytest.raises(ConnectionError):
        model(ANGLES)
    cloud.fault = None
    assert torch.allclose(
        model(ANGLES[::-2].copy()), model_on(None)(ANGLES).flip(0)[::2], atol=0.12
    )
    assert cloud.sizes == [6] and len(cloud.tagged) == 2 and "mine" in cloud.tagged


def test_ionqs_console_shows_the_name_of_an_unanswered_job(monkeypatch):
    cloud = clouds.IonQ(monkeypatch)
    lose_the_answer(cloud, model := model_on(cloud.device(job_name="mine")))
    name = allow_sending_again(cloud, model)
    assert list(cloud.tagged) == [f"mine {name}"]
    with pytest.raises(ValueError, match="no submission named"):
        qg.devices.forget_submission(name)


@pytest.mark.parametrize("is_offline", [False, True])
def test_an_ionq_job_that_cannot_have_arrived_is_sent_again(monkeypatch, is_offline):
    def post(*_, **__):
        if is_offline:
            raise requests.ConnectionError(MaxRetryError(None, "", NewConnectionError(None, "")))
        return cloud.response({}, 401)

    cloud = clouds.IonQ(monkeypatch)
    model = model_on(cloud.device())
    with monkeypatch.context() as patch, pytest.raises(qg.devices.JobError, match="IonQ"):
        patch.setattr(requests, "post", post)
        model(ANGLES)
    assert is_right(model(ANGLES)) and cloud.sizes == [6]


@pytest.mark.plugins
@pytest.mark.parametrize("change", ["order", "fewer rows", "bucket"])
def test_a_braket_token_is_repeated_only_with_the_same_request(monkeypatch, change):
    cloud = clouds.Braket(monkeypatch)
    lose_the_answer(cloud, model_on(cloud.device()))
    rows = {"order": [5, 0, 3, 1, 2, 4], "fewer rows": [5, 0], "bucket": list(range(6))}[change]
    folder = ("other", "tasks") if change == "bucket" else None
    outputs = model_on(cloud.device(s3_destination_folder=folder))(ANGLES[rows])
    assert torch.allclose(outputs, model_on(None)(ANGLES[rows]), atol=0.12)
    assert cloud.sizes == ([6] if change == "order" else [6, len(rows)])


@pytest.mark.plugins
def test_a_braket_token_holds_where_the_sdk_orders_inputs_differently(monkeypatch):
    from braket.circuits import Circuit

    cloud = clouds.Braket(monkeypatch)
    gates = [qml.RY(0.3, 0), qml.RX(0.2, 0), qml.RY(0.1, 1)]
    tape = qml.tape.QuantumScript(gates, [qml.probs(0)], 100)
    cloud.fault = "answer lost", 0
    with qg.devices.budget(2):
        with pytest.raises(OSError, match="no answer"):
            qml.execute([tape], cloud.device())
        backwards = property(lambda circuit: dict.fromkeys([*circuit._parameters][::-1]).keys())
        monkeypatch.setattr(Circuit, "parameters", backwards)
        qml.execute([tape], cloud.device())
    assert cloud.sizes == [1]


@pytest.mark.plugins
def test_a_braket_result_that_we_could_not_parse_is_fetched_again(monkeypatch):
    cloud = clouds.Braket(monkeypatch)
    cloud.fault = "cut download", 0
    with pytest.raises(ValueError, match="validation error"):
        model_on(cloud.device())(ANGLES)
    cloud.fault = None
    assert is_right(model_on(cloud.device())(ANGLES)) and cloud.sizes == [6]


def test_a_refusal_names_a_budget_that_would_do(monkeypatch):
    model = model_on(clouds.IonQ(monkeypatch).device())
    with qg.devices.budget(8):
        model(ANGLES)
        with pytest.raises(qg.devices.BudgetError, match=r"is 2, after 6 .*max_circuits=12\)"):
            model(ANGLES)


def test_a_fit_that_failed_halfway_pays_for_each_circuit_once(cloud):
    def fit():
        model = model_on(cloud.device(), shots=100)
        qg.Classifier(model, qg.Adam(epochs=2), seed=0).fit(ANGLES[[1, 2, 4]], [0, 0, 1])

    cloud.fault = "outage", 2
    with pytest.raises(ConnectionError):
        fit()
    cloud.fault = None
    with pytest.warns(UserWarning, match="already ran"):
        fit()
    assert cloud.sizes == [3, 6, 3, 6]


@pytest.mark.parametrize(
    "measure",
    [
        lambda: qml.probs([1, 0]),
        lambda: [qml.expval(qml.X(0) @ qml.Y(1)), qml.expval(qml.Z(0)), qml.expval(qml.Z(1))],
        lambda: [qml.probs(0), qml.expval(qml.Z(1))],
    ],
    ids=["probs", "two bases", "mixed"],
)
def test_cost_counts_what_is_sent(cloud, measure):
    model = model_on(cloud.device(), measure)
    cost = model.cost(ANGLES)
    assert not cloud.sizes
    with qg.devices.budget(cost.circuits), qml.Tracker(model.backend.qdevice) as tracker:
        assert is_right(model(ANGLES), measure)
    assert sum(cloud.sizes) == cost.circuits == tracker.totals["executions"]


@pytest.mark.parametrize("job_size", [1, 100])
def test_a_shadow_is_counted_by_the_circuits_that_it_sends(cloud, job_size):
    @qml.qnode(cloud.device(job_size), shots=1500)
    def circuit():
        qml.Hadamard(0), qml.S(0), qml.X(1)
        return qml.shadow_expval([qml.Y(0), qml.Z(1), qml.X(0)], k=3, seed=0)

    with qg.devices.budget(8), pytest.raises(qg.devices.BudgetError):
        circuit()
    assert not cloud.sizes
    with qg.devices.budget(9) as account:
        assert np.allclose(circuit(), [1, -1, 0], atol=0.3)
    assert account.spent == sum(cloud.sizes) == 9


def test_a_users_own_execute_runs_and_its_results_are_kept(monkeypatch):
    device, calls = clouds.IBM(monkeypatch).device(), []

    def execute(tapes, execution_config=None):
        calls.append(len(tapes))
        return [(np.nan if len(calls) == 3 else np.cos(tapes[0][0].data[0]),)]

    device.execute = execute
    with pytest.raises(qg.devices.JobError, match="nan"):
        model_on(device)(ANGLES)
    assert is_right(model_on(device)(ANGLES)) and calls == [1] * 7


def test_a_job_that_the_provider_has_forgotten_is_sent_again(monkeypatch):
    cloud = clouds.IonQ(monkeypatch)
    cloud.fault = "outage", 0
    with suppress(ConnectionError):
        model_on(cloud.device())(ANGLES)
    cloud.fault, cloud.jobs = None, {}
    assert is_right(model_on(cloud.device(name="ionq.qpu"))(ANGLES)) and cloud.sizes == [6, 6]


def test_ionqs_limits_and_dry_runs(monkeypatch):
    cloud = clouds.IonQ(monkeypatch)
    model = model_on(cloud.device(name="ionq.simulator"))
    qcnn = qg.models.PhaseQCNN(2, cloud.device(), 100)
    assert qcnn.cost(np.eye(4)).jobs == 1 < qcnn.cost(np.tile(np.eye(4), (1251, 1))).jobs
    assert is_right(model(ANGLES))
    with pytest.raises(ValueError, match="dry_run=True"):
        model_on(cloud.device(dry_run=True))(ANGLES)
    with pytest.raises(ValueError, match="can only sample"):
        model_on(cloud.device(), shots=None)(ANGLES)
    assert cloud.sizes == [6]


@pytest.mark.plugins
@pytest.mark.parametrize("parametrize", [True, False])
def test_a_program_set_keeps_to_its_total_of_shots(monkeypatch, parametrize):
    cloud = clouds.Braket(monkeypatch)
    device = cloud.device(total_shots=9000, parametrize_differentiable=parametrize)
    assert model_on(device).cost(ANGLES).jobs == 2
    assert is_right(model_on(device)(ANGLES))
    with pytest.raises(ValueError, match="at most 9,000 shots"):
        model_on(device, shots=9001)(ANGLES)
    assert cloud.sizes == [4, 2]


def test_the_records_of_a_killed_process_are_found_and_those_of_a_living_one_are_left():
    code = (
        "import os; from pennylane_qgen.devices.hardware.journal import Journal, Ticket; "
        "j = Journal(); j.keep(j.add('a', Ticket('j', 0, 2)), ({'01': 3}, 0.5, [[1j]])); "
        "j.add('a', Ticket('j', 1, 2)); print(flush=True); input(); os._exit(1)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        process.stdout.readline()
        assert Journal().take("a") is None
        process.communicate(b"\n")
    first, second = Journal(), Journal()
    assert first.take("a").result == ({"01": 3}, 0.5, ((1j,),))
    assert first.take("a").ticket == Ticket("j", 1, 2)
    assert second.take("a") is None
