"""The QCNN classifier of the generalization paper."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import pennylane as qml
import torch

from .._checks import Seed, TooLargeError, check_choice, check_count, check_memory
from ..datasets.phases.task import MOST_QUBITS
from ..devices.plugins.mps import MPSDevice
from ..devices.plugins.profiles import QDevice
from ..devices.running.backend import Backend
from ..simulators.mps.measuring import MOST_MEASURED_WIRES
from ..states import States, as_states
from ..templates import QCNN, LeastLikelyHead, PrepareStates
from .circuit_model import CircuitModel
from .gate_counts import gate_uses
from .model import Recipe
from .tensors import fill

# Beyond this, 'qgen.mps' is the only simulator that has room for a state.
_MOST_DENSE_QUBITS = 28


class PhaseQCNN(CircuitModel):
    """A :class:`~pennylane_qgen.templates.QCNN` on input states, read by the least likely outcome.

    Calling it on N states gives the probabilities of the outcomes, in ``qml.probs`` order, with
    shape (N, 4) by default. Outcome k is class k. Its one parameter, ``weights``, is flat and in
    double precision.

    Args:
        n_qubits: The size of the states.
        qdevice: A PennyLane device, its name or a factory. The default is ``qgen.statevector`` up
            to 16 qubits, and ``qgen.mps`` above.
        shots: Samples a circuit, or None for exact probabilities.
        noise: A ``qml.NoiseModel``. It acts inside the QCNN, and the states are prepared exactly
            unless it asks otherwise. Above 12 qubits the default device is then ``qgen.mps``.
        diff_method: ``"best"`` or ``"parameter-shift"``.
        n_classes: The most classes that it can learn. It measures two wires for up to 4, three for
            up to 8, and so on. ``qgen.mps`` measures at most four wires, which is 16 classes.
        init: ``"uniform"`` draws weights from [0, 2π) as the paper does, and is the default up to
            10 qubits. It leaves long chains with almost no signal, so above that the default is
            ``"normal"``, which draws them near 0.
        sharpness: The factor in the default softmax loss. A lower one makes training seek wider
            margins, which take fewer shots and survive more noise.
        seed: For the initial weights.
        **options: The template's ``block``, ``boundary``, ``depth``, ``shared`` and ``pooling``.

    >>> states, _ = qg.datasets.ClusterPhases(8).sample(5, seed=0)
    >>> qg.models.PhaseQCNN(8)(states).shape
    torch.Size([5, 4])
    """

    is_single_circuit = True

    def __init__(
        self,
        n_qubits: int,
        qdevice: QDevice = None,
        shots: int | None = None,
        *,
        noise: qml.NoiseModel | None = None,
        diff_method: str = "best",
        n_classes: int = 4,
        init: str | None = None,
        sharpness: float = 40,
        seed: Seed = 0,
        **options: Any,
    ) -> None:
        super().__init__()
        self.n_qubits = self.n_wires = check_count("n_qubits", n_qubits, 2)
        if n_qubits > MOST_QUBITS:
            raise TooLargeError(f"n_qubits is limited to {MOST_QUBITS}, but got {n_qubits}.")
        init = init or ("uniform" if n_qubits <= 10 else "normal")
        check_choice("init", init, ["normal", "uniform"])
        for name in options:
            check_choice("an option", name, ["block", "boundary", "depth", "shared", "pooling"])
        n_outputs = max(2, (check_count("n_classes", n_classes, 2) - 1).bit_length())
        if n_outputs > n_qubits:
            raise ValueError(f"{n_classes} classes need {n_outputs} qubits, but got {n_qubits}.")
        if n_outputs > MOST_MEASURED_WIRES and n_qubits > _MOST_DENSE_QUBITS:
            raise TooLargeError(
                f"long chains take up to {2**MOST_MEASURED_WIRES} classes, but got {n_classes}."
            )
        self.options: dict[str, Any] = options | ({"n_outputs": n_outputs} if n_outputs > 2 else {})
        self.backend = Backend(qdevice, shots, noise, diff_method)
        outputs = QCNN.output_wires(range(n_qubits), n_outputs)
        self.head = LeastLikelyHead(outputs, n_classes, sharpness=sharpness)
        self.config = {"n_qubits": self.n_qubits, "init": init, "sharpness": sharpness}
        self.config |= {"n_classes": n_classes, **options}
        self.chunk_size = max(64, 2**22 >> n_qubits)
        shape = QCNN.shape(self.n_qubits, **self.options)
        self.weights = torch.nn.Parameter(torch.empty(shape, dtype=torch.float64))
        self.reset_parameters(seed)

    def reset_parameters(self, seed: Seed = 0) -> None:
        rng, size = np.random.default_rng(seed), len(self.weights)
        is_uniform = self.config["init"] == "uniform"
        fill(
            self.weights,
            rng.uniform(0, 2 * np.pi, size) if is_uniform else rng.normal(0, 0.3, size),
        )

    def lengthened(self, n_qubits: int) -> "PhaseQCNN":
        """This model for a longer chain. New levels below the top start by doing nothing.

        A model that has learned local order on a few dozen qubits is often right as it is, and is
        otherwise a start for ``Classifier(warm_start=True)``. Both lengths must be powers of two.
        The new model keeps the classes, the shots and the noise, and is on the default device.

        >>> len(qg.models.PhaseQCNN(32).lengthened(1024).weights)
        157
        """
        if (
            check_count("n_qubits", n_qubits, self.n_qubits).bit_count() > 1
            or self.n_qubits.bit_count() > 1
        ):
            raise ValueError(
                f"both lengths must be powers of two, but got {self.n_qubits} and {n_qubits}."
            )
        if not (
            self.options.get("shared", True) and isinstance(self.options.get("block", ""), str)
        ):
            raise ValueError("only a model with shared weights and a built-in block can lengthen.")
        options: dict[str, Any] = self.config | {"n_qubits": n_qubits}
        longer = PhaseQCNN(shots=self.backend.shots, noise=self.backend.noise, **options)
        longer.to(self.weights)
        longer.outcome_of = dict(self.outcome_of)
        weights = self.weights.numpy(force=True)
        n_top_wires = 2 ** (len(self.head.wires) - 1).bit_length()
        (n_top,) = QCNN.shape(n_top_wires, **self.options)
        idle = np.zeros(len(longer.weights) - len(weights))
        fill(longer.weights, np.insert(weights, len(weights) - n_top, idle))
        return longer

    def exact_recipe(self, n_samples: int) -> Recipe:
        # Of many restarts, the one with the widest margins generalizes best. They are cheap only on
        # small states, and on large ones the search stops once its loss is low.
        profile = self.backend.profile(self.n_qubits)
        is_fast = profile.loading == "whole" and profile.batches_weights
        restarts = min(24, 2**17 // (n_samples << self.n_qubits))
        if is_fast and self.backend.diff_method == "best" and restarts > 2:
            return Recipe(
                "lbfgs", {"epochs": 120, "restarts": restarts, "attempts": 4, "patience": 15}
            )
        return Recipe("lbfgs", {"epochs": 100, "attempts": 4, "patience": 8, "target_loss": 0.15})

    def label_margin(self, outcomes: np.ndarray) -> Callable[[np.ndarray], float] | None:
        # A transform around the device, such as an extrapolation, changes the probabilities later.
        if type(self.backend.device(self.n_qubits)) is not MPSDevice:
            return None
        return lambda probs: float(np.ptp(np.sort(self.head.scores(probs)[outcomes])[-2:])) / 2

    def gate_counts(self) -> tuple[int, int]:
        options = {**self.options, "pooling": "controlled"}
        uses = gate_uses(QCNN(1.0 + np.arange(len(self.weights)), range(self.n_qubits), **options))
        return len(uses), max(uses.values())

    def prepare(self, inputs: Any) -> States | torch.Tensor:
        states = as_states(inputs)
        if states.n_qubits != self.n_qubits:
            raise ValueError(
                f"states have {states.n_qubits} qubits, but this model takes {self.n_qubits}. "
                f"Use PhaseQCNN(n_qubits={states.n_qubits})."
            )
        # An input state spans all the wires, so no light cone makes it smaller.
        n_bytes = 16 * self.backend.profile(self.n_qubits).growth ** self.n_qubits
        check_memory(f"A state of {self.n_qubits} qubits", n_bytes, "Use the default device.")
        if isinstance(inputs, torch.Tensor) and inputs.requires_grad and torch.is_grad_enabled():
            return torch.atleast_2d(inputs)
        # A device may keep states in a form of its own. They are then converted only once.
        native = getattr(self.backend.device(self.n_qubits), "native_states", None)
        return native(states) if native else states

    def run(self, batch: States | torch.Tensor) -> torch.Tensor:
        return self._probs(self.weights, batch, np.arange(len(batch)))

    def run_population(self, weights: torch.Tensor, batch: Any) -> torch.Tensor:
        """The outputs, (R, N, outcomes), of R rows of flat weights."""
        weights, n = weights.to(self.weights), len(batch)
        if len(weights) == 1 or not self.backend.profile(self.n_qubits).batches_weights:
            return torch.stack([self._probs(row, batch, np.arange(n)) for row in weights])
        # PennyLane has one batch axis, so candidates × states is flattened into it.
        rows = np.tile(np.arange(n), len(weights))
        return self._probs(weights.repeat_interleave(n, 0), batch, rows).view(len(weights), n, -1)

    def _probs(self, weights: torch.Tensor, batch: Any, rows: np.ndarray) -> torch.Tensor:
        def circuit(wires: Sequence[Hashable]) -> None:
            if isinstance(batch, States):
                PrepareStates(batch, wires, rows=rows)
            else:
                qml.StatePrep(batch[rows], wires)
            QCNN(weights, wires, **self.options)

        return self.backend.probs(circuit, self.n_qubits, self.head.wires, weights)

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.config.items())
