"""Fig. 3 (b) of the generalization paper: partly corrupted labels, and learning curves."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._files import PathLike
from ..datasets.phases.cluster import ClusterPhases
from ..datasets.randomized import CorruptedLabels
from ..generalization import randomization_test
from ..generalization.figures import draw_band, draw_corruption, new_figure
from ..studies.building import derive_seed, fresh_copy
from ..sweeps import Job, Workers, check_folder, run_jobs, save_results, successes
from ..training import Classifier
from .paper_recipe import paper_classifier

_CURVE_SIZE = 6
_CURVE_RUNS = 5
_CURVE_COLOURS = ("#440154", "#31688E", "#35B779", "#C8A800")


def fig3b(
    out: PathLike,
    *,
    quick: bool = False,
    optimizer: str | None = None,
    repeats: int = 5,
    seed: int = 0,
    executor: Workers = None,
) -> pd.DataFrame:
    """Train on corrupted labels, and return the table. It takes the arguments of :func:`fig3a`.

    It writes ``results.csv``, ``curves.csv`` and ``fig3b.png`` into `out`.

    Returns:
        A row for each fit.
    """
    method = optimizer or "cmaes"
    command = {"name": "fig3b", "quick": quick, "optimizer": method, "seed": seed}
    check_folder(out, command)
    task, clf = ClusterPhases(8, "periodic"), paper_classifier(8, method, quick, cmaes_attempts=10)
    sizes, n_test, repeats = ((2,), 20, 1) if quick else ((4, 6, 8), 1000, repeats)
    tables = []
    for size in sizes:
        settings: dict[str, Any] = {"conditions": ["corrupted_labels"]}
        settings["ratios"] = np.arange(size + 1) / size
        report = randomization_test(
            clf, task, size, n_test, repeats, seed, executor, out, **settings
        )
        tables.append(report.table.assign(n_qubits=8, optimizer=method))
    table = pd.concat(tables, ignore_index=True)
    curves = _learning_curves(clf, task, 1 if quick else _CURVE_RUNS, seed, executor, out)

    figure, (ax,) = new_figure(size=(6.4, 5))
    draw_corruption(ax, table, report.chance_error)
    inset = ax.inset_axes((0.6, 0.1, 0.38, 0.3))
    for colour, (count, rows) in zip(_CURVE_COLOURS, curves.groupby("corrupted"), strict=True):
        draw_band(inset, rows, "epoch", "train_error", color=colour, label=f"{count}/{_CURVE_SIZE}")
    inset.set_xlabel("Generation" if method == "cmaes" else "Step", fontsize=7, labelpad=1)
    inset.set_ylabel("Lowest training error", fontsize=7, labelpad=1)
    inset.tick_params(labelsize=7)
    inset.legend(frameon=False, fontsize=6, ncols=2)
    files = {"results.csv": table, "curves.csv": curves, "fig3b.png": figure}
    save_results(out, files, {"command": command, "repeats": repeats, "model": clf})
    return table


def _learning_curves(
    clf: Classifier, task: ClusterPhases, n_runs: int, seed: int, executor: Workers, out: PathLike
) -> pd.DataFrame:
    """The lowest training error so far in a fit's last attempt, for each level of corruption."""
    jobs = []
    for count in range(0, _CURVE_SIZE + 1, 2):
        corrupted = CorruptedLabels(task, count / _CURVE_SIZE)
        for run in range(n_runs):
            data = corrupted.sample(_CURVE_SIZE, seed=derive_seed(seed, run, 1))
            seeded = fresh_copy(clf, derive_seed(seed, run))
            label = {"corrupted": count, "run": run}
            jobs.append(Job(partial(_curve, seeded, *data), (seeded, data), label))
    results = successes(run_jobs(jobs, executor, out, None))
    return pd.concat(pd.DataFrame({**job.label, **r}) for job, r in zip(jobs, results, strict=True))


def _curve(clf: Classifier, states: Any, labels: np.ndarray) -> dict[str, Any]:
    history = clf.fit(states, labels).history_
    last = history[history["attempt"] == history["attempt"].max()]
    return {"epoch": last["epoch"].tolist(), "train_error": last["train_error"].cummin().tolist()}
