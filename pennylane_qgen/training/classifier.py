"""`Classifier`: a model and a way to train it, as a scikit-learn estimator."""

import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from .._checks import check_count, check_fraction, label_array
from .._files import PathLike
from .._fingerprint import fingerprint
from ..devices.cost import Cost
from ..devices.profiles import device_name, profile_of
from ..losses import Loss, named_loss
from ..models import CircuitModel, Model
from .objective import Objective
from .optimizer import Optimizer
from .recipes import find_optimizer
from .search import Search, stored_seed


@dataclass(frozen=True)
class Estimate:
    """Predicted labels, the outcome probabilities behind them, and their standard errors."""

    labels: np.ndarray
    probabilities: np.ndarray
    standard_errors: np.ndarray


class Classifier(ClassifierMixin, BaseEstimator):
    """Trains a reseeded copy of `model`, and predicts with it.

    Integer labels that are valid outcomes keep them, so outcome k is class k. Any other labels take
    the outcomes in their sorted order.

    Args:
        model: One of :mod:`pennylane_qgen.models`. It is never changed.
        optimizer: A settings object such as :class:`Adam`, or ``"adam"``, ``"lbfgs"``, ``"cmaes"``
            or ``"spsa"``. The default is our best recipe for the model.
        loss: A function of (output, labels), or a name: ``"softmax"`` (the default), ``"paper"``
            (the loss of the head's paper), ``"paper-even"``, ``"bce"`` or ``"cross-entropy"``.
        seed: Decides the initial weights, the batches and the shots.
        classes: Every label that may be predicted. The default is those in the training set.
        validation_fraction: The share of the data that is held out, to choose the best epoch.
        warm_start: Start from the model's own weights, instead of new ones.
        checkpoint: A file that is written after each epoch. A fit that finds it resumes from it.
        max_circuits: A fit that could send a remote device more circuits refuses to start.
        progress: Whether to show a bar. By default it shows in a terminal or a notebook.

    Attributes:
        model_: The trained model.
        classes_: The labels, sorted.
        history_: A DataFrame with a row for each epoch.
        n_attempts_: How many times the search ran.

    >>> task = qg.datasets.ClusterPhases(n_qubits=4)
    >>> states, labels = task.sample(8, seed=1)
    >>> qg.Classifier(qg.models.PhaseQCNN(4), seed=0).fit(states, labels).score(states, labels)
    1.0
    """

    def __init__(
        self,
        model: Model,
        optimizer: Optimizer | str | None = None,
        loss: Loss | str | None = None,
        seed: int | None = None,
        *,
        classes: Any = None,
        validation_fraction: float = 0.0,
        warm_start: bool = False,
        checkpoint: PathLike | None = None,
        max_circuits: int = 10_000,
        progress: bool | None = None,
    ) -> None:
        self.model = model
        self.optimizer = optimizer
        self.loss = loss
        self.seed = seed
        self.classes = classes
        self.validation_fraction = validation_fraction
        self.warm_start = warm_start
        self.checkpoint = checkpoint
        self.max_circuits = max_circuits
        self.progress = progress

    def fit(self, X: Any, y: Any) -> Self:
        """Train on inputs `X` and labels `y`."""
        model = copy.deepcopy(self._checked_model())
        with torch.no_grad():
            batch = model.prepare(X)
        batch = batch.detach() if isinstance(batch, torch.Tensor) else batch
        classes, outcomes, targets = self._encode(label_array(y, len(batch)), model)
        seed = self._choose_seed()
        train_rows, held_out = self._split(len(batch), seed)
        optimizer = find_optimizer(self.optimizer, model, len(train_rows))
        self._check_budget(model, batch)
        loss = self.loss_function(model)
        training = Objective(model, batch, targets, loss, train_rows)
        validation = Objective(model, batch, targets, loss, held_out) if len(held_out) else None
        sharpened = partial(self.loss_function, model) if self.loss in (None, "softmax") else None
        search = Search(
            optimizer, training, validation, sharpened, seed, warm_start=self.warm_start
        )
        if self.checkpoint is not None:
            # The device is left out, so that a fit can be finished on another.
            shape = getattr(model, "config", model), model.like.dtype
            start = self.warm_start and model.flat_weights()
            settings = shape, start, optimizer, self.loss, seed, held_out
            search.checkpoint, search.key = self.checkpoint, fingerprint((settings, batch, targets))
        model.set_flat_weights(search.run(self.progress))
        self.model_, self.classes_, self.outcomes_ = model.eval(), classes, outcomes
        self.optimizer_, self.seed_, self.history_ = optimizer, seed, search.history
        return self

    def check_data(self, X: Any, y: Any) -> None:
        """Raise whatever error a fit would raise about this data, without training."""
        model = self._checked_model()
        self._encode(label_array(y, len(model.prepare(X))), model)
        find_optimizer(self.optimizer, model, len(y))
        self.loss_function(model)

    @property
    def n_attempts_(self) -> int:
        return int(self.history_["attempt"].max()) + 1

    def outputs(self, X: Any) -> np.ndarray:
        """The trained model's outcome probabilities, with shape (N, outcomes)."""
        check_is_fitted(self)
        with torch.no_grad():
            batch, size = self.model_.prepare(X), self.model_.chunk_size
            chunks = (batch[start : start + size] for start in range(0, len(batch), size))
            return np.concatenate([self.model_.run(chunk).numpy(force=True) for chunk in chunks])

    def class_scores(self, X: Any) -> np.ndarray:
        """The head's score for each of ``classes_``. Higher is better."""
        return self._scores(self.outputs(X))

    def decision_function(self, X: Any) -> np.ndarray:
        """`class_scores`, or for two classes their difference, as scikit-learn expects."""
        scores = self.class_scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Any) -> np.ndarray:
        """The softmax of the scores: the class probabilities that the default loss fits."""
        logits = torch.from_numpy(self.class_scores(X)) * self.model_.head.sharpness
        return logits.double().softmax(-1).numpy()

    def predict(self, X: Any) -> np.ndarray:
        """The label of each input."""
        best = self.class_scores(X).argmax(1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        predicted = self.predict(X)
        labels = label_array(y, len(predicted))
        if (labels.dtype.kind == "U") != (predicted.dtype.kind == "U"):
            raise ValueError(f"the classes are {self.classes_}, but got labels like {labels[0]!r}.")
        return float(np.average(predicted == labels, weights=sample_weight))

    def estimate(self, X: Any, *, repeats: int | None = None) -> Estimate:
        """Predictions with the standard errors that shots cause.

        A model of one circuit runs once, and its errors are binomial. In any other, the noise of
        early circuits passes through later ones, so it runs `repeats` times, 10 by default, and the
        errors are those of the mean.
        """
        check_is_fitted(self)
        model = self.model_
        if repeats is None and isinstance(model, CircuitModel):
            shots = model.backend.shots_taken(model.n_wires)
            if model.is_single_circuit or not shots:
                probs = self.outputs(X)
                errors = np.zeros_like(probs)
                if shots:
                    # Half a count keeps the error of an outcome that never came up above zero.
                    smoothed = (probs * shots + 0.5) / (shots + 1)
                    errors = np.sqrt(smoothed * (1 - smoothed) / shots)
                return Estimate(self.classes_[self._scores(probs).argmax(1)], probs, errors)
        repeats = check_count("repeats", 10 if repeats is None else repeats, 2)
        runs = np.array([self.outputs(X) for _ in range(repeats)])
        probs, errors = runs.mean(0), runs.std(0, ddof=1) / np.sqrt(repeats)
        return Estimate(self.classes_[self._scores(probs).argmax(1)], probs, errors)

    def cost(self, X: Any) -> Cost:
        """The most that a fit on `X` could cost on a gate-based device. Nothing is run."""
        model = self._checked_model()
        if not isinstance(model, CircuitModel):
            raise TypeError(f"the cost of a {type(model).__name__} is not known.")
        batch = model.prepare(X)
        train_rows, held_out = self._split(len(batch), 0)
        optimizer = find_optimizer(self.optimizer, model, len(train_rows))
        passes = optimizer.passes_per_epoch(len(model.flat_weights()))
        epoch = model.cost(batch[:1], gradient=optimizer.uses_gradients) * passes * len(train_rows)
        if len(held_out):
            epoch += model.cost(batch[:1]) * len(held_out)
        return epoch * (optimizer.epochs * optimizer.attempts)

    def on_device(self, *args: Any, **kwargs: Any) -> Self:
        """A copy that runs elsewhere. It takes the arguments of the model's ``on_device``."""
        moved = copy.copy(self)
        for name in {"model", "model_"} & set(vars(self)):
            if not isinstance(model := getattr(self, name), CircuitModel):
                raise TypeError(f"a {type(model).__name__} keeps its own device. Change it there.")
            setattr(moved, name, model.on_device(*args, **kwargs))
        return moved

    def loss_function(self, model: Model, sharpen: float = 1.0) -> Loss:
        """The loss, as a function that takes a population's outputs."""
        if not callable(loss := self.loss):
            return named_loss(loss or "softmax", model.head, sharpen)
        return lambda outputs, labels: torch.stack(
            [loss(output, torch.tensor(labels, device=output.device)) for output in outputs]
        )

    def _scores(self, outputs: np.ndarray) -> np.ndarray:
        return self.model_.head.scores(outputs)[:, self.outcomes_]

    def _checked_model(self) -> Model:
        if not isinstance(self.model, Model):
            raise TypeError(
                f"model must be one of qg.models, but got {type(self.model).__name__}. Wrap a "
                "QNode in qg.models.QNodeModel, and any other torch module in qg.models.TorchModel."
            )
        return self.model

    def _encode(self, labels: np.ndarray, model: Model) -> tuple[np.ndarray, ...]:
        """The classes, the outcome of each class, and the outcome of each sample."""
        classes = np.unique(labels if self.classes is None else np.asarray(self.classes))
        if not (is_known := np.isin(labels, classes)).all():
            raise ValueError(f"the label {labels[~is_known][0]!r} is not among classes={classes}.")
        if len(classes) > (most := model.head.n_classes):
            raise ValueError(
                f"got {len(classes)} classes, but the model has outcomes for only {most}. "
                "Use a model with more outcomes, or merge classes."
            )
        are_outcomes = classes.dtype.kind in "iu" and 0 <= classes[0] <= classes[-1] < most
        outcomes = classes.astype(int) if are_outcomes else np.arange(len(classes))
        return classes, outcomes, outcomes[np.searchsorted(classes, labels)]

    def _choose_seed(self) -> int:
        if self.seed is not None:
            return check_count("seed", self.seed, 0)
        stored = stored_seed(self.checkpoint)
        return int(np.random.default_rng().integers(2**32)) if stored is None else stored

    def _split(self, n_samples: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        fraction = check_fraction("validation_fraction", self.validation_fraction)
        n_held_out = int(np.ceil(fraction * n_samples))
        if n_held_out >= n_samples:
            raise ValueError(f"validation_fraction={fraction} leaves no samples to train on.")
        order = np.random.default_rng(seed).permutation(n_samples)
        return np.sort(order[n_held_out:]), np.sort(order[:n_held_out])

    def _check_budget(self, model: Model, batch: Any) -> None:
        if not isinstance(model, CircuitModel):
            return
        device = model.backend.device(model.n_wires)
        if profile_of(device).is_remote and (n := self.cost(batch).circuits) > self.max_circuits:
            raise ValueError(
                f"this fit could send {n:,} circuits to {device_name(device)!r}, and the budget is "
                f"{self.max_circuits:,}. Nothing was sent. Raise it with max_circuits={n}, use "
                "optimizer=qg.SPSA(epochs=...), or train on a simulator and move the result."
            )
