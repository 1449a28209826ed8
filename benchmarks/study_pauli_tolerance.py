"""Does qgen.pauli keep its tolerance? The values and gradients of over 2,000 circuits.

The reference is qgen.statevector, which is exact on the wide circuits too, since their light cones
are small. Give two numbers to run the seeds from the first to the second.
"""

import sys
import time
from functools import cache

import numpy as np
import pandas as pd
import pennylane as qml
import torch

import pennylane_qgen as qg

# Each is (rows, columns, gates, layers).
LAYOUTS = [
    *((1, 10, gates, 4) for gates in ("ising", "reuploading")),
    (1, 10, "cnot", 3),
    (1, 9, "heisenberg", 2),
    (1, 6, "ising", 12),
    *((3, 3, gates, 3) for gates in ("ising", "reuploading")),
    (3, 4, "cnot", 2),
    (1, 64, "ising", 3),
    (5, 8, "ising", 2),
]
WEIGHTS = ["uniform", "small", "equal", "two values", "zero", "trained"]
# The safety factors were chosen on the seeds below 2,300.
SEEDS, MAX_TERMS, N_STEPS = (10_000, 12_100), 200_000, 12


def gates_of(rows, columns, kind, n_layers):
    grid = np.arange(rows * columns).reshape(rows, columns)
    sides = (grid[:, :-1], grid[:, 1:]), (grid[:-1], grid[1:])
    edges = [e for a, b in sides for e in zip(a.ravel().tolist(), b.ravel().tolist(), strict=True)]
    wires = range(grid.size)
    pairs = {"cnot": [qml.CNOT], "heisenberg": [qml.IsingXX, qml.IsingYY, qml.IsingZZ]}
    layer = [(qml.RY, wire) for wire in wires]
    layer += [
        (g, edge) for edge in edges[::2] + edges[1::2] for g in pairs.get(kind, [qml.IsingZZ])
    ]
    layer += [(qml.RX, wire) for wire in wires]
    upload = [(qml.AngleEmbedding, wires)]
    return (upload + layer) * n_layers if kind == "reuploading" else upload + layer * n_layers


@cache
def qnode_of(layout, observable, tolerance):
    gates, n = gates_of(*layout), layout[0] * layout[1]
    measured = {
        "mean": qml.sum(*(qml.Z(wire) / n for wire in range(n))),
        "Z": qml.Z(n // 2),
        "XX": qml.X(n // 2) @ qml.X(n // 2 + 1) if n < 40 else qml.X(n // 2),
    }[observable]

    def circuit(x, weights):
        for (gate, wires), angle in zip(gates, weights.unbind(), strict=True):
            if gate is qml.AngleEmbedding:
                gate(x, wires, "Y")
            else:
                gate(*[angle][: gate.num_params], wires)
        return qml.expval(measured)

    options = {"tolerance": tolerance, "max_terms": MAX_TERMS} if tolerance else {}
    device = qml.device("qgen.pauli" if tolerance else "qgen.statevector", **options)
    return qml.QNode(circuit, device)


def draw_weights(kind, gates, rng):
    size, scale = len(gates), np.exp(rng.uniform(np.log(0.003), np.log(0.8), 2))
    on_pairs = np.array([gate.num_wires == 2 for gate, _ in gates])
    return {
        "uniform": rng.uniform(-np.pi, np.pi, size),
        "equal": np.full(size, scale[0]),
        "two values": np.where(on_pairs, *scale),
        "zero": np.zeros(size),
    }.get(kind, rng.normal(0, 0.3 if kind == "small" else 0.02, size))


def with_gradient(qnode, x, weights):
    values = qnode(x, weights)
    return values.detach(), torch.autograd.grad(values.mean(), weights)[0]


def study(seed):
    rng = np.random.default_rng(seed)
    layout, kind = LAYOUTS[seed % len(LAYOUTS)], rng.choice(WEIGHTS)
    observable = rng.choice(["mean", "Z", "XX"]) if layout[0] != 5 else "Z"
    tolerance, inputs = rng.choice([1e-1, 1e-2, 1e-3]), rng.choice(["random", "near 0"])
    shape = rng.choice([1, 8]), layout[0] * layout[1]
    x = torch.tensor(rng.uniform(0, np.pi if inputs == "random" else 0.05, shape))
    weights = torch.tensor(draw_weights(kind, gates_of(*layout), rng), requires_grad=True)
    ours, exact = qnode_of(layout, observable, tolerance), qnode_of(layout, observable, None)
    row = {"seed": seed, "weights": kind, "inputs": inputs, "is_wide": shape[1] > 20}
    try:
        if kind == "trained":
            # The device under study does the training, so that it ends on terms that it reuses.
            optimizer, jitted = torch.optim.Adam([weights], 0.03), jit(ours)
            targets = torch.tensor(rng.uniform(-1, 1, len(x)))
            for _ in range(N_STEPS):
                optimizer.zero_grad()
                (jitted(x, weights) - targets).square().mean().backward()
                optimizer.step()
        values, slopes = with_gradient(jitted if kind == "trained" else ours, x, weights)
        alone = ours(x, weights.detach())
    except MemoryError:
        return row
    expected, expected_slopes = with_gradient(exact, x, weights)
    error = max((values - expected).abs().max(), (alone - expected).abs().max())
    gradient_error = (slopes - expected_slopes).norm() / 10
    return row | {"value": float(error / tolerance), "gradient": float(gradient_error / tolerance)}


jit = cache(qg.jit)


def refusal_seconds():
    start = time.process_time()
    weights = np.random.default_rng(0).uniform(0, 2 * np.pi, (20, 40, 3))

    @qml.qnode(qml.device("qgen.pauli"))
    def scrambler():
        qml.StronglyEntanglingLayers(weights, range(40))
        return qml.expval(qml.Z(0))

    try:
        print("It was not refused, and gave", scrambler())
    except MemoryError as error:
        print(f"A deep circuit of 40 qubits, after {time.process_time() - start:.1f} s: {error}")


if __name__ == "__main__":
    torch.set_num_threads(1)
    table = pd.DataFrame(map(study, range(*map(int, sys.argv[1:] or SEEDS))))
    table = table.assign(
        answered=table["value"].notna(),
        truncated=table["value"] > 1e-9,
        missed=(table[["value", "gradient"]] > 1).any(axis=1),
    )
    columns = dict.fromkeys(["answered", "truncated", "missed"], "sum")
    columns |= {"seed": "count", "value": "max", "gradient": "max"}
    print("The largest errors, as shares of what the tolerance allows:")
    for by in "weights", "inputs", "is_wide", np.full(len(table), "all"):
        print(table.groupby(by).agg(columns).rename(columns={"seed": "circuits"}).round(2), "\n")
    print(table.nlargest(5, "value").round(2).to_string(), "\n")
    refusal_seconds()
