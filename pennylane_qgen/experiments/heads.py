"""The experiments of the PVM paper: learning curves, the regularizer, and the two heads."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .._digest import digest
from .._files import PathLike
from ..datasets.images.named import data_sets_at_hand, load_images
from ..datasets.images.sources import SOURCES
from ..generalization.figures import COLOURS, draw_band, new_figure
from ..models import QuanvNet
from ..sweeps import Job, Workers, check_folder, run_jobs, save_results, successes
from ..training import Classifier
from .images import PAPER_OPTIMIZER, VALIDATION_FRACTION

Roots = Mapping[str, PathLike | None]

# The head and the loss of each variant.
_VARIANTS = {
    "PVM with regularizer": ("pvm", "paper"),
    "PVM without regularizer": ("pvm", "bce"),
    "Pauli-Z": ("pauli-z", "paper"),
}
_TWENTY_CLASSES = ("mnist", "fashion-mnist")
_QUICK_SIZE = 256


def pvm(
    out: PathLike,
    *,
    data: Roots | None = None,
    quick: bool = False,
    repeats: int = 3,
    seed: int = 0,
    executor: Workers = None,
) -> pd.DataFrame:
    """Train the paper's model in three variants, and return a row for each fit.

    With MNIST and Fashion-MNIST both at hand, it also trains on their 20 classes together, on five
    wires. It writes ``results.csv``, ``curves.csv`` and ``pvm.png`` into `out`.

    Args:
        data: The folder of each data set, by name, or None to download it. These are used beside
            the sets that are already installed or cached.
        out, quick, repeats, seed, executor: As for :func:`fig3a`.

    Returns:
        The table of ``results.csv``.
    """
    command = {"name": "pvm", "quick": quick, "seed": seed}
    check_folder(out, command)
    roots = {**dict.fromkeys(data_sets_at_hand()), **(data or {})}
    if not roots:
        raise ValueError(
            f"no image data is at hand. Name some to use or download: {list(SOURCES)}."
        )
    runs = [({name: root}, variant) for name, root in roots.items() for variant in _VARIANTS]
    if set(_TWENTY_CLASSES) <= set(roots):
        runs.insert(0, ({name: roots[name] for name in _TWENTY_CLASSES}, "PVM with regularizer"))
    digests = {name: digest(_load({name: root}, quick)) for name, root in roots.items()}
    jobs = [
        Job(
            partial(_fit, sets, variant, seed + repeat, quick),
            ([digests[name] for name in sets], quick, _VARIANTS[variant], PAPER_OPTIMIZER),
            {"data": " + ".join(sets), "variant": variant, "seed": seed + repeat},
        )
        for sets, variant in runs
        for repeat in range(1 if quick else repeats)
    ]
    pairs = list(zip(jobs, successes(run_jobs(jobs, executor, out, None)), strict=True))
    curves = pd.concat(pd.DataFrame({**job.label, **result.pop("curve")}) for job, result in pairs)
    table = pd.DataFrame([{**job.label, **result} for job, result in pairs])
    files = {"results.csv": table, "curves.csv": curves, "pvm.png": _plot(curves)}
    save_results(out, files, {"command": command, "repeats": repeats, "data": digests})
    return table


def _load(sets: Roots, quick: bool) -> list[np.ndarray]:
    """Training images and labels, then test ones. Each set's classes follow the last one's."""
    arrays = []
    for split in ("train", "test"):
        parts, first = [], 0
        for name, root in sets.items():
            images, labels = load_images(name, split, root)
            rows = slice(None, None, max(1, len(labels) // _QUICK_SIZE) if quick else 1)
            parts.append((images[rows], labels[rows] + first))
            first += len(SOURCES[name].class_names)
        arrays += [np.concatenate(each) for each in zip(*parts, strict=True)]
    return arrays


def _fit(sets: Roots, variant: str, seed: int, quick: bool) -> dict[str, Any]:
    images, labels, test_images, test_labels = _load(sets, quick)
    n_classes = sum(len(SOURCES[name].class_names) for name in sets)
    head, loss = _VARIANTS[variant]
    model = QuanvNet(images.shape[1:], n_classes, "paper", head=head)
    optimizer = replace(PAPER_OPTIMIZER, epochs=2) if quick else PAPER_OPTIMIZER
    clf = Classifier(model, optimizer, loss, seed, validation_fraction=VALIDATION_FRACTION)
    history = clf.fit(images, labels).history_
    return {
        "wires": model.n_wires,
        "weights": model.count_parameters()["circuit"],
        "test_accuracy": clf.score(test_images, test_labels),
        "unused_probability": float(clf.outputs(test_images)[:, n_classes:].sum(1).mean()),
        "curve": {
            "epoch": (history["epoch"] + 1).tolist(),
            "train_accuracy": (1 - history["train_error"]).tolist(),
            "validation_accuracy": (1 - history["validation_error"]).tolist(),
        },
    }


def _plot(curves: pd.DataFrame) -> Figure:
    figure, axes = new_figure(curves["data"].nunique(), size=(4, 3.6))
    colours = dict(zip(_VARIANTS, COLOURS, strict=False))
    for ax, (name, rows) in zip(axes, curves.groupby("data"), strict=True):
        for variant, runs in rows.groupby("variant", sort=False):
            draw_band(
                ax, runs, "epoch", "validation_accuracy", color=colours[variant], label=variant
            )
            ax.plot(runs.groupby("epoch")["train_accuracy"].mean(), ":", color=colours[variant])
        ax.set(title=name, xlabel="Epoch", ylabel="Accuracy: validation (solid), training")
        ax.legend(frameon=False, fontsize="small", loc="lower right")
    return figure
