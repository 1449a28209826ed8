import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial

import distributed
import pennylane as qml
import pytest
import torch

from pennylane_qgen.sweeps import Job, run_jobs, unfinished
from pennylane_qgen.sweeps.worker import Parcel


@pytest.fixture(scope="module", params=["serial", "threads", "dask", "processes"])
def executor(request):
    if request.param == "threads":
        with ThreadPoolExecutor(3) as pool:
            yield pool
    elif request.param == "dask":
        options = {"host": "127.0.0.1", "dashboard_address": None, "processes": False}
        options["protocol"] = "tcp"
        cluster = distributed.LocalCluster(n_workers=1, threads_per_worker=3, **options)
        with cluster, distributed.Client(cluster, set_as_default=False) as client:
            yield client.get_executor(pure=False)
    else:
        yield {"serial": "serial", "processes": 2}[request.param]


def jobs_of(function, n_jobs):
    return [Job(partial(function, k), "key", {"k": k}) for k in range(n_jobs)]


def test_jobs_share_neither_the_queue_nor_the_generators(executor):
    def fit(seed):
        torch.manual_seed(seed)
        with qml.queuing.AnnotatedQueue() as queue:
            for _ in range(5):
                qml.RX(torch.rand(()).item(), 0)
                time.sleep(0.005)
        return {"angles": [op.data[0] for op in queue.queue]}

    assert run_jobs(jobs_of(fit, 6), executor, None, False) == [fit(k) for k in range(6)]


def test_a_sweep_inside_a_sweep(executor):
    def outer(k):
        with ThreadPoolExecutor(2) as pool:
            return {"inner": run_jobs(jobs_of(lambda j: {"sum": j + k}, 2), pool, None, False)}

    expected = [{"inner": [{"sum": k}, {"sum": k + 1}]} for k in range(4)]
    assert run_jobs(jobs_of(outer, 4), executor, None, False) == expected


def test_a_base_exception_stops_the_sweep_at_once(executor):
    class Stop(BaseException):
        pass

    def fit(k):
        if k == 1:
            raise Stop("over budget")
        time.sleep(0.05)
        return {}

    jobs = jobs_of(fit, 100)
    with pytest.raises(Stop, match="over budget"):
        run_jobs(jobs, executor, "out", False)
    assert len(unfinished(jobs, "out")) > (98 if executor == "serial" else 0)
    assert run_jobs(jobs[:1], executor, "out", False) == [{}]


def test_jobs_in_this_process_see_the_callers_context():
    budget = ContextVar("budget", default=0)
    budget.set(5)
    jobs = jobs_of(lambda k: {"budget": budget.get()}, 2)
    with ThreadPoolExecutor(2) as pool:
        for executor in ("serial", pool):
            assert run_jobs(jobs, executor, None, False) == [{"budget": 5}] * 2
    run_jobs(jobs_of(lambda k: {"old": budget.set(6).old_value}, 1), "serial", None, False)
    assert budget.get() == 6


@pytest.mark.parametrize("name", ["lightning.qubit", "qiskit.aer"])
def test_a_device_that_has_run_still_reaches_the_workers(name):
    @qml.set_shots(10)
    @qml.qnode(qml.device(name, wires=1))
    def circuit(k):
        qml.RX(k * torch.pi, 0)
        return qml.expval(qml.Z(0))

    circuit(torch.zeros((), requires_grad=True))
    sent = pickle.dumps(Parcel(lambda: {"z": float(circuit(1))}, is_stored=False))
    assert pickle.loads(sent)().result == {"z": -1}
