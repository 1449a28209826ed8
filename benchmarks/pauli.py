"""qgen.pauli against monoprop, on a trained circuit of 8×8 qubits, at equal error.

Times are of the CPU, with one thread each. The race is between the engines: monoprop is given a
cutoff and estimates no error, so ours is given one too. The lines after it time the whole device,
which also finds its cutoff and checks every result. Give "device" to run only those.
"""

import os
import sys
import time

os.environ["monoprop_NUM_THREADS"] = "1"  # noqa: SIM112

import monoprop
import numpy as np
import pennylane as qml
import torch
from measure import print_machine, print_race, use_one_thread
from sklearn.datasets import load_digits

import pennylane_qgen as qg
from pennylane_qgen.simulators.pauli.circuit import Circuit
from pennylane_qgen.simulators.pauli.discovery import Cutoffs
from pennylane_qgen.simulators.pauli.gates import Rotation
from pennylane_qgen.simulators.pauli.products import Products
from pennylane_qgen.simulators.pauli.runs import Rows

N_LAYERS, N_PROBES, ANY = 3, 6, 2**40


def gates_of(rows, columns, reuploads=False):
    """Each is (word, wires, entry). Pixel k is entry ~k."""
    grid, gates = np.arange(rows * columns).reshape(rows, columns), []
    wires = [(wire,) for wire in grid.ravel().tolist()]
    sides = (grid[:, :-1], grid[:, 1:]), (grid[:-1], grid[1:])
    edges = [e for a, b in sides for e in zip(a.ravel().tolist(), b.ravel().tolist(), strict=True)]
    own = [*(("Y", w) for w in wires), *(("ZZ", e) for e in edges), *(("X", w) for w in wires)]
    for layer in range(N_LAYERS):
        gates += [("Y", wire, ~wire[0]) for wire in wires if reuploads or not layer]
        gates += [(*gate, layer * len(own) + k) for k, gate in enumerate(own)]
    return gates


def qnode_of(columns, tolerance):
    n_wires, kinds = 8 * columns, {"X": qml.RX, "Y": qml.RY, "ZZ": qml.IsingZZ}

    @qml.qnode(qml.device("qgen.pauli", tolerance=tolerance))
    def circuit(x, weights):
        for word, wires, entry in gates_of(8, columns):
            kinds[word](weights[entry] if entry >= 0 else x[..., ~entry], wires)
        return qml.expval(qml.sum(*(qml.Z(wire) / n_wires for wire in range(n_wires))))

    return qg.jit(circuit)


def digits():
    X, y = load_digits(return_X_y=True)
    return X[:500] * np.pi / 16, 2.0 * (y[:500] % 2) - 1


def trained():
    X, signs = map(torch.tensor, digits())
    weights = torch.tensor(np.random.default_rng(0).normal(0, 0.1, 720), requires_grad=True)
    circuit, optimizer = qnode_of(8, 0.1), torch.optim.Adam([weights], 0.02)
    start = time.process_time()
    for _ in range(120):
        optimizer.zero_grad()
        margins = signs * circuit(X, weights)
        torch.nn.functional.softplus(-30 * margins).mean().backward()
        optimizer.step()
    accuracy, seconds = (margins > 0).double().mean(), time.process_time() - start
    print(f"120 steps on 500 digits at tolerance 0.1: {seconds:.1f} s, accuracy {accuracy:.1%}\n")
    return weights.detach().numpy()


class Ours:
    def __init__(self, gates, n_wires, weights, cutoff):
        words = {"X": 1, "Y": 2, "ZZ": 15}
        pieces = [Rotation(wires, words[word], 1.0, entry) for word, wires, entry in gates]
        mean = tuple((((wire, "Z"),), 1 / n_wires) for wire in range(n_wires))
        self.circuit, self.weights = Circuit(pieces, n_wires, [mean], False), weights[None]
        self.start, self.cutoff = Products(self.circuit.leading, n_wires), cutoff

    def rows(self, X):
        return Rows(self.circuit, self.start, (self.weights, X, None), 0.0)

    def discover(self, X):
        guess, square = 2 * getattr(getattr(self, "plan", None), "size", 0), self.cutoff**2
        self.plan = self.rows(X).plan(Cutoffs(square, 0.01, square / 16), guess, ANY, ANY)

    def gradient(self, X):
        run = (rows := self.rows(X)).run(self.plan, True)
        rows.pull(run, np.ones((len(X), 1)), (True, False, False))
        return run.values[:, 0]


class Monoprop:
    def __init__(self, gates, n_wires, weights, cutoff):
        def operator(terms):
            return monoprop.PauliOperator(terms, num_qubits=n_wires)

        self.gates = [
            monoprop.ExpGate(operator({monoprop.Pauli(w, on): -0.5})) for w, on, _ in gates
        ]
        self.mean = operator({monoprop.Pauli("Z", k): 1 / n_wires for k in range(n_wires)})
        self.entries, self.n_wires = np.array([entry for *_, entry in gates]), n_wires
        self.weights, self.cutoff = weights, cutoff

    def load(self, X):
        self.angles = np.concatenate([self.weights, X[0, ::-1]])[self.entries]
        self.circuit = monoprop.Circuit(self.gates, self.n_wires, self.angles.tolist())

    def discover(self):
        self.engine = monoprop.PauliPropagator(
            self.mean, [], cutoff=self.n_wires, lower_atol=self.cutoff
        )
        self.engine.build_graph(self.circuit)
        self.replay = self.engine.expectation_value_and_gradient_functional()

    def gradient(self):
        return self.replay(self.angles)[0]


def cpu_race(contenders, rounds=5):
    best = dict.fromkeys(contenders, np.inf)
    for _ in range(rounds):
        for name, function in contenders.items():
            start = time.process_time()
            function()
            best[name] = min(best[name], time.process_time() - start)
    return best


def values_of(engine, X):
    """Each input gets its own terms."""
    values = []
    for x in X[:, None]:
        arguments = (x,) if isinstance(engine, Ours) else engine.load(x) or ()
        engine.discover(*arguments)
        values.append(float(np.squeeze(engine.gradient(*arguments))))
    return np.array(values)


def race(gates, weights, cutoffs):
    X = digits()[0]
    probes, one = X[:N_PROBES], X[N_PROBES - 1 : N_PROBES]
    exact = values_of(Ours(gates, 64, weights, min(cutoffs) / 12), probes)

    def error(values):
        return np.sqrt(np.mean((values - exact) ** 2))

    for cutoff in cutoffs:
        theirs = Monoprop(gates, 64, weights, cutoff)
        target, ours = error(values_of(theirs, probes)), Ours(gates, 64, weights, 4 * cutoff)
        while (reached := error(values_of(ours, probes))) > target:
            ours.cutoff /= 1.25
        print(f"Error {reached:.1e} with {ours.plan.size:,} terms.", end=" ")
        print(f"monoprop: {target:.1e} with {theirs.engine.size():,}")
        times = cpu_race(
            {"qgen.pauli": lambda e=ours: e.discover(one), "monoprop": theirs.discover}
        )
        print_race("Discover, one input", times)
        times = cpu_race(
            {"qgen.pauli": lambda e=ours: e.gradient(one), "monoprop": theirs.gradient}
        )
        print_race("Replay with a gradient, one input", times)
        ours.discover(X)
        while error(ours.gradient(X)[:N_PROBES]) > target:
            ours.cutoff /= 1.25
            ours.discover(X)
        times = cpu_race({"qgen.pauli": lambda e=ours: e.gradient(X), "monoprop": theirs.gradient})
        times["monoprop, 500 times one replay"] = 500 * times.pop("monoprop")
        print_race("Replay with a gradient, 500 inputs", times)


def device_step(columns, weights, X, tolerance):
    """The least time of a step in which the weights move a little, and of a value at new ones."""
    circuit, X, rng = qnode_of(columns, tolerance), torch.tensor(X), np.random.default_rng(0)

    def step(is_trained):
        moved = torch.tensor(weights + rng.normal(0, 1e-3, len(weights)), requires_grad=is_trained)
        values = circuit(X, moved)
        return is_trained and values.sum().backward()

    return cpu_race({"gradient": lambda: step(True)}, 3) | cpu_race(
        {"value": lambda: step(False)}, 3
    )


if __name__ == "__main__":
    use_one_thread()
    print_machine()
    gates, X = gates_of(8, 8), digits()[0]
    weights = trained()
    if "device" not in sys.argv:
        race(gates, weights, [1e-4, 1e-5])
        print("With the pixels uploaded before every layer\n")
        race(gates_of(8, 8, reuploads=True), weights, [1e-4])
    for tolerance in 1e-2, 1e-3:
        times = device_step(8, weights, X, tolerance)
        print(f"The device on 500 inputs, tolerance {tolerance:g}:", end="")
        print(*(f" {name} {1000 * t:,.0f} ms" for name, t in times.items()), sep=",")
    print("\nTen times the qubits, with weights of deviation 0.2, 100 inputs and tolerance 0.01")
    for columns in 8, 80:
        gates, rng = gates_of(8, columns), np.random.default_rng(0)
        weights = rng.normal(0, 0.2, 1 + max(entry for *_, entry in gates))
        times = device_step(columns, weights, np.tile(X[:100], columns // 8), 1e-2)
        print(f"  {8 * columns} qubits:", *(f"{k} {1000 * t:,.0f} ms" for k, t in times.items()))
