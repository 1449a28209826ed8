"""The audit of the default image model on Fashion-MNIST, beside a classical network of its size.

Arguments: the folder for the report, how many of the training images to audit, and a fit's epochs.
"""

import sys
from functools import partial

import torch

import pennylane_qgen as qg


def classical_network(width):
    """The same convolution and pooling with ReLU filters, then `width` hidden units."""
    return torch.nn.Sequential(
        torch.nn.Conv2d(1, 32, kernel_size=4, stride=2, padding=1),
        torch.nn.MaxPool2d(3, stride=2, padding=1),
        torch.nn.ReLU(),
        torch.nn.BatchNorm2d(32, affine=False),
        torch.nn.Flatten(),
        torch.nn.Linear(32 * 7 * 7, width),
        torch.nn.ReLU(),
        torch.nn.Linear(width, 10),
    )


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


def main(out="runs/audit-fashion-mnist", n_images="500", epochs="40"):
    images, labels = qg.datasets.load_images("fashion-mnist", "train")
    data = qg.datasets.ArrayTask(images, labels).sample(int(n_images), seed=0)
    model = qg.models.QuanvNet((1, 28, 28), 10)
    width = min(range(1, 100), key=lambda w: abs(count(classical_network(w)) - count(model)))
    network = qg.models.TorchModel(classical_network(width), 10)
    print(f"Parameters: {model.count_parameters()}, and {count(network)} in the classical network")
    adam = partial(qg.Adam, epochs=int(epochs), batch_size=128, schedule="one-cycle")
    clf = qg.Classifier(model, adam(learning_rate=model.layout.learning_rate))
    baselines = {"classical network": qg.Classifier(network, adam(learning_rate=0.012))}
    audit = qg.audit(clf, data, baselines=baselines, out=out)
    print(audit)
    print(audit.comparisons.round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
