"""Deep copies of modules that hold QNodes.

``copy.deepcopy`` fails on a device that has run and on a QNode that remembers its last circuit. It
also shares functions, so a circuit that closes over ``self`` would keep reading the old weights.
"""

import contextlib
import copy
import functools
import types
from typing import Any, TypeVar

import pennylane as qml
import torch

Module = TypeVar("Module", bound=torch.nn.Module)

# What torch keeps in every module. Of that, only the submodules can lead to a circuit.
_TORCHS_OWN = set(vars(torch.nn.Module())) - {"_modules"}


def copy_module(module: Module, memo: dict[int, Any]) -> Module:
    """A copy with weights of its own, that shares the devices."""
    parts: dict[int, Any] = {}
    _collect(module, parts)
    parts = {key: part for key, part in parts.items() if key not in memo}
    for key, part in parts.items():
        if (shell := _shell(part)) is not None:
            memo[key] = shell
    twin = memo[id(module)] = type(module).__new__(type(module))
    twin.__setstate__(copy.deepcopy(module.__getstate__(), memo))
    for key, part in parts.items():
        if isinstance(part, qml.QNode):
            memo[key].func = copy.deepcopy(part.func, memo)
        for index, content in _enclosed(part).items():
            memo[key].__closure__[index].cell_contents = memo.get(id(content), content)
    for old, new in zip(module.parameters(), twin.parameters(), strict=True):
        if not new.is_leaf:  # TorchScript copies its parameters as part of a graph.
            new.detach_().requires_grad_()
        if old._backward_hooks and not new._backward_hooks:
            for hook in old._backward_hooks.values():
                new.register_hook(hook)
    return twin


def _enclosed(value: Any) -> dict[int, Any]:
    """What a function closes over that may belong to a module, by the index of its cell."""
    kinds = torch.nn.Module, torch.Tensor, qml.QNode, types.FunctionType, list, dict, tuple
    contents = {}
    for index, cell in enumerate(
        (isinstance(value, types.FunctionType) and value.__closure__) or ()
    ):
        with contextlib.suppress(ValueError):  # The cell is empty.
            contents[index] = cell.cell_contents
    return {index: each for index, each in contents.items() if isinstance(each, kinds)}


def _collect(value: Any, parts: dict[int, Any]) -> None:
    if id(value) in parts or isinstance(value, str | int | float | None):
        return
    parts[id(value)] = value
    for child in _children(value):
        _collect(child, parts)


def _children(value: Any) -> list[Any]:
    if isinstance(value, torch.nn.Module):
        return [each for name, each in vars(value).items() if name not in _TORCHS_OWN]
    if isinstance(value, qml.QNode):
        return [value.func]
    if isinstance(value, types.FunctionType):
        inner = _enclosed(value).values()
        return [each for each in inner if isinstance(each, types.FunctionType | qml.QNode)]
    if isinstance(value, functools.partial):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, list | tuple):
        return list(value)
    return []


def _shell(part: Any) -> Any:
    """What stands for `part` in the copy, until the things that it refers to have been copied."""
    if isinstance(part, qml.devices.Device):
        return part
    if isinstance(part, torch.Tensor) and not part.is_leaf:
        return part.detach().clone()  # Pruning, for one, keeps a computed weight.
    if isinstance(part, qml.QNode):
        qnode = copy.copy(part)
        qnode._tape = qnode._qfunc_output = None
        return qnode
    if enclosed := _enclosed(part):
        cells = tuple(
            types.CellType() if k in enclosed else c for k, c in enumerate(part.__closure__)
        )
        function = types.FunctionType(
            part.__code__, part.__globals__, None, part.__defaults__, cells
        )
        function.__kwdefaults__ = part.__kwdefaults__
        for name in (*functools.WRAPPER_ASSIGNMENTS, "__dict__"):
            setattr(function, name, getattr(part, name))
        return function
    return None
