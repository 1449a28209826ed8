"""What `Classifier` and `Regressor` share."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .._checks import check_choice
from .._files import PathLike
from ..devices.hardware.cost import Cost
from ..devices.hardware.ledger import within_budget
from ..devices.scope import current
from ..models import Model
from ..states import States
from .objective import Goal
from .optimizer import Optimizer
from .progress import Progress, history_frame
from .recipes import optimizer_class
from .seeds import RandomState, given_seed, new_seed
from .trainer import Trainer, prepared


class Estimator(BaseEstimator):
    """A model and a way to train it. A subclass says what the targets are."""

    model: Model
    optimizer: Optimizer | str | None
    seed: int | None
    random_state: RandomState
    validation_fraction: float
    warm_start: bool
    train_shots: int | None
    checkpoint: PathLike | None
    max_circuits: int
    progress: bool | None
    model_: Model

    _is_clone = False
    # The `model` that `model_` descends from.
    _trained_from: Model | None = None

    def prior_knowledge(self) -> str | None:
        """What a fit takes over instead of learning it, in words, or None if it starts afresh."""
        return "a warm start" if self.warm_start else self._checked_model().prior_knowledge()

    @property
    def n_attempts_(self) -> int:
        return int(self.history_["attempt"].max()) + 1

    def cost(self, X: Any) -> Cost:
        """The most that a fit on `X` could cost on a gate-based device. Nothing is run."""
        return Cost.of_entries(self._trainer(X).circuits())

    def on_device(self, *args: Any, **kwargs: Any) -> Self:
        """A copy that runs elsewhere. It takes the arguments of the model's ``on_device``."""
        moved = copy.copy(self)
        moved.model = self._checked_model().on_device(*args, **kwargs)
        if hasattr(self, "model_"):
            moved.model_ = self.model_.on_device(*args, **kwargs)
            moved._trained_from = moved.model if self._trained_from is self.model else None
        return moved

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments and, if `deep`, the model's and the optimizer's settings."""
        params = super().get_params(deep=False)
        if deep and isinstance(self.model, Model):
            params |= {f"model__{name}": value for name, value in self.model.settings().items()}
        if deep and isinstance(self.optimizer, Optimizer):
            names = (field.name for field in fields(self.optimizer))
            params |= {f"optimizer__{name}": getattr(self.optimizer, name) for name in names}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change arguments. A nested one makes a new model or optimizer, and leaves yours alone."""
        nested = {k: v for k, v in params.items() if k.startswith(("model__", "optimizer__"))}
        super().set_params(**{k: v for k, v in params.items() if k not in nested})
        present, changes = self.get_params(), {"model": {}, "optimizer": {}}  # type: ignore[var-annotated]
        for key, value in nested.items():
            if key not in present or present[key] is not value:
                owner, _, name = key.partition("__")
                changes[owner][name] = value
        if changes["model"]:
            self.model = self._checked_model().with_settings(**changes["model"])
        if changes["optimizer"]:
            self.optimizer = _changed(self.optimizer, changes["optimizer"])
        return self

    def __sklearn_clone__(self) -> Self:
        twin = super().__sklearn_clone__()
        if self.checkpoint is not None:
            twin._is_clone = True
        return twin

    def _continues(self) -> bool:
        return self.warm_start and self._trained_from is self.model

    def _trainer(self, X: Any) -> Trainer:
        model = copy.deepcopy(self.model_ if self._continues() else self._checked_model())
        if not self.warm_start:
            model.forget_inputs()
        settings = self.optimizer, self.validation_fraction, self.warm_start, self.train_shots
        return Trainer(model, prepared(model, X), *settings)

    def _train(self, X: Any, trainer: Trainer, goal: Goal) -> Model:
        """Run `trainer`, and keep all that it leaves apart from the model, which is returned."""
        names = _column_names(X)
        known = trainer.model.feature_names if self.warm_start else None
        if names and known and names != known:
            raise ValueError(
                f"a warm start needs the columns {known}, in that order, but got {names}."
            )
        given, checkpoint = given_seed(self.seed, self.random_state), None
        if self.checkpoint is not None:
            is_one_of_many = self._is_clone or self._continues() or current().rng is not None
            checkpoint = trainer.checkpoint(self.checkpoint, goal, given, is_one_of_many)
        seed = checkpoint.seed() if checkpoint and given is None else given
        if seed is None:
            seed = new_seed(2**32)
        model, progress = within_budget(
            lambda: trainer.run(goal, seed, checkpoint, self.progress),
            "this fit",
            self.max_circuits,
            price=trainer.price,
            stand_in=lambda: (trainer.first_model, Progress([[0] * 6])),
        )
        model.feature_names = names or known
        model.reseed(seed)
        self._check_features(X, trainer.batch, reset=True)
        self.optimizer_, self.seed_, self._trained_from = trainer.optimizer, seed, self.model
        self.history_ = history_frame(progress.rows)
        # Its class names and its accuracy were those of the weights before this fit.
        self.__dict__.pop("card", None)
        return model.eval()

    def _in_chunks(self, function: Callable[[Any], torch.Tensor], X: Any) -> np.ndarray:
        """A method of the trained model, on all the rows of `X`."""
        model, batch = self.model_, prepared(self.model_, X)
        self._check_features(X, batch, reset=False)

        def run() -> np.ndarray:
            size = model.chunk_size if model.splits_batches() else len(batch)
            chunks = (batch[start : start + size] for start in range(0, len(batch), size))
            return np.concatenate([function(chunk).numpy(force=True) for chunk in chunks])

        with torch.no_grad(), _in_eval_mode(model), model.routing():
            return within_budget(run, "this prediction", self.max_circuits)

    def _check_features(self, X: Any, batch: Any, reset: bool) -> None:
        """Only a table has features. Images and states have other checks, in their models."""
        is_table = isinstance(batch, torch.Tensor) and batch.ndim == 2 and not isinstance(X, States)
        if is_table:
            validate_data(
                self, X if hasattr(X, "columns") else batch, skip_check_array=True, reset=reset
            )
            # scikit-learn compares only names that are text.
            known, names = self.model_.feature_names if not reset else None, _column_names(X)
            if known and names and names != known and sorted(names) == sorted(known):
                raise ValueError(f"X must have its columns in the order {known}, but got {names}.")
        elif reset:
            for name in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(name, None)
        elif hasattr(self, "n_features_in_") and getattr(batch, "ndim", 2) != 2:
            raise ValueError(
                f"X must have shape (N, {self.n_features_in_}), but got {tuple(batch.shape)}. "
                "Reshape your data: one sample is X[None]."
            )

    def _checked_model(self) -> Model:
        if not isinstance(self.model, Model):
            raise TypeError(
                f"model must be one of qg.models, but got {type(self.model).__name__}. Wrap a "
                "QNode in qg.models.QNodeModel, and any other torch module in qg.models.TorchModel."
            )
        return self.model


def _column_names(X: Any) -> list[str] | None:
    return list(map(str, X.columns)) if hasattr(X, "columns") else None


@contextmanager
def _in_eval_mode(model: Model) -> Iterator[None]:
    """A training loop of the user's own may have left `model_` in training mode, and may go on."""
    training = [layer for layer in model.modules() if layer.training]
    if training:
        model.eval()
    try:
        yield
    finally:
        for layer in training:
            layer.training = True


def _changed(optimizer: Optimizer | str | None, changes: dict[str, Any]) -> Optimizer:
    if optimizer is None:
        raise ValueError(
            f"optimizer__{next(iter(changes))} needs an optimizer to change, but the default one "
            "is chosen only in fit. Pass one, such as optimizer=qg.Adam()."
        )
    optimizer = optimizer if isinstance(optimizer, Optimizer) else optimizer_class(optimizer)()
    for name in changes:
        check_choice(
            f"a setting of {type(optimizer).__name__}", name, [f.name for f in fields(optimizer)]
        )
    return replace(optimizer, **changes)
