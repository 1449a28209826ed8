"""`Classifier`: a model and a way to train it, as a scikit-learn estimator."""

import copy
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .._checks import check_choice, check_count, label_array
from .._files import PathLike
from ..devices.hardware.cost import Cost
from ..devices.hardware.ledger import MAX_CIRCUITS, within_budget
from ..devices.scope import current, scoped
from ..losses import Loss, named_loss
from ..models import CircuitModel, Model
from ..states import States
from .estimate import Estimate, binomial_errors, mean_and_error
from .fit import Fit, prepared
from .labels import Encoding, encode
from .optimizer import Optimizer
from .progress import Progress, history_frame
from .recipes import optimizer_class


class Classifier(ClassifierMixin, BaseEstimator):
    """Trains a copy of `model` from new weights, and predicts with it.

    Integer labels that are valid outcomes keep them, so outcome k is class k. Any other labels take
    the outcomes in their sorted order. A grid search reaches the settings of the model and the
    optimizer as ``model__repeats`` or ``optimizer__learning_rate``.

    Args:
        model: One of :mod:`pennylane_qgen.models`, which also wrap your own QNode or torch module.
            It is never changed.
        optimizer: A settings object such as :class:`Adam`, or ``"adam"``, ``"lbfgs"``, ``"cmaes"``
            or ``"spsa"``. The default is the model's own recipe.
        loss: A function of (output, labels), or a name: ``"softmax"`` (the default), ``"paper"``
            (the loss of the head's paper), ``"paper-even"``, ``"bce"`` or ``"cross-entropy"``.
        seed: Decides the initial weights, the batches, the shots, and whatever the model draws from
            the global generators of Python, NumPy and torch.
        classes: Every label that may be predicted. The default is those in the training set.
        validation_fraction: The share of the data that is held out, to choose the best epoch.
        warm_start: Start from the model's own weights instead of new ones, and let each later
            ``fit`` carry on from the last. Classes that the model knows keep their outcomes.
        train_shots: Train an exact simulation against the noise of this many shots a circuit, so
            that the model holds up when it is run with that few. Predictions stay exact.
        checkpoint: A file that is written after each epoch. A fit that finds it resumes from it.
            Under cross-validation or in a sweep, each fit gets a file of its own beside it.
        max_circuits: A fit or a prediction that could send a paid device more circuits is refused
            before the first one.
        progress: Whether to show a bar. By default it shows in a terminal or a notebook.

    Attributes:
        model_: The trained model.
        classes_: The labels, sorted.
        history_: A DataFrame with a row for each epoch.
        n_attempts_: How many times the search ran.
        feature_names_in_: The columns of the DataFrame that it was trained on, if it was one.

    >>> task = qg.datasets.ClusterPhases(n_qubits=4)
    >>> states, labels = task.sample(8, seed=1)
    >>> qg.Classifier(qg.models.PhaseQCNN(4), seed=0).fit(states, labels).score(states, labels)
    1.0
    """

    _is_clone = False
    # The `model` that `model_` descends from.
    _trained_from: Model | None = None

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
        train_shots: int | None = None,
        checkpoint: PathLike | None = None,
        max_circuits: int = MAX_CIRCUITS,
        progress: bool | None = None,
    ) -> None:
        self.model = model
        self.optimizer = optimizer
        self.loss = loss
        self.seed = seed
        self.classes = classes
        self.validation_fraction = validation_fraction
        self.warm_start = warm_start
        self.train_shots = train_shots
        self.checkpoint = checkpoint
        self.max_circuits = max_circuits
        self.progress = progress

    def fit(self, X: Any, y: Any) -> Self:
        """Train on N inputs `X` and their N labels `y`, and return this classifier."""
        fit = self._plan(X)
        names = list(map(str, X.columns)) if hasattr(X, "columns") else None
        known = fit.model.feature_names if self.warm_start else None
        if names and known and names != known:
            raise ValueError(
                f"a warm start needs the columns {known}, in that order, but got {names}."
            )
        encoding = self._encode(fit, y)
        is_one_of_many = self._is_clone or self._continues() or current().rng is not None
        checkpoint = fit.checkpoint(encoding, is_one_of_many)
        seed = fit.choose_seed(checkpoint)
        model, progress = within_budget(
            lambda: fit.run(encoding.targets, seed, checkpoint),
            "this fit",
            self.max_circuits,
            price=fit.price,
            stand_in=lambda: (fit.first_model, Progress([[0] * 6])),
        )
        outcome_of = dict(zip(encoding.classes.tolist(), encoding.outcomes.tolist(), strict=True))
        kept = {k: v for k, v in self._known(fit).items() if v not in outcome_of.values()}
        model.outcome_of = kept | outcome_of
        model.feature_names = names or known
        model.reseed(seed)
        self._check_features(X, fit.batch, reset=True)
        self.model_, self._trained_from = model.eval(), self.model
        self.classes_, self.outcomes_ = encoding.classes, encoding.outcomes
        self.optimizer_, self.seed_ = fit.optimizer, seed
        self.history_ = history_frame(progress.rows)
        return self

    def check_data(self, X: Any, y: Any) -> None:
        """Raise whatever error a fit would raise about this data, without training."""
        fit = self._plan(X)
        self._encode(fit, y)
        _ = fit.optimizer, self.loss_function(fit.model)

    def prior_knowledge(self) -> str | None:
        """What a fit takes over instead of learning it, in words, or None if it starts afresh."""
        return "a warm start" if self.warm_start else self._checked_model().prior_knowledge()

    @property
    def n_attempts_(self) -> int:
        return int(self.history_["attempt"].max()) + 1

    def outputs(self, X: Any) -> np.ndarray:
        """The trained model's output, with shape (N, outcomes).

        These are outcome probabilities, or for a `QNodeModel` without a head, the QNode's results.
        """
        check_is_fitted(self)
        model, batch = self.model_, prepared(self.model_, X)
        self._check_features(X, batch, reset=False)
        size = model.chunk_size if model.splits_batches() else len(batch)

        def run() -> np.ndarray:
            chunks = (batch[start : start + size] for start in range(0, len(batch), size))
            return np.concatenate([model.run(chunk).numpy(force=True) for chunk in chunks])

        with torch.no_grad(), model.routing():
            return within_budget(run, "this prediction", self.max_circuits)

    def class_scores(self, X: Any) -> np.ndarray:
        """The head's score for each of ``classes_``, with shape (N, classes). Higher is better."""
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
        check_is_fitted(self)
        with scoped(margin=self.model_.label_margin(self.outcomes_)):
            best = self.class_scores(X).argmax(1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the labels `y` that are predicted correctly."""
        predicted = self.predict(X)
        labels = label_array(y, len(predicted))
        if (labels.dtype.kind == "U") != (predicted.dtype.kind == "U"):
            raise ValueError(f"the classes are {self.classes_}, but got labels like {labels[0]!r}.")
        return float(np.average(predicted == labels, weights=sample_weight))

    def estimate(self, X: Any, *, repeats: int | None = None) -> Estimate:
        """Predictions with the standard errors that shots cause.

        One of our models that is a single circuit runs once, and its errors are binomial. In any
        other, the noise of early circuits passes through later ones, so it runs `repeats` times, 10
        by default, and the errors are those of the mean.
        """
        check_is_fitted(self)
        model = self.model_
        if repeats is None and not model.takes_shots(prepared(model, X)):
            probs = self.outputs(X)
            errors = np.zeros_like(probs)
        elif repeats is None and isinstance(model, CircuitModel) and model.is_single_circuit:
            probs = self.outputs(X)
            errors = binomial_errors(probs, model.backend.shots_taken(model.n_wires) or 1)
        else:
            count = check_count("repeats", 10 if repeats is None else repeats, 2)
            probs, errors = within_budget(
                lambda: mean_and_error(lambda: self.outputs(X), count),
                "this estimate",
                self.max_circuits,
            )
        return Estimate(self.classes_[self._scores(probs).argmax(1)], probs, errors)

    def cost(self, X: Any) -> Cost:
        """The most that a fit on `X` could cost on a gate-based device. Nothing is run."""
        return Cost.of_entries(self._plan(X).circuits())

    def on_device(self, *args: Any, **kwargs: Any) -> Self:
        """A copy that runs elsewhere. It takes the arguments of the model's ``on_device``."""
        moved = copy.copy(self)
        moved.model = self._checked_model().on_device(*args, **kwargs)
        if hasattr(self, "model_"):
            moved.model_ = self.model_.on_device(*args, **kwargs)
            moved._trained_from = moved.model if self._trained_from is self.model else None
        return moved

    def loss_function(self, model: Model, sharpen: float = 1.0) -> Loss:
        """The loss, as a function that takes a population's outputs."""
        if not callable(loss := self.loss):
            return named_loss(loss or "softmax", model.head, sharpen)

        def of_one(output: torch.Tensor, labels: np.ndarray) -> torch.Tensor:
            if _takes_logits(loss):
                output = (model.head.sharpness * model.head.scores(output)).log_softmax(-1)
            return loss(output, torch.tensor(labels, device=output.device))

        return lambda outputs, labels: torch.stack([of_one(output, labels) for output in outputs])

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

    def _plan(self, X: Any) -> Fit:
        model = copy.deepcopy(self.model_ if self._continues() else self._checked_model())
        return Fit(self, model, prepared(model, X))

    def _known(self, fit: Fit) -> dict[Any, int]:
        return fit.model.outcome_of if self.warm_start else {}

    def _encode(self, fit: Fit, y: Any) -> Encoding:
        labels = label_array(y, len(fit.batch))
        encoding = encode(labels, self.classes, fit.model.head.n_classes, self._known(fit))
        fit.first_model.check_classifies(fit.batch)
        return encoding

    def _check_features(self, X: Any, batch: Any, reset: bool) -> None:
        """Only a table has features. Images and states have other checks, in their models."""
        is_table = isinstance(batch, torch.Tensor) and batch.ndim == 2 and not isinstance(X, States)
        if is_table:
            validate_data(
                self, X if hasattr(X, "columns") else batch, skip_check_array=True, reset=reset
            )
        elif reset:
            for name in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(name, None)
        elif hasattr(self, "n_features_in_") and getattr(batch, "ndim", 2) != 2:
            raise ValueError(
                f"X must have shape (N, {self.n_features_in_}), but got {tuple(batch.shape)}. "
                "Reshape your data: one sample is X[None]."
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


def _takes_logits(loss: Loss) -> bool:
    """torch's own losses of classes expect logarithms, and would misread probabilities."""
    functions = torch.nn.functional.cross_entropy, torch.nn.functional.nll_loss
    is_module = isinstance(loss, torch.nn.CrossEntropyLoss | torch.nn.NLLLoss)
    return is_module or getattr(loss, "func", loss) in functions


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
