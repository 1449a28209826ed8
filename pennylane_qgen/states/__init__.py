"""Batches of pure states, dense or as matrix product states."""

from .batch import States, as_states
from .origin import Origin

__all__ = ["Origin", "States", "as_states"]
