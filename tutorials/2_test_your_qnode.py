"""
Run the randomization test on your own QNode
============================================

A model that can fit random labels has room to memorize its training set, and then no bound based
on its size explains a good test error. Here we ask that of a circuit of our own.
"""

# %%
# Your circuit
# ------------
# It takes ``(inputs, weights)`` and returns a head's measurement. It gets a whole batch at once, so
# a feature is ``inputs[..., j]``.

import matplotlib.pyplot as plt
import pennylane as qml
from sklearn.datasets import make_moons
from sklearn.linear_model import LogisticRegression

import pennylane_qgen as qg

head = qg.templates.PVMHead(wires=[0], sharpness=10)


@qml.qnode(qml.device("qgen.statevector"))
def circuit(inputs, weights):
    for layer in weights:
        qml.RY(inputs[..., 0], wires=0)
        qml.RY(inputs[..., 1], wires=1)
        qml.StronglyEntanglingLayers(layer, wires=[0, 1])
    return head.measure()


model = qg.models.QNodeModel(circuit, weight_shape=(4, 1, 2, 3), head=head)
clf = qg.Classifier(model, qg.LBFGS(epochs=80, attempts=2))

# %%
# The test
# --------
# The data can be a task or a pair ``(X, y)``. Each size is trained on the real labels, on random
# labels and on random inputs. The fits run on every core.

X, y = make_moons(1200, noise=0.15, random_state=0)
report = qg.randomization_test(
    clf, (X, y), n_train=[4, 8, 16, 32], repeats=4, baselines={"Linear": LogisticRegression()}
)
print(report)

# %%
# The figure
# ----------
# On noise, a gap at the dashed line is pure memorization. It falls once the training set is too
# large to memorize. The dotted lines are the linear baseline.

report.plot()
plt.show()

# %%
# Every fit is a row of ``report.table``.

print(report.table.head())
