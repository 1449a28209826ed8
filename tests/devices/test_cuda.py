"""Models and training on a GPU. The kernels themselves are in simulators/test_cuda_kernels.py."""

import numpy as np
import pennylane as qml
import pytest
import torch
from support import output_and_gradient

import pennylane_qgen as qg
from pennylane_qgen.simulators.cuda import bridge
from pennylane_qgen.simulators.statevector.core import DenseCore

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

RNG = np.random.default_rng(0)
ROWS, IMAGES, LABELS = RNG.normal(size=(41, 4)), RNG.random((41, 1, 12, 12)), np.arange(41) % 3
SHAPES = {"weights": (2, 4, 3)}


def user_circuit(device="qgen.statevector"):
    @qml.qnode(qml.device(device, wires=4))
    def circuit(inputs, weights):
        qml.AngleEmbedding(inputs, range(4))
        qml.RZ(0.3, 1)
        qml.StronglyEntanglingLayers(weights, range(4))
        qml.QubitUnitary(qml.QFT.compute_matrix(2), [2, 0])
        return [qml.expval(qml.Z(0)), qml.expval(qml.X(1)), qml.expval(qml.Y(2) + 2 * qml.Z(3))]

    return circuit


def hybrid():
    layer = qml.qnn.TorchLayer(user_circuit(), SHAPES)
    return qg.models.TorchModel(torch.nn.Sequential(torch.nn.Linear(4, 4), layer), 3)


def image_model(**options):
    return qg.models.QuanvNet((1, 12, 12), 3, "small", **options)


def phases(n_qubits, n_states):
    return qg.datasets.ClusterPhases(n_qubits).sample(n_states, seed=0)


NOISE = qml.NoiseModel({qml.noise.op_eq(qml.RY): qml.noise.partial_wires(qml.BitFlip, 0.05)})
CASES = {
    "qcnn": lambda: (qg.models.PhaseQCNN(8), *phases(8, 5)),
    "large qcnn": lambda: (qg.models.PhaseQCNN(14, "qgen.statevector"), *phases(14, 3)),
    "qgen.mps": lambda: (qg.models.PhaseQCNN(18), *phases(18, 2)),
    "images": lambda: (image_model(), IMAGES, LABELS),
    "pauli-z": lambda: (image_model(head="pauli-z"), IMAGES, LABELS),
    "noise": lambda: (qg.models.ReuploadingNet(4, 3, noise=NOISE), ROWS, LABELS),
    "qnode": lambda: (qg.models.QNodeModel(user_circuit(), SHAPES), ROWS, LABELS),
    "torch layer": lambda: (hybrid(), ROWS, LABELS),
}


def fitted(model, inputs, labels, optimizer=None, **options):
    optimizer = optimizer or qg.Adam(epochs=4, batch_size=16, learning_rate=0.01)
    return qg.Classifier(model, optimizer=optimizer, seed=0, **options).fit(inputs, labels)


@needs_gpu
@pytest.mark.parametrize("case", CASES)
def test_a_model_on_the_gpu_matches_the_cpu(case, monkeypatch):
    model, inputs, _ = CASES[case]()
    expected = output_and_gradient(model.double(), inputs)
    # The kernels' own check needs the reference. After that, nothing may fall back on it.
    for dtype in torch.float32, torch.float64:
        assert bridge.checked_kernels(torch.device("cuda:0"), dtype)
    monkeypatch.delattr(DenseCore, "reference")
    assert model.to("cuda")(inputs).is_cuda
    for result, exact in zip(output_and_gradient(model, inputs), expected, strict=True):
        assert np.allclose(result, exact, atol=1e-7)
    for result, exact in zip(output_and_gradient(model.float(), inputs), expected, strict=True):
        assert np.allclose(result, exact, atol=1e-3)


@needs_gpu
@pytest.mark.parametrize("case", CASES)
def test_a_fit_on_the_gpu_matches_the_cpu(case):
    model, inputs, labels = CASES[case]()
    # torch's own layers draw their starting weights from another generator on a GPU.
    options = {"warm_start": case == "torch layer"}
    on_cpu, on_gpu = (
        fitted(model.double().to(each), inputs, labels, **options) for each in ("cpu", "cuda")
    )
    assert on_gpu.model_.like.is_cuda
    assert np.allclose(on_gpu.outputs(inputs), on_cpu.outputs(inputs), atol=1e-4)


@needs_gpu
def test_the_default_recipe_trains_on_the_gpu():
    data = phases(6, 8)
    clf = qg.Classifier(qg.models.PhaseQCNN(6).to("cuda"), seed=0).fit(*data)
    assert clf.model_.weights.is_cuda
    assert clf.score(*data) == 1


@needs_gpu
def test_shots_on_the_gpu():
    model = image_model().to("cuda")
    assert torch.allclose(model.on_device(shots=10**6, seed=0)(IMAGES), model(IMAGES), atol=0.02)


@needs_gpu
@pytest.mark.parametrize(("n_wires", "n_samples"), [(4, 100_000), (8, 5000), (15, 40)])
def test_every_run_gives_the_same_bits(n_wires, n_samples):
    model = qg.models.QNodeModel(
        qml.QNode(_layers, qml.device("qgen.statevector")), (3, n_wires, 3)
    ).to("cuda")
    inputs = np.random.default_rng(0).normal(size=(n_samples, n_wires))
    first, *others = (np.append(*output_and_gradient(model, inputs)) for _ in range(5))
    assert all(np.array_equal(first, each) for each in others)


def _layers(inputs, weights):
    wires = range(weights.shape[1])
    qml.AngleEmbedding(inputs, wires)
    qml.StronglyEntanglingLayers(weights, wires)
    return qml.probs([0, 1])


@needs_gpu
def test_a_fit_on_the_gpu_resumes_and_is_saved(tmp_path, monkeypatch):
    model, options = image_model().to("cuda"), {"train_shots": 100}
    whole = fitted(model, IMAGES, LABELS, **options)
    steps, step = iter(range(7)), torch.optim.Adam.step
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(torch.optim.Adam, "step", lambda self: (next(steps), step(self)))
        fitted(model, IMAGES, LABELS, checkpoint=tmp_path / "fit", **options)
    resumed = fitted(model, IMAGES, LABELS, checkpoint=tmp_path / "fit", **options)
    assert np.array_equal(resumed.model_.flat_weights(), whole.model_.flat_weights())
    qg.save(whole, tmp_path / "model.safetensors")
    on_cpu = qg.load(tmp_path / "model.safetensors")
    assert np.allclose(on_cpu.outputs(IMAGES), whole.outputs(IMAGES), atol=1e-4)


@needs_gpu
@pytest.mark.parametrize("way", ["jit", "torch.func", "stream", "no kernels"])
def test_a_qnode_on_cuda_tensors_matches_default_qubit(way, monkeypatch):
    def gradient(qnode, device):
        inputs = torch.tensor(ROWS, device=device)
        weights = torch.linspace(0, 5, 24, dtype=torch.float64, device=device).reshape(2, 4, 3)

        def cost(weights):
            return torch.stack(qnode(inputs, weights)).square().sum()

        if way == "torch.func":
            return torch.func.grad(cost)(weights).cpu()
        return torch.autograd.grad(cost(weights.requires_grad_()), weights)[0].cpu()

    expected = gradient(user_circuit("default.qubit"), "cpu")
    if way == "no kernels":
        monkeypatch.setattr(bridge, "checked_kernels", lambda *_: None)
    qnode = qg.jit(user_circuit()) if way == "jit" else user_circuit()
    with torch.cuda.stream(torch.cuda.Stream() if way == "stream" else None):
        assert all(torch.allclose(gradient(qnode, "cuda"), expected) for _ in range(3))


@pytest.mark.parametrize("case", ["qcnn", "images"])
def test_without_kernels_the_tensors_never_leave_their_device(case):
    """Meta tensors hold no data, so a copy to the CPU or a CPU operand raises, as on a GPU."""
    model, inputs, _ = CASES[case]()
    output = model.to("meta")(inputs)
    output.sum().backward()
    assert output.is_meta and all(p.grad.is_meta for p in model.parameters())
