"""From a routine's operands to the tables of its core, and from their cotangents back."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.typing import TensorLike

from ..circuits.routine import Core, Flags, Routine, Tables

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
        n_shared, n_batched = self.routine.widths(self.batched)
        return (1, n_shared), (self.n_samples, n_batched)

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

    def direction_tables(self, direction: Mapping[int, Any], initial_shape: Any) -> Tables:
        """`tables` for a move of some inputs, by their index. The other entries are 0."""
        tables = [np.zeros(shape) for shape in (*self.table_shapes, initial_shape)]
        for index, move in direction.items():
            part = (
                tables[self.batched[index - 1]][:, self.columns[index - 1]] if index else tables[2]
            )
            part[:] = np.reshape(np.real(move), part.shape)
        return tables

    def rows(self, n: int, index: int, value: Any, is_mapped: bool) -> Any:
        """An input with a row for each sample of `n` calls. If mapped, it has an axis for them."""
        if index:
            n_rows = self.n_samples if self.batched[index - 1] else 1
            row: tuple[int, ...] = (self.routine.sizes[index - 1],)
        else:
            n_rows, *row = value.shape[is_mapped:]
        grid = value.reshape((n if is_mapped else 1, 1, n_rows, *row))
        full = n, self.n_samples // max(n_rows, 1), n_rows, *row
        grid = grid if tuple(grid.shape) == full else qml.math.broadcast_to(grid, full)
        return grid.reshape((n * self.n_samples, *row))

    def summed(self, n: int, index: int, rows: Any, shape: tuple[int, ...]) -> Any:
        """The transpose of `rows`, for a mapped input that has this `shape` in each call."""
        is_batched = self.batched[index - 1] if index else shape[0] == self.n_samples
        if is_batched or self.n_samples == 1:
            return rows.reshape((n, *shape))
        return rows.reshape((n, self.n_samples // (1 if index else shape[0]), *shape)).sum(1)

    def repeated(self, n: int, d_out: Any, is_mapped: bool, shape: tuple[int, ...]) -> Any:
        """The cotangents of `n` calls, in the `shape` of one batch."""
        each = d_out if is_mapped else qml.math.broadcast_to(d_out, (n, *self.shape))
        return each.reshape(shape)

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
