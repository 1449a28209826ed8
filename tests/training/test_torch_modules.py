"""Any torch module trains as it would in a plain loop, and every fit starts fresh."""

import copy

import numpy as np
import pennylane as qml
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from torch import nn
from torch.nn.utils import prune

import pennylane_qgen as qg
from pennylane_qgen.models import TorchModel

RAW, Y = load_iris(return_X_y=True)
X = (RAW - RAW.mean(0)) / RAW.std(0)
STILL = qg.Adam(epochs=1, learning_rate=1e-12)


def torch_layer(device="qgen.statevector"):
    @qml.qnode(qml.device(device, wires=4))
    def circuit(inputs, w):
        qml.AngleEmbedding(inputs, range(4))
        qml.BasicEntanglerLayers(w, range(4))
        return [qml.expval(qml.Z(wire)) for wire in range(4)]

    return qml.qnn.TorchLayer(circuit, {"w": (1, 4)})


class Bare(nn.Module):
    def __init__(self):
        super().__init__()
        self.w, self.gain = nn.Parameter(torch.randn(4, 4)), nn.Parameter(torch.tensor(2.0))

    def forward(self, x):
        return self.gain * x @ self.w


class Complex(nn.Module):
    def __init__(self):
        super().__init__()
        self.w = nn.Parameter(torch.randn(4, 4, dtype=torch.complex64))

    def forward(self, x):
        return (x.to(self.w) @ self.w).abs().to(x)


class Closure(nn.Module):
    """Its circuit reads the weights through `self`, and its device can't be copied once used."""

    def __init__(self):
        super().__init__()
        self.angles = nn.Parameter(torch.randn(4, dtype=torch.float64))

        @qml.qnode(qml.device("lightning.qubit", wires=1))
        def circuit(x):
            qml.RY(x[..., 2] + self.angles[0], 0)
            return qml.expval(qml.Z(0))

        self.circuit = circuit

    def forward(self, x):
        return x + (self.circuit(x)[:, None] * self.angles).to(x)


LAYERS = [
    *(torch_layer, Bare, Complex, nn.Tanh),
    lambda: nn.Linear(4, 4),
    lambda: nn.Linear(4, 4).requires_grad_(False),
    lambda: nn.Sequential(nn.BatchNorm1d(4)),
    lambda: nn.LayerNorm(4),
]


def fit(net, optimizer, labels=Y, inputs=X, **options):
    model = TorchModel(net, len(set(labels)))
    return qg.Classifier(model, optimizer, **{"seed": 0, **options}).fit(inputs, labels)


@settings(max_examples=25)
@given(
    layers=st.lists(st.sampled_from(LAYERS), max_size=4),
    n_logits=st.sampled_from([1, 2, 3]),
    clip=st.sampled_from([None, 0.1]),
    seed=st.integers(0, 999),
)
def test_a_few_steps_equal_those_of_a_plain_loop(layers, n_logits, clip, seed):
    with qg.devices.seeded(seed):
        net = nn.Sequential(*(layer() for layer in layers), nn.Linear(4, n_logits)).double()
    labels = Y if n_logits == 3 else Y % 2
    model = TorchModel(net, max(2, n_logits))
    model.chunk_size = 7
    optimizer = qg.Adam(epochs=4, learning_rate=0.03, schedule="constant", max_gradient_norm=clip)
    clf = qg.Classifier(model, optimizer, warm_start=True).fit(X, labels)

    adam, losses, targets = torch.optim.Adam(net.parameters(), 0.03), [], torch.tensor(labels)
    for _ in range(4):
        adam.zero_grad()
        logits = net(torch.tensor(X))
        if n_logits == 1:
            loss = nn.functional.binary_cross_entropy_with_logits(logits[:, 0], targets.double())
        else:
            loss = nn.functional.cross_entropy(logits, targets)
        loss.backward()
        if clip:
            nn.utils.clip_grad_norm_(net.parameters(), clip)
        adam.step()
        losses.append(loss.item())
    assert np.allclose(clf.history_["loss"], losses, rtol=1e-6)
    torch.testing.assert_close(clf.model_.module.state_dict(), net.state_dict(), atol=1e-6, rtol=0)


def test_confident_mistakes_keep_their_gradient():
    net = nn.Linear(4, 3)
    net.weight.data = torch.tensor([[0, 0, 1e3, 0], [0, 0, 0, 0], [0, 0, -1e3, 0.0]])
    clf = fit(net, qg.Adam(epochs=1, learning_rate=1), warm_start=True)
    assert clf.history_["loss"][0] > 1000 and clf.model_.module.weight[0, 2] == 999


@pytest.mark.parametrize(
    "optimizer",
    [
        qg.Adam(epochs=25, batch_size=50, restarts=2),
        qg.LBFGS(epochs=25, restarts=2, attempts=1),
        qg.CMAES(epochs=25, restarts=2, attempts=1),
        qg.SPSA(epochs=200, restarts=2, learning_rate=0.1),
    ],
    ids=lambda optimizer: type(optimizer).__name__,
)
def test_batchnorm_and_dropout_under_every_optimizer(optimizer):
    net = nn.Sequential(nn.BatchNorm1d(4), nn.Dropout(0.1), nn.Linear(4, 3))
    clf = fit(net, optimizer, inputs=10 * RAW)
    assert clf.score(10 * RAW, Y) > 0.85
    assert clf.model_.module[0].momentum == 0.1


@pytest.mark.parametrize("optimizer", [qg.Adam(epochs=30, learning_rate=0.1), qg.LBFGS(epochs=12)])
def test_the_best_epoch_comes_back_with_its_buffers(optimizer):
    net = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Linear(4, 3))
    labels = np.random.default_rng(0).permutation(Y)
    clf = fit(net, optimizer, labels, RAW, validation_fraction=0.5)
    held_out, errors = (
        np.random.default_rng(0).permutation(150)[:75],
        clf.history_["validation_error"],
    )
    assert 1 - clf.score(RAW[held_out], labels[held_out]) == pytest.approx(errors.min())
    assert errors.min() < errors.iloc[-1]


def test_a_loss_that_is_no_mean_gets_its_batch_whole():
    def weights(chunk_size):
        model = qg.models.ReuploadingNet(4, 3).double()
        model.chunk_size = chunk_size
        clf = qg.Classifier(model, qg.Adam(epochs=2), lambda p, y: p[y == 0, 1].max(), seed=0)
        return clf.fit(X, Y).model_.flat_weights()

    assert np.allclose(weights(512), weights(40), atol=1e-6)


def test_a_circuit_that_closes_over_its_module_trains_the_copy():
    net = nn.Sequential(Closure(), nn.Linear(4, 3))
    net(torch.ones(2, 4)).sum().backward()
    before = copy.deepcopy(net.state_dict())
    trained = fit(net, qg.Adam(epochs=2), Y[::15], X[::15], warm_start=True).model_.module
    torch.testing.assert_close(net.state_dict(), before)
    inputs = torch.zeros(1, 4)
    assert trained[0].circuit(inputs).item() == pytest.approx(trained[0].angles[0].cos().item())
    assert not torch.allclose(trained[0].angles, net[0].angles)


def test_a_torch_layer_that_was_written_for_one_sample():
    @qml.qnode(qml.device("default.qubit"))
    def circuit(inputs, w):
        qml.RY(inputs[1] + w, 0)
        return qml.expval(qml.Z(0))

    model = TorchModel(layer := qml.qnn.TorchLayer(circuit, {"w": ()}), 2)
    expected = torch.cos(torch.tensor(X[:4, 1]) + layer.w).sigmoid().float()
    assert torch.allclose(model(X[:4])[:, 1], expected, atol=1e-6) and layer.qnode is circuit


def test_a_weight_that_no_gradient_reaches_is_named():
    class Detached(Bare):
        def forward(self, x):
            return self.gain * (x @ self.w).detach()[:, :3]

    with pytest.warns(UserWarning, match=r"no gradient reached module\.w,"):
        fit(Detached(), qg.Adam(epochs=2))
    with pytest.raises(ValueError, match="no trainable weights"):
        fit(nn.Linear(4, 3).requires_grad_(False), STILL)


def test_a_seed_redraws_what_trains_and_keeps_what_is_frozen():
    backbone = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4, affine=False, momentum=0))
    backbone[1].running_mean.fill_(5)
    net = nn.Sequential(backbone.requires_grad_(False), torch_layer(), Bare(), nn.Linear(4, 3))
    net[3].bias.requires_grad_(False)
    net[2].w.data = 7 + 0.01 * torch.randn(4, 4)
    first, again, other = (fit(net, STILL, seed=s).model_.module.state_dict() for s in (0, 0, 1))
    torch.testing.assert_close(first, again, atol=0, rtol=0)
    for name, old in net.state_dict().items():
        if name.startswith("0.") or name == "3.bias":
            assert torch.equal(first[name], old) or "num_batches" in name
        else:
            assert not torch.allclose(first[name], old) and not torch.allclose(
                first[name], other[name]
            )
    assert 6.9 < first["2.w"].min() < first["2.w"].max() < 7.1


def test_a_function_draws_the_weights_unless_it_repeats_itself():
    trained = Bare()

    def build():
        layer = nn.Linear(4, 3)
        layer.weight.data = torch.tensor(np.random.uniform(10, 11, (3, 4))).float()  # noqa: NPY002
        nn.init.zeros_(layer.bias)
        return nn.Sequential(trained, layer)

    before = trained.w.clone()
    with pytest.warns(UserWarning, match=r"about the same 0\.w for"):
        first, other = (fit(build, STILL, seed=seed).model_.module for seed in (0, 1))
    assert first[1].weight.min() >= 10 and not torch.allclose(first[1].weight, other[1].weight)
    assert first[1].bias.abs().max() < 1e-9
    assert not torch.allclose(first[0].w, before) and torch.equal(trained.w, before)


def test_lazy_layers_and_embeddings():
    net = nn.Sequential(nn.Embedding(10, 2), nn.Flatten(), nn.LazyLinear(3))
    tokens = RAW.round().astype(int)
    assert fit(net, qg.Adam(epochs=100), inputs=tokens).score(tokens, Y) > 0.9


def test_the_seed_decides_the_global_generators_and_leaves_them_alone():
    class Noisy(nn.Linear):
        def forward(self, x):
            noise = torch.randn_like(x) + np.random.normal()  # noqa: NPY002
            return super().forward(x + self.training * noise)

    net = Noisy(4, 3)
    before = np.random.get_state()[1].copy(), torch.get_rng_state()  # noqa: NPY002
    first, again = (fit(net, qg.Adam(epochs=3)).model_.flat_weights() for _ in range(2))
    assert np.array_equal(first, again)
    assert np.array_equal(np.random.get_state()[1], before[0])  # noqa: NPY002
    assert torch.equal(torch.get_rng_state(), before[1])


def test_a_module_resumes_from_its_checkpoint_and_saves_without_its_code():
    calls = []

    class Flaky(Complex):
        def forward(self, x):
            calls.append(self.training)
            if self.training and sum(calls) == 9:
                raise ConnectionError
            return super().forward(x)

    def build():
        return nn.Sequential(Flaky(), nn.BatchNorm1d(4), nn.Dropout(0.2), nn.Linear(4, 3))

    optimizer = qg.Adam(epochs=4, batch_size=75, restarts=2)
    with pytest.raises(ConnectionError):
        fit(build, optimizer, checkpoint="c")
    resumed = fit(build, optimizer, checkpoint="c")
    assert sum(calls) == 9 + 8
    whole = fit(build, optimizer)
    torch.testing.assert_close(
        resumed.model_.state_dict(), whole.model_.state_dict(), atol=0, rtol=0
    )
    qg.save(whole, "weights", weights_only=True)
    assert np.array_equal(
        qg.load("weights", model=TorchModel(build, 3)).outputs(X), whole.outputs(X)
    )
    with pytest.raises(ValueError, match="model="):
        qg.load("weights")
    with pytest.raises(ValueError, match="another model"):
        qg.load("weights", model=TorchModel(nn.Linear(4, 3), 3))


def test_a_function_may_start_from_the_identity_but_not_from_near_trained_weights():
    trained = torch.randn(3, 4)

    def build():
        first, last = nn.Linear(4, 4), nn.Linear(4, 3)
        nn.init.eye_(first.weight)
        last.weight.data = trained + 0.001 * torch.randn(3, 4)
        return nn.Sequential(first, last)

    with pytest.warns(UserWarning, match=r"about the same 1\.weight for"):
        net = fit(build, STILL).model_.module
    assert torch.allclose(net[0].weight, torch.eye(4), atol=1e-9)
    assert not torch.allclose(net[1].weight, trained, atol=0.1)


def test_pruning_and_gradient_hooks_survive_the_copy():
    net = nn.Sequential(prune.l1_unstructured(nn.Linear(4, 4), "weight", 0.5), nn.Linear(4, 3))
    net[1].bias.register_hook(lambda gradient: gradient * torch.tensor([1, 0, 1]))
    trained = fit(net, qg.Adam(epochs=3), warm_start=True).model_.module
    assert (trained[1].bias == net[1].bias).tolist() == [False, True, False]
    assert torch.equal(trained[0].weight_orig == net[0].weight_orig, net[0].weight_mask == 0)


@pytest.mark.parametrize("optimizer", [qg.Adam(epochs=2), qg.LBFGS(epochs=2, attempts=1)])
def test_a_frozen_backbone_stays_in_eval_mode(optimizer):
    backbone = nn.Sequential(nn.BatchNorm1d(4)).requires_grad_(False).eval()
    clf = fit(nn.Sequential(backbone, nn.Linear(4, 3)), optimizer, inputs=RAW)
    assert not clf.model_.module[0][0].running_mean.any()
    assert clf.prior_knowledge() == "frozen weights"


def test_buffers_may_hold_the_answers():
    net = nn.Sequential(nn.BatchNorm1d(4), nn.Linear(4, 3))
    assert qg.Classifier(TorchModel(net, 3)).prior_knowledge() is None
    net.register_buffer("labels", torch.tensor(Y))
    assert qg.Classifier(TorchModel(net, 3)).prior_knowledge() == "stored buffers"


def test_torchs_own_losses_get_logits():
    net, optimizer = nn.Linear(4, 3), qg.Adam(epochs=3)
    own, default = (
        fit(net, optimizer, loss=loss).history_ for loss in (nn.CrossEntropyLoss(), None)
    )
    assert np.allclose(own["loss"], default["loss"], rtol=1e-5)


def test_weights_do_not_load_into_other_layers():
    first, other = (nn.Sequential(nn.Linear(4, 3), last) for last in (nn.ReLU(), nn.Tanh()))
    qg.save(fit(first, STILL), "weights", weights_only=True)
    with pytest.raises(ValueError, match="ReLU"):
        qg.load("weights", model=TorchModel(other, 3))
