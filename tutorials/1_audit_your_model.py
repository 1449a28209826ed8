"""
Audit a model that you already have
===================================

You have trained a quantum classifier, and its test accuracy looks good. Before that goes into a
paper, a referee will ask several things. Does it learn? Could it simply memorize? Does it beat
classical models? Does its entanglement matter? Could a classical computer imitate it? One call
answers them all.
"""

# %%
# Your model
# ----------
# This is an ordinary hybrid network: a circuit in a ``TorchLayer``, between two linear layers.
# Nothing in it is written for this package. The device ``qgen.statevector`` only makes it faster,
# and ``default.qubit`` would give the same numbers.

import matplotlib.pyplot as plt
import pennylane as qml
import torch
from sklearn.datasets import make_moons

import pennylane_qgen as qg


@qml.qnode(qml.device("qgen.statevector", wires=3))
def circuit(inputs, weights):
    qml.AngleEmbedding(inputs, wires=range(3))
    qml.StronglyEntanglingLayers(weights, wires=range(3))
    return [qml.expval(qml.Z(wire)) for wire in range(3)]


def build():
    layer = qml.qnn.TorchLayer(circuit, {"weights": (2, 3, 3)})
    return torch.nn.Sequential(torch.nn.Linear(2, 3), layer, torch.nn.Linear(3, 2))


# %%
# How to train it
# ---------------
# An audit trains the model many times, each time from new weights. So it takes the function that
# builds the network, and a classifier that says how to train it.

model = qg.models.TorchModel(build, n_classes=2)
clf = qg.Classifier(model, qg.Adam(epochs=150, learning_rate=0.1), seed=0)

X, y = make_moons(300, noise=0.2, random_state=0)
print(f"Test accuracy: {clf.fit(X[:200], y[:200]).score(X[200:], y[200:]):.0%}")

# %%
# The audit
# ---------
# It trains on the real labels and on shuffled ones. It also trains several classical models, and a
# *twin*: your network without its two-qubit gates. All are tested on the same unseen rows.

audit = qg.audit(clf, (X, y))
print(audit)

# %%
# The accuracy was real: the model learns. But nothing shows that it beats classical models on these
# two moons, or that it beats its twin. The accuracy alone would have suggested more than that.
#
# Memorizing depends on the number of samples
# -------------------------------------------
# The same network can fit shuffled labels when there are few enough of them. The randomization test
# shows that in more detail. Its figure gives the *gap*, the distance between the test error and the
# training error. On random labels, a gap at the dashed line is pure memorization: every training
# label is fitted, and new ones are only guessed. "Random states" keeps the labels and replaces the
# inputs by random numbers.

report = qg.randomization_test(clf, (X, y), n_train=[8, 16, 32, 64, 128], repeats=3)
report.plot()
plt.show()

# %%
# For your paper
# --------------
# Each finding comes with a sentence that states its numbers. ``save`` writes them all, with figures
# and a methods paragraph, into one HTML file.

print(audit.findings["learns"].sentence)
print(audit.save("runs/moons"))
