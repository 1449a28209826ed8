"""A core as a differentiable autograd function, which takes plain NumPy arrays too."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import autograd.numpy as anp
import numpy as np
import pennylane as qml
from autograd.extend import defjvp_argnums, defvjp_argnums, primitive
from autograd.tracer import getval, isbox

from .derivatives import Derivative
from .tables import Call, for_kernels


def run(call: Call, *inputs: Any) -> Any:
    if any(map(isbox, inputs)):
        # The outer derivative of a second one runs later, on these very arrays.
        inputs = inputs[0], *(each if isbox(each) else np.array(each) for each in inputs[1:])
        return _kernels(*inputs, call=call, kept=[])
    out = call.core.forward(*call.tables(inputs[0], inputs[1:]), False)[0].reshape(call.shape)
    return qml.numpy.tensor(out) if call.interface == "autograd" else out[()]


@primitive
def _kernels(initial: np.ndarray, *operands: Any, call: Call, kept: list) -> np.ndarray:
    """A primitive has one result, so the residuals leave through `kept`."""
    tables = call.tables(initial, operands)
    out, residuals = call.core.forward(*tables, True)
    kept += [*tables, residuals]
    return out.reshape(call.shape)


def _kernels_vjp(argnums: Any, _: Any, inputs: Any, options: dict[str, Any]) -> Callable:
    call = options["call"]

    def vjp(d_out: Any) -> Any:
        # Boxes here belong to an outer derivative, which has to see through this gradient.
        if isbox(d_out) or any(map(isbox, inputs)):
            gradient = Derivative(call, (), tuple(argnums), options["kept"][3])
            return _apply(gradient, *inputs, d_out)
        needed = call.needed([index in argnums for index in range(len(inputs))])
        d_out = for_kernels(np.real(d_out), call.core.dtype)
        d_tables = call.core.backward(*options["kept"], d_out, needed)
        return [call.part(d_tables, k, np.shape(inputs[k])) for k in argnums]

    return vjp


def _kernels_jvp(argnums: Any, tangents: Any, _: Any, inputs: Any, options: dict[str, Any]) -> Any:
    return _apply(Derivative(options["call"], (tuple(argnums),)), *inputs, *tangents)[0]


def _apply(derivative: Derivative, *args: Any) -> list[Any]:
    return _parts(_derived(*args, derivative=derivative), derivative, args)


@primitive
def _derived(*args: Any, derivative: Derivative) -> np.ndarray:
    """All the results in one vector."""
    return np.concatenate([each.ravel() for each in derivative.evaluate(*args)])


def _parts(vector: Any, derivative: Derivative, args: Sequence[Any]) -> list[Any]:
    shapes = derivative.shapes([getval(each) for each in args])
    spans = pairwise(accumulate(map(math.prod, shapes), initial=0))
    return [anp.reshape(vector[a:b], shape) for (a, b), shape in zip(spans, shapes, strict=True)]


def _derived_vjp(argnums: Any, _: Any, args: Any, options: dict[str, Any]) -> Callable:
    derivative, needed = options["derivative"], [k in argnums for k in range(len(args))]

    def vjp(d_vector: Any) -> list[Any]:
        found = derivative.pull(_apply, args, _parts(d_vector, derivative, args), needed)
        return [found[k] for k in argnums]

    return vjp


def _derived_jvp(argnums: Any, tangents: Any, _: Any, args: Any, options: dict[str, Any]) -> Any:
    given = dict(zip(argnums, tangents, strict=True))
    found = options["derivative"].push(_apply, args, [given.get(k) for k in range(len(args))])
    return anp.concatenate([anp.ravel(each) for each in found])


defvjp_argnums(_kernels, _kernels_vjp)
defjvp_argnums(_kernels, _kernels_jvp)
defvjp_argnums(_derived, _derived_vjp)
defjvp_argnums(_derived, _derived_jvp)
