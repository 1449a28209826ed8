"""A fit's progress as a file, which no other fit can mistake for its own."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .._files import read_arrays, write_arrays
from ..models import Model
from ..models.tensors import as_reals, fill, saved_tensors
from .objective import Objective
from .optimizer import Optimizer
from .progress import Leader, Progress, Snapshot


@dataclass(frozen=True)
class Checkpoint:
    """`key` stands for the model, the optimizer and the data. `settings` are a `Behaviour`'s."""

    path: Path
    key: str
    settings: dict[str, str | None]

    def is_written(self) -> bool:
        """Whether the file is there, and holds this key."""
        return self.path.exists() and read_arrays(self.path, "checkpoint")[1].get("key") == self.key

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
                for name, tensor in saved_tensors(snapshot).items():
                    arrays[f"{group}.{index}.{name}"] = as_reals(tensor)
        details = {"key": self.key, "seed": seed, "n_members": len(progress.members)}
        details["settings"] = self.settings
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
        recorded = details.get("settings", {}).items()
        if details["key"] != self.key or any(self.settings.get(k) != v for k, v in recorded):
            raise self.foreign()

        def snapshot(prefix: str) -> Snapshot:
            values = copy.deepcopy(model.state_dict())
            for name, tensor in saved_tensors(values).items():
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
            "noise, number of shots, head, loss, seed, or setting of the optimizer such as epochs. "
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
