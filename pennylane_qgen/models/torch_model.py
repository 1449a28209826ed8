"""Your own torch module, as a model."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import pennylane as qml
import torch
from torch.nn.parameter import is_lazy

from .._checks import Seed, check_choice, check_count
from ..devices.hardware.ledger import dry_run
from ..devices.running.backward import also_in_backward, keep_scope_in_backward
from ..devices.running.seeding import seeded
from ..sweeps import fingerprint
from ..templates.outcomes import safe_log
from .broadcasting import call_on_rows
from .model import Model, Recipe
from .output_check import check_output
from .plain_heads import ProbabilityHead, SoftmaxHead
from .redrawing import draw_from_builds, redraw, takes_no_argument
from .tensors import finite_tensor


class TorchModel(Model):
    """Any torch module that maps inputs to logits. It trains as in a plain torch loop.

    The module may hold a ``qml.qnn.TorchLayer``, call QNodes of its own, or be built on `Quanv2d`.
    Calling the model gives the softmax of the logits, with shape (N, `n_classes`).

    Each fit redraws every trainable weight from its seed, and keeps the frozen ones. A layer's own
    ``reset_parameters`` decides where there is one. Any other tensor is drawn from a normal
    distribution with its present mean and spread. To choose the draws yourself, pass a function.

    Args:
        module: The module, or a function that builds one from torch's or NumPy's global generator.
            Each fit then calls it anew, so it may also draw its architecture and frozen weights.
            Trainable weights that come out about the same in every build may have been trained, so
            they are redrawn as above, with a warning. Constants and identity matrices are kept.
        n_classes: The number of logits. For two classes one logit will do, that of the second.
            A `Regressor` ignores it, and reads the module's output as it is.
        output: ``"probabilities"`` if the module ends in a softmax, a sigmoid or ``qml.probs``. By
            default it must give logits, and a fit refuses one that can give only probabilities.
            ``"logits"`` skips that check.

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
        self,
        module: torch.nn.Module | Callable[[], torch.nn.Module],
        n_classes: int = 2,
        *,
        output: str | None = None,
    ) -> None:
        super().__init__()
        check_choice("output", output, [None, "logits", "probabilities"])
        head = ProbabilityHead if output == "probabilities" else SoftmaxHead
        self.head = head(max(2, check_count("n_classes", n_classes)))
        self.config = {"module": module, "n_classes": n_classes, "output": output}
        self._build = None if isinstance(module, torch.nn.Module) else module
        if isinstance(module, torch.nn.Module):
            self._take(module, None)
        else:
            self._take(self._built(0), 0)

    def reset_parameters(self, seed: Seed = 0) -> None:
        first, second, third = _seeds(seed)
        with seeded(first):
            if self._build is None:
                redraw(self.module)
            else:
                draw_from_builds(self.module, self._built(second), self._built(third))

    def for_one_fit(self, seed: Seed) -> "TorchModel":
        if self.build_seed is None:
            return self
        # What the user has done to the module since, such as freezing a layer, must not be lost.
        ours, untouched = copy.deepcopy(self).train(), self.built_from(self.build_seed).train()
        with suppress(TypeError):
            if fingerprint(ours.module) == fingerprint(untouched.module):
                return self.built_from(_seeds(seed)[1])
        return self

    @property
    def build_seed(self) -> int | None:
        """The seed from which the function built the module, if a function did."""
        return self._build_seed

    def built_from(self, seed: int) -> "TorchModel":
        """A copy whose module the function has built from `seed`, in this one's precision."""
        model = copy.deepcopy(self)
        model._take(self._built(seed), seed)
        # The function may have given layers that the user still holds.
        model = copy.deepcopy(model).to(self.like.device)
        if model.like.dtype != self.like.dtype:
            model.to(self.like.dtype)
        return model

    def check_classifies(self, batch: torch.Tensor) -> None:
        check_output(self, TorchModel._raw, batch, self.config["output"])

    def warm(self, batch: Any) -> "TorchModel":
        model = copy.deepcopy(self).eval()
        if any(map(is_lazy, self.parameters())):
            with seeded(0), dry_run(), torch.no_grad():
                model.values(batch[:1])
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
        """The logits of a prepared batch, with shape (N, n_classes)."""
        values = self._raw(batch)
        is_single = values.shape[1] == 1
        if isinstance(self.head, ProbabilityHead):
            return safe_log(torch.cat([1 - values, values], 1) if is_single else values)
        return torch.nn.functional.pad(values, (1, 0)) if is_single else values

    def values(self, batch: torch.Tensor) -> torch.Tensor:
        values, n_rows = self._output(batch), len(batch)
        shape = tuple(values.shape) if isinstance(values, torch.Tensor) else None
        if shape is None or len(shape) > 2 or (shape or (1,))[0] != n_rows:
            raise ValueError(
                f"the module must give shape ({n_rows},) or ({n_rows}, targets), but gave "
                f"{type(values).__name__ if shape is None else shape}."
            )
        return values.reshape(n_rows, -1)

    def _output(self, batch: torch.Tensor) -> Any:
        with self.routing(), also_in_backward(self._layers_broadcasting):
            # A copy, since the module may change its input in place.
            output = self.module(batch.to(self.like.device, copy=True))
            keep_scope_in_backward(output, batch)
        return output

    def default_loss(
        self, batch: Any, targets: np.ndarray, sharpen: float = 1.0
    ) -> tuple[torch.Tensor, torch.Tensor]:
        # From the logits, because a softmax that has rounded to 0 has lost its gradient.
        logits = sharpen * self.head.sharpness * self.logits(batch)
        labels = torch.as_tensor(targets, device=logits.device)
        return torch.nn.functional.cross_entropy(logits, labels), logits.detach()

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

    def _raw(self, batch: torch.Tensor) -> torch.Tensor:
        """The module's output, with shape (N, n_classes) or (N, 1)."""
        values = self._output(batch)
        n_rows, n_classes = len(batch), self.head.n_classes
        shape = tuple(values.shape) if isinstance(values, torch.Tensor) else type(values).__name__
        # A module that squeezes its output leaves a single row without any axis.
        is_single = shape in [(n_rows,), (n_rows, 1)] or (shape == () and n_rows == 1)
        if n_classes == 2 and is_single:
            return values.reshape(n_rows, 1)
        if shape != (n_rows, n_classes):
            raise ValueError(f"the module must give shape {(n_rows, n_classes)}, but gave {shape}.")
        return values

    def _take(self, module: torch.nn.Module, build_seed: int | None) -> None:
        self.module, self._build_seed = module, build_seed
        # A frozen backbone that the user has put in eval mode stays there.
        self._kept_in_eval = [
            name
            for name, layer in module.named_modules()
            if module.training
            and not layer.training
            and not any(p.requires_grad for p in layer.parameters())
        ]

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
            for layer in layers.values():
                vars(layer)["qnode"] = partial(_call_layer, layer.qnode, layer.input_arg)
            yield
        finally:
            for name, layer in layers.items():
                vars(layer)["qnode"] = qnodes[name]


def _seeds(seed: Seed) -> list[int]:
    """One to redraw weights by, one for the function's build, and one for a build to compare."""
    return np.random.default_rng(seed).integers(2**32, size=3).tolist()


def _call_layer(qnode: qml.QNode, input_name: str, /, **arguments: Any) -> Any:
    if arguments[input_name].ndim < 2:
        return qnode(**arguments)
    return call_on_rows(qnode, input_name, **arguments)
