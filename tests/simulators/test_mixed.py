import tracemalloc

import jax
import numpy as np
import pennylane as qml
import pytest
import torch
from noisy_circuits import assert_matches_default_mixed
from support import INTERFACES, random_vectors, seeds, slow, value_and_gradient

import pennylane_qgen as qg
from pennylane_qgen.simulators.mixed import kernels, steps

# Its Kraus matrices are complex, which autograd warns of when a strength is trained.
pytestmark = pytest.mark.filterwarnings(
    "ignore:Casting complex values:numpy.exceptions.ComplexWarning"
)


@pytest.mark.parametrize("seed", seeds(20, 54))
def test_random_noisy_circuits_match_default_mixed(seed):
    assert_matches_default_mixed(seed, 1 + seed % 5, [0, 2, 5, 9][seed // 2 % 4], "torch")


@pytest.mark.parametrize("interface", [*INTERFACES, "torch.func"])
@pytest.mark.parametrize("seed", [100, slow(103)])
def test_every_interface_matches_default_mixed(interface, seed):
    assert_matches_default_mixed(seed, 3, 5, interface)


@pytest.mark.filterwarnings("error::pennylane_qgen.devices.JitWarning")
@pytest.mark.parametrize("seed", [8, 11, 20, 23])
def test_a_traced_circuit_matches_default_mixed(seed):
    assert_matches_default_mixed(seed, 3, 5, "torch", qg.jit)


def test_single_precision():
    assert_matches_default_mixed(9, 4, 5, "torch", atol=1e-4, c_dtype=np.complex64)


def layered(device, n_wires, n_layers=2):
    """Re-uploading, so that states go forwards, and the last layer is left to the observable."""

    @qml.qnode(qml.device(device, n_wires))
    def circuit(x, weights):
        for layer in range(n_layers):
            for wire in range(n_wires):
                qml.RY(x[..., wire], wire)
                qml.RX(weights[layer, wire], wire)
            for wire in range(n_wires):
                qml.CNOT([wire, (wire + 1) % n_wires])
                qml.AmplitudeDamping(0.05, wire)
        return qml.expval(qml.Z(0))

    return circuit


def layered_inputs(n_samples, n_wires, n_layers=2):
    rng = np.random.default_rng(0)
    shapes = (n_samples, n_wires), (n_layers, n_wires)
    return [torch.tensor(rng.uniform(0, 3, shape), requires_grad=True) for shape in shapes]


def gradients(circuit, inputs):
    values = circuit(*inputs)
    return torch.autograd.grad(values @ torch.linspace(-1, 2, len(values)).to(values), inputs)


def test_a_deep_circuit_goes_back_from_checkpoints(monkeypatch):
    monkeypatch.setattr(steps, "_KEPT_NUMBERS", 0)
    sizes = [256] * 37
    assert steps.backward_storage(sizes).size < sum(sizes) / 2
    inputs = layered_inputs(3, 4, 9)
    found, expected = (gradients(layered(d, 4, 9), inputs) for d in ("qgen.mixed", "default.mixed"))
    assert all(torch.allclose(a, b, atol=1e-7) for a, b in zip(found, expected, strict=True))


def test_threads_change_no_digit():
    circuit, inputs, before = (
        layered("qgen.mixed", 6),
        layered_inputs(200, 6),
        torch.get_num_threads(),
    )
    try:
        one, two = (torch.set_num_threads(n) or gradients(circuit, inputs) for n in (1, 2))
    finally:
        torch.set_num_threads(before)
    assert all(map(torch.equal, one, two))
    few = gradients(circuit, [inputs[0][:1].detach().requires_grad_(), inputs[1]])
    assert torch.allclose(one[0][:1], few[0])


def test_memory_does_not_grow_with_the_batch():
    """A density matrix for each of these samples would take 260 MB."""
    circuit, inputs = layered("qgen.mixed", 7), layered_inputs(2000, 7)
    gradients(layered("qgen.mixed", 2), layered_inputs(2, 2))
    tracemalloc.start()
    gradients(circuit, inputs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6


def test_a_long_shallow_circuit_holds_few_wires_at_a_time():
    @qml.qnode(qml.device("qgen.mixed"))
    def ladder(angle):
        qml.RY(angle, 0)
        for wire in range(59):
            qml.CNOT([wire, wire + 1])
            qml.BitFlip(0.01, wire + 1)
        return qml.expval(qml.Z(59))

    assert ladder(0.4) == pytest.approx(np.cos(0.4) * 0.98**59)


def test_a_circuit_that_is_too_wide_is_refused_at_once():
    with pytest.raises(ValueError, match=r"qubits with noise would take .* Use fewer qubits"):
        layered("qgen.mixed", 24, 4)(*layered_inputs(3, 24, 4))


@pytest.mark.parametrize("is_complex", [False, True])
def test_loaded_states_meet_the_observables_without_a_density_matrix(is_complex):
    """Wire 3 is outside the light cone, and the gradient reaches the amplitudes."""

    def cost(device):
        @qml.qnode(qml.device(device, 4))
        def circuit(parameters):
            real, imaginary = parameters[1:, :16], parameters[1:, 16:]
            qml.StatePrep(
                real + 1j * imaginary if is_complex else real, [2, 0, 3, 1], normalize=True
            )
            qml.IsingXY(parameters[0, 0], [1, 2])
            qml.AmplitudeDamping(0.2, 2)
            qml.CRX(parameters[0, 1], [2, 0])
            return qml.probs([0, 1])

        return lambda p: (circuit(p) * torch.arange(24).view(6, 4).cos()).sum()

    point = np.random.default_rng(0).normal(size=(7, 32))
    found, expected = (
        value_and_gradient(cost(d), point, "torch") for d in ("qgen.mixed", "default.mixed")
    )
    assert all(np.allclose(a, b, atol=1e-6) for a, b in zip(found, expected, strict=True))


def test_a_noisy_preparation_is_simulated_only_until_it_is_remembered(monkeypatch):
    states, _ = qg.datasets.ClusterPhases(6).sample(6, seed=0)
    model = qg.models.PhaseQCNN(6, noise=qg.devices.depolarizing_noise(0.013))
    calls, forward = [], kernels.forward
    monkeypatch.setattr(kernels, "forward", lambda *args: calls.append(1) or forward(*args))
    results = [model(states) for _ in range(5)]
    calls.clear()
    assert torch.allclose(model(states), results[0], atol=1e-12)
    assert len(calls) == 1
    assert torch.allclose(results[0], model.on_device("default.mixed")(states), atol=1e-6)


def test_jax_maps_a_circuit_for_one_sample_over_inputs_and_strengths():
    @qml.qnode(qml.device("qgen.mixed"))
    def circuit(angle, strength):
        qml.RY(angle, 0)
        qml.AmplitudeDamping(strength, 0)
        return qml.expval(qml.Z(0))

    angles, strengths = np.array([0.3, 1.0, 2.0]), np.array([0.0, 0.1, 0.5])
    slopes = jax.jit(jax.vmap(jax.grad(circuit, (0, 1))))(angles, strengths)
    assert np.allclose(slopes, [-np.sin(angles) * (1 - strengths), 1 - np.cos(angles)])


@pytest.mark.parametrize(
    "measure", [lambda: (qml.probs([0, 1]),), lambda: (qml.probs(1), qml.var(qml.Z(0) @ qml.Z(1)))]
)
def test_an_impossible_outcome_has_a_finite_gradient(measure):
    @qml.qnode(qml.device("qgen.mixed"))
    def circuit(angle):
        qml.RY(angle, 0)
        qml.PhaseDamping(0.1, 1)
        return measure()

    def cost(angle):
        return sum(result.reshape(-1)[0] for result in circuit(angle))

    expected = -np.sin(0.4) / 2 if len(measure()) == 1 else np.sin(0.8)
    assert value_and_gradient(cost, 0.4, "torch")[1] == pytest.approx(expected, abs=1e-6)


def test_a_state_on_some_of_the_wires():
    def circuit():
        qml.StatePrep(random_vectors(3, 2), [2, 0])
        qml.CNOT([0, 1])
        qml.BitFlip(0.1, 1)
        return qml.density_matrix([1, 2]), qml.vn_entropy(0), qml.expval(qml.I(0))

    found, expected = (
        qml.QNode(circuit, qml.device(d, 3))() for d in ("qgen.mixed", "default.mixed")
    )
    assert all(map(np.allclose, found, expected))
