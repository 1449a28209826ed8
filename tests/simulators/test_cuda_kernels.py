"""The CUDA kernels against default.qubit: on a GPU, or else compiled for the CPU."""

import ctypes
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pennylane as qml
import pytest
import torch
from random_circuits import assert_matches_default_qubit
from support import seeds, value_and_gradient

from pennylane_qgen.simulators.bridges import torch as torch_bridge
from pennylane_qgen.simulators.cuda import bridge, checking, core, driver

HAS_GPU = torch.cuda.is_available()
pytestmark = pytest.mark.skipif(
    not (HAS_GPU or (sys.platform == "linux" and shutil.which("c++"))),
    reason="needs a CUDA device, or a C++ compiler on Linux",
)


class KernelsOnCpu:
    def __init__(self, dtype, folder):
        (folder / "kernels.cu").write_text(driver.source(dtype), "utf-8")
        shim, library = Path(__file__).with_name("cuda_on_cpu.h"), folder / "kernels.so"
        flags = ["-std=c++17", "-O1", "-shared", "-fPIC", "-fno-strict-aliasing", "-xc++"]
        subprocess.run(["c++", *flags, shim, "-I", folder, "-o", library], check=True)
        self.library = ctypes.CDLL(library)

    def launch(self, name, n_blocks, n_threads, n_bytes, fields):
        function = self.library[f"launch_{name}"]
        function.restype = ctypes.c_bool
        assert function(n_blocks, n_threads, n_bytes, driver.as_words(fields), len(fields))


@pytest.fixture(scope="module")
def kernels_on_cpu(tmp_path_factory):
    return cache(lambda _, dtype: KernelsOnCpu(dtype, tmp_path_factory.mktemp("kernels")))


@pytest.fixture(autouse=True)
def _torch_runs_the_cuda_kernels(monkeypatch, kernels_on_cpu):
    device = torch.device("cuda:0" if HAS_GPU else "cpu")
    if not HAS_GPU:
        monkeypatch.setattr(bridge, "checked_kernels", kernels_on_cpu)
    # Memory that no kernel has written must not pass for zeros.
    monkeypatch.setattr(core.CudaCore, "_empty", lambda self, *size: self._zeros(*size) + np.nan)
    monkeypatch.setattr(
        torch_bridge, "run", lambda call, *inputs: bridge.run_on_gpu(call, device, *inputs).cpu()
    )


@pytest.mark.parametrize("seed", range(140 if HAS_GPU else 35))
def test_random_circuits_match_default_qubit(seed):
    n_wires, batch = [1, 3, 4, 5, 6, 7, 8, 9, 10][seed % 9], [0, 1, 3, 37][seed % 4]
    assert_matches_default_qubit(seed, n_wires, min(batch, 2**11 >> n_wires), "torch")


@pytest.mark.parametrize(("n_wires", "batch"), [(4, 70), (7, 9), (11, 2), (12, 0)])
@pytest.mark.parametrize("seed", range(7) if HAS_GPU else seeds(1, 2))
@pytest.mark.parametrize("c_dtype", [np.complex64, np.complex128])
def test_a_block_of_threads_takes_several_tiles(monkeypatch, c_dtype, seed, n_wires, batch):
    monkeypatch.setattr(core, "_MOST_BLOCKS", 2 + seed % 2)
    atol = 3e-4 if c_dtype is np.complex64 else 1e-8
    seed += 5 * n_wires
    assert_matches_default_qubit(seed, n_wires, batch, "torch", atol=atol, c_dtype=c_dtype)


def on_both(circuit):
    return [qml.QNode(circuit, qml.device(name)) for name in ("qgen.statevector", "default.qubit")]


def assert_gradients_match(circuit, point, reduce=torch.sum):
    ours, theirs = (
        value_and_gradient(lambda x, q=q: reduce(q(x)), point, "torch") for q in on_both(circuit)
    )
    assert ours[0] == pytest.approx(theirs[0])
    assert np.allclose(ours[1], theirs[1])


def test_a_circuit_of_many_sweeps(monkeypatch):
    monkeypatch.setitem(core._TILE_BITS, torch.float64, 9)

    def circuit(weights):
        qml.StronglyEntanglingLayers(weights, range(11))
        qml.ctrl(qml.RY, range(10), [0, 1] * 5)(weights[0, 0, 0], 10)
        return qml.expval(qml.X(0) @ qml.Y(10) + qml.Z(5))

    assert_gradients_match(circuit, np.random.default_rng(0).normal(size=(2, 11, 3)))


@pytest.mark.parametrize("rows", [0, slice(None)])
@pytest.mark.parametrize("factor", [1, 1 + 2j])
def test_gradients_reach_the_input_state(rows, factor):
    def circuit(x):
        qml.StatePrep(factor * x[rows], [1, 0], normalize=True)
        qml.IsingXX(x[:, 0], [0, 1])
        return qml.probs([0])

    point = np.random.default_rng(0).normal(size=(3, 4))
    assert_gradients_match(circuit, point, lambda probs: probs[:, 0].sum())


@pytest.mark.parametrize(("n_matrix_wires", "n_wires"), [(1, 2), (3, 3), (3, 8), (5, 11)])
@pytest.mark.parametrize("rows", [0, slice(None)])
def test_gradients_reach_a_matrix(n_matrix_wires, n_wires, rows):
    def circuit(x):
        qml.BasicEntanglerLayers(np.ones((1, n_wires)), range(n_wires))
        generator = (1 + 2j) * x[rows]
        matrix = torch.linalg.matrix_exp(generator - generator.mH)
        qml.QubitUnitary(matrix, [1, 0, 2, 10, 6][:n_matrix_wires])
        return qml.expval(qml.Y(1))

    size = 2**n_matrix_wires
    assert_gradients_match(circuit, np.random.default_rng(0).normal(size=(2, size, size)))


@pytest.mark.parametrize("vectorize", [False, True])
def test_jacobians_and_second_derivatives(vectorize):
    def circuit(w):
        qml.Rot(*w, wires=0)
        qml.CRY(w[0] * w[1], [0, 1])
        return qml.probs([1])

    point = torch.tensor([0.3, 1.1, -0.7], dtype=torch.float64)
    ours, theirs = on_both(circuit)
    jacobian, hessian = torch.autograd.functional.jacobian, torch.autograd.functional.hessian
    assert torch.allclose(jacobian(ours, point, vectorize=vectorize), jacobian(theirs, point))
    assert torch.allclose(
        hessian(lambda w: ours(w)[0], point), hessian(lambda w: theirs(w)[0], point)
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_sound_kernels_pass_their_check(monkeypatch, kernels_on_cpu, dtype):
    if not HAS_GPU:
        monkeypatch.setattr(checking, "kernels_for", kernels_on_cpu)
    device = torch.device("cuda:0" if HAS_GPU else "cpu")
    with torch.inference_mode():
        assert checking.checked_kernels.__wrapped__(device, dtype) is not None


@pytest.mark.skipif(HAS_GPU, reason="breaks the kernels that are compiled for the CPU")
@pytest.mark.parametrize("fault", ["forward", "backward", "unbuild", "measure", "error"])
def test_faulty_kernels_are_not_used(monkeypatch, kernels_on_cpu, fault):
    device = torch.device("cpu")
    sound = kernels_on_cpu(device, torch.float64)

    class Faulty:
        def launch(self, name, *arguments):
            if fault == "error":
                raise RuntimeError("CUDA failed.")
            if name != fault:
                sound.launch(name, *arguments)

    monkeypatch.setattr(checking, "kernels_for", lambda *_: Faulty())
    with pytest.warns(UserWarning, match="failed their check"):
        assert checking.checked_kernels.__wrapped__(device, torch.float64) is None
