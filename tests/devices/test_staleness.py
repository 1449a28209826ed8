"""A jitted QNode gives what the plain one gives, however the things that it reads change."""

import argparse
import array
import collections
import enum
import functools
import itertools
import os
import random
import sys
import types
import weakref
from operator import setitem
from pathlib import Path

import numpy as np
import pandas as pd
import pennylane as qml
import pytest
import scipy.sparse
import scipy.stats
import torch
from support import seeds
from torch import nn

import pennylane_qgen as qg

pytestmark = pytest.mark.filterwarnings("ignore::pennylane_qgen.devices.JitWarning")


# Each holder keeps a value, and returns a way to read it and a way to replace it.
def attribute(make):
    def holder(value):
        owner = make()
        owner.field = value
        return lambda: getattr(owner, "fi" + "eld"), lambda new: setattr(owner, "field", new)

    return holder


def entry(make, key):
    def holder(value):
        owner = make()
        owner[key] = value
        return lambda: owner[key], lambda new: setitem(owner, key, new)

    return holder


def cell(value):
    def write(new):
        nonlocal value
        value = new

    return lambda: value, write


def global_variable(value):
    space = {"value": value}
    return eval("lambda: value", space), lambda new: space.update(value=new)


def default_argument(value):
    def read(held=value):
        return held

    return read, lambda new: setattr(read, "__defaults__", (new,))


def last_of(make):
    def holder(value):
        owner = make([value])
        return lambda: owner[-1], owner.append

    return holder


def reordered(value):
    owner = collections.OrderedDict(first=value)

    def write(new):
        owner[len(owner)] = new
        owner.move_to_end(len(owner) - 1, last=False)

    return lambda: next(iter(owner.values())), write


def lazily_made(value):
    class Owner:
        field = None

        def read(self):
            if self.field is None:
                self.field = value
            return self.field

    owner = Owner()
    return owner.read, lambda new: setattr(owner, "field", new)


def cached(value):
    box = [value]
    read = functools.cache(lambda: box[0])
    return read, lambda new: (setitem(box, 0, new), read.cache_clear())


def keyword(value):
    read = functools.partial(lambda held: held, held=value)
    return read, lambda new: read.keywords.update(held=new)


def method(value):
    kind = type("Kind", (), {"read": lambda self: value})
    owner = type("Child", (kind,), {})()
    return lambda: owner.read(), lambda new: setattr(kind, "read", lambda self: new)


def weak(value):
    owner = argparse.Namespace(field=value)
    reference = weakref.ref(owner)
    return lambda: reference().field, lambda new: setattr(owner, "field", new)


def imported(value):
    module = sys.modules.setdefault(f"settings_{id(value)}", types.ModuleType("settings"))
    module.field, space = value, {}
    exec(f"def read():\n import settings_{id(value)} as m\n return m.field", space)
    return space["read"], lambda new: setattr(module, "field", new)


HOLDERS = [
    *map(attribute, [argparse.Namespace, types.SimpleNamespace, nn.Module, lambda: lambda: None]),
    attribute(lambda: type("Kind", (), {})),
    attribute(lambda: type("Slotted", (), {"__slots__": ["field"]})()),
    attribute(lambda: types.ModuleType("settings")),
    attribute(lambda: enum.Enum("Mode", "A").A),
    attribute(lambda: nn.Parameter(torch.ones(1))),
    entry(dict, "key"),
    entry(collections.ChainMap, 3),
    entry(collections.UserDict, (1, 2)),
    entry(lambda: [0] * 500, 400),
    entry(lambda: np.empty(2, object), 1),
    *map(last_of, [list, collections.deque]),
    *(cell, global_variable, default_argument, reordered, lazily_made, cached, keyword, method),
    *(weak, imported),
]


# Each source is a number that can be read, and changed in place.
def indexed(make, key=0):
    def source():
        owner = make()
        return lambda: owner[key], lambda new: setitem(owner, key, new)

    return source


def layers():
    owner = nn.ParameterList([torch.tensor(0.5)])
    return lambda: sum(owner), lambda new: owner.append(torch.tensor(new))


def renamed():
    owner = {"1": None}
    return lambda: float(*owner), lambda new: (owner.clear(), owner.update({str(new): None}))


def moved():
    active, waiting = [0.5], [0.25] * 20
    return lambda: sum(active) + 0 * len(waiting), lambda new: active.append(waiting.pop())


def members():
    owner = {0.5}
    return lambda: sum(owner), owner.add


def hooked():
    layer = nn.Identity()
    return lambda: layer(0.5), lambda new: layer.register_forward_hook(lambda *_: new)


def resized():
    owner = nn.Parameter(torch.ones(2))
    return lambda: len(owner), lambda new: setattr(owner, "data", torch.ones(3))


def environment():
    os.environ["QGEN_TEST_ANGLE"] = "0.5"
    return (
        lambda: float(os.getenv("QGEN_TEST_ANGLE")),
        lambda new: os.environ.update(QGEN_TEST_ANGLE=str(new)),
    )


def file(read):
    def source():
        (path := Path(f"angle-{random.getrandbits(32)}.txt")).write_text("0.5")
        return functools.partial(read, str(path)), lambda new: path.write_text(str(new))

    return source


def drawing(make, draw):
    def source():
        owner = make()
        return lambda: draw(owner), lambda new: None

    return source


def counted(count):
    count[0] += 1
    return count[0] / 7


def rare(draw):
    return 0.5 + (draw > 0.7)


SOURCES = [
    *map(indexed, [lambda: np.ones(2), lambda: torch.ones(2), lambda: np.ones(300_000)]),
    *map(indexed, [lambda: pd.Series([1.0]), lambda: array.array("d", [1.0])]),
    indexed(lambda: scipy.sparse.csr_array([[1.0]]), (0, 0)),
    *(layers, renamed, moved, members, hooked, resized, environment),
    *map(file, [lambda path: float(Path(path).read_text()), lambda path: float(np.loadtxt(path))]),
    drawing(lambda: [0], counted),
    drawing(itertools.count, lambda count: next(count) // 4),
    drawing(lambda: np.random.default_rng(0), lambda rng: rare(rng.random())),
    drawing(lambda: np.random.RandomState(0), lambda rng: rare(rng.rand())),
    drawing(lambda: random.Random(0).random, lambda draw: rare(draw())),
    drawing(tuple, lambda _: rare(random.random())),
    drawing(tuple, lambda _: rare(scipy.stats.uniform.rvs())),
    drawing(tuple, lambda _: torch.bernoulli(torch.tensor(0.8))),
    drawing(tuple, lambda _: nn.functional.dropout(torch.ones(()), 0.2)),
    drawing(tuple, lambda _: torch.distributions.Beta(1.0, 1.0).sample()),
    drawing(tuple, lambda _: torch.zeros(()).exponential_()),
    drawing(
        lambda: torch.Generator().manual_seed(0),
        lambda rng: torch.bernoulli(torch.tensor(0.8), generator=rng),
    ),
]


def history(seed, wrap):
    """The results of twelve calls, among which the source or what holds it changes."""
    rng = np.random.default_rng(seed)
    make, hold = SOURCES[seed % len(SOURCES)], HOLDERS[seed % len(HOLDERS)]
    with qg.devices.seeded(seed):
        read, change = make()
        fetch, replace = hold(read)

        @qml.qnode(qml.device("qgen.statevector"))
        def circuit(x):
            qml.RY(x * fetch()(), 0)
            return qml.expval(qml.Z(0))

        qnode, results = wrap(circuit), []
        steps = [lambda: change(rng.uniform(1, 2)), lambda: replace(lambda: 3.0)]
        for call in range(12):
            if call in (4, 9):
                steps.pop(0)()
            results.append(qnode(torch.tensor(rng.uniform(0.5, 1), dtype=float)).item())
    return results


@pytest.mark.parametrize("seed", seeds(26, 260))
def test_a_jitted_qnode_has_the_plain_ones_history(seed):
    assert np.allclose(history(seed, qg.jit), history(seed, lambda qnode: qnode))


def jitted(read):
    def circuit(x):
        qml.RY(x * read(), 0)
        return qml.expval(qml.X(0))

    return qg.jit(qml.QNode(circuit, qml.device("qgen.statevector")))


@pytest.mark.parametrize("hold", [h for h in HOLDERS if h is not weak and h is not HOLDERS[13]])
def test_ordinary_holders_are_traced_and_watched(hold):
    calls, (read, write) = [], hold(0.5)
    qnode = jitted(lambda: calls.append(None) or read())
    for _ in range(3):
        qnode(1.0)
    calls.clear()
    assert np.isclose(qnode(1.0), np.sin(0.5)) and not calls
    write(0.25)
    assert np.isclose(qnode(1.0), np.sin(0.25))


def test_an_argument_may_be_an_object_of_settings(recwarn):
    def circuit(x, options):
        qml.RY(x * options.scale, 0)
        return qml.expval(qml.X(0))

    qnode, options = (
        qg.jit(qml.QNode(circuit, qml.device("qgen.statevector"))),
        argparse.Namespace(),
    )
    for options.scale in 1.0, 1.0, 2.0:
        assert np.isclose(qnode(torch.tensor(0.3), options), np.sin(0.3 * options.scale))
    assert not recwarn


def test_a_generator_without_a_seed_is_not_frozen():
    qnode = jitted(lambda: rare(np.random.default_rng().random()))
    with pytest.warns(qg.devices.JitWarning, match="random"):
        assert len({float(qnode(1.0)) for _ in range(60)}) == 2


def test_a_global_that_shares_its_name_with_a_gate_is_not_watched(monkeypatch, recwarn):
    monkeypatch.setitem(globals(), "X", np.ones(10**6))
    assert np.isclose(jitted(lambda: 1.0)(0.5), np.sin(0.5)) and not recwarn


def test_a_change_that_nothing_can_watch_is_caught_later(monkeypatch):
    qnode = jitted(lambda: np.pi)
    qnode(0.1)
    monkeypatch.setattr(np, "pi", 3.0)
    with pytest.raises(RuntimeError, match="out of date"):
        for _ in range(16):
            qnode(0.1)


@pytest.mark.parametrize("own", [True, False], ids=["our model", "a transform"])
def test_a_sweep_over_what_a_noise_model_reads(own):
    strength = {"p": 0.0}

    def add(op, **_):
        qml.BitFlip(strength["p"], op.wires[0])

    noise = qml.NoiseModel({qml.noise.op_eq(qml.RY) | qml.noise.op_eq(qml.CNOT): add})

    def build():
        if own:
            return functools.partial(qg.models.PhaseQCNN(2, noise=noise), np.eye(4))
        plain = qml.QNode(lambda x: (qml.RY(x, 0), qml.probs(0))[1], qml.device("qgen.mixed"))
        return functools.partial(qg.jit(qml.add_noise(plain, noise)), torch.tensor(0.3))

    kept = build()
    for strength["p"] in 0.0, 0.0, 0.0, 0.0, 0.1, 0.3:
        assert torch.allclose(kept(), build()())


def test_transforms_that_need_the_arguments():
    def circuit(w):
        qml.RY(w[0], 0), qml.RX(w[1], 0)
        return qml.expval(qml.Z(0))

    plain, w = qml.QNode(circuit, qml.device("qgen.statevector", 2)), qml.numpy.array([0.3, 0.5])
    for transform in qml.metric_tensor, qml.gradients.param_shift:
        assert np.allclose(transform(qg.jit(plain))(w), transform(plain)(w))
