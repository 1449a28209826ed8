"""A core as a differentiable autograd function, which takes plain NumPy arrays too."""

from collections.abc import Callable
from functools import partial
from typing import Any

import autograd.numpy as anp
import numpy as np
import pennylane as qml
from autograd import make_jvp, make_vjp
from autograd.extend import defjvp_argnums, defvjp_argnums, primitive
from autograd.tracer import getval, isbox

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


def _convert(dtype: np.dtype, value: Any) -> Any:
    # The sum makes an array of a traced Python float, which has no reshape.
    return anp.real(value) + np.zeros((), dtype)


def _reference(call: Call) -> Callable[..., Any]:
    return partial(call.reference, partial(_convert, call.core.dtype))


def _make_vjp(argnums: Any, _: Any, inputs: Any, options: dict[str, Any]) -> Callable[[Any], Any]:
    call = options["call"]

    def vjp(d_out: Any) -> Any:
        # Boxes here belong to an outer derivative, which has to see through this gradient.
        if isbox(d_out) or any(map(isbox, inputs)):
            return make_vjp(_reference(call), argnums)(*inputs)[0](d_out)
        needed = call.needed([index in argnums for index in range(len(inputs))])
        d_out = for_kernels(np.real(d_out), call.core.dtype)
        d_tables = call.core.backward(*options["kept"], d_out, needed)
        return [call.part(d_tables, k, np.shape(getval(inputs[k]))) for k in argnums]

    return vjp


def _jvp(argnums: Any, tangents: Any, _: Any, inputs: Any, options: dict[str, Any]) -> Any:
    return make_jvp(_reference(options["call"]), argnums)(*inputs)(tuple(tangents))[1]


defvjp_argnums(_kernels, _make_vjp)
defjvp_argnums(_kernels, _jvp)
