import numpy as np
import pennylane as qml
import pytest
import torch
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix
from qiskit_aer.noise import depolarizing_error
from support import output_and_gradient

import pennylane_qgen as qg
from pennylane_qgen.devices import Backend, depolarizing_noise
from pennylane_qgen.devices.noise.insertion import with_noise
from pennylane_qgen.devices.tracing.policy import tracing

TASK = qg.datasets.ClusterPhases(4)
STATES, LABELS = TASK.sample(6, seed=0)


def on(gate, channel, strength):
    return {qml.noise.op_eq(gate): qml.noise.partial_wires(channel, strength)}


def everywhere(channel, strength):
    return {qml.noise.wires_in(range(4)): qml.noise.partial_wires(channel, strength)}


def qcnn(*terms, **options):
    merged = {condition: add for term in terms for condition, add in term.items()}
    return qg.models.PhaseQCNN(4, noise=qml.NoiseModel(merged), **options)


@pytest.mark.parametrize(
    "nothing", [everywhere(qml.PhaseDamping, 0.0), on(qml.IsingZZ, qml.BitFlip, 0.0)]
)
def test_a_term_of_zero_strength_changes_nothing(nothing):
    term = on(qml.CNOT, qml.DepolarizingChannel, 0.05)
    alone = qcnn(term)(STATES)
    assert not torch.allclose(alone, qg.models.PhaseQCNN(4)(STATES), atol=1e-3)
    for terms in (term, nothing), (nothing, term):
        assert torch.allclose(qcnn(*terms)(STATES), alone)


def test_terms_on_a_gate_and_on_its_parts_add():
    """IsingZZ is a CNOT, a rotation and a CNOT. Each flip of wire 1 scales its Z by 1 − 2p."""
    noise = qml.NoiseModel(on(qml.CNOT, qml.BitFlip, 0.1) | on(qml.IsingZZ, qml.BitFlip, 0.2))
    tape = qml.tape.QuantumScript([qml.IsingZZ(0.3, [0, 1])], [qml.expval(qml.Z(0))])
    assert Backend(noise=noise).run(tape) == pytest.approx(0.8**2 * 0.6)


def test_changing_the_shots_keeps_the_noise():
    noisy = qcnn(on(qml.CNOT, qml.DepolarizingChannel, 0.05))
    sampled = noisy.on_device(shots=10**6, seed=0)
    for model in (
        sampled,
        sampled.on_device(shots=2 * 10**6, seed=0),
        sampled.on_device("qgen.mixed"),
    ):
        assert torch.allclose(model(STATES), noisy(STATES), atol=0.003)
    assert not torch.equal(sampled(STATES), noisy(STATES))


def test_the_default_device_agrees_with_default_mixed_in_a_trace_too():
    model = qg.models.PhaseQCNN(4, noise=depolarizing_noise(0.02, 0.03, noisy_preparation=True))
    assert model.backend.device(4).name == "qgen.mixed"
    with tracing():
        for seed in range(3):
            states = TASK.sample(6, seed=seed)[0]
            found = output_and_gradient(model, states)
            expected = output_and_gradient(model.on_device("default.mixed"), states)
            assert all(np.allclose(a, b, atol=1e-6) for a, b in zip(found, expected, strict=True))


def test_a_trace_is_left_for_states_that_need_other_gates():
    model = qg.models.PhaseQCNN(4, noise=depolarizing_noise(0.05, noisy_preparation=True))
    products = TASK.ground_states(np.zeros((6, 2)))
    expected = model(products)
    with tracing():
        model(STATES)
        assert torch.allclose(model(products), expected)


def own_qnode():
    @qml.qnode(qml.device("default.qubit"))
    def circuit(x, weights):
        qml.AngleEmbedding(x, range(2))
        qml.StronglyEntanglingLayers(weights, range(2))
        return qml.expval(qml.Z(0)), qml.expval(qml.Z(1))

    return qg.models.QNodeModel(circuit, (1, 2, 3))


@pytest.mark.parametrize(
    ("model", "inputs"),
    [
        (lambda: qg.models.PhaseQCNN(4), STATES),
        (lambda: qg.models.PhaseQCNN(4), qg.States(STATES.vectors)),
        (lambda: qg.models.ReuploadingNet(2, 2), np.arange(12.0).reshape(6, 2)),
        (own_qnode, np.arange(12.0).reshape(6, 2)),
    ],
)
def test_a_fit_does_not_insert_the_channels_at_every_step(model, inputs):
    calls = []
    counting = {qml.BooleanFn(lambda mp: calls.append(None)): lambda *_, **__: None}
    noise = depolarizing_noise(0.01, 0.01) + qml.NoiseModel({}, counting)
    noisy = model().on_device(noise=noise)
    qg.Classifier(noisy, qg.Adam(epochs=40), seed=0).fit(inputs, LABELS % 2)
    assert 0 < len(calls) < 30


def test_depolarizing_noise_is_qiskits_after_each_cnot():
    circuit, error = QuantumCircuit(2), depolarizing_error(0.1, 2).to_quantumchannel()
    circuit.ry(0.9, 1)
    for between in (lambda: circuit.rz(0.4, 0), lambda: circuit.rx(0.5, 1)):
        circuit.cx(1, 0)
        circuit.append(error, [0, 1])
        between()
    gates = [qml.RY(0.9, 0), qml.IsingZZ(0.4, [0, 1]), qml.RX(0.5, 0)]
    found = Backend(noise=depolarizing_noise(0.1)).run(qml.tape.QuantumScript(gates, [qml.state()]))
    assert np.allclose(found, DensityMatrix(circuit).data)
    with pytest.raises(ValueError, match="error must be a probability from 0 to 1, but got 2"):
        depolarizing_noise(2)


@pytest.mark.parametrize("shots", [None, [20_000, 30_000]])
def test_readout_errors_share_a_circuit_unless_they_would_reach_each_other(shots):
    measured = [qml.expval(qml.Z(0)), qml.expval(qml.Z(0) @ qml.Z(1)), qml.expval(qml.Z(1))]
    tape = qml.tape.QuantumScript([qml.X(1)], measured, shots)
    tapes, join = with_noise(tape, depolarizing_noise(0, readout_error=0.1))
    assert len(tapes) == 2
    results = join(qml.execute(tapes, qml.device("qgen.mixed", seed=0)))
    assert np.shape(results) == (2, 3)[not shots :]
    assert np.allclose(results, [0.8, -0.64, -0.8], atol=0.02 if shots else 1e-9)


def test_qgen_mps_agrees_with_qgen_mixed_within_its_tolerance():
    states = qg.datasets.ClusterPhases(8).sample(2, seed=0)[0]
    model = qg.models.PhaseQCNN(8, noise=depolarizing_noise(0.02, 0.03), init="normal")
    dense, chain, ideal = (
        model(states),
        model.on_device("qgen.mps")(states),
        model.on_device()(states),
    )
    assert (dense - chain).abs().max() < 1e-3 < (dense - ideal).abs().max() / 10


def test_a_preparation_is_exact_however_it_is_given_unless_its_noise_is_asked_for():
    cnots = on(qml.CNOT, qml.DepolarizingChannel, 0.05)
    vector = STATES.vectors[0]
    for preparation in (
        qg.templates.PrepareStates(STATES[:1], range(4)),
        qg.templates.ClusterGroundState(1.5, 0.5, range(4)),
        qml.StatePrep(vector, range(4)),
        qml.AmplitudeEmbedding(vector, range(4)),
    ):
        gates = [preparation, qml.CNOT([4, 5])]
        tape = qml.tape.QuantumScript(gates, [qml.probs(range(4))])
        ideal, spared, noisy = (
            np.asarray(Backend(noise=noise).run(tape))
            for noise in (
                None,
                qml.NoiseModel(cnots),
                qml.NoiseModel(cnots, noisy_preparation=True),
            )
        )
        assert np.allclose(spared, ideal) and not np.allclose(noisy, ideal, atol=1e-2)


def test_a_noisy_preparation_is_refused_on_a_long_chain():
    states = qg.datasets.ClusterPhases(16).ground_states([[0.0, 0.0]])
    model = qg.models.PhaseQCNN(16, noise=depolarizing_noise(0.01, noisy_preparation=True))
    with pytest.raises(ValueError, match="noisy_preparation=False"):
        model(states)
