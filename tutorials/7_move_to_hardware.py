"""
Move a zoo model to hardware
============================

We run a trained QCNN on one of IBM's offline fake backends, which has a real chip's coupling map
and noise. For the chip itself, get ``backend`` from ``QiskitRuntimeService`` and change nothing
else. This needs the ``qiskit`` extra.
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
device = qml.device("qiskit.remote", wires=8, backend=backend, seed_transpiler=0)

ideal = qg.zoo.load("qcnn-cluster-8q-hardware")
noisy = qg.zoo.load("qcnn-cluster-8q-hardware", qdevice=device, shots=1000)

# %%
# The cost, before anything is sent
# ---------------------------------
# A ground state reaches the device as a short circuit of at most 32 CNOTs.

task = qg.datasets.ClusterPhases(n_qubits=8)
states = task.ground_states([[0.0, 3.0], [3.0, 0.0], [-3.0, 0.0], [0.0, 0.0]])
print(noisy.model_.cost(states))

# %%
# Predictions, with their errors
# ------------------------------
# Noise pulls every probability towards 1/4. The prediction survives while the lowest stays lowest.

estimate, exact = noisy.estimate(states), ideal.outputs(states)
print(estimate.labels)

_, axes = plt.subplots(1, 4, figsize=(10, 3), sharey=True, layout="constrained")
for k, ax in enumerate(axes):
    ax.bar(np.arange(4) - 0.2, exact[k], 0.4, label="Ideal")
    errors = estimate.standard_errors[k]
    ax.bar(np.arange(4) + 0.2, estimate.probabilities[k], 0.4, yerr=errors, label="Noisy")
    ax.set(title=f"{k}: {task.class_names[k]}", xlabel="Outcome", xticks=range(4))
axes[0].set_ylabel("Probability")
axes[-1].legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
plt.show()

# %%
# Training on the device
# ----------------------
# A fit that could send more circuits than its budget stops before the first one.

try:
    noisy.fit(*task.sample(20, seed=0))
except ValueError as error:
    print(error)

# %%
# SPSA needs two circuits a sample and step. This is what a short fine-tuning would cost.

noisy.set_params(optimizer=qg.SPSA(epochs=50), warm_start=True, checkpoint="tuning.safetensors")
print(noisy.cost(task.sample(20, seed=0)[0]))
