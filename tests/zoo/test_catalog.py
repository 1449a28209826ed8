import numpy as np
import pennylane as qml
import pytest
from qiskit_ibm_runtime.fake_provider import FakeGuadalupeV2
from scipy.stats import binomtest
from support import image_root

import pennylane_qgen as qg
from pennylane_qgen.experiments import zoo_recipes
from pennylane_qgen.experiments.cards import circuit_facts
from pennylane_qgen.experiments.grid_digits import split_digits
from pennylane_qgen.zoo.catalog import FOLDER


def test_every_recipe_is_shipped_in_under_2_mb():
    recipes = [*zoo_recipes.PHASE_RECIPES, *zoo_recipes.IMAGE_RECIPES, zoo_recipes.GRID_DIGITS]
    assert qg.zoo.list_models() == sorted(recipes)
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) < 2e6


def evaluation_data(clf, most):
    source = clf.card["evaluation"]
    if "digits" in source:
        return [each[:most] for each in split_digits()[1]]
    if "data_set" in source:
        data = qg.datasets.load_images(source["data_set"], "test", image_root(source["data_set"]))
        return [each[:most] for each in data]
    task = getattr(qg.datasets, source.get("task", "ClusterPhases"))(clf.model.n_qubits)
    return task.sample(min(most, source["n_states"]), seed=source["seed"])


@pytest.mark.parametrize("name", qg.zoo.list_models())
def test_a_cards_accuracy_fits_a_sample_of_its_data(name):
    clf = qg.zoo.load(name)
    inputs, labels = evaluation_data(clf, 20 if name.endswith(("16q", "32q", "64q")) else 1000)
    n_right = int(np.sum(clf.predict(inputs) == labels))
    assert binomtest(n_right, len(labels), clf.card["accuracy"]).pvalue > 0.01
    assert len(clf.card["class_names"]) == len(clf.classes_)
    assert circuit_facts(clf, inputs).items() <= clf.card.items()


@pytest.mark.whole_zoo
@pytest.mark.parametrize("name", qg.zoo.list_models())
def test_a_cards_accuracy_is_what_the_model_scores(name):
    clf = qg.zoo.load(name)
    inputs, labels = evaluation_data(clf, 10**6)
    # Another processor's rounding may tip a tie.
    slack = max(1.5 / len(labels), 5e-4)
    assert clf.score(inputs, labels) == pytest.approx(clf.card["accuracy"], abs=slack)
    assert clf.card["accuracy"] >= 0.92 or "data_set" in clf.card["evaluation"]


def noisy_test(name, most):
    """How likely a result so far from the card's would be, with other shots."""
    stated = qg.zoo.card(name)["under_noise"]
    noise = qg.devices.depolarizing_noise(stated["cnot_error"])
    clf = qg.zoo.load(name, shots=stated["shots"], noise=noise, seed=1)
    inputs, labels = (
        each[: min(most, stated["n_samples"])] for each in evaluation_data(clf, 10**6)
    )
    n_right = int(np.sum(clf.predict(inputs) == labels))
    # Half a sample from the ends, since a card's 100% doesn't rule out a miss.
    edge = 0.5 / stated["n_samples"]
    return binomtest(n_right, len(labels), np.clip(stated["accuracy"], edge, 1 - edge)).pvalue


def test_the_image_model_for_hardware_holds_up_under_noise():
    assert qg.zoo.card("quanv-fashion-mnist-hardware")["under_noise"]["accuracy"] >= 0.84
    assert noisy_test("quanv-fashion-mnist-hardware", 200) > 0.01


@pytest.mark.whole_zoo
@pytest.mark.parametrize("name", qg.zoo.list_models())
def test_a_cards_accuracy_under_noise_is_what_the_model_scores(name):
    assert noisy_test(name, 10**6) > 0.01


def test_the_spt_model_finds_the_published_transition():
    states = qg.datasets.SPTPhases(16).ground_states([[0.5, 0.423 - 0.1], [0.5, 0.423 + 0.1]])
    assert qg.zoo.load("qcnn-spt-16q").predict(states).tolist() == [0, 1]


def test_retraining_writes_a_model_with_its_card(monkeypatch, tmp_path):
    def tiny():
        return qg.Classifier(qg.models.PhaseQCNN(4), qg.LBFGS(epochs=20), seed=0), 30, 50

    monkeypatch.setitem(zoo_recipes.PHASE_RECIPES, "tiny", tiny)
    qg.experiments.retrain("tiny", tmp_path)
    clf = qg.load(tmp_path / "tiny.safetensors")
    assert clf.card["accuracy"] == clf.score(*qg.datasets.ClusterPhases(4).sample(50, seed=2))
    assert set(clf.card) == set(qg.zoo.card("qcnn-cluster-8q"))


def test_the_hardware_model_holds_up_on_a_noisy_backend():
    backend = FakeGuadalupeV2()
    device = qml.device("qiskit.remote", wires=8, backend=backend, seed_transpiler=0)
    states = qg.datasets.ClusterPhases(8).ground_states([[0.0, 3.0], [3.5, 0.0], [-3.5, 0.0]])
    clf = qg.zoo.load("qcnn-cluster-8q-hardware", device, shots=1000)
    estimate = clf.estimate(states)
    assert estimate.labels.tolist() == [0, 1, 2]
    assert np.abs(estimate.probabilities - clf.on_device().outputs(states)).max() > 0.02


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(ValueError, match=r"'qcnn-cluster-8q'.*but got '../weights/quanv-mnist'"):
        qg.zoo.load("../weights/quanv-mnist")
