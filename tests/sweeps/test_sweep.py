import os
import signal
import subprocess
import sys
import time
import tracemalloc
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import distributed
import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from support import qgen

import pennylane_qgen as qg

TASK = qg.datasets.ClusterPhases(4)

# No main guard, and a class of the script's own: users write scripts like this.
SCRIPT = """
import os, signal, sys, time, uuid
from pathlib import Path
import numpy as np
from sklearn.neighbors import KNeighborsClassifier
import pennylane_qgen as qg

class Watched(KNeighborsClassifier):
    def fit(self, X, y):
        Path(f"fit-{uuid.uuid4().hex}").touch()
        if len(X) == 6 and Path("hang").exists():
            time.sleep(100)
        if len(X) == 6 and Path("crash").exists():
            os.kill(os.getpid(), signal.SIGKILL)
        return super().fit(X, y)

X = np.random.default_rng(0).normal(size=(99, 2))
data = X, X[:, 0] > 0
options = dict(repeats=1, conditions=["real"], executor=2, out="out")
report = qg.randomization_test(Watched(1), data, [6, 9, 12, 15], **options)
report.table.to_csv("table.csv", index=False)
print(report.failures["error"].tolist())
"""
# The missing one, a stored one of each other size, and three to look for shared state.
FITS_TO_RESUME = 1 + 3 + 3


def count_fits():
    """Since the last call."""
    return len([path.unlink() for path in Path().glob("fit-*")])


def uninterrupted():
    X = np.random.default_rng(0).normal(size=(99, 2))
    return qg.randomization_test(
        KNeighborsClassifier(1),
        (X, X[:, 0] > 0),
        [6, 9, 12, 15],
        repeats=1,
        executor=1,
        conditions=["real"],
    )


def rerun():
    Path("script.py").write_text(SCRIPT)
    result = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.thorough
def test_a_killed_sweep_resumes():
    Path("script.py").write_text(SCRIPT)
    Path("hang").touch()
    with subprocess.Popen([sys.executable, "script.py"], start_new_session=True) as process:
        deadline = time.monotonic() + 120
        while len(list(Path().glob("out/fits/*.json"))) < 3 and time.monotonic() < deadline:
            time.sleep(0.1)
        os.killpg(process.pid, signal.SIGKILL)
    Path("hang").unlink()
    count_fits()
    rerun()
    assert count_fits() == FITS_TO_RESUME
    assert len(list(Path().glob("out/fits/*.json"))) == 4
    pd.testing.assert_frame_equal(pd.read_csv("table.csv"), uninterrupted().table)


@pytest.mark.thorough
def test_a_killed_worker_sinks_only_its_own_fits():
    Path("crash").touch()
    assert rerun().count("TerminatedWorkerError") == 1
    assert pd.read_csv("table.csv")["n_train"].tolist() == [9, 12, 15]
    Path("crash").unlink()
    count_fits()
    assert rerun().strip() == "[]"
    assert count_fits() == FITS_TO_RESUME
    pd.testing.assert_frame_equal(pd.read_csv("table.csv"), uninterrupted().table)


@pytest.mark.thorough
def test_every_executor_gives_the_same_table():
    def table(executor):
        clf = qg.Classifier(qg.models.PhaseQCNN(4), qg.LBFGS(epochs=20, restarts=2))
        return qg.randomization_test(
            clf, TASK, [4, 8], 100, 1, executor=executor, measures=True
        ).table

    expected = table("serial")
    options = {
        "n_workers": 2,
        "threads_per_worker": 2,
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        for executor in (2, ThreadPoolExecutor(2), client.get_executor()):
            pd.testing.assert_frame_equal(table(executor), expected, check_exact=True)


def test_a_failed_fit_is_reported_and_the_rest_go_on():
    with pytest.warns(UserWarning, match="3 of 6 fits failed"):
        report = qg.randomization_test(KNeighborsClassifier(5), TASK, [3, 9], 20, 1, executor=1)
    assert set(report.table["n_train"]) == {9} and set(report.failures["n_train"]) == {3}
    assert "n_neighbors" in report.failures["error"][0] and "3 fits failed" in report.verdict


def test_changed_settings_never_reuse_a_result(tmp_path):
    X, y = np.eye(30), np.arange(30) % 2
    base = {"estimator": DummyClassifier(), "data": (X, y), "n_train": 4, "n_test": 9, "seed": 0}
    changes = [
        *({}, {"estimator": DummyClassifier(strategy="uniform")}, {"n_train": 5}, {"n_test": 8}),
        *({"seed": 1}, {"data": (X, 1 - y)}, {"data": (2 * X, y)}, {"data": TASK}),
        {"data": qg.datasets.ClusterPhases(4, "periodic")},
    ]
    for _ in range(2):
        for change in changes:
            options = {"repeats": 1, "executor": 1, "out": tmp_path, "conditions": ["real"]}
            qg.randomization_test(**{**base, **change}, **options)
        files = list((tmp_path / "fits").iterdir())
        assert len({path.name.partition(".")[0] for path in files}) == len(changes)
        files[0].write_text("{")


@pytest.mark.thorough
def test_the_parents_memory_does_not_grow_with_the_sweep():
    X = np.random.default_rng(0).normal(size=(1200, 500))

    def peak(repeats):
        tracemalloc.start()
        qg.randomization_test(DummyClassifier(), (X, X[:, 0] > 0), 50, repeats=repeats, executor=2)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(1)
    # Each fit's data takes 4 MB, so holding on to them would add 216 MB.
    assert peak(20) < peak(2) + 15e6


OWN_MODELS = """
import numpy as np, pennylane as qml, pennylane_qgen as qg, torch
from pathlib import Path

@qml.qnode(qml.device("lightning.qubit", wires=1))
def circuit(inputs, weights):
    qml.RY(inputs[0] * weights[0], 0)
    return qml.expval(qml.Z(0))

X = np.random.default_rng(0).normal(size=(12, 1))
y = X[:, 0] > 0
torch.manual_seed(0)
net = torch.nn.Sequential(qml.qnn.TorchLayer(circuit, {"weights": 2}))
models = qg.models.QNodeModel(circuit, 2), qg.models.TorchModel(net, 2)
options = dict(n_test=6, repeats=1, conditions=["real"], executor="serial", out="out")
for model in models * 2:
    qg.randomization_test(qg.Classifier(model, qg.Adam(epochs=1)), (X, y), SIZES, **options)
    print(len(list(Path("out/fits").iterdir())))
    model(X).sum().backward()
"""


@pytest.mark.thorough
def test_a_users_models_resume_in_another_process_and_after_they_have_run():
    for sizes, stored in [("[6]", "1 2 2 2"), ("[4, 6]", "3 4 4 4")]:
        Path("script.py").write_text(OWN_MODELS.replace("SIZES", sizes))
        printed = subprocess.check_output([sys.executable, "script.py"], text=True)
        assert printed.split() == stored.split()


def test_a_command_extends_its_own_run_and_refuses_another():
    command = "randomize --qubits 2 --n-test 5 --repeats 1 --workers 1 --out out --n-train"
    qgen(f"{command} 2")
    first = Path("out/results.csv").read_bytes()
    assert "its qubits is 2, not 3" in qgen(f"{command} 2 --qubits 3", exit_code=2)
    qgen(f"{command} 2,3")
    assert Path("out/earlier/1/results.csv").read_bytes() == first
    assert len(list(Path("out/fits").iterdir())) == len(pd.read_csv("out/results.csv"))


@pytest.mark.parametrize("changed", [6, 20])
def test_a_resumed_sweep_notices_a_change_at_any_one_size(changed):
    class Flipped(KNeighborsClassifier):
        def fit(self, X, y):
            Path(f"fit-{uuid.uuid4().hex}").touch()
            return super().fit(X, y ^ Path(f"flip-{len(X)}").exists())

    X = np.random.default_rng(0).normal(size=(60, 2))

    def table(out):
        options = {"repeats": 3, "conditions": ["real"], "executor": "serial", "out": out}
        return qg.randomization_test(Flipped(1), (X, X[:, 0] > 0), [6, 20], **options).table

    first, n_fits = table("out"), count_fits()
    assert table("out").equals(first) and count_fits() <= n_fits - 4
    Path(f"flip-{changed}").touch()
    with pytest.warns(UserWarning, match="gave another result"):
        resumed = table("out")
    assert resumed.equals(table(None)) and not resumed.equals(first)


def test_a_resumed_audit_notices_a_change_that_leaves_the_real_labels_as_they_were():
    X = np.random.default_rng(0).normal(size=(60, 2))
    y = X[:, 0] > 0
    X[:, 0] += 20 * y
    model = make_pipeline(FunctionTransformer(lambda X: X * np.load("scales.npy")), SVC(gamma=0.02))

    def audit(out):
        return qg.audit(model, (X, y), baselines={}, twin=False, executor="serial", out=out)

    np.save("scales.npy", [1, 0.0])
    first = audit("out")
    n_stored = len(list(Path("out/fits").iterdir()))
    assert audit("out").fits.equals(first.fits)
    assert len(list(Path("out/fits").iterdir())) == n_stored
    np.save("scales.npy", [1, 2.0])
    with pytest.warns(UserWarning, match="gave another result"):
        resumed = audit("out")
    assert resumed.fits.equals(audit(None).fits) and not resumed.fits.equals(first.fits)
    assert resumed.findings["learns"].estimate == first.findings["learns"].estimate == 1
