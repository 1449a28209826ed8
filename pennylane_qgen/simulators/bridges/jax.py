"""A core as JAX primitives, so that ``jit``, ``vmap`` and all derivatives reach the kernels.

`_forward` is the call itself, and keeps the residuals for its gradient. `_derived` is any
`Derivative` of it. Each parameter stays an operand of its own until lowering, because only the
batching rule learns which of them ``vmap`` has reached.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from .derivatives import Derivative
from .tables import Call

_forward, _derived = Primitive("qgen_forward"), Primitive("qgen_derived")
_FEW_PARTS, _MANY_PARTS = 7, 48


def run(call: Call, *inputs: Any) -> jax.Array:
    dtype = call.routine.make_core.dtype
    return _forward.bind(*(_convert(dtype, each) for each in inputs), call=call, keep=False)[0]


def _convert(dtype: np.dtype, value: Any) -> Any:
    if not isinstance(value, jax.Array):
        return np.array(np.real(value), dtype)
    return value if value.dtype == dtype else jnp.real(value).astype(dtype)


def _apply(derivative: Derivative, *args: Any, residuals: Any = None) -> list:
    if not (derivative.along or derivative.wanted):
        return _forward.bind(*args, call=derivative.call, keep=False)[:1]
    # A first entry of NaN stands for "not kept".
    residuals = np.full(1, np.nan, np.float32) if residuals is None else residuals
    return _derived.bind(residuals, *args, derivative=derivative)


def _kept(residuals: np.ndarray) -> np.ndarray | None:
    return None if len(residuals) and math.isnan(residuals[0]) else residuals


# Shapes.


def _forward_shapes(*_: Any, call: Call, keep: bool) -> list:
    n_residuals, dtype = keep * call.core.n_residuals(call.n_samples), call.core.dtype
    return [jax.core.ShapedArray(shape, dtype) for shape in (call.shape, (n_residuals,))]


def _derived_shapes(_: Any, *args: Any, derivative: Derivative) -> list:
    dtype = derivative.call.core.dtype
    return [jax.core.ShapedArray(shape, dtype) for shape in derivative.shapes(args)]


# Outside ``jit`` there is nothing to compile.


def _forward_now(*inputs: Any, call: Call, keep: bool) -> list:
    out, residuals = call.core.forward(*call.tables(np.asarray(inputs[0]), inputs[1:]), keep)
    return [jnp.asarray(out.reshape(call.shape)), jnp.asarray(residuals)]


def _derived_now(residuals: Any, *args: Any, derivative: Derivative) -> list:
    kept = None if derivative.along else _kept(np.array(residuals))
    derivative = Derivative(derivative.call, derivative.along, derivative.wanted, kept)
    return list(map(jnp.asarray, derivative.evaluate(*map(np.asarray, args))))


# Inside ``jit``, XLA makes the tables, and hands them to the kernels.


def _tables(call: Call, initial: Any, *operands: Any) -> list:
    tables = []
    for is_batched, shape in enumerate(call.table_shapes):
        columns = zip(operands, call.routine.sizes, call.batched, strict=True)
        parts = [lax.reshape(x, (shape[0], size)) for x, size, b in columns if b == is_batched]
        if not is_batched and len(parts) > _FEW_PARTS:
            parts = [_joined(parts[k : k + _MANY_PARTS]) for k in range(0, len(parts), _MANY_PARTS)]
        tables.append(lax.concatenate(parts, 1) if parts else jnp.zeros(shape, call.core.dtype))
    return [*tables, initial]


def _joined(parts: list) -> jax.Array:
    """XLA compiles a kernel for each part of a long concatenation, but just one for this sum."""
    starts = np.cumsum([0, *(part.shape[1] for part in parts)]).tolist()
    zero = np.zeros((), parts[0].dtype)
    padded = [
        lax.pad(part, zero, [(0, 0, 0), (start, starts[-1] - stop, 0)])
        for part, (start, stop) in zip(parts, pairwise(starts), strict=True)
    ]
    return reduce(lax.add, padded)


def _on_host(function: Callable[..., Sequence[np.ndarray]], shapes: list, *arrays: Any) -> list:
    """The results of `function`, which are like `shapes`. It must not write to `arrays`."""
    results = [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in shapes]
    if jax.default_backend() != "cpu":
        return jax.pure_callback(lambda *a: list(function(*map(np.array, a))), results, *arrays)

    def in_place(_: Any, outputs: list, *buffers: Any) -> None:
        values = function(*map(np.asarray, buffers))
        for output, value in zip(outputs, values, strict=True):
            np.asarray(output)[...] = value

    # It hands over XLA's own buffers, and so costs a fraction of what pure_callback does.
    return buffer_callback(in_place, results)(*arrays)


def _forward_compiled(*inputs: Any, call: Call, keep: bool) -> list:
    def forward(shared: Any, batched: Any, initial: Any) -> tuple[np.ndarray, np.ndarray]:
        out, residuals = call.core.forward(shared, batched, initial, keep)
        return out.reshape(call.shape), residuals

    return _on_host(forward, _forward_shapes(call=call, keep=keep), *_tables(call, *inputs))


def _derived_compiled(residuals: Any, *args: Any, derivative: Derivative) -> list:
    call, wanted = derivative.call, derivative.wanted
    inputs, directions, d_out = derivative.split(args)
    tables = _tables(call, *inputs)
    for direction in directions:
        moves = (
            direction[k] if k in direction else jnp.zeros_like(x) for k, x in enumerate(inputs)
        )
        tables += _tables(call, *moves)
    needed = call.needed([k in wanted for k in range(len(inputs))])
    kept = [k for k in range(3) if needed[k]] if wanted else [0]

    def evaluate(residuals: np.ndarray, *arrays: np.ndarray) -> list[np.ndarray]:
        point, *moves = (arrays[k : k + 3] for k in range(0, 3 + 3 * len(directions), 3))
        found = derivative.of_tables(point, moves, arrays[-1], _kept(residuals))
        return [found[k] for k in kept]

    if not wanted:
        shapes = _derived_shapes(None, derivative=derivative)
        return _on_host(evaluate, shapes, residuals, *tables)
    found = _on_host(evaluate, [tables[k] for k in kept], residuals, *tables, d_out)
    d_tables = dict(zip(kept, found, strict=True))
    return [call.part(d_tables, k, args[k].shape) for k in wanted]  # type: ignore[arg-type]


# Derivatives.


def _given(tangents: Sequence[Any]) -> list:
    return [None if isinstance(each, ad.Zero) else each for each in tangents]


def _zero_like(value: Any) -> ad.Zero:
    return ad.Zero(jax.typeof(value).to_tangent_aval())


def _forward_jvp(inputs: Any, tangents: Any, *, call: Call, keep: bool) -> tuple[list, list]:
    out, residuals = _forward.bind(*inputs, call=call, keep=True)
    found = Derivative(call).push(partial(_apply, residuals=residuals), inputs, _given(tangents))
    residuals = residuals if keep else np.zeros(0, out.dtype)
    return [out, residuals], [*(found or [_zero_like(out)]), _zero_like(residuals)]


def _derived_jvp(args: Any, tangents: Any, *, derivative: Derivative) -> tuple[list, list]:
    out = _derived.bind(*args, derivative=derivative)
    found = derivative.push(partial(_apply, residuals=args[0]), args[1:], _given(tangents[1:]))
    return out, found or list(map(_zero_like, out))


def _derived_transpose(d_outs: list, residuals: Any, *args: Any, derivative: Derivative) -> list:
    apply, needed = partial(_apply, residuals=residuals), list(map(ad.is_undefined_primal, args))
    return [None, *derivative.pull(apply, args, _given(d_outs), needed)]


# Batching.


def _mapped(derivative: Derivative, n: int, args: Any, axes: Any) -> list:
    fronted = [jnp.moveaxis(x, a, 0) if a else x for x, a in zip(args, axes, strict=True)]
    return derivative.mapped(_apply, n, fronted, [axis is not None for axis in axes])


def _size(args: Any, axes: Any) -> int:
    return next(x.shape[axis] for x, axis in zip(args, axes, strict=True) if axis is not None)


def _forward_batch(inputs: Any, axes: Any, *, call: Call, keep: bool) -> tuple[list, list]:
    (out,) = _mapped(Derivative(call), _size(inputs, axes), inputs, axes)
    # The residuals of the whole batch can't be split by row.
    residuals = jnp.full(_forward_shapes(call=call, keep=keep)[1].shape, np.nan, out.dtype)
    return [out, residuals], [0, None]


def _derived_batch(args: Any, axes: Any, *, derivative: Derivative) -> tuple[list, list]:
    found = _mapped(derivative, _size(args, axes), args[1:], axes[1:])
    return found, [0] * len(found)


def _define(
    primitive: Primitive, shapes: Any, now: Any, compiled: Any, jvp: Any, batch: Any
) -> None:
    primitive.multiple_results = True
    primitive.def_abstract_eval(shapes)
    primitive.def_impl(now)
    mlir.register_lowering(primitive, mlir.lower_fun(compiled, multiple_results=True))
    ad.primitive_jvps[primitive] = jvp
    batching.primitive_batchers[primitive] = batch


_define(_forward, _forward_shapes, _forward_now, _forward_compiled, _forward_jvp, _forward_batch)
_define(_derived, _derived_shapes, _derived_now, _derived_compiled, _derived_jvp, _derived_batch)
ad.primitive_transposes[_derived] = _derived_transpose
