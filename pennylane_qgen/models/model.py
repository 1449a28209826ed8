"""What training needs from a model."""

import copy
from abc import ABC, abstractmethod
from collections import Counter
from typing import Any, Self

import numpy as np
import pennylane as qml
import torch

from .._checks import Seed, real_array
from ..devices.backend import Backend
from ..devices.cost import Cost
from ..devices.profiles import QDevice
from ..templates import ControlledU3, Head
from ..templates.template import Template


class Model(torch.nn.Module, ABC):
    """A module with a head. Calling it gives the head's output, with shape (N, outcomes)."""

    head: Head

    #: How many inputs to predict at once.
    chunk_size = 512

    @abstractmethod
    def prepare(self, inputs: Any) -> Any:
        """Check `inputs` once, and convert them to a batch that `run` takes and that has rows."""

    @abstractmethod
    def run(self, batch: Any) -> torch.Tensor:
        """The output for rows of a prepared batch."""

    @abstractmethod
    def reset_parameters(self, seed: Seed = 0) -> None:
        """Draw initial weights."""

    def forward(self, inputs: Any, *, is_prepared: bool = False) -> torch.Tensor:
        return self.run(inputs if is_prepared else self.prepare(inputs))

    def run_population(self, weights: torch.Tensor, batch: Any) -> torch.Tensor:
        """The output, (R, N, outcomes), for each of R rows of flat weights."""
        named = self.trainable_parameters()
        sizes = [parameter.numel() for parameter in named.values()]
        outputs = []
        for row in weights:
            parts = zip(named.items(), row.split(sizes), strict=True)
            values = {name: part.view_as(old).to(old) for (name, old), part in parts}
            output = torch.func.functional_call(self, values, (batch,), {"is_prepared": True})
            outputs.append(output)
        return torch.stack(outputs)

    def trainable_parameters(self) -> dict[str, torch.nn.Parameter]:
        return {name: p for name, p in self.named_parameters() if p.requires_grad}

    def flat_weights(self) -> np.ndarray:
        """A copy of every trainable weight, as one vector."""
        parts = [p.numpy(force=True).ravel() for p in self.trainable_parameters().values()]
        return np.concatenate(parts, dtype=float)

    def set_flat_weights(self, weights: np.ndarray) -> None:
        """The reverse of `flat_weights`."""
        parameters = list(self.trainable_parameters().values())
        parts = torch.tensor(weights).split([parameter.numel() for parameter in parameters])
        with torch.no_grad():
            for parameter, part in zip(parameters, parts, strict=True):
                parameter.copy_(part.view_as(parameter))

    def reseed(self, seed: Seed) -> None:
        """Restart the sampling of shots."""
        rng = np.random.default_rng(seed)
        for module in self.modules():
            if isinstance(backend := getattr(module, "backend", None), Backend):
                backend.reseed(rng)

    @property
    def like(self) -> torch.Tensor:
        """A tensor with the model's dtype and torch device."""
        return next(self.parameters())


class CircuitModel(Model):
    """A model whose circuits all run through one :class:`~pennylane_qgen.devices.Backend`."""

    backend: Backend
    #: The constructor's arguments, apart from those that say where the model runs.
    config: dict[str, Any]
    #: The wires of its widest circuit.
    n_wires: int
    #: Whether the output is the outcome frequencies of one circuit.
    is_single_circuit = False

    @abstractmethod
    def gate_counts(self) -> tuple[int, int]:
        """The number of distinct trainable gates, and the most times that one acts on an input."""

    def on_device(
        self,
        qdevice: QDevice = None,
        shots: int | None = None,
        *,
        noise: qml.NoiseModel | None = None,
        diff_method: str = "best",
    ) -> Self:
        """A copy with the same weights that runs somewhere else."""
        backend = Backend(qdevice, shots, noise, diff_method, is_chain=self.backend.is_chain)
        return copy.deepcopy(self, {id(self.backend): backend})

    def cost(self, inputs: Any, *, gradient: bool = False) -> Cost:
        """What one call would cost on a gate-based device. Nothing is run.

        With `gradient`, it includes the circuits of a parameter-shift backward pass.

        >>> states, _ = qg.datasets.ClusterPhases(8).sample(10, seed=0)
        >>> print(qg.models.PhaseQCNN(8, shots=1000).cost(states))
        10 circuits and 10,000 shots. The largest circuit has 70 two-qubit gates and depth ...
        """
        batch = self.prepare(inputs)
        with torch.enable_grad(), self.backend.dry_run() as runs:
            self.run(batch[:1])
        one = sum((cost * (1 + 2 * n_angles * gradient) for cost, n_angles in runs), Cost())
        return one * len(batch)


def gate_uses(op: qml.operation.Operator) -> Counter:
    """How often each trainable gate occurs, where weights are distinct and inputs are NaN."""
    if isinstance(op, Template) and not isinstance(op, ControlledU3):
        return sum(map(gate_uses, op.decomposition()), Counter())
    angles = tuple(map(float, op.data))
    return Counter([(op.name, angles)] if angles and not np.isnan(angles).any() else [])


def real_tensor(name: str, values: Any) -> torch.Tensor:
    """`values` as a finite real tensor. A tensor keeps its graph, and an array isn't copied."""
    array = real_array(name, values)
    return values.real if isinstance(values, torch.Tensor) else shared_tensor(array)


def shared_tensor(array: np.ndarray) -> torch.Tensor:
    # torch takes neither read-only nor reversed arrays.
    return torch.from_numpy(np.require(array, requirements=["C", "W"]))


def fill(parameter: torch.Tensor, values: np.ndarray | float) -> None:
    with torch.no_grad():
        parameter.copy_(torch.as_tensor(np.asarray(values)))
