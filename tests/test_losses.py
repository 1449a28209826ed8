from functools import partial
from itertools import combinations

import numpy as np
import pennylane as qml
import pytest
import torch
from support import INTERFACES, value_and_gradient

from pennylane_qgen import losses
from pennylane_qgen.templates import (
    DataReuploading,
    LeastLikelyHead,
    PauliZHead,
    PVMHead,
    probability_amplitude_regularizer,
)

RNG = np.random.default_rng(0)
PROBS, LABELS = RNG.dirichlet(np.ones(4), 5), np.array([0, 2, 1, 1, 0])
LOSSES = {
    "least likely": partial(losses.least_likely_loss, evening=1.0),
    "cross-entropy": losses.cross_entropy,
    "bce": partial(losses.binary_cross_entropy, n_classes=3),
    "softmax": partial(losses.softmax_loss, head=PVMHead([0, 1], 3)),
    "z softmax": PauliZHead(range(4)).loss,
}


def test_values_match_torch_and_the_papers():
    functional, probs, labels = torch.nn.functional, torch.tensor(PROBS), torch.tensor(LABELS)
    bce = functional.binary_cross_entropy(probs[:, :3], functional.one_hot(labels).double()) * 3
    penalty = -np.log(1 - PROBS[:, 3]).mean()
    wrong = [np.delete(row, label) for row, label in zip(PROBS, LABELS, strict=True)]
    evening = np.mean([(a - b) ** 2 for row in wrong for a, b in combinations(row, 2)])
    pairs = [
        (losses.cross_entropy(PROBS, LABELS), functional.nll_loss(probs.log(), labels)),
        (losses.binary_cross_entropy(PROBS, LABELS, 3, regularizer=0), bce),
        (losses.binary_cross_entropy(PROBS, LABELS, 3), bce + penalty),
        (probability_amplitude_regularizer(PROBS, 3), penalty),
        (probability_amplitude_regularizer(PROBS, 4), 0),
        (LOSSES["softmax"](PROBS, LABELS), functional.cross_entropy(40 * probs[:, :3], labels)),
        (
            LeastLikelyHead([0, 1]).loss(PROBS, LABELS),
            functional.cross_entropy(-40 * probs, labels),
        ),
        (LOSSES["least likely"](PROBS, LABELS), PROBS[range(5), LABELS].mean() + evening),
    ]
    for value, expected in pairs:
        assert value == pytest.approx(float(expected))


@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize("name", LOSSES)
def test_gradients_are_right_and_stay_finite_at_0_and_1(name, interface):
    loss, step = partial(LOSSES[name], labels=LABELS), RNG.normal(size=PROBS.shape)
    value, gradient = value_and_gradient(loss, PROBS, interface)
    assert value == pytest.approx(loss(PROBS))
    slope = (loss(PROBS + 1e-7 * step) - loss(PROBS - 1e-7 * step)) / 2e-7
    assert (gradient * step).sum() == pytest.approx(slope, rel=1e-5)
    for dtype in (np.float32, np.float64):
        extreme = np.eye(4, dtype=dtype)[[0, 3, 2, 1, 3]]
        extreme[4] = [-1e-7, 0, 0, 1 + 2e-7]
        assert all(np.isfinite(each).all() for each in value_and_gradient(loss, extreme, interface))


@pytest.mark.parametrize("name", LOSSES)
def test_a_population_gets_one_loss_each(name):
    expected = [LOSSES[name](probs, LABELS) for probs in (PROBS, PROBS[::-1])]
    assert np.allclose(LOSSES[name](np.stack([PROBS, PROBS[::-1]]), LABELS), expected)


@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize("head", [PVMHead([0, 1], 3), PauliZHead(range(3), beta=2.0)], ids=repr)
def test_a_cost_from_a_users_qnode(head, interface):
    inputs, weights = RNG.normal(size=(5, 3)), RNG.normal(size=(1, 9))

    def circuit(inputs, weights, measure=head.measure):
        DataReuploading(inputs, weights, range(3), block="rot")
        return measure()

    qnode = qml.QNode(circuit, qml.device("qgen.statevector"))
    probs = qml.QNode(circuit, qml.device("default.qubit"))(
        inputs, weights, lambda: qml.probs(head.wires)
    )
    cost = losses.make_cost(qnode, inputs, LABELS, "paper", head=head)
    value, gradient = value_and_gradient(cost, weights, interface)
    assert value == pytest.approx(losses.binary_cross_entropy(head.from_probs(probs), LABELS, 3))
    assert cost(weights - 0.01 * gradient) < value


def test_bad_input():
    for call, message in [
        (lambda: losses.cross_entropy(PROBS, [0, 1]), "one label for each row"),
        (lambda: losses.cross_entropy(PROBS, LABELS + 2), "from 0 to 3, but got 4"),
        (lambda: losses.cross_entropy(PROBS, LABELS - 1), "but got -1"),
        (lambda: losses.binary_cross_entropy(PROBS, LABELS, 2), "from 0 to 1"),
        (lambda: PVMHead([0, 1], 5), "too few for 5 classes"),
        (lambda: PauliZHead([0, 1], 3), "too few for 3 classes"),
        (lambda: losses.named_loss("bce", LeastLikelyHead([0])), "'softmax', 'paper'"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
