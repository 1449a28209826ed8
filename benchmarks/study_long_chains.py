"""Default fits at 32 qubits, a fit at 128, and the zoo's model lengthened to 1,024."""

import time

import pennylane as qml
import torch
from measure import added_megabytes

import pennylane_qgen as qg
from pennylane_qgen.datasets import ClusterPhases, RandomLabels


def fit(title, model, train, test=None):
    clf, start = qg.Classifier(model, seed=0), time.perf_counter()
    memory = added_megabytes(lambda: clf.fit(*train))
    print(f"{title}: {time.perf_counter() - start:.0f} s, {len(clf.history_)} epochs", end=", ")
    print(f"adds {memory:.0f} MB, training accuracy {clf.score(*train):.0%}", flush=True)
    if test:
        print(f"  {clf.score(*test):.1%} on {len(test[1])} test states", flush=True)


@torch.no_grad()
def evaluate(n_qubits, n_states, qdevice):
    model = qg.zoo.load("qcnn-cluster-32q").model_.lengthened(n_qubits).on_device(qdevice)
    states, labels = ClusterPhases(n_qubits).sample(n_states, seed=2)
    start = time.perf_counter()
    accuracy = (model.head.predict(model(states)).numpy() == labels).mean()
    print(f"Lengthened to {n_qubits}: {accuracy:.1%} on {n_states} states", end=", ")
    print(f"{(time.perf_counter() - start) / n_states:.2f} s each", flush=True)


def at_32_qubits():
    task, model = ClusterPhases(32), qg.models.PhaseQCNN(32)
    fit("32 qubits, 20 real labels", model, task.sample(20, seed=1), task.sample(500, seed=2))
    fit("32 qubits, 10 random labels", model, RandomLabels(task).sample(10, seed=1))


def longer_chains():
    loose = qml.device("qgen.mps", tolerance=1e-2)
    evaluate(128, 100, loose)
    evaluate(1024, 20, loose)
    task, model = ClusterPhases(128), qg.models.PhaseQCNN(128, loose)
    fit("128 qubits, 20 real labels", model, task.sample(20, seed=1), task.sample(100, seed=2))


if __name__ == "__main__":
    at_32_qubits()
    longer_chains()
