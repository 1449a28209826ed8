"""The results that releases kept when `fit` lost its third job. Never write them again."""

import shutil
from pathlib import Path

import clouds
import numpy as np
import pennylane as qml
import pytest

import pennylane_qgen as qg
from pennylane_qgen._files import cache_folder

FOLDERS = {"0.2.0": "paid-results", "0.3.0": "format-3/paid-results"}
ROWS, LABELS = np.array([[0.4], [1.1], [2.3]]), [0, 0, 1]
KEPT = [(kind, release) for kind in (clouds.IBM, clouds.IonQ) for release in FOLDERS]
KEPT += [pytest.param(clouds.Braket, "0.2.0", marks=pytest.mark.plugins)]


def fit(device):
    @qml.qnode(qml.device("default.qubit"))
    def circuit(inputs, weights):
        qml.RY(inputs[..., 0], 0)
        qml.RX(weights[0], 1)
        qml.CNOT([1, 0])
        return qml.probs(0)

    model = qg.models.QNodeModel(circuit, 1).on_device(device, 1000)
    return qg.Classifier(model, qg.Adam(epochs=2), seed=0).fit(ROWS, LABELS)


def restore(kind, release):
    folder = Path(__file__).parent / FOLDERS[release] / kind.__name__.lower()
    kept = shutil.copytree(folder, cache_folder("jobs") / "failed.0")
    kept.touch()  # The copy has the age of the clone, and old results are deleted.
    return kept


@pytest.mark.parametrize(("kind", "release"), KEPT)
def test_the_same_fit_sends_only_the_rest(monkeypatch, kind, release):
    cloud = kind(monkeypatch)
    restore(kind, release)
    with pytest.warns(UserWarning, match="already ran"):
        fit(cloud.device())
    assert cloud.sizes == [3, 6]
    assert not list(cache_folder("jobs").rglob("*.json"))


def test_the_empty_results_of_a_dry_run_are_not_used(monkeypatch):
    cloud = clouds.IonQ(monkeypatch)
    for path in restore(clouds.IonQ, "0.2.0").iterdir():
        path.write_text("[]")
    fit(cloud.device())
    assert cloud.sizes == [3, 6, 3, 6]
