import copy
import pickle
import tracemalloc

import numpy as np
import pennylane as qml
import pytest
import torch
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
from support import value_and_gradient

import pennylane_qgen as qg
from pennylane_qgen.models import QuantumKernel, quantum_kernel

# As many rows as features, so that x[j] could be mistaken for a row.
X, Y = np.random.default_rng(0).uniform(-2, 2, (2, 3, 3))
Y = Y[:2]


def iqp(x):
    qml.IQPEmbedding(x, range(3), n_repeats=2)


def one_row(x):
    for j in range(len(x)):
        qml.RY(np.tanh(x[j]), j)
    qml.CRX(x[0] * x[2], [2, 0])


def normalizing(x):
    qml.AngleEmbedding(x / np.linalg.norm(x), range(3))
    qml.CNOT([0, 1])


def branching(x):
    qml.H(2 if x[0] > 0 else 0)
    qml.RX(x[1], 1)


def amplitudes(x):
    qml.AmplitudeEmbedding(x, [2, 1], pad_with=0.5)


MAPS = [iqp, one_row, normalizing, branching, amplitudes]


def measured(feature_map, rows, measure):
    qnode = qml.QNode(lambda x: (feature_map(x), measure())[1], qml.device("default.qubit", 3))
    return np.array([qnode(row) for row in rows])


def fidelities(feature_map, left, right):
    bras, kets = (measured(feature_map, rows, qml.state) for rows in (left, right))
    return np.abs(bras.conj() @ kets.T) ** 2


@pytest.mark.parametrize("qdevice", [None, "lightning.qubit", "default.mixed"])
@pytest.mark.parametrize("feature_map", MAPS)
def test_fidelities_by_states_and_by_pairs(feature_map, qdevice):
    kernel = QuantumKernel(feature_map, 3, qdevice)
    assert np.allclose(kernel(X, Y), fidelities(feature_map, X, Y))
    assert np.allclose(kernel(X), fidelities(feature_map, X, X))
    assert kernel(X[0], Y[1]) == pytest.approx(fidelities(feature_map, X, Y)[0, 1])


@pytest.mark.parametrize("feature_map", MAPS)
def test_the_projected_kernel_compares_density_matrices(feature_map):
    def each_wire():
        return [qml.density_matrix(wire) for wire in range(3)]

    left, right = (measured(feature_map, rows, each_wire) for rows in (X, Y))
    distances = (np.abs(left[:, None] - right) ** 2).sum((2, 3, 4))
    kernel = QuantumKernel(feature_map, 3, kind="projected", gamma=0.7)
    assert np.allclose(kernel(X, Y), np.exp(-0.7 * distances))


def test_each_row_is_simulated_once_in_chunks(monkeypatch):
    monkeypatch.setattr("pennylane_qgen.models.quantum_kernel._CHUNK_AMPLITUDES", 32)
    rows, device = np.random.default_rng(1).normal(size=(10, 3)), qml.device("qgen.statevector")
    with qml.Tracker(device) as tracker:
        assert np.allclose(QuantumKernel(one_row, 3, device)(rows), fidelities(one_row, rows, rows))
    assert (tracker.totals["executions"], tracker.totals["batches"]) == (10, 3)


def test_shots_are_seeded_and_give_a_symmetric_matrix():
    first, again, other = (QuantumKernel(iqp, 3, shots=4000, seed=s)(X, X) for s in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert np.array_equal(first, first.T) and np.allclose(first, fidelities(iqp, X, X), atol=0.04)


def test_total_noise_leaves_nothing_to_tell_a_row_from_the_others():
    rows = np.random.default_rng(0).normal(size=(4, 3))
    matrix = QuantumKernel(iqp, 3, noise=qg.devices.depolarizing_noise(1.0))(rows)
    assert np.allclose(matrix, 1 / 8)


def test_noise_reaches_the_pair_circuits():
    noise = qml.NoiseModel({qml.noise.op_eq("RX"): qml.noise.partial_wires(qml.BitFlip, 0.5)})
    assert QuantumKernel(lambda x: qml.RX(x[0], 0), 1, noise=noise)([0], [0.1]) == pytest.approx(
        0.5
    )


def test_a_paid_device_gets_nothing_beyond_the_budget():
    class Paid(qml.devices.DefaultQubit):
        name = "paid"

    device, rows = Paid(3), np.random.default_rng(1).normal(size=(6, 3))
    with qml.Tracker(device) as tracker:
        with pytest.raises(qg.devices.BudgetError, match="21 circuits"):
            QuantumKernel(iqp, 3, device, shots=10, max_circuits=20)(rows)
        assert not tracker.totals
        QuantumKernel(iqp, 3, device, shots=10, max_circuits=21)(rows)
    assert tracker.totals["executions"] == 21


def test_it_is_searched_copied_and_pickled_inside_an_svc():
    rows = np.random.default_rng(2).uniform(-2, 2, (30, 3))
    svc = SVC(kernel=QuantumKernel(one_row, 3, qml.device("lightning.qubit", 3), kind="projected"))
    search = GridSearchCV(svc, {"kernel__gamma": [1e-9, 2]}, cv=2).fit(rows, rows[:, 1] > 0)
    assert search.best_params_ == {"kernel__gamma": 2} and search.best_score_ > 0.8
    best = search.best_estimator_
    for twin in clone(best.kernel), copy.deepcopy(best.kernel):
        assert np.allclose(twin(X), best.kernel(X))
    svc = SVC(kernel=QuantumKernel(qml.templates.AngleEmbedding, 3, best.kernel.qdevice))
    assert pickle.loads(pickle.dumps(svc)).kernel.n_wires == 3


@pytest.mark.parametrize("qdevice", [None, "default.mixed"])
def test_the_twin_is_the_kernel_of_the_one_qubit_gates(qdevice):
    def separable(x):
        for j in range(3):
            qml.RY(np.tanh(x[j]), j)

    twin = qg.auditing.WithoutEntanglement(SVC(kernel=QuantumKernel(one_row, 3, qdevice)))
    expected = SVC(kernel="precomputed").fit(fidelities(separable, X, X), [0, 1, 0])
    scores = twin.fit(X, [0, 1, 0]).decision_function(Y)
    assert np.allclose(scores, expected.decision_function(fidelities(separable, Y, X)))
    assert twin.circuit_counts_["removed_gates"] > 0


def test_refusals():
    with pytest.raises(ValueError, match="wires 0 to 1"):
        QuantumKernel(iqp, 2)(X)
    with pytest.raises(ValueError, match="must be alike"):
        QuantumKernel(iqp, 3)(X, Y[:, :2])
    with pytest.raises(ValueError, match="X"):
        QuantumKernel(iqp, 3)(X * np.nan)
    with pytest.raises(ValueError, match="kind"):
        QuantumKernel(iqp, 3, kind="gaussian")


def weighted(weights):
    def feature_map(x):
        qml.AngleEmbedding(weights * x, [0, 1], "Y")
        qml.CRZ(weights[0] * x[1], [0, 1])

    return feature_map


TRAINED = {
    "exact": {},
    "projected": {"kind": "projected", "gamma": 0.7},
    "on default.qubit": {"qdevice": "default.qubit"},
    "with noise": {"noise": qg.devices.depolarizing_noise(0.05)},
    "with shots": {"shots": 10**12, "seed": 0},
}


@pytest.mark.parametrize("name", TRAINED)
@pytest.mark.parametrize("interface", ["torch", "autograd"])
def test_gradients_in_the_weights_and_in_the_rows(name, interface):
    mix = np.random.default_rng(0).normal(size=(3, 3))
    point, direction = np.random.default_rng(1).normal(size=(2, 4, 2))

    def cost(point, options=TRAINED[name]):
        kernel, rows = qg.models.QuantumKernel(weighted(point[0]), 2, **options), point[1:]
        # Equal rows on the right must not be taken for the same ones.
        matrix = kernel(rows) + kernel(rows, qml.math.detach(rows) if is_traced(point) else fixed)
        return qml.math.sum(matrix * qml.math.convert_like(mix, matrix))

    def is_traced(point):
        return type(point) is not np.ndarray

    fixed, exact = point[1:], TRAINED[name] | {"shots": None}
    ends = [cost(point + step * direction, exact) for step in (1e-5, -1e-5)]
    gradient = value_and_gradient(cost, point, interface)[1]
    assert (gradient * direction).sum() == pytest.approx((ends[0] - ends[1]) / 2e-5, abs=1e-4)


def test_a_kernel_is_trained_and_then_serves_an_svc():
    X = np.random.default_rng(0).uniform(-1, 1, (24, 2))
    y, weights = np.sign(X[:, 0]), torch.tensor([0.3, 2.0], requires_grad=True)
    kernel = qg.models.QuantumKernel(lambda x: weighted(weights)(torch.as_tensor(x)), 2)
    optimizer, target = torch.optim.Adam([weights], 0.2), torch.tensor(np.outer(y, y))
    alignments = []
    for _ in range(12):
        optimizer.zero_grad()
        matrix = kernel(X)
        alignments.append((matrix * target).sum() / matrix.norm() / len(X))
        (-alignments[-1]).backward()
        optimizer.step()
    assert alignments[-1] > 2 * alignments[0]
    assert SVC(kernel=kernel).fit(X, y).score(X, y) > 0.9
    with torch.no_grad():
        assert type(kernel(X)) is np.ndarray and type(kernel(torch.tensor(X))) is torch.Tensor


def test_pairs_are_made_a_chunk_at_a_time(monkeypatch):
    monkeypatch.setattr(quantum_kernel, "_CHUNK_AMPLITUDES", 2**17)
    kernel = qg.models.QuantumKernel(lambda x: qml.RY(x.sum(), 0), 1, shots=10)
    rows = np.random.default_rng(0).normal(size=(120, 512))
    kernel(rows[:2])
    tracemalloc.start()
    assert np.allclose(kernel(rows).diagonal(), 1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    # The 7,260 pairs of rows take 60 MB.
    assert peak < 15e6


@pytest.mark.parametrize("shots", [None, 10**12])
def test_maps_that_read_values_are_stacked_only_where_their_gates_agree(shots):
    def angles_differ(x):
        qml.RY(float(x[0]) if x[1] > 0 else 0.3, 0)
        qml.StronglyEntanglingLayers(np.full((1, 2, 3), float(x[2])), [0, 1])

    def options_differ(x):
        qml.AngleEmbedding(x[:2], [0, 1], "X" if x[2] > 0 else "Y")

    rows = np.random.default_rng(0).normal(size=(6, 3))
    for feature_map in angles_differ, options_differ:
        states = np.array([qml.matrix(feature_map, [0, 1])(row)[:, 0] for row in rows])
        found = QuantumKernel(feature_map, 2, shots=shots, seed=0)(rows)
        assert np.allclose(found, abs(states.conj() @ states.T) ** 2, atol=1e-5)
