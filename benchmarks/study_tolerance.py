"""Does qgen.mps keep its tolerance? The values and gradients of over 3,000 states.

The reference is the dense simulator up to 16 qubits. Above that it is qgen.mps at a tolerance 10
times as tight, which the last lines check against a contraction that shares no code with it.
Parities, which compression would most easily lose, have a line of their own. Give a number below 1
to run that share of the states, without that last check. The tests run a sample.
"""

import sys
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import pandas as pd
import pennylane as qml
import torch

import pennylane_qgen as qg
from pennylane_qgen.datasets import ClusterPhases
from pennylane_qgen.devices import BondLimitError
from pennylane_qgen.models import PhaseQCNN
from pennylane_qgen.templates import ClusterGroundState

TOLERANCE, LOOSE, TIGHT = 1e-3, 1e-2, 1e-4
MOST_DENSE = 16
STATES_A_MODEL = 25
N_PARITIES, STATES_A_PARITY = 300, 6


class Group(NamedTuple):
    n_states: int
    n_qubits: int
    weights: str
    boundary: str = "open"
    couplings: str = "mixed"


GROUPS = [
    Group(300, 8, "trained", "periodic"),
    Group(13, 64, "trained", couplings="topological"),
    Group(900, 8, "trained"),
    Group(700, 8, "uniform"),
    Group(50, 8, "uniform", "periodic"),
    Group(400, 9, "normal"),
    Group(250, 10, "uniform"),
    Group(15, 10, "normal", "periodic"),
    Group(6, 10, "general"),
    Group(100, 12, "normal"),
    Group(12, 12, "deep"),
    Group(40, 13, "uniform"),
    Group(130, 16, "trained"),
    Group(40, 16, "uniform"),
    Group(8, 16, "trained", "periodic"),
    Group(8, 24, "normal"),
    Group(40, 32, "trained"),
    Group(10, 32, "normal"),
    Group(8, 32, "uniform"),
    Group(6, 32, "noisy"),
    Group(2, 32, "trained", "periodic", "gapped"),
    Group(6, 64, "trained"),
    Group(3, 64, "normal"),
    Group(3, 128, "trained"),
    Group(3, 128, "normal", couplings="gapped"),
    Group(3, 256, "trained", couplings="gapped"),
    Group(2, 256, "normal", couplings="gapped"),
    Group(12, 256, "trained", couplings="ordered"),
    Group(12, 256, "normal", couplings="ordered"),
]


def draw_couplings(kind, n, rng):
    if kind == "topological":
        return np.c_[rng.uniform(-0.3, 0.3, n), rng.uniform(2, 4, n) * rng.choice([-1, 1], n)]
    if kind == "ordered":
        j2 = rng.uniform(-1, 0.5, n)
        return np.c_[(1 + j2 + rng.uniform(0.3, 2, n)) * rng.choice([-1, 1], n), j2]
    if kind == "gapped":
        centres = rng.choice([[3.0, 0.0], [-3.0, 0.0], [0.0, 0.0], [0.0, 3.5]], n)
        return centres + rng.uniform(-0.3, 0.3, (n, 2))
    # A third lie within about 0.05 of a phase boundary: j₁ = ±(1 + j₂), or j₂ = 1.
    along, off, side = rng.uniform(-3, 3, n), rng.normal(0, 0.05, n), rng.integers(-1, 2, (n, 1))
    critical = np.where(
        side, np.c_[side[:, 0] * (1 + along) + off, along], np.c_[along / 1.5, 1 + off]
    )
    return np.where(rng.random((n, 1)) < 1 / 3, critical, rng.uniform(-4, 4, (n, 2)))


def draw_model(kind, n_qubits, rng):
    if kind in ("uniform", "normal"):
        return PhaseQCNN(n_qubits, init=kind, seed=rng)
    if kind in ("deep", "general"):
        options = {"depth": 2} if kind == "deep" else {"block": "general"}
        return PhaseQCNN(n_qubits, init="normal", seed=rng, **options)
    model = qg.zoo.load(f"qcnn-cluster-{min(n_qubits, 32)}q").model_.lengthened(n_qubits)
    if n_qubits > 32:
        # As after some steps of training, so that the new levels take part.
        weights = model.flat_weights()
        model.set_flat_weights(np.where(weights, weights, rng.normal(0, 0.1, len(weights))))
    if kind == "noisy":
        channel = qml.noise.partial_wires(qml.DepolarizingChannel, 0.01)
        noise = qml.NoiseModel({qml.noise.op_in([qml.IsingZZ, qml.CRot]): channel})
        return model.on_device("qgen.mps", noise=noise)
    return model


def on_mps(model, tolerance):
    return model.on_device(qml.device("qgen.mps", tolerance=tolerance))


def values_and_gradients(model, states, mixes):
    """For each state, the gradient is that of its own random combination of the outcomes."""
    is_dense = model.backend.device(model.n_qubits).name != "qgen.mps"
    rows = [model(state)[0] for state in states] if is_dense else model(states)
    slopes = [
        torch.autograd.grad(row @ mix, model.weights, retain_graph=True)[0].numpy()
        for row, mix in zip(rows, mixes, strict=True)
    ]
    return np.array([row.numpy(force=True) for row in rows]), np.array(slopes)


def compare(model, states, mixes):
    """A row for each state. A refusal is an error of NaN."""
    is_short = model.n_qubits <= MOST_DENSE
    reference = model.on_device("qgen.statevector") if is_short else on_mps(model, TIGHT)
    exact, exact_slopes = values_and_gradients(reference, states, mixes)
    try:
        values, slopes = values_and_gradients(on_mps(model, TOLERANCE), states, mixes)
        with torch.no_grad():
            plain, loose = (on_mps(model, t)(states).numpy() for t in (TOLERANCE, LOOSE))
    except BondLimitError:
        if len(states) == 1:
            return pd.DataFrame({"error": [np.nan]})
        return pd.concat(map(compare, [model] * len(states), states, mixes[:, None]))
    return pd.DataFrame(
        {
            "error": np.abs(np.hstack([values - exact, plain - exact])).max(1) / TOLERANCE,
            "loose": np.abs(loose - exact).max(1) / LOOSE,
            "gradient": np.linalg.norm(slopes - exact_slopes, axis=1)
            / np.linalg.norm(exact_slopes, axis=1),
        }
    )


def run_group(group, share=1.0, seed=2):
    """Errors as multiples of the tolerance, and relative errors of the gradients."""
    rng, tables = np.random.default_rng([seed, GROUPS.index(group)]), []
    task = ClusterPhases(group.n_qubits, group.boundary)
    couplings = draw_couplings(group.couplings, max(1, round(share * group.n_states)), rng)
    for part in np.array_split(couplings, -(-len(couplings) // STATES_A_MODEL)):
        model = draw_model(group.weights, group.n_qubits, rng)
        mixes = torch.tensor(rng.normal(size=(len(part), 4)))
        tables.append(compare(model, task.ground_states(part), mixes))
    return pd.concat(tables)


def parity(couplings, span, angles):
    """Gathers the parity of the wires in `span` onto one wire, and turns each wire on the way."""
    wires = list(range(angles.shape[1]))
    ClusterGroundState(*couplings.T, wires)
    qml.AngleEmbedding(angles[0], wires, "Y")
    while len(wires) > 1:
        kept = []
        for pair in zip(wires[::2], wires[1::2], strict=False):
            left, right = sorted(pair, key=span.__contains__)
            (qml.CNOT if left in span else qml.CZ)([left, right])
            qml.RY(angles[1, left], right)
            kept.append(right)
        wires = kept + wires[-1:] * (len(wires) % 2)
    return qml.probs(wires)


def run_parities(share=1.0, seed=2):
    """Errors as multiples of the tolerance, for parities of 4 to 12 wires in the Z or X basis."""
    rng, errors = np.random.default_rng(seed), []
    devices = qml.device("qgen.mps", tolerance=TOLERANCE), qml.device("qgen.statevector")
    for _ in range(max(1, round(share * N_PARITIES))):
        n_qubits = int(rng.integers(6, 13))
        length = rng.integers(4, n_qubits + 1)
        start = rng.integers(n_qubits - length + 1)
        angles = rng.normal(0, rng.choice([0.05, 0.2, 0.4]), (2, n_qubits))
        angles[0] += rng.choice([0, np.pi / 2])
        given = draw_couplings("mixed", STATES_A_PARITY, rng), range(start, start + length), angles
        found, exact = (qml.QNode(parity, device)(*given) for device in devices)
        errors.extend(np.abs(found - exact).max(1) / TOLERANCE)
    return np.array(errors)


def summary(table):
    return (
        f"{len(table):>5} states, {table.error.isna().sum()} refused, {(table.error > 1).sum()} "
        f"missed. Error / tolerance: median {table.error.median():.2f}, worst "
        f"{table.error.max():.2f}; at {LOOSE}, worst {table.loose.max():.2f}. Gradients: median "
        f"{table.gradient.median():.2%}, worst {table.gradient.max():.1%}, "
        f"{(table.gradient < 0.03).mean():.1%} within 3%"
    )


def check_the_reference():
    from long_chains import tensorcircuit

    rng = np.random.default_rng(0)
    cases = [(32, [1.02, 0.01], 96), (32, [3.0, 0.5], 96), (64, [0.03, 3.5], 256)]
    for n_qubits, couplings, bond in cases:
        model = draw_model("trained", n_qubits, rng)
        state = ClusterPhases(n_qubits).ground_states(couplings)
        with torch.no_grad():
            ours = on_mps(model, TIGHT)(state).numpy()
        difference = np.abs(ours - tensorcircuit(model.flat_weights(), state, bond)).max()
        print(f"{n_qubits} qubits at {couplings}: {difference:.1e} from TensorCircuit, bond {bond}")


def main(share=1.0):
    errors, tables = run_parities(share), []
    missed = f"{(errors > 1).sum()} missed. Error / tolerance: worst {errors.max():.2f}"
    print(f"{'Parities':<30}{len(errors):>5} states, {missed}", flush=True)
    for group in GROUPS:
        tables.append(run_group(group, share))
        print(f"{' '.join(map(str, group[1:])):<30}{summary(tables[-1])}", flush=True)
    print(f"{'All':<30}{summary(pd.concat(tables))}")
    if share == 1 and find_spec("tensorcircuit"):
        check_the_reference()


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
