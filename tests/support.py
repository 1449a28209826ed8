"""Independent references, the published data, and small inputs."""

import os
import shlex
import struct
import subprocess
import sys
from pathlib import Path

import jax
import matplotlib.colors
import matplotlib.image
import numpy as np
import pennylane as qml
import pytest
import torch
from typer.testing import CliRunner

import pennylane_qgen as qg
from pennylane_qgen.cli import app
from pennylane_qgen.datasets.images.named import data_sets_at_hand
from pennylane_qgen.generalization.figures import COLOURS

jax.config.update("jax_enable_x64", True)

ROOT = Path(__file__).parents[1]
INTERFACES = ["autograd", "torch", "jax", "jax-jit"]


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.thorough)


def seeds(n_quick, n_all):
    """`make test` takes the first few, and `make thorough` the rest."""
    return [*range(n_quick), *map(slow, range(n_quick, n_all))]


def published(name):
    if not (folder := os.environ.get("QGEN_TEST_DATA")):
        pytest.skip("QGEN_TEST_DATA is not set")
    return Path(folder) / name


def published_names(sizes):
    kinds = {"real_labels": (8, 16, 32), "random_labels": (8, 16, 32), "random_states": (8, 10, 12)}
    return [f"{k}_{n}q_{m}" for k in kinds for n in kinds[k] if n in sizes for m in (5, 10, 20)]


def published_model(name):
    """The states, the weights and the expected probabilities."""
    file = np.load(published("reference") / f"{name}.npz")
    if "vectors" in file:
        return qg.States.from_vectors(file["vectors"]), file["weights"], file["probs"]
    n = int(name.split("_")[2][:-1])
    chains = [[file[f"mps_{i}_{j}"] for j in range(n)] for i in range(len(file["probs"]))]
    return qg.States.from_mps(chains), file["weights"], file["probs"]


def image_root(name):
    if name == "mnist":
        return published("mnist")
    if not data_sets_at_hand():
        pytest.skip("Debian's dataset-fashion-mnist is not installed")
    return None


def idx(array):
    return (
        bytes([0, 0, 8, array.ndim])
        + struct.pack(f">{array.ndim}I", *array.shape)
        + array.tobytes()
    )


def write_tiny_images(folder):
    """A data set in MNIST's format, in which class k has bright rows from row 2k on."""
    folder.mkdir(exist_ok=True)
    for split, n in [("train", 240), ("t10k", 50)]:
        labels = np.arange(n, dtype=np.uint8) % 10
        pixels = np.random.default_rng(n).integers(0, 50, (n, 28, 28), np.uint8)
        pixels[np.arange(28) // 2 == labels[:, None]] = 255
        (folder / f"{split}-images-idx3-ubyte").write_bytes(idx(pixels))
        (folder / f"{split}-labels-idx1-ubyte").write_bytes(idx(labels))
    return folder


def qgen(command, exit_code=0):
    """What the command prints."""
    result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


def assert_conforms(device, monkeypatch):
    """The device passes PennyLane's conformance suite."""
    # It starts whichever pytest is first on the path.
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    command = ["pl-device-test", "--device", device]
    result = subprocess.run([*command, "-q", "--benchmark-disable"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr
    assert " passed" in result.stdout and " failed" not in result.stdout


def n_series_drawn(path):
    """How many of the palette's colours fill more of a figure than an entry in its legend does."""
    pixels = matplotlib.image.imread(path)[..., :3]
    colours = map(matplotlib.colors.to_rgb, COLOURS)
    return sum((np.abs(pixels - colour).max(-1) < 0.01).sum() > 300 for colour in colours)


def random_vectors(n_states, n_qubits, seed=0):
    vectors = np.random.default_rng(seed).normal(size=(n_states, 2**n_qubits, 2)) @ [1, 1j]
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def random_chain(n_qubits, bond, rng):
    """Complex tensors in no particular gauge, and not normalized."""
    bonds = [1, *[bond] * (n_qubits - 1), 1]
    return [rng.normal(size=(bonds[k], 2, bonds[k + 1], 2)) @ [1, 1j] for k in range(n_qubits)]


def cluster_hamiltonian(j1, j2, n, boundary):
    wraps = boundary == "periodic"
    terms = [qml.Z(j) for j in range(n)]
    terms += [-j1 * qml.X(j) @ qml.X((j + 1) % n) for j in range(n if wraps else n - 1)]
    terms += [
        -j2 * qml.X(j) @ qml.Z((j + 1) % n) @ qml.X((j + 2) % n)
        for j in range(n if wraps else n - 2)
    ]
    return qml.sum(*terms)


def chain_energy(tensors, hamiltonian):
    """⟨H⟩ of left-canonical tensors, one Pauli word at a time."""
    paulis = {"I": np.eye(2), **{name: getattr(qml, name)(0).matrix() for name in "XYZ"}}

    def step(env, tensor, letter):
        return np.tensordot(
            np.tensordot(tensor, env, 1), (paulis[letter] @ tensor).conj(), ([1, 2], [1, 2])
        )

    rights = [np.ones((1, 1))]
    for tensor in tensors[::-1]:
        rights.insert(0, step(rights[0], tensor, "I"))
    total = 0
    for word, coefficient in hamiltonian.pauli_rep.items():
        env = rights[max(word) + 1]
        for site in range(max(word), min(word) - 1, -1):
            env = step(env, tensors[site], word[site])
        total += coefficient * env.trace()
    return total.real


def value_and_gradient(function, point, interface):
    """Of a scalar function, as NumPy values."""
    if interface == "torch":
        tensor = torch.tensor(point, requires_grad=True)
        value = function(tensor)
        return value.item(), torch.autograd.grad(value, tensor)[0].numpy()
    if interface == "autograd":
        tensor = qml.numpy.array(point, requires_grad=True)
        return float(function(tensor)), np.asarray(qml.grad(function)(tensor))
    both = jax.value_and_grad(function)
    value, gradient = (jax.jit(both) if interface == "jax-jit" else both)(jax.numpy.asarray(point))
    return float(value), np.asarray(gradient)


def output_and_gradient(model, inputs):
    """A model's output, and the gradient of a fixed random combination of it."""
    output = model(inputs)
    mix = torch.tensor(np.random.default_rng(0).normal(size=output.shape)).to(output)
    grads = torch.autograd.grad((output * mix).sum(), list(model.trainable_parameters().values()))
    return output.numpy(force=True), torch.cat([g.flatten() for g in grads]).numpy(force=True)


def qcnn_with(weights, n_qubits, *args, **options):
    model = qg.models.PhaseQCNN(n_qubits, *args, **options)
    model.set_flat_weights(weights)
    return model
