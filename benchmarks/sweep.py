"""The same randomization test on one worker and on two, with the workers' start-up."""

from functools import partial

from measure import print_machine, print_race, seconds

import pennylane_qgen as qg


def main():
    print_machine()
    clf, task = qg.Classifier(qg.models.PhaseQCNN(8)), qg.datasets.ClusterPhases(8)
    clf.fit(*task.sample(2, seed=0))  # So that neither run compiles the kernels.
    reports = []

    def sweep(n_workers):
        reports.append(qg.randomization_test(clf, task, repeats=10, executor=n_workers))

    times = {"Two workers": seconds(partial(sweep, 2)), "One worker": seconds(partial(sweep, 1))}
    assert reports[0].table.equals(reports[1].table)
    print_race("150 fits at 8 qubits", times)
    print(reports[0])


if __name__ == "__main__":
    main()
