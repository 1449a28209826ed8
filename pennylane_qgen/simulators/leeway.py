"""How a caller lets an approximate simulator stop short of its tolerance."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import numpy as np


@dataclass
class Leeway:
    #: A factor by which the tolerance may be loosened.
    slack: float = 1.0
    #: Gives the error that a circuit's probabilities may have and still decide the same label.
    margin: Callable[[np.ndarray], float] | None = None
    slack_was_used: bool = False


_leeway: ContextVar[Leeway | None] = ContextVar("leeway", default=None)


def current_leeway() -> Leeway:
    return _leeway.get() or Leeway()


@contextmanager
def granting(leeway: Leeway) -> Iterator[None]:
    token = _leeway.set(leeway)
    try:
        yield
    finally:
        _leeway.reset(token)
