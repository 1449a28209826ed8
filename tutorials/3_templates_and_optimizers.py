"""
Build a circuit from the templates
==================================

Our *templates* (pieces of circuits), *heads* (ways to read a class from a measurement) and losses
work in any QNode, with no torch. We stack a small quantum convolutional neural network (QCNN) by
hand, and train it with one of PennyLane's own optimizers.
"""

# %%
# The circuit
# -----------
# A *convolution* applies the same two-qubit gates to each pair of neighbours, and *pooling* leaves
# half of the wires in use. Here six wires are convolved and pooled to three, and then convolved
# again. The head measures wire 3, and predicts its more likely outcome. The input is the ground
# state of a transverse-field Ising chain, and the class is whether the field h is above 1, where
# the chain changes its phase.

import matplotlib.pyplot as plt
import numpy as np
import pennylane as qml

import pennylane_qgen as qg
from pennylane_qgen.templates import ConvLayer, PoolLayer, PrepareStates, PVMHead

task = qg.datasets.IsingPhases(n_qubits=6)
states, labels = task.sample(30, seed=0)
head = PVMHead(wires=[3], sharpness=10)


@qml.qnode(qml.device("qgen.statevector"))
def circuit(states, weights):
    PrepareStates(states, wires=range(6))
    ConvLayer(weights[:13], wires=range(6), boundary="open")
    PoolLayer(weights[13:16], wires=range(6))
    ConvLayer(weights[16:], wires=[1, 3, 5], boundary="open", block="general")
    return head.measure()


shapes = ConvLayer.shape(6), PoolLayer.shape(6), ConvLayer.shape(3, block="general")
weights = qml.numpy.array(np.random.default_rng(0).normal(0, 0.3, np.sum(shapes)))
qml.draw_mpl(circuit)(states, weights)
plt.show()

# %%
# Training
# --------
# ``make_cost`` turns the QNode, the data and a loss into a function of the weights alone.

cost = qg.losses.make_cost(circuit, states, labels, head=head)
optimizer, losses = qml.AdamOptimizer(0.05), []
for _ in range(100):
    weights, loss = optimizer.step_and_cost(cost, weights)
    losses.append(loss)

# %%
# What it learned
# ---------------
# The probability of outcome 1 crosses one half near the transition.

fields = np.linspace(0, 2, 81)
probs = circuit(task.ground_states(fields), weights)
print(f"Accuracy: {np.mean(head.predict(probs) == task.phases(fields)):.1%}")

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
left.plot(losses)
left.set(xlabel="Step", ylabel="Loss")
right.plot(fields, probs[:, 1])
right.axvline(1, color="0.3", linestyle="--")
right.set(xlabel="Field $h$", ylabel="Probability of outcome 1")
plt.show()

# %%
# It is an ordinary circuit, so any device gives the same answer.

stock = circuit.update(device=qml.device("default.qubit"))
print(np.allclose(stock(task.ground_states(fields), weights), probs))
