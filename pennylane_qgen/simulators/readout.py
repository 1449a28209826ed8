"""Measurements that follow from one table of outcome probabilities."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pennylane as qml
from pennylane.measurements import ExpectationMP, MeasurementProcess, ProbabilityMP
from pennylane.typing import TensorLike

from ..templates.outcomes import constant_like

# The signs of Z strings take memory that grows with the number of outcomes.
_MOST_Z_WIRES = 12


def diagonal_wires(measurements: Sequence[MeasurementProcess]) -> tuple[int, ...] | None:
    """The wires whose joint probabilities give all the measurements, if there are any such."""
    wires = tuple(dict.fromkeys(wire for mp in measurements for wire in mp.wires))
    for mp in measurements:
        if isinstance(mp, ProbabilityMP):
            if mp.obs is not None or mp.mv is not None or tuple(mp.wires) != wires:
                return None
        elif not (isinstance(mp, ExpectationMP) and len(wires) <= _MOST_Z_WIRES and _is_z(mp.obs)):
            return None
    return wires or None


def read_out(
    measurements: Sequence[MeasurementProcess], probs: TensorLike, wires: tuple[int, ...]
) -> TensorLike | tuple[TensorLike, ...]:
    """The results of `measurements`, in the structure that a device returns."""
    strings = tuple(tuple(mp.wires) for mp in measurements if isinstance(mp, ExpectationMP))
    values = iter(())
    if strings:
        values = iter(qml.math.T(probs @ constant_like(_signs(strings, wires), probs)))
    results = tuple(next(values) if isinstance(m, ExpectationMP) else probs for m in measurements)
    return results[0] if len(results) == 1 else results


def frequencies(probs: np.ndarray, shots: int, rng: np.random.Generator) -> np.ndarray:
    """What `shots` samples would give in place of each row of probabilities."""
    exact = np.clip(probs.astype(float), 0, None)
    counts = rng.multinomial(shots, exact / exact.sum(-1, keepdims=True))
    return (counts / shots).astype(probs.dtype)


def _is_z(observable: qml.operation.Operator | None) -> bool:
    factors = observable.operands if isinstance(observable, qml.ops.Prod) else [observable]
    return all(type(f) is qml.Z for f in factors) and len(factors) == len(observable.wires)  # type: ignore[union-attr]


@lru_cache(maxsize=64)
def _signs(strings: tuple[tuple[int, ...], ...], wires: tuple[int, ...]) -> np.ndarray:
    masks = [sum(1 << wires[::-1].index(wire) for wire in string) for string in strings]
    return (-1.0) ** np.bitwise_count(np.arange(2 ** len(wires))[:, None] & masks)
