"""
Memorize any labels with the three theorems
===========================================

Training shows that a circuit *can* fit random labels. Three theorems of Gil-Fuster et al. prove it:
they write down an observable that takes any values you like on a set of states. The last part needs
the ``sdp`` extra.
"""

# %%
# Theorem 1: SWAP tests
# ---------------------
# Take states ρ_k, and the values y_k that you want on them. Let W be the matrix of their overlaps,
# W_ik = tr(ρ_i ρ_k), and solve W z = y for the weights z. The observable Σ z_k ρ_k then has the
# expectation value y_i on ρ_i. A *SWAP test*, a circuit that measures the overlap of two states,
# measures each of its terms.

import matplotlib.pyplot as plt
import numpy as np

import pennylane_qgen as qg
from pennylane_qgen.memorization import BrickworkSnapshots, MPSCircuit, find_mixtures, memorize

task, rng = qg.datasets.ClusterPhases(n_qubits=6), np.random.default_rng(0)
states, _ = task.sample(6, seed=3)
targets = np.array([1, -1, -1, 1, 1, -1])

observable = memorize(states, targets)
print(observable)
print(observable.predict(states))

# %%
# One run of the circuit, a *shot*, gives ±‖z‖₁, where ‖z‖₁ is the sum of the weights' absolute
# values. So the error falls as ‖z‖₁ / √shots. That is the price of memorizing, and it climbs
# steeply with the number of states, because they become more alike.

shots = np.logspace(2, 7, 11).astype(int)
errors = [np.std(observable.predict(states, shots=n, seed=n) - targets) for n in shots]
sizes = [2, 5, 10, 20, 40]
prices = [memorize(task.sample(n, seed=0)[0], rng.choice([-1, 1], n)).l1_norm for n in sizes]

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
left.loglog(shots, errors, "o", label="Measured")
left.loglog(shots, observable.l1_norm / np.sqrt(shots), label=r"$\|z\|_1/\sqrt{\mathrm{shots}}$")
left.set(xlabel="Shots", ylabel="Error of a prediction")
left.legend(frameon=False)
right.semilogy(sizes, prices, "o-")
right.set(xlabel="States memorized", ylabel=r"$\|z\|_1$")
plt.show()

# %%
# Theorem 2: one circuit
# ----------------------
# SWAP tests use up copies of the training states. A circuit that prepares *approximations* of them
# needs no copies. Here each approximation is a matrix product state with a bond of 2, which a row
# of two-qubit gates can prepare. The circuit really runs, on ``default.qubit``.

circuit = memorize(states, targets, method="pqc", approximation=MPSCircuit(max_bond=2))
print(f"{circuit.n_wires} wires:", circuit.predict(states, qdevice="default.qubit"))

# %%
# Theorem 3: mixing approximations
# --------------------------------
# If the approximations are too alike, W can't be inverted safely. So a convex solver mixes several
# approximations of each state, until W has no singular value below a number κ that you choose.
# "Infeasible" is an answer too: these approximations can't reach that κ.

protocols = [MPSCircuit(max_bond=1), MPSCircuit(max_bond=2), BrickworkSnapshots(n_snapshots=2)]
for kappa in (1.0, 0.03):
    mixtures = find_mixtures(states, protocols, kappa)
    print(f"κ = {kappa}: {mixtures}")

mixed = memorize(states, targets, method="pqc", approximation=mixtures)
print(mixed.predict(states))
