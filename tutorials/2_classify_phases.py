"""
Classify quantum phases with a QCNN
===================================

The cluster chain is a line of qubits with the Hamiltonian H = Σ (Z − j₁ XX − j₂ XZX), where each
term acts on neighbouring qubits. Its two *couplings*, j₁ and j₂, decide which of four phases it is
in. We train a quantum convolutional neural network (QCNN) to name the phase of a ground state, from
40 examples.
"""

# %%
# The data
# --------
# A *task* draws labelled samples. These are exact ground states at random couplings. The trivial
# phase covers only 6% of the couplings, so we ask for a *balanced* training set, with equally many
# states of each phase.

import matplotlib.pyplot as plt
import numpy as np

import pennylane_qgen as qg

task = qg.datasets.ClusterPhases(n_qubits=8)
states, labels = qg.datasets.ClusterPhases(n_qubits=8, balanced=True).sample(40, seed=1)
print(states, dict(zip(task.class_names, np.bincount(labels).tolist(), strict=True)))

# %%
# The model
# ---------
# A model is a torch module. This one gives the probabilities of the four outcomes of two qubits,
# one for each phase. As in the paper of Gil-Fuster et al., the *least* likely outcome is its
# prediction.

model = qg.models.PhaseQCNN(n_qubits=8)
print(f"{len(model.weights)} weights")
print(model(states[:2]))

# %%
# Training
# --------
# A classifier adds ``fit``, ``predict`` and ``score``, as in scikit-learn. It trains a copy of the
# model, ``clf.model_``.

clf = qg.Classifier(model, seed=0).fit(states, labels)
print(f"Training accuracy: {clf.score(states, labels):.1%}")
print(f"Test accuracy:     {clf.score(*task.sample(1000, seed=2)):.1%}")

clf.history_.plot(x="epoch", y=["loss", "train_error"], figsize=(5.6, 3.6))
plt.tight_layout()
plt.show()

# %%
# Where it goes wrong
# -------------------
# Mistakes gather along the phase boundaries. The labels are those of an infinite chain, and on
# eight qubits the state changes only gradually across a boundary.

qg.experiments.plot_phase_diagram(clf, task)
plt.show()

# %%
# Keeping it
# ----------
# A saved classifier loads on any PennyLane device.

qg.save(clf, "qcnn.safetensors")
elsewhere = qg.load("qcnn.safetensors", qdevice="lightning.qubit")
print(elsewhere.predict(task.ground_states([[0, 3], [3, 0], [-3, 0]])))
