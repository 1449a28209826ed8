"""The zoo's 8-qubit models on an offline simulation of an IBM chip. Name one to run only that.

Each takes a few minutes. The states and the compiler are seeded, and the shots are not.
"""

import sys
from functools import partial

import pennylane as qml
from qiskit_ibm_runtime.fake_provider import FakeGuadalupeV2
from scipy.stats import binomtest

import pennylane_qgen as qg
from pennylane_qgen.experiments.zoo_recipes import CHIP_QUBITS

N_STATES, SHOTS = 500, 1000


def on_a_chip(ideal, **compiling):
    states, labels = qg.datasets.ClusterPhases(8).sample(N_STATES, seed=3)
    backend = FakeGuadalupeV2()
    device = qml.device("qiskit.remote", wires=8, backend=backend, seed_transpiler=0, **compiling)
    on_chip = ideal.on_device(device, SHOTS)
    rehearsal = ideal.on_device(shots=SHOTS, noise=qg.devices.chip_noise(backend, CHIP_QUBITS))
    print(on_chip.model_.cost(states))
    print(f"Ideal: {ideal.score(states, labels):.1%}")
    scores = [rehearsal.score(states, labels) for _ in range(10)]
    print(f"With chip_noise, the mean of ten runs: {sum(scores) / 10:.1%}")
    test = binomtest(int((on_chip.predict(states) == labels).sum()), N_STATES)
    low, high = test.proportion_ci(method="wilson")
    print(f"Through qiskit.remote: {test.statistic:.1%}, 95% interval {low:.1%} to {high:.1%}")


STUDIES = {
    # Left to itself, the compiler routes this ring over 12 qubits, which Aer is slow to simulate.
    "qcnn-cluster-8q": partial(on_a_chip, initial_layout=list(CHIP_QUBITS)),
    "qcnn-cluster-8q-hardware": on_a_chip,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or STUDIES:
        print(name)
        STUDIES[name](qg.zoo.load(name))
