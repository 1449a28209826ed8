"""Whether a circuit reads long Pauli strings, as one that measures a parity does.

Compression normally discounts a string by a factor for each wire that it acts on. That suits
circuits that spread their observables thinly over the long strings. One that puts much of an
observable on a few of them would lose those unseen, and needs a milder discount, or none.

The search sends the observables back through the gates as a beam of products. Each factor is the
identity or a unit combination of X, Y and Z, so the choice of axes doesn't matter.
"""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

_BEAM = 24
_IDENTITY = np.eye(4)[0]
# Of the six terms that a gate makes of one: how many of its two wires each acts on.
_LENGTHS = np.array([0, 1, 1, 2, 2, 2])


class DiscountedGate(NamedTuple):
    """A gate's Pauli transfer matrix, and the discount on a wire in the stage that applies it."""

    wires: Sequence[Hashable]
    matrix: np.ndarray
    discount: float


class Limits(NamedTuple):
    """How many times the root of its discount a term's size may be, and its squared size.

    The errors of many small terms average out, and that of one large term doesn't.
    """

    size: float
    square: float


def has_term_above(
    limits: Limits,
    rows: np.ndarray,
    measured: Sequence[Hashable],
    gates: Iterable[DiscountedGate],
    floor: float,
) -> bool:
    """Whether a term of the observables `rows` passes one of the `limits`.

    `gates` run from the last to the first. Terms that are smaller than `floor` don't count.
    """
    sizes = np.abs(rows).max(0)
    strings = np.argsort(-sizes)[: min(_BEAM, np.count_nonzero(sizes > 1e-12))]
    sizes, letters = sizes[strings] / sizes.max(), np.unravel_index(strings, [4] * len(measured))
    # The factors of the beam's terms, on each wire where any is not the identity.
    beam = {wire: np.eye(4)[each] for wire, each in zip(measured, letters, strict=True)}
    lengths = np.count_nonzero(letters, axis=0)
    for wires, matrix, discount in gates:
        if beam.keys().isdisjoint(wires):
            continue
        before = [beam.get(wire, _IDENTITY[None].repeat(len(sizes), 0)) for wire in wires]
        if len(wires) == 1:
            # What a channel turns into the identity is a shorter string, and is left out.
            size, axis = _size_and_axis(before[0] @ matrix[:, 1:])
            is_idle = before[0][:, 0] != 0
            beam[wires[0]] = np.where(is_idle[:, None], _IDENTITY, axis)
            sizes = np.where(is_idle, sizes, sizes * size)
            continue
        parts, after = _through_two(before[0], before[1], matrix)
        others = lengths - sum(each[:, 0] == 0 for each in before)
        sizes, lengths = (sizes[:, None] * parts).ravel(), (others[:, None] + _LENGTHS).ravel()
        # Logarithms, since the discount on a thousand wires is below the range of a float.
        scores = np.log(sizes + 1e-300) - lengths / 2 * np.log(discount)
        best = np.argsort(-np.where(sizes < floor, -np.inf, scores))[:_BEAM]
        if not len(best := best[sizes[best] >= floor]):
            break
        squares = (scores + np.log(sizes + 1e-300))[sizes >= floor]
        if scores[best[0]] > np.log(limits.size) or squares.max() > np.log(limits.square):
            return True
        sizes, lengths = sizes[best], lengths[best]
        beam = {wire: each[best // len(_LENGTHS)] for wire, each in beam.items()}
        for wire, factors in zip(wires, after.reshape(-1, 2, 4)[best].swapaxes(0, 1), strict=True):
            beam[wire] = factors
            if factors[:, 0].all():
                del beam[wire]
    return False


def _through_two(
    first: np.ndarray, second: np.ndarray, matrix: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The sizes (beam, 6) and the factors (beam, 6, 2, 4) of the terms that each one becomes."""
    pairs = (first[:, :, None] * second[:, None]).reshape(-1, 16)
    moved = (pairs @ matrix).reshape(-1, 4, 4)
    sizes, factors = np.empty((len(moved), 6)), np.zeros((len(moved), 6, 2, 4))
    sizes[:, 0], factors[:, :3] = np.abs(moved[:, 0, 0]), _IDENTITY
    sizes[:, 1], factors[:, 1, 0] = _size_and_axis(moved[:, 1:, 0])
    sizes[:, 2], factors[:, 2, 1] = _size_and_axis(moved[:, 0, 1:])
    left, sizes[:, 3:], right = np.linalg.svd(moved[:, 1:, 1:])
    factors[:, 3:, 0, 1:], factors[:, 3:, 1, 1:] = left.swapaxes(1, 2), right
    return sizes, factors


def _size_and_axis(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sizes, axes = np.sqrt((vectors**2).sum(1)), np.zeros((len(vectors), 4))
    axes[:, 1:] = vectors / np.maximum(sizes, 1e-300)[:, None]
    return sizes, axes
