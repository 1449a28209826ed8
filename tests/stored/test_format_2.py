"""Files that release 0.2.0 wrote, with what it computed from them. Never write them again."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pennylane as qml
import pytest
import torch
from safetensors.numpy import load_file

import pennylane_qgen as qg

FOLDER = Path(__file__).parent / "format-2"


def qnode_model():
    @qml.qnode(qml.device("default.qubit"))
    def circuit(x, angles, shift):
        qml.AngleEmbedding(x + shift, wires=range(3))
        qml.BasicEntanglerLayers(angles, wires=range(3))
        return qml.expval(qml.Z(0))

    return qg.models.QNodeModel(circuit, {"angles": (1, 3), "shift": ()})


def hybrid():
    @qml.qnode(qml.device("default.qubit"))
    def circuit(inputs, weights):
        qml.AngleEmbedding(inputs, wires=range(2))
        qml.BasicEntanglerLayers(weights, wires=range(2))
        return [qml.expval(qml.Z(wire)) for wire in range(2)]

    quantum = qml.qnn.TorchLayer(circuit, {"weights": (1, 2)})
    return torch.nn.Sequential(
        torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2), quantum, torch.nn.Linear(2, 2)
    )


OWN_MODELS = {"qnode": qnode_model, "torch": lambda: qg.models.TorchModel(hybrid, 2)}


def interrupted_fits():
    """By name: the model, the optimizer, other settings, and the inputs."""
    qcnn, adam = qg.models.PhaseQCNN(4), qg.Adam(epochs=6)
    noise = qg.devices.depolarizing_noise(0.01, 0.02)
    reuploading = qg.models.ReuploadingNet(3, 2, n_wires=2)
    return {
        "adam": (qcnn, adam, {}, "states"),
        "lbfgs": (qcnn, qg.LBFGS(epochs=6, attempts=1, restarts=2), {}, "states"),
        "cmaes": (qcnn, qg.CMAES(epochs=6, attempts=1), {}, "states"),
        "spsa": (qcnn, qg.SPSA(epochs=6), {}, "states"),
        "shots": (qcnn.on_device(shots=50), qg.SPSA(epochs=6), {}, "states"),
        "noise": (reuploading.on_device(noise=noise), adam, {}, "table"),
        "validation": (reuploading, adam, {"validation_fraction": 0.25}, "table"),
        "qnode": (qnode_model(), adam, {}, "table"),
        "torch": (OWN_MODELS["torch"](), adam, {}, "table"),
    }


EXPECTED = json.loads((FOLDER / "expected.json").read_text())


def states(name="dense"):
    return qg.States.load(FOLDER / f"states-{name}.safetensors")


def inputs(name):
    if name == "states":
        return states()
    if name == "frame":
        return pd.DataFrame(inputs("table"), columns=["age", "dose", "größe"])
    return np.array(EXPECTED["inputs"][name]["values"], EXPECTED["inputs"][name]["dtype"])


@pytest.mark.parametrize("name", EXPECTED["states"])
def test_states(name):
    expected = EXPECTED["states"][name]
    assert np.allclose(states(name).to_vectors(), np.array(expected["vectors"]) @ [1, 1j])
    assert states(name).is_dense == expected["is_dense"]
    assert (states(name).origin and states(name).origin.template) == expected["template"]


@pytest.mark.parametrize("name", EXPECTED["classifiers"])
def test_classifiers(name):
    model = OWN_MODELS[name]() if name in OWN_MODELS else None
    clf = qg.load(FOLDER / f"classifier-{name}.safetensors", model=model)
    expected = EXPECTED["classifiers"][name]
    for kind, results in expected["results"].items():
        assert np.allclose(clf.outputs(inputs(kind)), results["outputs"], atol=1e-5)
        assert np.allclose(clf.predict_proba(inputs(kind)), results["predict_proba"], atol=1e-4)
        assert clf.predict(inputs(kind)).tolist() == results["predict"]
    assert clf.history_["loss"].tolist() == expected["losses"]
    assert list(getattr(clf, "feature_names_in_", [])) == expected["feature_names"]
    assert list(clf.model_.trainable_parameters()) == expected["trainable"]
    assert getattr(clf, "card", None) == expected["card"]
    assert type(clf.optimizer).__name__ == expected["optimizer"]


def assert_same_weights(model, expected, checkpoint):
    """Adam moves a weight without a gradient by rounding errors alone, so those are left out."""
    weights = model.flat_weights()
    squares = load_file(checkpoint).get("state.square", [])
    is_idle = squares < 1e-10 if len(squares) == len(weights) else np.zeros(len(weights), bool)
    assert is_idle.mean() <= 0.25
    assert np.all(np.isclose(weights, expected, atol=1e-4) | is_idle)


@pytest.mark.parametrize("name", EXPECTED["checkpoints"])
def test_a_checkpoint_after_three_of_six_epochs_ends_as_it_would_have(name, request):
    # Its key holds Kraus matrices that OpenBLAS chose, so it needs the kernels that wrote it.
    if name == "noise" and os.environ.get("OPENBLAS_CORETYPE") != "Haswell":
        command = [sys.executable, "-m", "pytest", "-q", request.node.nodeid]
        env = os.environ | {"OPENBLAS_CORETYPE": "Haswell"}
        subprocess.run(command, cwd=request.config.rootpath, env=env, check=True)
        return
    path = shutil.copy(FOLDER / f"checkpoint-{name}.safetensors", "checkpoint")
    model, optimizer, settings, kind = interrupted_fits()[name]
    clf = qg.Classifier(model, optimizer, checkpoint=path, **settings)
    clf.fit(inputs(kind), EXPECTED["labels"])
    expected = EXPECTED["checkpoints"][name]
    assert np.allclose(clf.history_["loss"], expected["losses"], atol=1e-5)
    assert_same_weights(clf.model_, expected["weights"], FOLDER / f"checkpoint-{name}.safetensors")
