"""Your own QNode or torch module, as a model."""

import copy
from typing import Any, Self

import numpy as np
import pennylane as qml
import torch

from .._checks import Seed, check_count, finite_array
from ..templates import Head, PVMHead
from ..templates.outcomes import safe_log
from .model import Model, fill, shared_tensor


class QNodeModel(Model):
    """A QNode ``qnode(inputs, weights)`` that returns ``head.measure()``.

    It gets a whole batch of inputs at once, so read feature j as ``inputs[..., j]``. States arrive
    as an (N, 2ⁿ) tensor, for ``qml.StatePrep``. The QNode keeps its own device and gradient method.

    >>> head = qg.templates.PVMHead(wires=[0])
    >>> @qml.qnode(qml.device("qgen.statevector"))
    ... def circuit(inputs, weights):
    ...     qml.RY(weights[0] * inputs[..., 0] + weights[1], 0)
    ...     return head.measure()
    >>> qg.models.QNodeModel(circuit, weight_shape=2, head=head)(np.zeros((3, 1))).shape
    torch.Size([3, 2])
    """

    def __init__(
        self, qnode: qml.QNode, weight_shape: int | tuple[int, ...], head: Head, *, seed: Seed = 0
    ) -> None:
        super().__init__()
        self.qnode, self.head = qnode, head
        self.weights = torch.nn.Parameter(torch.empty(weight_shape, dtype=torch.float64))
        self.reset_parameters(seed)

    def reset_parameters(self, seed: Seed = 0) -> None:
        fill(self.weights, np.random.default_rng(seed).uniform(-np.pi, np.pi, self.weights.shape))

    def prepare(self, inputs: Any) -> torch.Tensor:
        batch = _as_tensor(inputs)
        batch = batch.to(torch.promote_types(batch.dtype, self.weights.dtype))
        if not self.qnode.shots and not self.qnode.device.shots:
            self._check_batching(batch[-1].detach().to(self.weights.device))
        return batch

    def run(self, batch: torch.Tensor) -> torch.Tensor:
        output = self.head.output(self.qnode(batch.to(self.weights.device), self.weights))
        if tuple(output.shape) != (expected := (len(batch), self.head.n_outcomes)):
            raise ValueError(
                f"the QNode must give shape {expected} here, but gave {tuple(output.shape)}. "
                "Return head.measure(), and read feature j as inputs[..., j]."
            )
        return output

    @torch.no_grad()
    def _check_batching(self, sample: torch.Tensor) -> None:
        """``inputs[j]`` reads a sample, with no error if there are as many samples as features."""
        alone = self.head.output(self.qnode(sample, self.weights))
        copies = torch.stack([sample] * (min(sample.numel(), 64) + 1))
        if not torch.allclose(self.run(copies)[0], alone, atol=1e-5):
            raise ValueError("the QNode treats a batch wrongly. Read feature j as inputs[..., j].")

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # Some devices can't be copied once they have run.
        twin = type(self)(self.qnode, tuple(self.weights.shape), self.head)
        twin.weights = copy.deepcopy(self.weights, memo)
        return twin


class _SoftmaxHead(PVMHead):
    """Reads class probabilities that are already a softmax."""

    def __init__(self, n_classes: int) -> None:
        super().__init__(range(n_classes.bit_length()), n_classes, sharpness=1)

    def scores(self, output: torch.Tensor) -> torch.Tensor:
        return safe_log(output)


class TorchModel(Model):
    """Any torch module that maps inputs to `n_classes` logits, such as one built on `Quanv2d`.

    >>> net = torch.nn.Sequential(qg.models.Quanv2d(1, 4, 2), torch.nn.Flatten())
    >>> qg.models.TorchModel(net, n_classes=4)(np.zeros((3, 1, 2, 2))).shape
    torch.Size([3, 4])
    """

    def __init__(self, module: torch.nn.Module, n_classes: int) -> None:
        super().__init__()
        self.module, self.head = module, _SoftmaxHead(check_count("n_classes", n_classes, 2))

    def reset_parameters(self, seed: Seed = 0) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(np.random.default_rng(seed).integers(2**62)))
            for layer in self.module.modules():
                if callable(reset := getattr(layer, "reset_parameters", None)):
                    reset()

    def prepare(self, inputs: Any) -> torch.Tensor:
        batch = _as_tensor(inputs)
        return batch if batch.is_complex() else batch.to(self.like.dtype)

    def run(self, batch: torch.Tensor) -> torch.Tensor:
        logits = self.module(batch.to(self.like.device))
        if tuple(logits.shape) != (expected := (len(batch), self.head.n_classes)):
            raise ValueError(
                f"the module must give shape {expected}, but gave {tuple(logits.shape)}."
            )
        return logits.softmax(-1)


def _as_tensor(inputs: Any) -> torch.Tensor:
    array = finite_array("inputs", inputs)
    return inputs if isinstance(inputs, torch.Tensor) else shared_tensor(array)
