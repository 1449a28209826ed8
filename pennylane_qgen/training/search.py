"""The training loop: attempts, epochs and the best weights."""

import time
import warnings
from dataclasses import dataclass

import numpy as np
import torch

from .._progress import progress_bar
from ..devices.running.seeding import seeded
from ..devices.scope import current, scoped
from ..devices.tracing.policy import tracing
from ..models import Model
from ..models.tensors import fill
from ..simulators.leeway import Leeway, granting
from .checkpoint import Checkpoint
from .objective import Candidate, Objective, misclassified
from .optimizer import Optimizer, Step
from .progress import Leader, Progress

# An approximate simulator may be this much looser in the first nine tenths of the epochs.
_SLACK = 16


@dataclass
class Search:
    """One fit of `model`, which it leaves as it is.

    Every random draw follows from (seed, attempt, epoch), so it resumes exactly.
    """

    model: Model
    optimizer: Optimizer
    training: Objective
    validation: Objective | None
    seed: int
    warm_start: bool = False
    train_shots: int | None = None
    checkpoint: Checkpoint | None = None

    @tracing()
    def run(self, show_progress: bool | None) -> tuple[Model, Progress]:
        """Train, and return a model with the best weights."""
        settings, self._progress = self.optimizer, Progress()
        self._leeway, self._is_rough = Leeway(), False
        if not self.warm_start:
            self.model = self.model.for_one_fit(np.random.default_rng([self.seed, 0, 0]))
        # Holds whichever weights are being validated or kept.
        self._judged = self._start(np.random.default_rng(0), is_first=True).eval()
        if self.checkpoint and self.checkpoint.path.exists():
            self._progress = self.checkpoint.read(self._judged, self.training, settings)
            if self._progress.counts_every_outcome:
                # Its epochs must stay comparable with the ones to come.
                for objective in filter(None, (self.training, self.validation)):
                    objective.error = misclassified
            if self._progress.is_unproven:
                self._check_first_epoch(self.checkpoint)
        progress = self._progress
        first_attempt, last_epoch = map(int, progress.rows[-1][:2]) if progress.rows else (0, -1)
        with progress_bar("Training", settings.epochs, show_progress) as show:
            for attempt in range(first_attempt, settings.attempts):
                start = last_epoch + 1 if attempt == first_attempt else 0
                step = self._begin(attempt, is_resumed=start > 0)
                for epoch in range(start, settings.epochs):
                    if epoch and (self._is_good_enough() or self._has_stalled(epoch)):
                        break
                    began = time.perf_counter()
                    rng = np.random.default_rng([self.seed, attempt, 1 + epoch])
                    is_early = epoch < int(0.9 * settings.epochs)
                    self._leeway = Leeway(_SLACK / self.training.sharpen if is_early else 1)
                    scope = scoped(train_shots=self.train_shots)
                    with seeded(int(rng.integers(2**62))), scope, granting(self._leeway):
                        candidate = step(epoch, rng)
                        self._record(attempt, epoch, candidate, began)
                    show(epoch + 1, f"loss {candidate.loss:.3f}, error {candidate.error:.3f}")
                self._judge_exactly()
                if progress.leaders[-1].error <= settings.target_error:
                    break
        self._report_unreached()
        self._judged.load_state_dict(min(progress.leaders, key=Leader.rank).snapshot)
        return self._judged, progress

    def _check_first_epoch(self, checkpoint: Checkpoint) -> None:
        """A file of format 1 is this fit's if this fit repeats the loss of its first epoch."""
        if self._judged.takes_shots(self.training.batch):
            warnings.warn(
                f"{checkpoint.path} is from release 0.1, and with shots nothing shows which fit "
                "wrote it. It is resumed as this one's. If it isn't, delete it and fit again.",
                stacklevel=7,
            )
            return
        stored, self._progress = self._progress, Progress()
        step = self._begin(0, is_resumed=False)
        for member in self.training.members:
            for name, buffer in self.model.named_buffers():
                fill(member.get_buffer(name), buffer)
        rng = np.random.default_rng([self.seed, 0, 1])
        with seeded(int(rng.integers(2**62))):
            if not np.isclose(step(0, rng).loss, stored.rows[0][2], rtol=1e-4):
                raise checkpoint.foreign()
        self._progress = stored

    def _start(self, rng: np.random.Generator, is_first: bool) -> Model:
        if self.warm_start and is_first:
            return self.model.warm(self.training.batch)
        objective = self.training
        is_all = len(objective) == len(objective.batch)
        return self.model.fresh(rng, objective.batch if is_all else objective.batch[objective.rows])

    def _begin(self, attempt: int, is_resumed: bool) -> Step:
        settings, objective, progress = self.optimizer, self.training, self._progress
        rng = np.random.default_rng([self.seed, attempt, 0])
        members = [
            self._start(rng, attempt == restart == 0) for restart in range(settings.restarts)
        ]
        if objective.loss is None:
            objective.sharpen = settings.sharpen ** min(attempt, 2)
        if is_resumed:
            for member, snapshot in zip(members, progress.members, strict=False):
                member.load_state_dict(snapshot)
        else:
            if objective.loss is None and settings.sharpen > 1 and attempt in (1, 2):
                members[0].load_state_dict(progress.leaders[-1].snapshot)
            progress.state = {"weights": np.array([member.flat_weights() for member in members])}
        objective.members = members[:1] if objective.runs_populations else members
        for member in objective.members:
            member.train()
            if settings.compares_losses:
                _without_chance(member)
        return settings.stepper(objective, progress.state)

    def _is_good_enough(self) -> bool:
        target, leader = self.optimizer.target_loss, self._progress.leaders[-1]
        if not (target and leader.error <= self.optimizer.target_error and leader.loss < target):
            return False
        return not self._judge_exactly() or self._is_good_enough()

    def _judge_exactly(self) -> bool:
        """Score the leader again if it was scored with slack, and say whether it was."""
        if not self._is_rough:
            return False
        model, leaders, self._is_rough = self._judged, self._progress.leaders, False
        model.load_state_dict(leaders[-1].snapshot)
        with seeded(self.seed):
            loss, error = self.training.of_model(model)
            held_out = self.validation.of_model(model)[1] if self.validation else 0.0
        leaders[-1] = Leader.of(model, held_out, error, loss)
        if self.checkpoint:
            self.checkpoint.write(self._progress, self.seed)
        return True

    def _has_stalled(self, n_epochs: int) -> bool:
        if (patience := self.optimizer.patience) is None or n_epochs <= patience:
            return False
        losses = [row[2] for row in self._progress.rows[-n_epochs:]]
        before = min(losses[:-patience])
        return min(losses[-patience:]) > before - 0.01 * abs(before)

    def _record(self, attempt: int, epoch: int, candidate: Candidate, began: float) -> None:
        rows, leaders = self._progress.rows, self._progress.leaders
        held_out = (
            self.validation.of_model(self._holding(candidate))[1] if self.validation else np.nan
        )
        rank = float(np.nan_to_num(held_out)), candidate.error, candidate.loss
        if epoch == 0 or rank < leaders[-1].rank() or not self._can_compare_epochs():
            weights = candidate.weights
            model = weights if isinstance(weights, Model) else self._holding(candidate)
            leaders[attempt:] = [Leader.of(model, *rank)]
            self._is_rough = self._leeway.slack_was_used
        seconds = time.perf_counter() - began + (rows[-1][-1] if rows else 0)
        rows.append([attempt, epoch, candidate.loss, candidate.error, held_out, seconds])
        if self.checkpoint:
            self._progress.members = [member.state_dict() for member in self.training.members]
            self.checkpoint.write(self._progress, self.seed)

    def _holding(self, candidate: Candidate) -> Model:
        if isinstance(candidate.weights, Model):
            self._judged.load_state_dict(candidate.weights.state_dict())
            return self._judged
        self._judged.set_flat_weights(candidate.weights)
        for name, buffer in (candidate.buffers or {}).items():
            fill(self._judged.get_buffer(name), buffer)
        return self._judged

    def _can_compare_epochs(self) -> bool:
        return self.validation is not None or self.optimizer.scores_are_exact

    def _report_unreached(self) -> None:
        # A rewritten circuit, such as the twin without entanglement, is meant to lose weights.
        if not (unreached := self.training.unreached) or current().rewrites:
            return
        warnings.warn(
            f"no gradient reached {', '.join(sorted(unreached))}, so training did not change "
            f"{'it' if len(unreached) == 1 else 'them'}. Look for a detach(), a .numpy() or a "
            "torch.tensor(...) on the way to the output, or call requires_grad_(False) to freeze "
            "a weight on purpose.",
            stacklevel=7,
        )


def _without_chance(model: Model) -> None:
    """Dropout would make two losses incomparable, so it is off.

    BatchNorm sees the whole training set at once, so its statistics are simply those of the weights
    that were just tried.
    """
    layers = [m for m in model.modules() if m.training]
    model.eval()
    for layer in layers:
        if isinstance(layer, torch.nn.modules.batchnorm._NormBase):
            layer.training, layer.momentum = True, 1.0
