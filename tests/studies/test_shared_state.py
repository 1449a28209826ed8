"""Models whose fits could pass answers to each other, and sound ones that look like them."""

import itertools
import random
import sqlite3
import time
import warnings
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pennylane as qml
import pytest
import torch
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier

import pennylane_qgen as qg

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 3))
CLASSES = np.where(X[:, 0] + 0.4 * RNG.normal(size=150) > 0, "high", "low")


def run(model, data, **options):
    return qg.audit(model, data, questions="learns", executor="serial", progress=False, **options)


def is_doubted(audit, words):
    return audit.findings["learns"].answer != "yes" and words in audit.findings["learns"].sentence


def test_weights_outside_the_model_are_refused_only_if_they_carry_over():
    outer, cache = {"weights": np.zeros(3)}, {}

    def train(X, y, start):
        cache[len(X)] = X.mean(0)
        outer["weights"] = start() + X.T @ np.where(y == "high", 1, -1)
        return outer["weights"]

    def audit(start):
        clf = qg.FunctionClassifier(
            lambda X, y: train(X, y, start), lambda w, X: np.where(X @ w > 0, "high", "low")
        )
        return run(clf, (X, CLASSES))

    assert audit(lambda: np.zeros(3)).findings["learns"].answer == "yes"
    with pytest.raises(RuntimeError, match=r"shape \(3,\) outside itself"):
        audit(lambda: outer["weights"])


def linear(train):
    return qg.FunctionClassifier(train, lambda w, X: np.where(X @ w > 0, "high", "low"))


@pytest.mark.parametrize("kind", ["numpy", "legacy", "python", "torch"])
def test_outer_weights_may_be_drawn_anew_from_an_outer_generator(kind):
    weights, for_torch = np.zeros(3), torch.Generator()
    draw = {
        "numpy": np.random.default_rng(0).random,
        "legacy": np.random.RandomState(0).rand,
        "python": random.Random(0).random,
        "torch": lambda: torch.rand(1, generator=for_torch).item(),
    }[kind]

    def train(X, y):
        weights[:] = draw() + X.T @ np.where(y == "high", 1, -1)
        return weights.copy()

    assert run(linear(train), (X, CLASSES)).findings["learns"].answer == "yes"


def test_outer_weights_are_refused_even_if_the_same_fit_again_leaves_them_alone():
    """This perceptron separates any labels, and would then remember them in the next fold."""
    rng, weights = np.random.default_rng(0), np.zeros(200)

    def train(X, y):
        signs = np.where(y == "high", 1, -1)
        while (wrong := signs * (X @ weights) <= 0).any():
            weights[:] += signs[wrong] @ X[wrong]
        return weights.copy()

    with pytest.raises(RuntimeError, match="outside itself"):
        run(linear(train), (rng.normal(size=(60, 200)), rng.choice(["high", "low"], 60)))


@pytest.mark.parametrize("outer", [list, lambda zeros: dict(enumerate(zeros))])
@pytest.mark.parametrize("number", [float, np.float64, torch.tensor])
def test_outer_weights_that_are_single_numbers_stop_a_yes_only_if_they_carry_over(outer, number):
    weights = outer([number(0.0)] * 3)

    def audit(kept):
        def train(X, y):
            new = kept * np.array([float(weights[k]) for k in range(3)])
            new += X.T @ np.where(y == "high", 1, -1)
            for k in range(3):
                weights[k] = number(new[k])
            return new

        return run(linear(train), (X, CLASSES))

    assert is_doubted(audit(kept=1), "done twice")
    assert audit(kept=0).findings["learns"].answer == "yes"


def test_a_log_of_numbers_is_harmless():
    def train(X, y):
        log.append(random.SystemRandom().random())
        return X.T @ np.where(y == "high", 1, -1)

    log = []
    assert run(linear(train), (X, CLASSES)).findings["learns"].answer == "yes"


class Database:
    """A list of weights, in a file that Python's `open` never sees."""

    def append(self, weights):
        with closing(sqlite3.connect("weights.db")) as file, file:
            file.execute("create table if not exists fits (weights)")
            file.execute("insert into fits values (?)", [weights.tobytes()])

    def __iter__(self):
        with closing(sqlite3.connect("weights.db")) as file:
            return iter([np.frombuffer(each) for (each,) in file.execute("select * from fits")])


@pytest.mark.parametrize("store", [list, Database])
@pytest.mark.parametrize("fewest_rows", [0, 115])
@pytest.mark.parametrize(("used", "words"), [(sum, "done twice"), (next, "predicts the same")])
def test_a_few_weights_cannot_be_passed_on_wherever_they_are_kept(store, fewest_rows, used, words):
    def train(X, y):
        weights = X.T @ np.where(y == "high", 1.0, -1.0)
        if len(X) < fewest_rows:
            return weights
        history.append(weights)
        return used(iter(history))

    history = store()
    assert is_doubted(run(linear(train), (X, CLASSES)), words)


@pytest.mark.parametrize("is_pooled", [True, False])
def test_nor_under_the_seed_of_each_fit(is_pooled):
    def train(X, y, seed):
        weights = X.T @ np.where(y == "high", 1.0, -1.0)
        if not is_pooled:
            return stored.setdefault(seed, weights)
        stored[seed] = weights
        return sum(stored.values())

    stored = {}
    assert is_doubted(run(linear(train), (X, CLASSES)), "twice" if is_pooled else "the same")


def test_nor_if_the_fit_that_is_stored_for_the_check_is_a_constant():
    def train(X, y, seed):
        weights = X.T @ np.where(y == "high", 1.0, -1.0)
        return stored.setdefault(seed, weights * (abs(weights[0]) > 60))

    stored = {}
    assert is_doubted(run(linear(train), (X, CLASSES)), "the same")


def test_a_resumed_test_with_other_sizes_keeps_its_doubt():
    def train(X, y, seed):
        if not (path := Path(f"{seed}.npy")).exists():
            time.sleep(0.01)
            np.save(path, X.T @ np.where(y == "high", 1.0, -1.0))
        # The slowest fit is done again, and this is never the one that made the check.
        time.sleep(0.1 * (seed == slowest))
        return np.load(path)

    def tested(sizes, **options):
        options |= {"conditions": ["real"], "executor": "serial", "progress": False}
        return qg.randomization_test(linear(train), (X, CLASSES), sizes, 60, 2, **options)

    slowest = None
    tested([40])
    slowest = int(max(Path().glob("*.npy"), key=lambda path: path.stat().st_mtime_ns).stem)
    for sizes in ([20, 40, 60], [40], [40, 60]):
        assert is_doubted(tested(sizes, out="fits"), "the same")


def test_a_generator_without_a_seed_gets_one_only_during_a_fit():
    clf = linear(lambda X, y: X.T @ np.where(y == "high", 1, -1) + draw())

    def draw():
        return 20 * np.random.default_rng().normal(size=3)

    assert run(clf, (X, CLASSES)).findings["learns"].answer == "yes"
    draws = []
    for _ in range(2):
        with qg.devices.seeded(0):
            inside = [draw(), draw()]
        draws.append([*inside, draw()])
    assert np.equal(*draws).all(1).tolist() == [True, True, False]
    assert (inside[0] != inside[1]).all()


def test_a_model_that_no_seed_decides_needs_a_test_set_that_no_fit_trains_on():
    turns = itertools.cycle([0.6, 0.3, 0, -0.3, -0.6])
    clf = linear(lambda X, y: np.array([1, next(turns), 0]))
    assert is_doubted(run(clf, (X, CLASSES)), "test=")
    models = {"erratic": clf, "constant": DummyClassifier()}
    compared = qg.compare(models, (X, CLASSES), baselines={}, executor="serial", progress=False)
    assert compared.pairs["better"].isna().all() and compared.table["is_doubted"].sum() == 1
    given = run(clf, (X[:100], CLASSES[:100]), test=(X[100:], CLASSES[100:]))
    assert given.findings["learns"].answer == "yes"


def test_a_model_that_is_stored_under_its_number_of_rows_is_refused():
    stored = {}

    def train(X, y):
        return stored.setdefault(len(X), KNeighborsClassifier(1).fit(X, y))

    with pytest.raises(RuntimeError, match="only an earlier fit"):
        run(qg.FunctionClassifier(train, lambda model, X: model.predict(X)), (X, CLASSES))


def test_a_global_generator_and_a_qnode_are_not_taken_for_shared_weights():
    rng = np.random.default_rng(0)

    @qml.qnode(qml.device("default.qubit"))
    def circuit(angles):
        qml.RY(angles, 0)
        return qml.expval(qml.X(0))

    def train(X, y):
        return rng.uniform(0.3, 0.6) * np.sign(X[:, 0] @ np.where(y == "high", 1, -1))

    clf = qg.FunctionClassifier(
        train, lambda w, X: np.where(circuit(w * X[:, 0]) > 0, "high", "low")
    )
    assert run(clf, (X, CLASSES), accelerate=False).findings["learns"].answer == "yes"


class Table:
    """It keeps the first label of each row, in a file that Python's `open` never sees."""

    def fit(self, X, y):
        with closing(sqlite3.connect("labels.db")) as file, file:
            file.execute("create table if not exists seen (row primary key, label)")
            file.executemany(
                "insert or ignore into seen values (?, ?)", zip(keys(X), y.tolist(), strict=True)
            )
        self.usual = y[0]

    def predict(self, X):
        with closing(sqlite3.connect("labels.db")) as file:
            seen = dict(file.execute("select * from seen"))
        return np.array([seen.get(key, self.usual) for key in keys(X)])


def keys(X):
    return map(str, np.asarray(X).tolist())


@pytest.mark.parametrize(
    ("inputs", "labels", "is_filled"),
    [
        (X, CLASSES, True),
        (X, X[:, 0], True),
        (pd.DataFrame(X).assign(text="a"), CLASSES, True),
        (torch.tensor(X).float(), CLASSES, True),
        ((1000 * X).astype(int), CLASSES, False),
    ],
)
def test_a_table_of_first_labels_is_refused_every_time(inputs, labels, is_filled):
    if is_filled:
        Table().fit(inputs, labels)
    target = "regression" if labels.dtype == float else None
    for _ in range(2):
        with pytest.raises(RuntimeError, match="only an earlier fit"):
            run(lambda seed: Table(), (inputs, labels), target=target)


def test_a_file_stops_a_yes_only_if_training_goes_on_from_it():
    def audit(start):
        def train(X, y):
            np.save("weights.npy", start() + X.T @ np.where(y == "high", 1, -1))
            return np.load("weights.npy")

        return run(linear(train), (X, CLASSES))

    assert audit(lambda: np.zeros(3)).findings["learns"].answer == "yes"
    assert Path("weights.npy").exists()
    assert is_doubted(audit(lambda: np.load("weights.npy")), "done twice")


def test_a_file_that_stands_in_for_training_stops_a_yes():
    def train(X, y):
        if not Path("weights.npy").exists():
            np.save("weights.npy", X.T @ np.where(y == "high", 1, -1))
        return np.load("weights.npy")

    assert is_doubted(run(linear(train), (X, CLASSES)), "predicts the same")


def test_a_model_that_takes_only_the_real_rows_is_checked_too():
    def train(X, y):
        assert len(np.unique(X, axis=0)) >= 120
        weights[:] += X.T @ np.where(y == "high", 1, -1)
        return weights.copy()

    weights = np.zeros(3)
    with pytest.raises(RuntimeError, match="outside itself"):
        run(linear(train), (X, CLASSES))


@pytest.mark.parametrize("needs_real_labels", [False, True])
def test_a_model_that_refuses_the_check_does_not_pass_it(needs_real_labels):
    def train(X, y):
        history.append(X.T @ np.where(y == "high", 1, -1))
        assert history[-1][0] > 60 if needs_real_labels else len(np.unique(X, axis=0)) == len(X)
        return sum(history)

    history = []
    with warnings.catch_warnings(action="ignore"):
        assert is_doubted(run(linear(train), (X, CLASSES)), "done twice")


def test_a_cache_of_features_is_not_refused():
    def cached(X, y):
        firsts = [cache.setdefault(tuple(row), row[0]) for row in X.tolist()]
        return np.array([np.dot(firsts, np.where(y == "high", 1, -1)), 0, 0])

    cache = {}
    assert run(linear(cached), (X, CLASSES)).findings["learns"].answer == "yes"
