"""Does noise remove memorizing before it removes learning?

Usage: python benchmarks/study_noise.py [QUBITS:REPEATS ...]

A QCNN is trained on a few states under depolarizing noise, with real or with shuffled labels, and
predicts from 1,000 shots. Learning is its accuracy on new states with real labels. Memorizing is
its accuracy on the shuffled labels that it was trained on. The states are prepared without noise,
which is the only way on a long chain. Finished fits are kept in runs/noise-study.
"""

import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pennylane as qml
import scipy.stats

import pennylane_qgen as qg
from pennylane_qgen.sweeps import Job, run_jobs, successes

SHOTS, CHANCE = 1000, 0.25
FOLDER = Path("runs/noise-study")


class Size(NamedTuple):
    errors: tuple[float, ...]
    repeats: int
    n_train: int
    n_test: int
    optimizer: qg.LBFGS


SIZES = {
    8: Size(
        (0, 0.01, 0.03, 0.1, 0.2, 0.3), 8, 12, 200, qg.LBFGS(epochs=60, attempts=1, patience=10)
    ),
    32: Size((0, 0.03, 0.1), 8, 8, 40, qg.LBFGS(epochs=40, attempts=1, target_loss=0.15)),
}


def fit(qubits, error, curve, repeat):
    """A repeat has the same states and the same first weights at every error."""
    size, task = SIZES[qubits], qg.datasets.ClusterPhases(qubits, balanced=True)
    device = qml.device("qgen.mps", tolerance=0.01) if qubits > 12 else None
    clf = qg.Classifier(qg.models.PhaseQCNN(qubits, device), size.optimizer)
    noise = qg.devices.depolarizing_noise(error) if error else None
    states, labels = task.sample(size.n_train, seed=repeat)
    if curve == "memorizing":
        labels = np.random.default_rng([repeat, 1]).permutation(labels)
    model = qg.auditing.UnderNoise(clf, noise, SHOTS, repeat).fit(states, labels)
    if curve == "learning":
        states, labels = task.sample(size.n_test, seed=1000 + repeat)
    return {"accuracy": model.score(states, labels)}


def half_width(values):
    """Of the 95% t interval of a mean."""
    return scipy.stats.t.ppf(0.975, len(values) - 1) * scipy.stats.sem(values)


def summarize(table):
    """The last column sets the two curves' changes from no noise against each other, by repeat."""
    wide = table.pivot(index=["qubits", "repeat", "error"], columns="curve", values="accuracy")
    lead = wide["learning"] - wide["memorizing"]
    wide["further fall of memorizing"] = lead - lead.groupby(["qubits", "repeat"]).transform(
        "first"
    )
    print(wide.groupby(["qubits", "error"]).agg(["mean", half_width]).round(3).to_string())


def draw(table):
    sizes = table.groupby("qubits")
    figure, axes = plt.subplots(1, len(sizes), figsize=(4.2 * len(sizes), 3.4), squeeze=False)
    for axis, (n_qubits, fits) in zip(axes[0], sizes, strict=True):
        for shift, (name, curve) in zip((-0.1, 0.1), fits.groupby("curve"), strict=True):
            places = curve["error"].rank(method="dense") + shift
            summary = curve["accuracy"].groupby(places).agg(["mean", half_width])
            bars = axis.errorbar(
                summary.index, summary["mean"], summary["half_width"], marker="o", label=name
            )
            axis.plot(places, curve["accuracy"], ".", color=bars[0].get_color(), alpha=0.3)
        errors = sorted(set(fits["error"]))
        axis.set_xticks(range(1, len(errors) + 1), [f"{error:.0%}" for error in errors])
        axis.axhline(CHANCE, color="grey", linestyle=":", label="chance")
        axis.set(title=f"{n_qubits} qubits", xlabel="error of a CNOT", ylim=(0, 1.03))
    axes[0, 0].set_ylabel(f"accuracy from {SHOTS:,} shots")
    axes[0, 0].legend(loc="upper right", fontsize="small")
    figure.savefig(FOLDER / "noise.png", dpi=130, bbox_inches="tight")


def main():
    repeats = dict(map(int, each.split(":")) for each in sys.argv[1:])
    labels = [
        {"qubits": qubits, "error": error, "curve": curve, "repeat": repeat}
        for qubits, size in SIZES.items()
        for repeat in range(repeats.get(qubits, size.repeats))
        for error in size.errors
        for curve in ("learning", "memorizing")
    ]
    jobs = [Job(partial(fit, **label), fit, label) for label in labels]
    results = successes(run_jobs(jobs, "serial", FOLDER, progress=None))
    table = pd.DataFrame(map(dict.__or__, labels, results))
    table.to_csv(FOLDER / "accuracies.csv", index=False)
    summarize(table)
    draw(table)


if __name__ == "__main__":
    main()
