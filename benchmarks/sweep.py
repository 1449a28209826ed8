"""The same randomization test on one worker and on two, with the workers' start-up."""

from functools import partial

from measure import print_machine, print_race, seconds

import pennylane_qgen as qg


def main():
    print_machine()
    clf, task = qg.Classifier(qg.models.PhaseQCNN(8)), qg.datasets.ClusterPhases(8)
    clf.fit(*task.sample(2, seed=0))  # So that neither run compiles the kernels.
    sweep = partial(qg.randomization_test, clf, task, repeats=8)
    times = {f"{n} of 2 cores": seconds(partial(sweep, executor=n)) for n in (2, 1)}
    print_race("120 fits at 8 qubits", times)


if __name__ == "__main__":
    main()
