"""The one runner, through which every tape passes."""

from .blocks import accelerated, answered, budget, imposed, placed, transformed
from .entrances import execute

__all__ = [
    "accelerated",
    "answered",
    "budget",
    "execute",
    "imposed",
    "placed",
    "transformed",
]
