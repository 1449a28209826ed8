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


@pytest.mark.parametrize("n_qubits", [2, 3, 5, 6, 9, 11, 13, 14, 17])
def test_ground_states_meet_the_tolerance(n_qubits):
    states = qg.datasets.ClusterPhases(n_qubits).ground_states(NEAR_CRITICAL)
    value_error, gradient_error = compare(states, random_weights(n_qubits, 1.5), 1e-3)
    assert value_error < 1e-3
    assert gradient_error < 0.1


@pytest.mark.parametrize(("n_qubits", "boundary"), [(9, "periodic"), (16, "open"), (20, "open")])
def test_a_tight_tolerance(n_qubits, boundary):
    states = qg.datasets.ClusterPhases(n_qubits, boundary).ground_states(NEAR_CRITICAL[:1])
    value_error, gradient_error = compare(states, random_weights(n_qubits, 0.8), 1e-5)
    assert value_error < 1e-5
    assert gradient_error < 0.03


@pytest.mark.parametrize(("n", "couplings"), [(32, [0.6, 0.1]), (48, [3.0, 0.1])])
def test_the_gradient_on_a_long_chain_matches_finite_differences(n, couplings):
    state = qg.datasets.ClusterPhases(n).ground_states(couplings)
    weights, device = random_weights(n, 0.5), mps(1e-5)
    model = qcnn_with(weights, n, device)
    gradient = torch.autograd.grad(model(state)[0, 0], model.weights)[0].numpy()
    # Along the gradient itself, and along its part in the first level.
    for part in (gradient, gradient * (np.arange(len(weights)) < 16)):
        step = 0.02 * part / np.linalg.norm(part)
        up, down = (qcnn_with(weights + s, n, device)(state)[0, 0].item() for s in (step, -step))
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
    assert gradient_error < 0.05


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
    assert np.allclose(branches[2], 0.36 * branches[0] + 0.64 * branches[1], atol=2e-3)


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


def test_errors_do_not_pile_up_along_the_chain():
    """In a gapped phase, 64 qubits are as good as infinitely many."""
    model, couplings = qg.zoo.load("qcnn-cluster-32q").model_, [1.6156, -0.3486]
    with torch.no_grad():
        short, long = (
            model.lengthened(n).on_device(mps(tolerance))(
                qg.datasets.ClusterPhases(n).ground_states(couplings)
            )
            for n, tolerance in [(64, 1e-4), (1024, 1e-3)]
        )
    assert (short - long).abs().max() < 1e-3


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


@pytest.mark.parametrize(
    "rest",
    [
        lambda: (qml.H(0), qml.probs([0]))[1],
        lambda: qml.state(),
        lambda: qml.probs(range(8)),
        lambda: qml.probs([9]),
        lambda: (QCNN(np.ones(45), [0, 2, 1, 3, 4, 5, 6, 7]), qml.probs([3, 7]))[1],
    ],
)
def test_other_circuits_are_sent_to_another_device(rest):
    with pytest.raises(qml.exceptions.DeviceError, match=r"qgen\.statevector"):
        qml.QNode(lambda: (ClusterGroundState(1.0, 1.0, range(8)), rest())[1], mps())()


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
