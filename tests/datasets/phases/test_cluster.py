import mpmath
import numpy as np
import pandas as pd
import pytest
from support import chain_energy, cluster_hamiltonian, published, slow

from pennylane_qgen.datasets import ClusterPhases, IsingPhases
from pennylane_qgen.datasets.phases import cluster, state_cache
from pennylane_qgen.states import free_fermions

ON_BOUNDARIES = [(1, 0), (-1, 0), (0, 1), (0, -1), (2, 1), (-2, 1), (1, 1), (3, 2), (1, -2)]
COUPLINGS = np.vstack(
    [np.random.default_rng(0).uniform(-4, 4, (12, 2)), ON_BOUNDARIES, [(0, 0), (3, 0), (0.4, 0)]]
)


@pytest.mark.parametrize("boundary", ["open", "periodic"])
@pytest.mark.parametrize("n", [3, 4, 7, 8])
def test_ground_states_match_exact_diagonalization(n, boundary):
    task = ClusterPhases(n, boundary)
    vectors, energies = task.ground_states(COUPLINGS).to_vectors(), task.energies(COUPLINGS)
    for pair, vector, energy in zip(COUPLINGS, vectors, energies, strict=True):
        matrix = cluster_hamiltonian(*pair, n, boundary).sparse_matrix(range(n)).toarray().real
        levels, exact = np.linalg.eigh(matrix)
        assert energy == pytest.approx(levels[0], abs=1e-11)
        assert np.linalg.norm(matrix @ vector - levels[0] * vector) < 1e-9
        if levels[1] - levels[0] > 1e-7:
            assert abs(exact[:, 0] @ vector) == pytest.approx(1, abs=1e-9)


def test_published_labels():
    table = pd.read_csv(published("reference/phase_labels.csv"))
    assert np.array_equal(ClusterPhases(8).phases(table[["j1", "j2"]]), table["phase"])


def test_published_periodic_states():
    file = np.load(published("reference/periodic_8q.npz"))
    states = ClusterPhases(8, "periodic").ground_states(file["couplings"])
    assert np.allclose(states.fidelities(file["vectors"]).diagonal(), 1, atol=1e-9)


def test_labels_count_the_roots_inside_the_unit_circle():
    couplings = np.random.default_rng(1).uniform(-4, 4, (500, 2))
    for (j1, j2), label in zip(couplings, ClusterPhases(4).phases(couplings), strict=True):
        inside = np.sum(np.abs(np.roots([j2, j1, 1])) < 1)
        assert label == {2: 0, 1: 1 if j1 > 0 else 2, 0: 3}[inside]


@pytest.mark.parametrize(
    ("j1", "j2"), [(0.7, 3.9), slow(3.9, 3.8), slow(0.5, -3.7), slow(4.0, 0.0)]
)
def test_edge_modes_below_rounding_match_high_precision(j1, j2):
    n = 30
    with mpmath.workdps(50):
        # Newton's iteration converges to the orthogonal factor of M.
        polar = mpmath.matrix((np.eye(n) + j1 * np.eye(n, k=1) + j2 * np.eye(n, k=2)).tolist())
        for _ in range(10):
            inverse = mpmath.inverse(polar).T
            scale = mpmath.sqrt(mpmath.mnorm(inverse, "f") / mpmath.mnorm(polar, "f"))
            polar = (scale * polar + inverse / scale) / 2
    expected = -np.array(polar.tolist(), float)
    assert np.allclose(free_fermions.ground_state(j1, j2, n, "open")[1], expected, atol=1e-8)


@pytest.mark.parametrize(
    ("n", "boundary", "n_states"),
    [(32, "open", 12), (32, "periodic", 4), (128, "open", 3), (1024, "open", 1)],
)
def test_long_chains_have_the_exact_energy(n, boundary, n_states):
    task = ClusterPhases(n, boundary)
    couplings = task.sample_couplings(n_states, seed=n)
    if (n, boundary) == (32, "open"):
        couplings = np.vstack([couplings, ON_BOUNDARIES])
    chains = task.ground_states(couplings).to_mps()
    for pair, chain, exact in zip(couplings, chains, task.energies(couplings), strict=True):
        energy = chain_energy(chain, cluster_hamiltonian(*pair, n, boundary))
        assert energy == pytest.approx(exact, rel=1e-5)


@pytest.mark.parametrize("n", [6, 32])
def test_a_seed_decides_a_sample(n):
    first, again, other = (dict(ClusterPhases(n).sample(3, seed)[0].arrays()) for seed in (0, 0, 1))
    np.testing.assert_equal(first, again)
    assert not np.allclose(first["parameters"], other["parameters"])


def test_sampling_is_uniform_or_balanced():
    task = ClusterPhases(4)
    shares = np.bincount(task.phases(task.sample_couplings(20_000, seed=0))) / 20_000
    assert np.allclose(shares, [0.453, 0.242, 0.242, 0.0625], atol=0.012)
    assert sorted(np.bincount(ClusterPhases(4, balanced=True).sample(22, seed=0)[1])) == [
        5,
        5,
        6,
        6,
    ]


def test_the_cache_is_keyed_by_every_setting_and_survives_damage(monkeypatch, tmp_path):
    monkeypatch.setattr(cluster, "_CACHED_SITES", 1)
    monkeypatch.setenv("QGEN_CACHE", str(tmp_path))
    expected = dict(ClusterPhases(17).sample(2, seed=0)[0].arrays())
    (file,) = (tmp_path / "states").iterdir()
    with monkeypatch.context() as patch:
        patch.setattr(ClusterPhases, "_solve", None)
        np.testing.assert_equal(dict(ClusterPhases(17).sample(2, seed=0)[0].arrays()), expected)
    file.write_bytes(file.read_bytes()[:100])
    np.testing.assert_equal(dict(ClusterPhases(17).sample(2, seed=0)[0].arrays()), expected)
    for task in (ClusterPhases(18), ClusterPhases(17, "periodic"), ClusterPhases(17, cutoff=1e-2)):
        task.sample(2, seed=0)
    assert len(list(file.parent.iterdir())) == 4
    monkeypatch.setattr(state_cache, "MOST_BYTES", 2 * file.stat().st_size)
    ClusterPhases(17).sample(2, seed=1)
    assert sum(each.stat().st_size for each in file.parent.iterdir()) <= state_cache.MOST_BYTES


@pytest.mark.parametrize("field", [0.0, 0.3, 1.0, 1.7])
def test_ising_chain(field):
    task = IsingPhases(6)
    bonds = (cluster_hamiltonian(1, 0, 6, "open") - cluster_hamiltonian(0, 0, 6, "open")).matrix()
    matrix = bonds + field * cluster_hamiltonian(0, 0, 6, "open").matrix()
    vector, lowest = task.ground_states([field]).to_vectors()[0], np.linalg.eigvalsh(matrix)[0]
    assert task.energies([field])[0] == pytest.approx(lowest)
    assert np.allclose(matrix @ vector, lowest * vector)
    assert task.phases([field])[0] == (field >= 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ClusterPhases(1), "at least 2"),
        (lambda: ClusterPhases(10**6), "limited to 4096"),
        (lambda: ClusterPhases(8, "ring"), "'open', 'periodic'"),
        (lambda: ClusterPhases(8).sample(0), "at least 1"),
        (lambda: ClusterPhases(16).sample(10**9), "memory"),
        (lambda: ClusterPhases(8).phases([[1, 2, 3]]), r"shape \(N, 2\)"),
        (lambda: ClusterPhases(8).ground_states([[1, np.inf]]), "finite"),
        (lambda: IsingPhases(8).ground_states([-1]), "negative"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
