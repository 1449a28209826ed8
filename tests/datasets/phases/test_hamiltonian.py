import sys

import numpy as np
import pennylane as qml
import pytest
from support import chain_energy, cluster_hamiltonian

from pennylane_qgen.datasets import ClusterPhases, HamiltonianPhases, XXZPhases
from pennylane_qgen.datasets.phases.diagonalization import sparse_ground_state
from pennylane_qgen.datasets.phases.dmrg import dmrg_ground_state


def task_of(n, hamiltonian, phase=lambda h: 0, **options):
    return HamiltonianPhases(n, hamiltonian, phase, [(0, 1)], ["a", "b"], **options)


def twisted(h):
    """Complex, with a long-range term and a constant."""
    bonds = [
        qml.X(j) @ qml.Y(j + 1) - 0.4 * qml.Z(j) @ qml.Z(j + 1) + h * qml.Y(j) for j in range(5)
    ]
    return qml.sum(*bonds, 0.3 * qml.X(0) @ qml.Z(4), 2.0 * qml.I(0))


def test_both_solvers_match_exact_diagonalization():
    levels, vectors = np.linalg.eigh(qml.matrix(twisted(0.7), wire_order=range(6)))
    task = task_of(6, twisted)
    sparse = task.energies([0.7])[0], task.ground_states([0.7])
    for energy, state in (sparse, dmrg_ground_state(twisted(0.7).pauli_rep, 6, 64)):
        assert energy == pytest.approx(levels[0], abs=1e-6)
        assert state.fidelities(vectors[:, 0]).item() == pytest.approx(1, abs=1e-6)


def test_a_ground_energy_of_zero_is_found():
    task = task_of(5, lambda h: qml.sum(*(qml.I(j) - qml.Z(j) for j in range(5))))
    assert task.energies([0.5])[0] == pytest.approx(0, abs=1e-10)


def test_a_long_chain_matches_the_free_fermion_energy():
    task = task_of(18, lambda h: cluster_hamiltonian(h, 0.5, 18, "open"))
    energy = chain_energy(task.ground_states([0.8]).to_mps()[0], task.hamiltonian(0.8))
    assert energy == pytest.approx(ClusterPhases(18).energies([0.8, 0.5])[0], rel=1e-7)


@pytest.mark.parametrize("n", [8, 18])
def test_xxz_chain_at_its_solvable_points(n):
    hopping = 4 * np.cos(np.pi * np.arange(1, n + 1) / (n + 1))
    expected = [-1.5 * (n - 1), hopping[hopping < 0].sum()]
    assert XXZPhases(n).energies([-1.5, 0.0]) == pytest.approx(expected, rel=1e-6)


def test_dmrg_parts_the_levels_beside_a_ferromagnet():
    """The whole multiplet of the Heisenberg ferromagnet lies within 0.1 of the ground state."""
    terms = XXZPhases(12).hamiltonian(-0.995).pauli_rep
    exact, state = sparse_ground_state(terms, 12, [range(12)])
    energy, found = dmrg_ground_state(terms, 12, 256)
    assert energy == pytest.approx(exact, abs=1e-6)
    assert found.fidelities(state).item() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(("field", "parity"), [(0.0, 1), (0.3, 1), (-0.3, -1)])
def test_a_state_has_a_definite_parity(field, parity):
    """On an odd chain, the sign of the field picks the parity. With no field, the two tie."""
    terms = qml.sum(
        *(-qml.X(j) @ qml.X(j + 1) for j in range(4)), *(-field * qml.Z(j) for j in range(5))
    )
    signs = qml.matrix(qml.prod(*map(qml.Z, range(5)))).diagonal()
    lowest = np.linalg.eigvalsh(qml.matrix(terms))[0]
    for energy, state in (
        sparse_ground_state(terms.pauli_rep, 5, [range(5)]),
        dmrg_ground_state(terms.pauli_rep, 5, 64, [range(5)]),
    ):
        assert energy == pytest.approx(lowest, abs=1e-6)
        assert signs @ state.vectors[0] ** 2 == pytest.approx(parity)


def test_couplings_take_the_names_that_the_user_gave():
    assert task_of(6, twisted, lambda field: 0).coupling_names == ("field",)
    assert task_of(6, twisted, coupling_names=["B / J"]).coupling_names == ("B / J",)
    assert task_of(6, twisted, int).coupling_names == ("coupling 1",)


def test_bad_input(monkeypatch):
    for call, message in [
        (lambda: task_of(3, twisted).sample(1), "wires 0 to 2"),
        (lambda: task_of(3, lambda h: 1j * qml.X(0)).sample(1), "Hermitian"),
        (lambda: task_of(6, twisted, lambda h: "c").sample(1), "result of phase"),
        (lambda: task_of(6, twisted, balanced=True).sample(2), "no couplings in the b phase"),
        (lambda: task_of(6, twisted, parities=[[0, 1]]).sample(1), "changes the parity"),
        (lambda: task_of(6, twisted, parities=[[6]]), "a wire of parities"),
        (lambda: task_of(6, twisted, coupling_names="ab"), "each of the 1 couplings"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(RuntimeError, match="Raise max_bond"):
        dmrg_ground_state(twisted(0.7).pauli_rep, 6, 2)
    monkeypatch.setitem(sys.modules, "quimb.tensor", None)
    with pytest.raises(ImportError, match=r"pennylane-qgen\[dmrg\]"):
        XXZPhases(20).sample(1)
