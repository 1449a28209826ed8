"""A simulator's forward and backward functions, made differentiable in each framework."""

from functools import cache
from importlib import import_module
from types import ModuleType

import numpy as np
import pennylane as qml
from pennylane.devices import ExecutionConfig
from pennylane.tape import QuantumScript
from pennylane.typing import TensorLike

from ..tracing import opaque
from .tables import Call

__all__ = ["Call", "interface_of", "simulate"]


def interface_of(
    tape: QuantumScript, config: ExecutionConfig, dtype: np.dtype
) -> tuple[str, np.dtype]:
    """The framework to simulate `tape` in, and the precision nearest `dtype` that it allows."""
    operators = *tape.operations, *(mp.obs for mp in tape.measurements if mp.obs is not None)
    one_of_each = {type(p): p for op in operators for p in op.data}
    interface = qml.math.get_interface(*one_of_each.values())
    if interface in ("numpy", "scipy"):
        is_traced = config.gradient_method in ("backprop", None)
        interface = (is_traced and config.interface.get_like()) or "numpy"
    if interface == "jax":
        dtype = import_module("jax").dtypes.canonicalize_dtype(dtype)
    return interface, dtype


@opaque
def simulate(call: Call, initial: TensorLike, *operands: TensorLike) -> TensorLike:
    """The result of `call`, as a tensor of its interface that gradients pass through."""
    return _bridge(call.interface).run(call, initial, *operands)


@cache
def _bridge(interface: str) -> ModuleType:
    return import_module(f"{__name__}.{'autograd' if interface == 'numpy' else interface}")
