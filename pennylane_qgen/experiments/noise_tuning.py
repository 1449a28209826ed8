"""Training for a noisy chip, with as little simulation of its noise as will do."""

import math
from typing import Any, cast

import numpy as np

from ..devices.noise.depolarizing import depolarizing_noise
from ..models import Model
from ..training import Adam, Classifier

# Simulating gate noise takes about a hundred times as long, so only the last steps get it.
_STEPS, _BATCH_SIZE = 50, 64
MOST_NOISY_IMAGES = _STEPS * _BATCH_SIZE


def equivalent_shots(model: Model, images: np.ndarray, error: float, shots: int) -> int:
    """The shots that would leave as much signal without gate noise as `shots` do with it.

    Each CNOT shrinks the signal by about 1 − `error`, and the noise of shots falls with their root.
    """
    n_gates = model.cost(images[:1]).two_qubit_gates
    if (left := shots * (1 - error) ** (2 * n_gates)) < 1:
        raise ValueError(
            f"the model's largest circuit has {n_gates} CNOTs. At an error of {error:g} each, "
            f"{shots:,} shots would tell less than one shot without noise, so it can't be trained. "
            "Take the layout 'hardware', whose circuits are the shortest, or less noise."
        )
    return round(left)


def tuned_under_noise(
    clf: Classifier, images: np.ndarray, labels: np.ndarray, error: float, shots: int
) -> Model:
    """The fitted model after about 50 more steps, with gate noise and shots."""
    rows = np.random.default_rng(clf.seed_).permutation(len(labels))[:MOST_NOISY_IMAGES]
    noisy = clf.model_.on_device(noise=depolarizing_noise(error))
    settings: dict[str, Any] = {"classes": clf.classes_, "warm_start": True, "train_shots": shots}
    epochs = _STEPS // math.ceil(len(rows) / _BATCH_SIZE)
    adam = Adam(epochs=epochs, learning_rate=0.003, batch_size=_BATCH_SIZE, schedule="one-cycle")
    tuner = Classifier(noisy, adam, clf.loss, clf.seed_, **settings)
    return cast(Model, tuner.fit(images[rows], labels[rows]).model_.on_device())
