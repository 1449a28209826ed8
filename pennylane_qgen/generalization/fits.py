"""One fit of any estimator, on data that is drawn where the fit runs."""

import copy
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from .._checks import label_array, to_numpy
from ..datasets.task import ArrayTask, Task
from ..states import States


def derive_seed(*parts: int) -> int:
    return int(np.random.SeedSequence(parts).generate_state(1)[0] >> 1)


def fresh_copy(estimator: Any, seed: int | None = None) -> Any:
    """An unfitted copy. `seed` is mixed into its own seeds, those inside a pipeline included."""
    for method in ("fit", "predict"):
        if not callable(getattr(estimator, method, None)):
            raise TypeError(
                f"estimator must have fit and predict, but {type(estimator).__name__} has no "
                f"{method}. Wrap a model in qg.Classifier."
            )
    if not hasattr(estimator, "get_params"):
        return copy.deepcopy(estimator)
    fresh = clone(estimator)
    for name, own in fresh.get_params().items():
        if seed is not None and name.rpartition("__")[2] in ("seed", "random_state"):
            fresh.set_params(**{name: derive_seed(seed, own if isinstance(own, int) else 0)})
    return fresh


def fitted_copy(estimator: Any, seed: int, inputs: Any, labels: Any) -> Any:
    """A small sample may hold a single class. If the estimator refuses that, a constant fits it."""
    fitted = fresh_copy(estimator, seed)
    try:
        fitted.fit(inputs, labels)
    except ValueError as error:
        if len(np.unique(to_numpy(labels))) > 1 or "class" not in str(error):
            raise
        return DummyClassifier().fit(inputs, labels)
    return fitted


def error_rate(estimator: Any, inputs: Any, labels: Any) -> float:
    predicted = to_numpy(estimator.predict(inputs))
    if predicted.shape not in ((len(labels),), (len(labels), 1)):
        raise ValueError(f"predict must give one label an input, but gave shape {predicted.shape}.")
    return float(np.mean(predicted.ravel() != label_array(labels, len(labels))))


def subset(task: ArrayTask, rows: np.ndarray) -> ArrayTask:
    return ArrayTask(task.inputs[rows], task.labels[rows], task.classes)


def stand_in(task: Task, classes: np.ndarray) -> tuple[Any, np.ndarray]:
    """A tiny data set with the task's kind of input and all of its classes."""
    inputs, _ = task.sample(1, seed=0)
    inputs = inputs if isinstance(inputs, States) else to_numpy(inputs)
    return inputs[np.zeros(len(classes), int)], classes
