"""Fig. 3 (a) of the generalization paper: the gap on real labels, and on noise."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import pandas as pd

from .._files import PathLike
from ..datasets.phases.cluster import ClusterPhases
from ..generalization import randomization_test
from ..generalization.figures import draw_gaps, new_figure
from ..sweeps import Workers, check_folder, save_results
from .paper_recipe import paper_classifier

# As published: an open chain for the labels, and a ring for the random states.
_LABELS = ["real", "random_labels"], "open"
_STATES = ["random_states"], "periodic"
_SIZES = 5, 8, 10, 14, 20
# The published code restarts until it reaches a chosen accuracy, which is 75 to 80% at N = 20.
_TARGET_ERRORS = {14: 0.1, 20: 0.2}


def fig3a(
    out: PathLike,
    *,
    quick: bool = False,
    optimizer: str | None = None,
    repeats: int = 1,
    seed: int = 0,
    executor: Workers = None,
) -> pd.DataFrame:
    """Measure the gap on real labels and on noise, and return the table.

    It writes ``results.csv`` and ``fig3a.png`` into `out`.

    As in the paper, the figure averages over the numbers of qubits.

    Args:
        out: The folder. Finished fits are kept there, and a rerun does only what is missing.
        quick: Run a few tiny fits instead, to check that everything works.
        optimizer: ``"cmaes"`` or ``"lbfgs"`` at every size. The default is the paper's CMA-ES at 8
            qubits, and gradients above. The table says which was used.
        repeats: Data sets for each size.
        seed, executor: As for :func:`~pennylane_qgen.generalization.randomization_test`.

    Returns:
        A row for each fit.
    """
    command = {"name": "fig3a", "quick": quick, "optimizer": optimizer, "seed": seed}
    check_folder(out, command)
    runs = [(n, *_LABELS) for n in ((8, 18) if quick else (8, 16, 32))]
    runs += [(n, *_STATES) for n in ((8,) if quick else (8, 10, 12))]
    sizes, n_test = ((2, 4), 6) if quick else (_SIZES, 1000)
    settings: dict[str, Any] = {"optimizer": optimizer, "quick": quick, "n_test": n_test}
    settings |= {"repeats": repeats, "seed": seed, "executor": executor, "out": out}
    table = pd.concat([paper_gaps(*run, sizes, **settings) for run in runs], ignore_index=True)
    figure, (ax,) = new_figure()
    draw_gaps(ax, table, chance=3 / 4)
    files = {"results.csv": table, "fig3a.png": figure}
    save_results(out, files, {"command": command, "repeats": repeats})
    return table


def paper_gaps(
    n_qubits: int,
    conditions: Sequence[str],
    boundary: str,
    sizes: Sequence[int],
    *,
    optimizer: str | None = None,
    quick: bool = False,
    seed: int = 0,
    **settings: Any,
) -> pd.DataFrame:
    """The fits of one chain. `settings` are those of ``randomization_test``."""
    method = optimizer or ("cmaes" if n_qubits == 8 else "lbfgs")
    task, tables = ClusterPhases(n_qubits, boundary), []
    settings |= {"conditions": conditions, "seed": 100 * seed + n_qubits}
    for target, group in groupby(sizes, lambda size: _TARGET_ERRORS.get(size, 0.0)):
        clf = paper_classifier(n_qubits, method, quick, target)
        tables.append(randomization_test(clf, task, list(group), **settings).table)
    return pd.concat(tables).assign(n_qubits=n_qubits, optimizer=method)
