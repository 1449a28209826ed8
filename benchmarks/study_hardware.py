"""The zoo's hardware model on an offline model of an IBM chip, beside its ideal accuracy."""

import pennylane as qml
from qiskit_ibm_runtime.fake_provider import FakeGuadalupeV2

import pennylane_qgen as qg


def main():
    states, labels = qg.datasets.ClusterPhases(8).sample(100, seed=3)
    device = qml.device("qiskit.remote", wires=8, backend=FakeGuadalupeV2(), seed_transpiler=0)
    for name in ("qcnn-cluster-8q", "qcnn-cluster-8q-hardware"):
        noisy = qg.zoo.load(name, device, shots=1000)
        print(f"{name}: {noisy.model_.cost(states)}")
    ideal = noisy.on_device().score(states, labels)
    print(f"{name}: ideal {ideal:.0%}, noisy {noisy.score(states, labels):.0%}")


if __name__ == "__main__":
    main()
