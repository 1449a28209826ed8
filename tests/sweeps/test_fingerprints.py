import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pennylane as qml
import pytest
import torch

import pennylane_qgen as qg
from pennylane_qgen._digest import digest
from pennylane_qgen.sweeps import fingerprint

# Each source is run with k = 1 and with k = 2.
SOURCES = """
def f(x): return k * x
f = eval(f"lambda x: x + {k}")
f = lambda x, scale=k: [scale * each for each in x]
f = functools.partial(np.clip, a_max=k)
f = functools.cache(lambda: k)
f = type("A", (), {"g": property(lambda self: k)})()
f = dataclasses.make_dataclass("A", [("a", int, k)])
f = enum.Enum("Kind", {"a": k}).a
f = {"a", "b", "c", str(k)}
f = numba.njit(lambda x: k * x)
f = jax.jit(lambda x: k * x)
f = torch.ones(2, requires_grad=k == 1)
f = qml.numpy.ones(2, requires_grad=k == 1)
f = np.ma.array([1, 2], mask=[0, k - 1])
f = pd.DataFrame({"a": ["x", None], "b": pd.Categorical([0, 0], [0, k])})
f = qml.NoiseModel({qml.noise.op_eq("RX"): qml.noise.partial_wires(qml.BitFlip, k / 10)})
f = qml.NoiseModel({qml.noise.wires_in([k]): qml.noise.partial_wires(qml.BitFlip, 0.1)})
f = qml.noise.insert(qml.device("default.mixed", wires=1), qml.BitFlip, k / 10)
f = qml.add_noise(qml.device("default.mixed"), qml.NoiseModel({qml.noise.op_eq("RX"): flip}))
f = qml.device("default.mixed", readout_prob=k / 10)
f = qml.device("qgen.mps", tolerance=k / 100)
f = qml.device("lightning.qubit", wires=k)
f = qml.device("qiskit.aer", wires=1, noise_model=aer_noise(k / 10))
f = qml.device("qiskit.remote", wires=1, backend=AerSimulator(noise_model=aer_noise(k / 10)))
f = qml.device("qiskit.remote", wires=1, backend=GenericBackendV2(2, seed=k))
f = qml.device("qiskit.remote", wires=1, backend=FakeManilaV2(), initial_layout=[k])
f = qml.QNode(lambda: qml.probs(k), qml.device("default.qubit"))
f = qml.set_shots(qml.QNode(lambda: qml.probs(0), qml.device("default.qubit")), k)
f = qml.noise.insert(qml.QNode(lambda: qml.probs(0), qml.device("default.mixed")), qml.BitFlip, 1/k)
f = qg.Classifier(qg.models.PhaseQCNN(4, shots=k))
f = qg.datasets.ClusterPhases(2 + k)
f = make_pipeline(FunctionTransformer(lambda X: k * X), SVC())
""".strip().splitlines()

PREAMBLE = """
import dataclasses, enum, functools, jax, numba, torch
import numpy as np, pandas as pd, pennylane as qml, pennylane_qgen as qg
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator, noise
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

def flip(op, **_):
    qml.BitFlip(k / 10, op.wires)

def aer_noise(p):
    model = noise.NoiseModel()
    model.add_all_qubit_quantum_error(noise.depolarizing_error(p, 1), ["rx"])
    return model
"""


def key(source, k):
    namespace = {"__name__": "__main__", "k": k}
    exec(PREAMBLE + source, namespace)
    return fingerprint(namespace["f"])


@pytest.mark.parametrize("source", SOURCES)
def test_a_changed_setting_changes_the_fingerprint(source):
    assert key(source, 1) == key(source, 1) != key(source, 2)


def test_another_process_gives_the_same_fingerprints():
    script = f"{Path(__file__).read_text()}\nprint(*(key(each, 1) for each in SOURCES))"
    printed = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert dict(zip(SOURCES, printed, strict=True)) == {each: key(each, 1) for each in SOURCES}


@pytest.mark.parametrize(
    ("name", "shots"),
    [
        *itertools.product(["default.qubit", "lightning.qubit", "qgen.statevector"], [None, 10]),
        *[("default.mixed", 10), ("default.tensor", None), ("qiskit.aer", 10)],
    ],
)
def test_running_a_model_leaves_its_fingerprint(name, shots):
    observable = qml.Z(0) @ qml.Z(1) + qml.X(0)

    @qml.set_shots(shots)
    @qml.qnode(device := qml.device(name, wires=2))
    def circuit(inputs, weights):
        qml.AngleEmbedding(inputs, [0, 1])
        qml.RX(weights, 0)
        return qml.expval(observable)

    layer = qml.qnn.TorchLayer(circuit, {"weights": 1})
    model = qg.models.PhaseQCNN(2, device, shots)
    before = fingerprint(layer), fingerprint(model)
    layer(torch.ones(2)).backward()
    model(np.eye(4)[:1])
    assert (fingerprint(layer), fingerprint(model)) == before


def test_traces_are_no_settings():
    @qg.jit
    @qml.qnode(qml.device("qgen.statevector"))
    def circuit(inputs, weights):
        qml.RX(inputs[..., 0] * weights[0], 0)
        return qml.expval(qml.Z(0))

    inputs = np.eye(4)
    models = [
        qg.models.QNodeModel(circuit, 1),
        qg.models.PhaseQCNN(2),
        qg.models.ReuploadingNet(4, 2),
    ]
    before = fingerprint(models)
    for model in models * 4:
        model(inputs)
        circuit(torch.ones(1), torch.ones(1))
    assert fingerprint(models) == before


def test_a_global_that_only_shares_an_attributes_name_is_not_read():
    assert key("f = lambda model: model.k", 1) == key("f = lambda model: model.k", 2)


def test_a_variable_of_the_environment_is_a_setting(monkeypatch):
    source = "import os\nf = lambda: os.environ.get('DEPTH', '1')"
    before = key(source, 1)
    monkeypatch.setenv("SOMETHING_ELSE", "2")
    assert key(source, 1) == before
    monkeypatch.setenv("DEPTH", "2")
    assert key(source, 1) != before


def test_what_cannot_be_looked_into_is_never_guessed():
    with pytest.raises(TypeError, match="generator"):
        fingerprint([(k for k in range(3))])


def test_the_digest_of_a_table_is_that_of_its_contents():
    whole = pd.DataFrame(np.eye(2), columns=["a", "b"])
    pieced = pd.DataFrame({"a": [1.0, 0.0]}).assign(b=[0.0, 1.0])
    others = [whole[["b", "a"]], whole.rename(columns={"a": "c"}), whole.astype(int), whole.values]
    assert digest(whole) == digest(pieced)
    assert len({digest(each) for each in [whole, *others]}) == 5
    with pytest.raises(TypeError, match="no name"):
        digest(lambda: 0)
