"""What the kernels need besides a program: its constants, its readout, and room to work."""

import math
from functools import cached_property, lru_cache

import numpy as np

from ..circuits.fusion import Fused
from ..readout import Readout
from .lanes import CACHE_LINE, empty_lanes
from .steps import SPARE_NUMBERS


class Workspace:
    def __init__(self, fused: Fused, n_wires: int, readout: Readout, dtype: np.dtype) -> None:
        self.fused, self.n_wires, self.readout, self.dtype = fused, n_wires, readout, dtype
        self.size, self.width = 2**n_wires, CACHE_LINE // dtype.itemsize
        #: The shape of one sample's result, as the kernels write it.
        self.planes = (self.size, 2) if readout.is_state else (math.prod(readout.shape), 1)
        program = fused.program
        self._table_size = 16 * program.block_bounds[2] + program.number_bounds[4] + SPARE_NUMBERS

    @cached_property
    def constants(self) -> np.ndarray:
        values = np.append(self.fused.constants, [1, 1j, -1, -1j])
        lanes = empty_lanes(len(values), self.dtype)
        lanes[:] = values.view(float).reshape(-1, 2, 1)
        return lanes

    @cached_property
    def measured(self) -> tuple[np.ndarray, np.ndarray]:
        """The kernels' `outcomes` and `words`."""
        return outcomes_of(self.readout.wires, self.n_wires), self.readout.masks(self.n_wires)

    def scratch(self, n_copies: int, n_amplitudes: int, n_values: int = 0) -> tuple:
        """The kernels' `scratch` and `samples`. A backward pass needs two copies of everything."""
        count = n_copies * (self._table_size + n_amplitudes) + n_values
        return empty_lanes(count, self.dtype), np.zeros(self.width, np.intp)


@lru_cache(maxsize=16)
def outcomes_of(wires: tuple[int, ...], n_wires: int) -> np.ndarray:
    """The outcome on `wires` of each amplitude. It is empty if there are no wires."""
    outcomes = np.zeros((2,) * n_wires if wires else 0, np.int32)
    for place, wire in enumerate(reversed(wires)):
        outcomes[(slice(None),) * wire + (1,)] += 1 << place
    return outcomes.ravel()
