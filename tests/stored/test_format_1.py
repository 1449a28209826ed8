"""Files that release 0.1.0 wrote, with what it computed from them. Never write them again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import pennylane_qgen as qg

FOLDER = Path(__file__).parent / "format-1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
OPTIMIZERS = {
    "adam": qg.Adam(epochs=6),
    "lbfgs": qg.LBFGS(epochs=6, attempts=1, restarts=2),
    "cmaes": qg.CMAES(epochs=6, attempts=1),
    "spsa": qg.SPSA(epochs=6),
}


def states(name="dense"):
    return qg.States.load(FOLDER / f"states-{name}.safetensors")


@pytest.mark.parametrize("name", EXPECTED["states"])
def test_states(name):
    assert np.allclose(states(name).to_vectors(), np.array(EXPECTED["states"][name]) @ [1, 1j])
    assert states(name).is_dense == (name != "chains")


def test_ground_states_keep_their_short_circuit():
    model = qg.models.PhaseQCNN(4, shots=1)
    fresh = qg.datasets.ClusterPhases(4).ground_states(EXPECTED["couplings"])
    assert model.cost(states()) == model.cost(fresh) != model.cost(fresh.to_vectors())


@pytest.mark.parametrize("name", EXPECTED["classifiers"])
def test_classifiers(name):
    clf, expected = (
        qg.load(FOLDER / f"classifier-{name}.safetensors"),
        EXPECTED["classifiers"][name],
    )
    inputs = expected["inputs"] or states()
    assert np.allclose(clf.outputs(inputs), expected["outputs"], atol=1e-5)
    assert np.allclose(clf.predict_proba(inputs), expected["predict_proba"], atol=1e-4)
    assert clf.predict(inputs).tolist() == expected["predict"]
    assert clf.history_["loss"].tolist() == expected["losses"]


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_checkpoint_after_three_of_six_epochs_ends_as_it_would_have(name):
    path = shutil.copy(FOLDER / f"checkpoint-{name}.safetensors", "checkpoint")
    clf = qg.Classifier(qg.models.PhaseQCNN(4), OPTIMIZERS[name], checkpoint=path)
    clf.fit(states(), EXPECTED["labels"])
    expected = EXPECTED["checkpoints"][name]
    assert np.allclose(clf.history_["loss"], expected["losses"])
    # That release's Adam left out its last step, whose learning rate is 0.003.
    tolerance = 0.004 if name == "adam" else 1e-6
    assert np.allclose(clf.model_.flat_weights(), expected["weights"], atol=tolerance)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_checkpoint_is_refused_under_the_slightest_noise(name):
    path = shutil.copy(FOLDER / f"checkpoint-{name}.safetensors", "checkpoint")
    model = qg.models.PhaseQCNN(4, noise=qg.devices.depolarizing_noise(0.001))
    with pytest.raises(ValueError, match="checkpoint of a fit with other"):
        qg.Classifier(model, OPTIMIZERS[name], checkpoint=path).fit(states(), EXPECTED["labels"])
