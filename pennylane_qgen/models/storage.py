"""A model as arrays and plain data, and back."""

import copy
import json
from dataclasses import asdict
from typing import Any

import numpy as np
import pennylane as qml
import torch
from torch.nn.parameter import is_lazy

from .._checks import to_numpy
from ..datasets.images.pixels import TrainingRange
from ..templates import Head, LeastLikelyHead, PauliZHead, PVMHead
from .grid_net import GridNet
from .model import Model
from .phase_qcnn import PhaseQCNN
from .plain_heads import ProbabilityHead, ScoreHead, SoftmaxHead
from .quanv_net import QuanvNet
from .reuploading_net import ReuploadingNet
from .tensors import as_reals, fill, saved_tensors
from .torch_model import TorchModel

# A file can name these classes, and no others.
_MODELS = {kind.__name__: kind for kind in (GridNet, PhaseQCNN, QuanvNet, ReuploadingNet)}
_HEADS = {
    kind.__name__: kind
    for kind in (LeastLikelyHead, PVMHead, PauliZHead, ProbabilityHead, ScoreHead, SoftmaxHead)
}


def holds_own_code(model: Model) -> bool:
    """Whether the model is more than its class and its `config` say."""
    kind = type(model)
    if kind not in _MODELS.values() or not isinstance(model.config.get("block", ""), str):
        return True
    if any(type(head) not in _HEADS.values() for head in _heads(model).values()):
        return True
    rebuilt = kind(**model.config)
    return list(map(type, rebuilt.modules())) != list(map(type, model.modules()))


def describe(model: Model) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    tensors, is_own = saved_tensors(model.state_dict()), holds_own_code(model)
    return {f"model.{name}": as_reals(tensor) for name, tensor in tensors.items()}, {
        "model": type(model).__name__,
        "config": None if is_own else model.config,
        "heads": {
            owner: {**vars(head), "kind": type(head).__name__, "wires": head.wires.tolist()}
            for owner, head in _heads(model).items()
            if type(head) in _HEADS.values()
        },
        "build_seed": model.build_seed if isinstance(model, TorchModel) else None,
        "constants": _constants(model) if is_own else {},
        "layers": _layer_names(model),
        "feature_names": model.feature_names,
        "training_range": asdict(known) if (known := vars(model).get("training_range")) else None,
        "frozen": [name for name, p in model.named_parameters() if not p.requires_grad],
        "outcome_of": list(model.outcome_of.items()),
    }


def restore(arrays: dict[str, np.ndarray], details: dict[str, Any], like: Model | None) -> Model:
    """The model that `describe` was given. It is a copy of `like`, if there is one."""
    if not all(np.isfinite(array).all() for array in arrays.values()) and like is None:
        raise ValueError("some weights are not finite")
    seed = details.get("build_seed")
    if isinstance(like, TorchModel) and seed is not None and like.build_seed not in (None, seed):
        like = like.built_from(seed)
    model = _MODELS[details["model"]](**details["config"]) if like is None else copy.deepcopy(like)
    stored = {name.removeprefix("model."): array for name, array in arrays.items()}
    tensors = saved_tensors(model.state_dict(keep_vars=True))
    # Format 1 had no scaling of the inputs, which is what a new model's buffers stand for.
    optional = set() if "heads" in details else set(dict(model.named_buffers()))
    if odd := (set(stored) ^ set(tensors)) - optional:
        raise ValueError(f"only one of the two has {', '.join(sorted(odd))}")
    if like is not None and (layers := details.get("layers")) not in (None, _layer_names(model)):
        raise ValueError(f"its layers are {layers}, and not {_layer_names(model)}")
    for name, now in _constants(model).items():
        if not np.isclose(now, details.get("constants", {}).get(name, now), 1e-4, equal_nan=True):
            raise ValueError(
                f"{name} has other values than when it was saved. A file holds only parameters and "
                "buffers: draw it with the same seed, or keep it with register_buffer"
            )
    for name, array in stored.items():
        _assign(name, tensors[name], array)
    for name, parameter in model.named_parameters():
        parameter.requires_grad_(name not in details.get("frozen", ()))
    heads: dict[str, Head] = {}
    for owner, state in details.get("heads", {}).items():
        model.get_submodule(owner).head = heads.setdefault(json.dumps(state), _head(**state))  # type: ignore[assignment]
    model.outcome_of = dict(details.get("outcome_of", ()))
    model.feature_names = details.get("feature_names")
    if isinstance(model, QuanvNet) and (known := details.get("training_range")):
        model.training_range = TrainingRange(**known)
    return model


def _assign(name: str, tensor: Any, array: np.ndarray) -> None:
    if is_lazy(tensor):
        tensor.materialize(array.shape)
    if array.shape != tuple(tensor.shape) + (2,) * tensor.is_complex():
        raise ValueError(f"{name} has shape {array.shape}, and not {tuple(tensor.shape)}")
    if tensor.dtype in (torch.float32, torch.float64):
        tensor.data = tensor.data.to(getattr(torch, array.dtype.name))
    fill(tensor, array)


def _constants(model: Model) -> dict[str, float]:
    """A number for each array that a layer holds as a plain attribute, and so is not saved."""
    arrays = {
        f"{owner}.{name}": np.real(to_numpy(value)).ravel()
        for owner, layer in model.named_modules()
        for name, value in vars(layer).items()
        if isinstance(value, torch.Tensor | np.ndarray) and not getattr(value, "grad_fn", None)
    }
    numeric = {name: flat for name, flat in arrays.items() if flat.dtype.kind in "biuf"}
    return {name: float(flat @ np.cos(np.arange(len(flat)))) for name, flat in numeric.items()}


def _layer_names(model: Model) -> list[str]:
    return [type(layer).__name__.removeprefix("Lazy") for layer in model.modules()]


def _heads(model: Model) -> dict[str, Head]:
    found = {name: vars(module).get("head") for name, module in model.named_modules()}
    return {name: head for name, head in found.items() if isinstance(head, Head)}


def _head(kind: str, wires: list[Any], **state: Any) -> Head:
    head = object.__new__(_HEADS[kind])
    vars(head).update(state, wires=qml.wires.Wires(wires))
    return head
