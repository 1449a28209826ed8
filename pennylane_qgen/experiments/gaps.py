"""Fig. 3 (a) of the generalization paper: the gap on real labels, and on noise."""

import pandas as pd

from .._files import PathLike
from ..datasets.cluster import ClusterPhases
from ..generalization import randomization_test
from ..generalization.figures import draw_gaps, new_figure
from ..sweeps import Workers, check_folder, save_results
from .paper_recipe import paper_classifier

# As published: an open chain for the labels, and a ring for the random states.
_LABELS = ["real", "random_labels"], "open"
_STATES = ["random_states"], "periodic"


def fig3a(
    out: PathLike,
    *,
    quick: bool = False,
    optimizer: str | None = None,
    repeats: int = 1,
    seed: int = 0,
    executor: Workers = None,
) -> pd.DataFrame:
    """Run the experiment, write ``results.csv`` and ``fig3a.png`` into `out`, and return the table.

    As in the paper, the figure averages over the numbers of qubits.

    Args:
        out: The folder. Finished fits are kept there, and a rerun does only what is missing.
        quick: Run a few tiny fits instead, to check that everything works.
        optimizer: ``"cmaes"`` or ``"lbfgs"`` at every size. The default is the paper's CMA-ES at 8
            qubits, and gradients above. The table says which was used.
        repeats: Data sets for each size.
        seed, executor: As for :func:`~pennylane_qgen.generalization.randomization_test`.
    """
    command = {"name": "fig3a", "quick": quick, "optimizer": optimizer, "seed": seed}
    check_folder(out, command)
    runs = [(n, *_LABELS) for n in ((8, 18) if quick else (8, 16, 32))]
    runs += [(n, *_STATES) for n in ((8,) if quick else (8, 10, 12))]
    sizes, n_test = ((2, 4), 6) if quick else ((5, 8, 10, 14, 20), 1000)
    tables = []
    for n_qubits, conditions, boundary in runs:
        method = optimizer or ("cmaes" if n_qubits == 8 else "lbfgs")
        clf = paper_classifier(n_qubits, method, quick)
        task = ClusterPhases(n_qubits, boundary)
        settings = sizes, n_test, repeats, 100 * seed + n_qubits, executor, out
        report = randomization_test(clf, task, *settings, conditions=conditions)
        tables.append(report.table.assign(n_qubits=n_qubits, optimizer=method))
    table = pd.concat(tables, ignore_index=True)
    figure, (ax,) = new_figure()
    draw_gaps(ax, table, report.chance_error)
    files = {"results.csv": table, "fig3a.png": figure}
    save_results(out, files, {"command": command, "repeats": repeats})
    return table
