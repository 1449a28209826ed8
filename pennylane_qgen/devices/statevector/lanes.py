"""A numba type for a SIMD register of complex numbers, one sample of a batch in each lane.

numba's own vectorizer gives up on strided amplitudes, so the kernels state their vectors. LLVM
splits them to fit whatever registers the processor has.

Lanes live in real arrays of shape (count, 2, width): a real plane, then an imaginary one, each a
cache line long. An array of shape (count, 2) has a width of 1, and runs the same kernels.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

CACHE_LINE = 64

# These let LLVM fuse a sum of products into multiply-adds. NaNs and infinities keep their meaning.
_FUSE = ("contract", "reassoc", "nsz")


def empty_lanes(count: int, dtype: np.dtype, wide: bool) -> np.ndarray:
    """Room for `count` values, aligned so that no load straddles two cache lines."""
    shape = (count, 2, CACHE_LINE // dtype.itemsize) if wide else (count, 2)
    size = math.prod(shape)
    buffer = np.empty(size + CACHE_LINE // dtype.itemsize, dtype)
    start = -buffer.ctypes.data % CACHE_LINE // dtype.itemsize
    return buffer[start : start + size].reshape(shape)


class Lanes(types.Type):
    def __init__(self, array: types.Array) -> None:
        self.bits = array.dtype.bitwidth
        self.width = 8 * CACHE_LINE // self.bits if array.ndim == 3 else 1
        super().__init__(f"Lanes(float{self.bits}x{self.width})")

    @property
    def plane(self) -> ir.VectorType:
        return ir.VectorType(ir.DoubleType() if self.bits == 64 else ir.FloatType(), self.width)


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.LiteralStructType([lanes.plane] * 2))


def _plane_pointers(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    array = signature.args[0]
    data = context.make_array(array)(context, builder, args[0]).data
    planes = builder.bitcast(data, Lanes(array).plane.as_pointer())
    real = builder.gep(planes, [builder.add(args[1], args[1])])
    return [real, builder.gep(real, [args[1].type(1)])]


@intrinsic
def width(_: Any, array: Any) -> Any:
    """The number of lanes, as a compile-time constant."""
    count = Lanes(array).width
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointers = _plane_pointers(context, builder, signature, args)
        return cgutils.pack_struct(builder, [builder.load(p, align=4) for p in pointers])

    return Lanes(array)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        for part, pointer in enumerate(_plane_pointers(context, builder, signature, args)):
            builder.store(builder.extract_value(args[2], part), pointer, align=4)
        return context.get_dummy_value()

    return types.void(array, types.intp, Lanes(array)), generate


class _Plane:
    """A real vector whose arithmetic emits LLVM instructions."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    def _emit(self, instruction: str, other: "_Plane | float") -> "_Plane":
        vector = self.value.type
        operand = other.value if isinstance(other, _Plane) else vector([other] * vector.count)
        emit = getattr(self.builder, instruction)
        return _Plane(self.builder, emit(self.value, operand, flags=_FUSE))

    def __add__(self, other: "_Plane | float") -> "_Plane":
        return self._emit("fadd", other)

    def __sub__(self, other: "_Plane | float") -> "_Plane":
        return self._emit("fsub", other)

    def __mul__(self, other: "_Plane | float") -> "_Plane":
        return self._emit("fmul", other)

    def rint(self) -> "_Plane":
        vector = self.value.type
        name = f"llvm.rint.v{vector.count}{vector.element.intrinsic_name}"
        function = cgutils.get_or_insert_function(
            self.builder.module, ir.FunctionType(vector, [vector]), name
        )
        return _Plane(self.builder, self.builder.call(function, [self.value]))


def _lanewise(formula: Callable[..., tuple[_Plane, _Plane]], n_operands: int) -> Any:
    """An intrinsic from a formula on the real and imaginary planes of its operands."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        planes = [_Plane(builder, builder.extract_value(a, part)) for a in args for part in (0, 1)]
        return cgutils.pack_struct(builder, [plane.value for plane in formula(*planes)])

    if n_operands == 1:
        return intrinsic(lambda _, z: (z(z), generate))
    return intrinsic(lambda _, z, w: (z(z, w), generate))


def _cis(angle: _Plane, _: _Plane) -> tuple[_Plane, _Plane]:
    # LLVM has no vector sine without a vendor library. A quarter of the reduced angle is at most
    # π/4, where this Taylor series is exact to rounding, and squaring twice restores the angle.
    turns = angle * (0.5 / math.pi)
    x = (turns - turns.rint()) * (math.pi / 2)
    square = x * x
    cos, sin = square * (1 / math.factorial(16)), square * (1 / math.factorial(17))
    for power in range(14, 0, -2):
        sign = (-1) ** (power // 2)
        cos = (cos + sign / math.factorial(power)) * square
        sin = (sin + sign / math.factorial(power + 1)) * square
    cos, sin = cos + 1.0, (sin + 1.0) * x
    for _step in range(2):
        cos, sin = cos * cos - sin * sin, cos * sin * 2.0
    return cos, sin


cis = _lanewise(_cis, 1)  # exp(i · real part)
conj = _lanewise(lambda a, b: (a, b * -1.0), 1)


def _overload(function: Callable[..., Any], implementation: Any) -> None:
    @overload(function)
    def _on_lanes(z: Any, w: Any) -> Any:
        if not isinstance(z, Lanes):
            return None

        def call(z: Any, w: Any) -> Any:
            return implementation(z, w)

        return call


_overload(operator.add, _lanewise(lambda a, b, c, d: (a + c, b + d), 2))
_overload(operator.sub, _lanewise(lambda a, b, c, d: (a - c, b - d), 2))
_overload(operator.mul, _lanewise(lambda a, b, c, d: (a * c - b * d, a * d + b * c), 2))
