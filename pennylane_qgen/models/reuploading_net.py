"""The classifier circuits of the PVM paper, on feature vectors."""

from typing import Any

import pennylane as qml
import torch

from .._checks import Seed, check_count
from ..devices.plugins.profiles import QDevice
from ..devices.running.backend import Backend
from .circuit_bank import count_parameters, initialize_banks
from .circuit_model import CircuitModel
from .classifier_circuits import ClassifierCircuits
from .tensors import real_tensor

# An angle wraps around at 2π, so features far beyond it would be learned as noise.
_LARGEST_ANGLE = 100


class ReuploadingNet(CircuitModel):
    """Re-uploading circuits that map (N, n_features) inputs to outcome probabilities.

    A fit stores the mean and the standard deviation of each feature, and the model standardizes its
    inputs with them, so columns may have any units. Until then, features are angles in radians.

    Args:
        n_features: The length of an input.
        n_classes: Up to 64.
        qdevice, shots, noise, diff_method: Where and how the circuits run.
        head: ``"pvm"`` or ``"pauli-z"``.
        n_wires: The fewest wires of a circuit. The head may need more.
        n_circuits: How many circuits are averaged.
        repeats: How many times the input is uploaded.
        scale: The starting value of a trainable scale, beside a bias, on each feature. None encodes
            the features as they are, and doesn't standardize them.
        sharpness: The factor in a PVM head's default softmax loss.
        beta: The temperature of a Pauli-Z head.
        seed: For the initial weights.
        **options: ``rotation`` and ``block`` of :class:`~pennylane_qgen.templates.DataReuploading`.

    >>> qg.models.ReuploadingNet(n_features=5, n_classes=3)(np.zeros((7, 5))).shape
    torch.Size([7, 4])
    """

    centre: torch.Tensor
    spread: torch.Tensor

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
        # In double precision, which a column of dates needs until its mean is taken off.
        self.register_buffer("centre", torch.zeros(n_features, dtype=torch.float64))
        self.register_buffer("spread", torch.ones(n_features, dtype=torch.float64))
        self.reset_parameters(seed)

    def reset_parameters(self, seed: Seed = 0) -> None:
        initialize_banks(self, seed)

    def adapt(self, batch: torch.Tensor) -> None:
        if self.config["scale"] is not None:
            spread, centre = torch.std_mean(batch.double(), 0, correction=0)
            self.centre.copy_(centre)
            self.spread.copy_(spread.where(spread > 1e-12 * centre.abs(), 1))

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
        return features if features.is_floating_point() else features.double()

    def run(self, batch: torch.Tensor) -> torch.Tensor:
        angles = ((batch.to(self.centre) - self.centre) / self.spread).to(self.like)
        largest = float(angles.detach().abs().max())
        if largest > _LARGEST_ANGLE and not self.centre.any() and bool((self.spread == 1).all()):
            raise ValueError(
                f"features become angles, but these reach {largest:g}. Standardize them, for "
                "example with sklearn.preprocessing.StandardScaler."
            )
        return self.classifier(angles)
