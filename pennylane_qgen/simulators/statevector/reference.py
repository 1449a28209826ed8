"""A program in the tensors' own operations.

It is slow, but their framework can transform it. So it serves tensors that the kernels can't reach,
and higher derivatives with respect to a gate's matrix.
"""

from functools import reduce

import numpy as np
import pennylane as qml
from pennylane.typing import TensorLike

from ...templates.outcomes import constant_like
from ..circuits.fusion import Fused
from ..circuits.program import CONTROLS, DENSE, KIND, SIGNS, SOURCE, UNITARY, VALUES, A, B
from ..planes import as_complex, as_planes
from ..readout import Readout


def run_with_tensors(
    fused: Fused,
    n_wires: int,
    readout: Readout,
    shared: TensorLike,
    batched: TensorLike,
    initial: TensorLike,
) -> TensorLike:
    program, bounds = fused.program, fused.program.number_bounds
    state = as_complex(initial)
    if n_missing := 2**n_wires - state.shape[1]:
        zeros = constant_like(np.zeros((len(state), n_missing)), state)
        state = qml.math.concatenate([state, zeros], axis=1)
    if len(state) != len(batched):
        state = state[np.arange(len(batched)) % len(state)]
    constants = constant_like(fused.constants, state)[:, None]
    planes = [
        table[:, program.columns[part]] * constant_like(program.scales[part], table)
        for table, part in [(shared, slice(bounds[2])), (batched, slice(bounds[2], None))]
    ]

    def matrix(step: list[int], dense: TensorLike) -> TensorLike:
        """The step as (1 or B, rows, columns)."""
        if step[KIND] == DENSE:
            return dense[step[SOURCE]]
        is_batched = step[SOURCE] >= bounds[2]
        numbers, first = planes[is_batched], step[SOURCE] - is_batched * bounds[2]
        if step[KIND] == UNITARY:
            elements = as_complex(numbers[:, first : first + step[B] ** 2])
            return qml.math.reshape(elements, (-1, step[B], step[B]))
        angles = numbers[:, first, :1] * constant_like(np.array(step[SIGNS:CONTROLS]), numbers)
        return qml.math.exp(1j * angles)[:, None] * constants[0]

    blocks = [
        reduce(lambda done, step: matrix(step, constants) @ done, steps.tolist(), constants[0])
        for steps in np.split(program.block_steps, program.block_starts[1:-1])
    ]
    for step in program.steps.tolist():
        mask_bits = [1 << bit for bit in reversed(range(n_wires)) if step[A] >> bit & 1]
        bits = mask_bits if step[KIND] == UNITARY else [step[A], step[B]]
        changed = _apply(matrix(step, blocks), state, bits)
        if step[CONTROLS]:
            is_active = np.arange(2**n_wires) & step[CONTROLS] == step[VALUES]
            changed = state + (changed - state) * constant_like(is_active * 1.0, state)
        state = changed
    return _read(state, n_wires, readout)


def _read(state: TensorLike, n_wires: int, readout: Readout) -> TensorLike:
    if readout.is_state:
        return as_planes(state)
    if readout.wires:
        probs = _real_product(state, state)
        bits = [1 << (n_wires - 1 - wire) for wire in readout.wires]
        return qml.math.sum(_to_front(probs, bits)[0], axis=-1)
    index, values = np.arange(2**n_wires), []
    for flipped, signed, n_ys in readout.masks(n_wires).tolist():
        factors = constant_like(1j**n_ys * (-1.0) ** np.bitwise_count(index & signed), state)
        partner = state[:, index ^ flipped] if flipped else state
        values.append(qml.math.sum(_real_product(partner, state * factors), axis=-1))
    return qml.math.stack(values, axis=-1) if readout.shape else values[0]


def _real_product(a: TensorLike, b: TensorLike) -> TensorLike:
    """Re(a* · b). torch's lazy conjugate fails in batched forward mode."""
    return qml.math.real(a) * qml.math.real(b) + qml.math.imag(a) * qml.math.imag(b)


def _to_front(state: TensorLike, bits: list[int]) -> tuple[TensorLike, list[int], list[int]]:
    """`state` as (B, outcomes of `bits`, the rest), with the shape and order of axes on the way."""
    n_samples, above = state.shape
    shape, descending = [n_samples], sorted(bits, reverse=True)
    for bit in descending:
        shape += [above // (2 * bit), 2]
        above = bit
    shape.append(above)
    order = [0, *(2 + 2 * descending.index(bit) for bit in bits), *range(1, len(shape), 2)]
    moved = qml.math.transpose(qml.math.reshape(state, shape), order)
    return qml.math.reshape(moved, (n_samples, 2 ** len(bits), -1)), shape, order


def _apply(matrix: TensorLike, state: TensorLike, bits: list[int]) -> TensorLike:
    columns, shape, order = _to_front(state, bits)
    moved = qml.math.reshape(matrix @ columns, [shape[axis] for axis in order])
    return qml.math.reshape(qml.math.transpose(moved, np.argsort(order).tolist()), state.shape)
