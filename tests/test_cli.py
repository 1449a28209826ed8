import subprocess
import sys
from pathlib import Path

import distributed
import pandas as pd
import pytest
from support import n_series_drawn, qgen, write_tiny_images

import pennylane_qgen as qg

SMALL = "randomize --qubits 4 --n-train 3,6 --n-test 50 --repeats 1 --out out"


@pytest.mark.thorough
def test_randomize_is_the_library_call():
    printed = qgen(f"{SMALL} --seed 3 --optimizer adam --workers 1")
    clf, task = qg.Classifier(qg.models.PhaseQCNN(4), "adam"), qg.datasets.ClusterPhases(4)
    report = qg.randomization_test(clf, task, [3, 6], 50, 1, 3, executor=1)
    pd.testing.assert_frame_equal(pd.read_csv("out/results.csv"), report.table)
    assert str(report) in printed
    assert n_series_drawn("out/figure.png") == 3


def test_randomize_on_a_long_chain():
    qgen("randomize --qubits 17 --n-train 1 --n-test 2 --workers 1 --out out")
    table = pd.read_csv("out/results.csv")
    assert table["condition"].tolist() == ["real", "random_labels"]
    assert (table["train_error"] == 0).all()


def test_a_dask_scheduler_gives_the_same_table():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "processes": False,
        "protocol": "tcp",
    }
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        qgen(f"{SMALL} --scheduler {cluster.scheduler_address}")
        assert any(worker.state.executed_count for worker in cluster.workers.values())
    qgen(f"{SMALL} --workers 1 --out serial")
    assert Path("out/results.csv").read_text() == Path("serial/results.csv").read_text()


def test_train_saves_the_model_that_it_scored():
    root = write_tiny_images(Path("images"))
    printed = qgen(f"train mnist --root {root} --layout small --epochs 30 --out out")
    accuracy = qg.load("out/model.safetensors").score(
        *qg.datasets.load_images("mnist", "test", root)
    )
    assert f"{accuracy:.2%}" in printed and accuracy > 0.5
    assert {path.name for path in Path("out").iterdir()} == {
        *("model.safetensors", "history.csv", "learning_curve.png", "confusion_matrix.png"),
        "settings.json",
    }


def test_zoo_lists_every_model_and_shows_a_card():
    assert [line.split()[0] for line in qgen("zoo").splitlines()] == qg.zoo.list_models()
    assert "qgen zoo quanv-mnist --retrain" in qgen("zoo quanv-mnist")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("randomize --n-train 5;10", "whole numbers"),
        ("randomize --n-train 0", "n_train must be"),
        ("randomize --qubits 1", "at least 2"),
        ("randomize --optimizer sgd", "'adam', 'lbfgs'"),
        ("randomize --qdevice default.qbit", "Installed:"),
        ("randomize --qdevice default.tensor --shots 5", "can't take shots"),
        ("randomize --qubits 40 --qdevice qgen.statevector", "40 qubits"),
        ("reproduce fig3a --data mnist", "doesn't take it"),
        ("train imagenet", "'mnist', 'fashion-mnist'"),
        ("train mnist --root .", "found no mnist"),
        ("zoo resnet", "qcnn-cluster-8q"),
    ],
)
def test_bad_input_is_a_message_and_not_a_traceback(command, message):
    assert message in qgen(command, exit_code=2)


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import pennylane_qgen.cli", ["pennylane", "numpy", "torch"]),
        ("import pennylane_qgen as qg; qg.templates.QCNN", ["torch", "cvxpy", "numba", "sklearn"]),
    ],
)
def test_heavy_packages_load_only_on_use(code, unwanted):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    assert not set(unwanted) & set(subprocess.check_output(command, text=True).split())
