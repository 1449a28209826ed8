"""Fitted classifiers as files. Loading one never runs code from it."""

import copy
import json
import warnings
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np
import pennylane as qml
import torch
from sklearn.utils.validation import check_is_fitted

from .._files import PathLike, read_arrays, write_arrays
from ..devices.profiles import QDevice
from ..models import PhaseQCNN, QuanvNet, ReuploadingNet
from .classifier import Classifier
from .recipes import OPTIMIZERS
from .search import history_frame

_MODELS = {model.__name__: model for model in (PhaseQCNN, QuanvNet, ReuploadingNet)}


def save(clf: Classifier, path: PathLike) -> None:
    """Write a fitted classifier as safetensors with JSON metadata.

    The file holds the architecture, the weights, the classes, the training settings and the
    history. It doesn't say where the model runs: give `load` the device, shots and noise.
    """
    check_is_fitted(clf)
    model: Any = clf.model_
    optimizer_names = {kind: name for name, kind in OPTIMIZERS.items()}
    if type(model) not in _MODELS.values() or not isinstance(model.config.get("block", ""), str):
        raise ValueError(
            "this model holds your own code, which a file can't. Save clf.model_.state_dict() "
            "with safetensors.torch.save_file instead."
        )
    optimizer = optimizer_names.get(type(clf.optimizer_))
    if callable(clf.loss) or optimizer is None:
        warnings.warn(
            "your own loss or optimizer is not saved. The loaded classifier predicts the same, "
            "but set them again before you refit it.",
            stacklevel=2,
        )
    details = {
        "model": type(model).__name__,
        "config": model.config,
        "classes": clf.classes_,
        "outcomes": clf.outcomes_,
        "optimizer": optimizer and {"name": optimizer, **asdict(clf.optimizer_)},
        "settings": {
            "loss": None if callable(clf.loss) else clf.loss,
            "seed": clf.seed_,
            "classes": None if clf.classes is None else clf.classes_,
            "validation_fraction": clf.validation_fraction,
        },
        "card": getattr(clf, "card", None),
        "package_version": version("pennylane-qgen"),
    }
    arrays = {f"model.{name}": t.numpy(force=True) for name, t in model.state_dict().items()}
    arrays["history"] = clf.history_.to_numpy(float)
    write_arrays(path, "classifier", arrays, json.loads(json.dumps(details, default=_plain)))


def load(
    path: PathLike,
    qdevice: QDevice = None,
    shots: int | None = None,
    *,
    noise: qml.NoiseModel | None = None,
) -> Classifier:
    """Read a classifier that `save` wrote, to run on any device.

    >>> states, labels = qg.datasets.ClusterPhases(4).sample(5, seed=0)
    >>> clf = qg.Classifier(qg.models.PhaseQCNN(4), qg.LBFGS(epochs=20), seed=0).fit(states, labels)
    >>> qg.save(clf, "qcnn.safetensors")
    >>> loaded = qg.load("qcnn.safetensors", qdevice="lightning.qubit")
    >>> np.allclose(loaded.outputs(states), clf.outputs(states))
    True
    """
    arrays, details = read_arrays(path, "classifier")
    try:
        clf = _rebuild(arrays, details)
    except (KeyError, TypeError, ValueError, RuntimeError, StopIteration) as error:
        raise ValueError(
            f"{path} is corrupt: its contents don't fit together ({error})."
        ) from error
    return clf.on_device(qdevice, shots, noise=noise)


def _rebuild(arrays: dict[str, np.ndarray], details: dict[str, Any]) -> Classifier:
    history = arrays.pop("history")
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("some weights are not finite")
    weights = {name.removeprefix("model."): torch.tensor(a) for name, a in arrays.items()}
    model = _MODELS[details["model"]](**details["config"]).to(next(iter(weights.values())).dtype)
    model.load_state_dict(weights)
    settings = details["optimizer"]
    optimizer = settings and OPTIMIZERS[settings.pop("name")](**settings)
    clf = Classifier(copy.deepcopy(model), optimizer, **details["settings"])
    clf.model_, clf.optimizer_, clf.seed_ = model.eval(), optimizer, details["settings"]["seed"]
    clf.classes_, clf.outcomes_ = np.array(details["classes"]), np.array(details["outcomes"])
    clf.history_ = history_frame(history)
    if details["card"] is not None:
        clf.card = details["card"]
    return clf


def _plain(value: np.ndarray | np.generic) -> Any:
    return value.tolist()
