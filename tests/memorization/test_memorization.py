import sys

import cvxpy
import numpy as np
import pennylane as qml
import pytest
from support import random_vectors

import pennylane_qgen as qg
from pennylane_qgen.memorization import (
    BrickworkSnapshots,
    MPSCircuit,
    Preparation,
    SolverError,
    find_mixtures,
    gram_matrix,
    memorize,
)

RNG = np.random.default_rng(0)
TARGETS = RNG.normal(size=20)
SMALL = random_vectors(3, 2)


def ground_states(n_qubits, n=20):
    return qg.datasets.ClusterPhases(n_qubits).sample(n, seed=0)[0]


def mixed_states(n_states, n_qubits):
    parts = random_vectors(2 * n_states, n_qubits, seed=1).reshape(n_states, 2, -1)
    return np.einsum("k,ski,skj->sij", [0.7, 0.3], parts, parts.conj())


def all_zeros(state, rng):
    return [Preparation.from_operations([], state.n_qubits)]


@pytest.mark.parametrize(
    ("n_qubits", "method"), [(8, "swap"), (32, "swap"), (8, "pqc"), (20, "pqc")]
)
def test_random_targets_on_20_ground_states(n_qubits, method):
    states = ground_states(n_qubits)
    assert np.abs(memorize(states, TARGETS, method).predict(states) - TARGETS).max() < 1e-6


def test_the_observable_as_a_matrix_on_pure_and_mixed_states():
    pure = np.einsum("si,sj->sij", SMALL, SMALL.conj())
    for states, matrices in [(SMALL, pure), (mixed_states(3, 2), mixed_states(3, 2))]:
        result = memorize(states, TARGETS[:3])
        assert np.allclose(np.einsum("ij,sji->s", result.matrix(), matrices), TARGETS[:3])
        assert np.allclose(result.predict(SMALL), result.predict(pure))
        assert result.condition_number == pytest.approx(np.linalg.cond(gram_matrix(states)))


@pytest.mark.parametrize(
    ("states", "device"), [(SMALL, "qgen.statevector"), (mixed_states(3, 2), "default.mixed")]
)
def test_swap_test_circuits_give_the_gram_matrix(states, device):
    exact = gram_matrix(states)
    assert np.allclose(gram_matrix(states, qdevice=device), exact)
    for qdevice in (None, device):
        assert (
            0
            < np.abs(gram_matrix(states, shots=10_000, qdevice=qdevice, seed=0) - exact).max()
            < 0.04
        )


@pytest.mark.thorough
def test_theorem_2_by_running_its_circuit_on_20_ground_states():
    states = ground_states(6)
    result = memorize(states, TARGETS, "pqc")
    assert result.n_wires == 6 + 5
    assert np.abs(result.predict(states, qdevice="default.qubit") - TARGETS).max() < 1e-6


@pytest.mark.parametrize("n_states", [1, 2, 3])
def test_theorem_2_on_qiskit_with_shots(n_states):
    result = memorize(SMALL[:n_states], TARGETS[:n_states], "pqc")
    values, errors = result.estimate(SMALL[:n_states], 20_000, qdevice="qiskit.aer", seed=0)
    assert (np.abs(values - TARGETS[:n_states]) < 4 * errors).all() and errors.max() < 0.02


def test_only_the_parameters_of_theorem_2_depend_on_the_targets():
    def gates(targets):
        circuit = memorize(np.eye(4)[:3], targets, "pqc").circuit(range(4))
        return [(op.name, op.wires) for op in circuit.decomposition()]

    assert gates([1, 0, 0]) == gates([0.3, -2, 1]) == gates([0, 0, 0])


@pytest.mark.parametrize("method", ["swap", "pqc"])
def test_shot_estimates_are_unbiased_and_their_variance_falls_as_one_over_shots(method):
    result, copies = memorize(SMALL, [1, -1, 0.5], method), np.repeat(SMALL[:1], 4000, 0)
    variances = []
    for shots in (100, 1600):
        values, errors = result.estimate(copies, shots, seed=shots)
        assert abs(values.mean() - 1) < 3.5 * errors.mean() / np.sqrt(4000)
        assert values.std() == pytest.approx(errors.mean(), rel=0.05)
        variances.append(values.var())
    assert variances[0] / variances[1] == pytest.approx(16, rel=0.1)
    assert result.estimate(copies, result.shots_needed(0.05), seed=0)[0].std() < 0.052
    values, errors = result.estimate(SMALL, 3000, qdevice="qgen.statevector", seed=0)
    assert (np.abs(values - [1, -1, 0.5]) < 4 * errors).all()


class Paid(qml.devices.DefaultQubit):
    name = "mock.qpu"

    def execute(self, circuits, execution_config=None):
        raise AssertionError("a circuit was sent")


@pytest.mark.parametrize(("method", "n_circuits"), [("swap", 9), ("pqc", 3)])
def test_an_estimate_is_priced_whole_before_a_circuit_is_sent(method, n_circuits):
    result, error = memorize(SMALL, [1, -1, 0.5], method), qg.devices.BudgetError
    with qg.devices.budget(2), pytest.raises(error, match=f"{n_circuits} circuits"):
        result.estimate(SMALL, 3000, qdevice=Paid(wires=5), seed=0)


@pytest.mark.filterwarnings("ignore:Setting shots on device")
@pytest.mark.parametrize("method", ["swap", "pqc"])
def test_a_devices_own_shots_count_as_noise_and_follow_the_seed(method):
    with pytest.raises(ValueError, match="more shots"):
        memorize(SMALL, [1, 2, 3], method, qdevice=qml.device("default.qubit", 5, shots=4))
    result, device = memorize(SMALL, [1, 2, 3], method), qml.device("default.qubit", 5, shots=100)
    first, again, other = (result.predict(SMALL, qdevice=device, seed=k) for k in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize(
    "protocol", [MPSCircuit(1), MPSCircuit(2), MPSCircuit(3), BrickworkSnapshots()], ids=repr
)
def test_a_preparations_circuit_gives_its_state(protocol):
    state = qg.States.from_vectors(random_vectors(1, 5))
    for preparation in protocol(state, np.random.default_rng(0)):
        tape = qml.tape.QuantumScript(preparation.operations, [qml.state()])
        vector = qml.execute([tape], qml.device("default.qubit", wires=5))[0]
        assert preparation.state.fidelities(vector).item() == pytest.approx(1)


def test_snapshots_lean_towards_the_state_as_theory_says():
    state = qg.States.from_vectors(SMALL[0])
    snapshots = BrickworkSnapshots(400, 1)(state, np.random.default_rng(0))
    # For Haar-random U in dimension d, the mean fidelity is 2 / (d + 1).
    assert state.fidelities([each.state for each in snapshots]).mean() == pytest.approx(
        0.4, abs=0.035
    )


def test_the_two_cases_of_section_iv_2():
    states = ground_states(6, 10)
    kappa = np.linalg.eigvalsh(gram_matrix(states))[0]
    found = find_mixtures(states, [all_zeros, MPSCircuit(8)], kappa)
    assert found.feasible and np.linalg.svd(found.matrix)[1][-1] >= kappa * (1 - 1e-6)
    assert np.abs(found.alpha).sum() <= 10.01
    hopeless = find_mixtures(states, [all_zeros] * 2, kappa)
    assert not hopeless.feasible and hopeless.alpha is None
    with pytest.raises(ValueError, match="infeasible"):
        memorize(states, TARGETS[:10], "pqc", approximation=hopeless)


def test_the_least_weights_and_the_limit_on_the_norm():
    def twice(kappa, norm):
        return find_mixtures(np.eye(4)[:3], [MPSCircuit(), MPSCircuit()], kappa, norm=norm)

    assert np.allclose(twice(0.6, "l2").alpha, 0.3, atol=1e-5)
    assert np.allclose(twice(0.6, "l1").alpha.sum(1), 0.6, atol=1e-5)
    assert twice(2.9, "l1").feasible and not twice(3.1, "l1").feasible
    # Two states of fidelity 0.36: ‖Ŵ‖ ≤ 2 allows κ up to 2 · 0.64 / 1.36 = 0.94.
    pair = [[1, 0], [0.6, 0.8]]
    assert [find_mixtures(pair, [MPSCircuit()], k).feasible for k in (0.93, 0.95)] == [True, False]


@pytest.mark.parametrize("seed", range(4))
def test_a_kappa_out_of_reach_is_infeasible_and_not_a_failure(seed):
    states = qg.datasets.ClusterPhases(6).sample(6, seed=seed)[0]
    protocols = [MPSCircuit(1), MPSCircuit(2), BrickworkSnapshots(2)]
    answers = [find_mixtures(states, protocols, kappa).feasible for kappa in (0.01, 1, 3, 5, 6.1)]
    assert answers == sorted(answers, reverse=True) and answers[0] and not answers[-1]


def test_mixtures_feed_the_circuit():
    states = random_vectors(3, 3)
    found = find_mixtures(states, [MPSCircuit(1), BrickworkSnapshots(2)], 0.05, norm="l2")
    result = memorize(states, TARGETS[:3], "pqc", approximation=found)
    assert len(result.z) == 9
    assert np.allclose(result.predict(states, qdevice="default.qubit"), TARGETS[:3])


def test_a_solver_failure_is_not_infeasibility(monkeypatch):
    solve = cvxpy.Problem.solve
    monkeypatch.setattr(cvxpy.Problem, "solve", lambda self, **kw: solve(self, **kw, max_iter=1))
    with pytest.raises(SolverError):
        find_mixtures(SMALL, [MPSCircuit()], 0.1)
    monkeypatch.setitem(sys.modules, "cvxpy", None)
    with pytest.raises(ImportError, match=r"pennylane-qgen\[sdp\]"):
        find_mixtures(SMALL, [MPSCircuit()], 0.1)


def test_bad_input():
    near = qg.States.from_vectors([*SMALL, 1j * SMALL[1] + 1e-5], normalize=True)
    # Four states on one great circle of a qubit span only three dimensions.
    circle = [[np.cos(t), np.sin(t)] for t in (0, 0.7, 1.5, 2.4)]
    for call, message in [
        (lambda: memorize(SMALL[[0, 1, 0]], [1, 2, 3]), "states 0 and 2 are duplicates"),
        (lambda: memorize(near, [1, 2, 3, 4], "pqc"), "states 1 and 3"),
        (lambda: memorize(circle, [1, 2, 3, 4]), "states 0, 1, 2, 3.* linearly dependent"),
        (lambda: memorize(SMALL, [1, 2, 3], "pqc", approximation=all_zeros), "approximations"),
        (lambda: memorize(SMALL, [1, 2, 3], shots=4), "more shots"),
        (lambda: memorize(SMALL, [1, 2]), "3 states"),
        (lambda: memorize(SMALL, [1, 2, np.nan]), "finite"),
        (lambda: memorize(2 * mixed_states(3, 2), [1, 2, 3]), "not a density matrix"),
        (lambda: memorize(SMALL, [1, 2, 3]).predict(random_vectors(1, 3)), "number of qubits"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
