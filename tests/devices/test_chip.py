import copy
import pickle

import numpy as np
import pennylane as qml
import pytest
import torch
from pennylane_qiskit.converter import circuit_to_qiskit
from qiskit import QuantumCircuit, transpile
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import InstructionProperties
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel
from qiskit_ibm_runtime.fake_provider import FakeGuadalupeV2, FakeManilaV2, FakeSherbrooke
from qiskit_ibm_runtime.utils.backend_converter import convert_to_target
from support import random_vectors

import pennylane_qgen as qg
from pennylane_qgen.devices.noise.insertion import with_noise
from pennylane_qgen.sweeps import fingerprint

MANILA = FakeManilaV2()


def on_default_mixed(gates, measurement, noise):
    tapes, join = qml.add_noise(qml.tape.QuantumScript(gates, [measurement]), noise)
    return join(qml.execute(tapes, qml.device("default.mixed")))


def aer_density_matrix(circuit, backend, qubits):
    circuit.save_density_matrix(qubits[::-1])
    aer = AerSimulator(method="density_matrix", noise_model=NoiseModel.from_backend(backend))
    return np.asarray(aer.run(circuit).result().data()["density_matrix"])


@pytest.mark.parametrize("backend", [MANILA, GenericBackendV2(4, seed=1)], ids=["fake", "generic"])
def test_the_chips_own_gates_get_aers_noise_exactly(backend):
    rng, qubits, gates = np.random.default_rng(0), [3, 2, 1], []
    for _ in range(12):
        wire, pair = int(rng.integers(3)), rng.permutation(2) + rng.integers(2)
        gates += [qml.RZ(rng.normal(), wire), qml.SX(wire), qml.CNOT(pair.tolist()), qml.X(wire)]
    placed = [qml.map_wires(gate, dict(enumerate(qubits))) for gate in gates]
    circuit = circuit_to_qiskit(qml.tape.QuantumScript(placed), 4, measure=False)
    ours = on_default_mixed(
        gates, qml.density_matrix([0, 1, 2]), qg.devices.chip_noise(backend, qubits)
    )
    assert np.allclose(ours, aer_density_matrix(circuit, backend, qubits), atol=1e-7)
    assert np.trace(ours @ ours).real < 0.97


def test_readout_errors_are_the_chips_in_every_basis():
    noise, known = qg.devices.chip_noise(MANILA, {"a": 2}), MANILA.properties().qubit_property(2)
    up, down = known["prob_meas1_prep0"][0], known["prob_meas0_prep1"][0]
    assert abs(up - down) > 0.01
    for pauli in (qml.X("a"), qml.Y("a"), qml.Z("a")):
        minus, plus = np.linalg.eigh(pauli.matrix())[1].T
        for state, expected in [(plus, 1 - 2 * up), (minus, 2 * down - 1)]:
            value = on_default_mixed([qml.StatePrep(state, "a")], qml.expval(pauli), noise)
            assert value == pytest.approx(expected)


def test_a_model_loses_about_as_much_signal_as_after_compiling_and_routing():
    backend, qubits = FakeGuadalupeV2(), [0, 1, 2, 3]
    states = qg.datasets.ClusterPhases(4).ground_states([[3.0, 0.5]])
    model = qg.models.PhaseQCNN(4, boundary="open", init="normal")
    noise = qg.devices.chip_noise(backend, qubits)
    noisy = model.on_device(noise=qml.NoiseModel(noise.model_map, noisy_preparation=True))
    with torch.no_grad():
        ideal, ours = model(states)[0].numpy(), noisy(states)[0].numpy()

    weights = model.weights.detach().numpy()
    gates = [qg.templates.ClusterGroundState(3.0, 0.5, range(4))]
    gates.append(qg.templates.QCNN(weights, range(4), boundary="open"))
    (tape,), _ = qml.decompose(qml.tape.QuantumScript(gates), gate_set={"RY", "RZ", "H", "CNOT"})
    circuit = circuit_to_qiskit(tape, 4, measure=False)
    # At higher levels the compiler also merges gates, and the model then errs on the noisy side.
    circuit = transpile(
        circuit, backend, initial_layout=qubits, optimization_level=1, seed_transpiler=0
    )
    measured = [circuit.layout.final_index_layout()[wire] for wire in model.head.wires]
    aers = aer_density_matrix(circuit, backend, measured).diagonal().real
    assert np.linalg.norm(ours - aers) < 0.25 * np.linalg.norm(ideal - aers)


def test_it_travels_to_workers_and_keeps_its_fingerprint():
    noise = qg.devices.chip_noise(MANILA, [0, 4])
    before, gates = fingerprint(noise), [qml.X(0), qml.CRX(1.0, [0, 1])]
    probs = on_default_mixed(gates, qml.probs([0, 1]), noise)
    assert fingerprint(noise) == before != fingerprint(qg.devices.chip_noise(MANILA, [0, 3]))
    twin = pickle.loads(pickle.dumps(noise))
    assert np.array_equal(on_default_mixed(gates, qml.probs([0, 1]), twin), probs)


def test_bad_input_is_named():
    for qubits in ([], [0, 0], [5], [-1]):
        with pytest.raises(ValueError, match="different numbers from 0 to 4"):
            qg.devices.chip_noise(MANILA, qubits)
    with pytest.raises(ValueError, match="reports no errors"):
        qg.devices.chip_noise(AerSimulator(), [0])
    with pytest.raises(ValueError, match="uses wire 1"):
        on_default_mixed([qml.X(1)], qml.probs(1), qg.devices.chip_noise(MANILA, [0]))


def test_a_state_from_amplitudes_pays_for_the_gates_that_prepare_it():
    vectors, noise = random_vectors(2, 3), qg.devices.chip_noise(MANILA, [0, 1, 2])
    model = qg.models.PhaseQCNN(3, noise=noise)

    def after(*preparation, noise=noise):
        gates = [*preparation, qg.templates.QCNN(model.flat_weights(), range(3))]
        tapes, join = with_noise(qml.tape.QuantumScript(gates, [model.head.measure()]), noise)
        return join(qml.execute(tapes, qml.device("default.mixed", 3)))

    for vector, ours in zip(vectors, model(vectors).detach().numpy(), strict=True):
        by_gates = after(*qml.MottonenStatePreparation(vector, range(3)).decomposition())
        exact = after(
            qml.StatePrep(vector, range(3)), noise=qml.NoiseModel(noise.model_map, noise.meas_map)
        )
        assert np.abs(ours - by_gates).max() < 1e-4 < np.abs(ours - exact).max() / 10


def test_an_ecr_gate_is_one_gate_on_a_chip_that_has_it():
    chip, circuit = FakeSherbrooke(), QuantumCircuit(2)
    circuit.sx(1), circuit.ecr(1, 0)
    noise = qg.devices.chip_noise(chip, [1, 0])
    ours = on_default_mixed([qml.SX(0), qml.ECR([0, 1])], qml.density_matrix([0, 1]), noise)
    assert np.allclose(ours, aer_density_matrix(circuit, chip, [1, 0]), atol=1e-7)


def test_routes_avoid_dead_and_poor_couplers():
    ring = GenericBackendV2(4, coupling_map=[[0, 1], [1, 2], [2, 3], [3, 0]], seed=0)

    def agreement(qubits, errors):
        for pair in ring.target["cx"]:
            properties = InstructionProperties(1e-7, errors.get(pair, 0.01))
            ring.target.update_instruction_properties("cx", pair, properties)
        noise = qg.devices.chip_noise(ring, qubits)
        return on_default_mixed([qml.H(0), qml.CNOT([0, 1])], qml.probs([0, 1]), noise)[::3].sum()

    for pair in ring.target["cx"]:
        assert agreement([0, 2], {pair: 1}) > 0.95 < agreement([0, 2], {pair: 0.4})
    assert 0.9 < agreement([0, 1], {(0, 1): 1}) < agreement([0, 1], {})
    with pytest.raises(ValueError, match="no working couplers of the chip join qubits 0 and 2"):
        agreement([0, 2], {(0, 1): 1, (3, 0): 1})


def test_a_faulty_qubit_is_refused_and_spoils_no_other():
    chip, properties = FakeManilaV2(), copy.deepcopy(MANILA.properties())
    properties.qubit_property(2)["operational"] = False, None
    chip._target = convert_to_target(chip.configuration(), properties)
    assert (2,) not in chip.target["sx"]
    gates, measurement = [qml.H(0), qml.CNOT([0, 1])], qml.probs([0, 1])
    found, healthy = (
        on_default_mixed(gates, measurement, qg.devices.chip_noise(each, [3, 4]))
        for each in (chip, MANILA)
    )
    assert np.allclose(found, healthy)
    with pytest.raises(ValueError, match=r"qubits \[2\] of 'fake_manila' are faulty"):
        qg.devices.chip_noise(chip, [1, 2])
    with pytest.raises(ValueError, match="no working couplers"):
        on_default_mixed(gates, measurement, qg.devices.chip_noise(chip, [1, 3]))
