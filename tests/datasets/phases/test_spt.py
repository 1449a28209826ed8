import numpy as np
import pennylane as qml
import pytest
from support import chain_energy

from pennylane_qgen.datasets import SPTPhases


def hamiltonian(n, h1, h2):
    terms = [-h1 * qml.X(j) for j in range(n)]
    terms += [-h2 * qml.X(j) @ qml.X(j + 1) for j in range(n - 1)]
    return qml.sum(*terms, *(-qml.Z(j) @ qml.X(j + 1) @ qml.Z(j + 2) for j in range(n - 2)))


@pytest.mark.parametrize("n", [7, 8])
@pytest.mark.parametrize(
    "couplings", [(0.0, 0.0), (0.5, 0.42), (1.5, 1.0), (0.3, -1.5), (1.2, -1.5)]
)
def test_a_state_is_lowest_and_symmetric(n, couplings):
    matrix = qml.matrix(hamiltonian(n, *couplings))
    (state,) = SPTPhases(n).ground_states(couplings).vectors
    assert np.allclose(matrix @ state, np.linalg.eigvalsh(matrix)[0] * state)
    for first in (0, 1):
        flip = qml.matrix(qml.prod(*map(qml.X, range(first, n, 2))), wire_order=range(n))
        assert abs(state @ flip @ state) == pytest.approx(1)


@pytest.mark.parametrize(("n", "h1"), [(12, 1.0), (18, 0.4)])
def test_the_solvable_line_is_one_of_free_fermions(n, h1):
    exact = -np.linalg.svd(h1 * np.eye(n) + np.eye(n, k=2), compute_uv=False).sum()
    (chain,) = SPTPhases(n).ground_states([h1, 0]).to_mps()
    assert chain_energy(chain, hamiltonian(n, h1, 0)) == pytest.approx(exact, rel=1e-7)


def test_the_boundaries_pass_through_the_known_transitions():
    task = SPTPhases(4, solvable=True)
    # Free fermions give the first, and Cong et al. the second.
    assert task.phases([[0.999, 0], [1.001, 0]]).tolist() == [0, 1]
    assert task.phases([[0.5, 0.423 - 0.003], [0.5, 0.423 + 0.003]]).tolist() == [0, 1]
    assert task.phases([[0.5, -1.0], [0.5, -1.1]]).tolist() == [0, 2]
    assert not task.sample_couplings(20, seed=0)[:, 1].any()
    with pytest.raises(ValueError, match="h₁ up to"):
        task.phases([2, 0])
