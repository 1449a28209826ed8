"""`Regressor`: a model and a way to train it on numbers, as a scikit-learn estimator."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
import torch
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._checks import check_choice, real_array
from .._files import PathLike
from ..devices.hardware.cost import Cost
from ..devices.hardware.ledger import MAX_CIRCUITS
from ..models import Model
from .estimator import Estimator
from .mapped_model import MappedModel
from .objective import Goal
from .optimizer import Optimizer
from .seeds import RandomState
from .trainer import Trainer

_LOSSES = {
    "squared": torch.nn.functional.mse_loss,
    "absolute": torch.nn.functional.l1_loss,
    "huber": torch.nn.functional.huber_loss,
}


class Regressor(RegressorMixin, Estimator):
    """Trains a copy of `model` from new weights to predict one number, or several.

    The targets may have any units: a fit standardizes them, and ``predict`` undoes that. A linear
    map takes the model's outputs to the targets, and is trained with it. For one expectation value
    and one target, that map is a scale and an offset. ``score`` is R².

    Args:
        model: Any model that :class:`Classifier` takes, with at least as many outputs as there are
            targets. It is never changed.
        optimizer: As for :class:`Classifier`.
        loss: ``"squared"`` (the default), ``"absolute"``, ``"huber"``, or a function of
            (predictions, targets). It gets both standardized, as tensors of shape (N, targets).
        seed, validation_fraction, warm_start, train_shots: As for :class:`Classifier`.
        checkpoint, max_circuits, progress, random_state: As for :class:`Classifier`.

    Attributes:
        model_: The trained model.
        history_: A DataFrame with a row for each epoch. Its errors are mean squared errors of the
            standardized targets, so ``train_error`` is 1 − R².
        feature_names_in_: The columns of the DataFrame that it was trained on, if it was one.

    >>> @qml.qnode(qml.device("qgen.statevector"))
    ... def circuit(x, weights):
    ...     qml.RY(x[0] + weights, 0)
    ...     return qml.expval(qml.Z(0))
    >>> X = np.linspace(0, 6, 20)[:, None]
    >>> y = 300 + 40 * np.sin(X[:, 0])
    >>> round(qg.Regressor(qg.models.QNodeModel(circuit, ()), seed=0).fit(X, y).score(X, y), 3)
    1.0
    """

    def __init__(
        self,
        model: Model,
        optimizer: Optimizer | str | None = None,
        loss: Callable[[Any, Any], Any] | str | None = None,
        seed: int | None = None,
        *,
        validation_fraction: float = 0.0,
        warm_start: bool = False,
        train_shots: int | None = None,
        checkpoint: PathLike | None = None,
        max_circuits: int = MAX_CIRCUITS,
        progress: bool | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.model, self.optimizer, self.loss = model, optimizer, loss
        self.seed, self.random_state = seed, random_state
        self.validation_fraction, self.warm_start = validation_fraction, warm_start
        self.train_shots, self.checkpoint = train_shots, checkpoint
        self.max_circuits, self.progress = max_circuits, progress

    def fit(self, X: Any, y: Any) -> Self:
        """Train on N inputs `X` and targets `y`, (N,) or (N, targets). Returns this regressor."""
        self.model_ = cast(MappedModel, self._train(X, *self._trainer_and_goal(X, y))).unwrapped()
        self.target_shape_ = real_array("y", y).shape[1:]
        return self

    def check_data(self, X: Any, y: Any) -> None:
        """Raise whatever error a fit would raise about this data, without training."""
        _ = self._trainer_and_goal(X, y)[0].optimizer

    def predict(self, X: Any) -> np.ndarray:
        """The targets of each input, in the units and the shape that ``fit`` got."""
        check_is_fitted(self)
        rows = np.array(self.model_.target_map)
        predicted = self._in_chunks(self.model_.values, X) @ rows[:, :-1].T + rows[:, -1]
        return predicted.reshape(len(predicted), *self.target_shape_)

    def cost(self, X: Any) -> Cost:
        """The most that a fit on `X` could cost on a gate-based device. Nothing is run."""
        trainer = self._trainer(X)
        mapped = MappedModel(trainer.model, np.zeros(1), np.ones(1))
        return Cost.of_entries(replace(trainer, model=mapped).circuits())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _trainer_and_goal(self, X: Any, y: Any) -> tuple[Trainer, Goal]:
        trainer = self._trainer(X)
        targets = _columns(y, len(trainer.batch))
        # In units of a power of two, which rounds nothing, squares neither overflow nor vanish.
        unit = np.ldexp(0.5, np.frexp(abs(targets).max(0))[1])
        centre, spread = (targets / unit).mean(0) * unit, (targets / unit).std(0) * unit
        spread = np.where(spread > 1e-12 * abs(centre), spread, 1.0)
        trainer = replace(trainer, model=MappedModel(trainer.model, centre, spread))
        return trainer, self._goal((targets - centre) / spread)

    def _goal(self, targets: np.ndarray) -> Goal:
        if not callable(loss := self.loss or "squared"):
            check_choice("loss", loss, _LOSSES)
        function: Any = loss if callable(loss) else _LOSSES[loss]

        def of_each(outputs: torch.Tensor, wanted: np.ndarray) -> torch.Tensor:
            return torch.stack([function(each, each.new_tensor(wanted)) for each in outputs])

        return Goal(targets, of_each, _squared_errors, is_mean=not callable(loss))


def _squared_errors(predicted: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return np.square(predicted - targets).mean(-1)


def _columns(y: Any, n_samples: int) -> np.ndarray:
    if y is None:
        raise ValueError("a regressor requires y to be passed, but the target y is None.")
    targets = real_array("y", y).astype(float)
    if targets.ndim not in (1, 2):
        raise ValueError(f"y must have shape (N,) or (N, targets), but got {targets.shape}.")
    if len(targets) != n_samples:
        raise ValueError(
            f"got {n_samples} samples but {len(targets)} targets: their lengths differ."
        )
    return targets.reshape(n_samples, -1)
