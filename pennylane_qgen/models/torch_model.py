"""Your own torch module, as a model."""

import copy
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pennylane as qml
import torch
from torch.nn.parameter import is_lazy

from .._checks import Seed, check_count
from ..devices.hardware.ledger import dry_run
from ..devices.running.seeding import seeded
from .broadcasting import Broadcaster
from .model import Model, Recipe
from .plain_heads import SoftmaxHead
from .redrawing import may_be_trained, redraw, takes_no_argument
from .tensors import fill, finite_tensor


class TorchModel(Model):
    """Any torch module that maps inputs to logits. It trains as in a plain torch loop.

    The module may hold a ``qml.qnn.TorchLayer``, call QNodes of its own, or be built on `Quanv2d`.
    Calling the model gives the softmax of the logits, with shape (N, `n_classes`).

    Each fit redraws every trainable weight from its seed, and keeps the frozen ones. A layer's own
    ``reset_parameters`` decides where there is one. Any other tensor is drawn from a normal
    distribution with its present mean and spread. To choose the draws yourself, pass a function.

    Args:
        module: The module, or a function that builds one from torch's or NumPy's global generator.
            Weights that come out about the same in every build may have been trained, so they are
            redrawn as above, with a warning. Constants and identity matrices are kept.
        n_classes: The number of logits. For two classes one logit will do, that of the second.

    >>> @qml.qnode(qml.device("qgen.statevector"))
    ... def circuit(inputs, weights):
    ...     qml.AngleEmbedding(inputs, wires=[0, 1])
    ...     qml.BasicEntanglerLayers(weights, wires=[0, 1])
    ...     return [qml.expval(qml.Z(wire)) for wire in (0, 1)]
    >>> layer = qml.qnn.TorchLayer(circuit, {"weights": (3, 2)})
    >>> net = torch.nn.Sequential(layer, torch.nn.Linear(2, 4))
    >>> qg.models.TorchModel(net, n_classes=4)(np.zeros((3, 2))).shape
    torch.Size([3, 4])
    """

    def __init__(
        self, module: torch.nn.Module | Callable[[], torch.nn.Module], n_classes: int
    ) -> None:
        super().__init__()
        self.head = SoftmaxHead(check_count("n_classes", n_classes, 2))
        self._build = None if isinstance(module, torch.nn.Module) else module
        self.module = module if isinstance(module, torch.nn.Module) else self._built(0)
        # A frozen backbone that the user has put in eval mode stays there.
        self._kept_in_eval = [
            name
            for name, layer in self.module.named_modules()
            if self.module.training
            and not layer.training
            and not any(p.requires_grad for p in layer.parameters())
        ]
        self._broadcasters: dict[str, Broadcaster] = {}
        self.config = {"module": module, "n_classes": n_classes}

    def reset_parameters(self, seed: Seed = 0) -> None:
        first, second, third = np.random.default_rng(seed).integers(2**32, size=3).tolist()
        with seeded(first):
            redraw(self.module)
        if self._build is None:
            return
        drawn, other = (dict(self._built(each).named_parameters()) for each in (second, third))
        repeated = []
        for name, parameter in self.module.named_parameters():
            if parameter.requires_grad and not is_lazy(drawn[name]):
                if may_be_trained(drawn[name], other[name]):
                    repeated.append(name)
                else:
                    fill(parameter, drawn[name])
        if repeated:
            warnings.warn(
                f"the function gives about the same {', '.join(repeated)} for every seed, so they "
                "may have been trained, and are redrawn. To keep them, pass warm_start=True.",
                stacklevel=2,
            )

    def warm(self, batch: Any) -> "TorchModel":
        model = copy.deepcopy(self).eval()
        if any(map(is_lazy, self.parameters())):
            with seeded(0), dry_run(), torch.no_grad():
                model.run(batch[:1])
        return model

    def fresh(self, seed: Seed, batch: Any) -> "TorchModel":
        has_lazy_layers = any(map(is_lazy, self.parameters()))
        return Model.fresh(self.warm(batch) if has_lazy_layers else self, seed, batch)

    def train(self, mode: bool = True) -> "TorchModel":
        super().train(mode)
        for name in self._kept_in_eval:
            self.module.get_submodule(name).eval()
        return self

    def prior_knowledge(self) -> str | None:
        # Running statistics are reset with their layer. Any other buffer may hold anything.
        layers = (m for m in self.module.modules() if "running_mean" not in m._buffers)
        buffers = (b for m in layers if not isinstance(m, Model) for b in m.buffers(False))
        has_buffers = any(buffer.numel() > 1 for buffer in buffers)
        return super().prior_knowledge() or ("stored buffers" if has_buffers else None)

    def splits_batches(self) -> bool:
        # Dropout draws for a whole batch, and BatchNorm averages over it.
        layers = list(self.modules())
        return not any(m.training or vars(m).get("track_running_stats") is False for m in layers)

    def prepare(self, inputs: Any) -> torch.Tensor:
        batch = finite_tensor("inputs", inputs)
        if batch.is_complex() or (not batch.is_floating_point() and self._reads_integers()):
            return batch
        return batch.to(self.like.dtype)

    def adapt(self, batch: torch.Tensor) -> None:
        if check := getattr(self._first_layer(), "check_training_images", None):
            check(batch)

    def run(self, batch: torch.Tensor) -> torch.Tensor:
        return self.logits(batch).softmax(-1)

    def logits(self, batch: torch.Tensor) -> torch.Tensor:
        """The module's output for a prepared batch, with shape (N, n_classes)."""
        with self.routing(), self._layers_broadcasting():
            # A copy, since the module may change its input in place.
            logits = self.module(batch.to(self.like.device, copy=True))
        n_rows, n_classes = len(batch), self.head.n_classes
        shape = tuple(logits.shape) if isinstance(logits, torch.Tensor) else type(logits).__name__
        if n_classes == 2 and shape in [(n_rows,), (n_rows, 1), ()][: 2 + (n_rows == 1)]:
            if _is_sigmoid(logits.grad_fn):
                raise ValueError(
                    "the module must give a logit, but ends in a sigmoid, so it would always "
                    "predict the second class. Remove the sigmoid: the loss applies it."
                )
            return torch.nn.functional.pad(logits.reshape(n_rows, 1), (1, 0))
        if shape != (n_rows, n_classes):
            raise ValueError(f"the module must give shape {(n_rows, n_classes)}, but gave {shape}.")
        return logits

    def default_loss(
        self, batch: Any, targets: np.ndarray, sharpen: float = 1.0
    ) -> tuple[torch.Tensor, torch.Tensor]:
        # From the logits, because a softmax that has rounded to 0 has lost its gradient.
        logits = sharpen * self.head.sharpness * self.logits(batch)
        labels = torch.as_tensor(targets, device=logits.device)
        return torch.nn.functional.cross_entropy(logits, labels), logits.argmax(-1)

    def recipe(self, batch: Any, n_samples: int) -> Recipe:
        # Even with shots: SPSA would be lost among the weights of the classical layers.
        return self.exact_recipe(n_samples)

    @property
    def like(self) -> torch.Tensor:
        # Where precisions are mixed, a plain loop would pass torch's default.
        parameters: list[Any] = list(self.parameters()) or [torch.empty(0)]
        dtypes = [p.dtype for p in parameters if p.is_floating_point()] or [
            parameters[0].dtype.to_real()
        ]
        dtype = torch.get_default_dtype() if torch.get_default_dtype() in dtypes else dtypes[0]
        return torch.empty(0, dtype=dtype, device=parameters[0].device)

    def _built(self, seed: int) -> torch.nn.Module:
        build: Any = self._build
        if not callable(build) or isinstance(build, qml.QNode):
            raise TypeError(
                f"module must be a torch module or a function that builds one, but got "
                f"{type(build).__name__}. Wrap a QNode in qg.models.QNodeModel."
            )
        with seeded(seed):
            module = build() if takes_no_argument(build) else build(seed)
        if not isinstance(module, torch.nn.Module):
            raise TypeError(f"the function must build a torch module, but gave {module!r}.")
        return module

    def _first_layer(self) -> torch.nn.Module:
        layers = self.modules()
        return next(m for m in layers if hasattr(type(m), "reads_integers") or not [*m.children()])

    def _reads_integers(self) -> bool:
        kinds = torch.nn.Embedding, torch.nn.EmbeddingBag
        # An embedding may stand anywhere, but only the first layer sees pixels.
        reads_pixels = hasattr(self._first_layer(), "reads_integers")
        return reads_pixels or any(isinstance(m, kinds) for m in self.modules())

    @contextmanager
    def _layers_broadcasting(self) -> Iterator[None]:
        """A ``TorchLayer`` hands its QNode the whole batch, even if that reads ``inputs[j]``."""
        layers = {n: m for n, m in self.named_modules() if isinstance(m, qml.qnn.TorchLayer)}
        qnodes = {name: layer.qnode for name, layer in layers.items()}
        try:
            for name, layer in layers.items():
                broadcast = self._broadcasters.setdefault(name, Broadcaster(layer.input_arg))
                vars(layer)["qnode"] = partial(_call_layer, broadcast, layer.qnode)
            yield
        finally:
            for name, layer in layers.items():
                vars(layer)["qnode"] = qnodes[name]


def _is_sigmoid(step: Any) -> bool:
    """Whether the last step of a computation, apart from changes of shape, is a sigmoid."""
    while step and step.name().startswith(("View", "Squeeze", "Select", "Reshape", "ToCopy")):
        step = step.next_functions[0][0]
    return bool(step) and step.name().startswith("Sigmoid")


def _call_layer(broadcast: Broadcaster, qnode: qml.QNode, **arguments: Any) -> Any:
    if arguments[broadcast.input_name].ndim < 2:
        return qnode(**arguments)
    return broadcast(qnode, **arguments)
