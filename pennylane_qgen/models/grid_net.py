"""A classifier with a qubit for each pixel."""

from collections import Counter
from typing import Any

import numpy as np
import pennylane as qml
import torch

from .._checks import Seed, check_count, check_positive
from ..devices.plugins.profiles import QDevice
from ..devices.running.backend import Backend
from ..templates import GridQCNN
from .circuit_model import CircuitModel
from .model import Recipe
from .plain_heads import SoftmaxHead
from .tensors import fill, real_tensor

# The linear layer has further to go than the angles, at the same learning rate.
_GAIN = 4.0


class GridNet(CircuitModel):
    """A :class:`~pennylane_qgen.templates.GridQCNN` on small images, with a qubit for each pixel.

    A pixel sets the angle of an ``RY``, from 0 for black to π/2 for `white`. The wires that pooling
    leaves are measured in X, Y and Z. A linear layer and a softmax turn those values into the
    probabilities of the classes, so the model is a hybrid.

    Args:
        grid: The rows and the columns of an image. Inputs have this shape, or are flat.
        n_classes: The number of classes.
        qdevice: Where the circuit runs. The default is ``qgen.pauli``.
        shots, noise, diff_method: How it runs.
        white: The largest value of a pixel.
        levels: The number of levels.
        seed: For the initial weights, which are near 0.
        **options: The template's ``depth`` and ``shared``.

    >>> qg.models.GridNet((8, 8), n_classes=10)(np.zeros((3, 8, 8))).shape
    torch.Size([3, 10])
    """

    def __init__(
        self,
        grid: tuple[int, int],
        n_classes: int,
        qdevice: QDevice = None,
        shots: int | None = None,
        *,
        noise: qml.NoiseModel | None = None,
        diff_method: str = "best",
        white: float = 1.0,
        levels: int = 1,
        seed: Seed = 0,
        **options: Any,
    ) -> None:
        super().__init__()
        self.options: dict[str, Any] = {"levels": levels, **options}
        shape = GridQCNN.shape(grid, **self.options)
        self.grid, self.n_wires = (grid[0], grid[1]), grid[0] * grid[1]
        self.white, self.head = check_positive("white", white), SoftmaxHead(n_classes)
        self.backend = Backend(qdevice, shots, noise, diff_method)
        self.config = {"grid": list(grid), "n_classes": n_classes, "white": white, **self.options}
        self._outputs = GridQCNN.output_wires(range(self.n_wires), grid, levels)
        self.weights = torch.nn.Parameter(torch.empty(shape, dtype=torch.float64))
        size = 3 * len(self._outputs), check_count("n_classes", n_classes, 2)
        self.readout = torch.nn.Parameter(torch.empty(size, dtype=torch.float64))
        self.bias = torch.nn.Parameter(torch.empty(n_classes, dtype=torch.float64))
        self.reset_parameters(seed)

    def reset_parameters(self, seed: Seed = 0) -> None:
        rng = np.random.default_rng(seed)
        for parameter in self.parameters():
            fill(parameter, rng.normal(0, 0.1, parameter.shape))

    def gate_counts(self) -> tuple[int, int]:
        indices = np.arange(len(self.weights))
        with qml.QueuingManager.stop_recording():
            gates = GridQCNN(
                indices, range(self.n_wires), self.grid, **self.options
            ).decomposition()
        return len(indices), max(Counter(int(gate.data[0]) for gate in gates).values())

    def exact_recipe(self, n_samples: int) -> Recipe:
        epochs = max(10, 100 // -(-n_samples // 128))
        return Recipe("adam", {"epochs": epochs, "batch_size": 128, "learning_rate": 0.05})

    def prepare(self, inputs: Any) -> torch.Tensor:
        images = real_tensor("images", inputs)
        if images.shape[1:] not in (self.grid, (1, *self.grid), (self.n_wires,)):
            raise ValueError(
                f"images must have shape (N, {self.grid[0]}, {self.grid[1]}) or "
                f"(N, {self.n_wires}), but got {tuple(images.shape)}."
            )
        if (largest := float(images.detach().double().abs().max())) > 2 * self.white:
            raise ValueError(
                f"pixels reach {largest:g}, but white is {self.white:g}. Make the model with "
                f"white={largest:g}, or divide the images."
            )
        if 0 < largest <= 1 < self.white / 2 and images.is_floating_point():
            raise ValueError(
                f"pixels reach only {largest:g}, but white is {self.white:g}. Multiply fractions "
                "by that, or make the model with white=1."
            )
        return images.reshape(len(images), -1)

    def run(self, batch: torch.Tensor) -> torch.Tensor:
        angles, wires = batch.to(self.like) * (np.pi / 2 / self.white), range(self.n_wires)
        with qml.QueuingManager.stop_recording():
            gates = [
                qml.AngleEmbedding(angles, wires, "Y"),
                GridQCNN(self.weights, wires, self.grid, **self.options),
            ]
            paulis = [qml.expval(p(wire)) for wire in self._outputs for p in (qml.X, qml.Y, qml.Z)]
        own = self.backend
        backend = (
            own if own.qdevice else Backend("qgen.pauli", own.shots, own.noise, own.diff_method)
        )
        results = backend.run(qml.tape.QuantumScript(gates, paulis))
        values = torch.stack([torch.as_tensor(each) for each in results], -1)
        return torch.softmax(_GAIN * values.to(self.like) @ self.readout + self.bias, -1)

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.config.items())
