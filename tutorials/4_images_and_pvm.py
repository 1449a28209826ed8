"""
Classify images with a PVM head
===============================

A model's *head* reads a class from a measurement. The usual one scores each class by ⟨Z⟩ on a wire
of its own. A projection-valued measure (PVM) head gives each class one *outcome*, a string of
measured bits, so four wires serve ten classes. Six outcomes are then left over. The paper of Yun et
al. adds a *regularizer*, a term in the loss that keeps probability off them. We measure what it
does.
"""

# %%
# The data
# --------
# Fashion-MNIST is downloaded once. Pass ``root=`` if you have it already. A tenth of its training
# images is enough here.

import matplotlib.pyplot as plt
import numpy as np

import pennylane_qgen as qg

images, labels = qg.datasets.load_images("fashion-mnist", "train")
train = images[:6000], labels[:6000]
test = qg.datasets.load_images("fashion-mnist", "test")

# %%
# The paper's model, with and without the regularizer
# ---------------------------------------------------
# A *quanvolution* is a convolution whose filter is a circuit. Two such layers feed one four-wire
# circuit. The loss ``"bce"`` is binary cross-entropy, and ``"paper"`` is that plus the regularizer.

model = qg.models.QuanvNet(input_shape=(1, 28, 28), n_classes=10, layout="paper")
optimizer = qg.Adam(epochs=8, batch_size=128, learning_rate=0.02)

_, ax = plt.subplots(figsize=(7, 3.6), layout="constrained")
for shift, name, loss in [(-0.2, "Without regularizer", "bce"), (0.2, "With", "paper")]:
    clf = qg.Classifier(model, optimizer, loss, seed=0).fit(*train)
    mean = clf.outputs(test[0]).mean(0)
    print(f"{name}: accuracy {clf.score(*test):.1%}, on unused outcomes {mean[10:].sum():.1%}")
    ax.bar(np.arange(16) + shift, mean, 0.4, label=name)
ax.axvline(9.5, color="0.3", linestyle="--")
ax.set(xlabel="Outcome (10 to 15 are unused)", ylabel="Mean probability", xticks=range(16))
ax.legend(frameon=False)
plt.show()

# %%
# The regularizer moves probability onto the classes, so fewer shots are wasted. It does little for
# accuracy, which the model's 456 weights limit.
#
# A larger model
# --------------
# Our own architectures, or *layouts*, have more circuits of four wires, and a trainable scale on
# every angle that encodes an input. The *zoo*, our set of trained models, holds several for
# Fashion-MNIST. A model's *card* says how it was trained.

clf = qg.zoo.load("quanv-fashion-mnist")
print(clf.card)

names = clf.card["class_names"]
_, axes = plt.subplots(2, 6, figsize=(9, 3.6), layout="constrained")
for ax, image, guess, truth in zip(
    axes.flat, test[0], clf.predict(test[0][:12]), test[1], strict=False
):
    ax.imshow(image[0], cmap="gray_r")
    ax.set_title(names[guess], color="black" if guess == truth else "red", fontsize=10)
    ax.axis("off")
plt.show()
