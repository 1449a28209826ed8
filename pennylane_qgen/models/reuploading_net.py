"""The classifier circuits of the PVM paper, on feature vectors."""

from typing import Any

import pennylane as qml
import torch

from .._checks import Seed, check_count
from ..devices.backend import Backend
from ..devices.profiles import QDevice
from .circuit_bank import count_parameters, initialize_banks
from .classifier_circuits import ClassifierCircuits
from .model import CircuitModel, real_tensor

# An angle wraps around at 2π, so features far beyond it would be learned as noise.
_LARGEST_ANGLE = 100


class ReuploadingNet(CircuitModel):
    """Re-uploading circuits that map (N, n_features) inputs to outcome probabilities.

    Features become angles, so standardize them first.

    Args:
        n_features: The length of an input.
        n_classes: Up to 64.
        qdevice, shots, noise, diff_method: Where and how the circuits run.
        head: ``"pvm"`` or ``"pauli-z"``.
        n_wires: The fewest wires of a circuit. The head may need more.
        n_circuits: How many circuits are averaged.
        repeats: How many times the input is uploaded.
        scale: The starting value of a trainable scale, beside a bias, on each feature. None encodes
            the features as they are.
        sharpness: The factor in a PVM head's default softmax loss.
        beta: The temperature of a Pauli-Z head.
        seed: For the initial weights.
        **options: ``rotation`` and ``block`` of :class:`~pennylane_qgen.templates.DataReuploading`.

    >>> qg.models.ReuploadingNet(n_features=5, n_classes=3)(np.zeros((7, 5))).shape
    torch.Size([7, 4])
    """

    def __init__(
        self,
        n_features: int,
        n_classes: int,
        qdevice: QDevice = None,
        shots: int | None = None,
        *,
        noise: qml.NoiseModel | None = None,
        diff_method: str = "best",
        head: str = "pvm",
        n_wires: int = 4,
        n_circuits: int = 1,
        repeats: int = 2,
        scale: float | None = 0.3,
        sharpness: float = 20,
        beta: float = 10.0,
        seed: Seed = 0,
        **options: Any,
    ) -> None:
        super().__init__()
        self.n_features = check_count("n_features", n_features)
        self.backend = Backend(qdevice, shots, noise, diff_method)
        self.config = {
            "n_features": self.n_features,
            "n_classes": check_count("n_classes", n_classes, 2),
            "head": head,
            "n_wires": check_count("n_wires", n_wires),
            "n_circuits": n_circuits,
            "repeats": repeats,
            "scale": scale,
            "sharpness": sharpness,
            "beta": beta,
            **options,
        }
        self.classifier = ClassifierCircuits(self.backend, **self.config)
        self.head, self.n_wires = self.classifier.head, self.classifier.circuits.n_wires
        self.is_single_circuit = head == "pvm" and n_circuits == 1
        self.reset_parameters(seed)

    def reset_parameters(self, seed: Seed = 0) -> None:
        initialize_banks(self, seed)

    def count_parameters(self) -> dict[str, int]:
        """The circuits' weights and the classical scales and biases, counted apart."""
        return count_parameters(self)

    def gate_counts(self) -> tuple[int, int]:
        return self.classifier.circuits.n_gates(), 1

    def prepare(self, inputs: Any) -> torch.Tensor:
        features = real_tensor("features", inputs)
        if features.shape[1:] != (self.n_features,):
            raise ValueError(
                f"features must have shape (N, {self.n_features}), but got {tuple(features.shape)}."
            )
        features = features.to(self.like.dtype)
        if (largest := float(features.detach().abs().max())) > _LARGEST_ANGLE:
            raise ValueError(
                f"features become angles, but these reach {largest:g}. Standardize them, for "
                "example with sklearn.preprocessing.StandardScaler."
            )
        return features

    def run(self, batch: torch.Tensor) -> torch.Tensor:
        return self.classifier(batch.to(self.like))
