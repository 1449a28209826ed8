"""
Go to 32 qubits and beyond
==========================

A dense state of 32 qubits takes 64 GiB. Above 16 qubits the tasks give matrix product states, and
the model moves to the device ``qgen.mps``. The code stays the same.
"""

# %%
# A trained model
# ---------------

import time

import matplotlib.pyplot as plt
import numpy as np
import pennylane as qml

import pennylane_qgen as qg

task = qg.datasets.ClusterPhases(n_qubits=32)
clf = qg.zoo.load("qcnn-cluster-32q")

j2 = np.linspace(-3.9, 3.9, 40)
states = task.ground_states(np.column_stack([np.full(40, 1.5), j2]))
print(states)

# %%
# Along the line j₁ = 1.5 the chain is topological, ferromagnetic, trivial and topological again.
# The lowest curve is the prediction.

_, ax = plt.subplots(figsize=(7, 3.8), layout="constrained")
ax.plot(j2, clf.outputs(states), "o-", markersize=3, label=task.class_names)
for boundary in (-2.5, 0.5, 1):
    ax.axvline(boundary, color="0.3", linestyle="--", linewidth=1)
ax.set(xlabel="$j_2$", ylabel="Probability of the class's outcome")
ax.figure.legend(loc="outside right center", frameon=False)
plt.show()

# %%
# Accuracy
# --------
# The device grows its bonds, state by state, until the probabilities meet a tolerance. If it can't,
# it raises an error.

tight = clf.on_device(qml.device("qgen.mps", tolerance=1e-4))
print(np.abs(tight.outputs(states[::10]) - clf.outputs(states[::10])).max())

# %%
# Training
# --------
# Gradients work as usual. A fit starts at a loose tolerance, and ends at the full one.

train = task.sample(6, seed=0)
fresh = qg.Classifier(qg.models.PhaseQCNN(32), qg.LBFGS(epochs=15, attempts=1), seed=0)
print(fresh.fit(*train).history_[["epoch", "loss", "train_error"]].iloc[::3])

# %%
# Longer chains
# -------------
# A trained model can be lengthened, with new levels that start by doing nothing. The cost grows
# about in step with the length.

for n in (32, 128, 512):
    state = qg.datasets.ClusterPhases(n).ground_states([[3.0, 0.5]])
    start = time.perf_counter()
    probs = clf.model_.lengthened(n)(state)
    print(f"{n} qubits: {task.class_names[probs.argmin()]}, in {time.perf_counter() - start:.2f} s")
