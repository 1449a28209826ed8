"""Fig. 2 of the generalization paper, with a model's predictions on it."""

from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from .. import zoo
from .._checks import check_count, to_numpy
from .._files import PathLike
from ..datasets.cluster import ClusterPhases
from ..datasets.phases import PhaseTask
from ..generalization.figures import COLOURS, new_figure, plain
from ..sweeps import save_results


def fig2(out: PathLike, *, quick: bool = False) -> None:
    """Write ``fig2.png`` into `out`: the zoo's 8-qubit QCNN on the cluster chain."""
    size = 8 if quick else 80
    figure = plot_phase_diagram(zoo.load("qcnn-cluster-8q"), ClusterPhases(8), resolution=size)
    settings = {"command": {"name": "fig2"}, "resolution": size}
    save_results(out, {"fig2.png": figure}, settings, record="fig2.json")


def plot_phase_diagram(estimator: Any, task: PhaseTask, *, resolution: int = 40) -> Figure:
    """Colour the plane of two couplings by the predicted phase, and draw the true boundaries.

    Args:
        estimator: Anything fitted that has ``predict``.
        task: A phase task with two couplings, such as `ClusterPhases`.
        resolution: States along each axis.
    """
    if len(task.bounds) != 2:
        raise ValueError(
            f"a phase diagram needs two couplings, but the task has {len(task.bounds)}."
        )

    def grid(size: int) -> np.ndarray:
        centres = [low + (high - low) * (np.arange(size) + 0.5) / size for low, high in task.bounds]
        return np.stack(np.meshgrid(*centres), -1)

    rows = grid(check_count("resolution", resolution, 2))
    predicted = np.array([to_numpy(estimator.predict(task.ground_states(row))) for row in rows])
    accuracy = np.mean(predicted.ravel() == task.phases(rows.reshape(-1, 2)))
    colours = [COLOURS[label % len(COLOURS)] for label in task.classes]
    figure, (ax,) = new_figure(size=(6.6, 4.6))
    style = {"cmap": ListedColormap(colours), "vmin": -0.5, "vmax": len(colours) - 0.5}
    ax.imshow(
        predicted, origin="lower", extent=task.bounds.ravel(), alpha=0.7, aspect="auto", **style
    )
    fine = grid(500)
    truth = task.phases(fine.reshape(-1, 2)).reshape(500, 500)
    for label in np.unique(truth):
        ax.contour(fine[..., 0], fine[..., 1], truth == label, [0.5], colors="black", linewidths=1)
    names = map(plain, task.class_names)
    patches = [Patch(color=c, alpha=0.7, label=n) for c, n in zip(colours, names, strict=True)]
    figure.legend(handles=patches, title="Predicted", loc="outside right center", frameon=False)
    ax.set(
        xlabel="$j_1$", ylabel="$j_2$", title=f"True boundaries in black. Accuracy {accuracy:.1%}"
    )
    return figure
