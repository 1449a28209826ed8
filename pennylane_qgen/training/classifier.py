"""`Classifier`: a model and a way to train it, as a scikit-learn estimator."""

from functools import partial
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from .._checks import check_count, label_array
from .._files import PathLike
from ..devices.hardware.ledger import MAX_CIRCUITS, within_budget
from ..losses import Loss, named_loss
from ..models import CircuitModel, Model
from ..simulators.leeway import Leeway, granting
from .estimate import Estimate, binomial_errors, mean_and_error
from .estimator import Estimator
from .labels import Assignment, assign
from .objective import Goal, misclassified
from .optimizer import Optimizer
from .seeds import RandomState
from .trainer import Trainer, prepared


class Classifier(ClassifierMixin, Estimator):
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
        random_state: scikit-learn's name for the seed, which its ensembles set. If both are given,
            they decide together.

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
        random_state: RandomState = None,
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
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Train on N inputs `X` and their N labels `y`, and return this classifier."""
        trainer = self._trainer(X)
        classes, outcomes, _ = assignment = self._assign(trainer, y)
        model = self._train(X, trainer, self._goal(trainer, assignment))
        outcome_of = dict(zip(classes.tolist(), outcomes.tolist(), strict=True))
        kept = {k: v for k, v in self._known(trainer).items() if v not in outcome_of.values()}
        model.outcome_of = kept | outcome_of
        self.model_, self.classes_, self.outcomes_ = model, classes, outcomes
        return self

    def check_data(self, X: Any, y: Any) -> None:
        """Raise whatever error a fit would raise about this data, without training."""
        trainer = self._trainer(X)
        self._goal(trainer, self._assign(trainer, y))
        _ = trainer.optimizer

    def outputs(self, X: Any) -> np.ndarray:
        """The trained model's output, with shape (N, outcomes).

        These are outcome probabilities, or for a `QNodeModel` without a head, the QNode's results.
        """
        check_is_fitted(self)
        return self._in_chunks(self.model_.run, X)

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
        with granting(Leeway(margin=self.model_.label_margin(self.outcomes_))):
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

    def loss_function(self, model: Model, sharpen: float = 1.0) -> Loss:
        """The loss, as a function that takes a population's outputs."""
        if not callable(loss := self.loss):
            return named_loss(loss or "softmax", model.head, sharpen)

        def of_one(output: torch.Tensor, labels: np.ndarray) -> torch.Tensor:
            if _takes_logits(loss):
                output = (model.head.sharpness * model.head.scores(output)).log_softmax(-1)
            return loss(output, torch.tensor(labels, device=output.device))

        return lambda outputs, labels: torch.stack([of_one(output, labels) for output in outputs])

    def _goal(self, trainer: Trainer, assignment: Assignment) -> Goal:
        return Goal(
            assignment.targets,
            self.loss_function(trainer.model),
            partial(misclassified, among=assignment.outcomes),
            is_default=self.loss in (None, "softmax"),
            is_mean=not callable(self.loss),
        )

    def _known(self, trainer: Trainer) -> dict[Any, int]:
        return trainer.model.outcome_of if self.warm_start else {}

    def _assign(self, trainer: Trainer, y: Any) -> Assignment:
        labels = label_array(y, len(trainer.batch))
        assignment = assign(labels, self.classes, trainer.model, self._known(trainer))
        trainer.first_model.check_classifies(trainer.batch)
        return assignment

    def _scores(self, outputs: np.ndarray) -> np.ndarray:
        return self.model_.head.scores(outputs)[:, self.outcomes_]


def _takes_logits(loss: Loss) -> bool:
    """torch's own losses of classes expect logarithms, and would misread probabilities."""
    functions = torch.nn.functional.cross_entropy, torch.nn.functional.nll_loss
    is_module = isinstance(loss, torch.nn.CrossEntropyLoss | torch.nn.NLLLoss)
    return is_module or getattr(loss, "func", loss) in functions
