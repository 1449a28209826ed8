"""Scoring and a default fit at 32 qubits, and training at 1,024, on one thread.

Name some of score, fit and longest to run only those.
"""

import sys
import time

import psutil
from measure import added_megabytes, use_one_thread

import pennylane_qgen as qg
from pennylane_qgen.datasets import ClusterPhases


def score():
    clf, task = qg.zoo.load("qcnn-cluster-32q"), ClusterPhases(32)
    clf.score(*task.sample(1, seed=0))
    test, start = task.sample(200, seed=2), time.process_time()
    clf.predict(test[0])
    print(f"32 qubits: 200 states in {time.process_time() - start:.1f} s")


def timed_fit(title, clf, train):
    before, start = psutil.Process().memory_info().rss / 1e6, time.process_time()
    memory = before + added_megabytes(lambda: clf.fit(*train))
    losses = clf.history_["loss"]
    print(
        f"{title}: {time.process_time() - start:.0f} s, {len(losses)} epochs, {memory:.0f} MB. "
        f"Loss from {losses.iloc[0]:.3f} to {losses.min():.3f}, accuracy {clf.score(*train):.0%}",
        flush=True,
    )


def fit():
    clf = qg.Classifier(qg.models.PhaseQCNN(32), seed=0)
    timed_fit("32 qubits, 20 states", clf, ClusterPhases(32).sample(20, seed=1))


def longest():
    model = qg.zoo.load("qcnn-cluster-32q").model_.lengthened(1024)
    clf = qg.Classifier(
        model, qg.LBFGS(epochs=5, attempts=1, max_step=0.1), seed=0, warm_start=True
    )
    timed_fit("1,024 qubits, 4 states", clf, ClusterPhases(1024, balanced=True).sample(4, seed=1))


if __name__ == "__main__":
    use_one_thread()
    parts = {"score": score, "fit": fit, "longest": longest}
    for name in sys.argv[1:] or parts:
        parts[name]()
