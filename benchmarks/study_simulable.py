"""The fifth answer for the zoo's QCNNs, and what it adds to an audit of 64 qubits.

Give "zoo" or "audit" to run only that part. Times are of the CPU, in one process.
"""

import sys
import time

import torch
from sklearn.frozen import FrozenEstimator

import pennylane_qgen as qg
from pennylane_qgen.experiments.grid_digits import split_digits
from pennylane_qgen.studies import fits

N_STATES = {"8q": 500, "16q": 200, "32q": 200}


def of_zoo():
    for name in qg.zoo.list_models():
        if not name.startswith("qcnn"):
            continue
        clf = qg.zoo.load(name)
        kind, n = clf.card["evaluation"].get("task", "ClusterPhases"), clf.model.n_qubits
        task = getattr(qg.datasets, kind)(n)
        # The model is frozen, so the training states are only there to be passed.
        size = N_STATES[f"{n}q"]
        data, test = task.sample(size // 3, seed=4), task.sample(size, seed=3)
        options = {"repeats": 1, "executor": "serial", "progress": False}
        audit = qg.audit(FrozenEstimator(clf), data, test=test, questions=["simulable"], **options)
        print(
            name,
            audit.findings["simulable"].sentence,
            audit.tables["pauli_terms"],
            sep="\n",
            flush=True,
        )


def of_audit():
    spent, replayed = [], fits._replayed

    def timed(replay, trained):
        start = time.process_time()
        result = replayed(replay, trained)
        if replay_module(replay).endswith("simulable"):
            spent.append(time.process_time() - start)
        return result

    fits._replayed = timed
    clf = qg.Classifier(qg.models.GridNet((8, 8), 10, white=16, shared=False))
    start = time.process_time()
    audit = qg.audit(clf, split_digits()[1], executor="serial", progress=False)
    total = time.process_time() - start
    print(audit, audit.tables["pauli_terms"], sep="\n", flush=True)
    print(f"{total:.0f} s, to which the replays add {sum(spent) / (total - sum(spent)):.0%}")


def replay_module(replay):
    return getattr(replay, "func", replay).__module__


if __name__ == "__main__":
    torch.set_num_threads(1)
    for part in sys.argv[1:] or ["zoo", "audit"]:
        {"zoo": of_zoo, "audit": of_audit}[part]()
