"""The one runner, through which every tape passes."""

from .blocks import accelerated, answered, budget, imposed, placed, run_apart, transformed
from .entrances import execute

__all__ = [
    "accelerated",
    "answered",
    "budget",
    "execute",
    "imposed",
    "placed",
    "run_apart",
    "transformed",
]
