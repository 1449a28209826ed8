"""Numbers for kernels that are written once, and run on one row or on 16 rows side by side.

An item of a flat array is a number. An item of an array of shape (n, 16) is a vector of lanes.
Arithmetic between the two spreads the number over the lanes.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
_VECTOR, _INDEX = ir.VectorType(ir.DoubleType(), WIDTH), ir.IntType(32)


def in_lanes(table: np.ndarray) -> np.ndarray:
    """A table (rows, n) as blocks (⌈rows / 16⌉, n, 16). The last row fills the spare lanes."""
    if spare := -len(table) % WIDTH:
        table = np.concatenate([table, np.repeat(table[-1:], spare, 0)])
    blocks = table.reshape(len(table) // WIDTH, WIDTH, table.shape[1])
    return np.ascontiguousarray(blocks.swapaxes(1, 2), float)


def in_rows(blocks: np.ndarray, n_rows: int) -> np.ndarray:
    return blocks.swapaxes(1, 2).reshape(len(blocks) * WIDTH, blocks.shape[1])[:n_rows]


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("PauliLanes")


_LANES = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _item_of(array: Any) -> Any:
    return _LANES if array.ndim == 2 else types.float64


def _pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0]
    first = context.make_array(kind)(context, builder, args[0]).data
    if kind.ndim == 2:
        first = builder.bitcast(first, _VECTOR.as_pointer())
    return builder.gep(first, [args[1]])


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(order))(order))


def _as(builder: Any, value: Any, kind: Any) -> Any:
    """A number is spread over lanes, and lanes are summed to a number."""
    if (value.type == _VECTOR) == (kind is _LANES):
        return value
    if kind is _LANES:
        vector = builder.insert_element(_VECTOR(None), value, _INDEX(0))
        return _shuffled(builder, vector, [0] * WIDTH)
    while (half := value.type.count // 2) > 0:
        halves = (_shuffled(builder, value, list(range(k, k + half))) for k in (0, half))
        value = builder.fadd(*halves)
    return builder.extract_element(value, _INDEX(0))


@intrinsic
def at(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, args), align=8)

    return _item_of(array)(array, types.intp), generate


@intrinsic
def put(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        item = _as(builder, args[2], _item_of(array))
        builder.store(item, _pointer(context, builder, signature, args), align=8)

    return types.void(array, types.intp, value), generate


@intrinsic
def as_item(_: Any, array: Any, value: Any) -> Any:
    """`value` in the form of an item of `array`."""
    kind = _item_of(array)
    return kind(array, value), lambda _, builder, __, args: _as(builder, args[1], kind)


def _define(function: Any, instruction: str) -> None:
    @type_callable(function)
    def typing(_: Any) -> Any:
        return lambda a, b: _LANES if _LANES in (a, b) else None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vectors = (_as(builder, each, _LANES) for each in args)
        return getattr(builder, instruction)(*vectors, flags=["contract"])

    for kinds in (_Lanes, _Lanes), (_Lanes, types.Float), (types.Float, _Lanes):
        lower_builtin(function, *kinds)(generate)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
