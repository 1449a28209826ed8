"""The last stage of the re-uploading models: from features to class probabilities."""

from typing import Any

import torch

from .._checks import check_choice, check_count, check_fraction
from ..devices.running.backend import Backend
from ..templates import Head, PauliZHead, PVMHead
from ..templates.outcomes import z_expectations
from .circuit_bank import MOST_WIRES, CircuitBank, part_length, share_out


class ClassifierCircuits(torch.nn.Module):
    """The mean of `n_circuits` circuits, read by a PVM or a Pauli-Z head.

    A Pauli-Z head takes a wire for each class, so more than six classes are shared out over
    several circuits. With `n_parts`, each circuit reads one of that many parts of the features.
    """

    def __init__(
        self,
        backend: Backend,
        n_features: int,
        n_classes: int,
        head: str,
        *,
        n_circuits: int,
        n_wires: int,
        scale: float | None,
        sharpness: float,
        beta: float,
        n_parts: int = 1,
        smoothing: float = 0.0,
        **options: Any,
    ) -> None:
        super().__init__()
        check_choice("head", head, ["pvm", "pauli-z"])
        if check_count("n_classes", n_classes, 2) > 2**MOST_WIRES:
            raise ValueError(
                f"n_classes is {n_classes}, which is too many for the head: {MOST_WIRES} wires "
                f"have {2**MOST_WIRES} outcomes."
            )
        self.head: Head
        if head == "pvm":
            measured = [int(n_classes - 1).bit_length()]
            self.head = PVMHead(range(measured[0]), n_classes, sharpness=sharpness)
        else:
            measured = share_out(n_classes, MOST_WIRES)
            self.head = PauliZHead(range(n_classes), beta=beta)
        # A checkpoint's digest holds what is set on the head, so the default stays unset.
        if check_fraction("smoothing", smoothing):
            self.head.smoothing = smoothing
        self.n_circuits = check_count("n_circuits", n_circuits)
        self._n_measured = measured * n_circuits
        self.circuits = CircuitBank(
            backend,
            len(self._n_measured),
            max(n_wires, *measured),
            (part_length(n_features, n_circuits, n_parts),),
            scale,
            n_parts,
            **options,
        )

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        results = self.circuits(features, self._n_measured)
        if isinstance(self.head, PauliZHead):
            results = [z_expectations(probs) for probs in results]
        by_circuit = torch.cat(results, -1).unflatten(-1, (self.n_circuits, -1))
        return self.head.output(by_circuit.mean(-2))
