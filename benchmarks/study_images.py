"""The zoo's image models at finite shots, beside logistic regression.

Give the folder of MNIST as an argument, or let it be downloaded.
"""

import sys

from sklearn.linear_model import LogisticRegression

import pennylane_qgen as qg


def with_sampled_head(clf, shots):
    """Only the last circuits are sampled. The quanvolution layers stay exact."""
    moved = clf.on_device()
    moved.model_.classifier = clf.model_.on_device(shots=shots).classifier
    return moved


def main(mnist_root=None):
    for name, root in [("fashion-mnist", None), ("mnist", mnist_root)]:
        train, (images, labels) = (
            qg.datasets.load_images(name, s, root) for s in ("train", "test")
        )
        line = LogisticRegression(max_iter=200).fit(train[0].reshape(-1, 784), train[1])
        print(f"{name}, logistic regression: {line.score(images.reshape(-1, 784), labels):.2%}")
        for model in (f"quanv-{name}", f"quanv-{name}-paper"):
            clf = qg.zoo.load(model)
            print(f"{model}, exact: {clf.score(images, labels):.2%}")
            for shots in (100, 1000):
                everywhere = clf.on_device(shots=shots).score(images, labels)
                head = with_sampled_head(clf, shots).score(images, labels)
                print(f"  {shots} shots: {everywhere:.2%} in every circuit, {head:.2%} in the head")


if __name__ == "__main__":
    main(*sys.argv[1:])
