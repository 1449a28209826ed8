"""The same run as `TiledRun`, in the tensors' own operations.

It serves CUDA tensors, and derivatives beyond the first.
"""

from functools import reduce

import numpy as np
import pennylane as qml
from pennylane.typing import TensorLike

from ...templates.outcomes import constant_like
from ..circuits.program import DENSE
from .tiled import TiledRun


def run_with_tensors(
    run: TiledRun, shared: TensorLike, batched: TensorLike, initial: TensorLike
) -> TensorLike:
    program = run.fused.program
    state = as_complex(initial)
    if qml.math.shape(initial)[0] not in (1, len(run.rows)) or np.any(np.diff(run.rows) != 1):
        state = state[run.rows]
    constants = constant_like(run.fused.constants, state)
    n_shared = program.phase_bounds[1]
    angles = [
        table[:, program.columns[part]] * constant_like(program.scales[part], table)
        for table, part in [(shared, slice(n_shared)), (batched, slice(n_shared, None))]
    ]

    def matrix(step: np.ndarray, dense: TensorLike) -> TensorLike:
        """The step as (1 or B, 4, 4)."""
        if step[0] == DENSE:
            return dense[step[3]]
        is_batched = step[3] >= n_shared
        angle = angles[int(is_batched)][:, int(step[3] - is_batched * n_shared), None]
        return qml.math.exp(1j * angle * constant_like(step[4:], angle))[:, None] * constants[0]

    starts = program.block_starts
    blocks = [
        reduce(lambda done, step: matrix(step, constants[:, None]) @ done, steps, constants[:1])
        for steps in np.split(program.block_steps, starts[1:-1])
    ]
    for step in program.steps:
        state = _apply(matrix(step, blocks), state, int(step[1]), int(step[2]))
    if not len(run.outcomes):
        return as_planes(state)
    probs = qml.math.real(state * qml.math.conj(state))
    by_outcome = np.argsort(run.outcomes, kind="stable").reshape(run.outcomes[-1] + 1, -1)
    return probs[:, by_outcome].sum(-1)[..., None]


def as_complex(planes: TensorLike) -> TensorLike:
    real = planes[..., 0]
    return real + 1j * planes[..., 1] if qml.math.shape(planes)[-1] == 2 else real + 0j


def as_planes(state: TensorLike) -> TensorLike:
    if "complex" not in str(state.dtype):
        return state[..., None]
    return qml.math.stack([qml.math.real(state), qml.math.imag(state)], axis=-1)


def _apply(matrix: TensorLike, state: TensorLike, a: int, b: int) -> TensorLike:
    n_samples, size = qml.math.shape(state)
    high, low = max(a, b), min(a, b)
    outer = (size // (2 * high), high // (2 * low), low)
    state = qml.math.reshape(state, (n_samples, outer[0], 2, outer[1], 2, outer[2]))
    order = (0, 2, 4, 1, 3, 5) if a > b else (0, 4, 2, 1, 3, 5)
    state = matrix @ qml.math.reshape(qml.math.transpose(state, order), (n_samples, 4, -1))
    state = qml.math.reshape(state, (-1, 2, 2, *outer))
    return qml.math.reshape(qml.math.transpose(state, np.argsort(order).tolist()), (-1, size))
