"""Capacity against size, the ranking of the measures, the classical baselines, and the SDP."""

import time

import pennylane_qgen as qg
from pennylane_qgen import generalization as gen
from pennylane_qgen.memorization import BrickworkSnapshots, MPSCircuit, find_mixtures

OUT = "runs/generalization"


def capacities():
    optimizer = qg.LBFGS(epochs=120, restarts=4, attempts=4, patience=10, target_loss=0.1)
    for n_qubits, options in [(3, {}), (4, {}), (8, {}), (8, {"depth": 2})]:
        model = qg.models.PhaseQCNN(n_qubits, **options)
        found = gen.capacity(
            qg.Classifier(model, optimizer), qg.datasets.ClusterPhases(n_qubits), out=OUT
        )
        print(f"{n_qubits} qubits {options}, {len(model.weights)} weights: {found}", flush=True)


def measures_and_baselines():
    baselines = {
        "Paulis": gen.PauliLinearClassifier(),
        "Shadows": gen.PauliLinearClassifier(shots=1000),
        "SVM": gen.FidelitySVM(),
    }
    clf, task = qg.Classifier(qg.models.PhaseQCNN(8)), qg.datasets.ClusterPhases(8)
    options = {"out": OUT, "conditions": ["real", "random_labels"], "repeats": 5}
    print(qg.randomization_test(clf, task, [5, 10, 20], 300, baselines=baselines, **options))
    clf.set_params(optimizer=qg.LBFGS(epochs=120, restarts=4, attempts=4, patience=15))
    options |= {"conditions": ["corrupted_labels"], "ratios": [0, 0.25, 0.5, 0.75, 1]}
    report = qg.randomization_test(clf, task, [8, 12, 16], measures=True, **options)
    print(gen.rank_measures(report).round(2), flush=True)


def semidefinite_program():
    task = qg.datasets.ClusterPhases(8)
    protocols = [MPSCircuit(1), MPSCircuit(2), MPSCircuit(16), BrickworkSnapshots()]
    for name, each in [("ground", task), ("random", qg.datasets.RandomStates(task))]:
        start = time.perf_counter()
        found = find_mixtures(each.sample(50, seed=0)[0], protocols, kappa=0.1)
        print(f"50 {name} states: {found} in {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    semidefinite_program()
    measures_and_baselines()
    capacities()
