"""Three ordinary circuits: the loss and its gradient on a batch of 32, in double precision.

Usage: python benchmarks/circuits.py [QUBITS ...] [CIRCUIT ...] [PEER ...] [--cpu-time]

A peer is one of default, lightning, qulacs, tensorcircuit, catalyst and mindquantum. By default all
that are installed take part. One that conflicts with another can run from its own environment.

Every simulator may use every core. A first call is the first for that circuit, in a process that
has already run another, so it leaves out imports and the loading of compiled kernels.
"""

from functools import partial
from importlib.util import find_spec

import jax
import numpy as np
import pennylane as qml
import torch
from circuit_peers import PEERS
from measure import ARGUMENTS, clock, print_machine, race, seconds

import pennylane_qgen as qg
from pennylane_qgen.simulators.statevector import kernels

BATCH, LAYERS = 32, 3
# Beyond this, backpropagation keeps 32 MB or more for each of a few hundred gates.
MOST_STOCK_QUBITS = 12
KERNELS = ["forward", "backward", "sweep_forward", "sweep_backward", "measure", "pull_back"]

jax.config.update("jax_enable_x64", True)


def reuploading(x, weights):
    n = weights.shape[1]
    for layer in range(LAYERS):
        for i in range(n):
            qml.RY(x[..., i], i)
            qml.Rot(weights[layer, i, 0], weights[layer, i, 1], weights[layer, i, 2], i)
        for i in range(n):
            qml.CNOT([i, (i + 1) % n])
    return qml.expval(qml.Z(0))


def entangling(x, weights):
    wires = range(weights.shape[1])
    qml.AngleEmbedding(x, wires)
    qml.StronglyEntanglingLayers(weights, wires)
    return qml.expval(qml.Z(0))


def iqp(x, weights):
    wires = range(weights.shape[1])
    qml.IQPEmbedding(x, wires, n_repeats=2)
    qml.StronglyEntanglingLayers(weights, wires)
    return qml.expval(qml.Z(0))


CIRCUITS = {circuit.__name__: circuit for circuit in (reuploading, entangling, iqp)}


def under_torch(device, circuit, x, weights, wrap=lambda qnode: qnode, **options):
    qnode = wrap(qml.QNode(circuit, qml.device(device, wires=x.shape[1]), **options))
    x, weights = torch.tensor(x), torch.tensor(weights, requires_grad=True)
    return lambda: torch.autograd.grad(qnode(x, weights).sum(), weights)[0]


def row_by_row(qnode):
    """lightning runs a batch this way itself, but then gives the IQP circuit a wrong gradient."""
    return lambda x, weights: torch.stack([qnode(row, weights) for row in x])


def under_jax(device, circuit, x, weights):
    qnode = qml.QNode(circuit, qml.device(device, wires=x.shape[1]))
    both = jax.jit(jax.value_and_grad(lambda w, x: jax.vmap(qnode, (0, None))(x, w).sum()))
    x, weights = jax.numpy.asarray(x), jax.numpy.asarray(weights)
    return lambda: both(weights, x)[1].block_until_ready()


def contenders(n_qubits, peers):
    found = {
        "qg.jit, torch": partial(under_torch, "qgen.statevector", wrap=qg.jit),
        "qgen.statevector, jax.jit": partial(under_jax, "qgen.statevector"),
        "qgen.statevector, torch": partial(under_torch, "qgen.statevector"),
    }
    if "lightning" in peers:
        found["lightning.qubit, adjoint"] = partial(
            under_torch, "lightning.qubit", wrap=row_by_row, diff_method="adjoint"
        )
    if n_qubits > MOST_STOCK_QUBITS:
        peers = peers - {"default", "tensorcircuit"}
    if "default" in peers:
        found["default.qubit, torch"] = partial(under_torch, "default.qubit")
        found["default.qubit, jax.jit"] = partial(under_jax, "default.qubit")
    return found | dict(PEERS[name] for name in PEERS if name in peers and find_spec(name))


def problem(n_qubits):
    rng = np.random.default_rng(0)
    return rng.uniform(0, 2, (BATCH, n_qubits)), rng.uniform(0, 6, (LAYERS, n_qubits, 3))


def share_in_kernels(function):
    """On one thread, so that the kernels' times add up."""
    spent = []
    originals, n_threads = (
        {name: getattr(kernels, name) for name in KERNELS},
        torch.get_num_threads(),
    )
    torch.set_num_threads(1)
    for name, kernel in originals.items():
        setattr(kernels, name, lambda *a, k=kernel: spent.append(seconds(lambda: k(*a))))
    shares, deadline = [], clock() + 0.3
    while clock() < deadline:
        spent.clear()
        total = seconds(function)
        shares.append(sum(spent) / total)
    vars(kernels).update(originals)
    torch.set_num_threads(n_threads)
    return np.median(shares)


def compare(name, n_qubits, peers):
    makers = contenders(n_qubits, peers)
    functions = {label: make(CIRCUITS[name], *problem(n_qubits)) for label, make in makers.items()}
    first, results = {}, []
    for label, function in functions.items():
        first[label] = seconds(lambda f=function: results.append(np.asarray(f())))
        np.testing.assert_allclose(results[-1], results[0], atol=1e-5, err_msg=label)
    times = race(functions, rounds=3 if n_qubits <= MOST_STOCK_QUBITS else 1, turn=0.1)
    print(f"{name}, {n_qubits} qubits")
    for label, value in times.items():
        ratio = value / times["qg.jit, torch"]
        print(
            f"  {label:<28}{1000 * value:>10.3f} ms{ratio:>8.1f}×   first call {first[label]:.3f} s"
        )
    outside = 1 - share_in_kernels(functions["qg.jit, torch"])
    print(f"  qg.jit spends {outside:.0%} of its time outside the kernels\n", flush=True)


def main(arguments):
    print_machine()
    everyone = {"default", "lightning", *PEERS}
    peers = everyone & set(arguments) or everyone
    for make in contenders(2, peers).values():
        make(entangling, *problem(2))()
    under_torch("qgen.statevector", entangling, *problem(13))()
    for n_qubits in [int(a) for a in arguments if a.isdigit()] or [4, 8, 12, 16]:
        for name in [a for a in arguments if a in CIRCUITS] or CIRCUITS:
            compare(name, n_qubits, peers)


if __name__ == "__main__":
    main(ARGUMENTS)
