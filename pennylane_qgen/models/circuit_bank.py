"""Several re-uploading circuits that read the same features."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from .._checks import Seed, check_count, check_positive
from .._digest import digest
from ..devices.running.backend import Backend
from ..templates import DataReuploading
from .gate_counts import gate_uses
from .tensors import fill

MOST_WIRES = 6


class CircuitBank(torch.nn.Module):
    """Features of shape (N, *positions, F) to outcome probabilities, one tensor a circuit.

    With `scale`, each circuit encodes ``scale · feature + bias``, with a trainable scale and bias
    for each entry of `affine_shape`. Those are classical parameters. Without it, the features are
    the angles. With `n_parts`, the features are cut into that many equal parts of the length that
    `affine_shape` ends in, and the circuits are shared out among the parts.

    Mirrored circuits get no bias. All their biases would push the outcomes away from equal odds in
    the same direction at each step, and so drown out what the features teach.
    """

    def __init__(
        self,
        backend: Backend,
        n_circuits: int,
        n_wires: int,
        affine_shape: tuple[int, ...],
        scale: float | None,
        n_parts: int = 1,
        **options: Any,
    ) -> None:
        super().__init__()
        if check_count("n_wires", n_wires) > MOST_WIRES:
            raise ValueError(f"circuits have at most {MOST_WIRES} wires, but got {n_wires}.")
        self.backend, self.n_wires, self.options = backend, n_wires, options
        self.initial_scale = None if scale is None else check_positive("scale", scale)
        self.n_features, self.n_parts = affine_shape[-1], n_parts
        shape = DataReuploading.shape(self.n_features, n_wires, **options)
        self.weights = torch.nn.Parameter(
            torch.empty(check_count("n_circuits", n_circuits), *shape)
        )
        self._has_bias = scale is not None and not options.get("mirrored")
        if scale is not None:
            self.scale = torch.nn.Parameter(torch.empty(n_circuits, *affine_shape))
        if self._has_bias:
            self.bias = torch.nn.Parameter(torch.empty(n_circuits, *affine_shape))

    def initialize(self, seed: Seed) -> None:
        fill(self.weights, np.random.default_rng(seed).uniform(-np.pi, np.pi, self.weights.shape))
        if self.initial_scale is not None:
            fill(self.scale, self.initial_scale)
        if self._has_bias:
            fill(self.bias, 0)
        self._drawn = self._digest()

    def is_as_drawn(self) -> bool:
        """Whether nothing has changed its weights since `initialize`."""
        return self._digest() == self._drawn

    def _digest(self) -> str:
        """The same on any device, and in single or double precision."""
        return digest([p.float() for p in self.parameters()])

    def n_gates(self) -> int:
        """The trainable gates of all the circuits."""
        weights = 1.0 + np.arange(self.weights[0].numel()).reshape(self.weights.shape[1:])
        inputs = np.full(self.n_features, np.nan)
        circuit = DataReuploading(inputs, weights, range(self.n_wires), **self.options)
        return len(self.weights) * len(gate_uses(circuit))

    def forward(self, features: torch.Tensor, n_measured: Sequence[int]) -> list[torch.Tensor]:
        """Circuit k measures its first `n_measured[k]` wires."""
        parts = features.split(self.n_features, -1) if self.n_parts > 1 else [features]
        angles = [parts[k * self.n_parts // len(self.weights)] for k in range(len(self.weights))]
        if self._has_bias:
            angles = list(map(torch.addcmul, self.bias, angles, self.scale))
        elif self.initial_scale is not None:
            angles = list(map(torch.mul, angles, self.scale))
        results = []
        for each, weights, count in zip(angles, self.weights, n_measured, strict=True):
            circuit = partial(self._circuit, each.flatten(0, -2), weights)
            probs = self.backend.probs(circuit, self.n_wires, range(count), weights)
            results.append(probs.view(*features.shape[:-1], -1))
        return results

    def _circuit(
        self, angles: torch.Tensor, weights: torch.Tensor, wires: Sequence[Hashable]
    ) -> None:
        DataReuploading(angles, weights, wires, **self.options)


def part_length(n_features: int, n_circuits: int, n_parts: int) -> int:
    """How many features each circuit reads, when the circuits are shared out among equal parts."""
    if n_features % check_count("n_parts", n_parts) or n_circuits % n_parts:
        raise ValueError(
            f"{n_parts} parts must divide both the {n_features} features and the {n_circuits} "
            "circuits that read them."
        )
    return n_features // n_parts


def share_out(total: int, n_wires: int) -> list[int]:
    """How many wires each circuit measures, when as few as possible read `total` values."""
    return [len(part) for part in np.array_split(range(total), -(-total // n_wires))]


def initialize_banks(module: torch.nn.Module, seed: Seed) -> None:
    rng = np.random.default_rng(seed)
    for bank in module.modules():
        if isinstance(bank, CircuitBank):
            bank.initialize(rng)


def count_parameters(module: torch.nn.Module) -> dict[str, int]:
    """The circuits' weights and the classical scales and biases, counted apart."""
    circuit = sum(m.weights.numel() for m in module.modules() if isinstance(m, CircuitBank))
    return {"circuit": circuit, "classical": sum(p.numel() for p in module.parameters()) - circuit}
