from functools import reduce

import numpy as np
import pytest
import quimb.tensor as qtn
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import random_chain, random_vectors

import pennylane_qgen as qg
from pennylane_qgen import States


def contracted(chain):
    vector = reduce(lambda a, b: np.tensordot(a, b, 1), chain).ravel()
    return vector / np.linalg.norm(vector)


@settings(max_examples=25)
@given(st.integers(1, 7), st.integers(1, 5), st.integers(0, 999))
def test_chains_in_any_gauge_keep_their_amplitudes_and_overlaps(n_qubits, bond, seed):
    rng = np.random.default_rng(seed)
    chains = [random_chain(n_qubits, bond, rng) for _ in range(3)]
    vectors = np.array([contracted(chain) for chain in chains])
    states = States.from_mps(chains, normalize=True)
    assert np.allclose(states.to_vectors(), vectors)
    assert np.allclose(states.overlaps(), vectors.conj() @ vectors.T)
    assert np.allclose(states.overlaps(vectors[:2]), vectors.conj() @ vectors[:2].T)
    assert np.allclose(States.from_mps(States.from_vectors(vectors).to_mps()).to_vectors(), vectors)


def test_a_long_unnormalized_chain_does_not_overflow():
    states = States.from_mps([random_chain(2000, 3, np.random.default_rng(0))], normalize=True)
    assert np.allclose(states.overlaps(), 1)


def test_quimb_states_keep_their_amplitudes():
    chain = qtn.MPS_rand_state(5, 3, seed=0, dtype=complex)
    expected = chain.to_dense().ravel()
    chain.permute_arrays("prl")
    chain.equalize_norms_(1.0)
    assert np.allclose(States.from_quimb(chain).to_vectors()[0], expected)
    with pytest.raises(ValueError, match="open chains"):
        States.from_quimb(qtn.MPS_rand_state(5, 3, cyclic=True))


@pytest.mark.parametrize("n_qubits", [4, 18])
def test_indexing_keeps_each_state_with_its_couplings(n_qubits):
    task = qg.datasets.ClusterPhases(n_qubits)
    states, _ = task.sample(4, seed=0)
    for index in (1, -1, slice(1, 3), [3, 0], torch.tensor([2, 2]), np.arange(4) % 2 == 0):
        part = states[index]
        again = task.ground_states(part.origin.parameters)
        assert np.allclose(part.fidelities(again).diagonal(), 1)
    assert len(States.concatenate(list(states))) == 4
    assert len(states[np.nonzero([1, 0, 1, 1])]) == 3
    for index in 4, [[0, 1]], (0, 1):
        with pytest.raises(IndexError):
            states[index]


def test_the_batch_owns_its_amplitudes():
    vectors = np.eye(2)
    states = States.from_vectors(vectors)
    vectors[:] = states.to_vectors()[:] = 7
    assert np.array_equal(states.to_vectors(), np.eye(2))


@pytest.mark.parametrize(
    "make",
    [
        lambda: States.from_vectors(random_vectors(2, 3)),
        lambda: States.from_mps([random_chain(5, 3, np.random.default_rng(0))], normalize=True),
        lambda: qg.datasets.ClusterPhases(2).sample(2, seed=0)[0],
        lambda: qg.datasets.ClusterPhases(20, "periodic").sample(2, seed=0)[0],
    ],
)
def test_files_hold_every_bit(make, tmp_path):
    states, path = make(), tmp_path / "states.safetensors"
    states.save(path)
    np.testing.assert_equal(dict(States.load(path).arrays()), dict(states.arrays()))
    whole = path.read_bytes()
    path.write_bytes(whole[:-9])
    with pytest.raises(ValueError, match="truncated"):
        States.load(path)
    path.write_bytes(whole[:-400] + bytes(400))
    with pytest.raises(ValueError, match="corrupt"):
        States.load(path)


@pytest.mark.parametrize(
    ("vectors", "message"),
    [
        ([[1, 1]], "state 0 has norm 1.41"),
        ([[1, 0], [0, 0]], "state 1 is all zeros"),
        ([[np.nan, 0]], "finite"),
        ([[1, 0, 0]], "power of two"),
        (np.empty((0, 4)), "empty"),
        ([[1, 0], [1, 0, 0, 0]], "differ in size"),
        ([["a", "b"]], "numbers"),
    ],
)
def test_bad_vectors_are_refused(vectors, message):
    with pytest.raises(ValueError, match=message):
        States.from_vectors(vectors)


def test_bad_chains_are_refused():
    up = np.array([1.0, 0]).reshape(1, 2, 1)
    for chains, message in [
        ([[up, 2 * up]], "norm 2"),
        ([[up, 0 * up]], "all zeros"),
        ([[up, up], [up]], "state 1 has 1 qubits"),
        ([[up, np.ones((2, 2, 1))]], "tensor 1 of state 0"),
        ([], "empty"),
    ]:
        with pytest.raises(ValueError, match=message):
            States.from_mps(chains)
    with pytest.raises(MemoryError, match="60 qubits would take"):
        States.from_mps([[up] * 60]).to_vectors()
