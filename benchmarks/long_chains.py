"""qgen.mps beside TensorCircuit-NG, and our ground states beside quimb's DMRG, on one thread.

It runs the published 32-qubit model if QGEN_TEST_DATA is set, and our own ground states otherwise.
Name some of circuits, states, scaling and weights to run only those. It takes --cpu-time.
"""

import os
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pennylane as qml
import torch
from measure import (
    ARGUMENTS,
    added_megabytes,
    clock,
    in_new_process,
    print_machine,
    print_race,
    race,
    seconds,
    use_one_thread,
)

import pennylane_qgen as qg
from pennylane_qgen.datasets.phases.dmrg import pauli_mpo
from pennylane_qgen.simulators.mps.accuracy import compressed_state
from pennylane_qgen.templates import QCNN, ConvLayer


def published_or_own():
    model = qg.models.PhaseQCNN(32, init="uniform")
    if not (folder := os.environ.get("QGEN_TEST_DATA")):
        return "20 ground states", model, qg.datasets.ClusterPhases(32).sample(20, 0)[0].to_mps()
    file = np.load(Path(folder) / "reference" / "random_labels_32q_20.npz")
    model.set_flat_weights(file["weights"])
    chains = [[file[f"mps_{row}_{site}"] for site in range(32)] for row in range(20)]
    return "the 20 published states", model, chains


def fused_gates(weights, n_qubits):
    """One 4×4 matrix a block, which suits a pure-state simulator best."""
    for layer in QCNN(weights, range(n_qubits)).decomposition():
        if isinstance(layer, ConvLayer):
            matrix = qml.matrix(ConvLayer(layer.data[0], [0, 1]))
            for a, b in ConvLayer.pairs(len(layer.wires)):
                yield (layer.wires[a], layer.wires[b]), matrix
        else:
            yield from ((tuple(gate.wires), gate.matrix()) for gate in layer.decomposition())


def tensorcircuit(weights, states, bond=40):
    import tensorcircuit as tc

    tc.set_dtype("complex128")
    n, rows = states.n_qubits, []
    gates, (a, b) = list(fused_gates(weights, n)), QCNN.output_wires(range(n))
    for chain in states.to_mps():
        tensors = [tensor.astype(complex) for tensor in chain]
        circuit = tc.MPSCircuit(n, tensors=tensors, split={"max_singular_values": bond})
        for wires, matrix in gates:
            circuit.any(*wires, unitary=matrix)
        circuit.normalize()
        zs = [circuit.expectation_ps(z=wires).real for wires in ([b], [a], [a, b])]
        rows.append(np.kron(*[[[1, 1], [1, -1]]] * 2) @ [1, *zs] / 4)
    return np.array(rows)


def circuits():
    title, model, chains = published_or_own()
    states, results = qg.States.from_mps(chains), {}
    ours = {"qgen.mps, states not seen before": np.inf, "qgen.mps, again, as in training": np.inf}
    for part in np.array_split(range(20), 5):
        compressed_state.cache_clear()
        for name in ours:
            ours[name] = min(ours[name], seconds(partial(model, states)))
        if find_spec("tensorcircuit"):

            def peer(part=part):
                results.setdefault("probs", []).extend(
                    tensorcircuit(model.flat_weights(), states[part])
                )

            name = "TensorCircuit-NG MPSCircuit, bond 40"
            results[name] = results.get(name, 0) + seconds(peer)
    theirs = results.pop("probs", None)
    print_race(f"32 qubits, {title}", ours | results)
    if theirs is not None:
        print(f"  The two differ by at most {np.abs(model(states).numpy() - theirs).max():.1e}\n")


def cluster_mpo(j1, j2, n):
    terms = [qml.Z(j) for j in range(n)]
    terms += [-j1 * qml.X(j) @ qml.X(j + 1) for j in range(n - 1)]
    terms += [-j2 * qml.X(j) @ qml.Z(j + 1) @ qml.X(j + 2) for j in range(n - 2)]
    return pauli_mpo(qml.sum(*terms).pauli_rep, n)


def ground_states():
    import quimb.tensor as qtn

    task = qg.datasets.ClusterPhases(32)
    couplings = task.sample_couplings(10, seed=0)
    exact, mpos = task.energies(couplings), [cluster_mpo(*pair, 32) for pair in couplings]

    def energy(chain, mpo):
        tensors = [chain[0][0], *chain[1:-1], chain[-1][..., 0]]
        state = qtn.MatrixProductState(tensors, shape="lpr")
        return qtn.expec_TN_1D(*qtn.tensor_network_align(state.H, mpo, state))

    ours = np.array(list(map(energy, task.ground_states(couplings).to_mps(), mpos)))
    allowed = np.abs(ours / exact - 1).max()

    def dmrg():
        # It is told the answer, and stops at the first sweep that is as close as our worst state.
        for mpo, target in zip(mpos, exact, strict=True):
            start = qtn.MPS_rand_state(32, 4, seed=0)
            solver = qtn.DMRG2(mpo, bond_dims=[8, 16, 32], cutoffs=1e-9, p0=start)
            for _ in range(30):
                solver.solve(max_sweeps=1, suppress_warnings=True)
                if abs(solver.energy / target - 1) <= allowed:
                    break

    contenders = {"ClusterPhases": partial(task.ground_states, couplings), "quimb DMRG2": dmrg}
    print_race(f"10 ground states at 32 qubits, energy error {allowed:.1e}", race(contenders, 2))


def scaling(n_qubits):
    """The time and memory of a loss and its gradient."""

    def problem(n):
        task = qg.datasets.ClusterPhases(n)
        return qg.models.PhaseQCNN(n), *task.sample(4, seed=0)

    def step(model, states, labels):
        model.head.loss(model(states), labels).backward()

    step(*problem(17))
    work = partial(step, *problem(n_qubits))
    start = clock()
    memory = added_megabytes(work)
    return clock() - start, memory


def main(parts):
    use_one_thread()
    print_machine()
    if "circuits" in parts:
        with torch.no_grad():
            circuits()
    if "states" in parts and find_spec("quimb"):
        ground_states()
    if "scaling" in parts:
        print_scaling()
    if "weights" in parts:
        with torch.no_grad():
            random_weights()


def random_weights():
    """Such weights make a QCNN read long Pauli strings, which cost the most."""
    print("2 ground states, uniformly random weights")
    states = {n: qg.datasets.ClusterPhases(n).sample(2, seed=0)[0] for n in (32, 320)}
    times = {n: [] for n in states}
    for seed in range(-1, 5):
        for n, found in times.items():
            model = qg.models.PhaseQCNN(n, init="uniform", seed=100 + seed)
            compressed_state.cache_clear()
            found.append(seconds(partial(model, states[n])))
    # The first draw has warmed up the code.
    short, long = (np.array(found[1:]) for found in times.values())
    print(f"   32 qubits: {short.round(2)} s\n  320 qubits: {long.round(2)} s")
    print(f"  {long.sum() / short.sum():.1f}× in all, {(long / short).max():.1f}× at worst\n")


def print_scaling():
    short, long = (in_new_process(scaling, n) for n in (32, 320))
    print("4 ground states, loss and gradient")
    for n, (duration, memory) in [(32, short), (320, long)]:
        print(f"  {n:>3} qubits: {duration:.2f} s ({duration / short[0]:.1f}×)", end=", ")
        print(f"adds {memory:.0f} MB ({memory / short[1]:.1f}×)")


if __name__ == "__main__":
    main(ARGUMENTS or ["circuits", "states", "scaling", "weights"])
