"""A function's module is taken as it was built, and a probability is never read as a logit."""

import copy

import numpy as np
import pennylane as qml
import pytest
import torch
from sklearn.svm import SVC
from torch import nn

import pennylane_qgen as qg
from pennylane_qgen.models import TorchModel

X = np.random.default_rng(0).normal(size=(40, 2))
Y = (X[:, 0] > 0).astype(int)
STILL = qg.Adam(epochs=1, learning_rate=1e-12)
OPTIMIZERS = [
    qg.Adam(epochs=2, restarts=2),
    qg.LBFGS(epochs=2, restarts=2, attempts=2),
    qg.CMAES(epochs=2, attempts=2),
    qg.SPSA(epochs=2, restarts=2),
]


def quantum(measure=lambda: qml.expval(qml.Z(0)), device=None, **options):
    @qml.qnode(device or qml.device("qgen.statevector"))
    def circuit(inputs, weights):
        qml.RY(0.3 * inputs[..., 0] + weights, 0)
        return measure()

    return qml.qnn.TorchLayer(circuit, {"weights": ()}, **options)


class Drawn(nn.Module):
    """Its depth, its width, a frozen layer, a buffer and a plain number are all random."""

    def __init__(self):
        super().__init__()
        depth, width = torch.randint(1, 6, (2,)).tolist()
        self.frozen, self.gain = nn.Linear(2, width).requires_grad_(False), torch.rand(()).item()
        self.register_buffer("offset", torch.randn(width))
        self.layers = nn.Sequential(*(nn.Linear(width, width) for _ in range(depth)))
        self.last, self.quantum = nn.Linear(width, 2), quantum()
        self.last.register_forward_hook(lambda layer, inputs, output: -output)

    def forward(self, x):
        return (
            self.last(self.layers(self.gain * self.frozen(x) + self.offset))
            + self.quantum(x)[:, None]
        )


def fit(model, optimizer=STILL, seed=0, **options):
    return qg.Classifier(model, optimizer, seed=seed, **options).fit(X, Y)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_each_seed_trains_a_module_exactly_as_it_was_built(dtype):
    fits = [fit(TorchModel(Drawn, 2).to(dtype), seed=seed).model_ for seed in range(3)]
    assert len({each.module.gain for each in fits}) == 3
    for model in fits:
        with qg.devices.seeded(model.build_seed):
            built = Drawn().to(dtype)
        assert torch.allclose(model(X), built(torch.tensor(X, dtype=dtype)).softmax(1), atol=1e-6)


@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=lambda each: type(each).__name__)
def test_a_drawn_architecture_trains_resumes_and_is_saved(optimizer):
    clf = fit(TorchModel(Drawn, 2), optimizer, seed=1, checkpoint="checkpoint")
    resumed = fit(TorchModel(Drawn, 2), optimizer, seed=None, checkpoint="checkpoint")
    qg.save(clf, "weights", weights_only=True)
    for other in (resumed, qg.load("weights", model=TorchModel(Drawn, 2))):
        assert np.array_equal(other.outputs(X), clf.outputs(X))


def test_a_lazy_module_is_built_anew_too():
    def build():
        return nn.Sequential(nn.Linear(2, 3).requires_grad_(False), nn.LazyLinear(2))

    first, other = (fit(TorchModel(build, 2), seed=seed).model_.module for seed in (0, 1))
    assert not torch.equal(first[0].weight, other[0].weight)


def test_what_the_user_did_to_a_built_module_is_kept():
    model = TorchModel(Drawn, 2)
    model.module.gain = 7.0
    assert fit(model).model_.module.gain == 7
    model = TorchModel(Drawn, 2)
    model.module.last.requires_grad_(False)
    assert torch.equal(fit(model).model_.module.last.weight, model.module.last.weight)


def test_trained_weights_are_found_wherever_a_drawn_architecture_puts_them():
    trained = nn.Linear(6, 2, bias=False)

    def build():
        fillers = [nn.Identity()] * torch.randint(50, ()).item()
        return nn.Sequential(nn.Linear(2, 6), *fillers, trained)

    with pytest.warns(UserWarning, match="may have been trained"):
        assert not torch.allclose(
            fit(TorchModel(build, 2)).model_.module[-1].weight, trained.weight
        )


class Then(nn.Module):
    def __init__(self, first, function):
        super().__init__()
        self.first, self.function = first, function

    def forward(self, x):
        return self.function(self.first(x))


PROBABILITIES = {
    "sigmoid": lambda: Then(nn.Linear(2, 1), torch.sigmoid),
    "clamped": lambda: Then(nn.Linear(2, 1), lambda z: z.sigmoid().clamp(0.01, 0.99)),
    "rescaled": lambda: Then(quantum(), lambda z: (1 - z) / 2),
    "softmax": lambda: Then(nn.Linear(2, 2), lambda z: z.exp() / z.exp().sum(1, keepdim=True)),
    "probs": lambda: quantum(lambda: qml.probs(0)),
}


@pytest.mark.parametrize("name", PROBABILITIES)
def test_probabilities_are_refused_until_they_are_declared(name):
    for optimizer in OPTIMIZERS:
        with pytest.raises(ValueError, match='output="probabilities"'):
            fit(TorchModel(PROBABILITIES[name], 2), optimizer)
    fit(TorchModel(PROBABILITIES[name], 2, output="logits"))

    model = TorchModel(PROBABILITIES[name], 2, output="probabilities")
    given = model.module(torch.tensor(X).float()).detach().reshape(len(X), -1)[:, -1]
    clf = fit(model, warm_start=True)
    assert np.allclose(clf.predict_proba(X)[:, 1], given, atol=1e-5)
    loss = nn.functional.binary_cross_entropy(given, torch.tensor(Y).to(given))
    assert clf.history_["loss"][0] == pytest.approx(loss.item(), rel=1e-4)
    qg.save(clf, "weights", weights_only=True)
    loaded = qg.load("weights", model=TorchModel(PROBABILITIES[name], 2))
    assert np.array_equal(loaded.outputs(X), clf.outputs(X))


def test_logits_that_start_like_probabilities_are_not_refused():
    near_one = quantum(init_method=lambda weights: weights.zero_())
    halves = nn.Linear(2, 2)
    nn.init.zeros_(halves.weight), nn.init.constant_(halves.bias, 0.5)
    for module in (near_one, halves):
        fit(TorchModel(module, 2), warm_start=True)
    with qg.devices.transformed(lambda tape: tape.copy(operations=[qml.RZ(tape[0].data[0], 0)])):
        qg.Classifier(TorchModel(near_one, 2)).check_data(X, Y)
    with pytest.raises(ValueError, match="needs values from 0 to 1"):
        fit(TorchModel(nn.Linear(2, 2), 2, output="probabilities"))


def test_the_check_sends_nothing_to_a_paid_device():
    class Paid(qml.devices.DefaultQubit):
        name = "mock.qpu"

        def execute(self, *_, **__):
            pytest.fail("a circuit was sent")

    layer = quantum(device=Paid(wires=1))
    qg.Classifier(TorchModel(layer, 2).on_device(shots=10)).check_data(X, Y)
    with pytest.raises(ValueError, match="never changes sign"):
        fit(TorchModel(Then(layer, lambda z: (z + 1) / 2), 2).on_device(shots=10))


def test_save_says_what_it_takes():
    with pytest.raises(TypeError, match=r"qg\.Classifier.* but got a SVC"):
        qg.save(SVC().fit(X, Y), "svc")


class Holder:
    def __init__(self, circuit):
        self.circuit = circuit


@pytest.mark.parametrize("way", ["closure", "default", "method", "other function", "hook"])
def test_a_copy_reads_its_own_weights_however_its_circuit_reaches_them(way):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.angle = nn.Parameter(torch.tensor(0.0))

            def inner():
                return self.measure()

            function = {
                "closure": inner,
                "default": lambda net=self: net.measure(),
                "method": self.measure,
                "other function": lambda: inner(),
                "hook": lambda: qml.expval(qml.Z(0)),
            }[way]
            self.holder = Holder(qml.QNode(function, qml.device("lightning.qubit", wires=1)))
            if way == "hook":
                self.register_forward_hook(lambda _, inputs, output: output * self.angle.cos())

        def measure(self):
            qml.RY(self.angle, 0)
            return qml.expval(qml.Z(0))

        def forward(self, x):
            return x[:, 0] * self.holder.circuit()

    model = TorchModel(Net(), 2)
    model(X)
    twin = copy.deepcopy(model)
    twin.set_flat_weights(np.array([2.0]))
    assert twin.module(torch.ones(1, 1)).item() == pytest.approx(np.cos(2))
    assert model.module(torch.ones(1, 1)).item() == pytest.approx(1)


def test_the_check_works_under_imposed_noise():
    def noisy(module):
        clf = qg.Classifier(TorchModel(module, 2), STILL)
        return qg.auditing.UnderNoise(clf, qg.devices.depolarizing_noise(0.1)).fit(X, Y)

    noisy(quantum())
    with pytest.raises(ValueError, match="never changes sign"):
        noisy(PROBABILITIES["rescaled"]())
