"""Deep copies of modules that hold QNodes.

``copy.deepcopy`` fails on a device that has run and on a QNode that remembers its last circuit. It
also shares functions, so a circuit that closes over ``self`` would keep reading the old weights.
"""

import copy
import functools
import types
from typing import Any, TypeVar

import pennylane as qml
import torch

from .._reach import parts_of, reachable

Module = TypeVar("Module", bound=torch.nn.Module)

_CODE = types.FunctionType | qml.QNode
_HOLDS_WEIGHTS = torch.nn.Module | torch.Tensor | qml.QNode


def copy_module(module: Module, memo: dict[int, Any]) -> Module:
    """A copy with weights of its own, that shares the devices."""
    parts = {id(part): part for part in reachable([module], _is_leaf)}
    new = {key: part for key, part in parts.items() if key not in memo}
    for key, part in new.items():
        if (shell := _shell(part, parts, memo)) is not None:
            memo[key] = shell
    twin = memo[id(module)] = type(module).__new__(type(module))
    twin.__setstate__(copy.deepcopy(module.__getstate__(), memo))
    for key, part in new.items():
        if isinstance(part, qml.QNode):
            memo[key].func = copy.deepcopy(part.func, memo)
        elif isinstance(part, types.FunctionType) and key in memo:
            _rebind(memo[key], part, memo)
    for old, copied in zip(module.parameters(), twin.parameters(), strict=True):
        if not copied.is_leaf:  # TorchScript copies its parameters as part of a graph.
            copied.detach_().requires_grad_()
        if old._backward_hooks and not copied._backward_hooks:
            for hook in old._backward_hooks.values():
                copied.register_hook(hook)
    return twin


def _is_leaf(value: Any) -> bool:
    if isinstance(value, types.CellType):
        # A function's data stays shared, unless the module holds it too.
        return not any(isinstance(content, _CODE) for content in parts_of(value))
    copies_itself = hasattr(type(value), "__deepcopy__") and not isinstance(value, torch.nn.Module)
    return copies_itself or isinstance(value, qml.devices.Device | qml.tape.QuantumScript)


def _shell(part: Any, parts: dict[int, Any], memo: dict[int, Any]) -> Any:
    """What stands for `part` in the copy, until the things that it refers to have been copied."""
    if isinstance(part, qml.devices.Device):
        return part
    if isinstance(part, torch.Tensor) and not part.is_leaf:
        return part.detach().clone()  # Pruning, for one, keeps a computed weight.
    if isinstance(part, qml.QNode):
        qnode = copy.copy(part)
        qnode._tape = qnode._qfunc_output = None
        return qnode
    if isinstance(part, types.FunctionType):
        cells = tuple(
            types.CellType()
            if any(id(c) in parts or id(c) in memo for c in parts_of(cell))
            else cell
            for cell in part.__closure__ or ()
        )
        has_new_cells = any(a is not b for a, b in zip(cells, part.__closure__ or (), strict=True))
        defaults = [*(part.__defaults__ or ()), *(part.__kwdefaults__ or {}).values()]
        if has_new_cells or any(isinstance(each, _HOLDS_WEIGHTS) for each in defaults):
            function = types.FunctionType(part.__code__, part.__globals__, closure=cells)
            for name in (*functools.WRAPPER_ASSIGNMENTS, "__dict__"):
                setattr(function, name, getattr(part, name))
            return function
    return None


def _rebind(function: Any, original: Any, memo: dict[int, Any]) -> None:
    """Give `function` the copy of each thing that `original` holds, where there is one."""

    def copied(value: Any) -> Any:
        return memo.get(id(value), value)

    defaults, keywords = original.__defaults__, original.__kwdefaults__
    function.__defaults__ = defaults and tuple(map(copied, defaults))
    function.__kwdefaults__ = keywords and {name: copied(each) for name, each in keywords.items()}
    for cell, old in zip(function.__closure__ or (), original.__closure__ or (), strict=True):
        if cell is not old:
            cell.cell_contents = copied(old.cell_contents)
