import copy
import warnings
from collections import deque
from dataclasses import dataclass
from functools import partial
from operator import setitem
from types import SimpleNamespace

import cloudpickle
import networkx as nx
import numpy as np
import pennylane as qml
import pytest
import torch
from random_circuits import GATES, assert_matches_default_qubit
from support import random_vectors, seeds, value_and_gradient

import pennylane_qgen as qg
from pennylane_qgen.devices.running import imposed

pytestmark = pytest.mark.filterwarnings("error::pennylane_qgen.devices.JitWarning")

X = np.random.default_rng(0).uniform(-1, 1, (3, 6, 4))
KINDS = {"torch": torch.tensor, "numpy": np.array, "autograd": qml.numpy.array}


def both(circuit):
    jitted = qg.jit(qml.QNode(circuit, qml.device("qgen.statevector")))
    return jitted, qml.QNode(circuit, qml.device("default.qubit"))


@pytest.mark.parametrize("interface", ["torch", "autograd"])
@pytest.mark.parametrize("seed", seeds(10, 28))
def test_random_circuits_match_default_qubit(seed, interface):
    # The last of the gates is not unitary, and so is not for the kernels.
    n_wires, batch = [1, 3, 4, 5, 8][seed % 5], [0, 1, 3, 9][seed % 4]
    assert_matches_default_qubit(seed, n_wires, batch, interface, qg.jit, GATES[:-1])


@pytest.mark.parametrize("kind", KINDS)
def test_the_python_runs_only_for_a_new_shape(kind):
    calls, tanh = [], torch.tanh if kind == "torch" else qml.numpy.tanh

    def circuit(x, weights, scale=1.0, n_layers=2):
        calls.append(None)
        for layer in range(n_layers):
            for wire in range(4):
                qml.RY(scale * tanh(x[..., wire]), wire)
                qml.Rot(*weights["rot"][layer + wire, :3], wire)
            qml.CNOT([0, 3])
        return {"z": qml.expval(qml.Z(3)), "rest": [qml.expval(qml.X(0) + 2 * qml.Y(1))]}

    jitted, plain = both(circuit)
    for rows, n_layers in [(6, 2), (5, 2), (6, 1)]:
        for k, x in enumerate(map(KINDS[kind], X)):
            calls.clear()
            found = jitted(x[:rows], {"rot": x}, 0.5 + k, n_layers=n_layers)
            assert bool(calls) == (k == 0)
            expected = plain(x[:rows], {"rot": x}, 0.5 + k, n_layers=n_layers)
            assert np.allclose(found["z"], expected["z"])
            assert np.allclose(found["rest"][0], expected["rest"][0])


def float_or_zero(x):
    try:
        return float(x[0])
    except Exception:
        return 0.0


UNTRACEABLE = {
    "a caught error": float_or_zero,
    "a branch": lambda x: x[0] if x[1] > 0 else -x[0],
    "float": lambda x: float(x[0]),
    "a list": lambda x: x.tolist()[0],
    "numpy": lambda x: np.asarray(x, float)[0],
    "a mask": lambda x: sum(each for each in x[x > 0]) + 0 * x[0],
    "max": lambda x: max(x),
}


@pytest.mark.parametrize("kind", ["torch", "numpy"])
@pytest.mark.parametrize("name", UNTRACEABLE)
def test_values_are_never_frozen(name, kind):
    def circuit(x):
        qml.RX(UNTRACEABLE[name](x), 0)
        return qml.expval(qml.Y(0))

    jitted, plain = both(circuit)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for x in map(KINDS[kind], X[0]):
            assert np.allclose(jitted(x), plain(x))
    assert name == "a mask" or qg.devices.JitWarning in [each.category for each in caught]


@pytest.mark.parametrize(
    "make",
    [np.random.default_rng, lambda seed: np.random.seed(seed) or np.random],  # noqa: NPY002
)
def test_random_draws_are_neither_frozen_nor_skipped(make):
    def run(wrap):
        rng = make(0)

        @qml.qnode(qml.device("qgen.statevector"))
        def circuit(x):
            qml.RX(x * (rng.random() > 0.3), 0)
            return qml.expval(qml.Z(0))

        wrapped = wrap(circuit)
        return [wrapped(1.0) for _ in range(12)]

    with pytest.warns(qg.devices.JitWarning, match="random"):
        assert run(qg.jit) == run(lambda qnode: qnode)


def test_torchs_draws_are_made_anew_by_a_trace():
    def circuit(x):
        qml.RX(x + torch.randn(()) * torch.rand_like(x), 0)
        return qml.expval(qml.Z(0))

    def run(qnode):
        torch.manual_seed(0)
        return [qnode(torch.tensor(1.0, dtype=float)).item() for _ in range(4)]

    assert np.allclose(*map(run, both(circuit)))


def test_what_a_circuit_reads_from_outside_stays_live():
    class Settings:
        factor, offsets = 1.0, np.zeros(2)

        def angle(self, x):
            return self.factor * x + self.offsets[1]

    settings, linear = Settings(), torch.nn.Linear(1, 1).double()

    def circuit(x):
        qml.RX(settings.angle(x) + linear(x[None])[0], 0)
        return qml.expval(qml.Z(0))

    jitted, plain = both(circuit)
    x = torch.tensor(0.4, dtype=float)
    for change in [
        lambda: None,
        lambda: setattr(settings, "factor", 3.0),
        lambda: settings.offsets.fill(0.2),
        lambda: linear.bias.data.add_(1),
        lambda: setattr(linear, "weight", torch.nn.Parameter(2 * linear.weight.data)),
    ]:
        change()
        for _ in range(5):
            slopes = [torch.autograd.grad(f(x), linear.weight)[0] for f in (jitted, plain)]
            assert torch.allclose(*slopes)


@dataclass(slots=True)
class Slotted:
    factor: float = 1.0


class Lookup:
    def __init__(self):
        self.hidden = [1.0]

    def __getitem__(self, key):
        return self.hidden[key]


# How to make it, to read it and to change it.
HOLDERS = {
    "slots": (Slotted, lambda s: s.factor, lambda s: setattr(s, "factor", 2.0)),
    "deque": (lambda: deque([1.0]), lambda s: s[-1], lambda s: s.append(2.0)),
    "brackets": (Lookup, lambda s: s[0], lambda s: setitem(s.hidden, 0, 2.0)),
    "getattr": (
        lambda: SimpleNamespace(w0=1.0),
        lambda s: sum(getattr(s, f"w{k}") for k in range(1)),
        lambda s: setattr(s, "w0", 2.0),
    ),
    "a long list": (
        lambda: [[1.0] for _ in range(100)],
        lambda s: s[90][0],
        lambda s: setitem(s[90], 0, 2.0),
    ),
    "a graph": (
        lambda: nx.Graph([(0, 1, {"w": 1.0})]),
        lambda s: sum(w for *_, w in s.edges(data="w")),
        lambda s: setitem(s[0][1], "w", 2.0),
    ),
    "a layer's setting": (
        torch.nn.LeakyReLU,
        lambda s: s(-torch.ones(())),
        lambda s: setattr(s, "negative_slope", 2.0),
    ),
    "an operator": (
        lambda: qml.RX(1.0, 0),
        lambda s: s.parameters[0],
        lambda s: setattr(s, "data", (2.0,)),
    ),
}


@pytest.mark.parametrize("name", HOLDERS)
def test_a_change_is_seen_whatever_holds_the_value(name):
    make, read, change = HOLDERS[name]
    holder, calls, x = make(), [], torch.tensor(0.4, dtype=float)

    def circuit(x):
        calls.append(None)
        qml.RX(x * read(holder), 0)
        return qml.expval(qml.Z(0))

    jitted, plain = both(circuit)
    jitted(x)  # A graph fills a cache when it is first read.
    before, n_calls = jitted(x), len(calls)
    assert jitted(x) == before
    assert len(calls) == n_calls
    change(holder)
    assert torch.allclose(jitted(x), plain(x))
    assert not torch.allclose(jitted(x), before)


@pytest.mark.parametrize("kind", ["torch", "numpy"])
@pytest.mark.parametrize(
    "select", [lambda x, _: x[x > 0], lambda x, m: m.argwhere(x > 0), lambda x, m: m.unique(x)]
)
def test_a_count_of_values_is_not_frozen(select, kind):
    module = torch if kind == "torch" else np
    jitted, plain = both(lambda x: (qml.RX(x[0] + len(select(x, module)), 0), qml.probs(0))[1])
    for x in map(KINDS[kind], [[0.1, 0.2, 0.3], [0.1, -1.0, -1.0]]):
        assert np.allclose(jitted(x), plain(x))


def test_no_grad_in_a_circuit_leaves_gradients_on():
    def circuit(x):
        with torch.no_grad():
            norm = x.norm()
        qml.RX(x[0] / norm, 0)
        return qml.expval(qml.Z(0))

    jitted, plain = both(circuit)
    with torch.enable_grad():  # So that a failure doesn't reach other tests.
        with pytest.warns(qg.devices.JitWarning, match="no_grad"):
            jitted(torch.tensor(X[0, 0], requires_grad=True))
        assert torch.is_grad_enabled()
    assert np.allclose(*(value_and_gradient(f, X[0, 1], "torch")[1] for f in (jitted, plain)))


def test_a_custom_gradient_is_kept():
    class Doubled(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.clone())
        backward = staticmethod(lambda ctx, d: 2 * d)

    for change, interface in [(Doubled.apply, "torch"), (qml.math.detach, "autograd")]:
        jitted, plain = both(
            lambda x, f=change: (qml.RX(x[0] + f(x[0]), 0), qml.expval(qml.Z(0)))[1]
        )
        with pytest.warns(qg.devices.JitWarning):
            found = [value_and_gradient(jitted, x, interface)[1] for x in X[0, :2]]
        assert np.allclose(found[1], value_and_gradient(plain, X[0, 1], interface)[1])


def test_a_float_argument_meets_a_trainable_tensor():
    jitted, plain = both(lambda w, a: (qml.RX(a * w - w / a, 0), qml.expval(qml.Z(0)))[1])
    for a in 0.5, 3.0:
        found, expected = (
            value_and_gradient(partial(f, a=a), 0.4, "torch") for f in (jitted, plain)
        )
        assert np.allclose(found, expected, atol=1e-5)


def test_writing_into_a_new_tensor():
    def circuit(x):
        angles = torch.zeros(2, dtype=float)
        first = angles[0]
        angles[0] = x[0] * x[1]
        angles += x[2]
        qml.RX(first, 0)
        return qml.expval(qml.Z(0))

    jitted, plain = both(circuit)
    for x in X[0]:
        assert np.allclose(*(value_and_gradient(f, x, "torch")[1] for f in (jitted, plain)))


@pytest.mark.parametrize("kind", ["torch", "numpy"])
def test_amplitudes_are_traced_and_still_checked(kind):
    def circuit(x, normalize):
        qml.AmplitudeEmbedding(x, [1, 0], normalize=normalize)
        qml.H(0)
        return qml.probs([0, 1])

    jitted, plain = both(circuit)
    for x in X:
        assert np.allclose(jitted(KINDS[kind](x), True), plain(x, True))
        unit = x / np.linalg.norm(x, axis=1, keepdims=True)
        assert np.allclose(jitted(KINDS[kind](unit), False), plain(x, True))
    with pytest.raises(ValueError, match="norm"):
        jitted(KINDS[kind](X[0]), False)


def test_a_batch_of_states_is_an_argument():
    def circuit(states, rows, weights):
        qg.templates.PrepareStates(states, range(2), rows=rows)
        qml.Rot(*weights, 0)
        return qml.probs(0)

    jitted, plain = both(circuit)
    for seed, rows in enumerate([[0, 1, 2], [2, 2, 0]]):
        states = qg.States.from_vectors(random_vectors(3, 2, seed))
        found = jitted(states, np.array(rows), torch.tensor(X[seed, 0, :3]))
        assert np.allclose(found, plain(states, rows, X[seed, 0, :3]))


def layered(inputs, weights):
    qml.AngleEmbedding(inputs, range(4))
    qml.BasicEntanglerLayers(weights, range(4))
    return [qml.expval(qml.Z(wire)) for wire in range(2)]


def test_in_a_torch_layer_that_is_copied_and_pickled():
    jitted, plain = (qml.qnn.TorchLayer(each, {"weights": (2, 4)}) for each in both(layered))
    plain.load_state_dict(jitted.state_dict())
    for x in torch.tensor(X, dtype=torch.float32):
        slopes = [torch.autograd.grad(f(x).sum(), f.weights)[0] for f in (jitted, plain)]
        assert torch.allclose(*slopes, atol=1e-5)
    for twin in copy.deepcopy(jitted), cloudpickle.loads(cloudpickle.dumps(jitted)):
        assert torch.allclose(twin(x), plain(x), atol=1e-5)


def test_torch_func_and_second_derivatives_through_a_trace():
    x, w = torch.tensor(X[0]), torch.tensor(X[1, :2])

    def results(qnode):
        def f(x, w):
            return qnode(x, w)[0]

        f(x[0], w)
        per_sample = torch.func.vmap(torch.func.grad(f, 1), (0, None))(x, w)
        nested = torch.vmap(torch.vmap(f, (0, None)), (None, 0))(x, torch.tensor(X[:, :2]))
        hessian = torch.autograd.functional.hessian(lambda w: f(x[0], w), w, vectorize=True)
        return per_sample, nested, hessian, torch.func.jacfwd(f, 1)(x, w)

    assert all(map(torch.allclose, *map(results, both(layered))))


def test_shots_and_other_devices_run_plainly():
    jitted, plain = both(layered)
    with pytest.warns(qg.devices.JitWarning, match="shots"):
        sampled = qml.set_shots(jitted, 10)
        assert len({sampled(X[0, 0], X[1])[0].item() for _ in range(20)}) > 1
    with pytest.warns(qg.devices.JitWarning, match="default.qubit"):
        assert np.allclose(qg.jit(plain)(X[0], X[1]), plain(X[0], X[1]))
    with pytest.raises(TypeError, match="QNode"):
        qg.jit(layered)


def test_a_trace_never_passes_the_runner_by():
    jitted, plain = both(layered)
    x = torch.tensor(X[0])
    ours, theirs = (qg.models.QNodeModel(each, (2, 4)) for each in (jitted, plain))
    noise = qml.NoiseModel({qml.noise.op_eq("CNOT"): qml.noise.partial_wires(qml.BitFlip, 0.2)})
    exact = theirs(x)
    for _ in range(2):
        assert torch.allclose(ours(x), exact)
        with warnings.catch_warnings(action="ignore", category=qg.devices.JitWarning):
            assert torch.allclose(*(m.on_device(noise=noise)(x) for m in (ours, theirs)))
        assert not torch.allclose(ours.on_device(shots=50)(x), exact)
        with qg.devices.transformed(lambda tape: tape.copy(operations=tape[:1])) as rewrite:
            for _ in range(2):
                assert torch.allclose(ours(x), x[:, :2].cos())
                assert torch.allclose(jitted(x, x)[0], x[:, 0].cos())
        assert rewrite.n_circuits == 4
    with qml.Tracker(jitted.device) as tracker:
        ours(x)
    assert tracker.totals["batches"] == 1


def test_imposed_noise_reaches_a_jitted_qnode_each_time():
    jitted, plain = both(layered)
    noise = qml.NoiseModel({qml.noise.op_eq("CNOT"): qml.noise.partial_wires(qml.BitFlip, 0.2)})
    x, exact = torch.tensor(X[0]), jitted(torch.tensor(X[0]), torch.tensor(X[0]))[1]
    results = []
    for qnode in plain, jitted, jitted:
        with imposed(noise, None) as tally:
            results.append(qnode(x, x)[1])
        assert tally.n_circuits == 1
    assert all(torch.allclose(each, results[0]) for each in results)
    assert not torch.allclose(exact, results[0])


@pytest.mark.parametrize("style", ["batch", "one sample", "layer"])
def test_a_fit_traces_by_itself_and_ends_as_a_plain_one(style):
    calls = []

    def circuit(inputs, weights):
        calls.append(None)
        for wire in range(4):
            qml.RX(inputs[wire] if style == "one sample" else inputs[..., wire], wire)
        qml.StronglyEntanglingLayers(weights, range(4))
        return qml.expval(qml.Z(0))

    def fit(device):
        qnode, shape = qml.QNode(circuit, qml.device(device)), (1, 4, 3)
        model = qg.models.QNodeModel(qnode, shape)
        if style == "layer":
            torch.manual_seed(0)
            model = qg.models.TorchModel(qml.qnn.TorchLayer(qnode, {"weights": shape}).double(), 2)
        calls.clear()
        optimizer = qg.Adam(epochs=30, restarts=1, attempts=1, target_error=0)
        fitted = qg.Classifier(model, optimizer=optimizer, seed=0).fit(
            X[[0, 0], :3].reshape(6, 4), [0, 1] * 3
        )
        return len(calls), fitted.predict_proba(X[1])

    (n_traced, ours), (n_plain, theirs) = fit("qgen.statevector"), fit("default.qubit")
    assert n_traced < n_plain - 20
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_a_traced_pauli_circuit_passes_its_later_checks_under_autograd():
    """Its results with and without a gradient agree only within its tolerance."""

    @qg.jit
    @qml.qnode(qml.device("qgen.pauli"))
    def chain(weights, x):
        qml.AngleEmbedding(x, range(8), "Y")
        for couplings, angles in weights:
            for wire in range(7):
                qml.IsingZZ(couplings[wire], [wire, wire + 1])
            qml.AngleEmbedding(angles, range(8))
        return qml.expval(qml.Z(4))

    rng = np.random.default_rng(0)
    weights, x = qml.numpy.array(rng.uniform(0, 6, (3, 2, 8))), rng.uniform(0, 2, (32, 8))
    first, *_, last = (qml.grad(lambda w: chain(w, x).sum())(weights) for _ in range(20))
    assert np.allclose(first, last, atol=0.03)
