"""From a routine's operands to the tables of its core, and from their cotangents back."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.typing import TensorLike

from ..circuits.routine import Core, Flags, Routine

Array = np.ndarray


class Call:
    """A routine, on operands of which those that are `batched` have a batch axis in front.

    The result has such an axis too, unless `batch_size` is None.
    """

    def __init__(
        self, routine: Routine, batched: Flags, batch_size: int | None, interface: str
    ) -> None:
        self.routine, self.batched, self.interface = routine, batched, interface
        self.batch_size, self.n_samples = batch_size, 1 if batch_size is None else batch_size

    @cached_property
    def core(self) -> Core:
        return self.routine.core(self.batched)

    @cached_property
    def columns(self) -> list[slice]:
        return self.routine.columns(self.batched)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return self.core.shape if self.batch_size is None else (self.batch_size, *self.core.shape)

    @cached_property
    def table_shapes(self) -> tuple[tuple[int, int], tuple[int, int]]:
        n_batched = sum(s for s, b in zip(self.routine.sizes, self.batched, strict=True) if b)
        return (1, sum(self.routine.sizes) - n_batched), (self.n_samples, n_batched)

    def tables(self, initial: Array, operands: Sequence[Any]) -> tuple[Array, Array, Array]:
        """The operands are copied, so their owner may overwrite them before the backward pass."""
        dtype, (shared_shape, batched_shape) = self.core.dtype, self.table_shapes
        tables = np.empty(shared_shape, dtype), np.empty(batched_shape, dtype)
        for operand, is_batched, span in zip(operands, self.batched, self.columns, strict=True):
            values, table = np.asarray(operand), tables[is_batched]
            if values.dtype.kind == "c":
                if values.imag.any():
                    raise ValueError("gate angles must be real, but got complex ones.")
                values = values.real
            table[:, span] = values.reshape(len(table), span.stop - span.start)
        return *tables, for_kernels(initial, dtype)

    def needed(self, wanted: Sequence[bool]) -> Flags:
        """Which tables hold something that is `wanted`, of `initial` and the operands."""
        kinds = set(compress(self.batched, wanted[1:]))
        return False in kinds, True in kinds, bool(wanted[0])

    def part(self, tables: Sequence[TensorLike], index: int, shape: Any) -> TensorLike:
        """One input, from the tables or their cotangents. `initial` is input 0."""
        if not index:
            return tables[2]
        return tables[self.batched[index - 1]][:, self.columns[index - 1]].reshape(shape)

    def mapped(self, n: int, inputs: Sequence[Any], are_mapped: Sequence[bool]) -> tuple[Any, ...]:
        """One call and its inputs for `n` calls, over which some inputs have a first axis.

        The result then has to be reshaped to (n, *shape).
        """
        n_inner = self.n_samples
        outer, inner = np.divmod(np.arange(n * n_inner), n_inner)

        def merged(value: Any, is_mapped: bool, is_batched: bool, size: int) -> Any:
            if not (is_mapped or is_batched) or (is_mapped and n_inner == 1):
                return value
            grid = value.reshape(n**is_mapped, n_inner**is_batched, size)
            if is_mapped and is_batched:
                return grid.reshape(n * n_inner, size)
            return grid[outer * is_mapped, inner * is_batched]

        initial = inputs[0][outer, inner % inputs[0].shape[1]] if are_mapped[0] else inputs[0]
        operands = map(merged, inputs[1:], are_mapped[1:], self.batched, self.routine.sizes)
        batched = tuple(a or b for a, b in zip(are_mapped[1:], self.batched, strict=True))
        return Call(self.routine, batched, n * n_inner, self.interface), initial, *operands

    def tensor_tables(
        self, convert: Callable[[Any], TensorLike], initial: Any, *operands: Any
    ) -> tuple[TensorLike, ...]:
        """`tables` in a framework's own operations. `convert` gives its tensors in our dtype."""
        parts: tuple[list, list] = ([], [])
        for operand, is_batched, size in zip(
            operands, self.batched, self.routine.sizes, strict=True
        ):
            parts[is_batched].append(convert(operand).reshape((self.n_samples**is_batched, size)))
        tables = [
            qml.math.concatenate(each, axis=1) if each else convert(np.zeros(shape))
            for each, shape in zip(parts, self.table_shapes, strict=True)
        ]
        return *tables, convert(initial)

    def reference(self, convert: Callable[[Any], TensorLike], *inputs: Any) -> TensorLike:
        return self.core.reference(*self.tensor_tables(convert, *inputs)).reshape(self.shape)


def for_kernels(values: Array, dtype: np.dtype) -> Array:
    """numba would compile the kernels again for an array that is strided or read-only."""
    values = np.ascontiguousarray(values, dtype)
    return values if values.flags.writeable else values.copy()
