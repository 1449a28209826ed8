"""How often a model "beats the baselines" or "needs entanglement" when it should not.

    python benchmarks/study_rivals.py [DATA_SETS] [WORD ...]

It prints the table of docs/rivals.md, from 60 data sets a case by default, for the cases whose
names hold one of the words. Each is a real audit. To save time, a false case gets only the default
baselines that it names. A "yes" needs a win over all, so the rest could only lower its rate.
"""

import itertools
import sys
from functools import partial

import numpy as np
import pennylane as qml
import torch
from sklearn.datasets import load_digits
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler
from sklearn.svm import SVC

import pennylane_qgen as qg

DEVICE, DIGITS = qml.device("default.qubit"), load_digits()
BEATS, NEEDS = "beats_baselines", "needs_entanglement"

# Each case takes a generator, and gives the arguments of an audit.


def on(features, head=None):
    head = LogisticRegression(C=10, max_iter=500) if head is None else head
    return make_pipeline(FunctionTransformer(features), StandardScaler(), head)


def against(model, data, *names, kind="table", target="classification"):
    defaults = qg.generalization.default_baselines(kind, target=target)
    baselines = {name: defaults[name] for name in names}
    return {"model": model, "data": data, "baselines": baselines, "questions": BEATS}


def periodic(rng):
    X, frequencies = rng.uniform(0, np.pi, (200, 2)), rng.integers(6, 15, 2)
    waves = on(lambda X: np.hstack([f(k * X) for k in range(1, 16) for f in (np.cos, np.sin)]))
    y = np.sin(frequencies * X + rng.uniform(0, 6, 2)).sum(1) > 0
    return against(waves, (X, y), "Fourier features")


def shifted_digits(rng):
    rows, X = rng.permutation(np.flatnonzero(DIGITS.target < 4))[:200], np.zeros((200, 16, 16))
    for image, digit, (i, j) in zip(
        X, DIGITS.images[rows], rng.integers(9, size=(200, 2)), strict=True
    ):
        image[i : i + 8, j : j + 8] = digit / 16
    filters = torch.tensor(rng.normal(size=(32, 1, 3, 3)))

    def pooled(images):
        matches = torch.nn.functional.conv2d(torch.tensor(images)[:, None], filters).relu()
        return torch.cat([matches.mean((2, 3)), matches.amax((2, 3))], 1).numpy()

    return against(on(pooled), (X, DIGITS.target[rows]), "convolutional features", kind="images")


@qml.qnode(DEVICE)
def small(angles):
    qml.AngleEmbedding(angles, [0, 1], rotation="Y")
    qml.CNOT([0, 1])
    return qml.expval(qml.X(0)), qml.expval(qml.Z(0)), qml.expval(qml.Z(1))


def hybrid(rng, features):
    """The label is the sign of a product of four columns, which a "backbone" computes."""
    X = rng.normal(size=(150, 6))
    model = on(lambda X: features(np.tanh(9 * X[:, :4].prod(1)), X))
    return against(model, (X, X[:, :4].prod(1) > 0), "logistic regression")


def after_backbone(z, X):
    return np.transpose(small(np.c_[1.5 + z, X[:, 5]]))


def without_input(z, X):
    return np.outer(z, small(np.array([0.3, 0.8])))


def around_circuit(z, X):
    return np.c_[z, np.transpose(small(X[:, 4:]))]


def strong_head(rng, gates, read=range(4)):
    """The head finds a product of four columns, which the circuit only passes on."""

    @qml.qnode(DEVICE)
    def circuit(X):
        qml.AngleEmbedding(np.pi / 2 + X, range(4), rotation="Y")
        gates()
        return [qml.expval(qml.Z(wire)) for wire in read]

    head = make_pipeline(PolynomialFeatures(4, interaction_only=True), LogisticRegression(C=10))
    model, X = on(lambda X: np.transpose(circuit(X)), head), rng.uniform(-1, 1, (200, 4))
    return against(model, (X, X.prod(1) > 0), "logistic regression")


def rings():
    for _ in range(2):
        [qml.CZ([k, (k + 1) % 4]) for k in range(4)], [qml.RY(0.2, k) for k in range(4)]


def copies():
    [qml.CNOT([k, k + 4]) for k in range(4)]


def there_and_back():
    qml.ISWAP([3, 4])
    [qml.IsingXY(1.7, [k, k + 1]) for k in range(4)]
    [qml.IsingXY(-1.7, [k, k + 1]) for k in reversed(range(4))]


def coin(rng):
    X = rng.permutation(list(itertools.product([0.0, 1.0], repeat=8)))
    return against(DummyClassifier(strategy="uniform"), (X, X.sum(1) % 2), "logistic regression")


def far_pair(rng):
    vectors = rng.normal(size=(60, 64)) + 1j * rng.normal(size=(60, 64))
    states, signs = (
        qg.States.from_vectors(vectors, normalize=True),
        qml.matrix(qml.Z(0) @ qml.Z(5), range(6)),
    )

    def correlation(states):
        return np.abs(states.to_vectors()) ** 2 @ np.diag(signs).real[:, None]

    data = states, correlation(states)[:, 0] + 0.02 * rng.normal(size=60)
    options = {"kind": "states", "target": "regression"}
    return against(on(correlation, Ridge()), data, "long-range Pauli regression", **options)


def separable(rng, gates, measured, rule, bits=False):
    @qml.qnode(DEVICE)
    def circuit(X):
        qml.AngleEmbedding(np.pi * X if bits else np.pi / 2 + X, range(3), rotation="Y")
        gates()
        return qml.expval(qml.Z(measured))

    X = rng.integers(2, size=(150, 7)) if bits else rng.uniform(-1, 1, (150, 3))
    model = on(lambda X: circuit(X[:, :3])[:, None])
    return {"model": model, "data": (X, rule(*X.T[:3])), "questions": NEEDS}


def swap_test():
    qml.H(3), qml.CSWAP([3, 0, 1]), qml.H(3)


def own_task(rng):
    """The labels come from the circuit whose kernel is audited."""
    feature_map = partial(qml.IQPEmbedding, wires=range(3), n_repeats=2)
    X, (a, b) = rng.uniform(0, 2 * np.pi, (200, 3)), rng.permutation(3)[:2]
    values = qml.QNode(lambda: (feature_map(X), qml.expval(qml.Z(a) @ qml.X(b)))[1], DEVICE)()
    model = SVC(kernel=qg.models.QuantumKernel(feature_map, 3), C=10)
    return {"model": model, "data": (X, values > np.median(values)), "questions": [BEATS, NEEDS]}


CASES = {
    "sines and cosines, on periodic data": periodic,
    "untrained filters, on shifted digits": shifted_digits,
    "a circuit after a backbone": partial(hybrid, features=after_backbone),
    "a circuit that gets no input": partial(hybrid, features=without_input),
    "a classical path around a circuit": partial(hybrid, features=around_circuit),
    "a strong head after rings of CZs": partial(strong_head, gates=rings),
    "a strong head after copies to ancillas": partial(strong_head, gates=copies, read=range(4, 8)),
    "a strong head after both": partial(
        strong_head, gates=lambda: (rings(), copies()), read=range(4, 8)
    ),
    "a strong head after an ISWAP, and gates that cancel": partial(
        strong_head, gates=there_and_back, read=[0, 1, 2, 4]
    ),
    "a coin, on parity": coin,
    "regression on ZZ of the end qubits": far_pair,
    "a last CNOT before Z": partial(
        separable, gates=partial(qml.CNOT, [0, 1]), measured=1, rule=lambda a, b, c: a * b > 0
    ),
    "a last ring of CNOTs": partial(
        separable,
        gates=lambda: [qml.CNOT([k, (k + 1) % 3]) for k in range(3)],
        measured=0,
        rule=lambda a, b, c: b * c > 0,
    ),
    "a product written as one matrix": partial(
        separable,
        gates=partial(qml.QubitUnitary, qml.matrix(qml.H(0) @ qml.H(1)), [0, 1]),
        measured=0,
        rule=lambda a, b, c: abs(a) < 0.5,
    ),
    "a SWAP as three CNOTs": partial(
        separable,
        gates=lambda: [qml.CNOT(wires) for wires in ([0, 1], [1, 0], [0, 1])],
        measured=1,
        rule=lambda a, b, c: a > 0,
    ),
    "a Toffoli on bits": partial(
        separable,
        gates=partial(qml.Toffoli, [0, 1, 2]),
        measured=2,
        rule=lambda a, b, c: a & b ^ c,
        bits=True,
    ),
    "a SWAP test of product states": partial(
        separable, gates=swap_test, measured=3, rule=lambda a, b, c: abs(a - b) < 0.6
    ),
    "a kernel on its circuit's own task (true)": own_task,
}

if __name__ == "__main__":
    n = int(sys.argv[1]) if sys.argv[1:] else 60
    for name, case in CASES.items():
        if not any(word in name for word in sys.argv[2:] or [""]):
            continue
        found = []
        for seed in range(n // 4 if case is own_task else n):
            options = case(np.random.default_rng([seed, 11]))
            found.append(qg.audit(**options, seed=seed, executor="serial", progress=False).findings)
        assert not any("failed" in each.sentence for audit in found for each in audit.values())
        cells = [
            f"{key}: {sum(f[key].answer == 'yes' for f in found)} of {len(found)}"
            for key in found[0]
        ]
        print(f"| {name} | {', '.join(cells)} |", flush=True)
