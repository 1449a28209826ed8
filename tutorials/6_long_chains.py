"""
Go to 32 qubits and beyond
==========================

The amplitudes of a 32-qubit state take 64 GiB. So above 16 qubits the tasks give *matrix product
states*, which hold one small tensor for each qubit, and the model moves to the device ``qgen.mps``.
The code stays the same.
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
# These are ground states of the cluster chain at j₁ = 1.5. As j₂ rises, the chain is topological,
# ferromagnetic, trivial and topological again, and the dashed lines mark the changes. The model
# predicts the least likely outcome, so the lowest curve is its prediction.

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
# The simulation is approximate. For each state, the device enlarges the tensors until its estimate
# of the error in every probability is within a *tolerance*, 0.001 by default. If it can't, it
# raises an error. Here we compare the default with a tolerance ten times as tight.

tight = clf.on_device(qml.device("qgen.mps", tolerance=1e-4))
print(np.abs(tight.outputs(states[::10]) - clf.outputs(states[::10])).max())

# %%
# Training
# --------
# Gradients work as usual. To save time, a fit starts at a looser tolerance, and ends at the
# device's own.

train = task.sample(6, seed=0)
fresh = qg.Classifier(qg.models.PhaseQCNN(32), qg.LBFGS(epochs=15, attempts=1), seed=0)
print(fresh.fit(*train).history_[["epoch", "loss", "train_error"]].iloc[::3])

# %%
# Longer chains
# -------------
# Each level of the model halves the number of qubits in use, so a longer chain needs more levels.
# ``lengthened`` adds them to a trained model, with weights that start by doing nothing. The cost
# grows about in proportion to the length.

for n in (32, 128, 512):
    state = qg.datasets.ClusterPhases(n).ground_states([[3.0, 0.5]])
    start = time.perf_counter()
    probs = clf.model_.lengthened(n)(state)
    print(f"{n} qubits: {task.class_names[probs.argmin()]}, in {time.perf_counter() - start:.2f} s")
