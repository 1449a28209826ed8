"""Fig. 3 (a) of the generalization paper by its own recipe, beside our default one.

It takes about an hour of one core, and resumes. Name runs, as in "paper-16", to do only those.
"""

import sys
from itertools import product
from pathlib import Path

import pandas as pd
import scipy.stats

import pennylane_qgen as qg
from pennylane_qgen.experiments.gaps import paper_gaps
from pennylane_qgen.generalization.figures import COLOURS, new_figure

OUT = Path("runs/gaps")
CONDITIONS = {"real": "Real labels", "random_labels": "Random labels"}
# The repeats and the test states. Long chains are slow to fit and to test, so they get fewer.
EFFORT = {
    "default": {8: (5, 1000), 16: (3, 300), 32: (1, 1000)},
    "paper": {8: (5, 1000), 16: (3, 300), 32: (1, 300)},
}


def run(recipe, n_qubits):
    sizes, (repeats, n_test) = (5, 10, 20), EFFORT[recipe][n_qubits]
    settings = {"n_test": n_test, "repeats": repeats, "out": OUT}
    if recipe == "paper":
        return paper_gaps(n_qubits, list(CONDITIONS), "open", sizes, **settings)
    clf, task = qg.Classifier(qg.models.PhaseQCNN(n_qubits)), qg.datasets.ClusterPhases(n_qubits)
    return qg.randomization_test(clf, task, sizes, conditions=list(CONDITIONS), **settings).table


def summary(table):
    """Means over the repeats, and half the width of the gap's 95% t interval."""
    groups = table.assign(fitted=1 - table["train_error"]).groupby(["condition", "n_train"])
    margin = groups["gap"].sem() * scipy.stats.t.ppf(0.975, groups.size() - 1)
    return groups[["fitted", "gap", "attempts"]].mean().assign(margin=margin)


def draw(tables):
    figure, axes = new_figure(3, size=(3.9, 3.7))
    for ax, n_qubits in zip(axes, (8, 16, 32), strict=True):
        for recipe, shift, style in [("paper", -0.2, "o--"), ("default", 0.2, "s-")]:
            for colour, (condition, name) in zip(COLOURS, CONDITIONS.items(), strict=False):
                rows = summary(tables[recipe, n_qubits]).loc[condition]
                look = {"fmt": style, "color": colour, "capsize": 2, "elinewidth": 0.7}
                look["mfc"] = "white" if recipe == "paper" else colour
                label = f"{name}, {'the paper’s' if recipe == 'paper' else 'our'} recipe"
                ax.errorbar(rows.index + shift, rows["gap"], rows["margin"], label=label, **look)
        ax.axhline(0.75, color="0.3", linestyle=":", linewidth=1)
        ax.set(title=f"{n_qubits} qubits", xlabel="Training set size $N$", ylim=(0, 1))
        ax.set_xticks(rows.index)
    axes[0].set_ylabel("Generalization gap")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(OUT / "fig3a.png", dpi=130)


def main(names):
    tables = {}
    for recipe, n_qubits in product(EFFORT, (8, 16, 32)):
        path = OUT / f"{recipe}-{n_qubits}.csv"
        if not names or path.stem in names:
            run(recipe, n_qubits).to_csv(path, index=False)
        if path.exists():
            tables[recipe, n_qubits] = pd.read_csv(path)
            print(f"{path.stem}\n{summary(tables[recipe, n_qubits]).round(2)}\n", flush=True)
    if len(tables) == 6:
        draw(tables)


if __name__ == "__main__":
    main(sys.argv[1:])
