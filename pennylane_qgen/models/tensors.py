"""Moving numbers between arrays and tensors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from .._checks import finite_array, real_array


def finite_tensor(name: str, values: Any) -> torch.Tensor:
    """`values` as a finite tensor. A tensor keeps its graph, and an array isn't copied."""
    array = finite_array(name, values)
    return values if isinstance(values, torch.Tensor) else shared_tensor(array)


def real_tensor(name: str, values: Any) -> torch.Tensor:
    """As `finite_tensor`, for values that must be real."""
    array = real_array(name, values)
    return values.real if isinstance(values, torch.Tensor) else shared_tensor(array)


def shared_tensor(array: np.ndarray) -> torch.Tensor:
    # torch takes no read-only, reversed or byte-swapped arrays.
    return torch.from_numpy(np.require(array, array.dtype.newbyteorder("="), ["C", "W"]))


def as_reals(tensor: torch.Tensor) -> np.ndarray:
    """An array that a file can hold. A complex tensor gets a last axis for its two parts."""
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.detach().resolve_conj())
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)


def saved_tensors(state: Mapping[str, Any]) -> dict[str, torch.Tensor]:
    """The tensors of a ``state_dict``, which may hold other objects too."""
    return {name: value for name, value in state.items() if isinstance(value, torch.Tensor)}


def fill(tensor: torch.Tensor, values: torch.Tensor | np.ndarray | float) -> None:
    """Overwrite `tensor` with another, with one number, or with what `as_reals` gives."""
    target = tensor.detach()
    if not isinstance(values, torch.Tensor):
        target = torch.view_as_real(target) if target.is_complex() else target
        values = torch.tensor(np.asarray(values))
        values = values.reshape(target.shape) if values.numel() == target.numel() else values
    target.copy_(values.detach())
