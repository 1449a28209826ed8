"""What a model's code can reach outside the model: arrays, generators and other code."""

import random
import sys
import types
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from pennylane.devices import Device
from pennylane.tape import QuantumScript

from .._digest import digest, is_instance
from .._reach import parts_of, reachable, reads_of
from ..sweeps.sources import is_users

# An array's shape, and a hash of its values.
Fingerprint = tuple[tuple[int, ...], str]
_CODE = type, types.FunctionType
_GENERATORS = np.random.Generator, np.random.RandomState, random.Random
_SIMULATING = "pennylane_qgen.devices.", "pennylane_qgen.simulators."
# Their estimators keep nothing from one fit to the next.
_STATELESS = {"pennylane_qgen", "pennylane", "sklearn", "torch", "numpy", "scipy", "pandas"}


def holds_own_code(model: Any) -> bool:
    """Whether it holds any code but Python's and that of the libraries which we build on."""
    code = (each if isinstance(each, _CODE) else type(each) for each in _reached(model))
    packages = {str(each.__module__).partition(".")[0] for each in code}
    return not packages <= _STATELESS | sys.stdlib_module_names


def arrays_of(model: Any) -> Counter[Fingerprint]:
    arrays = (each for each in _reached(model) if _has_floats(each) and not _is_single(each))
    return Counter((tuple(each.shape), digest(each)) for each in arrays)


def rewinds_of(model: Any) -> list[Callable[[], Any]]:
    """Functions that put its generators back into their present states."""
    return [_rewind(each) for each in _reached(model) if _is_generator(each)]


def _reached(model: Any) -> Iterator[Any]:
    return reachable([model], _is_leaf, _parts)


def _is_leaf(value: Any) -> bool:
    return _is_array(value) or _is_generator(value) or _only_simulates(value)


def _parts(value: Any) -> list[Any]:
    return [*parts_of(value), *_named_by(value)]


def _is_array(value: Any) -> bool:
    return hasattr(type(value), "dtype") and hasattr(type(value), "shape")


def _has_floats(value: Any) -> bool:
    return _is_array(value) and ("float" in str(value.dtype) or "complex" in str(value.dtype))


def _is_single(array: Any) -> bool:
    return max(array.shape, default=0) <= 1


def _is_generator(value: Any) -> bool:
    return type(value) in _GENERATORS or is_instance(value, "torch", "Generator")


def _rewind(generator: Any) -> Callable[[], Any]:
    if isinstance(generator, np.random.Generator):
        return partial(setattr, generator.bit_generator, "state", generator.bit_generator.state)
    if isinstance(generator, random.Random):
        return partial(generator.setstate, generator.getstate())
    return partial(generator.set_state, generator.get_state())


def _only_simulates(value: Any) -> bool:
    """A device's buffers and a QNode's last tape change in every fit, and no fit reads them."""
    is_ours = str(type(value).__module__).startswith(_SIMULATING)
    return is_ours or isinstance(value, Device | QuantumScript)


def _is_users(module: str | None) -> bool:
    return is_users(module) and not str(module).startswith("pennylane_qgen")


def _named_by(value: Any) -> list[Any]:
    """The attributes of a user's class, or the globals that a user's function reads."""
    if not isinstance(value, _CODE) or not _is_users(value.__module__):
        return []
    if isinstance(value, type):
        return [*vars(value).values(), *value.__bases__]
    reads = reads_of(value.__code__)
    found = [value.__globals__.get(name) for name in reads.globals]
    modules = [m for m in found if isinstance(m, types.ModuleType) and _is_users(m.__name__)]
    return found + [vars(module).get(name) for module in modules for name in reads.names]
