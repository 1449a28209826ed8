"""
Move a zoo model to hardware
============================

We run a quantum convolutional neural network (QCNN) from the *zoo*, our set of trained models, on
one of IBM's *fake backends*. That is an offline simulation with a real chip's connections and
noise. For the chip itself, get ``backend`` from ``QiskitRuntimeService`` and change nothing else.
This needs the ``qiskit`` extra.
"""

# %%
# The device
# ----------

import logging

import matplotlib.pyplot as plt
import numpy as np
import pennylane as qml
from qiskit_ibm_runtime.fake_provider import FakeGuadalupeV2

import pennylane_qgen as qg

logging.getLogger("qiskit_ibm_runtime").setLevel(logging.WARNING)  # It logs every job.
backend = FakeGuadalupeV2()
qubits = [14, 13, 12, 10, 7, 4, 1, 0]  # A line of the chip's qubits, one for each wire.
device = qml.device("qiskit.remote", wires=8, backend=backend, initial_layout=qubits)

ideal = qg.zoo.load("qcnn-cluster-8q-hardware")
noisy = qg.zoo.load("qcnn-cluster-8q-hardware", qdevice=device, shots=1000)

# %%
# The cost, before anything is sent
# ---------------------------------
# A ground state reaches the device as a short circuit of at most 32 CNOTs. The circuits of a batch
# go together as one job, so they wait in the provider's queue only once.

task = qg.datasets.ClusterPhases(n_qubits=8)
states = task.ground_states([[0.0, 3.0], [3.0, 0.0], [-3.0, 0.0], [0.0, 0.0]])
print(noisy.model_.cost(states))

# %%
# A rehearsal on a simulator
# --------------------------
# ``chip_noise`` makes a noise model from the error rates that the backend reports for these qubits.
# A model with that noise runs on your own computer, and can be trained there, as this model was.

rehearsal = ideal.on_device(noise=qg.devices.chip_noise(backend, qubits))
print(rehearsal.outputs(states).round(2))

# %%
# Predictions, with their errors
# ------------------------------
# This model predicts the class whose outcome is least likely. Noise pulls every probability towards
# 1/4, and the prediction survives as long as the lowest stays lowest. The error bars show how much
# 1,000 shots leave uncertain.

estimate = noisy.estimate(states)
exact, expected = ideal.outputs(states), rehearsal.outputs(states)
print(estimate.labels)

_, axes = plt.subplots(1, 4, figsize=(10, 3), sharey=True, layout="constrained")
for k, ax in enumerate(axes):
    ax.bar(np.arange(4) - 0.27, exact[k], 0.27, label="Ideal")
    ax.bar(np.arange(4), expected[k], 0.27, label="Rehearsal")
    errors = estimate.standard_errors[k]
    ax.bar(np.arange(4) + 0.27, estimate.probabilities[k], 0.27, yerr=errors, label="Backend")
    ax.set(title=f"{k}: {task.class_names[k]}", xlabel="Outcome", xticks=range(4))
axes[0].set_ylabel("Probability")
axes[-1].legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
plt.show()

# %%
# Training on the device
# ----------------------
# A fit has a *budget* for paid devices, 10,000 circuits by default. If it could send more, it stops
# before the first one.

try:
    noisy.fit(*task.sample(20, seed=0))
except ValueError as error:
    print(error)

# %%
# The optimizer SPSA needs only two circuits for each sample in each step. This is the most that a
# short fine-tuning would cost.

noisy.set_params(optimizer=qg.SPSA(epochs=50), warm_start=True, checkpoint="tuning.safetensors")
print(noisy.cost(task.sample(20, seed=0)[0]))
