import numpy as np
import pytest
import torch
from support import output_and_gradient

import pennylane_qgen as qg

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

CASES = {
    "qgen.statevector": lambda: (
        qg.models.PhaseQCNN(8),
        qg.datasets.ClusterPhases(8).sample(5, 0)[0],
    ),
    "qgen.mps": lambda: (qg.models.PhaseQCNN(18), qg.datasets.ClusterPhases(18).sample(2, 0)[0]),
    "images": lambda: (
        qg.models.QuanvNet((1, 12, 12), 3, "small"),
        np.random.default_rng(0).random((4, 1, 12, 12)),
    ),
}


@needs_gpu
@pytest.mark.parametrize("case", CASES)
def test_a_model_on_the_gpu_matches_the_cpu(case):
    model, inputs = CASES[case]()
    expected = output_and_gradient(model, inputs)
    assert model.to("cuda")(inputs).is_cuda
    for result, exact in zip(output_and_gradient(model, inputs), expected, strict=True):
        assert np.allclose(result, exact, atol=1e-3)


@needs_gpu
def test_training_on_the_gpu():
    data = qg.datasets.ClusterPhases(6).sample(8, seed=0)
    clf = qg.Classifier(qg.models.PhaseQCNN(6).to("cuda"), seed=0).fit(*data)
    assert clf.model_.weights.is_cuda
    assert clf.score(*data) == 1


@pytest.mark.parametrize("case", ["qgen.statevector", "images"])
def test_the_dense_path_never_leaves_the_tensors_device(case):
    """Meta tensors hold no data, so a copy to the CPU or a CPU operand raises, as on a GPU."""
    model, inputs = CASES[case]()
    output = model.to("meta")(inputs)
    output.sum().backward()
    assert output.is_meta and all(p.grad.is_meta for p in model.parameters())
