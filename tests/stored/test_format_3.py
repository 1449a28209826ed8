"""Files that release 0.3.0 wrote, with what it computed from them. Never write them again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from stored.test_format_2 import assert_same_weights, hybrid, qnode_model

import pennylane_qgen as qg
from pennylane_qgen.models import Layout, QuanvSpec

FOLDER = Path(__file__).parent / "format-3"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
TABLE = np.sin(np.arange(24.0) ** 2).reshape(8, 3)
PIXELS = (np.arange(8 * 36) ** 2 % 4093).astype(np.uint16).reshape(8, 1, 6, 6)
TARGETS = {"classes": np.array([*"abbaabab"]), "numbers": 300 + 40 * TABLE[:, :2] ** 2}


def drawn_net():
    width = int(torch.randint(2, 9, ()))
    layers = torch.nn.Linear(3, width), torch.nn.Linear(width, 1), torch.nn.Sigmoid()
    return torch.nn.Sequential(*layers)


OWN_MODELS = {
    "qnode": qnode_model,
    "torch": lambda: qg.models.TorchModel(hybrid, 2),
    "drawn": lambda: qg.models.TorchModel(drawn_net, 2, output="probabilities"),
}


def quanv_net():
    """Its layout is spelled out, since the named ones may change."""
    layer = QuanvSpec(6, 2, 2, 1, 0.5, 6, shares_scales=True, pool=2, spread=0.25)
    layout = Layout((layer,), 2, 0.4, 30, 1, 2, "u3", mirrored_head=True, learning_rate=0.01)
    return qg.models.QuanvNet((1, 6, 6), 2, layout, shift=1, flip=True, white=4095)


def interrupted_fits():
    """By name: the estimator, and the names of its inputs and its targets."""
    qcnn, adam = qg.models.PhaseQCNN(4), qg.Adam(epochs=4)
    lbfgs, cmaes = qg.LBFGS(epochs=4, attempts=1, restarts=2), qg.CMAES(epochs=4, attempts=1)
    weighted = torch.nn.CrossEntropyLoss(torch.tensor([1.0, 3.0]))
    return {
        "lbfgs": (qg.Classifier(qcnn, lbfgs), "dense", "classes"),
        "cmaes": (qg.Classifier(qcnn, cmaes), "dense", "classes"),
        "shots": (qg.Classifier(qcnn.on_device(shots=50), qg.SPSA(epochs=4)), "dense", "classes"),
        "quanv": (qg.Classifier(quanv_net(), adam), "pixels", "classes"),
        "drawn": (qg.Classifier(OWN_MODELS["drawn"](), adam, weighted), "table", "classes"),
        "regressor": (qg.Regressor(qg.models.ReuploadingNet(3, 2), adam), "table", "numbers"),
    }


def inputs(name):
    if name in EXPECTED["states"]:
        return qg.States.load(FOLDER / f"states-{name}.safetensors")
    frame = pd.DataFrame(TABLE, columns=["age", "dose", "größe"])
    return {"table": TABLE, "frame": frame, "pixels": PIXELS, "grid": PIXELS[..., :2, :2]}[name]


def load(kind, name):
    model = OWN_MODELS[name]() if name in OWN_MODELS else None
    estimator = qg.load(FOLDER / f"{kind}-{name}.safetensors", model=model)
    expected = EXPECTED[f"{kind}s"][name]
    assert estimator.history_["loss"].tolist() == expected["losses"]
    assert list(getattr(estimator, "feature_names_in_", [])) == expected["feature_names"]
    assert type(estimator.optimizer).__name__ == expected["optimizer"]
    return estimator, inputs(expected["inputs"]), expected


@pytest.mark.parametrize("name", EXPECTED["states"])
def test_states(name):
    states, expected = inputs(name), EXPECTED["states"][name]
    assert np.allclose(states.to_vectors(), np.array(expected["vectors"]) @ [1, 1j])
    assert states.is_dense == expected["is_dense"]
    assert (states.origin and states.origin.template) == expected["template"]


@pytest.mark.parametrize("name", EXPECTED["classifiers"])
def test_classifiers(name):
    clf, X, expected = load("classifier", name)
    # The grid's simulator is approximate.
    assert np.allclose(clf.outputs(X), expected["outputs"], atol=2e-3 if name == "grid" else 1e-5)
    assert clf.predict(X).tolist() == expected["predict"]


def test_an_image_model_knows_how_bright_its_training_images_were():
    clf = qg.load(FOLDER / "classifier-quanv.safetensors")
    assert vars(clf.model_.training_range) == EXPECTED["training_range"] | {
        "is_standardized": False
    }


@pytest.mark.parametrize("name", EXPECTED["regressors"])
def test_regressors(name):
    regressor, X, expected = load("regressor", name)
    np.testing.assert_allclose(regressor.predict(X), expected["predict"], rtol=1e-6, strict=True)


@pytest.mark.parametrize("name", EXPECTED["checkpoints"])
def test_a_checkpoint_after_two_of_four_epochs_ends_as_it_would_have(name):
    stored = FOLDER / f"checkpoint-{name}.safetensors"
    path = shutil.copy(stored, "checkpoint")
    estimator, X, y = interrupted_fits()[name]
    estimator.set_params(checkpoint=path).fit(inputs(X), TARGETS[y])
    expected = EXPECTED["checkpoints"][name]
    assert estimator.history_["seconds"][:2].tolist() == expected["seconds"]
    assert np.allclose(estimator.history_["loss"], expected["losses"], atol=1e-5)
    assert_same_weights(estimator.model_, expected["weights"], stored)
