import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from support import INTERFACES, cluster_hamiltonian, random_vectors, value_and_gradient

import pennylane_qgen as qg
from pennylane_qgen.templates import (
    QCNN,
    Block,
    ClusterGroundState,
    ControlledU3,
    ConvLayer,
    DataReuploading,
    MemorizingCircuit,
    PoolLayer,
    PrepareStates,
    SwapTest,
)

RNG = np.random.default_rng(0)
PREPARATIONS = [[qml.H(0)], [qml.RX(0.3, 0)], []]


def own_block(weights, wires):
    qml.RY(weights[0] ** 2, wires[0])
    qml.CRX(weights[..., 1], wires[::-1])


# Each is (weight shape, a function of the weights and three wires).
CASES = {
    "conv": (ConvLayer.shape(3), ConvLayer),
    "pool": (PoolLayer.shape(3), PoolLayer),
    "qcnn": (QCNN.shape(3), QCNN),
    "own block": ((2,), lambda w, wires: QCNN(w, wires, block=Block(own_block, 2))),
    "reuploading": ((2, 9), lambda w, wires: DataReuploading([1.0] * 4, w, wires, block="rot")),
    "cu3": ((3,), lambda w, wires: ControlledU3(w[..., 0], w[..., 1], w[..., 2], wires[:2])),
    "memorizing": ((3,), lambda w, wires: MemorizingCircuit(w, wires, preparations=PREPARATIONS)),
}


def circuit_of(apply, wires=(0, 1, 2), device="default.qubit", **options):
    @qml.qnode(qml.device(device), **options)
    def circuit(weights):
        for k, wire in enumerate(wires):
            qml.RY(0.4 + k, wire)
        apply(weights, list(wires))
        return qml.probs(wires)

    return circuit


@pytest.mark.parametrize("case", CASES)
def test_pennylane_finds_it_valid(case):
    shape, apply = CASES[case]
    qml.ops.functions.assert_valid(apply(RNG.normal(size=shape), [0, 1, 2]))


def test_pennylane_finds_the_templates_without_weights_valid():
    qml.ops.functions.assert_valid(SwapTest(range(3)))
    qml.ops.functions.assert_valid(
        ClusterGroundState(1.0, 2.0, range(3)), skip_differentiation=True
    )


@pytest.mark.parametrize("device", ["default.qubit", "qgen.statevector"])
@pytest.mark.parametrize("case", CASES)
def test_batches_and_wire_labels(case, device):
    shape, apply = CASES[case]
    # As many rows as weights, so that reading the wrong axis would go unnoticed by shapes.
    batch = RNG.normal(size=(shape[-1], *shape))
    expected = [circuit_of(apply)(weights) for weights in batch[:3]]
    labelled = circuit_of(apply, ("z", 7, "a"), device)
    assert np.allclose(labelled(batch)[:3], expected)
    assert "z:" in qml.draw(labelled, level="device")(batch[0])


@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize("case", ["qcnn", "own block", "reuploading", "cu3"])
def test_every_interface_and_both_devices_agree_with_parameter_shift(case, interface):
    shape, apply = CASES[case]
    point, shifted = RNG.normal(size=shape), circuit_of(apply, diff_method="parameter-shift")
    expected = value_and_gradient(lambda w: shifted(w)[1], point, "autograd")
    for device in ("default.qubit", "qgen.statevector"):
        circuit = circuit_of(apply, device=device)
        value, gradient = value_and_gradient(lambda w, c=circuit: c(w)[1], point, interface)
        assert value == pytest.approx(expected[0])
        assert np.allclose(gradient, expected[1])


@pytest.mark.parametrize("array", [np.array, jnp.array])
def test_a_block_may_unpack_a_batch_of_weights(array):
    def apply(weights, wires):
        ConvLayer(weights, wires, block=Block(lambda w, on: qml.CRot(*w, wires=on), 3))

    batch, circuit = RNG.normal(size=(3, 3)), circuit_of(apply)
    assert np.allclose(circuit(array(batch)), [circuit(weights) for weights in batch])


def test_a_block_cannot_mistake_a_batch_for_its_weights():
    block = Block(lambda weights, wires: qml.CRX(np.cos(weights)[..., 0], wires), 2)
    with pytest.raises(TypeError, match=r"weights\[\.\.\., k\]"):
        ConvLayer(np.ones((2, 2)), [0, 1], block=block).decomposition()


def test_graph_decomposition_gives_the_same_circuit():
    weights, circuit = RNG.normal(size=QCNN.shape(5)), circuit_of(QCNN, range(5))
    with qml.decomposition.toggle_graph_ctx(True):
        gates = qml.transforms.decompose(
            circuit, gate_set={"RX", "RY", "RZ", "CNOT", "GlobalPhase"}
        )
        assert np.allclose(gates(weights), circuit(weights))


def test_default_layout():
    assert [QCNN.shape(n)[0] for n in (2, 3, 8, 10, 12, 16, 32)] == [13, 17, 45, 49, 49, 61, 77]
    layers = QCNN(np.zeros(33), range(5)).decomposition()
    assert [layer.wires.tolist() for layer in layers] == [[0, 1, 3, 4], [0, 1, 3, 4], [1, 2, 4]]
    assert ConvLayer.pairs(4) == [(0, 1), (2, 3), (1, 2), (3, 0)]
    assert ConvLayer.pairs(4, "open") == [(0, 1), (2, 3), (1, 2)]


def test_unshared_weights_can_equal_shared_ones():
    conv, pool, top = np.split(RNG.normal(size=29), [13, 16])
    unshared = np.concatenate([*[conv] * 4, *[pool] * 2, top])
    expected = qml.matrix(QCNN(np.concatenate([conv, pool, top]), range(4)))
    assert np.allclose(qml.matrix(QCNN(unshared, range(4), shared=False)), expected)
    assert QCNN.shape(4, depth=2, block="general") == (4 * 15 + 3,)


def test_the_general_block_reaches_all_of_su4():
    def flat(weights):
        return qml.matrix(ConvLayer(weights, [0, 1], block="general")).ravel().view(float)

    point = RNG.normal(size=15)
    jacobian = [(flat(point + 1e-6 * step) - flat(point)) / 1e-6 for step in np.eye(15)]
    assert np.linalg.matrix_rank(jacobian, tol=1e-3) == 15


@pytest.mark.parametrize("device", ["default.qubit", "qgen.statevector"])
def test_pooling_by_measurement_has_the_same_outputs_and_gradients(device):
    def circuit(weights, pooling="measure"):
        qml.StatePrep(random_vectors(1, 4)[0], range(4))
        PoolLayer(weights, range(4), pooling=pooling)
        return qml.expval(qml.Z(1) @ qml.X(3))

    point, exact = RNG.normal(size=3), qml.QNode(circuit, qml.device(device, seed=0))
    expected = value_and_gradient(lambda w: exact(w, "controlled"), point, "torch")
    assert np.allclose(value_and_gradient(exact, point, "torch")[1], expected[1])
    # PennyLane's own conditionals would fall back to finite differences here, and give about 1e4.
    value, gradient = value_and_gradient(qml.set_shots(exact, 150), point, "autograd")
    assert value == pytest.approx(expected[0], abs=0.3)
    assert np.allclose(gradient, expected[1], atol=0.35)


def test_data_reuploading_gate_by_gate():
    inputs, weights = RNG.normal(size=4), RNG.normal(size=(4, 18))

    def by_hand():
        for row, chunk in zip(weights, [inputs[:3], inputs[3:]] * 2, strict=True):
            qml.AngleEmbedding(chunk, range(3), rotation="X")
            for k, angles in enumerate(row.reshape(6, 3)):
                gate = qml.U3(*angles, k if k < 3 else (k + 1) % 3)
                if k >= 3:
                    qml.ctrl(gate, k - 3)

    template = DataReuploading(inputs, weights, range(3), rotation="X", repeats=2)
    assert np.allclose(qml.matrix(template), qml.matrix(by_hand, wire_order=range(3))())


@pytest.mark.parametrize("block", ["u3", "rot"])
def test_mirrored_reuploading_turns_each_chunk_in_the_frame_of_its_block(block):
    rng = np.random.default_rng(0)
    inputs, weights = rng.normal(size=5), rng.normal(size=DataReuploading.shape(5, 3, block=block))
    state = np.full(8, 8**-0.5)
    for row, chunk in zip(weights, [inputs[:3], inputs[3:]], strict=True):
        frame = qml.matrix(DataReuploading([0.0], row[None], range(3), block=block))
        turn = qml.matrix(qml.AngleEmbedding(chunk, range(3), rotation="Y"), range(3))
        state = frame.conj().T @ turn @ frame @ state

    def circuit():
        DataReuploading(inputs, weights, range(3), block=block, mirrored=True)
        return qml.state()

    for device in ("default.qubit", "qgen.statevector"):
        assert np.allclose(qml.QNode(circuit, qml.device(device, wires=3))(), state)


@pytest.mark.parametrize("device", ["default.qubit", "qgen.statevector", "lightning.qubit"])
@pytest.mark.parametrize("boundary", ["open", "periodic"])
def test_cluster_ground_state(boundary, device):
    couplings, wires = RNG.uniform(-4, 4, (3, 2)), list("edcba")

    @qml.qnode(qml.device(device, wires=sorted(wires)))
    def energy(j1, j2, hamiltonian):
        ClusterGroundState(j1, j2, wires, boundary=boundary)
        return qml.expval(hamiltonian)

    for row, exact in enumerate(qg.datasets.ClusterPhases(5, boundary).energies(couplings)):
        h = cluster_hamiltonian(*couplings[row], 5, boundary).map_wires(dict(enumerate(wires)))
        assert energy(*couplings.T, h)[row] == pytest.approx(exact)
        assert energy(*couplings[row], h) == pytest.approx(exact)


@pytest.mark.parametrize("boundary", ["open", "periodic"])
def test_eight_qubits_take_at_most_32_cnots(boundary):
    for pair in RNG.uniform(-4, 4, (10, 2)):
        gates = ClusterGroundState(*pair, range(8), boundary=boundary).decomposition()
        assert (
            sum(len(gate.wires) > 1 for gate in gates) == sum(g.name == "CNOT" for g in gates) <= 32
        )


@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize("device", ["default.qubit", "qgen.statevector"])
def test_couplings_refuse_to_be_differentiated(device, interface):
    circuit = qml.QNode(
        lambda j: (ClusterGroundState(j, 0.5, range(3)), qml.expval(qml.Z(0)))[1],
        qml.device(device),
    )
    with pytest.raises(ValueError, match="can't be differentiated"):
        value_and_gradient(circuit, np.array(0.3), interface)


@pytest.mark.parametrize("device", ["default.qubit", "qgen.statevector", "lightning.qubit"])
def test_prepare_states_and_the_swap_test(device):
    vectors = random_vectors(3, 2)

    @qml.qnode(qml.device(device, wires=5))
    def circuit():
        PrepareStates(vectors, [1, 2], rows=[2, 0, 0, 1])
        PrepareStates(vectors, [3, 4], rows=1)
        SwapTest(range(5))
        return qml.expval(qml.Z(0))

    assert np.allclose(circuit(), np.abs(vectors[[2, 0, 0, 1]] @ vectors[1].conj()) ** 2)


@pytest.mark.parametrize("device", ["default.qubit", "qgen.statevector", "qgen.mps"])
@pytest.mark.parametrize("rows", [[False, True, True, False], [0.5, 1.0]])
def test_rows_that_are_no_indices_are_refused(rows, device):
    with pytest.raises(ValueError, match="whole numbers"):
        ops = [PrepareStates(np.eye(4), [0, 1], rows=np.array(rows))]
        qml.execute([qml.tape.QuantumScript(ops, [qml.probs([0, 1])])], qml.device(device))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: QCNN(np.zeros(44), range(8)), r"shape \(45,\).*got \(44,\)"),
        (lambda: QCNN.shape(1), "at least 2"),
        (lambda: QCNN.shape(4, block=own_block), r"Block\(function, n_weights\)"),
        (lambda: QCNN.shape(2, pooling="max"), "'controlled', 'measure'"),
        (lambda: DataReuploading(np.zeros((1, 2, 3)), np.zeros((1, 12)), [0, 1]), "inputs"),
        (lambda: SwapTest(range(4)), "odd number"),
        (lambda: qg.templates.PauliZHead([0]), "at least two"),
        (lambda: MemorizingCircuit.angles_for(np.ones((2, 2))), r"shape \(N,\)"),
        (lambda: PrepareStates([[1, 0]], [0, 1]), "1 qubits, but got 2 wires"),
        (lambda: MemorizingCircuit(np.zeros(3), [0, 1], preparations=PREPARATIONS), "2 more"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
