"""How each model of the zoo is trained."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

import pennylane as qml

from .. import zoo
from .._checks import check_choice, import_extra
from .._files import PathLike
from ..datasets import ANNNIPhases, ClusterPhases, PhaseTask, SPTPhases, load_images
from ..devices.noise.chip import chip_noise
from ..models import PhaseQCNN
from ..sweeps import save_results
from ..training import LBFGS, Adam, Classifier, save
from .cards import circuit_facts, noise_facts
from .grid_digits import GRID_DIGITS, train_grid_digits
from .images import train_images

_TRAIN_SEED, _TEST_SEED = 1, 2
# Noise is slow to simulate on images and on long chains, so a card's figure uses the first few.
_NOISY_IMAGES, _NOISY_STATES = 1000, 100
# The line of FakeGuadalupeV2 that Qiskit's compiler picks for a chain of eight.
CHIP_QUBITS = (14, 13, 12, 10, 7, 4, 1, 0)


def retrain(name: str, out: PathLike, *, root: PathLike | None = None) -> Classifier:
    """Train a model of the zoo anew, and save it with its card as ``out/NAME.safetensors``.

    `root` is the folder of an image data set.

    Returns:
        The fitted classifier, with its card.
    """
    check_choice("name", name, [*PHASE_RECIPES, *IMAGE_RECIPES, GRID_DIGITS])
    if name == GRID_DIGITS:
        clf, facts = train_grid_digits()
    elif name in PHASE_RECIPES:
        clf, facts = _phase_model(*PHASE_RECIPES[name]())
    else:
        data_set, options = IMAGE_RECIPES[name]
        clf, _ = train_images(data_set, Path(out) / name, root=root, **options)
        facts = clf.card
        if "under_noise" not in facts:
            images, labels = load_images(data_set, "test", root)
            facts |= noise_facts(clf, images[:_NOISY_IMAGES], labels[:_NOISY_IMAGES])
    clf.card = zoo.Card(name=name, **facts, command=f"qgen zoo {name} --retrain")
    settings = {"command": {"name": "zoo", "model": name}, "model": clf}
    save_results(out, {f"{name}.safetensors": partial(save, clf)}, settings, f"{name}.json")
    return clf


def _phase_model(
    clf: Classifier, n_train: int, n_test: int, task: PhaseTask | None = None
) -> tuple[Classifier, dict]:
    """The test covers the whole range of the couplings, whatever part `task` trains on."""
    model = cast(PhaseQCNN, clf.model)
    task = task or ClusterPhases(model.n_qubits)
    whole = cast(Callable[[int], PhaseTask], type(task))(model.n_qubits)
    start = ", after qcnn-cluster-16q" if clf.warm_start else ""
    if model.backend.noise:
        start = f", then again under the noise of FakeGuadalupeV2's qubits {CHIP_QUBITS}"
    clf = clf.fit(*task.sample(n_train, seed=_TRAIN_SEED)).on_device()
    states, labels = whole.sample(n_test, seed=_TEST_SEED)
    n_noisy = n_test if model.n_qubits <= 8 else _NOISY_STATES
    options = "".join(f", {name}={value!r}" for name, value in model.options.items())
    return clf, {
        "architecture": f"PhaseQCNN({model.n_qubits}{options}), {len(model.weights)} weights",
        "data": f"{task!r}.sample({n_train}, seed={_TRAIN_SEED}){start}",
        "preprocessing": "None. It takes normalized ground states of the open chain.",
        "class_names": list(task.class_names),
        "accuracy": clf.score(states, labels),
        "evaluation": {"task": type(task).__name__, "n_states": n_test, "seed": _TEST_SEED},
        **circuit_facts(clf, states),
        **noise_facts(clf, states[:n_noisy], labels[:n_noisy]),
    }


def _small_chain() -> tuple[Classifier, int, int]:
    return Classifier(PhaseQCNN(8), LBFGS(epochs=300, restarts=8, attempts=2), seed=0), 600, 2000


def _small_chain_for_hardware() -> tuple[Classifier, int, int]:
    backend = import_extra("qiskit_ibm_runtime.fake_provider", "qiskit").FakeGuadalupeV2()
    # No ring to route, and weights for each pair of qubits, since each has its own noise.
    qcnn = partial(PhaseQCNN, 8, boundary="open", shared=False)
    # Restarts are cheap without noise, so the search for a good basin is done there.
    ideal = Classifier(qcnn(sharpness=30), LBFGS(epochs=400, restarts=6, attempts=1), seed=0)
    ideal.fit(*ClusterPhases(8).sample(1000, seed=_TRAIN_SEED))
    # At this sharpness, the softmax is about the chance that 1,000 shots give the right label.
    model = qcnn(sharpness=80, noise=chip_noise(backend, CHIP_QUBITS))
    model.load_state_dict(ideal.model_.state_dict())
    return Classifier(model, LBFGS(epochs=80, attempts=1), seed=0, warm_start=True), 1000, 2000


def _middle_chain() -> tuple[Classifier, int, int]:
    optimizer = Adam(epochs=20, batch_size=16, learning_rate=0.05, schedule="one-cycle")
    return Classifier(PhaseQCNN(16, sharpness=80), optimizer, seed=0), 800, 1000


def _long_chain() -> tuple[Classifier, int, int]:
    # Mini-batches are noisier than this tolerance. The card's accuracy is at the default one.
    device = qml.device("qgen.mps", tolerance=1e-2)
    model = cast(PhaseQCNN, zoo.load("qcnn-cluster-16q").model_).lengthened(32).on_device(device)
    optimizer = Adam(epochs=3, batch_size=20, learning_rate=0.01, schedule="one-cycle")
    return Classifier(model, optimizer, seed=0, warm_start=True), 800, 500


def _annni_chain() -> tuple[Classifier, int, int, PhaseTask]:
    clf = Classifier(PhaseQCNN(8), LBFGS(epochs=150, restarts=2, attempts=1), seed=0)
    return clf, 200, 2000, ANNNIPhases(8, solvable=True)


def _spt_chain() -> tuple[Classifier, int, int, PhaseTask]:
    optimizer = Adam(epochs=20, batch_size=16, learning_rate=0.05, schedule="one-cycle", attempts=1)
    return Classifier(PhaseQCNN(16, sharpness=80), optimizer, seed=0), 240, 300, SPTPhases(16)


# Each gives the arguments of `_phase_model`.
PHASE_RECIPES: dict[str, Callable[[], tuple]] = {
    "qcnn-annni-8q": _annni_chain,
    "qcnn-cluster-8q": _small_chain,
    "qcnn-cluster-8q-hardware": _small_chain_for_hardware,
    "qcnn-cluster-16q": _middle_chain,
    "qcnn-cluster-32q": _long_chain,
    "qcnn-spt-16q": _spt_chain,
}
# Each has a data set, and options of `train_images`.
IMAGE_RECIPES: dict[str, tuple[str, dict[str, Any]]] = {
    "quanv-fashion-mnist": ("fashion-mnist", {"layout": "banded", "train_shots": 100}),
    "quanv-fashion-mnist-default": ("fashion-mnist", {}),
    "quanv-fashion-mnist-hardware": (
        "fashion-mnist",
        {"layout": "hardware", "epochs": 10, "noise": 0.01},
    ),
    "quanv-fashion-mnist-paper": ("fashion-mnist", {"layout": "paper"}),
    "quanv-mnist": ("mnist", {"layout": "banded"}),
    "quanv-mnist-paper": ("mnist", {"layout": "paper"}),
}
