"""A hidden layer of circuits, between the quanvolution and the classifier circuits."""

import torch

from ..devices.running.backend import Backend
from ..templates.outcomes import z_products
from .circuit_bank import CircuitBank, part_length
from .layouts import HIDDEN_OUTPUTS, HIDDEN_WIRES, HiddenSpec

# About the mean of a rectified output at the start. Mirrored circuits have no bias to remove it.
_USUAL_OUTPUT = 0.036


class HiddenCircuits(torch.nn.Module):
    """The circuits of a `HiddenSpec`. Unlike a filter's, their weights aren't shared."""

    def __init__(self, backend: Backend, n_features: int, spec: HiddenSpec, block: str) -> None:
        super().__init__()
        shape = (part_length(n_features, spec.circuits, spec.parts),)
        options = {"block": block, "mirrored": True}
        self.circuits = CircuitBank(
            backend, spec.circuits, HIDDEN_WIRES, shape, spec.scale, spec.parts, **options
        )
        self.n_outputs = spec.circuits * HIDDEN_OUTPUTS

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        measured = [HIDDEN_WIRES] * len(self.circuits.weights)
        probs = torch.stack(self.circuits(features, measured), -2)
        return z_products(probs, HIDDEN_OUTPUTS).flatten(-2).relu() - _USUAL_OUTPUT
