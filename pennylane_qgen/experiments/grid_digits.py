"""The zoo's model of 64 qubits, on the 8×8 digits that come with scikit-learn."""

from typing import Any

import numpy as np
from sklearn.datasets import load_digits

from ..models import GridNet
from ..training import Adam, Classifier
from .cards import circuit_facts, noise_facts

GRID_DIGITS = "grid-digits-64q"
_N_TEST, _SEED = 500, 0


def split_digits() -> tuple[tuple[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """The training images and the test images, each with their labels."""
    X, y = load_digits(return_X_y=True)
    test, train = np.split(np.random.default_rng(_SEED).permutation(len(y)), [_N_TEST])
    return (X[train], y[train]), (X[test], y[test])


def train_grid_digits() -> tuple[Classifier, dict[str, Any]]:
    """The fitted classifier, and the facts for its card."""
    train, test = split_digits()
    model = GridNet((8, 8), 10, white=16, shared=False)
    optimizer = Adam(epochs=30, batch_size=64, learning_rate=0.03, schedule="one-cycle", attempts=1)
    clf = Classifier(model, optimizer, seed=_SEED).fit(*train)
    n_classical = model.readout.numel() + model.bias.numel()
    return clf, {
        "architecture": (
            f"GridNet((8, 8), 10, shared=False): 64 qubits, {len(model.weights)} weights "
            f"in the circuit, and {n_classical} in a linear layer"
        ),
        "data": f"{len(train[1]):,} random images of sklearn.datasets.load_digits()",
        "preprocessing": "None. It takes 8×8 images, or rows of 64 pixels, from 0 to 16.",
        "class_names": [str(digit) for digit in range(10)],
        "accuracy": clf.score(*test),
        "evaluation": {"digits": "the other images", "n_images": _N_TEST},
        **circuit_facts(clf, test[0]),
        # The simulator of so many qubits takes no shots.
        **noise_facts(clf, *test, shots=None),
    }
