"""Whether a quantity changes exponentially with the number of qubits."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from ...studies.uncertainty import LEVEL, Interval, student
from ...studies.verdicts import Answer, Finding

FEWEST_SIZES = 3
# "Exponential" claims at least this change from the first size to the last.
_LEAST_CHANGE = 4
# "Not exponential" claims a change below both this factor a qubit and this power of the qubits.
_SLOW_FACTOR, _SLOW_POWER = 1.5, 3


class Quantity(NamedTuple):
    """`sign` is −1 if the trouble is that it falls."""

    noun: str
    label: str
    sign: int
    meaning: str
    when_missing: str


_CONSTANT = "its predictions are constant"
QUANTITIES = {
    "gradient_variance": Quantity(
        "the variance of the gradient",
        "Variance of the gradient",
        -1,
        "That is a barren plateau.",
        "it needs a qg.Classifier or qg.Regressor whose circuits have trainable weights, and a "
        "gradient that is not 0",
    ),
    "output_variance": Quantity(
        "the variance of the outputs or the kernel",
        "Variance over the rows",
        -1,
        "They concentrate, so all rows come to look alike.",
        "it is 0, or which circuits run depends on the rows",
    ),
    "shots": Quantity(
        "the number of shots that keeps the predictions",
        "Shots needed",
        1,
        "Larger models would soon be out of reach of any device.",
        f"{_CONSTANT}, or it measures neither probabilities nor Pauli words",
    ),
    "terms": Quantity(
        "the number of Pauli terms that keeps the predictions",
        "Pauli terms needed",
        1,
        "This one way to imitate it soon fails, which doesn't show that every way does.",
        f"{_CONSTANT}, or Pauli propagation can't run its circuits, as with a fidelity kernel",
    ),
}


def judge_trend(quantity: Quantity, fits: pd.Series) -> Finding:
    """`fits` has a value for each fit, by its qubits. Infinity is above what was searched."""
    beyond = sorted(set(fits.index[np.isinf(fits)]))
    # Without its largest values, a size's others would be too small.
    largest, fits = fits.index.max(), fits[(fits > 0) & ~fits.index.isin(beyond)]
    note = f" At {beyond[0]} qubits it is beyond the search's limit." if beyond else ""
    # Constant predictions or a variance of 0 at the largest size may be the trouble itself.
    if largest not in fits.index and not beyond:
        note = f" At {largest} qubits it is not known, since {quantity.when_missing}."
    if (n_sizes := fits.index.nunique()) < FEWEST_SIZES or len(fits) <= FEWEST_SIZES:
        if beyond:
            return Finding("unclear", f"Too few sizes show {quantity.noun}.{note}")
        reason = f"is not known at any size, since {quantity.when_missing}"
        if n_sizes:
            reason = f"is known at only {n_sizes} of the sizes. Elsewhere {quantity.when_missing}"
        if n_sizes >= FEWEST_SIZES:
            reason = f"is known in only {len(fits)} fits. Try more sizes, or more repeats"
        return Finding("not tested", f"Not tested: {quantity.noun} {reason}.")
    n, logs = fits.index.to_numpy(float), quantity.sign * np.log(fits.to_numpy(float))
    rate, power, bend = _slope(logs, n), _slope(logs, np.log(n)), _slope(logs, n, np.log(n))
    low, factor, high = np.exp([rate.low, rate.estimate, rate.high]).tolist()
    verb, opposite = ("falls", "grows")[:: -quantity.sign]
    way, shown = (
        (verb, (factor, low, high)) if factor >= 1 else (opposite, (1 / factor, 1 / high, 1 / low))
    )
    evidence = (
        f"from {n.min():.0f} to {n.max():.0f} qubits, it {way} by a factor of {shown[0]:.2f} a "
        f"qubit (95% interval {shown[1]:.2f} to {shown[2]:.2f})"
    )
    # A shifted power such as n + 10 also bends away from a pure one, but less than halfway.
    is_straighter = _scatter(logs, n) < _scatter(logs, np.log(n))
    noun = quantity.noun[0].upper() + quantity.noun[1:]
    answer: Answer = "unclear"
    sentence = f"It is unclear whether {quantity.noun} {verb} exponentially: {evidence}."
    # A curve of three parameters goes through any three sizes.
    is_bent = bend.low > 0 and is_straighter and n_sizes > FEWEST_SIZES
    if is_bent and rate.low * np.ptp(n) > np.log(_LEAST_CHANGE):
        answer = "yes"
        sentence = f"{noun} {verb} exponentially: {evidence}. No power of the qubits fits as well."
        sentence += f" {quantity.meaning}"
    elif high < _SLOW_FACTOR and power.high < _SLOW_POWER and not note:
        answer = "no"
        sentence = f"{noun} does not {verb[:-1]} exponentially at these sizes: {evidence}."
        if power.high > 0:
            sentence += f" That is no faster than the qubits to the power {power.high:.1f}."
    elif n_sizes == FEWEST_SIZES:
        sentence += " It takes at least four sizes to show an exponential."
    else:
        sentence += " A power of the qubits may fit as well. Try more sizes, or more repeats."
    return Finding(answer, sentence + note, factor, (low, high))


def _slope(values: np.ndarray, along: np.ndarray, *others: np.ndarray) -> Interval:
    """The coefficient of `along` in a least-squares fit with a constant and `others`.

    If the sizes' means stray from the curve by more than their repeats explain, as when odd and
    even sizes differ, then each size counts once, however many repeats it has.
    """
    design = np.stack([along, np.ones(len(along)), *others], 1)
    solver, scatter = np.linalg.pinv(design), _scatter(values, along, *others)
    means = pd.Series(values).groupby(along).transform("mean").to_numpy()
    within, n_sizes = float(np.square(values - means).sum()), len(np.unique(along))
    of_sizes, of_repeats = n_sizes - design.shape[1], len(values) - n_sizes
    freedom = of_sizes + of_repeats
    if of_sizes and of_repeats:
        limit = stats.f.isf(LEVEL, of_sizes, of_repeats) * within / of_repeats
        if (scatter - within) / of_sizes > limit:
            scatter, freedom = scatter - within, of_sizes
    half = student(freedom) * np.linalg.norm(solver[0]) * np.sqrt(scatter / freedom)
    # A perfect fit must not turn rounding into evidence.
    slope, half = float(solver[0] @ values), float(half) + 1e-9
    return Interval(slope, slope - half, slope + half)


def _scatter(values: np.ndarray, *columns: np.ndarray) -> float:
    """The summed squares that a least-squares fit with a constant and `columns` leaves."""
    design = np.stack([np.ones(len(values)), *columns], 1)
    return float(np.square(values - design @ np.linalg.lstsq(design, values)[0]).sum())
