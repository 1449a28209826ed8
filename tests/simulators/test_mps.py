import numpy as np
import pennylane as qml
import pytest
import torch
from support import (
    output_and_gradient,
    published_model,
    published_names,
    qcnn_with,
    random_chain,
    random_vectors,
)

import pennylane_qgen as qg
from pennylane_qgen.devices import BondLimitError
from pennylane_qgen.devices.plugins.mps import MPSDevice
from pennylane_qgen.simulators.mps import accuracy, gates
from pennylane_qgen.templates import QCNN, Block, ClusterGroundState, ConvLayer, PoolLayer

NEAR_CRITICAL = [[1.02, 0.01], [0.3, 0.99], [-2.5, 1.52], [3.0, -3.0]]


def mps(tolerance=1e-3, **options):
    return qml.device("qgen.mps", tolerance=tolerance, **options)


def random_weights(n_qubits, spread, **options):
    return np.random.default_rng(n_qubits).normal(0, spread, QCNN.shape(n_qubits, **options))


def compare(states, weights, tolerance, **options):
    """The largest error of a probability, and the relative error of the gradient."""
    ours, dense = (
        output_and_gradient(qcnn_with(weights, states.n_qubits, device, **options), states)
        for device in (mps(tolerance), "qgen.statevector")
    )
    return np.abs(ours[0] - dense[0]).max(), np.linalg.norm(ours[1] - dense[1]) / np.linalg.norm(
        dense[1]
    )


@pytest.mark.parametrize("name", published_names([16, 32]))
def test_published_models(name):
    states, weights, probs = published_model(name)
    with torch.no_grad():
        assert (
            np.abs(qcnn_with(weights, states.n_qubits, mps())(states).numpy() - probs).max() < 1e-3
        )
        if len(states) == 5:
            tight = qcnn_with(weights, states.n_qubits, mps(1e-5))
            assert np.abs(tight(states[:2]).numpy() - probs[:2]).max() < 1e-4


@pytest.mark.parametrize("n_qubits", [2, 3, 5, 6, 9, 11, 13, 14, 15])
def test_ground_states_meet_the_tolerance(n_qubits):
    states = qg.datasets.ClusterPhases(n_qubits).ground_states(NEAR_CRITICAL)
    value_error, gradient_error = compare(states, random_weights(n_qubits, 1.5), 1e-3)
    assert value_error < 1e-3
    assert gradient_error < 0.03


@pytest.mark.parametrize(("n_qubits", "boundary"), [(9, "periodic"), (16, "open")])
def test_a_tight_tolerance(n_qubits, boundary):
    states = qg.datasets.ClusterPhases(n_qubits, boundary).ground_states(NEAR_CRITICAL[:1])
    value_error, gradient_error = compare(states, random_weights(n_qubits, 0.8), 1e-5)
    assert value_error < 1e-5
    assert gradient_error < 1e-3


@pytest.mark.parametrize(("n", "couplings"), [(32, [0.6, 0.1]), (48, [3.0, 0.1])])
def test_the_gradient_on_a_long_chain_matches_finite_differences(n, couplings):
    state = qg.datasets.ClusterPhases(n).ground_states(couplings)
    weights, device = random_weights(n, 0.5), mps(1e-5)
    model = qcnn_with(weights, n, mps())
    gradient = torch.autograd.grad(model(state)[0, 0], model.weights)[0].numpy()
    # Along the gradient itself, and along its part in the first level.
    for part in (gradient, gradient * (np.arange(len(weights)) < 16)):
        step = 0.02 * part / np.linalg.norm(part)
        with torch.no_grad():
            up, down = (
                qcnn_with(weights + s, n, device)(state)[0, 0].item() for s in (step, -step)
            )
        assert gradient @ step == pytest.approx((up - down) / 2, rel=0.03)


def test_gates_that_do_not_entangle_still_get_their_gradient():
    weights = random_weights(12, 0.8)
    weights[[6, 22]] = 0
    states = qg.datasets.ClusterPhases(12).ground_states([[0.0, 0.0], [0.5, 0.2]])
    assert compare(states, weights, 1e-4)[1] < 0.01


def own_block(weights, wires):
    qml.RY(weights[0], wires[0])
    qml.CRX(weights[1], wires[::-1])
    qml.H(wires[1])


@pytest.mark.parametrize(
    "options",
    [
        {"block": "general"},
        {"block": Block(own_block, 2)},
        {"boundary": "open"},
        {"depth": 2},
        {"shared": False},
        {"pooling": "measure"},
    ],
    ids=lambda options: next(iter(options)),
)
def test_options_on_a_complex_state(options):
    states = qg.States.from_mps([random_chain(10, 2, np.random.default_rng(0))], normalize=True)
    value_error, gradient_error = compare(
        states, random_weights(10, 0.6, **options), 1e-3, **options
    )
    assert value_error < 1e-3
    assert gradient_error < 0.03


def test_a_branch_with_far_less_purity_is_not_lost():
    """One branch of this cat state is a product state, and the other is a chain of singlets."""
    n, first, second = 256, np.zeros((2, 2, 3)), np.zeros((3, 2, 2))
    first[0, 0, 0] = second[0, 0, 0] = first[1, 0, 1] = first[1, 1, 2] = 1
    second[1, 1, 1], second[2, 0, 1] = 0.5**0.5, -(0.5**0.5)
    model, branches = qcnn_with(random_weights(n, 0.2), n), []
    for ends in ([1, 0], [0, 1], [0.6, 0.8]):
        chain = [first, second] * (n // 2)
        chain[0], chain[-1] = np.tensordot([ends], first, 1), second @ np.ones((2, 1))
        branches.append(model(qg.States.from_mps([chain])).detach().numpy())
    assert np.allclose(branches[2], 0.36 * branches[0] + 0.64 * branches[1], atol=1e-3)


@pytest.mark.parametrize(("n_qubits", "tolerance"), [(32, 1e-3), (64, 1e-2), (1024, 1e-3)])
def test_a_ferromagnet_is_the_mean_of_its_two_orientations(n_qubits, tolerance):
    """The circuit gives the two very different norms, and the weaker must not be dropped."""
    orientations = np.array([[1, 1], [1, -1]]) / np.sqrt(2)
    products = qg.States.from_mps([[each.reshape(1, 2, 1)] * n_qubits for each in orientations])
    cat = qg.datasets.ClusterPhases(n_qubits).ground_states([1e6, 0.0])
    model = qg.zoo.load("qcnn-cluster-32q").model_.lengthened(n_qubits).on_device(mps(tolerance))
    with torch.no_grad():
        up, down = model(products)
        assert (model(cat) - (up + down) / 2).abs().max() < tolerance < (up - down).abs().max() / 10


@pytest.mark.parametrize(
    ("couplings", "n_qubits", "tolerance"),
    [([1.6156, -0.3486], 1024, 1e-3), ([1.77, -0.87], 512, 1e-2)],
)
def test_errors_do_not_pile_up_along_the_chain(couplings, n_qubits, tolerance):
    """In a gapped phase, 64 qubits are as good as infinitely many."""
    model = qg.zoo.load("qcnn-cluster-32q").model_
    with torch.no_grad():
        short, long = (
            model.lengthened(n).on_device(mps(each))(
                qg.datasets.ClusterPhases(n).ground_states(couplings)
            )
            for n, each in [(64, 1e-4), (n_qubits, tolerance)]
        )
    assert (short - long).abs().max() < tolerance


def parity_tree(n_qubits, axes):
    """CNOTs that gather the parity on the last wire. Each wire is turned by `axes` in between."""
    wires = list(range(n_qubits))
    while len(wires) > 1:
        for pair in zip(wires[::2], wires[1::2], strict=False):
            qml.CNOT(pair)
            qml.Rot(*axes, pair[1])
            qml.adjoint(qml.Rot(*axes, pair[1]))
        wires = wires[1::2] + wires[-1:] * (len(wires) % 2)
    return qml.probs(wires)


@pytest.mark.parametrize(
    ("n_qubits", "couplings"), [(12, (3, 0)), (18, (3, 0)), (32, (0, 3)), (64, (0.3, 0.2))]
)
def test_a_ground_states_parity_is_definite(n_qubits, couplings):
    @qml.qnode(mps())
    def circuit():
        ClusterGroundState(*map(float, couplings), range(n_qubits))
        return parity_tree(n_qubits, [0.7, 1.1, 0.4])

    assert circuit().max() > 1 - 1e-3


@pytest.mark.parametrize("n_qubits", [8, 11])
def test_a_short_parity_keeps_the_tolerance(n_qubits):
    def circuit():
        ClusterGroundState(*np.random.default_rng(0).uniform(-3, 3, (2, 24)), range(n_qubits))
        qml.AngleEmbedding(np.full(n_qubits, 0.2), range(n_qubits), "Y")
        return parity_tree(n_qubits, [0.0, 0.0, 0.0])

    exact = qml.QNode(circuit, qml.device("default.qubit"))()
    assert np.abs(qml.QNode(circuit, mps())() - exact).max() < 1e-3


@pytest.mark.parametrize(("n_qubits", "weaker"), [(16, 1), (40, 0.004), (300, 1)])
def test_the_coherence_of_a_cat_state_is_read_from_its_parity(n_qubits, weaker):
    branches = np.einsum("ab,as->asb", np.eye(2), [[1, 1], [1, -1]]) / np.sqrt(2)
    first = np.tensordot([[1, weaker]], branches, 1) / np.hypot(1, weaker)

    @qml.qnode(mps())
    def circuit():
        qml.MPSPrep([first[0], *[branches] * (n_qubits - 2), branches.sum(2)], range(n_qubits))
        return parity_tree(n_qubits, [0.0, 0.0, 0.0])

    assert circuit()[0] == pytest.approx(0.5 + weaker / (1 + weaker**2), abs=1e-3)


@pytest.mark.parametrize(
    "apply",
    [
        lambda: qml.measure(0, postselect=1),
        lambda: qml.Projector([1], 0),
        lambda: qml.QubitUnitary(np.diag([0.0, 1.0]), 0),
        lambda: qml.adjoint(qml.QubitUnitary(np.diag([0.0, 1.0]), 0)),
        lambda: qml.exp(qml.Z(0), 0.5),
    ],
)
def test_a_postselection_is_refused_even_outside_the_light_cone(apply):
    @qml.qnode(mps())
    def circuit():
        qml.StatePrep(np.array([1, 0, 0, 1]) / np.sqrt(2), [0, 1])
        apply()
        return qml.probs([1])

    with pytest.raises(qml.exceptions.DeviceError, match="postselection"):
        circuit()


def test_a_lengthened_model_keeps_its_noise():
    noisy = qg.models.PhaseQCNN(16, "qgen.mps", noise=qg.devices.depolarizing_noise(0.1))
    state = qg.datasets.ClusterPhases(16).ground_states([0.1, 0.1])
    with torch.no_grad():
        assert torch.allclose(noisy.lengthened(16).on_device(mps())(state), noisy(state), atol=2e-3)


@pytest.mark.parametrize("preparation", ["cluster", "mps", "vector"])
def test_a_users_qnode(preparation):
    wires, rng = list("abcdefghi"), np.random.default_rng(0)
    states = qg.States.from_mps([random_chain(9, 2, rng)], normalize=True)
    first, *middle, last = states.to_mps()[0]

    def circuit(weights, is_dense):
        if preparation == "cluster":
            ClusterGroundState(np.array([0.5, 3.0]), 1.0, wires)
        elif preparation == "mps" and not is_dense:
            # Not canonical, which PennyLane's own devices get wrong.
            qml.MPSPrep([first[0] / 3, *middle, 3 * last[..., 0]], wires)
        else:
            qml.StatePrep(states.to_vectors()[0], wires)
        ConvLayer(weights[..., :13], wires[1:], boundary="open")
        PoolLayer(weights[..., 13:16], wires[1:])
        QCNN(weights, wires[2::2])
        return qml.probs(["i", "e"]), qml.expval(qml.X("e") @ qml.Y("i") + 0.5 * qml.Z("i"))

    weights, ours = rng.normal(size=(2, 29)), qml.QNode(circuit, mps(1e-4, seed=0))
    expected = qml.QNode(circuit, qml.device("default.qubit"))(weights, True)
    for shots, error in [(None, 2e-4), (20_000, 0.03)]:
        for result, exact in zip(qml.set_shots(ours, shots)(weights, False), expected, strict=True):
            assert np.allclose(result, exact, atol=error)


def test_a_bond_limit_is_an_error():
    with pytest.raises(BondLimitError, match="max_bond=8"):
        qcnn_with(random_weights(10, 1), 10, mps(max_bond=8))(random_vectors(1, 10))


def test_the_ends_of_a_topological_chain_stay_correlated():
    """The ring's last gate joins the two edge modes, which only the whole chain connects."""
    model = qg.zoo.load("qcnn-cluster-32q").model_.lengthened(64)
    state = qg.datasets.ClusterPhases(64).ground_states([[0.03, 3.5]])
    with torch.no_grad():
        loose, default, tight = (model.on_device(mps(t))(state) for t in (1e-2, 1e-3, 1e-4))
    assert (loose - tight).abs().max() < 2e-3
    assert (default - tight).abs().max() < 1e-3


def test_an_unnormalized_state_is_refused():
    chain = [np.ones((2, 1)), np.ones((1, 2, 1)), np.ones((1, 2))]
    for preparation in (
        qml.StatePrep(np.ones(8), range(3), validate_norm=False),
        qml.MPSPrep(chain, range(3)),
    ):
        with pytest.raises(ValueError, match=r"must be normalized, but state 0 has norm 2\.8"):
            qml.execute([qml.tape.QuantumScript([preparation], [qml.probs(0)])], mps())


def noise_on(kinds, channel, *strengths):
    return qml.NoiseModel({qml.noise.op_in(kinds): qml.noise.partial_wires(channel, *strengths)})


@pytest.mark.parametrize(
    "noise",
    [
        noise_on([qml.IsingZZ, qml.CRot], qml.DepolarizingChannel, 0.02),
        noise_on([qml.CNOT], qml.AmplitudeDamping, 0.03),
    ],
    ids=["coarse gates", "CNOT"],
)
def test_noise_matches_a_density_matrix(noise):
    states = qg.datasets.ClusterPhases(7).ground_states(NEAR_CRITICAL[:2]).to_vectors()
    weights = random_weights(7, 0.8)
    ours, mixed, ideal = (
        output_and_gradient(qcnn_with(weights, 7, device, noise=each), states)
        for device, each in [(mps(), noise), ("default.mixed", noise), (mps(), None)]
    )
    assert np.abs(ours[0] - mixed[0]).max() < 1e-3 < np.abs(ideal[0] - mixed[0]).max() / 5
    assert np.linalg.norm(ours[1] - mixed[1]) < 0.03 * np.linalg.norm(mixed[1])


def test_noise_on_a_long_chain_spares_the_preparation():
    states, weights = (
        qg.datasets.ClusterPhases(32).ground_states([3.0, 0.1]),
        random_weights(32, 0.3),
    )
    # The short circuit of these states has Hadamards, and the QCNN has none.
    noise = noise_on([qml.Hadamard], qml.BitFlip, 0.5) + noise_on([qml.IsingZZ], qml.BitFlip, 0.0)
    with torch.no_grad():
        spared = qcnn_with(weights, 32, noise=noise)(states)
        assert (spared - qcnn_with(weights, 32)(states)).abs().max() < 1e-3
        erasing = noise_on([qml.CRot], qml.DepolarizingChannel, 0.75)
        assert np.allclose(qcnn_with(weights, 32, mps(), noise=erasing)(states), 0.25)
    assert (spared - 0.25).abs().max() > 0.05


def random_layers(n_wires, angles, rng):
    """Gates and channels on neighbours among the wires that are left, and the last of those."""
    angles, ops, live = iter(angles), [], list(range(n_wires))
    singles = [
        lambda wire: qml.RX(next(angles), wire),
        lambda wire: qml.U3(next(angles), 0.3, next(angles), wire),
        qml.S,
        lambda wire: qml.AmplitudeDamping(0.1, wire),
        lambda wire: qml.ThermalRelaxationError(0.1, 1.0, 0.8, 0.1, wire),
    ]
    pairs = [
        lambda wires: qml.CRY(next(angles), wires),
        lambda wires: qml.IsingXY(next(angles), wires),
        lambda wires: qml.PauliRot(next(angles), "XZ", wires),
        lambda wires: qml.PauliError("YX", 0.1, wires),
        qml.CNOT,
        qml.CZ,
    ]
    while len(live) > 2:
        for start in (0, 1, 0):
            ops += [rng.choice(singles)(wire) for wire in live if rng.random() < 0.7]
            for k in range(start, len(live) - 1 + start, 2):
                wires = rng.permutation([live[k], live[(k + 1) % len(live)]]).tolist()
                ops += [rng.choice(pairs)(wires)] if rng.random() < 0.8 else []
        live = [wire for k, wire in enumerate(live) if k % 2 or rng.random() < 0.2]
    return ops, live


@pytest.mark.parametrize("seed", range(8))
def test_flat_lists_of_gates_and_channels(seed):
    rng, n = np.random.default_rng(seed), 5 + seed % 3
    angles = torch.tensor(rng.normal(size=300), requires_grad=True)
    vector = qg.States.from_mps([random_chain(n, 2, rng)], normalize=True).to_vectors()[0]
    ops, live = random_layers(n, angles, rng)
    observable = qml.sum(*(qml.X(wire) + 0.5 * qml.Z(wire) for wire in live))
    tape = qml.tape.QuantumScript([qml.StatePrep(vector, range(n)), *ops], [qml.expval(observable)])
    assert MPSDevice.takes(tape)
    ours, mixed = (
        qml.execute([tape], device, "backprop")[0]
        for device in (mps(1e-5), qml.device("default.mixed", wires=n))
    )
    assert ours.item() == pytest.approx(mixed.item(), abs=1e-4)
    slopes = [torch.autograd.grad(each, angles, retain_graph=True)[0] for each in (ours, mixed)]
    assert torch.allclose(*slopes, atol=1e-3)


@pytest.mark.parametrize("kind", gates.ROTATIONS)
def test_rotations_that_are_computed_together(kind):
    rng = np.random.default_rng(0)
    angles = torch.tensor(rng.normal(size=(3, kind.num_params)), requires_grad=True)
    ops = [kind(*each, wires=[k, (k + 1) % 3][: kind.num_wires]) for k, each in enumerate(angles)]
    state = qml.StatePrep(random_vectors(1, 3)[0], range(3))
    tape = qml.tape.QuantumScript([state, *ops], [qml.expval(qml.X(0) @ qml.Y(1) @ qml.X(2))])
    ours, dense = (
        qml.execute([tape], d, "backprop")[0] for d in (mps(1e-6), qml.device("default.qubit"))
    )
    slopes = [torch.autograd.grad(each, angles, retain_graph=True)[0] for each in (ours, dense)]
    assert torch.allclose(ours, dense) and torch.allclose(*slopes, atol=1e-6)


class Tilt(qml.operation.Operation):
    """Its angle is no parameter, and no hyperparameter."""

    def __init__(self, angle, wires):
        super().__init__(wires=wires)
        self.angle = angle

    has_matrix = True

    def matrix(self, wire_order=None):
        return qml.RY.compute_matrix(self.angle)


def test_gates_of_a_users_class_each_keep_their_own_matrix():
    def probs(gate, device):
        ops = [qml.StatePrep(random_vectors(1, 2)[0], [0, 1]), gate(0.3, 0), gate(2.0, 1)]
        return device.execute(qml.tape.QuantumScript(ops, [qml.probs([0, 1])]))

    assert np.allclose(probs(Tilt, mps(1e-6)), probs(qml.RY, qml.device("default.qubit")))


def test_a_qcnn_without_its_two_wire_gates():
    weights, states = (
        random_weights(40, 1.0),
        qg.datasets.ClusterPhases(40).ground_states([0.0, 0.0]),
    )
    layers = QCNN(weights, range(40)).decomposition()
    singles = [op for layer in layers for op in layer.decomposition() if len(op.wires) == 1]
    wires = QCNN.output_wires(range(40))
    ours = qml.tape.QuantumScript(
        [qg.templates.PrepareStates(states, range(40), rows=0), *singles], [qml.probs(wires)]
    )
    # With no couplings, every spin is down.
    alone = ours.copy(operations=[*map(qml.X, wires), *(g for g in singles if g.wires[0] in wires)])
    assert np.allclose(mps().execute(ours), qml.device("default.qubit").execute(alone))


@pytest.fixture
def runs(monkeypatch):
    """The first stage's cutoff in each run of a state."""
    cutoffs, run = [], accuracy.coarse_grain
    monkeypatch.setattr(accuracy, "coarse_grain", lambda *a: (cutoffs.append(a[3][0]), run(*a))[1])
    return cutoffs


def test_a_prediction_stops_once_its_label_is_settled(runs):
    clf, task = qg.zoo.load("qcnn-cluster-16q"), qg.datasets.ClusterPhases(16)
    ends = np.array([[0.2, 0.0], [2.0, 0.0]])
    for _ in range(10):
        middle = ends.mean(0)
        ends[int(clf.predict(task.ground_states(middle))[0] != 3)] = middle
    close = task.ground_states(ends + np.array([[-0.03, 0], [0.03, 0]]))
    clear = task.ground_states([[3.0, 0.0], [0.0, 3.0]])
    assert clf.on_device("qgen.mps").predict(clear).tolist() == [1, 0]
    assert len(runs) == 2 and min(runs) > 1e-3
    assert (
        clf.on_device("qgen.mps").predict(close).tolist() == clf.predict(close).tolist() == [3, 0]
    )
    assert min(runs) < runs[0]


def test_a_fit_starts_loose_and_is_judged_exactly(runs):
    states, labels = qg.datasets.ClusterPhases(10).sample(3, seed=0)
    optimizer = qg.LBFGS(epochs=30, attempts=1, target_loss=0.3)
    clf = qg.Classifier(qg.models.PhaseQCNN(10, "qgen.mps"), optimizer, seed=0).fit(states, labels)
    assert runs[0] > 10 * runs[-1]
    assert len(clf.history_) < 27
    dense = clf.model_.on_device("qgen.statevector")
    assert dense.head.loss(dense(states), labels) < 0.3 + 0.01


def test_work_on_a_state_is_found_again_by_its_value(monkeypatch):
    task, model = qg.datasets.ClusterPhases(20), qg.models.PhaseQCNN(20)
    first = model(task.ground_states([3.0, 0.25]))
    monkeypatch.setattr(accuracy, "DensityChain", None)
    assert torch.equal(first, model(task.ground_states([3.0, 0.25])))


@pytest.mark.parametrize(
    "rest",
    [
        lambda: (qml.CNOT([0, 5]), QCNN(np.ones(QCNN.shape(12)), range(12)), qml.probs([5]))[2],
        lambda: (qml.measure(0, postselect=1), qml.probs([0]))[1],
        lambda: (qml.StatePrep([0, 1], 3), qml.probs([3]))[1],
        lambda: qml.state(),
        lambda: qml.probs(range(8)),
        lambda: qml.probs([12]),
    ],
)
def test_other_circuits_are_sent_to_another_device(rest):
    def circuit():
        ClusterGroundState(1.0, 1.0, range(12))
        return rest()

    assert not MPSDevice.takes(qml.tape.make_qscript(circuit)())
    with pytest.raises(qml.exceptions.DeviceError, match=r"qgen\.statevector"):
        qml.QNode(circuit, mps())()


def test_gradients_that_it_cannot_give_are_refused():
    @qml.qnode(mps())
    def circuit(weights):
        ClusterGroundState(1.0, 1.0, range(4))
        QCNN(weights, range(4))
        return qml.expval(qml.Z(3))

    with pytest.raises(qml.exceptions.DeviceError, match="torch"):
        qml.grad(circuit)(qml.numpy.ones(29))
    with pytest.raises(RuntimeError, match="second derivatives"):
        torch.autograd.functional.hessian(circuit, torch.ones(29))
