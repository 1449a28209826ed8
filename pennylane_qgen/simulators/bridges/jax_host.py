"""Calling NumPy code from a JAX program.

`differentiable` lets autograd work out the derivatives of such code, to any order. It keeps a
core's reference away from XLA: jaxlib 0.7 compiles some of those slowly, and to wrong results.
"""

from collections.abc import Callable, Sequence
from functools import partial
from threading import Lock
from typing import Any

import autograd
import autograd.numpy as anp
import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

# From one real vector to another, in operations that autograd knows.
Function = Callable[[Any], Any]

# XLA may call from several threads, and autograd keeps the depth of its traces in a global.
_lock = Lock()


def on_host(function: Callable[..., Sequence[np.ndarray]], shapes: list, *arrays: Any) -> list:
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


def define(
    primitive: Primitive, *, shapes: Any, now: Any, compiled: Any, jvp: Any, batch: Any
) -> None:
    """`now` computes the results outside ``jit``, and `compiled` inside it."""
    primitive.multiple_results = True
    primitive.def_abstract_eval(shapes)
    primitive.def_impl(now)
    mlir.register_lowering(primitive, mlir.lower_fun(compiled, multiple_results=True))
    ad.primitive_jvps[primitive] = jvp
    batching.primitive_batchers[primitive] = batch


def differentiable(function: Function, size: int, x: jax.Array) -> jax.Array:
    """``function(x)``, which has `size` entries."""
    return _value.bind(x, function=function, size=size)[0]


# The operands of `_slope` are a point and a direction.
_value, _slope = Primitive("qgen_host_value"), Primitive("qgen_host_slope")


def _pulled(function: Function, n_inputs: int, both: Any) -> Any:
    return autograd.make_vjp(function)(both[:n_inputs])[0](both[n_inputs:])


def _pushed(function: Function, both: Any) -> Any:
    # Reverse mode twice, because autograd has forward rules for few operations.
    pull, out = autograd.make_vjp(function)(both[: len(both) // 2])
    return autograd.make_vjp(pull)(np.zeros(out.shape))[0](both[len(both) // 2 :])


def _looped(function: Function, n_rows: int, rows: Any) -> Any:
    return anp.concatenate([function(row) for row in anp.reshape(rows, (n_rows, -1))])


def _shapes(x: Any, *_: Any, function: Function, size: int) -> list:
    return [jax.core.ShapedArray((size,), x.dtype)]


def _evaluate(function: Function, *operands: Any) -> list[np.ndarray]:
    """`function` at one operand, or its slope at two."""
    values = np.concatenate(operands, dtype=float)
    with _lock:
        out = function(values) if len(operands) == 1 else _pushed(function, values)
    return [np.asarray(out, operands[0].dtype)]


def _now(*operands: Any, function: Function, size: int) -> list:
    return list(map(jnp.asarray, _evaluate(function, *operands)))


def _compiled(*operands: Any, function: Function, size: int) -> list:
    shapes = _shapes(*operands, function=function, size=size)
    return on_host(partial(_evaluate, function), shapes, *operands)


def _jvp(operands: Any, tangents: Any, *, function: Function, size: int) -> tuple[list, list]:
    x, direction = (
        jnp.concatenate(list(map(ad.instantiate_zeros, v))) for v in (operands, tangents)
    )
    function = function if len(operands) == 1 else partial(_pushed, function)
    options = {"function": function, "size": size}
    return _value.bind(x, **options), _slope.bind(x, direction, **options)


def _transpose(d_outs: list, x: Any, _: Any, *, function: Function, size: int) -> list:
    both = jnp.concatenate([x, ad.instantiate_zeros(d_outs[0])])
    return [None, differentiable(partial(_pulled, function, len(x)), len(x), both)]


def _batch(
    primitive: Primitive, operands: Any, axes: Any, *, function: Function, size: int
) -> tuple:
    n = mapped_size(operands, axes)
    flat = (batching.bdim_at_front(x, a, n).ravel() for x, a in zip(operands, axes, strict=True))
    (out,) = primitive.bind(*flat, function=partial(_looped, function, n), size=n * size)
    return [out.reshape(n, size)], [0]


def mapped_size(operands: Any, axes: Any) -> int:
    return next(x.shape[axis] for x, axis in zip(operands, axes, strict=True) if axis is not None)


for _each in _value, _slope:
    define(
        _each, shapes=_shapes, now=_now, compiled=_compiled, jvp=_jvp, batch=partial(_batch, _each)
    )
ad.primitive_transposes[_slope] = _transpose
