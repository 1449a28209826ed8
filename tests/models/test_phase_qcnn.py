import numpy as np
import pytest
import torch
from support import published_model, published_names, qcnn_with, random_vectors

import pennylane_qgen as qg
from pennylane_qgen.models import PhaseQCNN


@pytest.mark.parametrize("device", ["qgen.statevector", "default.qubit"])
@pytest.mark.parametrize("name", published_names([8, 10, 12, 16]))
def test_published_models(name, device):
    states, weights, probs = published_model(name)
    with torch.no_grad():
        assert (
            np.abs(qcnn_with(weights, states.n_qubits, device)(states).numpy() - probs).max() < 1e-6
        )


def test_every_form_of_the_states_gives_the_same_answer():
    states, _ = qg.datasets.ClusterPhases(5).sample(3, seed=0)
    vectors, model = states.to_vectors(), PhaseQCNN(5)
    read_only = vectors.copy()
    read_only.flags.writeable = False
    forms = [
        *(vectors.tolist(), list(states), qg.States.from_mps(states.to_mps()), read_only),
        *(np.asfortranarray(vectors), vectors[::-1].copy()[::-1], list(torch.tensor(vectors))),
        *(vectors.astype(dtype) for dtype in (np.float32, np.complex64, np.complex128)),
        *(torch.tensor(vectors, dtype=dtype) for dtype in (torch.float32, torch.complex128)),
        torch.tensor(1j * vectors).conj(),
    ]
    for form in forms:
        assert torch.allclose(model(form), model(states), atol=1e-6)


@pytest.mark.parametrize("device", [None, "qgen.mps", "default.qubit"])
def test_a_population_is_its_members_one_by_one(device):
    weights, model = np.random.default_rng(0).normal(size=(3, 29)), PhaseQCNN(4, device)
    states = model.prepare(random_vectors(5, 4))
    expected = torch.stack([qcnn_with(row, 4)(states) for row in weights])
    assert torch.allclose(model.run_population(torch.tensor(weights), states), expected)


def test_the_default_device_follows_the_size():
    names = [PhaseQCNN(n).backend.device(n).name for n in (16, 17)]
    assert names == ["qgen.statevector", "qgen.mps"]


@pytest.mark.parametrize("options", [{}, {"block": "general", "depth": 2}], ids=str)
def test_a_lengthened_model_only_adds_levels_that_do_nothing(options):
    short, (first, second) = PhaseQCNN(2, **options), random_vectors(2, 4)
    # The outputs of 8 wires are 3 and 7. Here each is the end of its own entangled half.
    ends = [
        np.einsum("ai,aj->ij", v.reshape(8, 2), v.reshape(8, 2).conj()) for v in (first, second)
    ]
    shares, vectors = np.linalg.eigh(np.kron(*ends))
    expected = shares @ short(vectors.T).numpy(force=True)
    assert np.allclose(short.lengthened(8)(np.kron(first, second)).detach(), expected)
    with pytest.raises(ValueError, match="powers of two"):
        short.lengthened(12)


def test_a_lengthened_model_keeps_the_outcomes_of_its_classes():
    short = qg.Classifier(PhaseQCNN(2), qg.Adam(epochs=1), seed=0).fit(np.eye(4), list("abcd"))
    longer = qg.Classifier(short.model_.lengthened(4), qg.Adam(epochs=1), seed=0, warm_start=True)
    assert longer.fit(np.eye(16)[:2], ["b", "d"]).outcomes_.tolist() == [1, 3]


def test_the_margin_of_a_label_follows_the_head():
    model, probs = PhaseQCNN(4, "qgen.mps"), np.array([0.0, 0.2, 0.39, 0.41])
    assert model.label_margin(np.arange(4))(probs) == pytest.approx(0.1)
    model.head = qg.templates.PVMHead(model.head.wires)
    assert model.label_margin(np.arange(4))(probs) == pytest.approx(0.01)


def test_bad_input():
    with pytest.raises(ValueError, match=r"have 10 qubits, but this model takes 8.*n_qubits=10"):
        PhaseQCNN(8)(random_vectors(1, 10))
    with pytest.raises(ValueError, match="norm 2"):
        PhaseQCNN(2)([[1, 1, 1, 1]])
    with pytest.raises(ValueError, match="but got 'blocks'"):
        PhaseQCNN(4, blocks="general")
    with pytest.raises(MemoryError, match="40 qubits"):
        PhaseQCNN(40, "qgen.statevector")(qg.datasets.ClusterPhases(40).sample(1, seed=0)[0])


@pytest.mark.parametrize(
    ("n_qubits", "n_classes", "wires"),
    [(3, 8, [0, 1, 2]), (8, 5, [1, 3, 7]), (11, 16, [1, 3, 6, 10])],
)
def test_more_than_four_classes_on_every_device(n_qubits, n_classes, wires):
    states, _ = qg.datasets.ClusterPhases(n_qubits).sample(2, seed=0)
    model = PhaseQCNN(n_qubits, "default.qubit", n_classes=n_classes)
    assert model.head.wires.tolist() == wires
    with torch.no_grad():
        expected = model(states)
        assert expected.shape == (2, 2 ** len(wires))
        for device in ("qgen.statevector", "qgen.mps"):
            assert torch.allclose(model.on_device(device)(states), expected, atol=1e-3)


def test_six_classes_are_learned_saved_and_lengthened(tmp_path):
    states, labels = qg.States.from_vectors(np.eye(16)[[0, 1, 4, 5, 8, 13]]), list("abcdef")
    with pytest.raises(ValueError, match="n_classes=6"):
        qg.Classifier(PhaseQCNN(4)).fit(states, labels)
    qg.save(qg.Classifier(PhaseQCNN(4, n_classes=6), seed=0).fit(states, labels), tmp_path / "six")
    clf = qg.load(tmp_path / "six")
    assert clf.predict(states).tolist() == labels
    # The new level does nothing, and pools every other wire away.
    spread = np.zeros(2**8)
    spread[0b01010001] = 1
    assert torch.allclose(clf.model_.lengthened(8)(spread), clf.model_(states[5]))
