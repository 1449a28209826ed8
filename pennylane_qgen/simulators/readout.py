"""Measurements that follow from one table of outcome probabilities, or of Pauli words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pennylane as qml
from pennylane.measurements import ExpectationMP, MeasurementProcess, ProbabilityMP
from pennylane.typing import TensorLike

from ..templates.outcomes import constant_like

# The signs of Z strings take memory that grows with the number of outcomes.
MOST_Z_WIRES = 12
# Wide enough for a state in single precision, and far too narrow for a forgotten normalization.
_NORM_TOLERANCE = 1e-3


# A Pauli word, as its (wire, letter) pairs in the order of the wires.
Word = tuple[tuple[int, str], ...]


@dataclass(frozen=True)
class Readout:
    """The probabilities on `wires`, or the expectation values of `words`, or else the state."""

    wires: tuple[int, ...] = ()
    words: tuple[Word, ...] = ()

    @property
    def is_state(self) -> bool:
        return not (self.wires or self.words)

    @property
    def measured(self) -> set[int]:
        return {*self.wires, *(wire for word in self.words for wire, _ in word)}

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one sample's values. A single word has no axis."""
        if self.wires:
            return (2 ** len(self.wires),)
        return (len(self.words),) if len(self.words) > 1 else ()

    def masks(self, n_wires: int) -> np.ndarray:
        """For each word: the index bits that it flips, those that give a sign, and its Ys."""

        def mask(word: Word, letters: str) -> int:
            return sum(1 << (n_wires - 1 - wire) for wire, letter in word if letter in letters)

        rows = [(mask(w, "XY"), mask(w, "YZ"), mask(w, "Y").bit_count()) for w in self.words]
        return np.array(rows, np.intp).reshape(-1, 3)


def pauli_sums(measurements: Sequence[MeasurementProcess]) -> list[dict[Word, TensorLike]] | None:
    """Each observable's words and their coefficients, if all are expectations of Pauli sums."""
    sums = []
    for mp in measurements:
        if type(mp) is not ExpectationMP or mp.obs is None or not mp.obs.pauli_rep:
            return None
        sums.append({tuple(sorted(word.items())): c for word, c in mp.obs.pauli_rep.items()})
    return sums or None


def sum_up(
    sums: Sequence[dict[Word, TensorLike]], values: TensorLike, words: tuple[Word, ...]
) -> TensorLike | tuple[TensorLike, ...]:
    """The value of each of `sums`, from those of the `words`, as a device returns them."""
    place = {word: k for k, word in enumerate(words)}

    def value(word: Word) -> TensorLike:
        return values[..., place[word]] if len(words) > 1 else values

    def total(terms: dict[Word, TensorLike]) -> TensorLike:
        if not all(isinstance(c, int | float | complex | np.number) for c in terms.values()):
            return sum(value(word) * qml.math.real(c) for word, c in terms.items())
        if len(terms) == 1:
            ((word, coefficient),) = terms.items()
            return value(word) if coefficient == 1 else value(word) * float(coefficient.real)
        weights = np.zeros(len(words))
        weights[[place[word] for word in terms]] = np.real(list(terms.values()))
        return values @ constant_like(weights, values)

    results = tuple(map(total, sums))
    return results[0] if len(results) == 1 else results


def diagonal_wires(measurements: Sequence[MeasurementProcess]) -> tuple[int, ...] | None:
    """The wires whose joint probabilities give all the measurements, if there are any such."""
    wires = tuple(dict.fromkeys(wire for mp in measurements for wire in mp.wires))
    for mp in measurements:
        if isinstance(mp, ProbabilityMP):
            if mp.obs is not None or mp.mv is not None or tuple(mp.wires) != wires:
                return None
        elif not (isinstance(mp, ExpectationMP) and len(wires) <= MOST_Z_WIRES and _is_z(mp.obs)):
            return None
    return wires or None


def read_out(
    measurements: Sequence[MeasurementProcess], probs: TensorLike, wires: tuple[int, ...]
) -> TensorLike | tuple[TensorLike, ...]:
    """The results of `measurements`, in the structure that a device returns."""
    strings = tuple(tuple(mp.wires) for mp in measurements if isinstance(mp, ExpectationMP))
    values = iter(())
    if strings:
        values = iter(qml.math.T(probs @ constant_like(z_signs(strings, wires), probs)))
    results = tuple(next(values) if isinstance(m, ExpectationMP) else probs for m in measurements)
    return results[0] if len(results) == 1 else results


def frequencies(probs: np.ndarray, shots: int, rng: np.random.Generator) -> np.ndarray:
    """What `shots` samples would give in place of each row of probabilities."""
    exact = np.clip(probs.astype(float), 0, None)
    counts = rng.multinomial(shots, exact / exact.sum(-1, keepdims=True))
    return (counts / shots).astype(probs.dtype)


def sampled(probs: np.ndarray, shots: int, rng: np.random.Generator) -> np.ndarray:
    """`frequencies`, of a state that the user may have failed to normalize."""
    if np.abs((totals := probs.sum(-1)) - 1).max(initial=0) > _NORM_TOLERANCE:
        raise ValueError(
            f"probabilities do not sum to 1, but to as much as {totals.max():.6g} and as little as "
            f"{totals.min():.6g}, so there is nothing to sample. Normalize the state."
        )
    return frequencies(probs, shots, rng)


def _is_z(observable: qml.operation.Operator | None) -> bool:
    factors = observable.operands if isinstance(observable, qml.ops.Prod) else [observable]
    return all(type(f) is qml.Z for f in factors) and len(factors) == len(observable.wires)  # type: ignore[union-attr]


@lru_cache(maxsize=64)
def z_signs(strings: tuple[tuple[int, ...], ...], wires: tuple[int, ...]) -> np.ndarray:
    masks = [sum(1 << wires[::-1].index(wire) for wire in string) for string in strings]
    return (-1.0) ** np.bitwise_count(np.arange(2 ** len(wires))[:, None] & masks)
