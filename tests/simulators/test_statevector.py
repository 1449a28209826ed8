import subprocess
import sys
from functools import partial

import jax
import numba
import numpy as np
import pennylane as qml
import pytest
import torch
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from random_circuits import as_cost, assert_matches_default_qubit
from support import assert_conforms, output_and_gradient, random_vectors, value_and_gradient

import pennylane_qgen as qg
from pennylane_qgen.simulators import compiling
from pennylane_qgen.simulators.statevector import core, slices


@settings(max_examples=80, phases=[Phase.generate])
@given(
    seed=st.integers(0, 10**6),
    n_wires=st.sampled_from([1, 2, 3, 4, 5, 8]),
    batch=st.sampled_from([0, 1, 3, 9, 19]),
    interface=st.sampled_from(["torch", "autograd", "torch.func"]),
)
def test_random_circuits_match_default_qubit(seed, n_wires, batch, interface):
    assert_matches_default_qubit(seed, n_wires, batch, interface)


# From 12 wires on, default.qubit mixes up the axes of a batch.
@pytest.mark.parametrize(("n_wires", "batch"), [(11, 0), (11, 3), (11, 5), (13, 0), (15, 0)])
def test_large_states_match_default_qubit(n_wires, batch):
    assert_matches_default_qubit(3 * n_wires + batch, n_wires, batch, "torch")


@pytest.mark.parametrize("others", [[], [qml.X(3) @ qml.Z(5), qml.Y(10)]])
def test_many_products_of_z_on_a_large_state(others):
    def circuit(weights):
        qml.StronglyEntanglingLayers(weights, range(11))
        words = [*others[:1], qml.Z(0), qml.Z(2) @ qml.Z(9), *others[1:], qml.Z(10), qml.I(4)]
        return [qml.expval(word) for word in words]

    point = np.random.default_rng(0).normal(size=(2, 11, 3))
    ours, theirs = (value_and_gradient(as_cost(q), point, "torch") for q in on_both(circuit))
    assert ours[0] == pytest.approx(theirs[0]) and np.allclose(ours[1], theirs[1])


@pytest.mark.parametrize("seed", range(21))
def test_many_sweeps_over_small_slices(seed, monkeypatch):
    monkeypatch.setattr(slices, "SLICE_WIRES", 3)
    monkeypatch.setattr(core, "_SMALL_WIRES", 3)
    monkeypatch.setattr(core, "_TILE_WIRES", 3)
    assert_matches_default_qubit(seed, 6 + seed % 4, [0, 2, 9][seed % 3], "autograd")


@pytest.mark.parametrize("seed", range(6))
def test_single_precision(seed):
    n_wires, batch = (4, 20) if seed else (11, 2)
    assert_matches_default_qubit(seed, n_wires, batch, "torch", atol=2e-4, c_dtype=np.complex64)


def on_both(circuit, **options):
    return [
        qml.QNode(circuit, qml.device(n), **options) for n in ("qgen.statevector", "default.qubit")
    ]


def test_pennylanes_own_templates():
    def circuit(weights):
        qml.AngleEmbedding(weights[:, 0, :2], wires=[2, 0, 1], rotation="Y")
        qml.StronglyEntanglingLayers(weights, wires=range(3), imprimitive=qml.CZ)
        qml.adjoint(qml.BasicEntanglerLayers(weights[0], wires=[1, 2, 0], rotation=qml.RY))
        qml.QFT(range(3))
        return qml.expval(qml.Z(1))

    point = np.random.default_rng(0).normal(size=(2, 3, 3))
    ours, theirs = (
        value_and_gradient(lambda w, q=q: q(w).sum(), point, "torch") for q in on_both(circuit)
    )
    assert ours[0] == pytest.approx(theirs[0])
    assert np.allclose(ours[1], theirs[1])


@pytest.mark.parametrize("interface", ["torch", "autograd"])
@pytest.mark.parametrize("batched_state", [False, True])
def test_gradients_reach_the_input_state(batched_state, interface):
    def circuit(x):
        qml.StatePrep(x[:, 0] + 1j * x[:, 1] if batched_state else x[0, 0], [1, 0], normalize=True)
        qml.IsingXX(x[:, 0, 0], [0, 1])
        return qml.probs([0])

    point = np.random.default_rng(0).normal(size=(3, 2, 4))
    ours, theirs = (
        value_and_gradient(lambda x, q=q: q(x)[:, 0].sum(), point, interface)
        for q in on_both(circuit)
    )
    assert np.allclose(ours[1], theirs[1])


def test_results_do_not_depend_on_the_number_of_threads():
    model, vectors, results = qg.models.PhaseQCNN(12), random_vectors(30, 12), []
    before = torch.get_num_threads()
    for n_threads in (1, 3):
        torch.set_num_threads(n_threads)
        results.append(output_and_gradient(model, vectors))
    torch.set_num_threads(before)
    np.testing.assert_equal(*results)


def test_shots_are_seeded_and_have_the_binomial_spread():
    def run(seed):
        @qml.set_shots(100)
        @qml.qnode(qml.device("qgen.statevector", seed=seed))
        def circuit():
            qml.RY(np.full(4000, 1.0), 0)
            return qml.expval(qml.Z(0))

        return circuit()

    assert np.array_equal(run(0), run(0))
    assert run(0).mean() == pytest.approx(np.cos(1), abs=0.005)
    assert run(1).std() == pytest.approx(np.sin(1) / 10, rel=0.05)


def test_dynamic_circuits():
    def circuit(x):
        qml.RX(x, 0)
        qml.CNOT([0, 1])
        qml.cond(qml.measure(0, reset=True), qml.RY)(x, 1)
        qml.H(0)
        qml.measure(0, postselect=1)
        return qml.probs([1])

    ours, theirs = on_both(circuit)
    assert np.allclose(ours(0.9), theirs(0.9))


def half(weights, wires, **options):
    return qg.templates.ConvLayer.compute_decomposition(weights / 2, wires, **options)


class HalfLayer(qg.templates.ConvLayer):
    compute_decomposition = staticmethod(half)


class SlowRX(qml.RX):
    compute_matrix = staticmethod(lambda theta: qml.RX.compute_matrix(theta / 3))


def amplitudes_on_untouched_wires(w):
    qml.RY(w[0], 1)
    qml.Barrier(range(3))
    qml.AmplitudeEmbedding(w, [2, 0], normalize=True)
    qml.CNOT([1, 0])
    return qml.expval(qml.X(0) @ qml.X(2) + qml.Z(0))


def unnamed_wires(w):
    qml.AngleEmbedding(w[:1], ["c", "b", "a"])
    qml.CRY(w[1], ["a", "b"])
    qml.RY(w[2], "a")
    return qml.probs()


def gates_then(measure, *gates):
    return lambda w: ([gate(w) for gate in gates], measure(w))[1]


def probs(w):
    return qml.probs([0, 1])


def spread(w):
    return qml.AngleEmbedding(w[:2], [0, 1], "Y")


def slow_ry(angle, wires):
    return qml.RY(angle / 2, wires)


DROP_INS = {
    "a subclassed template": gates_then(probs, lambda w: HalfLayer(w[np.arange(13) % 4], [0, 1])),
    "a subclassed gate": gates_then(probs, lambda w: SlowRX(w[0], 0)),
    "a list of features": gates_then(probs, lambda w: qml.IQPEmbedding([w[0], 2 * w[1]], [0, 1])),
    "a batch of layers": gates_then(
        probs, lambda w: qml.BasicEntanglerLayers(w.reshape(2, 1, 2), [0, 1])
    ),
    "a layer with a function for its rotation": gates_then(
        probs, lambda w: qml.BasicEntanglerLayers(w.reshape(2, 2), [0, 1], rotation=slow_ry)
    ),
    "a layer whose entangler has an angle": gates_then(
        probs,
        lambda w: qml.StronglyEntanglingLayers(
            w[np.arange(6) % 4].reshape(1, 2, 3), [0, 1], imprimitive=partial(qml.IsingXX, 0.7)
        ),
    ),
    "a power": gates_then(probs, spread, lambda w: qml.pow(qml.CRX(w[2], [0, 1]), 3)),
    "an evolution": gates_then(probs, lambda w: qml.evolve(0.7 * qml.X(0) @ qml.Y(1), w[0])),
    "a wide matrix": gates_then(probs, spread, lambda w: qml.GroverOperator(range(7)), spread),
    "an identity on no wire": gates_then(probs, spread, lambda w: qml.Identity()),
    "trainable coefficients": gates_then(
        lambda w: qml.expval(qml.Hamiltonian(w[2:], [qml.X(0), qml.Z(0) @ qml.X(1)])), spread
    ),
    "a constant term": gates_then(lambda w: qml.expval(2 * qml.I(0) + qml.X(1)), spread),
    "a Hermitian": gates_then(lambda w: qml.expval(qml.Hermitian(np.ones((2, 2)), 1)), spread),
    "an idle wire": gates_then(lambda w: qml.expval(qml.Z(3)), spread),
    "unnamed wires": unnamed_wires,
}


@pytest.mark.filterwarnings("ignore:Output seems independent")
@pytest.mark.parametrize("name", DROP_INS)
def test_programs_for_default_qubit(name):
    point, (ours, theirs) = qml.numpy.array([0.3, 0.8, -1.1, 0.5]), on_both(DROP_INS[name])
    assert np.shape(ours(point)) == np.shape(theirs(point))
    assert np.allclose(ours(point), theirs(point))
    assert np.allclose(qml.jacobian(ours)(point), qml.jacobian(theirs)(point))


@pytest.mark.parametrize("interface", ["torch", "autograd", "jax-jit"])
def test_sparse_amplitudes_after_another_gate(interface):
    ours, theirs = on_both(amplitudes_on_untouched_wires)
    point = np.array([0.3, 0, 0, 0.5])
    differences = [(theirs(point + d) - theirs(point - d)) / 2e-6 for d in 1e-6 * np.eye(4)]
    assert np.allclose(value_and_gradient(ours, point, interface)[1], differences, atol=1e-6)


@pytest.mark.parametrize("wrap", [lambda qnode: qnode, qg.jit])
def test_inputs_may_be_refilled_before_the_backward_pass(wrap):
    def circuit(x, state, w):
        qml.StatePrep(state, 0)
        qml.RX(w, 0)
        qml.RY(x, 0)
        return qml.expval(qml.Z(0))

    ours, theirs = on_both(circuit)
    x, state, w = np.ones(3), np.array([0.6, 0.8]), torch.tensor(0.4, requires_grad=True)
    expected = theirs(torch.tensor(x), torch.tensor(state), w).sum()
    found = wrap(ours)(x, state, w).sum()
    x[:], state[:] = 0, [1, 0]
    for create_graph in False, True:
        options = {"retain_graph": True, "create_graph": create_graph}
        assert torch.allclose(*(torch.autograd.grad(y, w, **options)[0] for y in (found, expected)))


def test_the_adjoint_method_on_a_sparse_hamiltonian():
    def circuit(a):
        qml.RX(a, 0)
        return qml.expval(qml.SparseHamiltonian(qml.Z(0).sparse_matrix(), 0))

    for options in {}, {"diff_method": "adjoint"}, {"diff_method": "adjoint", "device_vjp": True}:
        slope = qml.grad(on_both(circuit, **options)[0])(qml.numpy.array(0.4))
        assert slope == pytest.approx(-np.sin(0.4))


def test_parameter_shift_through_a_postselection_is_right_or_refused():
    def circuit(a):
        qml.RY(a, 0)
        qml.CRY(2.0, [0, 1])
        qml.measure(1, postselect=0)
        return qml.expval(qml.Z(0))

    point, ours = qml.numpy.array(0.9), on_both(circuit, diff_method="parameter-shift")[0]
    assert qml.grad(ours)(point) == pytest.approx(qml.grad(on_both(circuit)[1])(point))
    sampled = qml.set_shots(on_both(circuit)[0], 4000)
    assert sampled(point) == pytest.approx(ours(point), abs=0.06)
    with pytest.raises(ValueError, match="postselection"):
        qml.grad(sampled)(point)


def test_sampling_follows_numpys_global_seed_or_a_jax_key():
    def draw(seed="global"):
        device = qml.device("qgen.statevector", seed=seed)
        return qml.QNode(lambda: (qml.H(0), qml.sample(wires=0))[1], device, shots=60)()

    def after_seeding(seed):
        np.random.seed(seed)  # noqa: NPY002
        return draw()

    for run in after_seeding, lambda seed: draw(jax.random.PRNGKey(seed)):
        assert np.array_equal(run(3), run(3)) and not np.array_equal(run(3), run(4))


def test_the_kernels_load_where_no_cache_can_be_written(monkeypatch):
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(cache=True)(half)
    assert compiling.kernel(lambda a: a + 1)(1) == compiling.cached(lambda a: a + 1)(1) == 2


def test_refusals():
    with pytest.raises(MemoryError, match="50 qubits"):
        qml.QNode(lambda: qml.probs(range(50)), qml.device("qgen.statevector"))()
    with pytest.raises(ValueError, match="sum to 1"):
        on_both(lambda: (qml.StatePrep(np.ones(2), 0), qml.probs(0))[1], shots=10)[0]()
    with pytest.raises(ValueError, match="must be real"):
        on_both(lambda: (qml.RX(1j, 0), qml.probs(0))[1])[0]()


@pytest.mark.thorough
def test_pennylanes_conformance_suite(monkeypatch):
    assert_conforms("qgen.statevector", monkeypatch)


@pytest.mark.thorough
def test_a_freshly_compiled_kernel_rounds_like_a_cached_one(tmp_path, monkeypatch):
    code = (
        "import numpy as np, pennylane_qgen as qg; m = qg.models.PhaseQCNN(4);"
        "m(np.eye(16)).square().sum().backward(); print(m.weights.grad.tolist())"
    )
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    fresh, cached = (subprocess.check_output([sys.executable, "-c", code]) for _ in range(2))
    assert list(tmp_path.rglob("*.nbc")) and fresh == cached
