"""Writing each sample's own RX and RY gates as real rotations.

As a phase between two changes of basis, such a gate makes the blocks on both sides of it dense. A
real rotation costs what the phase does, and leaves those blocks sparse.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .factors import Factor, Fixed, Phase

_ROUNDING = 1e-14


@dataclass(frozen=True, eq=False, kw_only=True)
class Turn(Phase):
    """[[cos φ, −sin φ], [sin φ, cos φ]] on one wire, where φ is the angle of the phase."""


def with_turns(factors: Sequence[Factor]) -> Iterator[Factor]:
    position = 0
    while position < len(factors):
        turn = _as_turn(*factors[position : position + 3])
        yield from turn or [factors[position]]
        position += 3 if turn else 1


def _as_turn(*three: Factor) -> list[Factor] | None:
    match three:
        case Fixed() as before, Phase(signs=(-1, 1) | (1, -1)) as phase, Fixed() as after:
            is_alone = all(each.wires == phase.wires and not each.controls for each in three)
            if phase.entry >= 0 or not is_alone:
                return None
        case _:
            return None
    generator = after.matrix * phase.signs @ before.matrix
    misfit = np.append(after.matrix @ before.matrix - np.eye(2), generator[0, 0])
    if np.abs(misfit).max() > _ROUNDING:
        return None
    # The axis lies in the XY plane, so a diagonal gate takes it to Y.
    change = Fixed(wires=phase.wires, matrix=np.diag([1, 1j * generator[1, 0]]))
    turn = Turn(wires=phase.wires, signs=phase.signs, scale=phase.scale, entry=phase.entry)
    is_about_y = abs(change.matrix[1, 1] - 1) < _ROUNDING
    return [turn] if is_about_y else [change.inverse(), turn, change]
