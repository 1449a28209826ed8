"""Fitted classifiers and regressors as files. Loading one never runs code from it."""

import copy
import json
import warnings
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np
import pennylane as qml
from sklearn.utils.validation import check_is_fitted

from .._checks import Seed
from .._files import PathLike, read_arrays, write_arrays
from ..devices.plugins.profiles import QDevice
from ..models import Model
from ..models.storage import describe, holds_own_code, restore
from .classifier import Classifier
from .progress import history_frame
from .recipes import OPTIMIZERS
from .regressor import Regressor

_FEATURE_FACTS = ("n_features_in_", "feature_names_in_")


def save(clf: Classifier | Regressor, path: PathLike, *, weights_only: bool = False) -> None:
    """Write a fitted classifier or regressor as safetensors with JSON metadata.

    The file holds the architecture, the weights, the head, the classes, the names of the features,
    the training settings and the history. It doesn't say where the model runs: give `load` the
    device, shots and noise.

    Args:
        clf: The classifier or regressor.
        path: The file. It is replaced only once the new one is complete.
        weights_only: Save a model that holds your own code, without that code. `load` then needs
            the model again.

    >>> qg.save(qg.zoo.load("qcnn-cluster-8q"), "copy.safetensors")
    >>> qg.load("copy.safetensors").classes_
    array([0, 1, 2, 3])
    """
    if isinstance(clf, Model):
        raise TypeError(
            f"save takes a fitted Classifier or Regressor, but got a {type(clf).__name__}. To "
            "keep a model's weights, fit Classifier(model, warm_start=True), or save its "
            "state_dict()."
        )
    if not isinstance(clf, Classifier | Regressor):
        raise TypeError(
            f"save takes a fitted qg.Classifier or qg.Regressor, but got a {type(clf).__name__}. "
            "Keep any other estimator as its own library does, for example with joblib.dump."
        )
    check_is_fitted(clf)
    if holds_own_code(clf.model_) and not weights_only:
        raise ValueError(
            "this model holds your own code, which a file can't. Save the rest with "
            "qg.save(clf, path, weights_only=True), and open it with qg.load(path, model=...)."
        )
    optimizer = {kind: name for name, kind in OPTIMIZERS.items()}.get(type(clf.optimizer_))
    if callable(clf.loss) or optimizer is None:
        warnings.warn(
            "your own loss or optimizer is not saved. The loaded model predicts the same, "
            "but set them again before you refit it.",
            stacklevel=2,
        )
    arrays, details = describe(clf.model_)
    details |= {
        "features": {name: getattr(clf, name) for name in _FEATURE_FACTS if hasattr(clf, name)},
        "optimizer": optimizer and {"name": optimizer, **asdict(clf.optimizer_)},
        "settings": {
            "loss": None if callable(clf.loss) else clf.loss,
            "seed": clf.seed_,
            "validation_fraction": clf.validation_fraction,
            "train_shots": clf.train_shots,
        },
        "card": getattr(clf, "card", None),
        "package_version": version("pennylane-qgen"),
    }
    if isinstance(clf, Regressor):
        details |= {"target_shape": clf.target_shape_, "target_map": clf.model_.target_map}
    else:
        details |= {"classes": clf.classes_, "outcomes": clf.outcomes_}
        details["settings"]["classes"] = None if clf.classes is None else clf.classes_
    arrays["history"] = clf.history_.to_numpy(float)
    kind = "regressor" if isinstance(clf, Regressor) else "classifier"
    write_arrays(path, kind, arrays, json.loads(json.dumps(details, default=_plain)))


def load(
    path: PathLike,
    qdevice: QDevice = None,
    shots: int | None = None,
    *,
    noise: qml.NoiseModel | None = None,
    seed: Seed = None,
    model: Model | None = None,
) -> Any:
    """Read a classifier or a regressor that `save` wrote, to run on any device.

    Args:
        path: The file.
        qdevice, shots, noise: Where and how it runs, as for a model's ``on_device``.
        seed: Decides the shots. Without it, each load draws new samples.
        model: For a file that was saved with ``weights_only=True``: the same model, built anew.

    Returns:
        A fitted :class:`Classifier` or :class:`Regressor`.

    >>> states, labels = qg.datasets.ClusterPhases(4).sample(5, seed=0)
    >>> clf = qg.Classifier(qg.models.PhaseQCNN(4), qg.LBFGS(epochs=20), seed=0).fit(states, labels)
    >>> qg.save(clf, "qcnn.safetensors")
    >>> loaded = qg.load("qcnn.safetensors", qdevice="lightning.qubit")
    >>> np.allclose(loaded.outputs(states), clf.outputs(states))
    True
    """
    arrays, details = read_arrays(path, "classifier", "regressor")
    if model is None and details.get("config", {}) is None:
        raise ValueError(
            f"{path} holds the weights of a {details['model']} without its code. Build the same "
            "model, and pass it as qg.load(path, model=...)."
        )
    try:
        clf = _rebuild(arrays, details, model)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        problem = (
            "is corrupt: its contents don't fit together"
            if model is None
            else "is of another model"
        )
        raise ValueError(f"{path} {problem} ({error}).") from error
    if qdevice is None and shots is None and noise is None:
        clf.model_.reseed(seed)
        return clf
    placement = {} if noise is None else {"noise": noise}
    return clf.on_device(qdevice, shots, seed=seed, **placement)


def _rebuild(arrays: dict[str, np.ndarray], details: dict[str, Any], like: Model | None) -> Any:
    history = arrays.pop("history")
    model = restore(arrays, details, like)
    if "target_map" in details:
        kind: Any = Regressor
        model.target_map = details["target_map"]
        facts: dict[str, Any] = {"target_shape_": tuple(details["target_shape"])}
    else:
        kind, classes, outcomes = Classifier, details["classes"], details["outcomes"]
        model.outcome_of |= dict(zip(classes, outcomes, strict=True))
        facts = {"classes_": np.array(classes), "outcomes_": np.array(outcomes)}
    settings = details["optimizer"]
    optimizer = settings and OPTIMIZERS[settings.pop("name")](**settings)
    clf = kind(copy.deepcopy(model), optimizer, **details["settings"])
    vars(clf).update(facts)
    clf.model_, clf.optimizer_, clf.seed_ = model.eval(), optimizer, details["settings"]["seed"]
    clf.history_, clf._trained_from = history_frame(history), clf.model
    for name in _FEATURE_FACTS:
        if (fact := details.get("features", {}).get(name)) is not None:
            setattr(clf, name, np.array(fact, object) if isinstance(fact, list) else fact)
    if details["card"] is not None:
        clf.card = details["card"]
    return clf


def _plain(value: np.ndarray | np.generic) -> Any:
    return value.tolist()
