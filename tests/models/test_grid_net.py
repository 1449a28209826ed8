import numpy as np
import pennylane as qml
import pytest
import torch
from support import output_and_gradient

import pennylane_qgen as qg
from pennylane_qgen.models import GridNet
from pennylane_qgen.templates import GridQCNN


def test_the_template_couples_neighbours_and_pools_cells_on_an_odd_grid():
    options = {"levels": 1, "shared": False}
    (size,) = GridQCNN.shape((2, 3), **options)
    gates = GridQCNN(np.arange(size), range(6), (2, 3), **options).decomposition()
    pairs = {name: [g.wires.labels for g in gates if g.name == name] for name in ("IsingZZ", "CRY")}
    assert sorted(pairs["IsingZZ"]) == [(0, 1), (0, 3), (1, 2), (1, 4), (2, 5), (3, 4), (4, 5)]
    assert sorted(pairs["CRY"]) == [(1, 0), (3, 0), (4, 0), (5, 2)]
    assert [int(gate.data[0]) for gate in gates] == list(range(size))
    assert GridQCNN.output_wires(list("abcdef"), (2, 3), 1) == ["a", "c"]


@pytest.mark.parametrize("noise", [None, qg.devices.depolarizing_noise(0.01, 0.03)])
def test_the_model_matches_a_dense_simulator(noise):
    device = qml.device("qgen.pauli", tolerance=1e-8)
    model, images = (
        GridNet((2, 3), 3, levels=2, noise=noise),
        np.random.default_rng(0).random((5, 6)),
    )
    dense = model.on_device("qgen.mixed" if noise else "default.qubit")
    for ours, theirs in zip(
        *(output_and_gradient(m, images) for m in (model.on_device(device), dense)), strict=True
    ):
        assert np.allclose(ours, theirs, atol=1e-6)


def test_bad_images_and_grids_are_refused():
    with pytest.raises(ValueError, match="white=255"):
        GridNet((2, 2), 2)(torch.full((1, 4), 255.0))
    with pytest.raises(ValueError, match="white is 16"):
        GridNet((2, 2), 2, white=16)(torch.full((1, 4), 0.9))
    with pytest.raises(ValueError, match=r"shape \(N, 2, 2\)"):
        GridNet((2, 2), 2)(np.zeros((1, 5)))
    with pytest.raises(ValueError, match="at most 3 levels"):
        GridNet((8, 8), 2, levels=4)
