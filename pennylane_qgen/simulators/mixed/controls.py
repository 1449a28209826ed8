"""A factor with controls, as factors on one or two wires without any."""

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np
import pennylane as qml
import scipy.linalg

from ..circuits.factors import Factor, Fixed, Lowered, Phase

_CNOT = qml.CNOT.compute_matrix()


@lru_cache(maxsize=1024)
def without_controls(lowered: Lowered) -> Lowered:
    if not any(factor.controls for factor in lowered.factors):
        return lowered
    return Lowered(tuple(part for f in lowered.factors for part in _parts(f)), lowered.sizes)


def _parts(factor: Factor) -> Iterator[Factor]:
    """In its eigenbasis the factor is a phase for each outcome, and so a product of Z rotations."""

    def varying(wire: int, angle: float) -> Factor:
        assert isinstance(factor, Phase)
        return Phase(wires=(wire,), signs=(1, -1), scale=angle, entry=factor.entry)

    def fixed(wire: int, angle: float) -> Factor:
        return Fixed(wires=(wire,), matrix=qml.RZ.compute_matrix(-2 * angle))

    if not factor.controls:
        yield factor
    elif isinstance(factor, Phase):
        yield from _z_rotations(factor, np.multiply(factor.signs, factor.scale), varying)
    else:
        assert isinstance(factor, Fixed)
        triangle, basis = scipy.linalg.schur(factor.matrix, output="complex")
        yield Fixed(wires=factor.wires, matrix=basis.conj().T)
        yield from _z_rotations(factor, np.angle(triangle.diagonal()), fixed)
        yield Fixed(wires=factor.wires, matrix=basis)


def _z_rotations(
    factor: Factor, angles: np.ndarray, rotation: Callable[[int, float], Factor]
) -> Iterator[Factor]:
    """exp(i · angles) where the controls hold, up to a global phase. A `rotation` is exp(iaZ).

    CNOTs bring the parity of each set of wires onto the last of them, in a Gray code's order.
    """
    wires = (*(wire for wire, _ in factor.controls), *factor.wires)
    table = np.zeros((2,) * len(wires))
    table[tuple(int(value) for _, value in factor.controls)].flat = angles
    for axis in range(len(wires)):
        table = np.moveaxis(np.tensordot([[0.5, 0.5], [0.5, -0.5]], table, (1, axis)), 0, axis)
    for last, target in enumerate(wires):
        in_set = [0] * last + [1] + [0] * (len(wires) - last - 1)
        for count in range(1, 2**last + 1):
            if angle := float(table[tuple(in_set)]):
                yield rotation(target, angle)
            if last:
                changed = min((count & -count).bit_length(), last) - 1
                in_set[changed] ^= 1
                yield Fixed(wires=(wires[changed], target), matrix=_CNOT)
