"""A core as JAX primitives, which ``jit``, ``grad`` and ``vmap`` all take to the kernels.

`_forward` has the derivative `_linear`, whose transpose is `_backward`. Reverse mode thus runs the
kernels. Forward mode evaluates `_linear` itself, which it does through the core's reference, and so
do the derivatives of those two.

Each parameter stays an operand of its own until lowering, because only the batching rule learns
which of them ``vmap`` has reached. It folds the mapped axis into the kernels' batch.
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
from jax.extend.core import Primitive
from jax.interpreters import ad, batching

from .jax_host import define, differentiable, mapped_size, on_host
from .tables import Call

_forward, _linear, _backward = (Primitive(f"qgen_{n}") for n in ("forward", "linear", "backward"))
_FEW_PARTS, _MANY_PARTS = 7, 48


def run(call: Call, *inputs: Any) -> jax.Array:
    dtype = call.routine.make_core.dtype
    return _simulate(call, *(_convert(dtype, each) for each in inputs))


def _convert(dtype: np.dtype, value: Any) -> Any:
    if not isinstance(value, jax.Array):
        return np.array(np.real(value), dtype)
    return value if value.dtype == dtype else jnp.real(value).astype(dtype)


def _simulate(call: Call, *inputs: Any) -> jax.Array:
    return _forward.bind(*inputs, call=call, keep=False)[0]


def _reference(call: Call, *inputs: Any) -> jax.Array:
    tables = _tables(call, *inputs)
    spans = list(pairwise(np.cumsum([0, *(table.size for table in tables)]).tolist()))
    shapes = [table.shape for table in tables]

    def of_vector(x: Any) -> Any:
        parts = (x[a:b].reshape(shape) for (a, b), shape in zip(spans, shapes, strict=True))
        return call.core.reference(*parts).ravel()

    x = jnp.concatenate([table.ravel() for table in tables])
    return differentiable(of_vector, math.prod(call.shape), x).reshape(call.shape)


def _restrict(
    function: Callable, inputs: Sequence[Any], indices: Sequence[int]
) -> tuple[Callable, tuple]:
    """`function` of only the inputs at `indices`, and those inputs."""

    def restricted(*chosen: Any) -> Any:
        given = dict(zip(indices, chosen, strict=True))
        return function(*(given.get(k, each) for k, each in enumerate(inputs)))

    return restricted, tuple(inputs[k] for k in indices)


# What `_linear` and `_backward` mean. The residuals only save time.


def _push(_: Any, *args: Any, call: Call, wanted: tuple[int, ...]) -> list:
    inputs, tangents = args[: -len(wanted)], args[-len(wanted) :]
    return [jax.jvp(*_restrict(partial(_reference, call), inputs, wanted), tangents)[1]]


def _pull(_: Any, *args: Any, call: Call, wanted: tuple[int, ...]) -> list:
    function, chosen = _restrict(partial(_reference, call), args[:-1], wanted)
    return list(jax.vjp(function, *chosen)[1](args[-1]))


# Their shapes.


def _forward_shapes(*_: Any, call: Call, keep: bool) -> list:
    n_residuals, dtype = keep * call.core.n_residuals(call.n_samples), call.core.dtype
    return [jax.core.ShapedArray(shape, dtype) for shape in (call.shape, (n_residuals,))]


def _linear_shapes(*_: Any, call: Call, wanted: tuple[int, ...]) -> list:
    return [jax.core.ShapedArray(call.shape, call.core.dtype)]


def _backward_shapes(_: Any, *args: Any, call: Call, wanted: tuple[int, ...]) -> list:
    return [jax.core.ShapedArray(args[k].shape, call.core.dtype) for k in wanted]


# The kernels.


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


def _run_forward(*inputs: Any, call: Call, keep: bool) -> list:
    def forward(shared: Any, batched: Any, initial: Any) -> tuple[np.ndarray, np.ndarray]:
        out, residuals = call.core.forward(shared, batched, initial, keep)
        return out.reshape(call.shape), residuals

    return on_host(forward, _forward_shapes(call=call, keep=keep), *_tables(call, *inputs))


def _cotangents(call: Call, tables: Any, residuals: Any, d_out: Any, needed: Any) -> Sequence[Any]:
    shared, batched, initial = tables
    if len(residuals) and math.isnan(residuals[0]):
        residuals = call.core.forward(shared, batched, initial, True)[1]
    return call.core.backward(shared, batched, initial, residuals, d_out, needed)


def _run_backward(residuals: Any, *args: Any, call: Call, wanted: tuple[int, ...]) -> list:
    tables, needed = (
        _tables(call, *args[:-1]),
        call.needed([k in wanted for k in range(len(args) - 1)]),
    )
    kept = [k for k in range(3) if needed[k]]

    def backward(*arrays: np.ndarray) -> list[np.ndarray]:
        d_tables = _cotangents(call, arrays[:3], arrays[3], arrays[4], needed)
        return [d_tables[k] for k in kept]

    found = on_host(backward, [tables[k] for k in kept], *tables, residuals, args[-1])
    d_tables = dict(zip(kept, found, strict=True))
    return [call.part(d_tables, k, args[k].shape) for k in wanted]  # type: ignore[arg-type]


def _forward_now(*inputs: Any, call: Call, keep: bool) -> list:
    """Outside ``jit`` there is nothing to compile."""
    out, residuals = call.core.forward(*call.tables(np.asarray(inputs[0]), inputs[1:]), keep)
    return [jnp.asarray(out.reshape(call.shape)), jnp.asarray(residuals)]


def _backward_now(residuals: Any, *args: Any, call: Call, wanted: tuple[int, ...]) -> list:
    tables = call.tables(np.asarray(args[0]), args[1:-1])
    needed = call.needed([k in wanted for k in range(len(args) - 1)])
    d_tables = _cotangents(call, tables, np.array(residuals), np.array(args[-1]), needed)
    return [jnp.asarray(call.part(d_tables, k, np.shape(args[k]))) for k in wanted]


# Derivatives.


def _forward_jvp(inputs: Any, tangents: Any, *, call: Call, keep: bool) -> tuple[list, list]:
    wanted = tuple(k for k, tangent in enumerate(tangents) if not isinstance(tangent, ad.Zero))
    out, residuals = _forward.bind(*inputs, call=call, keep=True)
    chosen = (tangents[k] for k in wanted)
    (tangent,) = _linear.bind(residuals, *inputs, *chosen, call=call, wanted=wanted)
    residuals = residuals if keep else np.zeros(0, out.dtype)
    return [out, residuals], [tangent, ad.Zero(jax.typeof(residuals).to_tangent_aval())]


def _linear_transpose(d_outs: list, *args: Any, call: Call, wanted: tuple[int, ...]) -> list:
    known, tangents = args[: -len(wanted)], args[-len(wanted) :]
    grads = _backward.bind(*known, ad.instantiate_zeros(d_outs[0]), call=call, wanted=wanted)
    pairs = zip(grads, tangents, strict=True)
    return [None] * len(known) + [g if ad.is_undefined_primal(t) else None for g, t in pairs]


def _slow_jvp(meaning: Callable, args: Any, tangents: Any, **options: Any) -> Any:
    varied = [k for k, tangent in enumerate(tangents) if not isinstance(tangent, ad.Zero)]
    function, chosen = _restrict(partial(meaning, **options), args, varied)
    return jax.jvp(function, chosen, tuple(tangents[k] for k in varied))


# Batching.


def _forward_batch(inputs: Any, axes: Any, *, call: Call, keep: bool) -> tuple[list, list]:
    n = mapped_size(inputs, axes)
    fronted = [x if a is None else jnp.moveaxis(x, a, 0) for x, a in zip(inputs, axes, strict=True)]
    out = _simulate(*call.mapped(n, fronted, [axis is not None for axis in axes]))
    # The residuals of the whole batch can't be split by row, so NaN stands for "not kept".
    residuals = jnp.full(_forward_shapes(call=call, keep=keep)[1].shape, np.nan, out.dtype)
    return [out.reshape(n, *call.shape), residuals], [0, None]


def _linear_batch(args: Any, axes: Any, *, call: Call, wanted: tuple[int, ...]) -> tuple:
    # Mapping before differentiating gives one `_linear`, which stays transposable by the kernels.
    n = mapped_size(args, axes)
    inputs, in_axes = list(args[1 : -len(wanted)]), list(axes[1 : -len(wanted)])
    tangents = list(args[-len(wanted) :])
    for place, (k, axis) in enumerate(zip(wanted, axes[-len(wanted) :], strict=True)):
        if axis is not None or in_axes[k] is not None:
            inputs[k], in_axes[k] = batching.bdim_at_front(inputs[k], in_axes[k], n), 0
            tangents[place] = batching.bdim_at_front(tangents[place], axis, n)
    mapped = jax.vmap(partial(_simulate, call), tuple(in_axes), axis_size=n)
    return [jax.jvp(*_restrict(mapped, inputs, wanted), tuple(tangents))[1]], [0]


def _backward_batch(args: Any, axes: Any, *, call: Call, wanted: tuple[int, ...]) -> tuple:
    # Each mapped row has a gradient of its own, so it needs its own copy of what is wanted.
    n = mapped_size(args, axes)
    inputs, in_axes = list(args[1:-1]), list(axes[1:-1])
    for k in wanted:
        inputs[k], in_axes[k] = batching.bdim_at_front(inputs[k], in_axes[k], n), 0
    function, chosen = _restrict(jax.vmap(partial(_simulate, call), tuple(in_axes)), inputs, wanted)
    grads = jax.vjp(function, *chosen)[1](batching.bdim_at_front(args[-1], axes[-1], n))
    return list(grads), [0] * len(wanted)


define(
    _forward,
    shapes=_forward_shapes,
    now=_forward_now,
    compiled=_run_forward,
    jvp=_forward_jvp,
    batch=_forward_batch,
)
define(
    _linear,
    shapes=_linear_shapes,
    now=_push,
    compiled=_push,
    jvp=partial(_slow_jvp, _push),
    batch=_linear_batch,
)
define(
    _backward,
    shapes=_backward_shapes,
    now=_backward_now,
    compiled=_run_backward,
    jvp=partial(_slow_jvp, _pull),
    batch=_backward_batch,
)
ad.primitive_transposes[_linear] = _linear_transpose
