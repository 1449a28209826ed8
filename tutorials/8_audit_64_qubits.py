"""
Audit a model of 64 qubits
==========================

No computer holds a state vector of 64 qubits. This tutorial audits such a model anyway, on the
device ``qgen.pauli``, and finds that a laptop can imitate it with a few dozen numbers for each
measurement.
"""

# %%
# The model
# ---------
# Each pixel of an 8×8 digit turns one qubit of a grid. Neighbours interact, each cell of four
# qubits is pooled into one, and a linear layer reads the 16 that are left.

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

import pennylane_qgen as qg

clf = qg.zoo.load("grid-digits-64q")
print(clf.card)

X, y = load_digits(return_X_y=True)
_, axes = plt.subplots(1, 8, figsize=(7, 1.3), layout="constrained")
for ax, image, digit in zip(axes, X, clf.predict(X[:8]), strict=False):
    ax.imshow(image.reshape(8, 8), cmap="gray_r")
    ax.set(title=digit, xticks=[], yticks=[])
plt.show()

# %%
# The audit
# ---------
# An audit draws new weights for each fit, so the zoo's model gives only its design. To save time,
# we take 300 images, short fits, one baseline of our own, no twin and three of the five questions.

audit = qg.audit(
    qg.Classifier(clf.model_, qg.Adam(epochs=10, batch_size=64, learning_rate=0.05, attempts=1)),
    (X[:300], y[:300]),
    baselines={"logistic regression": LogisticRegression(max_iter=1000)},
    twin=False,
    questions=["learns", "beats_baselines", "simulable"],
)
print(audit)

# %%
# How many terms does it need?
# ----------------------------
# A measurement at the end of the circuit equals a sum of Pauli terms at its start, and each term is
# a product of sines and cosines of pixels. The audit replayed each trained model with only its
# largest terms.

curve = audit.tables["pauli_terms"]
_, ax = plt.subplots(figsize=(4.5, 3.2), layout="constrained")
ax.semilogx(curve["n_terms"], curve["score"], "o-", label="Largest terms")
ax.axhline(audit.findings["learns"].estimate, color="0.4", linestyle="--", label="Whole model")
ax.set(xlabel="Pauli terms for each observable", ylabel="Balanced accuracy")
ax.legend(frameon=False)
plt.show()

# %%
# The model learns, but its 64 qubits do nothing that a short formula can't. That is no accident: a
# circuit that ``qgen.pauli`` can train is simulable by definition. The question is worth more for a
# model that you trained on a state vector or on hardware, and
# :doc:`qg.scaling <../simulable>` shows how its answer changes with the number of qubits.
