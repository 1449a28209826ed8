"""The dense QCNN beside default.qubit, lightning.qubit and TensorCircuit-NG, on one thread."""

from functools import partial
from importlib.util import find_spec

import numpy as np
import torch
from measure import added_megabytes, in_new_process, print_machine, print_race, race, use_one_thread

import pennylane_qgen as qg

N_STATES, N_CANDIDATES = 20, 15


def problem(n_qubits, qdevice=None):
    states, labels = qg.datasets.ClusterPhases(n_qubits).sample(N_STATES, seed=0)
    return qg.models.PhaseQCNN(n_qubits, qdevice, init="uniform"), states, labels


def gradient(model, states, labels):
    return torch.autograd.grad(model.head.loss(model(states), labels), model.weights)[0]


@torch.no_grad()
def generation(candidates, model, states, labels):
    return model.head.loss(model.run_population(candidates, states), labels)


def one_by_one(candidates, *problem):
    return torch.cat([generation(row[None], *problem) for row in candidates])


def tensorcircuit(candidates, model, states, labels):
    """The same two jobs under JAX's jit and vmap, in double precision."""
    import jax
    import tensorcircuit as tc

    tc.set_backend("jax")
    tc.set_dtype("complex128")
    vectors = jax.numpy.asarray(states.to_vectors(), complex)

    def probs(weights, vector):
        circuit = tc.Circuit(8, inputs=vector)
        for layer in qg.templates.QCNN(weights, range(8)).decomposition():
            for gate in layer.decomposition():
                circuit.any(*gate.wires, unitary=gate.matrix())
        return circuit.probability().reshape(8, 2, 8, 2).sum((0, 2)).ravel()

    def loss(weights):
        return model.head.loss(jax.vmap(probs, (None, 0))(weights, vectors), labels)

    slope, losses = jax.jit(jax.value_and_grad(loss)), jax.jit(jax.vmap(loss))
    weights, rows = jax.numpy.asarray(model.flat_weights()), jax.numpy.asarray(candidates.numpy())
    return lambda: np.asarray(slope(weights)[1]), lambda: np.asarray(losses(rows))


def compare(title, contenders, rounds=5):
    ours, *others = (np.asarray(function()) for function in contenders.values())
    for other in others:
        np.testing.assert_allclose(other, ours, atol=1e-7)
    print_race(title, race(contenders, rounds))


def memory_at_16_qubits():
    gradient(*problem(4))
    return added_megabytes(partial(gradient, *problem(16)))


def main():
    use_one_thread()
    print_machine()
    candidates = torch.tensor(np.random.default_rng(0).uniform(0, 2 * np.pi, (N_CANDIDATES, 45)))
    ours, stock = problem(8), problem(8, "default.qubit")
    gradients = {
        "qgen.statevector": partial(gradient, *ours),
        "default.qubit, backprop": partial(gradient, *stock),
        "lightning.qubit, adjoint": partial(gradient, *problem(8, "lightning.qubit")),
    }
    generations = {
        "qgen.statevector": partial(generation, candidates, *ours),
        "default.qubit, in one batch": partial(generation, candidates, *stock),
        "default.qubit, a candidate a call": partial(one_by_one, candidates, *stock),
    }
    if find_spec("tensorcircuit"):
        name = "TensorCircuit-NG, jit"
        gradients[name], generations[name] = tensorcircuit(candidates, *ours)
    compare("8 qubits, loss and gradient", gradients)
    compare(f"8 qubits, {N_CANDIDATES} candidates", generations)
    large = {
        "qgen.statevector": partial(gradient, *problem(16)),
        "lightning.qubit, adjoint": partial(gradient, *problem(16, "lightning.qubit")),
    }
    compare("16 qubits, loss and gradient", large, rounds=3)
    print(f"16 qubits, loss and gradient, adds {in_new_process(memory_at_16_qubits):.0f} MB")


if __name__ == "__main__":
    main()
