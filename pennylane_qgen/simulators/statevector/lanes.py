"""A numba type for a SIMD register of complex numbers, one amplitude of another state in each lane.

numba's own vectorizer gives up on strided amplitudes, so the kernels state their vectors. LLVM
splits them to fit whatever registers the processor has.

Lanes live in real arrays of shape (count, 2, width): a real plane, then an imaginary one, each a
cache line long. An array of shape (count, 2) has a width of 1, and runs the same kernels.
"""

import ctypes
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from ..compiling import inline

CACHE_LINE = 64


def empty_lanes(count: int, dtype: np.dtype) -> np.ndarray:
    """Room for `count` values, aligned so that no load straddles two cache lines."""
    buffer = np.empty((2 * count + 1) * CACHE_LINE, np.uint8)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(buffer.data)) % CACHE_LINE
    return np.ndarray((count, 2, CACHE_LINE // dtype.itemsize), dtype, buffer, start)


@inline
def clear(lanes: np.ndarray) -> None:
    flat = lanes.reshape(-1)
    for i in range(len(flat)):
        flat[i] = 0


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
def count_bits(_: Any, bits: Any) -> Any:
    return types.intp(types.intp), lambda context, builder, _, args: builder.ctpop(args[0])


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
    """A real vector whose arithmetic emits LLVM instructions.

    Multiply-adds are spelled out. Left to fast-math flags, they would round differently in a
    freshly compiled kernel and in a cached one, and a seed would no longer decide a fit.
    """

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    def _emit(self, instruction: Callable[..., Any], *others: "_Plane | float") -> "_Plane":
        vector = self.value.type
        operands = [
            o.value if isinstance(o, _Plane) else vector([o] * vector.count) for o in others
        ]
        return _Plane(self.builder, instruction(self.value, *operands))

    def _intrinsic(self, name: str, *others: "_Plane | float") -> "_Plane":
        vector = self.value.type
        function = cgutils.get_or_insert_function(
            self.builder.module,
            ir.FunctionType(vector, [vector] * (1 + len(others))),
            f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}",
        )
        return self._emit(lambda *operands: self.builder.call(function, operands), *others)

    def __add__(self, other: "_Plane | float") -> "_Plane":
        return self._emit(self.builder.fadd, other)

    def __sub__(self, other: "_Plane | float") -> "_Plane":
        return self._emit(self.builder.fsub, other)

    def __mul__(self, other: "_Plane | float") -> "_Plane":
        return self._emit(self.builder.fmul, other)

    def __neg__(self) -> "_Plane":
        return self._emit(self.builder.fneg)

    def fma(self, factor: "_Plane", addend: "_Plane | float") -> "_Plane":
        return self._intrinsic("fmuladd", factor, addend)

    def rint(self) -> "_Plane":
        return self._intrinsic("rint")


def _lanewise(formula: Callable[..., tuple[_Plane, _Plane]], n_operands: int) -> Any:
    """An intrinsic from a formula on the real and imaginary planes of its operands."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        planes = [_Plane(builder, builder.extract_value(a, part)) for a in args for part in (0, 1)]
        return cgutils.pack_struct(builder, [plane.value for plane in formula(*planes)])

    signatures = [
        lambda _, z: (z(z), generate),
        lambda _, z, w: (z(z, w), generate),
        lambda _, z, w, t: (z(z, w, t), generate),
    ]
    return intrinsic(signatures[n_operands - 1])


def _cis(angle: _Plane, _: _Plane) -> tuple[_Plane, _Plane]:
    # LLVM has no vector sine without a vendor library. A quarter of the reduced angle is at most
    # π/4, where this Taylor series is exact to rounding, and squaring twice restores the angle.
    turns = angle * (0.5 / math.pi)
    x = (turns - turns.rint()) * (math.pi / 2)
    square = x * x
    cos = square * (1 / math.factorial(16)) - 1 / math.factorial(14)
    sin = square * (1 / math.factorial(17)) - 1 / math.factorial(15)
    for power in range(12, -1, -2):
        sign = (-1) ** (power // 2)
        cos = cos.fma(square, sign / math.factorial(power))
        sin = sin.fma(square, sign / math.factorial(power + 1))
    sin = sin * x
    for _step in range(2):
        cos, sin = cos.fma(cos, -sin * sin), cos * (sin + sin)
    return cos, sin


cis = _lanewise(_cis, 1)  # exp(i · real part)
conj = _lanewise(lambda a, b: (a, -b), 1)
# z · w + t
mul_add = _lanewise(lambda a, b, c, d, e, f: (a.fma(c, b.fma(-d, e)), a.fma(d, b.fma(c, f))), 3)
# (z, x, y) to Re z · x − Im z · y
turned = _lanewise(lambda cos, sin, a, b, c, d: (a.fma(cos, -sin * c), b.fma(cos, -sin * d)), 3)
# (z, w, t) to t + i · Re(z* · w)
add_overlap = _lanewise(lambda a, b, c, d, e, f: (e, a.fma(c, b.fma(d, f))), 3)


def _overload(function: Callable[..., Any], implementation: Any) -> None:
    @overload(function)
    def _on_lanes(z: Any, w: Any) -> Any:
        if not isinstance(z, Lanes):
            return None

        def call(z: Any, w: Any) -> Any:
            return implementation(z, w)

        return call


_add = _lanewise(lambda a, b, c, d: (a + c, b + d), 2)
_overload(operator.add, _add)
_overload(operator.iadd, _add)
_overload(operator.mul, _lanewise(lambda a, b, c, d: (a.fma(c, -b * d), a.fma(d, b * c)), 2))
