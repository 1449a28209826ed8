"""Measures of one trained model, which unlike uniform bounds can tell learning from memorizing."""

import copy
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
import pandas as pd
import scipy.linalg
import scipy.stats

from .._checks import Seed, check_count, check_positive, label_array, to_numpy
from ..datasets.images.pixels import white_level
from ..devices.hardware.ledger import within_budget
from ..states import States
from ..states.paulis import PAULIS

if TYPE_CHECKING:
    from ..training import Classifier
    from .report import Report

Measure = TypeVar("Measure", bound=Callable[..., Any])

MEASURES = (
    "margin_median",
    "margin_low",
    "sharpness",
    "epochs_to_fit",
    "input_robustness",
    "weight_robustness",
)


def _priced_whole(measure: Measure) -> Measure:
    """A measure makes many calls to the model, and they share one budget."""

    @wraps(measure)
    def priced(clf: "Classifier", *args: Any, **kwargs: Any) -> Any:
        return within_budget(
            lambda: measure(clf, *args, **kwargs), "this measure", clf.max_circuits
        )

    return cast(Measure, priced)


def margins(clf: "Classifier", X: Any, y: Any) -> np.ndarray:
    """For each sample, its class's score minus the best other score.

    The margin is negative where ``predict`` is wrong, and positive where it is right.

    Args:
        clf: A fitted :class:`~pennylane_qgen.Classifier`.
        X, y: N inputs and their labels, usually the training set.

    Returns:
        An array of shape (N,).

    >>> data = qg.datasets.ClusterPhases(8).ground_states([[0, 3], [3, 0]]), [0, 1]
    >>> clf = qg.zoo.load("qcnn-cluster-8q")
    >>> qg.generalization.margins(clf, *data) > 0
    array([ True,  True])
    """
    scores = clf.class_scores(X)
    is_true = clf.outcomes_ == _outcomes(clf, y, len(scores))[:, None]
    return scores[is_true] - np.where(is_true, -np.inf, scores).max(1)


@_priced_whole
def sharpness(
    clf: "Classifier", X: Any, y: Any, *, radius: float = 0.05, steps: int = 10, seed: Seed = 0
) -> float:
    """The largest rise of the loss within `radius` of the weights, found by projected ascent.

    This describes the minimum that a fit has found, and is unrelated to a head's ``sharpness``.

    Args:
        clf: A fitted :class:`~pennylane_qgen.Classifier`.
        X, y: N inputs and their labels, usually the training set.
        radius: The Euclidean distance from the fitted weights.
        steps: Steps of the ascent.
        seed: For its first direction.

    Returns:
        The rise, which is never negative.

    >>> data = qg.datasets.ClusterPhases(8).ground_states([[0, 3], [3, 0]]), [0, 1]
    >>> clf = qg.zoo.load("qcnn-cluster-8q")
    >>> near, far = (qg.generalization.sharpness(clf, *data, radius=r) for r in (0.05, 0.5))
    >>> near < far
    True
    """
    from ..training.objective import Goal, Objective

    check_positive("radius", radius)
    model = copy.deepcopy(clf.model_).eval()
    batch, weights = model.prepare(X), model.flat_weights()[None]
    targets = _outcomes(clf, y, len(batch))
    objective = Objective(
        model, batch, Goal(targets, clf.loss_function(model)), np.arange(len(batch))
    )
    start = objective(weights, gradient=True)
    # At a minimum the gradient gives no direction, so a random one starts the ascent.
    direction = start.gradients + 1e-9 * np.random.default_rng(seed).normal(size=weights.shape)
    highest = start.losses[0]
    for _ in range(check_count("steps", steps)):
        if not direction.any():
            break
        result = objective(weights + radius * direction / np.linalg.norm(direction), gradient=True)
        highest, direction = max(highest, result.losses[0]), result.gradients
    return float(highest - start.losses[0])


def epochs_to_fit(clf: "Classifier") -> int:
    """The time to converge: epochs, over all attempts, until the lowest training error.

    Returns:
        The count, from the ``history_`` of the fitted `clf`.

    >>> clf = qg.Classifier(qg.models.PhaseQCNN(4), qg.LBFGS(epochs=30, attempts=1), seed=0)
    >>> clf = clf.fit(*qg.datasets.ClusterPhases(4).sample(4, seed=0))
    >>> qg.generalization.epochs_to_fit(clf) < 30
    True
    """
    return int(clf.history_["train_error"].argmin()) + 1


@_priced_whole
def weight_robustness(
    clf: "Classifier", X: Any, *, noise: float = 0.05, draws: int = 20, seed: Seed = 0
) -> float:
    """The share of predictions that survive Gaussian noise of this size on every weight.

    Args:
        clf: A fitted :class:`~pennylane_qgen.Classifier`.
        X: The inputs to predict.
        noise: The standard deviation, in radians for an angle.
        draws: How many times the noise is drawn.
        seed: For the noise.

    Returns:
        A share between 0 and 1.

    >>> data = qg.datasets.ClusterPhases(8).ground_states([[0, 3], [3, 0]]), [0, 1]
    >>> clf = qg.zoo.load("qcnn-cluster-8q")
    >>> qg.generalization.weight_robustness(clf, data[0], noise=0.001)
    1.0
    """
    rng, weights, clean = np.random.default_rng(seed), clf.model_.flat_weights(), clf.predict(X)
    shaken, kept = copy.copy(clf), []
    shaken.model_ = copy.deepcopy(clf.model_)
    for _ in range(check_count("draws", draws)):
        shaken.model_.set_flat_weights(rng.normal(weights, check_positive("noise", noise)))
        kept.append(shaken.predict(X) == clean)
    return float(np.mean(kept))


@_priced_whole
def input_robustness(
    clf: "Classifier", X: Any, *, noise: float = 0.1, draws: int = 20, seed: Seed = 0
) -> float:
    """The share of predictions that survive noise on the inputs.

    Each qubit of a state is turned by Gaussian angles of this size about all three axes. Classical
    features get Gaussian noise of this size, relative to their overall standard deviation.

    Args:
        clf: A fitted :class:`~pennylane_qgen.Classifier`.
        X: The inputs to predict.
        noise: The standard deviation.
        draws: How many times the noise is drawn.
        seed: For the noise.

    Returns:
        A share between 0 and 1.

    >>> data = qg.datasets.ClusterPhases(8).ground_states([[0, 3], [3, 0]]), [0, 1]
    >>> clf = qg.zoo.load("qcnn-cluster-8q")
    >>> qg.generalization.input_robustness(clf, data[0], noise=0.001)
    1.0
    """
    check_positive("noise", noise)
    rng, clean = np.random.default_rng(seed), clf.predict(X)
    batch = X if isinstance(X, States) else clf.model_.prepare(X)
    batch = batch if isinstance(batch, States) else to_numpy(batch)

    def shaken() -> Any:
        if isinstance(batch, States):
            return _turned(batch, noise, rng)
        noisy = batch + rng.normal(0, noise * batch.std(), batch.shape)
        if batch.ndim == 4:
            whites = (vars(layer).get("white") for layer in clf.model_.modules())
            return noisy / white_level(batch.dtype, next(filter(None, whites), None))
        # Other inputs stay integers only if the model looks them up in a table.
        is_index = batch.dtype.kind in "iu"
        return noisy.round().clip(0, batch.max()).astype(batch.dtype) if is_index else noisy

    return float(
        np.mean([clf.predict(shaken()) == clean for _ in range(check_count("draws", draws))])
    )


@_priced_whole
def all_measures(clf: "Classifier", X: Any, y: Any, *, seed: Seed = 0) -> dict[str, float]:
    """Every one of `MEASURES`, on the training set. ``margin_low`` is the tenth percentile."""
    has_margins = len(clf.classes_) > 1
    median, low = np.quantile(margins(clf, X, y), [0.5, 0.1]) if has_margins else (np.nan, np.nan)
    values = (
        *(median, low, sharpness(clf, X, y, seed=seed), epochs_to_fit(clf)),
        *(input_robustness(clf, X, seed=seed), weight_robustness(clf, X, seed=seed)),
    )
    return dict(zip(MEASURES, map(float, values), strict=True))


def rank_measures(report: "Report") -> pd.DataFrame:
    """The measures, ranked by how well they track the gap across a report's runs.

    ``tau`` is Kendall's rank correlation with the gap over all runs. ``tau_at_fixed_n`` is its mean
    over the training set sizes, which removes what N alone explains, and it decides the order.

    Args:
        report: From ``randomization_test(..., measures=True)``.

    Returns:
        A table with a row for each measure, the best first.
    """
    table = report.table
    if not set(MEASURES) <= set(table):
        raise ValueError("this report has no measures. Run randomization_test with measures=True.")

    def tau(rows: pd.DataFrame, name: str) -> float:
        rows = rows.dropna(subset=name)
        varies = rows[name].nunique() > 1 and rows["gap"].nunique() > 1
        return scipy.stats.kendalltau(rows[name], rows["gap"]).statistic if varies else 0.0

    by_size = [rows for _, rows in table.groupby("n_train")]
    ranking = pd.DataFrame(
        [(m, tau(table, m), np.mean([tau(rows, m) for rows in by_size])) for m in MEASURES],
        columns=["measure", "tau", "tau_at_fixed_n"],
    )
    return ranking.sort_values("tau_at_fixed_n", key=lambda taus: -taus.abs(), ignore_index=True)


def _outcomes(clf: "Classifier", y: Any, n_samples: int) -> np.ndarray:
    labels = label_array(y, n_samples)
    if not np.isin(labels, clf.classes_).all():
        raise ValueError(f"labels must be among the classes that were fitted, {clf.classes_}.")
    return clf.outcomes_[np.searchsorted(clf.classes_, labels)]


def _turned(states: States, noise: float, rng: np.random.Generator) -> States:
    angles = rng.normal(0, noise, (len(states), states.n_qubits, 3))
    turns = scipy.linalg.expm(-0.5j * np.tensordot(angles, PAULIS[1:], 1))
    if not states.is_dense:
        chains = zip(turns, states.to_mps(), strict=True)
        return States.from_mps([list(map(np.matmul, each, chain)) for each, chain in chains])
    vectors = states.vectors
    for wire in range(states.n_qubits):
        vectors = turns[:, wire, None] @ vectors.reshape(len(states), 2**wire, 2, -1)
    return States(vectors.reshape(len(states), -1))
