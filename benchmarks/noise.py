"""Noisy circuits on qgen.mixed, beside default.mixed and Qiskit Aer's density matrices.

Usage: python benchmarks/noise.py [qcnn] [reuploading] [memory]

Each simulator gets one core and double precision. Aer has no gradient, so it runs the forward pass,
on circuits that were built beforehand.
"""

import sys
from functools import partial

import numpy as np
import pennylane as qml
import qiskit
import torch
from measure import (
    added_megabytes,
    in_new_process,
    print_machine,
    print_race,
    race,
    seconds,
    use_one_thread,
)
from qiskit_aer import AerSimulator
from qiskit_aer.noise import pauli_error

import pennylane_qgen as qg
from pennylane_qgen.devices.noise.insertion import with_noise

STRENGTH = 0.01
# default.mixed keeps about 500 MB a state for its backward pass, so it gets them a few at a time.
STATES_AT_ONCE = 2


def depolarize(op, **_):
    for wire in op.wires:
        qml.DepolarizingChannel(STRENGTH, wire)


def after(*gates):
    return qml.NoiseModel({qml.noise.op_in(gates): depolarize})


def with_aer(tapes):
    """A function that gives the outcome probabilities of each tape."""
    error = pauli_error([("I", 1 - STRENGTH), *((letter, STRENGTH / 3) for letter in "XYZ")])
    circuits = []
    for tape in tapes:
        circuits.append(circuit := qiskit.QuantumCircuit(tape.num_wires))
        for op in tape.operations:
            if isinstance(op, qg.templates.PrepareStates):
                (vector,) = op.hyperparameters["states"].vectors
                circuit.set_density_matrix(qiskit.quantum_info.Statevector(vector).reverse_qargs())
            elif isinstance(op, qml.DepolarizingChannel):
                circuit.append(error, op.wires.tolist())
            else:
                circuit.unitary(op.matrix(), op.wires.tolist()[::-1])
        circuit.save_probabilities(tape.measurements[0].wires.tolist()[::-1])
    aer = AerSimulator(method="density_matrix", max_parallel_threads=1)
    return lambda: np.array([r.data.probabilities for r in aer.run(circuits).result().results])


def gradient(output, weights):
    return torch.autograd.grad(output[:, 0].sum(), weights)[0]


def compare(title, ours, plain, stock, forward, aer):
    """default.mixed takes so long that it runs once."""
    found, expected = [ours() for _ in range(4)][-1], []
    times = race({"qgen.mixed, traced": ours, "qgen.mixed, not traced": plain}, rounds=2)
    times["default.mixed"] = seconds(lambda: expected.append(stock()))
    assert torch.allclose(found, expected[0], atol=1e-5)
    print_race(f"{title}: loss and gradient", times)
    with torch.no_grad():
        assert np.allclose([forward() for _ in range(4)][-1], aer(), atol=1e-6)
        print_race(f"{title}: forward pass", race({"qgen.mixed": forward, "Aer": aer}, rounds=1))


def noisy_qcnn(device=None):
    """The noise is in none of the gates that prepare the states."""
    return qg.models.PhaseQCNN(8, device, noise=after(qml.IsingZZ, qml.CRot))


def qcnn():
    states, _ = qg.datasets.ClusterPhases(8).sample(20, seed=0)
    model, stock = noisy_qcnn(), noisy_qcnn("default.mixed")
    wires, weights = range(8), model.weights.numpy(force=True)

    def of(model, states):
        return gradient(model(states), model.weights)

    def in_parts():
        starts = range(0, len(states), STATES_AT_ONCE)
        return sum(of(stock, states[k : k + STATES_AT_ONCE]) for k in starts)

    def tape(k):
        gates = (
            qg.templates.PrepareStates(states[k : k + 1], wires),
            qg.templates.QCNN(weights, wires),
        )
        ideal = qml.tape.QuantumScript(gates, [qml.probs(model.head.wires)])
        return with_noise(ideal, model.backend.noise)[0][0]

    compare(
        "QCNN, 8 qubits, 20 states",
        partial(of, model, states),
        lambda: of(model.on_device(noise=model.backend.noise), states),
        in_parts,
        partial(model, states),
        with_aer(map(tape, range(len(states)))),
    )


def layers(x, weights):
    n = weights.shape[1]
    for layer in weights:
        for i in range(n):
            qml.RY(x[..., i], i)
            qml.Rot(layer[i, 0], layer[i, 1], layer[i, 2], i)
        for i in range(n):
            depolarize(qml.CNOT([i, (i + 1) % n]))
    return qml.probs(0)


def reuploading():
    rng = np.random.default_rng(0)
    rows, angles = rng.uniform(0, 2, (32, 6)), rng.uniform(0, 6, (3, 6, 3))
    x, weights = torch.tensor(rows), torch.tensor(angles, requires_grad=True)
    plain, stock = (qml.QNode(layers, qml.device(d, 6)) for d in ("qgen.mixed", "default.mixed"))
    traced = qg.jit(plain)
    compare(
        "Re-uploading, 6 qubits, batch of 32",
        *(lambda f=f: gradient(f(x, weights), weights) for f in (traced, plain, stock)),
        partial(traced, x, weights),
        with_aer(qml.tape.make_qscript(layers)(row, angles) for row in rows),
    )


def memory_of_gradient():
    states, _ = qg.datasets.ClusterPhases(8).sample(20, seed=0)
    model = noisy_qcnn()
    return added_megabytes(lambda: [gradient(model(states), model.weights) for _ in range(4)])


def memory_of_fit():
    task = qg.datasets.ClusterPhases(10)
    model = qg.models.PhaseQCNN(
        10, noise=qg.devices.depolarizing_noise(STRENGTH, noisy_preparation=True)
    )
    clf, times = qg.Classifier(model, qg.LBFGS(epochs=25, attempts=1), seed=0), []
    states, labels = task.sample(20, seed=0)
    megabytes = added_megabytes(lambda: times.append(seconds(lambda: clf.fit(states, labels))))
    return f"{megabytes:,.0f} MB, {times[0]:.1f} s, accuracy {clf.score(states, labels):.0%}"


def memory():
    print(f"The QCNN's gradient adds {in_new_process(memory_of_gradient):,.0f} MB", flush=True)
    print("25 steps on 20 states of 10 qubits, prepared with noise:", in_new_process(memory_of_fit))


if __name__ == "__main__":
    use_one_thread()
    print_machine()
    for name in sys.argv[1:] or ["qcnn", "reuploading", "memory"]:
        {"qcnn": qcnn, "reuploading": reuploading, "memory": memory}[name]()
