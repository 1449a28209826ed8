import numpy as np
import pennylane as qml
import pytest

from pennylane_qgen.datasets import ANNNIPhases, IsingPhases


def test_the_axes_have_their_exact_energies_and_states():
    task, ising = ANNNIPhases(10), IsingPhases(10)
    fields = np.array([0.1, 1.0, 1.7])
    assert task.energies(np.c_[0 * fields, fields]) == pytest.approx(ising.energies(fields))
    # Nine bonds of first neighbours and eight of second. The antiphase breaks four of the nine.
    assert task.energies([[0.2, 0], [0.9, 0]]) == pytest.approx([-9 + 8 * 0.2, -1 - 8 * 0.9])
    even = np.bitwise_count(np.arange(2**10)) % 2 == 0
    assert task.ground_states([0.2, 0]).fidelities(even / 2**4.5).item() == pytest.approx(1)


def test_a_state_inside_the_plane():
    terms = [-0.4 * qml.Z(j) for j in range(7)] + [-qml.X(j) @ qml.X(j + 1) for j in range(6)]
    terms += [0.7 * qml.X(j) @ qml.X(j + 2) for j in range(5)]
    _, vectors = np.linalg.eigh(qml.matrix(qml.sum(*terms)))
    state = ANNNIPhases(7).ground_states([0.7, 0.4])
    assert state.fidelities(vectors[:, 0]).item() == pytest.approx(1)


def test_the_boundaries():
    task = ANNNIPhases(4)
    # The published curves give h = 0.6536 at κ = 0.2, and h = 0.7044 at κ = 1.
    below = np.array([[0, 0.999], [0.2, 0.653], [0.499, 0], [0.501, 0], [1, 0.704]])
    assert task.phases(below).tolist() == [0, 0, 0, 2, 2]
    assert (task.phases(below + np.array([0, 0.03])) == 1).all()
    assert np.mean(task.phases(task.sample_couplings(5000, seed=0)) == 1) == pytest.approx(
        0.78, abs=0.02
    )
    with pytest.raises(ValueError, match="κ from 0 to 1"):
        task.phases([-0.1, 1])


def test_sampling_the_solvable_axes():
    task = ANNNIPhases(4, solvable=True, balanced=True)
    couplings = task.sample_couplings(60, seed=0)
    assert ((couplings == 0).sum(1) == 1).all()
    assert np.bincount(task.phases(couplings)).tolist() == [20, 20, 20]
