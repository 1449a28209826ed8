"""Training an image classifier from start to finish."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import ConfusionMatrixDisplay

from .._digest import digest
from .._files import PathLike
from ..datasets.image_sources import SOURCES
from ..datasets.images import load_images
from ..generalization.figures import COLOURS, new_figure
from ..models import QuanvNet
from ..sweeps import check_folder, save_results
from ..training import Adam, Classifier, save
from ..training.recipes import default_optimizer

PAPER_OPTIMIZER = Adam(epochs=10, learning_rate=8e-3, batch_size=1024, schedule="constant")
VALIDATION_FRACTION = 1 / 12


def image_classifier(
    images: np.ndarray, n_classes: int, layout: str, epochs: int | None, seed: int
) -> Classifier:
    """Our recipe, or for ``layout="paper"`` the paper's optimizer and loss."""
    model = QuanvNet((images.shape[1], images.shape[2], images.shape[3]), n_classes, layout)
    is_paper = layout == "paper"
    optimizer = PAPER_OPTIMIZER if is_paper else default_optimizer(model, images, len(images))
    if epochs is not None:
        optimizer = replace(optimizer, epochs=epochs)
    loss = "paper" if is_paper else None
    return Classifier(model, optimizer, loss, seed, validation_fraction=VALIDATION_FRACTION)


def train_images(
    name: str,
    out: PathLike,
    *,
    root: PathLike | None = None,
    layout: str = "default",
    epochs: int | None = None,
    seed: int = 0,
) -> tuple[Classifier, float]:
    """Train a `QuanvNet` on a data set, and return it with its test accuracy.

    It writes ``model.safetensors``, ``history.csv``, ``learning_curve.png`` and
    ``confusion_matrix.png`` into `out`. An interrupted run resumes from its last epoch.
    """
    images, labels = load_images(name, "train", root)
    test_images, test_labels = load_images(name, "test", root)
    class_names, folder = SOURCES[name].class_names, Path(out)
    command = {"name": "train", "dataset": name, "layout": layout, "epochs": epochs, "seed": seed}
    command["data"] = digest((images, labels))
    check_folder(folder, command)
    folder.mkdir(parents=True, exist_ok=True)
    clf = image_classifier(images, len(class_names), layout, epochs, seed)
    checkpoint = folder / "checkpoint.safetensors"
    clf.set_params(checkpoint=checkpoint).fit(images, labels).set_params(checkpoint=None)
    predicted = clf.predict(test_images)
    accuracy = float(np.mean(predicted == test_labels))
    files = {
        "model.safetensors": partial(save, clf),
        "history.csv": clf.history_,
        "learning_curve.png": _learning_curve(clf),
        "confusion_matrix.png": _confusion(test_labels, predicted, class_names),
    }
    save_results(folder, files, {"command": command, "model": clf, "test_accuracy": accuracy})
    checkpoint.unlink()
    return clf, accuracy


def _learning_curve(clf: Classifier) -> Figure:
    figure, (ax,) = new_figure()
    curves = {"train_error": "Training", "validation_error": "Validation"}
    for colour, (column, label) in zip(COLOURS, curves.items(), strict=False):
        ax.plot(
            clf.history_["epoch"] + 1, 1 - clf.history_[column], "o-", color=colour, label=label
        )
    ax.set(xlabel="Epoch", ylabel="Accuracy")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False)
    return figure


def _confusion(labels: np.ndarray, predicted: np.ndarray, names: tuple[str, ...]) -> Figure:
    figure, (ax,) = new_figure(size=(7, 6.4))
    ConfusionMatrixDisplay.from_predictions(
        labels,
        predicted,
        labels=range(len(names)),
        display_labels=names,
        include_values=len(names) <= 12,
        values_format="d",
        xticks_rotation="vertical",
        cmap="Blues",
        colorbar=False,
        ax=ax,
    )
    return figure
