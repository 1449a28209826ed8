import json
import pickle

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import torch

import pennylane_qgen as qg
from pennylane_qgen.models import PhaseQCNN, QuanvNet, ReuploadingNet

RNG = np.random.default_rng(0)
STATES, LABELS = qg.datasets.ClusterPhases(4).sample(4, seed=0)
CASES = {
    "qcnn": (PhaseQCNN(np.int64(4), block="general", depth=2, sharpness=9), STATES, [3, 1, 1, 3]),
    "images": (
        QuanvNet((1, 12, 12), 3, "small"),
        RNG.random((4, 1, 12, 12)),
        ["é", "=1", "b", "é"],
    ),
    "features": (
        ReuploadingNet(3, 2, head="pauli-z").double(),
        RNG.random((4, 3)),
        [True, False] * 2,
    ),
}


def fitted(case="qcnn", **options):
    model, inputs, labels = CASES[case]
    return qg.Classifier(model, qg.Adam(epochs=2), **options).fit(inputs, labels)


@pytest.mark.parametrize("case", CASES)
def test_a_loaded_classifier_predicts_and_refits_the_same(case, tmp_path):
    clf, (_, inputs, labels) = fitted(case, loss="paper"), CASES[case]
    qg.save(clf, tmp_path / "model")
    loaded = qg.load(tmp_path / "model")
    assert np.array_equal(loaded.outputs(inputs), clf.outputs(inputs))
    assert loaded.predict(inputs).tolist() == clf.predict(inputs).tolist()
    pd.testing.assert_frame_equal(loaded.history_, clf.history_)
    elsewhere = qg.load(tmp_path / "model", "lightning.qubit")
    assert np.allclose(elsewhere.outputs(inputs), clf.outputs(inputs), atol=1e-4)
    assert np.array_equal(loaded.fit(inputs, labels).outputs(inputs), clf.outputs(inputs))


def rewritten(path, change, is_format_1=True):
    """Format 1 has no checksum, so there the other checks must find the damage."""
    with safetensors.safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()["pennylane_qgen"])
    arrays = safetensors.numpy.load_file(path)
    if is_format_1:
        header.update(version=1)
        del header["sha256"]
    change(header, arrays)
    return safetensors.numpy.save(arrays, {"pennylane_qgen": json.dumps(header)})


class Trap:
    def __reduce__(self):
        return open, ("sprung", "w")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda p: p.read_bytes()[:-8], "truncated"),
        (lambda p: p.read_bytes()[:-1] + bytes([p.read_bytes()[-1] ^ 1]), "checksum"),
        (
            lambda p: rewritten(p, lambda h, a: h["details"]["outcomes"].reverse(), False),
            "checksum",
        ),
        (lambda p: b"", "truncated"),
        (lambda p: pickle.dumps(Trap()), "not a pennylane_qgen file"),
        (lambda p: safetensors.numpy.save({"w": np.zeros(1)}), "did not write it"),
        (lambda p: rewritten(p, lambda h, a: h.update(version=99)), "newer release"),
        (lambda p: rewritten(p, lambda h, a: h.update(kind="states")), "holds 'states' data"),
        (lambda p: rewritten(p, lambda h, a: h["details"].update(model="os.system")), "corrupt"),
        (lambda p: rewritten(p, lambda h, a: h["details"]["config"].update(depth=1)), "corrupt"),
        (lambda p: rewritten(p, lambda h, a: a["model.weights"].fill(np.nan)), "not finite"),
    ],
)
def test_bad_files(damage, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    qg.save(fitted(), path := tmp_path / "model")
    path.write_bytes(damage(path))
    with pytest.raises(ValueError, match=message):
        qg.load(path)
    assert list(tmp_path.iterdir()) == [path]


def test_own_code_is_never_lost_in_silence(tmp_path):
    with pytest.warns(UserWarning, match="not saved"):
        qg.save(fitted(loss=lambda probs, labels: probs[:, 0].mean()), tmp_path / "model")
    before = (tmp_path / "model").read_bytes()
    clf = qg.Classifier(qg.models.TorchModel(torch.nn.Linear(16, 4), 4), qg.Adam(epochs=1))
    with pytest.raises(ValueError, match="your own code"):
        qg.save(clf.fit(STATES, LABELS), tmp_path / "model")
    assert (tmp_path / "model").read_bytes() == before


def test_a_module_with_another_unsaved_constant_is_refused():
    def model(scale):
        layer = torch.nn.Linear(2, 2)
        layer.projection = scale * np.eye(2)
        return qg.models.TorchModel(layer, 2)

    clf = qg.Classifier(model(1), qg.Adam(epochs=1), seed=0).fit(np.eye(2), [0, 1])
    qg.save(clf, "file", weights_only=True)
    assert np.allclose(qg.load("file", model=model(1)).outputs(np.eye(2)), clf.outputs(np.eye(2)))
    with pytest.raises(ValueError, match="projection has other values"):
        qg.load("file", model=model(2))
