"""A fit's progress as a file, which no other fit can mistake for its own."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pennylane as qml
import torch

from .._digest import digest
from .._files import read_arrays, write_arrays
from ..devices.hardware.ledger import dry_run
from ..devices.plugins.profiles import own_noise
from ..devices.rewriting import with_rotations_only
from ..devices.running.seeding import seeded
from ..models import Model
from ..models.tensors import as_reals, fill
from .objective import Goal, Objective
from .optimizer import Optimizer
from .progress import Leader, Progress, Snapshot


@dataclass(frozen=True)
class Checkpoint:
    """`key` stands for the model, the settings and the data."""

    path: Path
    key: str

    def seed(self) -> int | None:
        """The seed of the fit that wrote the file, if there is one."""
        return read_arrays(self.path, "checkpoint")[1]["seed"] if self.path.exists() else None

    def write(self, progress: Progress, seed: int) -> None:
        arrays = {f"state.{name}": np.asarray(value) for name, value in progress.state.items()}
        arrays["rows"] = np.array(progress.rows)
        arrays["ranks"] = np.array([leader.rank() for leader in progress.leaders])
        groups = {
            "leader": [each.snapshot for each in progress.leaders],
            "member": progress.members,
        }
        for group, snapshots in groups.items():
            for index, snapshot in enumerate(snapshots):
                arrays |= {f"{group}.{index}.{name}": as_reals(t) for name, t in _tensors(snapshot)}
        details = {"key": self.key, "seed": seed, "n_members": len(progress.members)}
        details["counts_every_outcome"] = progress.counts_every_outcome
        write_arrays(self.path, "checkpoint", arrays, details)

    def read(self, model: Model, training: Objective, optimizer: Optimizer) -> Progress:
        """The stored progress. `model` is one of the fit's, and may be overwritten."""
        arrays, details = read_arrays(self.path, "checkpoint")
        state = {k.removeprefix("state."): v for k, v in arrays.items() if k.startswith("state.")}
        progress = Progress(arrays["rows"].tolist(), state=state)
        progress.counts_every_outcome = details.get("counts_every_outcome", True)
        if "leaders" in arrays:
            return self._from_format_1(progress, arrays, model, training, optimizer)
        if details["key"] != self.key:
            raise self.foreign()

        def snapshot(prefix: str) -> Snapshot:
            values = copy.deepcopy(model.state_dict())
            for name, tensor in _tensors(values):
                fill(tensor, arrays[f"{prefix}.{name}"])
            return values

        ranks = arrays["ranks"].tolist()
        progress.leaders = [
            Leader(a, b, c, snapshot(f"leader.{k}")) for k, (a, b, c) in enumerate(ranks)
        ]
        progress.members = [snapshot(f"member.{k}") for k in range(details["n_members"])]
        return progress

    def foreign(self) -> ValueError:
        return ValueError(
            f"{self.path} is a checkpoint of a fit with other settings or data: another model, "
            "noise, number of shots, head, seed, or setting of the optimizer such as epochs. "
            "Delete it, or pass another path."
        )

    def _from_format_1(
        self,
        progress: Progress,
        arrays: Any,
        model: Model,
        training: Objective,
        optimizer: Optimizer,
    ) -> Progress:
        if progress.state["weights"].shape != (optimizer.restarts, len(model.flat_weights())):
            raise self.foreign()
        # It had no scaling of the inputs, and neither has the model that the user passed.
        for name, buffer in training.members[0].named_buffers():
            fill(model.get_buffer(name), arrays.get(f"buffer.{name}", buffer))
        progress.members = [copy.deepcopy(model.state_dict())] * optimizer.restarts
        for entry in arrays["leaders"]:
            model.set_flat_weights(entry[3:])
            progress.leaders.append(Leader.of(model, *entry[:3]))
        progress.is_unproven = True
        return progress


def behaviour(model: Model, batch: Any, goal: Goal) -> str:
    """A digest of what a model does: its weights, and the circuits, shots and loss of one input.

    The device's name is left out, so that a fit can be finished on another simulator.
    """
    model, is_numeric = copy.deepcopy(model).eval(), goal.targets.dtype.kind == "f"
    with seeded(0), dry_run() as entries, model.routing(), torch.no_grad():
        output = torch.cat([model.run(batch[:1]), model.run(batch[-1:])])
        value = goal.loss(output[None], goal.targets[[0, -1]] if is_numeric else np.arange(2))
        # Simulators get templates whole, and other devices get their gates.
        circuits = [
            (_outline(with_rotations_only(each.tape)), own_noise(each.device)) for each in entries
        ]
    layers = [(type(m).__qualname__, m.extra_repr(), _settings(m)) for m in model.modules()]
    weights = [(name, as_reals(tensor)) for name, tensor in _tensors(model.state_dict())]
    head = type(model.head).__name__, {name: str(v) for name, v in vars(model.head).items()}
    trainable = list(model.trainable_parameters())
    return digest((circuits, layers, weights, trainable, head, _rounded(output), _rounded(value)))


def _settings(layer: torch.nn.Module) -> dict[str, Any]:
    """Numbers such as a dropout rate, which may matter only in training."""
    plain = {k: v for k, v in vars(layer).items() if isinstance(v, int | float | str)}
    return {k: v for k, v in plain.items() if not k.startswith("_") and k != "chunk_size"}


def _outline(tape: qml.tape.QuantumScript) -> tuple:
    gates = [(op.name, str(op.wires), *map(_rounded, op.data)) for op in tape.operations]
    measurements = [(type(mp).__name__, str(mp.obs), str(mp.wires)) for mp in tape.measurements]
    return gates, measurements, list(tape.shots)


def _rounded(values: Any) -> str:
    """Computed values, which another machine may round differently, as one short number."""
    flat = np.ravel(qml.math.unwrap([values])[0])
    return f"{flat @ np.cos(np.arange(len(flat))):.4g}"


def _tensors(snapshot: Snapshot) -> list[tuple[str, torch.Tensor]]:
    return [(name, value) for name, value in snapshot.items() if isinstance(value, torch.Tensor)]
