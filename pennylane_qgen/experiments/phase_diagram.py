"""Fig. 2 of the generalization paper, with a model's predictions on it."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from .. import zoo
from .._checks import check_count, to_numpy
from .._files import PathLike
from ..datasets.phases.cluster import ClusterPhases
from ..datasets.phases.task import PhaseTask
from ..generalization.figures import COLOURS, new_figure, plain
from ..sweeps import save_results

# Points along each axis at which the true boundaries are found.
_FINE = 400


def fig2(out: PathLike, *, quick: bool = False) -> None:
    """Write ``fig2.png`` into `out`: the zoo's 8-qubit QCNN on the cluster chain."""
    size = 8 if quick else 80
    figure = plot_phase_diagram(zoo.load("qcnn-cluster-8q"), ClusterPhases(8), resolution=size)
    settings = {"command": {"name": "fig2"}, "resolution": size}
    save_results(out, {"fig2.png": figure}, settings, record="fig2.json")


def plot_phase_diagram(estimator: Any, task: PhaseTask, *, resolution: int = 40) -> Figure:
    """Colour the range of a task's couplings by the predicted phase, and draw the true boundaries.

    Args:
        estimator: Anything fitted whose ``predict`` gives the task's labels.
        task: A phase task with one coupling or two. The axes get its ``coupling_names``.
        resolution: States along each axis.

    Returns:
        A matplotlib figure, with a strip for one coupling or a plane for two.

    >>> clf, task = qg.zoo.load("qcnn-annni-8q"), qg.datasets.ANNNIPhases(8)
    >>> qg.experiments.plot_phase_diagram(clf, task, resolution=4).savefig("phases.png")
    """
    if (n_axes := len(task.bounds)) > 2:
        raise ValueError(f"a phase diagram takes one coupling or two, but the task has {n_axes}.")

    def grid(size: int) -> np.ndarray:
        """Shape (rows, size, couplings), with one row for one coupling."""
        centres = [low + (high - low) * (np.arange(size) + 0.5) / size for low, high in task.bounds]
        return np.stack(np.meshgrid(*centres), -1).reshape(-1, size, n_axes)

    rows = grid(check_count("resolution", resolution, 2))
    predicted = np.array([to_numpy(estimator.predict(task.ground_states(row))) for row in rows])
    accuracy = np.mean(predicted.ravel() == task.phases(rows.reshape(-1, n_axes)))
    n_classes = len(task.classes)
    many = colormaps["turbo"](np.linspace(0.05, 0.95, n_classes))
    colours = COLOURS[:n_classes] if n_classes <= len(COLOURS) else many
    figure, (ax,) = new_figure(size=(6.6, 4.6 if n_axes == 2 else 1.2 + 0.25 * n_classes))
    style = {"cmap": ListedColormap(colours), "vmin": -0.5, "vmax": n_classes - 0.5}
    extent = [*task.bounds.ravel(), 0, 1][:4]
    ax.imshow(predicted, origin="lower", extent=extent, alpha=0.7, aspect="auto", **style)
    fine = grid(_FINE)
    _draw_boundaries(ax, fine, task.phases(fine.reshape(-1, n_axes)).reshape(-1, _FINE))
    names = map(plain, task.class_names)
    patches = [Patch(color=c, alpha=0.7, label=n) for c, n in zip(colours, names, strict=True)]
    figure.legend(handles=patches, title="Predicted", loc="outside right center", frameon=False)
    ax.set(**dict(zip(["xlabel", "ylabel"], map(plain, task.coupling_names), strict=False)))
    ax.set_title(f"True boundaries in black. Accuracy {accuracy:.1%}")
    return figure


def _draw_boundaries(ax: Axes, grid: np.ndarray, truth: np.ndarray) -> None:
    if len(truth) == 1:
        middles = (grid[0, 1:, 0] + grid[0, :-1, 0]) / 2
        ax.vlines(middles[np.diff(truth[0]) != 0], 0, 1, colors="black", linewidths=1)
        ax.set_yticks([])
        return
    for label in np.unique(truth)[1:]:
        ax.contour(grid[..., 0], grid[..., 1], truth == label, [0.5], colors="black", linewidths=1)
