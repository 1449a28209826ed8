"""What training needs from a model."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import numpy as np
import pennylane as qml
import torch

from .._checks import Seed
from ..devices.hardware.cost import Cost
from ..devices.hardware.ledger import Entry, dry_run, within_budget
from ..devices.plugins.placement import UNCHANGED, Unchanged
from ..devices.plugins.profiles import QDevice
from ..devices.running import placed
from ..devices.running.backend import Backend
from ..devices.running.seeding import seeded
from ..templates import Head
from .copying import copy_module
from .tensors import as_reals, fill

_PLACEMENT = ("qdevice", "shots", "noise", "diff_method")


class Recipe(NamedTuple):
    """The name of an optimizer, and its settings."""

    optimizer: str
    settings: dict[str, Any]


class Model(torch.nn.Module, ABC):
    """A module with a head. Calling it gives the head's output, with shape (N, outcomes).

    Every QNode that it calls runs through its `backend`, so any model takes another device, shots,
    noise and a budget. A model may also offer ``run_population(weights, batch)``, which gives the
    outputs (R, N, outcomes) of R rows of flat weights in one call. Training then runs its restarts
    side by side.
    """

    head: Head
    #: The constructor's arguments, apart from those that say where the model runs.
    config: dict[str, Any]

    #: How many inputs to run at once.
    chunk_size = 512

    def __init__(self) -> None:
        super().__init__()
        self.backend, self.config = Backend(), {}
        #: The outcome that stands for each label that it was trained on.
        self.outcome_of: dict[Any, int] = {}
        #: For each target of a regressor that trained it, a factor a value and then an offset.
        self.target_map: list[list[float]] | None = None
        #: The columns that it was trained on, if they had names.
        self.feature_names: list[str] | None = None

    @abstractmethod
    def prepare(self, inputs: Any) -> Any:
        """Check `inputs` once, and convert them to a batch that `run` takes and that has rows."""

    @abstractmethod
    def run(self, batch: Any) -> torch.Tensor:
        """The output for rows of a prepared batch."""

    def values(self, batch: Any) -> torch.Tensor:
        """What a regressor reads: the output, centred and stretched to about ±2."""
        output = self.run(batch)
        if getattr(self.head, "are_probabilities", True):
            return 2 * (output.shape[1] * output - 1)
        return 2 * output

    @abstractmethod
    def reset_parameters(self, seed: Seed = 0) -> None:
        """Draw initial weights."""

    def forward(self, inputs: Any) -> torch.Tensor:
        batch = self.prepare(inputs)
        with self.routing():
            return within_budget(lambda: self.run(batch), "this call")

    @contextmanager
    def routing(self) -> Iterator[None]:
        """A block in which every circuit runs through this model's backend."""
        with placed(self.backend) as tally:
            yield
        # A module may skip its circuit for some batches, so one circuit is proof enough.
        self.backend.was_reached |= bool(tally.n_circuits)
        if not (self.backend.was_reached or self.backend.is_default):
            raise ValueError(
                "this model ran no PennyLane circuit, so its device, shots and noise reached "
                "nothing. Bring a Qiskit circuit into a QNode with qml.from_qiskit, or set them "
                "in the library that runs it."
            )

    def splits_batches(self) -> bool:
        """Whether running a batch in chunks gives the same result, in the model's present mode."""
        return True

    def label_margin(self, outcomes: np.ndarray) -> Callable[[np.ndarray], float] | None:
        """A function from a circuit's probabilities to the error that leaves their label as it is.

        The label is one of `outcomes`. With it, an approximate simulator can predict sooner.
        """
        return None

    def forget_inputs(self) -> None:
        """Stop `prepare` from holding inputs to those of an earlier fit."""

    def adapt(self, batch: Any) -> None:
        """Take what is needed from the training inputs, before a fit from new weights."""

    def augment(self, batch: Any) -> Any:
        """A training batch, changed at random in ways that keep its labels."""
        return batch

    def default_loss(
        self, batch: Any, targets: np.ndarray, sharpen: float = 1.0
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The head's own loss at a multiple of its sharpness, and the head's scores."""
        output = self.run(batch)
        loss = self.head.loss(output, targets, sharpen * self.head.sharpness)
        return loss, self.head.scores(output.detach())

    def recipe(self, batch: Any, n_samples: int) -> Recipe:
        """How to train on `n_samples` inputs like `batch`, unless the user says otherwise."""
        if self.takes_shots(batch):
            return Recipe("spsa", {"epochs": 400})
        return self.exact_recipe(n_samples)

    def exact_recipe(self, n_samples: int) -> Recipe:
        """The recipe without shots. Small data sets get more epochs, to make enough steps."""
        return Recipe("adam", {"epochs": max(10, 300 // -(-n_samples // 128)), "batch_size": 128})

    def takes_shots(self, batch: Any) -> bool:
        """Whether its circuits are sampled."""
        return any(entry.tape.shots for entry in self.circuits_of(batch[:1]))

    def prior_knowledge(self) -> str | None:
        """What `fresh` keeps that may have seen the data, in words, if there is anything."""
        return None if all(p.requires_grad for p in self.parameters()) else "frozen weights"

    def check_classifies(self, batch: Any) -> None:
        """Raise an error if its output for a prepared batch can't be read as its head reads it."""

    def for_one_fit(self, seed: Seed) -> Self:
        """The model that all starts of a fit share, if more than its weights is drawn at random.

        Its `fresh`, with the same seed, is then the model exactly as it was drawn.
        """
        return self

    def warm(self, batch: Any) -> Self:
        """A copy to train on `batch` from the present weights."""
        return copy.deepcopy(self)

    def fresh(self, seed: Seed, batch: Any) -> Self:
        """A copy to train on `batch`: its trainable weights are redrawn, and frozen ones kept."""
        model = copy.deepcopy(self)
        model.reset_parameters(seed)
        for old, new in zip(self.parameters(), model.parameters(), strict=True):
            if not old.requires_grad:
                fill(new, old)
        model.outcome_of, model.target_map = {}, None
        model.adapt(batch)
        return model

    def trainable_parameters(self) -> dict[str, torch.nn.Parameter]:
        """The parameters that require a gradient, by name."""
        return {name: p for name, p in self.named_parameters() if p.requires_grad}

    def flat_weights(self) -> np.ndarray:
        """A copy of every trainable weight, as one vector."""
        parts = [as_reals(p).ravel() for p in self.trainable_parameters().values()]
        return np.concatenate(parts, dtype=float)

    def set_flat_weights(self, weights: np.ndarray) -> None:
        """The reverse of `flat_weights`."""
        parameters = list(self.trainable_parameters().values())
        ends = np.cumsum([p.numel() * (1 + p.is_complex()) for p in parameters])
        for parameter, part in zip(parameters, np.split(weights, ends[:-1]), strict=True):
            fill(parameter, part)

    def reseed(self, seed: Seed) -> None:
        """Restart the sampling of shots."""
        rng = None if seed is None else np.random.default_rng(seed)
        for backend in self._backends():
            backend.reseed(rng)

    def on_device(
        self,
        qdevice: QDevice = None,
        shots: int | None = None,
        *,
        noise: qml.NoiseModel | Unchanged | None = UNCHANGED,
        diff_method: str | None = None,
        seed: Seed = None,
    ) -> Self:
        """A copy with the same weights that runs somewhere else, or with other shots or noise.

        With no argument, the copy is exact, free of noise and on the default device. For your own
        QNode, that means the device and the shots that you gave it.

        Args:
            qdevice: A PennyLane device, its name, or a function from a number of wires to one. If
                you give only `shots` or `noise`, the device and the other of the two stay.
            shots: Samples a circuit.
            noise: A ``qml.NoiseModel``, or None to remove one. If you leave it out, the noise
                follows the model to any simulator of channels, and to no other device.
            diff_method: ``"best"`` or ``"parameter-shift"``. If you leave it out, it stays.
            seed: Decides the shots. Without it, each copy draws new samples.

        >>> model = qg.models.PhaseQCNN(2).on_device("lightning.qubit", shots=100)
        >>> model(np.eye(4)).shape
        torch.Size([4, 4])
        """
        settings = qdevice, shots, noise, diff_method
        moved = copy.deepcopy(self, {id(b): b.moved(*settings) for b in self._backends()})
        moved.reseed(seed)
        return moved

    def settings(self) -> dict[str, Any]:
        """What `with_settings` can change, which a grid search knows as ``model__NAME``."""
        return self.config | {name: getattr(self.backend, name) for name in _PLACEMENT}

    def with_settings(self, **changes: Any) -> Self:
        """A copy that runs elsewhere, or a model that is built anew with other arguments."""
        placement = [changes.pop(name, getattr(self.backend, name)) for name in _PLACEMENT]
        model = self
        if changes:
            try:
                model = type(self)(**self.config | changes)
            except TypeError as error:
                raise ValueError(
                    f"its settings are {', '.join(self.settings())}: {error}"
                ) from error
            model = model if model.like.dtype == self.like.dtype else model.to(self.like.dtype)
            model = model.to(self.like.device)
        return copy.deepcopy(model, {id(b): Backend(*placement) for b in model._backends()})

    def cost(self, inputs: Any, *, gradient: bool = False) -> Cost:
        """What one call would cost on a gate-based device. Nothing is run.

        With `gradient`, it includes the circuits of a parameter-shift backward pass.

        >>> states, _ = qg.datasets.ClusterPhases(8).sample(10, seed=0)
        >>> print(qg.models.PhaseQCNN(8, shots=1000).cost(states))
        10 circuits and 10,000 shots, in 1 job. The largest circuit has 70 two-qubit gates and ...
        """
        batch = self.prepare(inputs)
        return Cost.of_entries(self.circuits_for(batch, len(batch), gradient=gradient))

    def circuits_for(
        self, batch: Any, n_rows: int, step: int | None = None, *, gradient: bool
    ) -> list[Entry]:
        """What `n_rows` rows like those of a prepared batch would send, `step` at a time."""
        one, two = (self.circuits_of(batch[:size], gradient=gradient) for size in (1, 2))
        step = min(step or n_rows, n_rows)
        # A circuit whose layout depends on its input is sent row by row. The dearest row counts.
        n_batches = -(-n_rows // step) * -(-step // self.chunk_size)
        if len(two) > len(one):
            rows = (
                self.circuits_of(batch[k : k + 1], gradient=gradient) for k in range(len(batch))
            )
            one, n_batches = max(rows, key=lambda row: sum(e.circuits for e in row)), n_rows
        return [each._replace(circuits=each.circuits * n_rows, batches=n_batches) for each in one]

    def circuits_of(self, batch: Any, *, gradient: bool = False) -> list[Entry]:
        """The tapes that a prepared batch would send, found without running any."""
        model = copy.deepcopy(self).eval()
        with seeded(0), dry_run() as entries, model.routing(), torch.set_grad_enabled(gradient):
            if (output := model.values(batch)).requires_grad:
                weights = list(model.trainable_parameters().values())
                torch.autograd.grad(output.sum(), weights, allow_unused=True)
        return entries

    @property
    def like(self) -> torch.Tensor:
        """A tensor with the model's dtype and torch device."""
        return next(self.parameters())

    def _backends(self) -> Iterator[Backend]:
        found = (vars(module).get("backend") for module in self.modules())
        return iter({id(b): b for b in found if isinstance(b, Backend)}.values())

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return copy_module(self, memo)
