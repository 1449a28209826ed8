"""A loss and its gradient on a CUDA device, beside the CPU and other simulators.

The JAX peers take part if JAX has the GPU too. TensorCircuit-NG, triton-qml and lightning.gpu do if
they are installed. Set XLA_PYTHON_CLIENT_PREALLOCATE=false, or JAX leaves torch little memory.
"""

from contextlib import nullcontext
from functools import partial
from importlib.util import find_spec

import jax
import numpy as np
import pennylane as qml
import torch
from circuit_peers import with_tensorcircuit, with_triton_qml
from circuits import entangling, problem, under_jax
from measure import print_machine, print_race, race

import pennylane_qgen as qg

PEERS = ["default.qubit"] + ["lightning.gpu"] * bool(
    find_spec("pennylane_lightning") and find_spec("pennylane_lightning.lightning_gpu_ops")
)


def layers(inputs, weights):
    wires = range(inputs.shape[-1])
    qml.AngleEmbedding(inputs, wires)
    qml.StronglyEntanglingLayers(weights, wires)
    return qml.expval(qml.sum(*map(qml.Z, wires)))


def circuit_step(qnode, inputs, weights):
    # default.qubit makes its first state on torch's default device.
    with nullcontext() if qnode.device.name == "qgen.statevector" else inputs.device:
        loss = qnode(inputs, weights).square().mean()
    # Reading the gradient waits for the GPU.
    return torch.autograd.grad(loss, weights)[0].cpu()


def compare_circuits(n_wires, n_samples):
    rng = np.random.default_rng(0)
    arrays = rng.normal(size=(n_samples, n_wires)), rng.normal(size=(4, n_wires, 3))

    def step(name, where, **options):
        qnode = qml.QNode(layers, qml.device(name, n_wires, **options))
        inputs, weights = (torch.tensor(array, device=where) for array in arrays)
        qnode = qg.jit(qnode) if name == "qgen.statevector" else qnode
        return partial(circuit_step, qnode, inputs, weights.requires_grad_())

    steps = {
        "ours on the GPU": step("qgen.statevector", "cuda"),
        "ours on the GPU, in single precision": step(
            "qgen.statevector", "cuda", c_dtype=np.complex64
        ),
        "ours on the CPU": step("qgen.statevector", "cpu"),
    }
    # default.qubit keeps a state for every gate.
    if 16 * n_samples * 2**n_wires * 20 * n_wires < torch.cuda.mem_get_info()[1]:
        steps |= {f"{name} on the GPU": step(name, "cuda") for name in PEERS}
    exact = steps["ours on the CPU"]()
    for name, function in steps.items():
        assert torch.allclose(function(), exact, atol=1e-4 * exact.abs().max()), name
    print_race(f"4 entangling layers, {n_wires} qubits, batch {n_samples:,}", race(steps, rounds=1))


def race_peers(n_wires):
    """The entangling circuit of circuits.py."""
    x, weights = problem(n_wires)
    qnode = qg.jit(qml.QNode(entangling, qml.device("qgen.statevector", n_wires)))
    rows, trained = (
        torch.tensor(x, device="cuda"),
        torch.tensor(weights, device="cuda").requires_grad_(),
    )
    steps = {"ours": lambda: torch.autograd.grad(qnode(rows, trained).sum(), trained)[0].cpu()}
    # Backpropagation keeps a state for every gate.
    has_room = 16 * len(x) * 2**n_wires * 20 * n_wires < torch.cuda.mem_get_info()[0]
    if jax.default_backend() == "gpu" and has_room:
        steps["default.qubit, jax.jit"] = under_jax("default.qubit", entangling, x, weights)
        if find_spec("tensorcircuit"):
            steps["TensorCircuit-NG, jax.jit"] = with_tensorcircuit(entangling, x, weights)
    if find_spec("triton_qml"):
        steps["triton-qml"] = with_triton_qml(entangling, x, weights)
    for name, step in steps.items():
        np.testing.assert_allclose(step(), steps["ours"](), atol=1e-5, err_msg=name)
    print_race(f"Peers on the GPU, {n_wires} qubits, batch {len(x)}", race(steps, rounds=3))


def model_step(model, batch, labels):
    loss = model.head.loss(model.run(batch), labels)
    return torch.autograd.grad(loss, list(model.parameters()))[0].cpu()


def compare_qcnns(n_qubits):
    states, labels = qg.datasets.ClusterPhases(n_qubits).sample(20, seed=0)
    model = qg.models.PhaseQCNN(n_qubits)
    models = {"ours on the GPU": model.on_device().to("cuda"), "ours on the CPU": model}
    models |= {f"{name} on the GPU": model.on_device(name).to("cuda") for name in PEERS}
    steps = {name: partial(model_step, m, m.prepare(states), labels) for name, m in models.items()}
    for step in steps.values():
        step()
    print_race(f"QCNN, {n_qubits} qubits, 20 states", race(steps, rounds=1))


def compare_image_fits(batch_size):
    def seconds_a_step(where, n_steps, qdevice=None):
        images = np.random.default_rng(0).integers(0, 256, (n_steps * batch_size, 28, 28), np.uint8)
        model = qg.models.QuanvNet((1, 28, 28), 10, "banded", qdevice).to(where)
        clf = qg.Classifier(model, optimizer=qg.Adam(epochs=2, batch_size=batch_size), seed=0)
        history = clf.fit(images, np.arange(len(images)) % 10).history_
        return np.diff(history["seconds"])[-1] / n_steps

    times = {
        "ours on the GPU": seconds_a_step("cuda", 50),
        "ours on the CPU": seconds_a_step("cpu", 5),
    }
    if batch_size == 128:
        times["default.qubit on the GPU"] = seconds_a_step("cuda", 1, "default.qubit")
    print_race(f"A step of QuanvNet's training, {batch_size:,} images", times)


def main():
    if not torch.cuda.is_available():
        print("Skipped: torch finds no CUDA device.")
        return
    print(torch.cuda.get_device_name())
    print_machine()
    for size in [(4, 32), (4, 100_000), (8, 4096), (12, 256), (16, 32), (20, 4)]:
        compare_circuits(*size)
    for n_wires in (8, 12, 16, 20):
        race_peers(n_wires)
    for n_qubits in (8, 16):
        compare_qcnns(n_qubits)
    for batch_size in (128, 512):
        compare_image_fits(batch_size)


if __name__ == "__main__":
    main()
