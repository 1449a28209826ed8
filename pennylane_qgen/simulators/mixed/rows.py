"""A numba type for one row of a 16×16 matrix, which lives in the processor's vector registers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model


class Row(types.Type):
    def __init__(self, array: types.Array) -> None:
        self.bits = array.dtype.bitwidth
        super().__init__(f"Row(float{self.bits})")

    @property
    def vector(self) -> ir.VectorType:
        return ir.VectorType(ir.DoubleType() if self.bits == 64 else ir.FloatType(), 16)


@register_model(Row)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: Row) -> None:
        super().__init__(manager, row, row.vector)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.gep(data, [args[1]])


def _row_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointer = Row(signature.args[0]).vector.as_pointer()
    return builder.bitcast(_address(context, builder, signature, args), pointer)


@intrinsic
def zeros(_: Any, like: Any) -> Any:
    return Row(like)(like), lambda *_: Row(like).vector(None)


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """The 16 numbers from `start` on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_row_address(context, builder, signature, args), align=4)

    return Row(array)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, start: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _row_address(context, builder, signature, args), align=4)
        return context.get_dummy_value()

    return types.void(array, types.intp, Row(array)), generate


@intrinsic
def spread(_: Any, array: Any, index: Any) -> Any:
    """One number of `array`, 16 times."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        number, empty = builder.load(_address(context, builder, signature, args)), Row(array).vector
        row = builder.insert_element(empty(None), number, ir.IntType(32)(0))
        return builder.shuffle_vector(row, row, ir.VectorType(ir.IntType(32), 16)(None))

    return Row(array)(array, types.intp), generate


@intrinsic
def mul_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a · b + c, element by element."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, name = ir.FunctionType(a.vector, [a.vector] * 3), f"llvm.fmuladd.v16f{a.bits}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return a(a, b, c), generate
