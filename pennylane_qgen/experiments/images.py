"""Training an image classifier from start to finish."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import ConfusionMatrixDisplay

from .._checks import check_count, check_fraction
from .._digest import digest
from .._files import PathLike
from ..generalization.figures import COLOURS, new_figure, plain
from ..models import QuanvNet
from ..sweeps import check_folder, save_results
from ..training import Adam, Classifier, save
from ..zoo.catalog import Card
from .cards import USUAL_SHOTS, circuit_facts, noise_facts
from .image_data import ImageData, image_data
from .noise_tuning import MOST_NOISY_IMAGES, equivalent_shots, tuned_under_noise

PAPER_OPTIMIZER = Adam(epochs=10, learning_rate=8e-3, batch_size=1024, schedule="constant")
VALIDATION_FRACTION = 1 / 12
# With fewer images, a twelfth is too little to choose an epoch by.
_FEWEST_TO_VALIDATE = 2400


def train_images(
    name: PathLike,
    out: PathLike,
    *,
    root: PathLike | None = None,
    layout: str = "default",
    epochs: int | None = None,
    seed: int = 0,
    flip: bool = False,
    train_shots: int | None = None,
    noise: float | None = None,
    torch_device: str = "cpu",
    **reading: Any,
) -> tuple[Classifier, float]:
    """Train a `QuanvNet` on images, and save it with its figures.

    An interrupted run resumes from its last epoch.

    Args:
        name: A data set of :func:`~pennylane_qgen.datasets.load_images`, or a path that
            :func:`~pennylane_qgen.datasets.read_images` takes. The model is tested on the test
            split, or else on the validation split, or else on a fifth that is held out.
        out: The folder for ``model.safetensors``, ``history.csv``, ``learning_curve.png`` and
            ``confusion_matrix.png``.
        root: The folder of a named data set.
        layout: The model's layout. ``"paper"`` also takes the paper's optimizer and loss.
        epochs: By default, the recipe's.
        seed: Decides the initial weights, the batches and any images that are held out.
        flip: Also train on mirror images.
        train_shots: Train against the noise of this many shots in every circuit.
        noise: The depolarizing error of a CNOT to train for, with `train_shots` or else 1,000
            shots. Training ends with about 50 steps under that noise, and the
            card gives the test accuracy under it. It suits the layout ``"hardware"``.
        torch_device: Such as ``"cuda"``, to train on a GPU.
        **reading: The options of ``read_images``. Without a ``size``, larger
            images shrink until their longer side has 64 pixels.

    Returns:
        The fitted classifier, which has a ``card``, and its test accuracy without noise.
    """
    place = _torch_device(torch_device)
    shots = USUAL_SHOTS if train_shots is None else check_count("train_shots", train_shots)
    if noise is not None:
        check_fraction("noise", noise)
    data = image_data(name, root, seed, **reading)
    (images, labels), (test_images, test_labels) = data.train, data.test
    command: dict[str, Any] = {"name": "train", "dataset": Path(name).name}
    command["data"] = digest((data.train, data.test))
    command |= {"layout": layout, "epochs": epochs, "seed": seed}
    command |= {"flip": flip, "train_shots": train_shots} | ({"noise": noise} if noise else {})
    check_folder(folder := Path(out), command)
    model = QuanvNet(images.shape[1:], len(data.class_names), layout, flip=flip)
    clf = _classifier(model.to(place), len(images), layout == "paper", epochs)
    checkpoint = folder / "checkpoint.safetensors"
    if noise:
        train_shots = equivalent_shots(model, images, noise, shots)
    clf.set_params(seed=seed, train_shots=train_shots, checkpoint=checkpoint)
    clf.fit(images, labels).set_params(checkpoint=None)
    if noise:
        clf.model_ = tuned_under_noise(clf, images, labels, noise, shots)
    predicted = clf.predict(test_images)
    accuracy = float(np.mean(predicted == test_labels))
    clf.card = _card(clf, model, layout, data, accuracy)
    if noise:
        clf.card["data"] += (
            f", then {min(len(images), MOST_NOISY_IMAGES):,} of them with an error of {noise:g} "
            f"on each CNOT and {shots:,} shots"
        )
        clf.card |= noise_facts(clf, *data.test, noise, shots)
    files = {
        "model.safetensors": partial(save, clf),
        "history.csv": clf.history_,
        "learning_curve.png": _learning_curve(clf),
        "confusion_matrix.png": _confusion(test_labels, predicted, data.class_names),
    }
    save_results(folder, files, {"command": command, "model": clf, "test_accuracy": accuracy})
    checkpoint.unlink()
    return clf, accuracy


def _torch_device(name: str) -> torch.device:
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"torch can't use the device {name!r}: {error}") from error


def _classifier(model: QuanvNet, n_images: int, is_paper: bool, epochs: int | None) -> Classifier:
    optimizer = PAPER_OPTIMIZER if is_paper else Adam(**model.exact_recipe(n_images).settings)
    if epochs is not None:
        optimizer = replace(optimizer, epochs=epochs)
    held_out = VALIDATION_FRACTION if n_images >= _FEWEST_TO_VALIDATE else 0.0
    return Classifier(model, optimizer, "paper" if is_paper else None, validation_fraction=held_out)


def _card(clf: Classifier, model: QuanvNet, layout: str, data: ImageData, accuracy: float) -> Card:
    sizes = "{circuit:,} circuit weights, {classical:,} scales and biases"
    held_out = ", with a twelfth held out to choose the epoch" if clf.validation_fraction else ""
    if clf.train_shots:
        held_out += f", against the noise of {clf.train_shots} shots"
    shape = ", ".join(map(str, model.input_shape))
    return Card(
        architecture=f"QuanvNet(layout={layout!r}), {sizes.format(**model.count_parameters())}",
        data=f"{len(data.train[1]):,} training images of {data.evaluation['data_set']}{held_out}",
        preprocessing=f"Images of shape (N, {shape}): floats in [0, 1], or integers to 255.",
        class_names=[data.class_names[label] for label in clf.classes_.tolist()],
        accuracy=accuracy,
        evaluation=data.evaluation,
        **circuit_facts(clf, data.test[0]),
        **({"reading": data.reading} if data.reading else {}),
    )


def _learning_curve(clf: Classifier) -> Figure:
    figure, (ax,) = new_figure()
    curves = {"train_error": "Training", "validation_error": "Validation"}
    for colour, (column, label) in zip(COLOURS, curves.items(), strict=False):
        if (errors := clf.history_[column]).notna().any():
            ax.plot(clf.history_["epoch"] + 1, 1 - errors, ".-", color=colour, label=label)
    ax.set(xlabel="Epoch", ylabel="Accuracy")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False)
    return figure


def _confusion(labels: np.ndarray, predicted: np.ndarray, names: dict[Any, str]) -> Figure:
    figure, (ax,) = new_figure(size=(7, 6.4))
    ConfusionMatrixDisplay.from_predictions(
        labels,
        predicted,
        labels=list(names),
        display_labels=list(map(plain, names.values())),
        include_values=len(names) <= 12,
        values_format="d",
        xticks_rotation="vertical",
        cmap="Blues",
        colorbar=False,
        ax=ax,
    )
    return figure
