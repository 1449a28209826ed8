"""Watching what a user's circuit function does with its tensors."""

import sys
from types import FrameType
from typing import Any

from torch.overrides import TorchFunctionMode

_READING = {"__bool__", "__float__", "__int__", "__index__", "__array__", "item", "tolist", "numpy"}
_READING |= {"equal", "allclose", "is_nonzero"}
# Without an axis, each of these takes in every row of a batch.
_REDUCING = {"max", "min", "amax", "amin", "sum", "mean", "median", "std", "var", "prod", "any"}
_REDUCING |= {"all", "norm", "linalg_norm", "linalg_vector_norm", "argmax", "argmin", "quantile"}
_REDUCING |= {"count_nonzero", "logsumexp", "aminmax"}
# These pass a call on, so it counts as their caller's.
_WRAPPERS = ("torch", "numpy", "autoray", "pennylane.math", "functools", __name__)


class Habits(TorchFunctionMode):
    """Notes whether the user's own lines read a tensor's value, as an ``if`` does, or reduce one.

    A few sample rows can't show that, since the branch that matters may be rarely taken.
    """

    reads_values = reduces = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if (name in _READING or name in _REDUCING) and _is_users_call(sys._getframe()):
            self.reads_values |= name in _READING
            self.reduces |= name in _REDUCING
        return func(*args, **(kwargs or {}))


def _is_users_call(frame: FrameType | None) -> bool:
    while frame is not None:
        module = frame.f_globals.get("__name__", "")
        if not any(module == name or module.startswith(f"{name}.") for name in _WRAPPERS):
            return module.partition(".")[0] not in ("pennylane", "pennylane_qgen")
        frame = frame.f_back
    return False
